"""Grouping of observations into visits, since recognition errors are correlated within one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from homeact.mapping.observations import Observation

VISIT_RADIUS_METERS = 1.2
VISIT_TIMEOUT_SECONDS = 60.0
FULL_VISIT_SECONDS = 8.0  # A shorter action counts as a fraction of a visit.
MAX_VISIT_SECONDS = 300.0  # A longer stay counts as several visits.


@dataclass
class _ActionTotals:
    seconds: float = 0.0
    weighted_seconds: float = 0.0
    visits: float = 0.0


@dataclass
class _Visit:
    point: np.ndarray
    start: float
    end: float
    totals: dict[str, _ActionTotals] = field(default_factory=lambda: defaultdict(_ActionTotals))


class VisitCounter:
    """Counts each action once per visit, weighted by its mean confidence.

    Visits are matched by position and time, so a change of track id does not start a new one.

    Args:
        observations: The observations of an interrupted run, whose last visits continue.
    """

    def __init__(self, observations: Iterable[Observation] = ()) -> None:
        self._visits: list[_Visit] = []
        for observation in sorted(observations, key=lambda entry: entry.timestamp):
            if observation.visits:
                visit = self._match_visit(observation.position.point, observation.timestamp)
                visit.totals[observation.label].visits += observation.visits

    def count_action(
        self, action: str, confidence: float, seconds: float, point: np.ndarray, timestamp: float
    ) -> float:
        """Add one observation, and return the increase of the action's visit count.

        Args:
            action: The class name.
            confidence: Its score, from 0 to 1.
            seconds: The unweighted duration of the observation.
            point: (2,) map position in meters.
            timestamp: Unix time in seconds.
        """
        totals = self._match_visit(point, timestamp).totals[action]
        totals.seconds += seconds
        totals.weighted_seconds += seconds * confidence
        visits = totals.weighted_seconds / max(totals.seconds, FULL_VISIT_SECONDS)
        increase = max(visits - totals.visits, 0.0)
        totals.visits += increase
        return increase

    def _match_visit(self, point: np.ndarray, timestamp: float) -> _Visit:
        self._visits = [
            visit
            for visit in self._visits
            if timestamp - visit.end < VISIT_TIMEOUT_SECONDS
            and timestamp - visit.start < MAX_VISIT_SECONDS
        ]
        for visit in self._visits:
            if np.linalg.norm(visit.point - point) < VISIT_RADIUS_METERS:
                visit.end = timestamp
                return visit
        self._visits.append(_Visit(point, timestamp, timestamp))
        return self._visits[-1]
