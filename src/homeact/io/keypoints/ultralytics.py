"""Readers of Ultralytics' COCO-17 output: text rows, one text file per frame, and JSON."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from glob import escape
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.errors import HomeactError
from homeact.io.keypoints.raw_keypoints import RawKeypoints, make_frame_metadata
from homeact.io.keypoints.unnamed_values import parse_unnamed_values
from homeact.io.limits import MAX_MARKUP_MB, check_file_size
from homeact.io.time_series.options import ReaderOptions

JOINT_COUNT = 17
BOX_VALUE_COUNT = 5  # the class, then the box's center and size
VALUE_COUNT_BY_ROW_WIDTH = {
    BOX_VALUE_COUNT + JOINT_COUNT * value_count + trailing_count: value_count
    for value_count in (2, 3)
    for trailing_count in (0, 1, 2)
}
"""Values per joint, by row length. A row may end with the box score, the track ID, or both."""

_FRAME_FILE_NAME = re.compile(r"(.+_)(\d+)\.txt")
_LAYOUT = ReaderOptions(third_value="confidence", flat_order="interleaved")


def parse_text_rows(metadata: pd.DataFrame, values: np.ndarray) -> RawKeypoints:
    """Parse rows in the format of `save_txt`.

    Args:
        metadata: Each row's other columns.
        values: (rows, width), where the width is a key of `VALUE_COUNT_BY_ROW_WIDTH`.
    """
    end = BOX_VALUE_COUNT + JOINT_COUNT * VALUE_COUNT_BY_ROW_WIDTH[values.shape[1]]
    last_column = values[:, -1]
    if values.shape[1] > end and (last_column == last_column.round()).all():
        metadata = metadata.assign(track=last_column)
    return parse_unnamed_values(metadata, values[:, BOX_VALUE_COUNT:end], JOINT_COUNT, _LAYOUT)


def collapse_frame_files(files: Sequence[Path]) -> list[Path]:
    """Replace a video's `walk_1.txt`, `walk_2.txt`, ... in `files` by the pattern `walk_*.txt`."""
    patterns = {
        file: file.with_name(f"{match[1]}*.txt")
        for file in files
        if (match := _FRAME_FILE_NAME.fullmatch(file.name))
    }
    sample_files = {pattern: file for file, pattern in patterns.items()}
    file_counts = Counter(patterns.values())
    video_patterns = {
        pattern
        for pattern, file in sample_files.items()
        if file_counts[pattern] > 1 and _has_pose_rows(file)
    }
    paths = (patterns[file] if patterns.get(file) in video_patterns else file for file in files)
    return list(dict.fromkeys(paths))


def is_frame_pattern(path: Path) -> bool:
    """Return whether `path` is a pattern from `collapse_frame_files`."""
    return path.name.endswith("_*.txt")


def read_frame_files(pattern: Path) -> RawKeypoints:
    """Read the text files that match `pattern`, such as `walk_*.txt`.

    File numbers start at 1, and a frame without a detection has no file.
    """
    prefix = pattern.name.removesuffix("*.txt")
    frame_indices, rows = [], []
    for file in pattern.parent.glob(f"{escape(prefix)}*.txt"):
        if (match := _FRAME_FILE_NAME.fullmatch(file.name)) and match[1] == prefix:
            frame_rows = [line.split() for line in file.read_bytes().splitlines() if line.strip()]
            frame_indices += [int(match[2]) - 1] * len(frame_rows)
            rows += frame_rows
    widths = {len(row) for row in rows}
    if not widths or not widths <= VALUE_COUNT_BY_ROW_WIDTH.keys():
        raise HomeactError("some of the files do not contain Ultralytics poses")
    # A detection that the tracker has not yet confirmed has no track ID.
    values = np.array([row + [b"-1"] * (max(widths) - len(row)) for row in rows], np.float32)
    order = np.argsort(frame_indices, kind="stable")
    return parse_text_rows(make_frame_metadata(np.array(frame_indices)[order]), values[order])


def is_single_frame_json(path: Path) -> bool:
    """Return whether the JSON file `path` is the list of detections of one frame."""
    content = json.loads(path.read_bytes())
    return isinstance(content, list) and all(isinstance(entry, dict) for entry in content)


def read_json(path: Path) -> RawKeypoints:
    """Read `path`, which has one frame's `Results.to_json()` or a list with that of each frame."""
    check_file_size(path, MAX_MARKUP_MB)
    content = json.loads(path.read_bytes())
    return _parse_json_frames([content] if content and isinstance(content[0], dict) else content)


def read_json_files(files: Sequence[Path], frame_indices: np.ndarray) -> RawKeypoints:
    """Read JSON `files` of one frame each, which are at `frame_indices` (files,) in the video."""
    for file in files:
        check_file_size(file, MAX_MARKUP_MB)
    keypoints = _parse_json_frames([file.read_text("utf-8") for file in files])
    metadata = keypoints.metadata.assign(frame=frame_indices[keypoints.metadata["frame"]])
    return replace(keypoints, metadata=metadata)


def _parse_json_frames(frames: Sequence[str | list]) -> RawKeypoints:
    # A frame without a detection keeps one row, so that it counts as sampled.
    detection_lists = [
        (json.loads(frame) if isinstance(frame, str) else frame) or [None] for frame in frames
    ]
    detections = [detection for frame in detection_lists for detection in frame]
    values = np.array([_get_joint_values(detection) for detection in detections], np.float32)
    metadata = make_frame_metadata(
        [index for index, frame in enumerate(detection_lists) for _ in frame]
    )
    if any(detection and "track_id" in detection for detection in detections):
        metadata["track"] = [(detection or {}).get("track_id", -1) for detection in detections]
    return parse_unnamed_values(metadata, values.reshape(-1, JOINT_COUNT, 3), JOINT_COUNT, _LAYOUT)


def _get_joint_values(detection: dict | None) -> Iterable[Sequence[float]]:
    if detection is None:
        return [[np.nan] * 3] * JOINT_COUNT
    points = detection["keypoints"]
    confidence = points.get("visible", [1] * JOINT_COUNT)
    return list(zip(points["x"], points["y"], confidence, strict=True))


def _has_pose_rows(path: Path) -> bool:
    with path.open("rb") as file:
        return len(file.readline(4096).split()) in VALUE_COUNT_BY_ROW_WIDTH
