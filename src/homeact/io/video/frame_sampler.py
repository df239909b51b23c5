"""Causal frame sampling by timestamp, which is identical for files and live sources."""

import math
from dataclasses import dataclass

WARMUP_RATE_HZ = 2
TOLERANCE_SECONDS = 0.001  # Matroska rounds timestamps to milliseconds.


def get_period_index(timestamp: float, rate_hz: float) -> int:
    """Return the index of the 1 / `rate_hz` period that contains `timestamp` (seconds)."""
    return math.floor((timestamp + TOLERANCE_SECONDS) * rate_hz)


@dataclass
class FrameSampler:
    """Selects the first frame of each sampling period.

    Attributes:
        rate_hz: The sampling rate.
        warmup: Also sample at `WARMUP_RATE_HZ` during the first second, so that a one-second clip
            has three samples.
    """

    rate_hz: float
    warmup: bool = False
    _first_timestamp: float | None = None
    _last_timestamp: float = 0.0

    @property
    def has_started(self) -> bool:
        """Whether any frame has been sampled."""
        return self._first_timestamp is not None

    def should_sample(self, timestamp: float) -> bool:
        """Return whether the frame at `timestamp` (seconds) is sampled, and record it if so."""
        if self._first_timestamp is None:
            self._first_timestamp = self._last_timestamp = timestamp
            return True
        last_period = get_period_index(self._last_timestamp, self.rate_hz)
        is_due = get_period_index(timestamp, self.rate_hz) > last_period
        if self.warmup and self.rate_hz < WARMUP_RATE_HZ:
            previous, current = (
                get_period_index(time - self._first_timestamp, WARMUP_RATE_HZ)
                for time in (self._last_timestamp, timestamp)
            )
            is_due |= previous < current <= WARMUP_RATE_HZ
        if is_due:
            self._last_timestamp = timestamp
        return is_due
