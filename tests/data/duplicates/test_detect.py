from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact.data.dataset import Dataset
from homeact.data.duplicates.detect import mark_duplicates
from homeact.data.duplicates.video_match import find_duplicate_videos
from homeact.data.splits.strategies import split_by_group
from homeact.io.discovery import find_media
from homeact.io.video.reader import read_frames
from homeact.io.video.writer import write_video
from homeact.perception.frame_signatures import load_frame_signatures
from homeact.structures.feature_table import FeatureTable
from homeact.structures.recording import Channels, Recording


def render_video(seed):
    """Simulate 30 frames from a fixed camera, in which a disk follows a random walk."""
    background = cv2.resize(np.random.default_rng(0).integers(60, 200, (6, 8, 3), "u1"), (160, 120))
    steps = np.random.default_rng(seed).normal(0, 2, (30, 2))
    centers = (steps.cumsum(axis=0) + np.array([80, 60])).astype(int)
    return [
        cv2.circle(background.copy(), center.tolist(), 10, (20, 20, 20), -1) for center in centers
    ]


def write_clip(name, frames):
    write_video(Path(name), ((index / 10, rgb) for index, rgb in enumerate(frames)))
    return Path(name)


def make_dataset(recordings, **fields):
    items = pd.DataFrame({"path": list(recordings), "label": "a", "start": np.nan, "end": np.nan})
    return Dataset("test", items, recordings, **fields)


def test_mark_duplicates_matches_edited_videos_but_not_other_clips_of_the_scene():
    original = render_video(1)
    clips = {
        "original": original,
        "smaller": [cv2.resize(rgb, (96, 72)) for rgb in original],
        "trimmed": original[7:22],
        "mirrored": [rgb[:, ::-1] for rgb in original],
        "brighter": [rgb + 15 for rgb in original],
        "second clip": render_video(2),
        "third clip": render_video(3),
    }
    files = {name: write_clip(f"{name}.mp4", frames) for name, frames in clips.items()}
    dataset = make_dataset(dict.fromkeys(files, Recording(3.0)), media=files)
    items = mark_duplicates(dataset, load_frame_signatures(files, 10, Path("cache"))).items
    assert items["copy"].tolist() == [*["original"] * 5, "second clip", "third clip"]


def test_corrupt_signature_cache_entry_is_recomputed():
    files = {"a": write_clip("a.mp4", render_video(1))}
    expected = load_frame_signatures(files, 10, Path("cache"))["a"]
    next(Path("cache").rglob("*.npy")).write_bytes(b"")
    np.testing.assert_equal(load_frame_signatures(files, 10, Path("cache"))["a"], expected)


def make_sensor_recording(values):
    return Recording(9.0, channels=Channels(("x", "y"), np.arange(len(values)) / 10, values))


@given(st.integers(0, 60), st.integers(8, 30))
def test_slice_of_sensor_recording_is_a_duplicate(start, length):
    first, second = np.random.default_rng(0).random((2, 90, 2), np.float32)
    first[:5] = second[:5] = np.nan
    recordings = {
        "part": make_sensor_recording(first[start + 5 :][:length]),
        "a": make_sensor_recording(first),
        "b": make_sensor_recording(second),
    }
    assert mark_duplicates(make_dataset(recordings), {}).items["copy"].tolist() == [
        "part",
        "part",
        "b",
    ]


def test_independent_binary_channels_are_not_duplicates():
    switches = np.random.default_rng(0).integers(0, 2, (5, 200, 2)).astype(np.float32)
    dataset = make_dataset(
        {str(index): make_sensor_recording(values) for index, values in enumerate(switches)}
    )
    assert "copy" not in mark_duplicates(dataset, {}).items


def test_identical_rows_never_cross_a_fold_boundary():
    values = np.random.default_rng(0).random((20, 3))
    table = FeatureTable([f"row{index}" for index in range(40)], "xyz", np.vstack([values, values]))
    items = mark_duplicates(make_dataset(table), {}).items.assign(label=["a", "b"] * 20)
    for train, test in split_by_group(items, seed=0, folds=5, gap_seconds=0).folds:
        assert not set(train % 20) & set(test % 20)


@pytest.mark.parametrize("directory", ["homes/person1", "stills/sleeping"])
def test_find_duplicate_videos_on_real_files_has_no_false_positives(real_data, directory):
    files = {file.stem: file for file in find_media(real_data / directory)}
    if directory.startswith("homes"):
        frames = [
            rgb[::2, ::2] for timestamp, rgb in read_frames(files["fall_13"], 10) if timestamp > 1
        ]
        files["duplicate"] = write_clip("duplicate.mp4", frames)
    names, signatures = zip(*load_frame_signatures(files, 10, Path("cache")).items(), strict=True)
    pairs = {(names[first], names[second]) for first, second in find_duplicate_videos(signatures)}
    assert len(pairs) == (1 if "duplicate" in files else 4)
    assert pairs & {("fall_13", "duplicate"), ("image_1682", "image_2471")}
