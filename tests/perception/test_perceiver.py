from pathlib import Path

import numpy as np
import pytest

from homeact.errors import HomeactError
from homeact.io.video.reader import read_frames
from homeact.perception.perceiver import Perceiver
from homeact.perception.settings import PerceptionSettings
from homeact.structures.recording import SCENE, concatenate_recordings
from tests.perception.fakes import (
    CUP_CLASS,
    FakeModels,
    assert_recordings_equal,
    make_frame,
    make_room_frame,
    make_walking_frames,
    process_frames,
    write_clip,
)


@pytest.fixture(autouse=True)
def models(monkeypatch):
    return FakeModels(monkeypatch)


def test_each_stream_is_sampled_at_its_own_rate():
    recording = process_frames(
        make_walking_frames(25), pose_hz=10, encoders=["dinov2"], encoder_hz=0.5, thumbnail_size=8
    )
    assert len(recording.people.sampled) == 25
    assert list(recording.objects.sampled) == [0, 0.5, 1, 2]
    assert set(recording.objects.classes) == {CUP_CLASS}
    assert list(recording.appearance["yolo"].person) == [SCENE, 0] * 4
    assert recording.thumbnails.pixels.shape == (4, 8, 8, 3)
    np.testing.assert_allclose(
        np.linalg.norm(recording.appearance["dinov2"].vectors, axis=1), 1, 0.01
    )
    # The fake pose features start with the left edge: 20, then 22 to 30, and so on.
    assert list(recording.appearance["pose"].vectors[:, 0]) == [20, 26, 36, 51]


@pytest.mark.parametrize("regions", ["all", "person"])
def test_step_matches_observe(regions):
    clip = write_clip(
        Path("a.mp4"), make_walking_frames(40) + [make_room_frame()] * 60 + [make_frame()] * 20
    )
    perceiver = Perceiver(
        PerceptionSettings(encoders=("dinov2",), thumbnail_size=8, encoder_regions=regions)
    )
    streamed = [perceiver.step(rgb, timestamp) for timestamp, rgb in read_frames(clip)]
    observed = [recording for _, recording in perceiver.observe(clip)]
    assert len(observed) == 48
    assert_recordings_equal(
        concatenate_recordings(list(filter(None, streamed))), concatenate_recordings(observed)
    )


def add_noise(frames, gain=1.0):
    rng = np.random.default_rng(0)
    return [(gain * rgb + rng.normal(0, 6, rgb.shape)).clip(0, 255).astype("u1") for rgb in frames]


def test_still_person_needs_few_inferences_and_keeps_the_stream_rates(models):
    recording = process_frames([make_room_frame(100)] * 100)
    assert models.pose_estimator.roi_count < 25
    assert models.detector.call_count == 3
    assert np.isfinite(recording.people.keypoints).all(axis=(1, 2)).sum() == 100
    assert list(recording.objects.times) == [0, 0.5, *range(1, 10)]
    assert list(recording.appearance["yolo"].person) == [SCENE, 0] * 11


@pytest.mark.parametrize("settings", [{"pose_hz": 10}, {"objects_hz": 1}])
def test_explicit_rate_runs_the_models_on_every_sample(models, settings):
    process_frames([make_room_frame(100)] * 50, **settings)
    assert (models.pose_estimator.roi_count, models.detector.call_count) == (50, 6)


def test_unchanged_noisy_room_is_not_searched_and_a_visitor_is_found_at_once(models):
    frames = add_noise([make_room_frame()] * 97 + [make_room_frame(100)])
    process_frames(frames[:20])
    initial_call_count, models.detector.call_count = models.detector.call_count, 0
    process_frames(frames[:-1])
    assert models.detector.call_count == initial_call_count
    assert list(process_frames(frames).people.times) == [9.7]


def test_second_person_is_found_before_the_next_scheduled_detection():
    people = process_frames([make_room_frame(40)] * 25 + [make_room_frame(40, 170)]).people
    assert list(people.times[people.person == 1]) == [2.5]


@pytest.mark.parametrize("onset_index", [24, 27, 33])
def test_sudden_movement_of_a_still_person_is_not_delayed(onset_index):
    tops = [10] * onset_index + [16, 28, 44]
    people = process_frames([make_room_frame(100, top=top) for top in tops]).people
    np.testing.assert_allclose(people.boxes[:, 1], tops, atol=1.5)


def test_person_lost_in_a_still_scene_is_searched_for(models):
    perceiver = Perceiver(PerceptionSettings())
    for index in range(66):
        is_missed = 20 <= index < 60
        models.pose_estimator.is_disabled, models.detector.score = is_missed, 0.1
        recording = perceiver.step(make_room_frame(100 if index < 20 else 130), index / 10)
    assert list(recording.people.person) == [0]


@pytest.mark.parametrize("pose_hz", ["auto", 10])
def test_dark_noisy_frames_have_no_observations(models, pose_hz):
    models.pose_estimator.is_stuck = True
    lit = [make_room_frame(100)] * 12
    dark = add_noise(lit * 2, gain=0.08)
    for rgb in dark:
        rgb[:6, :40] = 255  # a burned-in clock
    recording = process_frames(lit + dark + lit, pose_hz=pose_hz, encoders="dinov2")
    assert len(recording.people.sampled) == 48
    assert list(recording.people.person) == [0] * 24
    for stream in (recording.people, recording.objects, *recording.appearance.values()):
        assert not ((stream.times > 1.15) & (stream.times < 3.55)).any()
        assert 3.6 in stream.times


def test_person_crop_is_encoded_only_when_it_changes(models):
    frames = [make_room_frame()] * 3 + [make_room_frame(100) for _ in range(80)]
    for rgb in frames[55:]:
        rgb[32:42, 102:112] = (200, 60, 60)  # a hand at the face
    recording = process_frames(frames, encoders="dinov2", encoder_regions="person", encoder_hz=0.5)
    stream = recording.appearance["dinov2"]
    assert list(stream.times) == [0, 0.3, 2, 4, 6, 8]
    assert list(stream.person) == [SCENE] + [0] * 5
    assert list(np.diff(stream.vectors[1:], axis=0).any(axis=1)) == [False, False, True, False]
    assert models.encoder.image_count == 3


def test_invalid_frame_raises():
    with pytest.raises(HomeactError, match="uint8 RGB"):
        Perceiver(PerceptionSettings()).step(np.zeros((8, 8)), 0)
