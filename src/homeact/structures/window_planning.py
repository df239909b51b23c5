"""Selects the start times and tracks of the windows to extract from a recording."""

from dataclasses import dataclass, replace

import numpy as np

from homeact.structures.presence import (
    NO_TRACK,
    compute_row_weights,
    find_subject_frames,
    measure_coverage,
)
from homeact.structures.recording import Recording, slice_by_time
from homeact.structures.windows import MAX_GAP_SECONDS, WindowSettings

ZERO_LENGTH_STRIDE_SECONDS = 0.5
MIN_PRESENCE_SECONDS = 0.8
MIN_COVERAGE = 0.25
"""The subject must be present for MIN_PRESENCE_SECONDS, or for this fraction of a short window."""
MIN_RELATIVE_COVERAGE = 0.5
"""A window's coverage, relative to that of the best window in its span."""


@dataclass(frozen=True)
class WindowPlan:
    """The n windows to extract from a span. There is always at least one.

    Attributes:
        starts: (n,) start times in seconds.
        track_ids: (n,) the track that each window follows, or NO_TRACK.
        seconds: The duration of every window.
        has_subject: Whether the windows contain a person or sensor readings.
    """

    starts: np.ndarray
    track_ids: np.ndarray
    seconds: float
    has_subject: bool

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: slice) -> "WindowPlan":
        return replace(self, starts=self.starts[index], track_ids=self.track_ids[index])


def select_primary_track(recording: Recording, start: float, end: float) -> int:
    """Return the id of the track with the greatest sum of `compute_row_weights`, or NO_TRACK.

    Args:
        recording: The source of the tracks.
        start: The start of the span in seconds.
        end: The end of the span in seconds.
    """
    if recording.people is None:
        return NO_TRACK
    people = slice_by_time(recording.people, start, end)
    if len(people.times) == 0:
        return NO_TRACK
    return int(np.bincount(people.person, compute_row_weights(people)).argmax())


def compute_window_starts(
    start: float, end: float, settings: WindowSettings, sample_times: np.ndarray | None = None
) -> tuple[np.ndarray, float]:
    """Space windows evenly over a span.

    Args:
        start: The start of the span in seconds.
        end: The end of the span in seconds.
        settings: The windows' duration and overlap.
        sample_times: (samples,) sorted timestamps. If given, only windows near a sample are
            generated, so the cost does not grow with gaps in time.

    Returns:
        The (n,) start times and the duration of the windows, in seconds.
    """
    seconds = min(settings.seconds, end - start)
    start_range = end - start - seconds
    window_count = 1 + round(
        start_range / (seconds * (1 - settings.overlap) or ZERO_LENGTH_STRIDE_SECONDS)
    )
    if window_count == 1:
        return np.array([start + start_range / 2]), seconds
    stride = start_range / (window_count - 1)
    if sample_times is None:
        return start + np.arange(window_count) * stride, seconds
    offsets = sample_times - start
    first_indices = np.ceil((offsets - seconds - MAX_GAP_SECONDS) / stride).clip(0, window_count)
    stop_indices = (np.floor((offsets + MAX_GAP_SECONDS) / stride) + 1).clip(0, window_count)
    first_indices[1:] = np.maximum(first_indices[1:], stop_indices[:-1])
    run_lengths = (stop_indices - first_indices).astype(int)
    indices = np.repeat(stop_indices - run_lengths.cumsum(), run_lengths) + np.arange(
        run_lengths.sum()
    )
    return start + indices * stride, seconds


def plan_windows(
    recording: Recording, start: float, end: float, settings: WindowSettings
) -> WindowPlan:
    """Select the windows of a span that contain the recording's subject.

    Each window follows the track that represents the primary person in it. If there is no subject,
    the plan covers the sampled frames.

    Args:
        recording: The source of the windows.
        start: The start of the span in seconds.
        end: The end of the span in seconds.
        settings: The windows' duration and overlap. A shorter span becomes one window.
    """
    times, frame_tracks = find_subject_frames(recording, start, end, MAX_GAP_SECONDS)
    starts, seconds = compute_window_starts(start, end, settings, times)
    track_ids, coverage = measure_coverage(times, frame_tracks, starts, seconds, MAX_GAP_SECONDS)
    min_coverage = min(MIN_COVERAGE, MIN_PRESENCE_SECONDS / seconds) if seconds else MIN_COVERAGE
    threshold = max(min_coverage, MIN_RELATIVE_COVERAGE * coverage.max(initial=0))
    if (is_covered := coverage >= threshold).any():
        return WindowPlan(starts[is_covered], track_ids[is_covered], seconds, has_subject=True)
    starts = starts if len(starts) else np.array([float(start)])
    track_ids = np.full(len(starts), select_primary_track(recording, start, end))
    return WindowPlan(starts, track_ids, seconds, has_subject=False)
