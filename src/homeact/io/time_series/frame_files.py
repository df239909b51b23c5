"""Sequences stored as one numbered file per frame, such as `clip/0.npy`, `clip/1.npy`.

A sequence is addressed by its directory, or by a pattern such as `clip3_*.npy` if the directory
has other files.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from homeact.errors import HomeactError

_NUMBERED_STEM = re.compile(r"(.*?)(\d+)(\D*)")
MAX_FRAME_STEP = 10
"""File numbers further apart than this are identifiers or timestamps, and give only the order."""


def group_numbered_files(files: Iterable[Path]) -> dict[Path, dict[Path, int]]:
    """Group those `files` whose paths differ only in the last number of the name.

    Returns:
        For each pattern, the number of each of its files, in ascending order.
    """
    groups = defaultdict(list)
    for file in files:
        if "*" not in file.name and (match := _NUMBERED_STEM.fullmatch(file.stem)):
            pattern = file.with_name(f"{match[1]}*{match[3]}{file.suffix}")
            groups[pattern].append((int(match[2]), file))
    return {
        pattern: {file: number for number, file in sorted(members)}
        for pattern, members in groups.items()
    }


def is_frame_sequence(path: Path) -> bool:
    """Return whether `path` addresses a sequence of files instead of one file."""
    return path.is_dir() or ("*" in path.name and not path.exists())


def list_frame_files(path: Path, suffixes: Iterable[str]) -> tuple[list[Path], np.ndarray]:
    """List the files of one sequence.

    Args:
        path: The sequence's directory or pattern.
        suffixes: The lowercase file suffixes to include.

    Returns:
        The files in frame order, and their frame indices (files,) from 0.
    """
    directory, allowed_suffixes = path if path.is_dir() else path.parent, set(suffixes)
    groups = group_numbered_files(
        file
        for file in directory.iterdir()
        if file.suffix.lower() in allowed_suffixes and not file.name.startswith(".")
    )
    sequences = list(groups.values()) if path.is_dir() else [groups.get(path, {})]
    if len(sequences) != 1 or not sequences[0]:
        raise HomeactError("expected exactly one sequence of numbered frame files")
    file_numbers = np.array(list(sequences[0].values()), float)
    steps = np.diff(file_numbers)
    is_frame_index = len(steps) and steps.all() and np.median(steps) <= MAX_FRAME_STEP
    indices = file_numbers - file_numbers[0] if is_frame_index else np.arange(len(file_numbers))
    return list(sequences[0]), indices.astype(int)
