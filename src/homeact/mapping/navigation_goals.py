"""Navigation goals: collision-free robot poses that face an area."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from homeact.mapping.areas import Area
from homeact.mapping.costmap_masks import rasterize_areas
from homeact.mapping.geometry.floor_plan import FLOOR, FloorPlan, MapPosition
from homeact.mapping.observations import Observation

# Distance from the goal to the area, in meters.
MIN_GOAL_DISTANCE, PREFERRED_GOAL_DISTANCE, MAX_GOAL_DISTANCE = 0.6, 1.3, 3.0


def add_navigation_goals(
    areas: Sequence[Area],
    observations: Sequence[Observation],
    floor_plan: FloorPlan,
    robot_radius: float,
) -> list[Area]:
    """Give each area a goal in its own room, or None where the robot does not fit.

    Args:
        areas: The areas, with their keep-out flags.
        observations: Determine the side from which each area is accessible.
        floor_plan: The obstacles.
        robot_radius: Required clearance from obstacles and keep-out areas, in meters.
    """
    keep_out_areas = [area for area in areas if area.keep_out]
    keep_out_mask = rasterize_areas(keep_out_areas, floor_plan.cell_types, robot_radius)
    is_drivable = floor_plan.clearance >= robot_radius + floor_plan.resolution / 2
    is_drivable &= ~keep_out_mask
    components, _ = ndimage.label(is_drivable)
    component_sizes = np.where(is_drivable, np.bincount(components.ravel())[components], 0)
    area_mask = rasterize_areas(areas, floor_plan.cell_types)
    updated_areas = []
    for area in areas:
        access_point = _find_access_point(area, observations)
        goal = _find_goal(area, access_point, floor_plan, component_sizes, area_mask)
        updated_areas.append(replace(area, goal=goal))
    return updated_areas


def _find_access_point(area: Area, observations: Sequence[Observation]) -> np.ndarray:
    """Return a floor point on the side from which the area's center was observed."""
    x, y = area.centre
    nearest = min(
        (observation for observation in observations if observation.area_type == area.use),
        key=lambda observation: (observation.x - x) ** 2 + (observation.y - y) ** 2,
        default=None,
    )
    if nearest is None or area.compute_signed_distance(nearest.x, nearest.y) > 0.1:
        return np.array(area.centre)
    return nearest.position.access_point


def _find_goal(
    area: Area,
    access_point: np.ndarray,
    floor_plan: FloorPlan,
    component_sizes: np.ndarray,
    area_mask: np.ndarray,
) -> tuple[float, float, float] | None:
    window, access_distances = floor_plan.compute_local_distances(
        MapPosition(access_point, access_point), MAX_GOAL_DISTANCE
    )
    # Small drivable components may be unreachable gaps behind furniture.
    sizes = component_sizes[window] * np.isfinite(access_distances)
    cells = np.argwhere(sizes > sizes.max() / 4) + np.array([window[0].start, window[1].start])
    points = floor_plan.cell_types.to_world(cells[:, ::-1])
    distances = np.linalg.norm(points - area.centre, axis=1)
    costs = (
        abs(distances - PREFERRED_GOAL_DISTANCE)
        + 0.3 * np.linalg.norm(points - access_point, axis=1)
        + area_mask[*cells.T]
        - floor_plan.clearance[*cells.T].clip(max=0.7)
    )
    fractions = np.linspace(0, 1, round(2 * MAX_GOAL_DISTANCE / floor_plan.resolution))[:, None]
    for index in costs.argsort():
        point = points[index]
        segment = point + fractions * (access_point - point)
        has_line_of_sight = (floor_plan.cell_types.get_values(segment) == FLOOR).all()
        if has_line_of_sight and distances[index] >= MIN_GOAL_DISTANCE:
            yaw = np.arctan2(*(area.centre - point)[::-1])
            return round(float(point[0]), 3), round(float(point[1]), 3), round(float(yaw), 3)
    return None
