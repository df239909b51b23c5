"""Scores an area map against the ground truth of a simulated tour."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import dist

import numpy as np

from homeact.mapping.areas import AreaMap
from homeact.mapping.sources.simulated import TourStop


@dataclass(frozen=True)
class AreaScore:
    """The agreement of an area map with the true activity locations.

    Attributes:
        location_count: The number of locations at which a person was observed.
        correct_count: The locations whose highest-confidence area has the expected type.
        spurious_count: The person-based areas that are not the nearest of their type to a location.
        center_errors: For each location, the distance in meters to the nearest area of its type.
            It is infinite if there is none.
    """

    location_count: int
    correct_count: int
    spurious_count: int
    center_errors: tuple[float, ...]

    def __str__(self) -> str:
        return (
            f"{self.correct_count} of {self.location_count} locations labeled correctly, "
            f"median center error {np.median(self.center_errors or np.nan):.2f} m"
        )


def score_areas(
    area_map: AreaMap, stops: Sequence[TourStop], area_types: Mapping[str, str]
) -> AreaScore:
    """Compare an area map with a simulated tour.

    Args:
        area_map: The predicted areas.
        stops: The tour's stops, with the true actions and positions.
        area_types: The expected area type of each action.
    """
    positions_by_location = defaultdict(list)
    for stop in stops:
        has_action = not stop.is_idle and stop.location.action in area_types
        if stop.hip_position is not None and has_action:
            positions_by_location[stop.location].append(stop.hip_position)
    observed_areas = [area for area in area_map.areas if area.basis == "people"]
    correct_count, errors, matched_names = 0, [], set()
    for location, positions in positions_by_location.items():
        center, area_type = np.mean(positions, axis=0), area_types[location.action]
        top_area = area_map.area_at(*center)
        correct_count += (
            top_area is not None and top_area in observed_areas and top_area.use == area_type
        )
        candidates = [
            (dist(area.centre, center), area.name)
            for area in observed_areas
            if area.use == area_type
        ]
        error, name = min(candidates, default=(np.inf, ""))
        errors.append(error)
        matched_names.add(name)
    return AreaScore(
        len(positions_by_location),
        correct_count,
        len({area.name for area in observed_areas} - matched_names),
        tuple(errors),
    )
