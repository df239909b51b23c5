"""Array API helpers, through which one feature function runs on NumPy and on torch tensors.

A function that is exported to ONNX must not branch on array values, assign to array elements or
call `len` on a batch: the exporter traces it once, with a symbolic batch size.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device, is_numpy_array

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""


def get_namespace(array: Array) -> Any:
    """Return the array API namespace of `array`. NumPy 2 conforms without a slower wrapper."""
    return np if is_numpy_array(array) else array_namespace(array)


def make_constant(values: Sequence[Any] | np.ndarray, like: Array) -> Array:
    """Convert `values` to the library and device of `like`, and floats to its dtype."""
    constant = np.asarray(values)
    dtype = like.dtype if constant.dtype.kind == "f" else None
    return get_namespace(like).asarray(constant, dtype=dtype, device=device(like))


def take(values: Array, indices: Sequence[int] | np.ndarray, axis: int) -> Array:
    """Select the constant, non-negative `indices` of `values` along `axis`."""
    index_array = make_constant(np.ascontiguousarray(indices, np.int64), like=values)
    if is_numpy_array(values):
        return values.take(index_array, axis)
    return values.index_select(axis, index_array)


def flatten_from(values: Array, axis: int) -> Array:
    """Merge `axis` of `values` and all later axes into one."""
    shape = (*values.shape[:axis], math.prod(values.shape[axis:]))
    return get_namespace(values).reshape(values, shape)


def clip_min(values: Array, minimum: float) -> Array:
    """Raise `values` to at least `minimum`. Unlike ONNX's Clip, this always preserves NaN."""
    return get_namespace(values).where(values < minimum, minimum, values)


def compute_dot_product(first: Array, second: Array) -> Array:
    """Return the dot products `(...)` of the vectors `first` and `second` `(..., size)`."""
    if is_numpy_array(first):  # several times faster than a sum over a short axis
        return np.einsum("...c,...c->...", first, second)
    return get_namespace(first).sum(first * second, axis=-1)


def compute_norm(vectors: Array) -> Array:
    """Return the Euclidean norms `(...)` of `vectors` `(..., size)`."""
    return get_namespace(vectors).sqrt(compute_dot_product(vectors, vectors))


def compute_signed_sqrt(values: Array) -> Array:
    """Compress `values` by a signed square root that is smooth at 0, where rounding dominates."""
    return values / get_namespace(values).sqrt(abs(values) + 1e-4)


def compute_time_gradient(values: Array) -> Array:
    """Differentiate `values` `(n, steps, ...)` per step, as `np.gradient` does along axis 1."""
    first, last = values[:, 1:2] - values[:, :1], values[:, -1:] - values[:, -2:-1]
    interior = [(values[:, 2:] - values[:, :-2]) / 2] if values.shape[1] > 2 else []
    return get_namespace(values).concat([first, *interior, last], axis=1)


def sort(values: Array, axis: int) -> Array:
    """Sort `values` along `axis`. The array API's `stable` argument has no ONNX translation."""
    return np.sort(values, axis) if is_numpy_array(values) else values.sort(axis).values


def scatter_max(values: Array, indices: Array, size: int) -> Array:
    """Take the maximum of the rows that share an index, for which the array API has no function.

    Args:
        values: Non-negative values `(n, steps, rows, k)`.
        indices: The output row of each row `(n, steps, rows)`, or -1 to skip it.
        size: The number of output rows.

    Returns:
        Array `(n, steps, size, k)`, 0 for an index that no row has.
    """
    xp = get_namespace(values)
    shape = (*values.shape[:2], size, values.shape[3])
    maxima = xp.zeros(shape, dtype=values.dtype, device=device(values))
    if is_numpy_array(values):
        window, step, _ = used = np.nonzero(indices >= 0)
        np.maximum.at(maxima, (window, step, indices[used]), values[used])
        return maxima
    is_used = indices[..., None] >= 0
    targets = xp.where(is_used, indices[..., None], 0).expand_as(values)
    return maxima.scatter_reduce(2, targets, xp.where(is_used, values, 0.0), "amax")
