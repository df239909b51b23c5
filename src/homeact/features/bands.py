"""Frequency band energies as model inputs, each a sequence of length 1."""

import numpy as np

from homeact.features.arrays import (
    Array,
    clip_min,
    compute_norm,
    flatten_from,
    get_namespace,
    take,
)
from homeact.features.missing_values import fill_nan, forward_backward_fill
from homeact.features.normalization import compute_torso_frame, reduce_skeleton
from homeact.structures.windows import Windows

NOISE_FLOOR_TORSO_RADII = 0.02
MIN_AMPLITUDE = float(np.finfo(np.float32).tiny)


def compute_channel_bands(windows: Windows) -> Array:
    """Compute the square root of each band's fraction of its channel's variance.

    Args:
        windows: Batch with `channel_bands`.

    Returns:
        Array `(n, 1, channels * bands)`.
    """
    assert windows.channel_bands is not None
    xp = get_namespace(windows.channel_bands)
    # Dividing by the peak keeps the squares within the range of float32, in any unit.
    peak = xp.max(windows.channel_bands, axis=2, keepdims=True)
    amplitude = windows.channel_bands / clip_min(peak, MIN_AMPLITUDE)
    fractions = amplitude / clip_min(compute_norm(amplitude), MIN_AMPLITUDE)[..., None]
    return flatten_from(fractions, axis=1)[:, None]


def compute_joint_bands(windows: Windows) -> Array:
    """Compute log band amplitudes in torso radii, max-pooled over left-right joint pairs.

    Args:
        windows: Batch with `joint_bands` and keypoints.

    Returns:
        Array `(n, 1, pooled_joints * bands)`.
    """
    assert windows.joint_bands is not None
    assert windows.keypoints is not None and windows.skeleton is not None
    xp = get_namespace(windows.keypoints)
    skeleton, indices = reduce_skeleton(windows.skeleton)
    points = forward_backward_fill(take(windows.keypoints, indices, axis=2)[..., :3])
    points = xp.concat([points[..., :2], fill_nan(points[..., 2:])], axis=-1)
    _, radius = compute_torso_frame(points, skeleton, xp.isnan(windows.image_size[:, 0]))
    amplitude = take(windows.joint_bands, indices, axis=1) / radius[:, None, None]
    pairs = [pair for pair in enumerate(skeleton.flip_indices) if pair[0] <= pair[1]]
    first, second = (take(amplitude, side, axis=1) for side in zip(*pairs, strict=True))
    pooled = xp.where(xp.isnan(first) | (second > first), second, first)
    return flatten_from(xp.log1p(pooled / NOISE_FLOOR_TORSO_RADII), axis=1)[:, None]
