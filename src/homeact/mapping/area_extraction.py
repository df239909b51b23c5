"""Extraction of areas from the peaks of each area type's observation density."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import compress

import cv2
import numpy as np
from scipy import ndimage

from homeact.errors import HomeactError
from homeact.mapping.areas import Area, Point
from homeact.mapping.geometry.floor_plan import FloorPlan
from homeact.mapping.observations import NO_AREA_TYPE, Observation

# Standard deviation of an observation's Gaussian kernel, in meters.
MIN_KERNEL_SIGMA, MAX_KERNEL_SIGMA = 0.45, 0.6
BOUNDARY_FRACTION = 0.25  # An area ends where the density falls to this fraction of its peak.
CONFIDENCE_TIME_CONSTANT_SECONDS = 15.0
MAX_OBJECT_CONFIDENCE = 0.3
MIN_OBSERVATION_SECONDS = 0.01
# Each visit on the map is another chance of a false alarm. As in a multiple-comparison correction,
# the required visits grow with the logarithm of their total, by this fraction of `min_visits`.
VISIT_GROWTH_RATE = 1 / 3
MIN_OBJECT_SHARE = 0.5  # Furniture has one true class, so that must dominate.


@dataclass(frozen=True)
class AreaSettings:
    """Parameters of area extraction.

    Attributes:
        half_life_days: Half-life of the observations' exponential decay.
        min_seconds: Minimum confidence-weighted time at an area's peak.
        min_share: Minimum fraction of all time at the peak that belongs to the area's type.
        robot_radius: Clearance of navigation goals, in meters.
        min_visits: Minimum confidence-weighted number of visits, on a map with a single visit.
    """

    half_life_days: float = 30.0
    min_seconds: float = 5.0
    min_share: float = 0.25
    robot_radius: float = 0.3
    min_visits: float = 0.38

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, bool) or not (isinstance(value, int | float) and 0 < value < 1e9):
                raise HomeactError(f"{name}={value} must be a number greater than 0.")
        if self.min_share > 1:
            raise HomeactError(f"min_share={self.min_share} must be at most 1.")


@dataclass(frozen=True)
class AreaExtraction:
    """The result of `extract_areas`.

    Attributes:
        areas: Areas that are named after their type and have no goal.
        rejections: For each type that people were observed for but that has no such area, the
            threshold that its highest peak missed.
    """

    areas: list[Area]
    rejections: dict[str, str]


def extract_areas(
    observations: Sequence[Observation], floor_plan: FloorPlan, settings: AreaSettings
) -> AreaExtraction:
    """Find the regions in which one area type dominates.

    Args:
        observations: Observations that are decayed to a common time.
        floor_plan: Supplies the grid, and the walls that bound each kernel.
        settings: The detection thresholds.
    """
    areas: list[Area] = []
    rejections: dict[str, str] = {}
    total_visits = sum(observation.visits or 0.0 for observation in observations)
    people_mask = np.zeros(floor_plan.cell_types.cells.shape, bool)
    # Furniture is static, so less time suffices.
    min_seconds_by_basis = {"people": settings.min_seconds, "objects": settings.min_seconds / 2}
    for basis, min_seconds in min_seconds_by_basis.items():
        groups = defaultdict(list)
        for observation in observations:
            if observation.basis == basis and observation.seconds > MIN_OBSERVATION_SECONDS:
                groups[observation.area_type].append(observation)
        densities = {
            area_type: _compute_density(group, floor_plan) for area_type, group in groups.items()
        }
        total_density = np.sum(list(densities.values()), axis=0)
        groups.pop(NO_AREA_TYPE, None)
        for area_type, group in sorted(groups.items()):
            density = densities[area_type]
            peaks = _find_density_peaks(density.copy(), group, floor_plan, min_seconds)
            for region, peak, members in peaks:
                fraction = float(density[peak] / total_density[peak])
                if basis == "objects":
                    if fraction < MIN_OBJECT_SHARE or people_mask[region].any():
                        continue
                elif reason := _check_evidence(members, fraction, total_visits, settings):
                    rejections.setdefault(area_type, reason)
                    continue
                else:
                    people_mask |= region
                areas.append(_build_area(region, peak, members, fraction, floor_plan))
            if basis == "people":
                rejections.setdefault(
                    area_type,
                    f"at most {density.max():.1f} confidence-weighted seconds at one position, "
                    f"below min_seconds={settings.min_seconds:g}",
                )
    accepted_types = {area.use for area in areas if area.basis == "people"}
    return AreaExtraction(
        areas, {name: reason for name, reason in rejections.items() if name not in accepted_types}
    )


def _check_evidence(
    members: Sequence[Observation], fraction: float, total_visits: float, settings: AreaSettings
) -> str | None:
    """Return why the observations of people at one peak make no area, or None if they do."""
    if fraction < settings.min_share:
        return f"{fraction:.2f} of the time at its position, below min_share={settings.min_share:g}"
    if sum(member.seconds for member in members if member.visits is None) >= settings.min_seconds:
        return None
    visits = sum(member.visits or 0.0 for member in members)
    required_visits = settings.min_visits * (1 + VISIT_GROWTH_RATE * np.log(max(total_visits, 1)))
    if visits < required_visits:
        return (
            f"{visits:.2f} confidence-weighted visits, below the {required_visits:.2f} that "
            f"min_visits={settings.min_visits:g} requires on this map"
        )
    return None


def _compute_density(observations: Sequence[Observation], floor_plan: FloorPlan) -> np.ndarray:
    """Sum Gaussian kernels that are weighted by seconds and truncated at walls."""
    density = np.zeros(floor_plan.cell_types.cells.shape, np.float32)
    for observation in observations:
        sigma = min(np.hypot(MIN_KERNEL_SIGMA, observation.sigma / 2), MAX_KERNEL_SIGMA)
        window, distances = floor_plan.compute_local_distances(observation.position, 2.2 * sigma)
        density[window] += observation.seconds * np.exp(-0.5 * (distances / sigma) ** 2)
    return density


def _find_density_peaks(
    density: np.ndarray,
    observations: Sequence[Observation],
    floor_plan: FloorPlan,
    min_seconds: float,
) -> Iterator[tuple[np.ndarray, tuple[int, int], list[Observation]]]:
    """Yield each peak's region mask, cell and observations, and subtract it from `density`."""
    cells = np.array(
        [floor_plan.get_cell_index(observation.position.point) for observation in observations]
    )
    is_unassigned = np.ones(len(observations), bool)
    assigned_mask = np.zeros(density.shape, bool)
    while (values := density[*cells.T] * is_unassigned).max() >= min_seconds:
        peak = tuple(cells[values.argmax()])
        components, _ = ndimage.label(density >= BOUNDARY_FRACTION * values.max())
        region = components == components[peak]
        is_member = is_unassigned & region[*cells.T]
        members = list(compress(observations, is_member))
        is_unassigned &= ~is_member
        density -= _compute_density(members, floor_plan)
        if not assigned_mask[region].any():
            assigned_mask |= region
            yield region, peak, members


