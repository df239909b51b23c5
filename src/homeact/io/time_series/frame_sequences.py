"""Detection of the numbered files that are the frames of one sequence."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from homeact.errors import HomeactError
from homeact.io.keypoints.arrays import ARRAY_SUFFIXES, read_array
from homeact.io.keypoints.openpose import is_openpose_file, read_openpose
from homeact.io.keypoints.raw_keypoints import compute_pose_sizes
from homeact.io.keypoints.ultralytics import is_single_frame_json
from homeact.io.spans import SPLIT_ALIASES
from homeact.io.table.reader import TABLE_SUFFIXES, read_head
from homeact.io.time_series.frame_files import group_numbered_files

MAX_SINGLE_FRAME_BYTES = 100_000
MIN_CONTINUITY_FILES = 8
MAX_CONTINUITY_FILES = 64
MAX_ADJACENT_STEP_RATIO = 0.5
_OPENPOSE_VIDEO_FRAME = re.compile(r"(^|_)\d{12}_keypoints\.json$")


def join_frame_files(
    root: Path, files: Sequence[Path], is_keypoints: bool, frame_files: bool | None
) -> dict[Path, Path]:
    """Map each file to the path of its frame sequence, or to itself if it is in none.

    Args:
        root: The dataset directory.
        files: The keypoint or sensor files below `root`.
        is_keypoints: Whether a (joints, values) array is a single frame.
        frame_files: True joins all numbered single-frame files, and False joins none. None joins
            them unless they are directly in a label directory and look like independent poses.
    """
    sequences = dict(zip(files, files, strict=True))
    if frame_files is False:
        return sequences
    directory_sizes = Counter(file.parent for file in files)
    groups = {key: list(group) for key, group in group_numbered_files(files).items()}
    pattern_counts = Counter(pattern.parent for pattern, group in groups.items() if len(group) > 1)
    for pattern, group in groups.items():
        if len(group) < 2 or not all(
            _is_single_frame(file, is_keypoints) for file in (group[0], group[-1])
        ):
            continue
        is_nested = is_below_label_directory(root, pattern)
        has_clip_number = pattern_counts[pattern.parent] > 1 and any(map(str.isdigit, pattern.stem))
        is_named_as_frame = has_clip_number or _OPENPOSE_VIDEO_FRAME.search(group[0].name)
        if frame_files or is_nested or is_named_as_frame or _is_continuous(group):
            is_whole_directory = is_nested and directory_sizes[pattern.parent] == len(group)
            sequences |= dict.fromkeys(group, pattern.parent if is_whole_directory else pattern)
    return sequences


def is_below_label_directory(root: Path, file: Path) -> bool:
    """Return whether `file` is in a subdirectory of `root/label`, or of `root/train/label`."""
    directories = file.relative_to(root).parts[:-1]
    return len(directories) > 1 + (bool(directories) and directories[0].casefold() in SPLIT_ALIASES)


def _is_single_frame(file: Path, is_keypoints: bool) -> bool:
    suffix = file.suffix.lower()
    try:
        if file.stat().st_size > MAX_SINGLE_FRAME_BYTES:
            return False
        if suffix in TABLE_SUFFIXES:
            return len(read_head(file)) == 1
        if suffix not in ARRAY_SUFFIXES:
            return suffix == ".json" and (is_openpose_file(file) or is_single_frame_json(file))
        shape = read_array(file).shape
    except (HomeactError, OSError, ValueError, EOFError, BadZipFile):
        return False  # The error is reported when the file is loaded.
    shape = tuple(length for length in shape if length != 1)
    return len(shape) == 1 or (is_keypoints and len(shape) == 2 and shape[1] <= 4)


def _is_continuous(files: Sequence[Path]) -> bool:
    """Return whether consecutive array or OpenPose files differ much less than distant ones."""
    if len(files) < MIN_CONTINUITY_FILES:
        return False
    try:
        if files[0].suffix.lower() not in ARRAY_SUFFIXES and not is_openpose_file(files[0]):
            return False
        values = np.stack([_read_frame_values(file) for file in files[:MAX_CONTINUITY_FILES]])
    except (HomeactError, OSError, ValueError, EOFError, BadZipFile):
        return False
    values = np.nan_to_num(values)
    adjacent_step, distant_step = (
        np.median([np.abs(values[lag:] - values[:-lag]).mean() for lag in lags])
        for lags in ([1], range(2, len(values) - 1))
    )
    return bool(adjacent_step < MAX_ADJACENT_STEP_RATIO * distant_step)


def _read_frame_values(file: Path) -> np.ndarray:
    """Return the values of an array, or the coordinates of an OpenPose frame's largest pose."""
    if file.suffix.lower() in ARRAY_SUFFIXES:
        return read_array(file).ravel()
    points = read_openpose([file], [0]).points
    return points[np.nan_to_num(compute_pose_sizes(points)).argmax()].ravel()
