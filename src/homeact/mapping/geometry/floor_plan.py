"""Classification of occupancy grid cells as floor, wall or furniture, and visibility queries.

A lidar marks a bed and a wall alike as occupied, but people can be on a bed and cannot be seen
through a wall. Thick obstacles are classified as furniture, thin and long ones as walls, and thin
and short ones, such as table legs, as floor.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from scipy import ndimage

from homeact.errors import HomeactError
from homeact.io.ros.occupancy_grid import OCCUPIED, UNKNOWN, OccupancyGrid
from homeact.mapping.geometry.localization import RangeBearingEstimate

FLOOR, WALL, FURNITURE, OUTSIDE = range(4)
FREE_THRESHOLD, OCCUPIED_THRESHOLD = 25, 65  # occupancy in percent

# Lengths in meters.
TARGET_RESOLUTION = 0.05
MAP_MARGIN = 2.0
MIN_FURNITURE_THICKNESS = 0.35
MAX_FURNITURE_LENGTH = 3.3
MAX_FURNITURE_DEPTH = 2.2
MAX_CLUTTER_LENGTH = 1.8
MAX_SEAT_DEPTH = 1.6
MAX_RANGE = 12.0

# Candidate errors of the camera's heading, and their standard deviation.
HEADING_OFFSETS = np.radians([0, -2, 2, -4, 4, -6, 6])
HEADING_SIGMA = np.radians(2.5)

# Costs in squared standard deviations. A position whose total exceeds MAX_COST is rejected.
STANDING_ON_FURNITURE_COST = 4.0
BEHIND_FURNITURE_COST = 5.0
UNMAPPED_CELL_COST = 5.0
BEHIND_LONG_WALL_COST = 7.0
MAX_COST = 12.0

Window = tuple[slice, slice]


@dataclass(frozen=True)
class MapPosition:
    """A position in the map frame, in meters.

    Attributes:
        point: (2,) the position.
        access_point: (2,) `point` if that is on the floor, else the floor in front of its
            furniture.
    """

    point: np.ndarray
    access_point: np.ndarray


class FloorPlan:
    """The semantic layout of an occupancy grid.

    Attributes:
        grid: The occupancy grid, cropped to its free cells plus MAP_MARGIN and downsampled.
        resolution: Cell size of `grid`, in meters.
        cell_types: `grid` with the values FLOOR, WALL, FURNITURE and OUTSIDE.
    """

    def __init__(self, grid: OccupancyGrid) -> None:
        self.grid = _crop_and_downsample(grid)
        self.resolution = self.grid.resolution
        self.cell_types = replace(self.grid, cells=self._classify_cells())

    @cached_property
    def clearance(self) -> np.ndarray:
        """(rows, columns) distance in meters from each cell center to the nearest non-free cell."""
        distances = _compute_distance_transform(compute_free_mask(self.grid.cells))
        return (distances - 0.5).clip(min=0) * self.resolution

    @cached_property
    def _long_walls(self) -> OccupancyGrid:
        """A mask of the straight lines that are too long to be the outline of furniture."""
        occupied = (self.grid.cells >= OCCUPIED_THRESHOLD).view(np.uint8)
        min_length = round(MAX_FURNITURE_LENGTH / self.resolution)
        lines = cv2.HoughLinesP(occupied, 1, np.pi / 360, min_length // 2, None, min_length, 1)
        mask = np.zeros_like(occupied)
        if lines is not None:
            cv2.polylines(mask, list(lines.reshape(-1, 2, 2)), False, 1)
        return replace(self.grid, cells=ndimage.binary_dilation(mask).view(np.int8))

    def contains_point(self, point: np.ndarray) -> bool:
        """Return whether the (2,) `point`, in meters, is within `grid`, margin included."""
        return bool(self.cell_types.get_values(point) != UNKNOWN)

    def get_cell_index(self, point: np.ndarray) -> tuple[int, int]:
        """Return the row and column of the (2,) `point`, in meters, clamped to `grid`."""
        column, row = np.rint(self.grid.to_grid(point)).astype(int)
        row_count, column_count = self.grid.cells.shape
        return min(max(row, 0), row_count - 1), min(max(column, 0), column_count - 1)

    def find_visible_position(self, estimate: RangeBearingEstimate) -> MapPosition | None:
        """Return the most likely position near `estimate` that no wall occludes, or None."""
        if not 0 <= estimate.distance <= MAX_RANGE:
            return None
        step = self.resolution / 2
        max_offset = np.clip(estimate.max_distance - estimate.distance, 0, 3 * estimate.sigma)
        first_step, last_step = -int(estimate.distance / step), int(max_offset / step)
        range_offsets = np.arange(first_step, last_step + 1) * step
        headings = np.arctan2(*estimate.direction[::-1]) + HEADING_OFFSETS
        directions = np.column_stack([np.cos(headings), np.sin(headings)])
        ranges = estimate.distance + range_offsets
        points = estimate.origin + ranges[:, None] * directions[:, None]
        costs, last_floor = self._compute_ray_costs(points, estimate.is_standing)
        heading_costs = (HEADING_OFFSETS[:, None] / HEADING_SIGMA) ** 2
        costs += (range_offsets / estimate.sigma) ** 2 + heading_costs
        ray, index = divmod(int(costs.argmin()), len(ranges))
        if costs[ray, index] > MAX_COST:
            return None
        return MapPosition(points[ray, index], points[ray, last_floor[ray, index]])

    def compute_local_distances(
        self, position: MapPosition, radius: float
    ) -> tuple[Window, np.ndarray]:
        """Compute Euclidean distances to the nearby cells on the same side of every wall.

        Args:
            position: The center.
            radius: The maximum distance in meters. It is extended to include the access point.

        Returns:
            Row and column slices of `grid`, and the distances in meters within them: infinite for
            cells that are behind a wall or beyond the radius.
        """
        center = self.get_cell_index(position.point)
        access = self.get_cell_index(position.access_point)
        access_distance = float(np.linalg.norm(position.point - position.access_point))
        radius = max(radius, access_distance + 2 * self.resolution)
        radius_cells = int(radius / self.resolution) + 1
        top, left = max(center[0] - radius_cells, 0), max(center[1] - radius_cells, 0)
        window = slice(top, center[0] + radius_cells + 1), slice(left, center[1] + radius_cells + 1)
        cell_types = self.cell_types.cells[window]
        rows, columns = np.arange(len(cell_types))[:, None], np.arange(cell_types.shape[1])
        distances = np.hypot(rows + top - center[0], columns + left - center[1]) * self.resolution

        filled = np.where(distances <= radius, cell_types, WALL).astype(np.uint8)
        for row, column in (center, access):
            if filled[row - top, column - left] not in (WALL, 255):
                cv2.floodFill(filled, None, (int(column - left), int(row - top)), 255)
        is_reachable = filled == 255
        if center != access:
            # Include the furniture's outline, which separates its interior from the floor.
            is_reachable = self._apply_morphology(cv2.MORPH_CLOSE, is_reachable)
        return window, np.where(is_reachable, distances, np.inf)

    def _compute_ray_costs(
        self, points: np.ndarray, is_standing: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """For (rays, steps, 2) `points`, return the occlusion costs and last floor indices."""
        types = self.cell_types.get_values(points, fill_value=WALL)
        is_floor, is_thick = types == FLOOR, types > WALL
        last_floor = _find_last_true(is_floor)
        # Obstacles before the first floor cell are ignored: the camera may be on a wall or shelf.
        exits_obstacle = is_floor[:, 1:] & ~is_floor[:, :-1] & (last_floor[:, :-1] >= 0)
        enters_thick = is_thick[:, 1:] & (types[:, 1:] != types[:, :-1]) & (last_floor[:, 1:] >= 0)
        is_behind_thick = (_find_last_true(is_thick) > last_floor)[:, :-1]
        crossing_costs = np.select(
            [exits_obstacle & ~is_behind_thick, (exits_obstacle | enters_thick) & is_behind_thick],
            [np.inf, BEHIND_FURNITURE_COST],
        )
        last_long_wall = _find_last_true(self._long_walls.get_values(points, fill_value=0) > 0)
        is_behind_long_wall = (last_long_wall > last_floor)[:, :-1]
        crossing_costs[enters_thick & is_behind_long_wall] += BEHIND_LONG_WALL_COST
        furniture_cost = STANDING_ON_FURNITURE_COST if is_standing else 0.0
        outside_cost = np.inf if is_standing else UNMAPPED_CELL_COST
        costs = np.array([0, np.inf, furniture_cost, outside_cost])[types]
        costs[:, 1:] += crossing_costs.cumsum(axis=1)
        costs[last_floor < 0] = np.inf
        return costs, last_floor

    def _classify_cells(self) -> np.ndarray:
        obstacles = ~compute_free_mask(self.grid.cells)
        occupied = self.grid.cells >= OCCUPIED_THRESHOLD
        thick_unknown = self._apply_morphology(cv2.MORPH_OPEN, obstacles & ~occupied)
        thick_occupied = self._apply_morphology(cv2.MORPH_OPEN, obstacles & occupied)
        thick = thick_unknown | thick_occupied
        count, components, stats, _ = cv2.connectedComponentsWithStats(obstacles.view(np.uint8))
        lengths = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1) * self.resolution
        has_thick_part = np.bincount(components[thick], minlength=count) > 0
        obstacles &= (has_thick_part | (lengths > MAX_CLUTTER_LENGTH))[components]
        unknown_components, _ = ndimage.label(thick_unknown)
        outside = thick_unknown & (unknown_components == unknown_components[0, 0])
        outside &= ~self._apply_morphology(cv2.MORPH_OPEN, outside & self._find_recesses())
        # Dilation prevents rays from passing between the cells of a diagonal wall.
        walls = ndimage.binary_dilation(obstacles & occupied & ~thick_occupied)
        too_deep = _compute_distance_transform(obstacles) * self.resolution > MAX_SEAT_DEPTH
        return np.select(
            [walls | too_deep, outside, thick, obstacles],
            np.array([WALL, OUTSIDE, FURNITURE, WALL], np.int8),
            np.int8(FLOOR),
        )

    def _find_recesses(self) -> np.ndarray:
        """Return the cells that have free floor nearby along both of the building's axes.

        A lidar cannot see the wall behind a sofa or bed, so the furniture's interior is connected
        to the unmapped exterior. Behind a straight wall, floor is near along one axis only.
        """
        free = compute_free_mask(self.grid.cells).view(np.uint8)
        smoothed = ndimage.gaussian_filter(free.astype(np.float32), 2)
        row_gradients, column_gradients = np.gradient(smoothed)
        # The fourth power maps edges at right angles to the same direction.
        wall_angle = np.angle(((column_gradients + 1j * row_gradients) ** 4).sum()) / 4
        radius = round(MAX_FURNITURE_DEPTH / self.resolution)
        is_recess = np.ones(free.shape, bool)
        for angle in (wall_angle, wall_angle + np.pi / 2):
            offset = np.rint(radius * np.array([np.cos(angle), np.sin(angle)])).astype(int)
            kernel = np.zeros((2 * radius + 1, 2 * radius + 1), np.uint8)
            cv2.line(kernel, (radius - offset).tolist(), (radius + offset).tolist(), 1)
            is_recess &= cv2.dilate(free, kernel) > 0
        return is_recess

    def _apply_morphology(self, operation: int, mask: np.ndarray) -> np.ndarray:
        """Open or close `mask` with a disk whose diameter is MIN_FURNITURE_THICKNESS."""
        size = round(MIN_FURNITURE_THICKNESS / self.resolution) // 2 * 2 + 1
        kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size))
        padded = np.pad(mask, size, mode="edge").view(np.uint8)
        return cv2.morphologyEx(padded, operation, kernel)[size:-size, size:-size].astype(bool)


def is_same_floor_plan(old: OccupancyGrid, new: OccupancyGrid) -> bool:
    """Return whether `new` retains over 80% of the free cells and half of the walls of `old`."""
    free_points, wall_points = (
        old.to_world(np.argwhere(mask)[:, ::-1])
        for mask in (compute_free_mask(old.cells), old.cells >= OCCUPIED_THRESHOLD)
    )
    dilated = ndimage.maximum_filter(new.cells, size=2 * round(0.15 / new.resolution) + 1)
    is_still_wall = replace(new, cells=dilated).get_values(wall_points) >= OCCUPIED_THRESHOLD
    is_still_free = compute_free_mask(new.get_values(free_points))
    return bool(is_still_free.mean() > 0.8 and is_still_wall.sum() >= 0.5 * len(wall_points))


def compute_free_mask(cells: np.ndarray) -> np.ndarray:
    """Return where the occupancy values `cells` are known and below FREE_THRESHOLD."""
    return (cells != UNKNOWN) & (cells < FREE_THRESHOLD)


def _find_last_true(mask: np.ndarray) -> np.ndarray:
    """For each element, return the last column up to it at which its row is True, or -1."""
    return np.maximum.accumulate(np.where(mask, np.arange(mask.shape[1]), -1), axis=1)


def _compute_distance_transform(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def _crop_and_downsample(grid: OccupancyGrid) -> OccupancyGrid:
    """Crop to the free cells plus MAP_MARGIN, and max-pool to at most TARGET_RESOLUTION."""
    left, top, width, height = cv2.boundingRect(compute_free_mask(grid.cells).view(np.uint8))
    if width == 0:
        raise HomeactError("The map has no free cells. Check its negate, mode and free_thresh.")
    factor = max(1, int(TARGET_RESOLUTION / grid.resolution + 1e-6))
    margin = round(MAP_MARGIN / grid.resolution)
    row_count, column_count = ((size + 2 * margin) // factor for size in (height, width))
    cells = np.pad(grid.cells, margin, constant_values=UNKNOWN)
    cells = cells[top : top + row_count * factor, left : left + column_count * factor]
    blocks = cells.reshape(row_count, factor, column_count, factor)
    cells = blocks.max(axis=(1, 3)).clip(max=OCCUPIED)
    cells[[0, -1]] = cells[:, [0, -1]] = UNKNOWN
    x, y = grid.to_world(np.array([left, top]) - margin - 0.5)
    return OccupancyGrid(cells, grid.resolution * factor, (x, y, grid.origin[2]))
