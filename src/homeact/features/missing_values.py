"""Array operations on data in which NaN marks a missing value."""

import math

import numpy as np
from array_api_compat import is_numpy_array

from homeact.features.arrays import Array, get_namespace, take


def fill_nan(values: Array, fill_value: Array | float = 0.0) -> Array:
    """Return `values` with each NaN replaced by `fill_value`, which is broadcast."""
    xp = get_namespace(values)
    return xp.where(xp.isnan(values), fill_value, values)


def forward_backward_fill(values: Array) -> Array:
    """Return a copy of `values` `(n, steps, ...)` with NaN forward-filled, then backward-filled."""
    if not is_numpy_array(values):
        return _fill_gaps(values)
    # Most series are complete or entirely missing, and NumPy can skip them.
    filled, is_missing = values.copy(), np.isnan(values)
    has_gap = is_missing.any(axis=1) & ~is_missing.all(axis=1)
    if has_gap.any():
        series = np.moveaxis(filled, 1, 0)
        series[:, has_gap] = _fill_gaps(np.ascontiguousarray(series[None, :, has_gap]))[0]
    return filled


def nanmean(values: Array, axis: int | tuple[int, ...]) -> Array:
    """Compute `np.nanmean` of `values` along `axis`, without its warning for all-NaN slices."""
    xp = get_namespace(values)
    is_present = ~xp.isnan(values)
    count = xp.sum(xp.astype(is_present, xp.float32), axis=axis)
    total = xp.sum(xp.where(is_present, values, 0.0), axis=axis)
    return total / xp.where(count > 0, count, math.nan)


def _fill_gaps(values: Array) -> Array:
    """Fill along axis 1 by doubling the offset, so a traced graph has O(log(steps)) nodes."""
    steps = np.arange(values.shape[1])
    for direction in (-1, 1):
        for power in range((len(steps) - 1).bit_length()):
            sources = (steps + direction * 2**power).clip(0, len(steps) - 1)
            values = fill_nan(values, take(values, sources, axis=1))
    return values
