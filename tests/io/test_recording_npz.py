import json
from pathlib import Path

import numpy as np
import pytest

from homeact.errors import HomeactError
from homeact.io.recording_npz import load_recording, save_recording
from homeact.structures.recording import (
    Appearance,
    Channels,
    Objects,
    People,
    Recording,
    Thumbnails,
)
from homeact.structures.skeleton import load_skeleton
from tests.perception.fakes import assert_recordings_equal

TIMES = np.array([0.0, 0.1])
FULL_RECORDING = Recording(
    0.2,
    (64, 48),
    People.single(load_skeleton("coco17"), TIMES, np.arange(102.0).reshape(2, 17, 3)),
    Objects(TIMES, TIMES[:0], np.zeros(0, np.int32), np.zeros(0), np.zeros((0, 4))),
    {"a/b.c": Appearance(TIMES, np.array([-1, 0]), np.eye(2, dtype=np.float16))},
    Channels(("température",), TIMES, np.array([[1.0], [np.nan]])),
    Thumbnails(TIMES, np.ones((2, 4, 4, 3), np.uint8)),
    warning="truncated",
)


@pytest.mark.parametrize("recording", [FULL_RECORDING, Recording(0.0)])
def test_recording_round_trips(recording):
    save_recording(Path("a.npz"), recording)
    assert_recordings_equal(load_recording(Path("a.npz")), recording)


def test_newer_format_raises_upgrade_error():
    np.savez("a.npz", header=json.dumps({"format": 99}).encode())
    with pytest.raises(HomeactError, match="Upgrade"):
        load_recording(Path("a.npz"))


@pytest.mark.parametrize(
    "arrays", [{"x": TIMES}, {"header": np.array([{}], object)}, {"header": b"[]"}]
)
def test_foreign_archive_is_rejected_without_unpickling(arrays):
    np.savez("a.npz", **arrays)
    with pytest.raises(HomeactError, match="not a homeact recording"):
        load_recording(Path("a.npz"))


def test_corruption_at_any_offset_is_detected_or_harmless():
    save_recording(path := Path("a.npz"), FULL_RECORDING)
    content = path.read_bytes()
    for offset in range(0, len(content), 23):
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 0xFF]) + content[offset + 1 :])
        try:
            assert_recordings_equal(load_recording(path), FULL_RECORDING)
        except HomeactError as error:
            assert "a.npz" in str(error)


def test_stored_array_names_are_those_of_format_1():
    save_recording(Path("a.npz"), FULL_RECORDING)
    expected = {
        "people": "sampled times person boxes keypoints confidence",
        "objects": "sampled times classes scores boxes",
        "channels": "times values",
        "thumbnails": "times pixels",
        "appearance.a/b.c": "times person vectors",
    }
    keys = [f"{stream}/{name}" for stream, names in expected.items() for name in names.split()]
    with np.load("a.npz") as archive:
        assert archive.files == ["header", *keys]
