import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from homeact.errors import HomeactError
from homeact.perception import checkpoint
from homeact.perception.cache import RecordingCache
from homeact.perception.extraction import extract_recordings
from homeact.perception.perceiver import Perceiver
from homeact.perception.settings import PerceptionSettings
from homeact.structures.presence import has_scene_streams
from homeact.structures.recording import concatenate_recordings
from tests.perception.fakes import (
    FakeModels,
    assert_recordings_equal,
    make_walking_frames,
    write_clip,
)

ALL_STREAMS = {"encoders": ("dinov2",), "thumbnail_size": 8}


@pytest.fixture(autouse=True)
def models(monkeypatch):
    return FakeModels(monkeypatch)


@pytest.fixture
def clip():
    return write_clip(Path("a.mp4"), make_walking_frames())


def extract_file(path, **settings):
    return extract_recordings([path], PerceptionSettings(**settings), Path("cache"))[path]


def test_extraction_matches_perceiver(clip):
    expected = concatenate_recordings(
        [recording for _, recording in Perceiver(PerceptionSettings(**ALL_STREAMS)).observe(clip)]
    )
    for _ in ("fresh", "cached"):
        assert_recordings_equal(replace(extract_file(clip, **ALL_STREAMS), seconds=0.0), expected)


def test_moved_file_is_a_cache_hit(clip, models):
    original, call_count = extract_file(clip), models.detector.call_count
    assert_recordings_equal(extract_file(clip.rename("b.mp4")), original)
    assert models.detector.call_count == call_count


def test_modified_file_with_same_mtime_is_a_cache_miss(clip):
    original, stat = extract_file(clip), clip.stat()
    write_clip(clip, make_walking_frames(start=120))
    os.utime(clip, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert extract_file(clip).people.boxes[0, 0] == original.people.boxes[0, 0] + 100


def test_different_weights_or_settings_are_a_cache_miss(clip, models):
    assert len(extract_file(clip).people.sampled) == 2 * len(
        extract_file(clip, pose_hz=5).people.sampled
    )
    call_count, models.fingerprint = models.detector.call_count, "second"
    extract_file(clip)
    assert models.detector.call_count > call_count


def test_only_images_share_entries_between_auto_and_explicit_rates(clip):
    Image.fromarray(make_walking_frames()[0]).save("a.png")
    for path, expected_count in ((Path("a.png"), 1), (clip, 3)):
        extract_file(path)
        extract_file(path, pose_hz=10, objects_hz=1)
        assert len(list(Path("cache").rglob("*.npz"))) == expected_count


def test_dark_file_has_no_streams():
    dark_clip = write_clip(Path("dark.mp4"), [rgb // 12 for rgb in make_walking_frames()])
    for _ in ("fresh", "cached"):
        recording = extract_file(dark_clip, **ALL_STREAMS)
        assert (len(recording.people.sampled), len(recording.people.times)) == (12, 0)
        assert not has_scene_streams(recording)


def test_added_encoder_reuses_cached_tracks(clip, models):
    extract_file(clip)
    call_count = models.detector.call_count
    assert "dinov2" in extract_file(clip, encoders=("dinov2",)).appearance
    assert "dinov2" not in extract_file(clip).appearance
    assert models.detector.call_count == call_count


def test_corrupt_cache_entry_is_extracted_again(clip):
    original = extract_file(clip, **ALL_STREAMS)
    for entry in Path("cache").rglob("*.npz"):
        entry.write_bytes(entry.read_bytes()[:200])
    assert_recordings_equal(extract_file(clip, **ALL_STREAMS), original)


def test_invalid_files_are_reported_and_others_are_extracted(clip):
    invalid_paths = [Path("empty.mp4"), Path("also empty.mp4"), Path("gone.mp4")]
    invalid_paths[0].touch()
    invalid_paths[1].touch()
    results = extract_recordings([*invalid_paths, clip], PerceptionSettings(), Path("cache"))
    assert all(str(results[path]).count(path.name) == 1 for path in invalid_paths)
    assert len(results[clip].people.times) == 12


def test_file_modified_during_extraction_is_not_cached(clip, models, monkeypatch):
    detect = models.detector.detect
    monkeypatch.setattr(
        models.detector, "detect", lambda *a, **k: os.utime(clip, (1, 1)) or detect(*a, **k)
    )
    assert "changed while" in str(extract_file(clip))
    assert not list(Path("cache").rglob("*.npz"))


def test_full_disk_raises_and_leaves_cache_valid(clip, monkeypatch):
    def fail_with_full_disk(file, **_):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(HomeactError, match="No space left"):
        patch.setattr(np, "savez", fail_with_full_disk)
        extract_file(clip)
    assert not list(Path("cache").rglob("*.npz"))
    assert len(extract_file(clip).people.times) == 12


@pytest.mark.parametrize(
    ("model_name", "method"), [("pose_estimator", "estimate_poses"), ("encoder", "infer_batch")]
)
@pytest.mark.parametrize("regions", ["all", "person"])
def test_interrupted_extraction_resumes_from_checkpoint(
    models, monkeypatch, model_name, method, regions
):
    settings = {**ALL_STREAMS, "encoder_regions": regions, "encoder_hz": 2}
    clip = write_clip(Path("long.mp4"), make_walking_frames(100))
    model, calls = getattr(models, model_name), []
    original_method = getattr(model, method)

    def count_call(*arguments):
        calls.append(None)
        if len(calls) == interrupt_at:
            raise KeyboardInterrupt
        return original_method(*arguments)

    monkeypatch.setattr(model, method, count_call)
    monkeypatch.setattr(checkpoint, "monotonic", count(step=100).__next__)
    interrupt_at = None
    expected, full_call_count = extract_file(clip, **settings), len(calls)
    shutil.rmtree("cache")
    interrupt_at = 2 * full_call_count - 1
    with pytest.raises(KeyboardInterrupt):
        extract_file(clip, **settings)
    assert_recordings_equal(extract_file(clip, **settings), expected)
    assert len(calls) - interrupt_at < 0.7 * full_call_count
    assert not list(Path("cache/unfinished").iterdir())


@pytest.mark.parametrize("header", [{}, {"version": 2}, {"key": "other source code"}])
def test_checkpoint_of_other_version_is_discarded(clip, monkeypatch, header):
    expected = extract_file(clip)
    shutil.rmtree("cache")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "monotonic", count(step=100).__next__)
        patch.setattr(RecordingCache, "save_part", Mock(side_effect=KeyboardInterrupt))
        extract_file(clip)
    [state_path] = Path("cache/unfinished").glob("*.json")
    stored = json.loads(state_path.read_text())
    # Release 0.1 stored no header, and its state was a list with other attribute names.
    stored = stored | header if header else {"seconds": stored["seconds"]}
    stored["state"] = [{"_tracks": [], "_people": 7}, None, []]
    state_path.write_text(json.dumps(stored))
    assert_recordings_equal(extract_file(clip), expected)


def test_concurrent_runs_share_cache(clip):
    with ThreadPoolExecutor(2) as pool:
        assert_recordings_equal(*pool.map(extract_file, [clip, Path(shutil.copy(clip, "b.mp4"))]))
    assert len(list(Path("cache").rglob("*.npz"))) == 1
