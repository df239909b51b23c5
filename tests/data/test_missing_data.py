"""Windows without data, gaps in time, and the choice of track, from training to prediction."""

import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import homeact
from homeact.data.dataset import Dataset
from homeact.data.loaders.clips import load_clips
from homeact.data.prepare import extract_missing_recordings
from homeact.data.windowing import build_windowed_dataset
from homeact.evaluation.segment_metrics import score_segments
from homeact.io.recording_npz import save_recording
from homeact.perception.settings import PerceptionSettings
from homeact.runtime.bundle import load_bundle, write_manifest
from homeact.runtime.offline import predict_probabilities, predict_segments
from homeact.structures.recording import Channels, People, Recording, concatenate_recordings
from homeact.structures.skeleton import load_skeleton
from homeact.structures.window_extraction import extract_span_windows
from homeact.structures.window_planning import compute_window_starts
from homeact.structures.windows import WindowSettings
from tests.perception.fakes import FakeModels, make_frame, write_clip
from tests.runtime import factories

SETTINGS = WindowSettings(seconds=2.0, steps=8)


def make_recording(duration_seconds, *tracks):
    """A track is (start, end, box size). Its keypoints all equal its id."""
    sample_times = np.arange(round(duration_seconds * 10)) / 10
    rows = [
        (timestamp, track_id, size)
        for timestamp in sample_times
        for track_id, (start, end, size) in enumerate(tracks)
        if start <= timestamp < end
    ]
    times, track_ids, sizes = np.array(rows).reshape(-1, 3).T
    keypoints = np.ones((len(rows), 17, 3), "f4") * track_ids[:, None, None]
    people = People(
        load_skeleton("coco17"), sample_times, times, track_ids.astype("i4"),
        np.outer(sizes, [0, 0, 1, 1]), keypoints, np.ones((len(rows), 17)),
    )  # fmt: skip
    return Recording(duration_seconds, people=people)


def make_dataset(recordings, labels):
    items = pd.DataFrame({"path": list(recordings), "label": labels})
    return Dataset("test", items.assign(start=np.nan, end=np.nan), recordings)


def get_track_ids(windows):
    return np.fmax.reduce(windows.keypoints[:, :, 0, 0], axis=1).tolist()


def load_windowed_clips(root):
    dataset = extract_missing_recordings(load_clips(root), PerceptionSettings(), Path("cache"))
    return dataset.items, build_windowed_dataset(dataset, SETTINGS)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return factories.get_small_run(tmp_path_factory)


def test_windows_without_data_are_not_trainable():
    times = np.arange(200) / 10
    readings = np.where(times < 4, 1, np.nan)[:, None]
    recordings = {
        "partial": make_recording(20, (0, 4, 50)),
        "empty": make_recording(20),
        "false_detection": make_recording(20, (7, 7.2, 50)),
        "sensor": Recording(20, channels=Channels(("x",), times, readings)),
    }
    windowed = build_windowed_dataset(make_dataset(recordings, list("abcd")), SETTINGS)
    indices = windowed.get_training_indices(np.arange(4), valid_only=False)
    assert windowed.item_indices[indices].tolist() == [0] * 4 + [3] * 4
    assert windowed.has_data.tolist() == [True, False, False, True]
    assert np.unique(windowed.item_indices).tolist() == [0, 1, 2, 3]


def test_each_window_follows_the_track_that_continues_the_primary_track():
    # Track 2 is a bystander, and is in view for longer than either of the primary person's tracks.
    recording = make_recording(12, (0, 6, 50), (6, 12, 50), (0, 12, 30))
    windows = extract_span_windows(recording, 0, 12, replace(SETTINGS, overlap=0))
    assert get_track_ids(windows) == [0, 0, 0, 1, 1, 1]


def test_bystander_does_not_replace_an_ended_primary_track():
    recording = make_recording(12, (0, 8, 90), (0, 12, 30))
    assert (
        get_track_ids(extract_span_windows(recording, 0, 12, replace(SETTINGS, overlap=0)))
        == [0] * 4
    )


@given(st.lists(st.floats(-2, 102), max_size=6), st.floats(0.5, 9), st.floats(0, 0.9))
def test_sparse_window_starts_are_the_grid_windows_near_a_sample(sample_times, seconds, overlap):
    settings, sample_times = WindowSettings(seconds, 4, overlap), np.sort(sample_times)
    grid, _ = compute_window_starts(0, 100, settings)
    starts, _ = compute_window_starts(0, 100, settings, sample_times)
    distance = abs(grid[:, None] + seconds / 2 - sample_times).min(axis=1, initial=np.inf)
    assert (np.diff(starts) > 0).all()
    assert set(grid[distance < seconds / 2 + 0.99]) <= set(starts)
    assert set(starts) <= set(grid[distance < seconds / 2 + 1.01])


@pytest.mark.parametrize("action", factories.ACTIONS)
def test_time_without_a_person_does_not_affect_probabilities(run, action):
    clip = factories.make_clip(action, 6.0)
    absence = factories.occlude_person(factories.make_clip(action), 0, 12)
    parts = [clip, *(factories.shift_time(absence, offset) for offset in (6, 18, 30))]
    expected, actual = predict_probabilities(
        load_bundle(run), [clip, concatenate_recordings(parts)]
    )
    np.testing.assert_allclose(actual, expected, atol=0.02)


