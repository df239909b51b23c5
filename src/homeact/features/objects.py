"""Object detection scores by class, and their proximity to body parts."""

import numpy as np

from homeact.features.arrays import (
    Array,
    clip_min,
    compute_norm,
    flatten_from,
    get_namespace,
    scatter_max,
    take,
)
from homeact.features.missing_values import fill_nan, forward_backward_fill, nanmean
from homeact.features.normalization import compute_torso_frame
from homeact.structures.coco import COCO_CLASSES
from homeact.structures.windows import OBJECT_STEPS, Windows

BODY_PARTS = (
    ("left_wrist", "right_wrist"),
    ("nose", "head"),
    ("left_hip", "right_hip"),
)


def compute_object_features(windows: Windows) -> Array:
    """Compute each class's top score, unweighted and weighted by proximity to each body part.

    Args:
        windows: Batch with object detections. Without keypoints, all proximities are 0.

    Returns:
        Array `(n, OBJECT_STEPS, classes * 4)`: overall, hands, head and hips for each class.
    """
    assert windows.objects is not None
    xp = get_namespace(windows.objects)
    scores = windows.objects[..., 1]
    weights = xp.stack([xp.ones_like(scores), *_compute_proximities(windows)], axis=-1)
    per_class = max_pool_by_class(windows.objects, xp.sqrt(scores)[..., None] * weights)
    return flatten_from(per_class, axis=2)


def max_pool_by_class(detections: Array, values: Array) -> Array:
    """Take the maximum of `values` over the detections of each COCO class.

    Args:
        detections: Class, score and box `(n, steps, slots, 6)`, NaN for an empty slot.
        values: Non-negative values `(n, steps, slots, k)`.

    Returns:
        Array `(n, steps, classes, k)`, 0 for an undetected class.
    """
    xp = get_namespace(detections)
    class_indices = xp.astype(fill_nan(detections[..., 0], -1.0), xp.int64)
    return scatter_max(values, class_indices, len(COCO_CLASSES))


def sample_object_steps(sequence: Array) -> Array:
    """Subsample `sequence` `(n, steps, ...)` to the `OBJECT_STEPS` time steps of the detections."""
    return take(sequence, np.arange(OBJECT_STEPS) * sequence.shape[1] // OBJECT_STEPS, axis=1)


def _compute_proximities(windows: Windows) -> list[Array]:
    """Return `exp(-distance)` `(n, steps, slots)` from box to each body part, in torso radii."""
    assert windows.objects is not None
    xp = get_namespace(windows.objects)
    zeros = xp.zeros_like(windows.objects[..., 0])
    if windows.keypoints is None or windows.skeleton is None:
        return [zeros] * len(BODY_PARTS)
    points = forward_backward_fill(sample_object_steps(windows.keypoints)[..., :2])
    planar_points = xp.concat([points, xp.zeros_like(points[..., :1])], axis=-1)
    has_measured_depth = xp.zeros_like(zeros[:, 0, 0], dtype=xp.bool)
    _, radius = compute_torso_frame(planar_points, windows.skeleton, has_measured_depth)
    # Joints precede slots, so that the mean over a part's joints is not over a short last axis.
    top_left, bottom_right = windows.objects[:, :, None, :, 2:4], windows.objects[:, :, None, :, 4:]
    proximities = []
    for joint_names in BODY_PARTS:
        if not (indices := windows.skeleton.find_joints(*joint_names)):
            proximities.append(zeros)
            continue
        joints = take(points, indices, axis=2)[:, :, :, None]
        offsets = clip_min(xp.maximum(top_left - joints, joints - bottom_right), 0.0)
        distance = compute_norm(offsets) / radius[:, None, None, None]
        proximities.append(fill_nan(nanmean(xp.exp(-distance), axis=2)))
    return proximities
