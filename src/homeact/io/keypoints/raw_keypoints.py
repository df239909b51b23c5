"""Keypoints as a file stores them, before they are mapped to a skeleton, axes and timestamps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class RawKeypoints:
    """The poses of one file, with one row per person and frame.

    Attributes:
        metadata: Each row's other columns, such as `frame`, `track` or `label`, by line number.
        points: (rows, joints, 3) in the file's units and axes. z is NaN for 2D poses.
        confidence: (rows, joints) from 0 to 1, or None if the file has none.
        joint_names: The file's joint names, or empty if the joints are only numbered.
        rate_hz: The frame rate in the file's header, if any.
        up_axis: The up axis in the file's header, if any.
    """

    metadata: pd.DataFrame
    points: np.ndarray
    confidence: np.ndarray | None = None
    joint_names: tuple[str, ...] = ()
    rate_hz: float | None = None
    up_axis: str | None = None


def make_frame_metadata(frame_indices: Sequence[int] | np.ndarray) -> pd.DataFrame:
    """Return a table with `frame_indices` (rows,) as its `frame` column, indexed from 1."""
    return pd.DataFrame({"frame": frame_indices}, range(1, len(frame_indices) + 1))


def compute_pose_sizes(points: np.ndarray) -> np.ndarray:
    """Return each pose's bounding box diagonal in `points` (..., joints, axes), or NaN if empty."""
    extents = np.fmax.reduce(points, axis=-2) - np.fmin.reduce(points, axis=-2)
    sizes = np.sqrt(np.nansum(extents**2, axis=-1))
    return np.where(np.isnan(extents).all(axis=-1), np.nan, sizes)


def compute_pose_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compute the mean distance between the corresponding joints of two poses.

    Args:
        first: (..., joints, axes) coordinates.
        second: Coordinates that broadcast with `first`.

    Returns:
        (...) distances in units of the larger pose's size. NaN if the poses share no joint.
    """
    distances = np.linalg.norm(first - second, axis=-1)
    sizes = np.fmax(compute_pose_sizes(first), compute_pose_sizes(second))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.nansum(distances, axis=-1) / np.isfinite(distances).sum(axis=-1) / sizes
