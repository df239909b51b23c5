"""Random convolution kernels over pose sequences, after ROCKET (Dempster et al. 2020).

Poses are normalized to torso radii, so the thresholds are fixed and nothing is fitted.
"""

import math
import operator
from collections.abc import Iterable
from functools import cache, reduce

import numpy as np

from homeact.features.arrays import Array, get_namespace, make_constant, take
from homeact.features.missing_values import fill_nan
from homeact.features.normalization import NormalizedPose
from homeact.features.pose import (
    compute_bone_features,
    compute_joint_distances,
    flatten_joint_positions,
)

DILATIONS = (1, 2, 4, 6)
KERNELS_PER_DILATION = 256
CHANNELS_PER_KERNEL = 4


def compute_rocket_features(pose: NormalizedPose) -> Array:
    """Compute the fraction of time steps at which each kernel's response exceeds its threshold.

    Args:
        pose: Normalized poses.

    Returns:
        Array `(n, 1, kernels)`, NaN for a window without keypoints.
    """
    streams = [
        flatten_joint_positions(pose),
        compute_bone_features(pose),
        compute_joint_distances(pose),
        pose.displacement,
    ]
    xp = get_namespace(pose.points)
    sequence = fill_nan(xp.concat(streams, axis=2))
    _, step_count, channel_count = sequence.shape
    fractions = []
    for dilation in DILATIONS:
        channel_indices, weights, taps, thresholds = _make_kernels(channel_count, dilation)
        channels = (take(sequence, indices, axis=2) for indices in channel_indices)
        mixed = _compute_weighted_sum(channels, weights)
        gap = min(dilation, (step_count - 1) // 2)
        shifted = (mixed[:, k * gap : step_count - (2 - k) * gap] for k in range(3))
        is_above = _compute_weighted_sum(shifted, taps) > make_constant(thresholds, like=sequence)
        fractions.append(xp.mean(xp.astype(is_above, xp.float32), axis=1))
    has_keypoints = xp.any(~xp.isnan(pose.points[:, 0, :, 0]), axis=1)
    return xp.where(has_keypoints[:, None], xp.concat(fractions, axis=1), math.nan)[:, None]


def _compute_weighted_sum(terms: Iterable[Array], weights: np.ndarray) -> Array:
    pairs = zip(terms, weights, strict=True)
    return reduce(operator.add, (term * make_constant(row, like=term) for term, row in pairs))


@cache
def _make_kernels(channel_count: int, dilation: int) -> tuple[np.ndarray, ...]:
    # Stored models depend on these values, and RandomState is stable across NumPy releases.
    rng = np.random.RandomState(dilation)
    channel_indices = rng.randint(channel_count, size=(CHANNELS_PER_KERNEL, KERNELS_PER_DILATION))
    weights = rng.randn(*channel_indices.shape)
    taps = rng.randn(3, KERNELS_PER_DILATION)
    taps -= taps.mean(axis=0)
    amplitudes = np.exp(rng.uniform(np.log(0.03), np.log(1.5), KERNELS_PER_DILATION))
    thresholds = amplitudes * np.linalg.norm(taps, axis=0)
    return channel_indices, *(array.astype(np.float32) for array in (weights, taps, thresholds))
