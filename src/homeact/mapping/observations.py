"""Time-weighted observations that accumulate in any order and decay exponentially."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import floor

import numpy as np

from homeact.mapping.geometry.floor_plan import MapPosition

BIN_SIZE_METERS = 0.1
NO_AREA_TYPE = ""
SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class Observation:
    """An action or object at a position. Lengths are meters in the map frame.

    Attributes:
        area_type: The area type that it supports, or NO_AREA_TYPE.
        label: The action or object class.
        basis: `people` or `objects`.
        method: The localization method: `depth`, `floor` or `size`.
        x, y: The position.
        access_x, access_y: The last floor point on the ray from the camera to the position.
        sigma: Standard deviation of the position.
        seconds: Confidence-weighted duration, decayed to `timestamp`.
        timestamp: Unix time of the latest contributing frame, in seconds.
        visits: Confidence-weighted number of visits, decayed likewise. None for objects and for
            format 1 evidence, which are judged by `seconds` alone.
    """

    area_type: str
    label: str
    basis: str
    method: str
    x: float
    y: float
    access_x: float
    access_y: float
    sigma: float
    seconds: float
    timestamp: float
    visits: float | None = None

    @property
    def position(self) -> MapPosition:
        """The position and its access point."""
        return MapPosition(np.array([self.x, self.y]), np.array([self.access_x, self.access_y]))

    def apply_decay(self, now: float, half_life_days: float) -> "Observation":
        """Decay the weights to the Unix time `now` by `half_life_days`, and keep `timestamp`."""
        factor = 0.5 ** ((now - self.timestamp) / (half_life_days * SECONDS_PER_DAY))
        visits = None if self.visits is None else self.visits * factor
        return replace(self, seconds=self.seconds * factor, visits=visits)


class ObservationGrid:
    """Merges like observations per spatial bin, so that memory is bounded by the map's size."""

    def __init__(self, half_life_days: float, observations: Iterable[Observation] = ()) -> None:
        self.half_life_days = half_life_days
        self._bins: dict[tuple[object, ...], Observation] = {}
        for observation in observations:
            self.add_observation(observation)

    def __iter__(self) -> Iterator[Observation]:
        return iter(self._bins.values())

    def add_observation(self, observation: Observation) -> None:
        """Merge `observation` into the bin of its position, area type, label, basis and method."""
        cell = floor(observation.x / BIN_SIZE_METERS), floor(observation.y / BIN_SIZE_METERS)
        category = observation.area_type, observation.label, observation.basis, observation.method
        key = *category, observation.visits is None, cell
        if existing := self._bins.get(key):
            now = max(existing.timestamp, observation.timestamp)
            old = existing.apply_decay(now, self.half_life_days)
            new = observation.apply_decay(now, self.half_life_days)
            seconds = old.seconds + new.seconds
            sigma = (old.sigma * old.seconds + new.sigma * new.seconds) / max(seconds, 1e-12)
            visits = None if old.visits is None else old.visits + (new.visits or 0.0)
            observation = replace(old, seconds=seconds, sigma=sigma, timestamp=now, visits=visits)
        self._bins[key] = observation

    def get_decayed_observations(self) -> list[Observation]:
        """Return all observations, decayed to the time of the latest one."""
        now = max((observation.timestamp for observation in self), default=0.0)
        return [observation.apply_decay(now, self.half_life_days) for observation in self]
