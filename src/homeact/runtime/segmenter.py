"""Converts a track's window scores to exclusive segments, for models without a detector.

Each window gives its best action a support of 1, and every other action less, in proportion to its
probability. Support is integrated over time, so its unit is seconds. Change points are detected as
in Page's CUSUM test: a change is reported once its cumulative margin reaches a threshold, and is
dated to where that margin began.
"""

from collections import deque
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from homeact.runtime.manifest import Manifest
from homeact.runtime.model_output import ZERO_SCORES, ClassScores
from homeact.runtime.open_set import compute_known_class_score
from homeact.runtime.scoring import compute_class_probabilities

UNKNOWN = "unknown"
CHANGE_MARGIN_SECONDS = 2.0
"""The cumulative support margin at which another action replaces the current one."""
FINAL_CHANGE_MARGIN_SECONDS = 0.75
"""The lower margin at the end of a track, where no more support can accumulate."""
CONFIRMATION_SECONDS = 1.0
"""The support from full-length windows that confirms a track's provisional first action."""
MAX_VOTE_SECONDS = 1.0
UNKNOWN_SCORE_SCALE = 2.0
"""The decrease in known-class score that multiplies the support of `unknown` by e."""
MAX_SCORE_DEFICIT = 20
"""Prevents overflow in the support of `unknown`."""
MAX_VOTES = 60
TIME_TOLERANCE_SECONDS = 1e-3
SEGMENT_KEYS = ("person", "start", "end", "action", "area", "confidence")
"""The columns of segments.csv after `path`, and the fields of a `segment` event."""


@dataclass(frozen=True)
class Segment:
    """An interval in which one person performs one action.

    Attributes:
        person: The track ID.
        start: The start time, in seconds.
        end: The end time, in seconds.
        action: A class name, or `unknown`.
        area: The action's area type, if it has one.
        confidence: The calibrated probability of the action. For `unknown`, the highest one.
    """

    person: int
    start: float
    end: float
    action: str
    area: str | None
    confidence: float


def serialize_segment(segment: Segment) -> dict[str, Any]:
    """Return the values of `segment` by SEGMENT_KEYS."""
    values = (
        segment.person,
        segment.start,
        segment.end,
        segment.action,
        segment.area,
        segment.confidence,
    )
    return dict(zip(SEGMENT_KEYS, values, strict=True))


@dataclass(frozen=True)
class _Vote:
    start: float  # the start time of a segment that begins with this vote
    support: np.ndarray  # (actions,) seconds
    scores: ClassScores


