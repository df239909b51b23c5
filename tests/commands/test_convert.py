from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import homeact
from homeact.data.dataset import Dataset
from homeact.data.loaders.time_series import load_keypoints, load_table
from homeact.data.simulated import simulate
from homeact.data.validity import compute_validity_mask
from homeact.features.paper_baseline import (
    compute_paper_object_features,
    compute_paper_pose_features,
)
from homeact.io.annotations.box_tracks import encode_boxes
from homeact.structures.recording import People, Recording
from homeact.structures.window_extraction import extract_span_windows
from homeact.structures.windows import WindowSettings

SMALL_SIMULATION = {"homes": 2, "clips_per_action": 1, "seconds": 6.0}


def test_keypoints_round_trip_through_csv():
    original = simulate(**SMALL_SIMULATION)
    reloaded = load_keypoints(homeact.convert(data={"name": "simulated", **SMALL_SIMULATION}))
    assert reloaded.items[["label", "home"]].equals(
        original.items[["label", "home"]].astype(object)
    )
    for original_path, reloaded_path in zip(
        original.items["path"], reloaded.items["path"], strict=True
    ):
        expected, actual = original.recordings[original_path], reloaded.recordings[reloaded_path]
        has_pose = np.isfinite(expected.people.keypoints[..., 0]).any(axis=1)
        assert (actual.image_size, actual.people.skeleton) == (
            expected.image_size,
            expected.people.skeleton,
        )
        np.testing.assert_allclose(actual.people.sampled, expected.people.sampled, atol=1e-6)
        np.testing.assert_allclose(
            actual.people.keypoints, expected.people.keypoints[has_pose], rtol=1e-6
        )


def test_paper_format_writes_the_558_baseline_features():
    original = simulate(**SMALL_SIMULATION)
    file = homeact.convert(data={"name": "simulated", **SMALL_SIMULATION}, format="paper")
    rows, paths = load_table(file).recordings, pd.read_csv(file)["path"]
    assert rows.matrix.shape[1] == 558
    for path, row in zip(paths, rows.matrix, strict=True):
        window = extract_span_windows(original.recordings[path], 0, 6, WindowSettings(6, 6))
        np.testing.assert_allclose(
            row,
            np.append(compute_paper_pose_features(window), compute_paper_object_features(window)),
            1e-6,
        )
    windows = {
        path: extract_span_windows(recording, 0, 6, WindowSettings(6, 6))
        for path, recording in original.recordings.items()
    }
    assert {path for path, window in windows.items() if compute_validity_mask(window)[0]} <= set(
        paths
    )


def convert_dataset(monkeypatch, dataset, **settings):
    module = import_module("homeact.commands.convert")
    monkeypatch.setattr(module, "extract_missing_recordings", lambda *arguments: dataset)
    return homeact.convert(data={"name": "simulated", **SMALL_SIMULATION}, **settings)


@pytest.mark.parametrize("format", ["csv", "paper"])
def test_segments_of_one_video_share_a_source(monkeypatch, format):
    dataset = simulate(**SMALL_SIMULATION)
    items = dataset.items.loc[:3, ["path", "start", "end", "label"]].assign(origin=list("aabb"))
    file = convert_dataset(monkeypatch, replace(dataset, items=items), format=format)
    assert pd.read_csv(file)["source"].factorize()[0].tolist() == [0, 0, 1, 1]


def test_label_with_box_keeps_only_the_marked_person(monkeypatch):
    skeleton = next(iter(simulate(**SMALL_SIMULATION).recordings.values())).people.skeleton
    frame_times, track_ids = np.arange(20) / 10, np.tile(np.int32([0, 1]), 20)
    corners = np.float32([[10, 5, 90, 200], [300, 0, 350, 100]])
    fractions = np.linspace(0, 1, 33, dtype=np.float32)[:, None]
    poses = corners[:, None, :2] + fractions * (corners[:, None, 2:] - corners[:, None, :2])
    keypoints = np.pad(poses, [(0, 0), (0, 0), (0, 1)])[track_ids]
    arrays = (
        frame_times.repeat(2),
        track_ids,
        corners[track_ids],
        keypoints,
        np.ones((40, 33), "f4"),
    )
    recording = Recording(2.0, (400, 200), People(skeleton, frame_times, *arrays))
    boxes = [encode_boxes(np.array([[0, *box]])) for box in corners]
    items = pd.DataFrame({"path": "a", "start": 0.5, "end": 2, "label": ["l", "r"], "boxes": boxes})
    file = convert_dataset(monkeypatch, Dataset("clips", items, {"a": recording}))
    converted = load_keypoints(file, up="-y")
    left_edges = {
        label: set(converted.recordings[path].people.keypoints[:, 0, 0])
        for path, label in converted.items[["path", "label"]].to_numpy()
    }
    assert left_edges == {"l": {10}, "r": {300}}
    assert converted.items["source"].nunique() == 1


def test_sensor_file_outside_the_root_is_written_inside_the_output():
    Path("set").mkdir()
    Path("day.csv").write_text("time,ax\n0,1\n0.5,2\n")
    Path("set/labels.csv").write_text("path,label\n../day.csv,walk\n")
    data = {"name": "table", "root": "set/labels.csv"}
    [recording] = load_table(homeact.convert(data=data, out="out")).recordings.values()
    assert recording.channels.values.tolist() == [[1], [2]]
    assert len(list(Path("out/channels").rglob("*.csv"))) == 1
    with pytest.raises(homeact.HomeactError, match="requires poses and objects"):
        homeact.convert(data=data, format="paper")
