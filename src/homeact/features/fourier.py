"""Order-invariant descriptors of the distribution of poses in a window.

The temporal mean of random Fourier features is a kernel mean embedding: a smooth pose histogram.
"""

import math
from functools import cache

import numpy as np

from homeact.features.arrays import (
    Array,
    compute_norm,
    compute_time_gradient,
    flatten_from,
    get_namespace,
    make_constant,
    take,
)
from homeact.features.missing_values import fill_nan
from homeact.features.normalization import NormalizedPose
from homeact.features.pose import compute_bone_features, compute_joint_distances

FOURIER_FEATURE_COUNT = 512


def compute_fourier_pose_features(pose: NormalizedPose) -> Array:
    """Embed the bone directions and angles of `pose`, as `(n, 1, FOURIER_FEATURE_COUNT)`."""
    return _compute_mean_embedding(compute_bone_features(pose), frequency=0.4)


def compute_fourier_hand_features(pose: NormalizedPose) -> Array:
    """Embed the hand positions relative to the head, invariant to handedness.

    Args:
        pose: Normalized poses. Without a head and both arms, joint distances are embedded instead.

    Returns:
        Array `(n, 1, FOURIER_FEATURE_COUNT)`.
    """
    find_joints = pose.skeleton.find_joints
    head = find_joints("head", "nose")[:1]
    shoulders = find_joints("left_shoulder", "right_shoulder")
    elbows = find_joints("left_elbow", "right_elbow")
    wrists = find_joints("left_wrist", "right_wrist")
    if len(head + shoulders + elbows + wrists) < 7:
        return _compute_mean_embedding(compute_joint_distances(pose), frequency=0.4)
    xp = get_namespace(pose.points)
    points = pose.points - xp.mean(take(pose.points, shoulders, axis=2), axis=2, keepdims=True)
    hands, elbow_points, head_point = (
        take(points, part, axis=2) for part in (wrists, elbows, head)
    )
    mirror = make_constant([[1.0, 1.0, 1.0], [-1.0, 1.0, 1.0]], like=points)
    head_offsets = (hands - head_point) * mirror
    forearms = hands - elbow_points
    per_hand = xp.concat(
        [
            head_offsets,
            compute_norm(head_offsets)[..., None],
            2 * xp.sqrt(compute_norm(compute_time_gradient(hands)))[..., None],
            forearms[..., 1:] / (compute_norm(forearms)[..., None] + 1e-3),
            elbow_points[..., 1:2],
        ],
        axis=-1,
    )
    left, right = per_hand[:, :, 0], per_hand[:, :, 1]
    is_missing = xp.isnan(left + right)  # ONNX's Min and Max do not specify NaN propagation
    features = [
        xp.where(is_missing, math.nan, xp.minimum(left, right)),
        xp.where(is_missing, math.nan, xp.maximum(left, right)),
        compute_norm(hands[:, :, :1] - hands[:, :, 1:]),
        head_point[:, :, 0],
    ]
    return _compute_mean_embedding(xp.concat(features, axis=2), frequency=0.7)


def _compute_mean_embedding(sequence: Array, frequency: float) -> Array:
    xp = get_namespace(sequence)
    directions, phases = (
        make_constant(array, like=sequence) for array in _make_fourier_basis(sequence.shape[2])
    )
    angles = fill_nan(frequency * sequence) @ directions
    angles += phases
    embedding = xp.mean(xp.cos(angles), axis=1, keepdims=True)
    is_missing = xp.all(xp.isnan(flatten_from(sequence, axis=1)), axis=1)
    return xp.where(is_missing[:, None, None], math.nan, embedding)


@cache
def _make_fourier_basis(channel_count: int) -> tuple[np.ndarray, np.ndarray]:
    # Stored models depend on these values, and RandomState is stable across NumPy releases.
    rng = np.random.RandomState(0)
    directions = rng.randn(channel_count, FOURIER_FEATURE_COUNT)
    phases = rng.uniform(0, 2 * np.pi, FOURIER_FEATURE_COUNT)
    return directions.astype(np.float32), phases.astype(np.float32)