class Segmenter:
    """Segments one track online.

    Attributes:
        manifest: Provides the classes and calibration.
        track_id: The `person` of the segments.
        track_start: The time of the track's first observation, in seconds.
    """

    def __init__(self, manifest: Manifest, track_id: int, track_start: float) -> None:
        self.manifest, self.track_id, self.track_start = manifest, track_id, track_start
        self._actions = list(dict.fromkeys([*manifest.classes, UNKNOWN]))
        self._action_index: int | None = None
        self._segment_start = self._last_window_center = self._last_window_end = track_start
        self._score_sum, self._window_count = ZERO_SCORES, 0  # of the open segment
        # None once the first action is confirmed.
        self._initial_support: np.ndarray | None = np.zeros(len(self._actions))
        self._is_window_partial = True
        # The votes that a change point can still reassign to a new segment.
        self._votes: deque[_Vote] = deque(maxlen=MAX_VOTES)

    def add_window(self, start: float, end: float, scores: ClassScores) -> list[Segment]:
        """Add the next window, and return the segment that it ends, if any.

        Args:
            start: The window's start time, in seconds.
            end: The window's end time, in seconds.
            scores: The window's (classes,) scores.
        """
        vote_seconds = min(end - self._last_window_end, MAX_VOTE_SECONDS) or MAX_VOTE_SECONDS
        center = (start + end) / 2
        support = vote_seconds * self._compute_support(scores)
        vote = _Vote((self._last_window_center + center) / 2, support, scores)
        self._last_window_center, self._last_window_end = center, end
        if self._initial_support is not None:
            self._update_provisional_action(vote, end - start)
            return []
        self._score_sum += scores
        self._window_count += 1
        self._votes.append(vote)
        return self._detect_change_point(CHANGE_MARGIN_SECONDS)

    def get_open_segments(self, end: float) -> list[Segment]:
        """Return the current segment up to `end` (seconds), or none before the first window."""
        return [] if self._action_index is None else [self._make_segment(end)]

    def _make_segment(self, end: float) -> Segment:
        assert self._action_index is not None
        action = self._actions[self._action_index]
        probabilities = self._calibrate_scores(self._score_sum / self._window_count)
        confidence = probabilities.max() if action == UNKNOWN else probabilities[self._action_index]
        area = self.manifest.areas.get(action)
        return Segment(self.track_id, self._segment_start, end, action, area, float(confidence))

    def finish(self, end: float) -> list[Segment]:
        """End the track at `end` (seconds), and return its remaining segments."""
        if self._initial_support is not None and self._window_count:
            self._action_index = int(self._initial_support.argmax())
        segments = self._detect_change_point(FINAL_CHANGE_MARGIN_SECONDS)
        return [*segments, *self.get_open_segments(end)]

    def _update_provisional_action(self, vote: _Vote, window_seconds: float) -> None:
        """Update the track's first action until it is confirmed.

        A partial window contains the previous one, so it replaces that window's vote. The first
        full window resets the action. Otherwise the action changes only to one with twice its
        support, which keeps a live label from flickering.
        """
        assert self._initial_support is not None
        was_partial = self._is_window_partial
        if was_partial:
            support, self._score_sum, self._window_count = vote.support, vote.scores, 1
        else:
            support = self._initial_support + vote.support
            self._score_sum += vote.scores
            self._window_count += 1
        full_seconds = self.manifest.stream_seconds - TIME_TOLERANCE_SECONDS
        self._is_window_partial = window_seconds < full_seconds
        is_confirmed = not self._is_window_partial and support.max() >= CONFIRMATION_SECONDS
        should_reset = is_confirmed or was_partial != self._is_window_partial
        index = self._action_index
        if index is None or should_reset or support[index] < support.max() / 2:
            self._action_index = int(support.argmax())
        self._initial_support = None if is_confirmed else support

    def _detect_change_point(self, min_margin_seconds: float) -> list[Segment]:
        if self._action_index is None or not self._votes:
            return []
        newest_first = list(reversed(self._votes))
        support = np.array([vote.support for vote in newest_first])
        margins = (support - support[:, [self._action_index]]).cumsum(axis=0)
        vote_index, new_action_index = map(int, np.unravel_index(margins.argmax(), margins.shape))
        if margins[vote_index, new_action_index] < min_margin_seconds:
            return []
        new_votes = newest_first[: vote_index + 1]
        new_score_sum = reduce(add, (vote.scores for vote in new_votes))
        self._score_sum -= new_score_sum
        self._window_count -= len(new_votes)
        segment = self._make_segment(new_votes[-1].start)
        self._action_index, self._segment_start = new_action_index, segment.end
        self._score_sum, self._window_count = new_score_sum, len(new_votes)
        self._votes.clear()
        return [segment]

    def _compute_support(self, scores: ClassScores) -> np.ndarray:
        """`unknown` ties with the best class where the known-class score equals its threshold."""
        probabilities = self._calibrate_scores(scores)
        support = np.zeros(len(self._actions))
        support[: len(probabilities)] = probabilities / probabilities.max()
        if (threshold := self.manifest.unknown_threshold) is not None:
            known_score = float(compute_known_class_score(probabilities, scores.similarities))
            deficit = min(threshold - known_score, MAX_SCORE_DEFICIT)
            index = self._actions.index(UNKNOWN)
            support[index] = max(support[index], np.exp(deficit / UNKNOWN_SCORE_SCALE))
        return support / support.max()

    def _calibrate_scores(self, scores: ClassScores) -> np.ndarray:
        # Subtracting from the running sum can leave slightly negative probabilities.
        probabilities = scores.probabilities.clip(min=0)
        return compute_class_probabilities(
            self.manifest, ClassScores(probabilities, scores.similarities)
        )
