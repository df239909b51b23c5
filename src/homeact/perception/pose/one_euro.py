"""The 1€ filter (Casiez, Roussel and Vogel, 2012): a low-pass filter with an adaptive cutoff."""

import math

import numpy as np

DERIVATIVE_CUTOFF_HZ = 1.0


class OneEuroFilter:
    """Smooths a sequence of arrays elementwise.

    Attributes:
        min_cutoff_hz: The cutoff frequency at zero velocity.
        beta: The increase of the cutoff in Hz per body size per second of velocity.
    """

    def __init__(self, min_cutoff_hz: float, beta: float) -> None:
        self.min_cutoff_hz, self.beta = min_cutoff_hz, beta
        self._last_timestamp: float | None = None

    def __call__(self, points: np.ndarray, timestamp: float, body_size: float) -> np.ndarray:
        """Return the smoothed `points` at `timestamp` (seconds). `body_size` is in pixels."""
        if self._last_timestamp is None:
            self._smoothed, self._velocity = points, np.zeros_like(points)
        else:
            elapsed_seconds = timestamp - self._last_timestamp
            velocity = (points - self._last_points) / (max(body_size, 1.0) * elapsed_seconds)
            alpha = _compute_smoothing_factor(DERIVATIVE_CUTOFF_HZ, elapsed_seconds)
            self._velocity = self._velocity + alpha * (velocity - self._velocity)
            cutoff_hz = self.min_cutoff_hz + self.beta * abs(self._velocity)
            alpha = _compute_smoothing_factor(cutoff_hz, elapsed_seconds)
            self._smoothed = self._smoothed + alpha * (points - self._smoothed)
        self._last_timestamp = timestamp
        self._last_points: np.ndarray = points
        return self._smoothed


def _compute_smoothing_factor(
    cutoff_hz: np.ndarray | float, elapsed_seconds: float
) -> np.ndarray | float:
    return 1 / (1 + 1 / (2 * math.pi * cutoff_hz * elapsed_seconds))
