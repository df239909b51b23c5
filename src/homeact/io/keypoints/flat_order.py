"""Validation of the value order in flat keypoint rows.

`interleaved` is x0, y0, x1, y1, ... and `planar` is x0, x1, ..., y0, y1, .... Reading a row in the
wrong order mixes the components, which scatters joints that are adjacent on the body. It
also mixes the body's motion along x with that along y, whatever the order of the joints.
"""

import warnings

import numpy as np

from homeact.io.time_series.options import LayoutError

HEAD_JOINT_COUNTS = {17: 5, 33: 11}
"""The number of leading joints that are on the head, in COCO's and MediaPipe's order."""

MIN_PLANAR_MARGIN = 0.3
"""The log ratio of the two orders' dispersion above which the data contradicts `interleaved`."""

MIN_PRESENT_FRACTION = 0.5
MIN_MOTION_ROWS = 10
SAMPLE_SIZE = 50


def reshape_flat_rows(values: np.ndarray, joint_count: int, flat_order: str | None) -> np.ndarray:
    """Reshape flat rows to (rows, joints, components).

    Args:
        values: (rows, joints × components).
        joint_count: The number of joints.
        flat_order: `interleaved` or `planar`. None is `interleaved`, checked against `values`.

    Raises:
        LayoutError: If `flat_order` is None and the values fit `planar` better.
    """
    component_count = values.shape[1] // joint_count
    interleaved = values.reshape(len(values), joint_count, component_count)
    planar = values.reshape(len(values), component_count, joint_count).swapaxes(1, 2)
    if flat_order is None and _compute_planar_margin(interleaved, planar) > MIN_PLANAR_MARGIN:
        reason = (
            "the unnamed values are assumed to be interleaved (x0,y0,x1,y1,...), but they form a "
            "more plausible body as planar (x0,x1,...,y0,y1,...)"
        )
        raise LayoutError(reason, "flat_order", ["planar", "interleaved"])
    return planar if flat_order == "planar" else interleaved


def _compute_planar_margin(interleaved: np.ndarray, planar: np.ndarray) -> float:
    """Return the larger log ratio of pose or motion dispersion. It is positive for planar data."""
    rows = np.flatnonzero(
        (np.nan_to_num(interleaved) != 0).mean(axis=(1, 2)) > MIN_PRESENT_FRACTION
    )
    rows = rows[:: len(rows) // SAMPLE_SIZE + 1]
    # Missing joints leave empty slices, and constant components have no finite logarithm.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        margins = _compute_log_dispersion(interleaved[rows]) - _compute_log_dispersion(planar[rows])
        pose_margin = np.nanmedian(np.nanmean(margins, axis=0))
        if len(rows) < MIN_MOTION_ROWS:
            return float(pose_margin)
        ratio = _compute_deformation(interleaved[rows]) / _compute_deformation(planar[rows])
        return float(np.fmax(pose_margin, np.log(ratio)))


def _compute_deformation(poses: np.ndarray) -> np.floating:
    """Return the RMS motion in `poses` (rows, joints, components) that is not a translation."""
    poses = np.where(poses == 0, np.nan, poses)
    return np.sqrt(np.nanmean(np.nanvar(poses - np.nanmean(poses, axis=0), axis=1)))


def _compute_log_dispersion(poses: np.ndarray) -> np.ndarray:
    """Return (measures, rows) for `poses` (rows, joints, components), in which 0 is missing."""
    poses = np.where(poses == 0, np.nan, poses)
    # Many skeletons alternate left and right, so a joint's neighbor is one or two indices before.
    steps = np.fmin(abs(poses[:, 2:] - poses[:, 1:-1]), abs(poses[:, 2:] - poses[:, :-2]))
    measures = [np.nanstd(poses, axis=1), np.nanmean(steps, axis=1)]
    if head_count := HEAD_JOINT_COUNTS.get(poses.shape[1]):
        head_std = np.nanstd(poses[:, :head_count, :2], axis=1)
        measures.append(np.linalg.norm(head_std, axis=1, keepdims=True))
    logarithms = [np.log(np.where(measure > 0, measure, np.nan)) for measure in measures]
    return np.array([np.nanmean(values, axis=1) for values in logarithms])
