"""Schedules the sliding windows of each track. Files and cameras share this schedule."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from homeact.errors import HomeactError
from homeact.runtime.manifest import Manifest
from homeact.runtime.segmenter import TIME_TOLERANCE_SECONDS
from homeact.structures.recording import Recording, concatenate_recordings, slice_recording
from homeact.structures.window_extraction import extract_windows
from homeact.structures.window_planning import WindowPlan
from homeact.structures.windows import MAX_GAP_SECONDS, Windows

WINDOW_STRIDE_SECONDS = 0.5
MIN_WINDOW_SECONDS = 0.8
MAX_OCCLUSION_SECONDS = 2.0
"""A track ends when its person has been undetected for longer than this."""


@dataclass(frozen=True)
class Step:
    """A window to classify, or the end of a track.

    Attributes:
        track_id: The track. An ID can be used again after its track has ended.
        track_start: The time of the track's first observation, in seconds.
        start: The window's start time, in seconds.
        end: The end time of the window or of the track, in seconds.
        window: A batch of one window, or None at the end of the track.
    """

    track_id: int
    track_start: float
    start: float
    end: float
    window: Windows | None


@dataclass
class _Track:
    track_id: int
    start: float
    last_observed_time: float
    last_window_end: float = -np.inf


class StepPlanner:
    """Follows the tracks of one source, whose frames are pushed in time order.

    Attributes:
        manifest: Provides the window and perception settings.
        history: The recent frames that later windows can include.
        current_time: The timestamp of the most recent frame, in seconds.
        current_track_ids: The tracks in that frame.
        source_end: The end time of the most recent frame, sampled or not, in seconds.
    """

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.history: Recording | None = None
        self.current_time = self._start_time = -np.inf
        self.current_track_ids: list[int] = []
        self.source_end = np.inf
        min_rate_hz = min(manifest.perception.object_rate_hz, manifest.perception.encoder_hz)
        self._history_seconds = manifest.stream_seconds + max(1 / min_rate_hz, MAX_GAP_SECONDS)
        self._tracks: dict[int, _Track] = {}
        self._frame_interval = 0.0

    def push_recording(self, recording: Recording) -> Iterator[Step]:
        """Yield the steps that are due in `recording`, the next one or more frames."""
        history = concatenate_recordings([self.history, recording]) if self.history else recording
        self.current_track_ids = []
        for timestamp, track_ids in _iterate_frames(recording):
            self.current_track_ids = track_ids
            yield from self._plan_frame(history, timestamp, track_ids)
        self.history = slice_recording(history, self.current_time - self._history_seconds, np.inf)
        self.source_end = recording.seconds if recording.seconds > self.current_time else np.inf

    def finish(self) -> Iterator[Step]:
        """Yield the last steps. An image, or a clip under MIN_WINDOW_SECONDS, is classified now."""
        duration_seconds = self.current_time - self._start_time
        is_short_source = duration_seconds < MIN_WINDOW_SECONDS + TIME_TOLERANCE_SECONDS
        for track in self._tracks.values():
            is_active = (
                track.last_observed_time == self.current_time and track.last_window_end > -np.inf
            )
            has_new_frames = track.last_window_end < track.last_observed_time
            if self.history and (is_short_source or is_active) and has_new_frames:
                yield self._make_window_step(self.history, track)
            yield self._make_end_step(track, max_end=self.source_end)

    def _plan_frame(
        self, history: Recording, timestamp: float, track_ids: list[int]
    ) -> Iterator[Step]:
        if timestamp <= self.current_time:
            raise make_timestamp_error(timestamp, self.current_time)
        if self.current_time == -np.inf:
            self._start_time = timestamp
        elif timestamp - self.current_time <= MAX_OCCLUSION_SECONDS:
            self._frame_interval = timestamp - self.current_time
        self.current_time = timestamp
        track_timeout_seconds = MAX_OCCLUSION_SECONDS + 1 / self.manifest.perception.frame_rate_hz
        for track_id, track in list(self._tracks.items()):
            if timestamp - track.last_observed_time > track_timeout_seconds:
                yield self._make_end_step(self._tracks.pop(track_id))
        for track_id in track_ids:
            if track_id not in self._tracks:
                self._tracks[track_id] = _Track(track_id, timestamp, timestamp)
            track = self._tracks[track_id]
            track.last_observed_time = timestamp
            if (
                timestamp - track.start >= MIN_WINDOW_SECONDS - TIME_TOLERANCE_SECONDS
                and timestamp - track.last_window_end
                >= WINDOW_STRIDE_SECONDS - TIME_TOLERANCE_SECONDS
            ):
                yield self._make_window_step(history, track)

    def _make_window_step(self, history: Recording, track: _Track) -> Step:
        end = track.last_window_end = track.last_observed_time
        start = max(end - self.manifest.stream_seconds, track.start)
        causal_history = slice_recording(history, end - self._history_seconds, end)
        plan = WindowPlan(
            np.array([start]), np.array([track.track_id]), end - start, has_subject=True
        )
        window = extract_windows(causal_history, plan, self.manifest.window)
        return Step(track.track_id, track.start, start, end, window)

    def _make_end_step(self, track: _Track, max_end: float = np.inf) -> Step:
        end = min(track.last_observed_time + self._frame_interval, max_end)
        return Step(track.track_id, track.start, track.last_observed_time, end, None)


def make_timestamp_error(timestamp: float, previous_timestamp: float) -> HomeactError:
    """Return the error for a `timestamp` that does not follow `previous_timestamp` (seconds)."""
    return HomeactError(
        f"seconds={timestamp} must be finite and greater than the previous timestamp "
        f"({previous_timestamp})."
    )


def _iterate_frames(recording: Recording) -> Iterator[tuple[float, list[int]]]:
    """Yield each timestamp and its track IDs. Sensor channels are track 0, unless all are NaN."""
    if (people := recording.people) is not None:
        ends = people.times.searchsorted(people.sampled, side="right").tolist()
        track_ids = people.person.tolist()
        for timestamp, start, end in zip(people.sampled.tolist(), [0, *ends], ends, strict=False):
            yield timestamp, track_ids[start:end]
    elif (channels := recording.channels) is not None:
        has_readings = np.isfinite(channels.values).any(axis=1).tolist()
        for timestamp, is_present in zip(channels.times.tolist(), has_readings, strict=True):
            yield timestamp, [0] if is_present else []
