"""Pooling of `(n, steps, channels)` sequences to feature vectors for tabular models."""

import math

import numpy as np

from homeact.features.arrays import Array, flatten_from, get_namespace, make_constant, sort, take


def flatten_sequence(sequence: Array) -> Array:
    """Reshape `sequence` `(n, steps, channels)` to `(n, steps * channels)`."""
    return flatten_from(sequence, axis=1)


def pool_mean(sequence: Array) -> Array:
    """Average `sequence` `(n, steps, channels)` over time, to `(n, channels)`."""
    return get_namespace(sequence).mean(sequence, axis=1)


def compute_dct_coefficients(sequence: Array, order: int) -> Array:
    """Return DCT terms 1 to `order` of `sequence` `(n, steps, size)`, as `(n, order * size)`."""
    step_count = sequence.shape[1]
    phases = np.pi * np.outer(np.arange(1, order + 1), np.arange(step_count) + 0.5) / step_count
    return flatten_sequence(make_constant(np.cos(phases) / step_count, like=sequence) @ sequence)


def pool_temporal_statistics(sequence: Array) -> Array:
    """Compute the mean, standard deviation, minimum, maximum and two lowest DCT coefficients.

    The DCT coefficients encode temporal order, which the other statistics ignore.

    Args:
        sequence: Array `(n, steps, channels)`. A channel is NaN at all steps or at none.

    Returns:
        Array `(n, 6 * channels)`, or `(n, channels)` if there is only one step.
    """
    if sequence.shape[1] == 1:
        return flatten_sequence(sequence)
    xp = get_namespace(sequence)
    mean = pool_mean(sequence)
    centered = sequence - mean[:, None]
    std = xp.sqrt(pool_mean(centered * centered))
    extremes = xp.stack([xp.min(sequence, axis=1), xp.max(sequence, axis=1)], axis=1)
    # ONNX's ReduceMin and ReduceMax do not propagate NaN.
    extremes = xp.where(xp.isnan(mean)[:, None], math.nan, extremes)
    dct_coefficients = compute_dct_coefficients(centered, 2)
    return xp.concat([mean, std, flatten_sequence(extremes), dct_coefficients], axis=1)


def pool_extended_statistics(sequence: Array) -> Array:
    """Add quartiles, mean absolute difference, skewness and kurtosis to the temporal statistics.

    Args:
        sequence: Array `(n, steps, channels)`. A channel is NaN at all steps or at none.

    Returns:
        Array `(n, 12 * channels)`, or `(n, channels)` if there is only one step.
    """
    if sequence.shape[1] == 1:
        return flatten_sequence(sequence)
    xp = get_namespace(sequence)
    centered = sequence - pool_mean(sequence)[:, None]
    z_scores = centered / (xp.sqrt(pool_mean(centered * centered))[:, None] + 1e-4)
    squared = z_scores * z_scores
    quartiles = take(sort(sequence, axis=1), np.arange(1, 4) * sequence.shape[1] // 4, axis=1)
    return xp.concat(
        [
            pool_temporal_statistics(sequence),
            flatten_sequence(quartiles),
            pool_mean(abs(sequence[:, 1:] - sequence[:, :-1])),
            pool_mean(squared * z_scores),
            pool_mean(squared * squared),
        ],
        axis=1,
    )
