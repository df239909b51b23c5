"""Occupancy grids in the ROS map server format: a YAML file that refers to an image."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from PIL import Image

from homeact.errors import HomeactError, format_suggestion
from homeact.io.atomic import write_atomically, write_text

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
MODES = ("trinary", "scale", "raw")
NEGATE_VALUES = {"0": False, "false": False, "1": True, "true": True}
MAX_CELL_COUNT = 64_000_000
UNKNOWN_GRAY = 205


@dataclass(frozen=True)
class OccupancyGrid:
    """A 2D grid in the map frame. As in `nav_msgs/OccupancyGrid`, row 0 is at the bottom.

    Attributes:
        cells: (rows, columns) int8 occupancy in percent, or UNKNOWN.
        resolution: Cell size in meters.
        origin: x and y in meters, and yaw in radians, of the lower left corner.
    """

    cells: np.ndarray
    resolution: float
    origin: tuple[float, float, float]

    def to_grid(self, points: np.ndarray) -> np.ndarray:
        """Convert (..., 2) `points` in meters to (column, row). Cell centers are integers."""
        return (points - np.array(self.origin[:2])) @ self._rotation / self.resolution - 0.5

    def to_world(self, coordinates: np.ndarray) -> np.ndarray:
        """Convert (..., 2) fractional (column, row) `coordinates` to map points in meters."""
        return (coordinates + 0.5) * self.resolution @ self._rotation.T + self.origin[:2]

    def get_values(self, points: np.ndarray, fill_value: int = UNKNOWN) -> np.ndarray:
        """Return the cell values at (..., 2) `points` in meters; `fill_value` outside the grid."""
        column, row = np.moveaxis(np.rint(self.to_grid(points)).astype(int), -1, 0)
        row_count, column_count = self.cells.shape
        is_inside = (row >= 0) & (row < row_count) & (column >= 0) & (column < column_count)
        return np.where(is_inside, self.cells[row * is_inside, column * is_inside], fill_value)

    @property
    def _rotation(self) -> np.ndarray:
        cos, sin = np.cos(self.origin[2]), np.sin(self.origin[2])
        return np.array([[cos, -sin], [sin, cos]])


def read_occupancy_grid(path: Path) -> OccupancyGrid:
    """Read the map server YAML file at `path` and the image that it refers to."""
    try:
        metadata = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
        resolution = float(metadata["resolution"])
        x, y, yaw = (float(value) for value in metadata["origin"])
        cells = _compute_occupancy(path, metadata, _read_rgba(path, metadata["image"]))
    except OSError as error:
        raise HomeactError(f"Cannot read the map {path}: {error.strerror}.") from error
    except KeyError as error:
        raise HomeactError(f"The map {path} has no {error.args[0]} key.") from error
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise HomeactError(
            f"{path} is not a map server YAML file with an image, a resolution and an "
            f"origin [x, y, yaw]: {' '.join(str(error).split())}"
        ) from error
    if not (0.001 <= resolution <= 1 and np.isfinite([x, y, yaw]).all()):
        raise HomeactError(
            f"{path} requires a resolution from 0.001 to 1 m and a finite origin, "
            f"but has resolution={resolution} and origin={[x, y, yaw]}."
        )
    return OccupancyGrid(np.ascontiguousarray(cells[::-1]), resolution, (x, y, yaw))


def write_occupancy_grid(path: Path, grid: OccupancyGrid) -> None:
    """Write a map server YAML file, and a PGM image with the same stem.

    Args:
        path: The YAML file.
        grid: The grid. Unknown cells round-trip only if all others are FREE or OCCUPIED.
    """
    gray = np.rint(255 - 2.55 * grid.cells).clip(0, 255).astype(np.uint8)
    gray[grid.cells == UNKNOWN] = UNKNOWN_GRAY
    is_trinary = np.isin(grid.cells, (FREE, OCCUPIED, UNKNOWN)).all()
    with write_atomically(path.with_suffix(".pgm")) as temporary_path:
        Image.fromarray(gray[::-1]).save(temporary_path)
    metadata = {
        "image": path.with_suffix(".pgm").name,
        "mode": "trinary" if is_trinary else "scale",
        "resolution": float(grid.resolution),
        "origin": [float(value) for value in grid.origin],
        "negate": 0,
        "occupied_thresh": 0.65 if is_trinary else 1.0,
        "free_thresh": 0.196 if is_trinary else 0.0,
    }
    write_text(path, yaml.safe_dump(metadata, sort_keys=False, default_flow_style=None))


def _read_rgba(path: Path, image_name: str) -> np.ndarray:
    """Read the image of the map at `path` as a (rows, columns, 4) uint8 array."""
    try:
        with Image.open(path.parent / image_name) as image:
            if image.width * image.height > MAX_CELL_COUNT:
                raise HomeactError(f"{path}: the map has more than {MAX_CELL_COUNT:,} cells.")
            if image.mode.startswith("I"):
                high_bytes = (np.asarray(image) >> 8).astype("u1")
                return np.asarray(Image.fromarray(high_bytes).convert("RGBA"))
            return np.asarray(image.convert("RGBA"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise HomeactError(f"Cannot read {image_name}, the image of {path}: {error}") from error


def _compute_occupancy(path: Path, metadata: dict[str, Any], rgba: np.ndarray) -> np.ndarray:
    mode = str(metadata.get("mode", "trinary")).lower()
    if mode not in MODES:
        raise HomeactError(f"{path}: unknown mode {mode}. {format_suggestion(mode, MODES)}")
    gray_levels = np.arange(3 * 255 + 1) / 3
    if mode == "raw":
        lookup_table = np.where(np.rint(gray_levels) <= OCCUPIED, np.rint(gray_levels), UNKNOWN)
    else:
        lookup_table = _apply_thresholds(path, metadata, mode, gray_levels)
    cells = lookup_table.astype(np.int8)[rgba[..., :3].sum(axis=2, dtype=np.uint16)]
    cells[rgba[..., 3] < 255] = UNKNOWN
    return cells


def _apply_thresholds(
    path: Path, metadata: dict[str, Any], mode: str, gray_levels: np.ndarray
) -> np.ndarray:
    negate = NEGATE_VALUES.get(str(metadata["negate"]).lower())
    free_thresh = float(metadata["free_thresh"])
    occupied_thresh = float(metadata["occupied_thresh"])
    if negate is None or not 0 <= free_thresh < occupied_thresh <= 1:
        raise HomeactError(f"{path} requires negate 0 or 1, and free_thresh below occupied_thresh.")
    darkness = gray_levels if negate else 255 - gray_levels
    fraction = (darkness / 255 - free_thresh) / (occupied_thresh - free_thresh)
    if mode == "scale":
        return np.rint(100 * fraction.clip(0, 1))
    states = np.select([fraction > 1, fraction < 0], [OCCUPIED, FREE], UNKNOWN)
    # Nav2's map saver writes unknown cells in a gray that its default free_thresh reads as free.
    return np.where((states == FREE) & (darkness == 255 - UNKNOWN_GRAY), UNKNOWN, states)
