from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from homeact.data.dataset import Dataset
from homeact.data.duplicates.filenames import find_name_pairs
from homeact.data.duplicates.keyframes import load_keyframes
from homeact.data.prepare import extract_missing_recordings
from homeact.diagnostics.data_checks import collect_findings, compute_class_statistics
from homeact.diagnostics.label_errors import SuspectedLabelErrors
from homeact.diagnostics.report import CheckResult, print_check_result, write_check_page
from homeact.io.video.reader import read_duration
from homeact.structures.recording import Channels, Recording

CACHE = Path("cache")


def render_background(seed, width=160, height=120):
    rng = np.random.default_rng(seed)
    background = np.full((height, width, 3), 128, np.uint8)
    for _ in range(width * height // 120):
        corner, size = rng.integers(-10, [width, height]), rng.integers(5, 25, 2)
        cv2.rectangle(background, corner, corner + size, rng.integers(40, 230, 3).tolist(), -1)
    return background


def render_video(scene_seed, motion_seed, frame_count=8):
    """Simulated frames from a fixed camera, in which a disk moves along a smooth path."""
    rng = np.random.default_rng([scene_seed, motion_seed])
    phases = rng.uniform(0, 7, 2) + np.arange(frame_count)[:, None] * rng.uniform(0.04, 0.09, 2)
    centers = (np.sin(phases) * [60, 40] + [80, 60]).astype(int)
    background = render_background(scene_seed)
    return [cv2.circle(background.copy(), center, 14, (0, 0, 0), -1) for center in centers]


def write_clip(name, frames, first_pts=0, creation_seconds=None):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with av.open(name, "w") as container:
        if creation_seconds is not None:
            created = datetime(2026, 3, 4, tzinfo=UTC) + timedelta(seconds=creation_seconds)
            container.metadata["creation_time"] = created.isoformat()
        stream = container.add_stream("libx264", rate=10, options={"preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for index, rgb in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24")
            frame.pts, frame.time_base = first_pts + index, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return name


def make_items(paths, **columns):
    labels = [path.split("/")[0] if "/" in path else "action" for path in paths]
    return pd.DataFrame({"path": paths, "label": labels, "start": np.nan, "end": np.nan, **columns})


@pytest.fixture
def load_media(monkeypatch):
    """Load files as `train` does, with empty recordings in place of pose estimation."""
    monkeypatch.setattr(
        "homeact.perception.extraction.extract_recordings",
        lambda files, *_: {file: Recording(read_duration(file)) for file in files},
    )

    def load_dataset(paths, **columns):
        media = {path: Path(path) for path in paths}
        dataset = Dataset("clips", make_items(paths, **columns), media=media)
        return extract_missing_recordings(dataset, SimpleNamespace(frame_rate_hz=10), CACHE)

    return load_dataset


def load_sequences(sequences, start_timestamps=None, **columns):
    recordings = {
        name: Recording(
            len(values) / 10,
            channels=Channels(tuple(map(str, values[0])), np.arange(len(values)) / 10, values),
        )
        for name, values in sequences.items()
    }
    options = {"start_timestamps": start_timestamps} if start_timestamps else {}
    dataset = Dataset("table", make_items(list(sequences), **columns), recordings, **options)
    return extract_missing_recordings(dataset, None, CACHE)


def get_groups(dataset, column):
    return pd.factorize(dataset.items[column])[0].tolist()


def test_segments_with_arbitrary_names_share_an_origin_within_one_scene(load_media):
    paths = []
    for video_index, names in enumerate(["qdx", "mza", "kbt"]):
        frames = render_video(0, video_index, 24)
        paths += [write_clip(f"{n}.mp4", frames[8 * i : 8 * i + 8]) for i, n in enumerate(names)]
    dataset = load_media(paths)
    assert get_groups(dataset, "origin") == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    assert dataset.items["scene"].nunique() == 1


@pytest.mark.parametrize("pattern", ["take_{}", "clip_00{}", "cam1_00{}", "reading_{}"])
def test_separate_clips_of_a_fixed_camera_share_only_the_scene(load_media, pattern):
    paths = []
    for index, label in enumerate(["reading", "reading", "sleeping", "sleeping"]):
        # Every clip starts and ends with the empty room, and has the same invalid creation time.
        frames = [render_background(0)] * 2 + render_video(0, index) + [render_background(0)] * 2
        paths.append(write_clip(f"{label}/{pattern.format(index)}.mp4", frames, creation_seconds=0))
    items = load_media(paths).items
    assert "origin" not in items
    assert items["scene"].nunique() == 1


def test_shifted_and_zoomed_views_share_a_scene(load_media):
    paths = []
    for seed in range(3):
        panorama = render_background(seed, 400, 300)
        views = [panorama[:240, :320], panorama[50:290, 70:390], panorama[40:240, 30:296]]
        paths += [write_clip(f"{seed}{'abc'[i]}.mp4", [view] * 2) for i, view in enumerate(views)]
    assert get_groups(load_media(paths), "scene") == [0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_crop_is_a_duplicate_and_cropped_other_clip_is_not(load_media):
    first, second, third = (np.array(render_video(0, seed, 20)) for seed in range(3))
    clips = [first, first[:, 10:106, 20:148], second, third[:, 14:110, 6:134]]
    dataset = load_media([write_clip(f"{i}.mp4", frames) for i, frames in enumerate(clips)])
    assert get_groups(dataset, "copy") == [0, 0, 1, 2]
    pd.testing.assert_frame_equal(load_media(list(dataset.media)).items, dataset.items)
    write_clip("1.mp4", render_video(1, 0))
    assert "copy" not in load_media(list(dataset.media)).items


def test_dark_frames_flat_frames_and_overlays_do_not_connect_scenes(load_media):
    rng, logo = np.random.default_rng(0), render_background(99, 50, 30)
    clips = [rng.integers(0, 9, (4, 120, 160, 3), np.uint8) for _ in range(3)]
    clips += [np.full((4, 120, 160, 3), level, np.uint8) for level in (0, 200, 255)]
    for seed in range(4):
        frames = np.array(render_video(seed, 0))
        frames[:, :30, :50] = frames[:, -30:, -50:] = logo
        frames[[0, -1]] = 0
        clips.append(frames)
    items = load_media([write_clip(f"{i}.mp4", clip) for i, clip in enumerate(clips)]).items
    assert not {"origin", "scene"} & set(items)


@pytest.mark.parametrize(
    "get_metadata",
    [
        lambda video, segment: {"creation_seconds": 600 * video},
        lambda video, segment: {"creation_seconds": 600 * video + segment},
        lambda video, segment: {"first_pts": 600 * video + 10 * segment},
    ],
    ids=["equal creation time", "adjacent creation time", "presentation timestamps"],
)
def test_metadata_connects_segments_without_continuous_motion(load_media, get_metadata):
    empty_room = [render_background(0)] * 2
    paths = [
        write_clip(
            f"{i}.mkv",
            [*empty_room, *render_video(0, i, 6), *empty_room],
            **get_metadata(*divmod(i, 2)),
        )
        for i in range(6)
    ]
    assert get_groups(load_media(paths), "origin") == [0, 0, 1, 1, 2, 2]


def test_images_from_one_video_share_an_origin(load_media):
    paths = []
    for video_index, x in enumerate([25, 60, 95, 130]):
        for step in range(3):
            paths.append(f"IMG_{3 * video_index + step:04}.png")
            rgb = cv2.circle(render_background(0), (x + step, 60), 14, (0, 0, 0), -1)
            Image.fromarray(rgb).save(paths[-1])
    assert get_groups(load_media(paths), "origin") == np.arange(4).repeat(3).tolist()


def test_exif_capture_times_connect_a_burst(load_media):
    paths = [f"IMG_{index:04}.jpg" for index in range(6)]
    for index, path in enumerate(paths):
        exif = Image.Exif()
        capture_time = f"2026:03:04 10:0{index // 2}:0{index % 2}"
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = capture_time
        Image.fromarray(render_video(index // 2, index)[0]).save(path, exif=exif)
    assert get_groups(load_media(paths), "origin") == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("reading/video3_part0.mp4", "sleeping/video3_part1.mp4", "declared"),
        ("reading/Kitchen - Part 1.mov", "reading/Kitchen - Part 2.mov", "declared"),
        ("reading/IMG_0412_frame001.jpg", "reading/IMG_0412_frame002.jpg", "declared"),
        ("reading/s043_01.mp4", "reading/s043_02.mp4", "suggested"),
        ("reading/v_Read_g01_c01.avi", "reading/v_Read_g01_c02.avi", "suggested"),
        ("reading/xYz_000010_000020.mp4", "sleeping/xYz_000040_000050.mp4", "suggested"),
        ("reading/v7_mp4-1_jpg.rf.0a.jpg", "reading/v7_mp4-2_jpg.rf.1b.jpg", "suggested"),
        ("reading/take3/0001.jpg", "reading/take3/0002.jpg", "suggested"),
        ("reading/video3_part0.mp4", "reading/video4_part1.mp4", None),
        ("reading/video1_part0.mp4", "sleeping/video1_part0.mp4", None),
        ("reading/take_1.mp4", "reading/take_2.mp4", None),
        ("reading/p1_take_1.mp4", "reading/p1_take_2.mp4", None),
        ("reading/IMG_0001.jpg", "reading/IMG_0002.jpg", None),
        ("reading/clip_001.mp4", "reading/clip_002.mp4", None),
        ("reading/reading_part1.mp4", "reading/reading_part2.mp4", None),
        ("reading/0001.jpg", "reading/0002.jpg", None),
        ("reading/VID_20260304_101500.mp4", "reading/VID_20260304_111500.mp4", None),
    ],
)
def test_filename_evidence(first, second, expected):
    declared, suggested = find_name_pairs([first, second], ["reading", "sleeping"])
    assert declared == [(0, 1)] * (expected == "declared")
    assert suggested == [(0, 1)] * (expected == "suggested")


@settings(max_examples=8)
@given(st.integers(0, 1000), st.permutations(range(12)))
def test_segments_of_a_sensor_sequence_share_an_origin_in_any_order(seed, order):
    walks = np.random.default_rng(seed).normal(size=(4, 600, 12)).cumsum(axis=1)
    segments = walks.reshape(12, 200, 12)
    dataset = load_sequences({f"{index}.csv": segments[index] for index in order})
    assert get_groups(dataset, "origin") == pd.factorize(np.array(order) // 3)[0].tolist()


def test_noise_is_connected_by_timestamps_and_by_overlap_only():
    noise = np.random.default_rng(0).normal(size=(7, 50, 6))
    noise[5, :15] = noise[4, -15:]
    sequences = {f"{index}.csv": values for index, values in enumerate(noise)}
    starts = dict(zip(sequences, [100, 105, 110, 300, 0, 0, 0], strict=True))
    assert get_groups(load_sequences(sequences, starts), "origin") == [0, 0, 0, 1, 2, 2, 3]
    assert "origin" not in load_sequences(sequences, starts, person=list("abcdefg")).items


def test_check_reports_groups_and_folds_that_divide_them(load_media):
    clips = {"v1_part0": (0, 0), "v1_part1": (0, 1), "other": (1, 0)}
    paths = [write_clip(f"{name}.mp4", render_video(*seeds)) for name, seeds in clips.items()]
    dataset = load_media(paths, fold=["0", "1", "1"])
    rows = collect_findings(dataset, compute_class_statistics(dataset)).set_index("kind")
    expected = "2 files: v1_part0.mp4, v1_part1.mp4"
    assert rows.loc[["same origin", "same scene"], "cause"].tolist() == [expected] * 2
    assert rows.loc["group across folds", "subject"].tolist() == ["origin", "scene"]


@pytest.mark.parametrize("columns", [{}, {"fold": list("0101")}])
def test_check_reports_no_faults_for_clean_fixed_camera_clips(load_media, capsys, columns):
    paths = []
    for index, label in enumerate(["reading", "reading", "sleeping", "sleeping"]):
        frames = [render_background(0)] * 2 + render_video(0, index) + [render_background(0)] * 2
        paths.append(write_clip(f"{label}/take_{index}.mp4", frames))
    dataset = load_media(paths, **columns)
    statistics = compute_class_statistics(dataset)
    findings = collect_findings(dataset, statistics)
    assert findings["kind"].tolist() == ["same scene"]
    result = CheckResult(statistics, findings, SuspectedLabelErrors(pd.DataFrame(), ""), Path())
    print_check_result(dataset, result)
    write_check_page(Path("report.html"), dataset, result)
    for report in (capsys.readouterr().out, Path("report.html").read_text()):
        assert "No faults found" in report and "Same scene" in report


def test_corrupt_keyframe_entry_is_recomputed():
    paths = {"a": Path(write_clip("a.mp4", render_video(0, 0)))}
    expected = load_keyframes(paths, CACHE)["a"]
    entry_path = next(CACHE.rglob("*.npz"))
    entry_path.write_bytes(entry_path.read_bytes()[:500])
    for _ in range(2):
        np.testing.assert_equal(vars(load_keyframes(paths, CACHE)["a"]), vars(expected))
