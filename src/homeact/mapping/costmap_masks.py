"""Masks for Nav2's keep-out and speed costmap filters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from homeact.errors import HomeactError
from homeact.io.ros.occupancy_grid import OCCUPIED, OccupancyGrid, write_occupancy_grid
from homeact.mapping.areas import Area, AreaMap

SUBCELL_BITS = 4


def validate_mask_options(keep_out: object, speed: object) -> None:
    """Raise unless `keep_out` is a list and `speed` maps names to 1..100. Each may be None."""
    if not (keep_out is None or isinstance(keep_out, list | tuple)):
        raise HomeactError(
            f"keep_out={keep_out} must be a list of areas, such as 'keep_out=[bedroom]'."
        )
    limits = speed.values() if isinstance(speed, Mapping) else [] if speed is None else [None]
    if not all(type(limit) is int and 1 <= limit <= 100 for limit in limits):
        raise HomeactError(
            f"speed={speed} must map areas to an integer percentage from 1 to 100, "
            "such as 'speed={bedroom:30}'."
        )


def apply_mask_options(
    areas: Sequence[Area], keep_out: Sequence[str] | None, speed: Mapping[str, int] | None
) -> list[Area]:
    """Replace the areas' keep-out flags and speed limits.

    Args:
        areas: The areas to update.
        keep_out: Names, area types or actions to keep out of. None retains the current flags.
        speed: Speed limit in percent per name, area type or action; the lowest match applies.
            None retains the current limits.
    """
    if keep_out is not None:
        area_map = AreaMap(tuple(areas))
        selected = [area for name in keep_out for area in area_map.find_areas_by_name(str(name))]
        areas = [replace(area, keep_out=area in selected) for area in areas]
    if speed is not None:
        area_map = AreaMap(tuple(areas))
        matches = [(limit, area_map.find_areas_by_name(str(name))) for name, limit in speed.items()]
        limits = [
            min((limit for limit, selected in matches if area in selected), default=None)
            for area in areas
        ]
        areas = [
            replace(area, speed_percent=limit) for area, limit in zip(areas, limits, strict=True)
        ]
    return list(areas)


def write_masks(directory: Path, areas: Sequence[Area], map_grid: OccupancyGrid) -> None:
    """Write the keep-out and speed masks of `areas` to `directory`, covering `map_grid`."""
    grid = _make_empty_mask(map_grid)
    keep_out, speed = grid.cells.copy(), grid.cells.copy()
    keep_out[rasterize_areas([area for area in areas if area.keep_out], grid)] = OCCUPIED
    # The lowest limit is drawn last, so that it applies where areas overlap.
    for limit in sorted({area.speed_percent or 0 for area in areas} - {0}, reverse=True):
        limited_areas = [area for area in areas if area.speed_percent == limit]
        speed[rasterize_areas(limited_areas, grid)] = limit
    write_occupancy_grid(directory / "keepout_mask.yaml", replace(grid, cells=keep_out))
    write_occupancy_grid(directory / "speed_mask.yaml", replace(grid, cells=speed))


def rasterize_areas(areas: Sequence[Area], grid: OccupancyGrid, margin: float = 0) -> np.ndarray:
    """Return a (rows, columns) mask of the cells of `grid` within `margin` meters of `areas`."""
    mask = np.zeros(grid.cells.shape, np.uint8)
    for area in areas:
        vertices = np.rint(grid.to_grid(np.array(area.polygon)) * 2**SUBCELL_BITS).astype(np.int32)
        cv2.fillPoly(mask, [vertices], 1, shift=SUBCELL_BITS)
        if margin:
            thickness = 2 * int(np.ceil(margin / grid.resolution)) + 1
            cv2.polylines(mask, [vertices], True, 1, thickness, shift=SUBCELL_BITS)
    return mask.view(bool)


def _make_empty_mask(map_grid: OccupancyGrid) -> OccupancyGrid:
    """Cover `map_grid` with an axis-aligned grid, because the filters ignore a mask's yaw."""
    height, width = map_grid.cells.shape
    corners = map_grid.to_world(np.array([(0, 0), (width, 0), (0, height), (width, height)]) - 0.5)
    (x, y), extent = corners.min(axis=0), np.ptp(corners, axis=0)
    width, height = np.ceil(extent / map_grid.resolution - 1e-6).astype(int)
    origin = round(x, 9), round(y, 9), 0.0
    return OccupancyGrid(np.zeros((height, width), np.int8), map_grid.resolution, origin)
