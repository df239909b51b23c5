"""Converts one track's independent class scores to segments, which may overlap.

Each window gives each class a margin from -1 to 1, which is positive above the class's threshold.
Margins are integrated over time, and Page's CUSUM test switches a class on or off. The change is
dated to where its cumulative margin began. Time in which no class is on is `unknown`.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from homeact.runtime.detector import logit
from homeact.runtime.manifest import Manifest
from homeact.runtime.model_output import ClassScores
from homeact.runtime.scoring import compute_detection_scores, get_thresholds
from homeact.runtime.segmenter import (
    CONFIRMATION_SECONDS,
    FINAL_CHANGE_MARGIN_SECONDS,
    MAX_VOTE_SECONDS,
    MAX_VOTES,
    TIME_TOLERANCE_SECONDS,
    UNKNOWN,
    Segment,
)

CHANGE_MARGIN_SECONDS = 1.5
"""The cumulative margin at which a class switches on or off."""
JOINT_CHANGE_FRACTION = 1 / 3
"""The fraction of that margin at which other classes switch at the same change point."""
PROVISIONAL_HYSTERESIS = 1 / 3
MIN_UNKNOWN_SECONDS = 1.25
"""A shorter gap between two actions is an artifact of windows that contain both."""
NO_CLASS = -1


@dataclass(frozen=True)
class _Boundary:
    """A time between two windows, with the running totals of the windows before it."""

    seconds: float
    score_sum: np.ndarray  # (classes,)
    window_count: int


@dataclass(frozen=True)
class _Vote:
    start: _Boundary
    margins: np.ndarray  # (classes,) seconds


class DetectionSegmenter:
    """Segments one track online.

    Attributes:
        manifest: Provides the classes, their areas and the detector.
        track_id: The `person` of the segments.
    """

    def __init__(self, manifest: Manifest, track_id: int, track_start: float) -> None:
        assert manifest.detector is not None
        self.manifest, self.track_id = manifest, track_id
        thresholds = get_thresholds(manifest)
        self._threshold_logits = np.where(thresholds > 1, np.inf, logit(thresholds))
        self._is_named = np.array(manifest.classes) != UNKNOWN
        self._is_exclusive = ~np.eye(len(thresholds), dtype=bool)
        for first, second in manifest.detector.concurrent:
            self._is_exclusive[first, second] = self._is_exclusive[second, first] = False
        self._origin = _Boundary(track_start, np.zeros(len(thresholds)), 0)
        self._score_sum, self._window_count = self._origin.score_sum, 0
        self._last_window_center = self._last_window_end = track_start
        self._is_active = np.zeros(len(thresholds), bool)
        self._segment_starts: dict[int, _Boundary] = {}  # by class index, or NO_CLASS
        # None once the first actions are confirmed.
        self._initial_margins: np.ndarray | None = np.zeros(len(thresholds))
        self._initial_seconds = 0.0
        self._is_window_partial = True
        self._votes: deque[_Vote] = deque(maxlen=MAX_VOTES)

    def add_window(self, start: float, end: float, scores: ClassScores) -> list[Segment]:
        """Add the next window, and return the segments that it ends.

        Args:
            start: The window's start time, in seconds.
            end: The window's end time, in seconds.
            scores: The window's (classes,) uncalibrated scores.
        """
        class_scores = np.nan_to_num(compute_detection_scores(self.manifest, scores))
        vote_seconds = min(end - self._last_window_end, MAX_VOTE_SECONDS) or MAX_VOTE_SECONDS
        margins, center = self._compute_margins(class_scores), (start + end) / 2
        boundary = self._make_boundary((self._last_window_center + center) / 2)
        self._last_window_center, self._last_window_end = center, end
        if self._is_window_partial:  # this window contains the previous one, and replaces it
            self._score_sum, self._window_count = self._origin.score_sum, 0
        self._score_sum, self._window_count = self._score_sum + class_scores, self._window_count + 1
        if self._initial_margins is not None:
            self._update_provisional_actions(margins, vote_seconds, end - start)
            return []
        self._votes.append(_Vote(boundary, vote_seconds * margins))
        return self._detect_change_point(CHANGE_MARGIN_SECONDS)

    def get_open_segments(self, end: float) -> list[Segment]:
        """Return the current segments up to `end` (seconds), in the order of their start."""
        boundary = self._make_boundary(end)
        return [self._make_segment(index, boundary) for index in self._segment_starts]

    def finish(self, end: float) -> list[Segment]:
        """End the track at `end` (seconds), and return its remaining segments."""
        if self._initial_margins is not None and self._window_count:
            self._switch_classes(self._initial_margins > 0, self._origin)
        segments = self._detect_change_point(FINAL_CHANGE_MARGIN_SECONDS)
        return [*segments, *self.get_open_segments(end)]

    def _compute_margins(self, class_scores: np.ndarray) -> np.ndarray:
        """The margins of two exclusive classes sum to at most 0, so only one can be on."""
        excess = logit(class_scores) - self._threshold_logits
        candidates = np.flatnonzero(excess > 0)
        rival = (self._is_exclusive[:, candidates] * excess[candidates]).max(axis=1, initial=0)
        return np.where(self._is_named, np.tanh((excess - rival) / 2), -1)

    def _update_provisional_actions(
        self, margins: np.ndarray, vote_seconds: float, window_seconds: float
    ) -> None:
        """Revise the track's first actions, until full windows have covered enough time."""
        assert self._initial_margins is not None
        was_partial = self._is_window_partial
        if was_partial:
            self._initial_margins, self._initial_seconds = np.zeros_like(margins), 0.0
        self._initial_margins += vote_seconds * margins
        self._initial_seconds += vote_seconds
        full_seconds = self.manifest.stream_seconds - TIME_TOLERANCE_SECONDS
        self._is_window_partial = window_seconds < full_seconds
        is_confirmed = (
            not self._is_window_partial
            and self._initial_seconds >= CONFIRMATION_SECONDS - TIME_TOLERANCE_SECONDS
        )
        mean_margins = self._initial_margins / self._initial_seconds
        if self._segment_starts and self._is_window_partial:
            mean_margins += np.where(self._is_active, 1, -1) * PROVISIONAL_HYSTERESIS
        self._switch_classes(mean_margins > 0, self._origin)
        if is_confirmed:
            self._initial_margins = None

    def _detect_change_point(self, min_margin_seconds: float) -> list[Segment]:
        if not self._votes:
            return []
        margins = np.array([vote.margins for vote in reversed(self._votes)]).cumsum(axis=0)
        gains = np.where(self._is_active, -margins, margins)
        age = int(gains.max(axis=1).argmax())
        if gains[age].max() < min_margin_seconds:
            return []
        for _ in range(len(self._votes) - age - 1):
            self._votes.popleft()
        boundary = self._votes[0].start
        gap_start = self._segment_starts.get(NO_CLASS)
        if gap_start and boundary.seconds - gap_start.seconds < MIN_UNKNOWN_SECONDS:
            boundary = gap_start
        is_switched = gains[age] >= JOINT_CHANGE_FRACTION * min_margin_seconds
        return self._switch_classes(self._is_active ^ is_switched, boundary)

    def _switch_classes(self, is_active: np.ndarray, boundary: _Boundary) -> list[Segment]:
        """Make `is_active` the current classes from `boundary` on, and return the ended ones."""
        indices = np.flatnonzero(is_active).tolist() or [NO_CLASS]
        ended = [
            self._make_segment(index, boundary)
            for index, start in self._segment_starts.items()
            if index not in indices and start.window_count < boundary.window_count
        ]
        starts = {index: start for index, start in self._segment_starts.items() if index in indices}
        self._segment_starts = starts | {index: starts.get(index, boundary) for index in indices}
        self._is_active = is_active
        return ended

    def _make_boundary(self, seconds: float) -> _Boundary:
        return _Boundary(seconds, self._score_sum, self._window_count)

    def _make_segment(self, class_index: int, end: _Boundary) -> Segment:
        start = self._segment_starts[class_index]
        means = (end.score_sum - start.score_sum) / (end.window_count - start.window_count)
        if class_index == NO_CLASS:
            action, confidence = UNKNOWN, means.max()
        else:
            action, confidence = self.manifest.classes[class_index], means[class_index]
        area, confidence = self.manifest.areas.get(action), float(confidence.clip(0, 1))
        return Segment(self.track_id, start.seconds, end.seconds, action, area, confidence)
