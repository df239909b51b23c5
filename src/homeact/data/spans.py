"""Resolves the bounds of a labeled span against the duration of its recording."""

from typing import Any, overload

import numpy as np


@overload
def clamp_span(start: float, end: float, duration_seconds: float) -> tuple[float, float]: ...


@overload
def clamp_span(
    start: np.ndarray, end: np.ndarray, duration_seconds: float | np.ndarray
) -> tuple[np.ndarray, np.ndarray]: ...


def clamp_span(start: Any, end: Any, duration_seconds: Any) -> tuple[Any, Any]:
    """Limit one span, or an array of spans, to its recording.

    Args:
        start: Seconds, as a scalar or (spans,). NaN means the start of the recording.
        end: Seconds, with the shape of `start`. NaN means the end of the recording.
        duration_seconds: The duration of the recording, as a scalar or (spans,).

    Returns:
        `start` and `end`, with `start <= end <= duration_seconds`. Scalars are Python floats.
    """
    end = np.fmin(end, duration_seconds)
    start = np.fmin(np.nan_to_num(start), end)
    return (start, end) if np.ndim(end) else (float(start), float(end))
