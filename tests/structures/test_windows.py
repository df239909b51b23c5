from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact.errors import HomeactError
from homeact.structures.recording import (
    Objects,
    People,
    Recording,
    concatenate_recordings,
    slice_recording,
)
from homeact.structures.skeleton import load_skeleton
from homeact.structures.window_extraction import extract_span_windows
from homeact.structures.window_planning import compute_window_starts, select_primary_track
from homeact.structures.windows import Windows, WindowSettings, concatenate_windows


def make_ramp_recording(seconds, skeleton="coco17", missing_frames=slice(0)):
    """Return a single track whose coordinates all equal the timestamp."""
    times = np.arange(0, seconds, 0.1)
    skeleton = load_skeleton(skeleton)
    keypoints = np.tile(times[:, None, None], (1, len(skeleton.joints), 3))
    keypoints[missing_frames] = np.nan
    return Recording(seconds, people=People.single(skeleton, times, keypoints))


def test_window_is_sampled_by_time():
    windows = extract_span_windows(make_ramp_recording(10), 2.05, 8.05, WindowSettings(6, steps=6))
    np.testing.assert_allclose(windows.keypoints[0, :, 0, 0], 2.05 + np.arange(6), atol=1e-5)


def test_short_clip_is_stretched_to_one_window():
    windows = extract_span_windows(make_ramp_recording(1.2), 0, 1.2, WindowSettings(6, steps=6))
    np.testing.assert_allclose(windows.keypoints[:, :, 0, 0], [np.arange(6) / 5], atol=1e-5)


def test_steps_without_person_are_nan():
    windows = extract_span_windows(
        make_ramp_recording(6, missing_frames=slice(15, 35)), 0, 6, WindowSettings(6, steps=6)
    )
    assert np.isnan(windows.keypoints[0, :, 0, 0]).tolist() == [0, 0, 1, 1, 0, 0]


@given(st.floats(0, 100), st.floats(0, 100), st.floats(0, 10), st.floats(0, 0.9))
def test_windows_stay_inside_span(start, length, seconds, overlap):
    settings = WindowSettings(round(seconds, 1), 4, overlap)
    starts, seconds = compute_window_starts(start, start + round(length, 1), settings)
    assert starts[0] >= start - 1e-9
    assert starts[-1] + seconds <= start + round(length, 1) + 1e-9


def test_objects_come_from_nearest_frame_in_descending_score_order():
    times = np.array([0.0, 0, 5])
    objects = Objects(
        np.array([0.0, 5]), times, np.array([7, 8, 9]), np.array([0.2, 0.9, 0.5]), np.ones((3, 4))
    )
    windows = extract_span_windows(Recording(6, objects=objects), 0, 6, WindowSettings(6, 6))
    np.testing.assert_array_equal(windows.objects[0, :, :2, 0], [[8, 7]] * 3 + [[9, np.nan]] * 3)


def test_primary_track_has_greatest_total_box_size():
    boxes = np.array([[0, 0, 30, 30], [0, 0, 50, 50], [0, 0, 30, 30]], float)
    people = People(
        load_skeleton("coco17"), np.array([0.0, 1]), np.array([0.0, 0, 1]), np.array([0, 1, 0]),
        boxes, np.ones((3, 17, 3)), np.ones((3, 17)),
    )  # fmt: skip
    assert select_primary_track(Recording(2, people=people), 0, 2) == 0
    assert select_primary_track(Recording(2, people=people), 0, 0.5) == 1


def test_concatenation_fills_missing_streams_and_rejects_other_skeletons():
    settings = WindowSettings(1, 4)
    full, empty = (
        extract_span_windows(make_ramp_recording(1), 0, 1, settings),
        extract_span_windows(Recording(0), 0, 0, settings),
    )
    assert np.isnan(concatenate_windows([empty, full]).keypoints).all(axis=(1, 2, 3)).tolist() == [
        True,
        False,
    ]
    with pytest.raises(HomeactError, match="joints"):
        concatenate_windows(
            [full, extract_span_windows(make_ramp_recording(1, "kinect20"), 0, 1, settings)]
        )


@given(st.floats(0, 3))
def test_concatenation_inverts_slicing(split_time):
    recording = make_ramp_recording(3)
    parts = [
        slice_recording(recording, 0, split_time),
        slice_recording(recording, np.nextafter(split_time, 9), 3),
    ]
    np.testing.assert_array_equal(
        concatenate_recordings(parts).people.keypoints, recording.people.keypoints
    )


def test_array_names_cover_every_field_and_round_trip():
    names = {field.name for field in fields(Windows) if "ndarray" in str(field.type)}
    values = {name: np.array([index]) for index, name in enumerate(names - {"appearance"})}
    windows = Windows(**values, appearance={"org/model.v2": np.array([-1])})
    assert len(windows.arrays) == len(names)
    assert Windows(np.zeros(1), np.zeros(1)).replace_arrays(windows.arrays) == windows