def _build_area(
    region: np.ndarray,
    peak: tuple[int, int],
    members: list[Observation],
    fraction: float,
    floor_plan: FloorPlan,
) -> Area:
    area_type, basis = members[0].area_type, members[0].basis
    seconds = np.array([member.seconds for member in members])
    sigmas = np.array([member.sigma for member in members])
    points = np.array([member.position.point for member in members])
    center = np.average(points, axis=0, weights=seconds / (sigmas**2 + 0.1**2))
    if not region[floor_plan.get_cell_index(center)]:
        center = floor_plan.cell_types.to_world(np.array(peak[::-1]))
    confidence = fraction * (1 - np.exp(-seconds.sum() / CONFIDENCE_TIME_CONSTANT_SECONDS))
    max_confidence = 1 if basis == "people" else MAX_OBJECT_CONFIDENCE
    last_seen = datetime.fromtimestamp(max(member.timestamp for member in members), UTC)
    return Area(
        name=area_type,
        use=area_type,
        basis=basis,
        confidence=round(float(confidence) * max_confidence, 3),
        centre=_round_point(center),
        polygon=tuple(map(_round_point, floor_plan.cell_types.to_world(_trace_polygon(region)))),
        evidence=_sum_seconds(members, key=lambda member: member.label),
        placed_by=_sum_seconds(members, key=lambda member: member.method),
        uncertainty=round(float(np.average(sigmas, weights=seconds)), 2),
        last_seen=last_seen.isoformat(timespec="seconds"),
    )


def _sum_seconds(
    observations: Sequence[Observation], key: Callable[[Observation], str]
) -> dict[str, float]:
    """Sum the seconds per `key`, in descending order of the sums."""
    totals: dict[str, float] = defaultdict(float)
    for observation in observations:
        totals[key(observation)] += observation.seconds
    return {name: round(totals[name], 1) for name in sorted(totals, key=lambda name: -totals[name])}


def _trace_polygon(region: np.ndarray) -> np.ndarray:
    """Approximate a connected mask's outline by (vertices, 2) columns and rows."""
    (contour,), _ = cv2.findContours(region.view("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    vertices = cv2.approxPolyDP(contour, 1.0, closed=True)[:, 0]
    if len(vertices) >= 3:
        return vertices
    left, top, width, height = cv2.boundingRect(contour)
    return np.add([(0, 0), (width, 0), (width, height), (0, height)], (left - 0.5, top - 0.5))


def _round_point(point: np.ndarray) -> Point:
    return round(float(point[0]), 3), round(float(point[1]), 3)
