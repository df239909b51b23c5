"""Finds videos and images that are cropped duplicates of another."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.interpolate import CubicSpline

from homeact.data.duplicates.feature_matching import estimate_transform
from homeact.data.duplicates.keyframes import Keyframes
from homeact.data.duplicates.video_match import is_same_video

GRID_SIDE = 6
MAX_MOTION_FRACTION = 0.03  # On this coarse grid, two performances of an action look similar.
MIN_CONTAINED_FRACTION = 0.95
MAX_CROP_AREA_FRACTION = 0.98


def find_crop_pairs(
    files: Sequence[Keyframes],
    signatures: Sequence[np.ndarray],
    candidates: Sequence[tuple[int, int]],
) -> Iterator[tuple[int, int]]:
    """Yield index pairs in which one file is a region of the other, with the same motion.

    Args:
        files: The keyframes of each file.
        signatures: (frames, 16, 16) gray levels of each file.
        candidates: The index pairs to examine.
    """
    for first, second in candidates:
        if (transform := estimate_transform(files[first], files[second])) is None:
            continue
        scale, offset = transform[0, 0], transform[:, 2]
        # Each box is the common region as [[left, top], [right, bottom]] fractions of its frame.
        second_box = (np.array([[0, 0], files[first].size]) * scale + offset) / files[second].size
        second_box = second_box.clip(0, 1)
        first_box = (second_box * files[second].size - offset) / scale / files[first].size
        smaller, larger = sorted(np.diff(box, axis=0).prod() for box in (first_box, second_box))
        is_crop = larger >= MIN_CONTAINED_FRACTION and smaller <= MAX_CROP_AREA_FRACTION
        if is_crop and is_same_video(
            _resample_region(signatures[first], first_box),
            _resample_region(signatures[second], second_box),
            MAX_MOTION_FRACTION,
        ):
            yield first, second


def _resample_region(frames: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return (frames, GRID_SIDE, GRID_SIDE) area averages of `box` in (frames, side, side).

    Interpolating the cumulative sum gives averages over fractions of a cell.
    """
    side = frames.shape[-1]
    integral = CubicSpline(np.linspace(0, 1, side + 1), np.tri(side + 1, side, -1) / side)
    edges = np.linspace(box[0], box[1], GRID_SIDE + 1).T
    columns, rows = np.diff(integral(edges), axis=1) / np.diff(edges)[..., None]
    return rows @ frames @ columns.T