@pytest.mark.parametrize("gap_seconds", [600, 864_000])
def test_gap_in_time_adds_no_windows(run, gap_seconds):
    clip = factories.make_clip("working_out", 6.0)
    recording = concatenate_recordings([clip, factories.shift_time(clip, gap_seconds)])
    assert len(extract_span_windows(recording, 0, recording.seconds, WindowSettings(3.0, 2))) <= 10
    save_recording(Path("gap.npz"), recording)
    result = homeact.predict("gap.npz", run)
    assert result.clips["predicted"].tolist() == ["working_out"]
    assert result.segments["action"].tolist() == ["working_out"] * 2


def test_scoring_memory_does_not_grow_with_a_gap():
    spans = pd.DataFrame({"path": "a", "start": [0.0, 864_000], "end": [6.0, 864_002]})
    tracemalloc.start()
    scores = score_segments(spans[:1].assign(action="x"), spans.assign(label="x"), {"a": 864_002})
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert scores["frame_accuracy"] == 0.75
    assert peak_bytes < 5e6


def test_black_files_get_no_action_and_an_empty_room_only_a_scene_class(run, monkeypatch):
    FakeModels(monkeypatch)
    room = make_frame(40, size=(100, 80)) // 3  # too dim for the fake detector to find a person
    Path("files").mkdir()
    for name, frame in {"black": make_frame(), "room": room}.items():
        write_clip(Path(f"files/{name}.mp4"), [frame] * 30)
        Image.fromarray(frame).save(f"files/{name}.png")

    def list_labeled_files(bundle):
        return homeact.predict("files", bundle).clips.dropna()["path"].tolist()

    assert list_labeled_files(run) == ["room.png"]
    bundle = homeact.export(run, out="bundle")
    write_manifest(bundle.folder, replace(bundle.manifest, scene_classes=bundle.classes))
    assert list_labeled_files("bundle") == ["room.mp4", "room.png"]


def test_dark_noisy_frames_with_a_detected_person_get_no_label(run, monkeypatch):
    FakeModels(monkeypatch).pose_estimator.is_stuck = True
    rng, frame = np.random.default_rng(0), make_frame(40, size=(40, 80))
    Path("files").mkdir()
    for name, gains in {"dark": [0.08] * 50, "partly": [1.0] * 50 + [0.08] * 75}.items():
        frames = [(gain * frame + rng.normal(0, 6, frame.shape)).clip(0, 255) for gain in gains]
        write_clip(Path(f"files/{name}.mp4"), np.uint8(frames))
    result = homeact.predict("files", run)
    assert result.clips["confidence"].isna().tolist() == [True, False]
    assert set(result.segments["path"]) == {"partly.mp4"}
    assert result.segments["end"].max() == pytest.approx(2, abs=0.11)


def test_sensor_rows_without_readings_give_no_segment():
    times = np.arange(600) / 50
    values = np.tile(np.where(times < 6, np.sin(6 * np.pi * times), np.nan)[:, None], 3)
    recording = Recording(12.0, channels=Channels(("ax", "ay", "az"), times, values))
    segments = predict_segments(
        load_bundle(Path(__file__).parents[1] / "fixtures/v2/bundle"), recording
    )
    assert segments[-1].end == pytest.approx(6)


def test_only_a_class_of_visible_empty_scenes_trains_without_a_person(monkeypatch):
    FakeModels(monkeypatch)
    room, black = make_frame(40, size=(100, 80)) // 3, make_frame()
    classes = {
        "dark": [black, black],
        "empty": [room, room[::-1].copy()],
        "standing": [make_frame(20), make_frame(90), room[:, ::-1].copy()],
    }
    for label, frames in classes.items():
        Path("clips", label).mkdir(parents=True)
        for index, frame in enumerate(frames):
            write_clip(Path("clips", label, f"{index}.mp4"), [frame] * 15)
    _, windowed = load_windowed_clips("clips")
    assert windowed.trainable.tolist() == [False, False, True, True, True, True, False]
    assert windowed.scene_classes == ("empty",)


def make_cvat_track(label, first_frame, last_frame, box):
    edges = 'xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format(*box)
    shapes = (f'<box frame="{frame}" outside="0" {edges}/>' for frame in (first_frame, last_frame))
    return f'<track label="{label}">{"".join(shapes)}</track>'


def test_cvat_label_goes_to_the_person_in_its_box(monkeypatch):
    FakeModels(monkeypatch)
    Path("clips").mkdir()
    frame = make_frame(20, top=10, size=(40, 100)) | make_frame(180)
    write_clip(Path("clips/room.mp4"), [frame] * 100)
    tracks = [
        make_cvat_track("reading", 0, 99, (18, 8, 62, 112)),
        make_cvat_track("drinking", 25, 74, (178, 28, 202, 82)),
        make_cvat_track("yawning", 75, 99, (20, 10, 60, 110)),
        make_cvat_track("undetected", 0, 49, (100, 30, 130, 80)),
    ]
    Path("clips/labels.xml").write_text(
        f"<annotations><meta><task><source>room.mp4</source></task></meta>{''.join(tracks)}"
        "</annotations>"
    )
    items, windowed = load_windowed_clips("clips")
    spans = items.set_index("label")[["start", "end"]].round(2).T.to_dict("list")
    assert spans == {"reading": [0, 4], "drinking": [1, 3], "yawning": [3, 4], "undetected": [0, 2]}
    left_edges = windowed.windows.source.boxes[windowed.trainable, 0, 0]
    expected = [{"drinking": 180}.get(label, 20) for label in windowed.labels[windowed.trainable]]
    np.testing.assert_allclose(left_edges, expected, atol=6)
    assert set(windowed.labels[windowed.trainable]) == {"reading", "drinking", "yawning"}
