"""Rendering of areas.png: areas, goals, cameras and observations on the floor plan."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Polygon, Wedge
from matplotlib.transforms import Affine2D, Bbox

from homeact.io.atomic import write_atomically
from homeact.io.ros.occupancy_grid import UNKNOWN, OccupancyGrid
from homeact.mapping.areas import Area, AreaMap
from homeact.mapping.geometry.camera import Viewpoint
from homeact.mapping.geometry.floor_plan import OCCUPIED_THRESHOLD, FloorPlan, compute_free_mask
from homeact.mapping.observations import Observation

PALETTE = ("#2a7ab9", "#e8790f", "#2e9d4f", "#d13b3b", "#8a5fc0", "#12a3ad", "#d6559f", "#8c6d31",
           "#9a9a12", "#4d5bd1")  # fmt: skip
WHITE, LIGHT_GRAY, GRAY, DARK_GRAY = "#ffffff", "#e6e8eb", "#6b7280", "#30343b"
CAMERA_COLOR = "#c79a00"
MAX_FIXED_CAMERAS = 4  # More viewpoints are a moving camera, whose fields of view are drawn short.
FIXED_VIEW_RADIUS, MOVING_VIEW_RADIUS = 5.0, 0.45  # meters
MAX_LABEL_LENGTH = 36
LABEL_RADII_PIXELS = range(40, 170, 16)  # candidate distances from an area's center to its label


def assign_area_colors(area_map: AreaMap) -> dict[str, str]:
    """Return a hexadecimal color for each area type in `area_map`."""
    return dict(zip(sorted({area.use for area in area_map.areas}), cycle(PALETTE)))


def plot_area_map(
    path: Path,
    area_map: AreaMap,
    floor_plan: FloorPlan,
    observations: Sequence[Observation],
    viewpoints: Sequence[Viewpoint],
) -> None:
    """Draw an area map, and write the image atomically.

    Args:
        path: The image file.
        area_map: The areas and their goals.
        floor_plan: The background.
        observations: Those of people are drawn as dots, in gray if their type has no area.
        viewpoints: The cameras, which are drawn with their fields of view.
    """
    grid = floor_plan.grid
    known_points = grid.to_world(np.argwhere(grid.cells != UNKNOWN)[:, ::-1])
    camera_points = [viewpoint[:2] for viewpoint in viewpoints]
    points = np.vstack([known_points, *camera_points, *(area.polygon for area in area_map.areas)])
    lower, upper = points.min(axis=0) - 0.5, points.max(axis=0) + 0.5
    width, height = (upper - lower) * min(np.array([11, 9]) / (upper - lower))
    figure = Figure((max(width, 7) + 0.8, height + 1.3), dpi=110, layout="constrained")
    axes = figure.add_subplot(facecolor=LIGHT_GRAY)
    _draw_grid(axes, grid)
    axes.set(xlim=(lower[0], upper[0]), ylim=(lower[1], upper[1]), aspect="equal")
    axes.tick_params(colors=GRAY, labelsize=8, length=0)
    axes.spines[:].set_visible(False)
    title = "Areas of a simulated home" if area_map.simulated else "Areas of the home"
    axes.set_title(title if area_map.areas else "No areas", loc="left", color=DARK_GRAY, size=14)
    axes.set_title("meters", loc="right", color=GRAY, size=8)
    _draw_legend(figure, area_map)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")

    colors = assign_area_colors(area_map)
    _draw_viewpoints(axes, viewpoints)
    _draw_observations(axes, observations, colors)
    used_boxes = [_draw_area(axes, area, colors[area.use]) for area in area_map.areas]
    obstacles = grid.to_world(np.argwhere(grid.cells >= OCCUPIED_THRESHOLD)[:, ::-1])
    wall_pixels = axes.transData.transform(obstacles[:: 1 + len(obstacles) // 20_000])
    for area in area_map.areas:
        used_boxes.append(_draw_label(axes, area, colors[area.use], used_boxes, wall_pixels))
    with write_atomically(path) as temporary_path:
        figure.savefig(temporary_path)


def _draw_grid(axes: Axes, grid: OccupancyGrid) -> None:
    states = np.select([compute_free_mask(grid.cells), grid.cells >= OCCUPIED_THRESHOLD], [0, 2], 1)
    colors = np.array([to_rgb(color) for color in (WHITE, LIGHT_GRAY, DARK_GRAY)], np.float32)
    x, y, yaw = grid.origin
    height, width = np.multiply(grid.cells.shape, grid.resolution)
    transform = Affine2D().rotate(yaw).translate(x, y) + axes.transData
    axes.imshow(colors[states], origin="lower", extent=(0, width, 0, height), transform=transform)


def _draw_viewpoints(axes: Axes, viewpoints: Sequence[Viewpoint]) -> None:
    is_fixed = len(viewpoints) <= MAX_FIXED_CAMERAS
    radius = FIXED_VIEW_RADIUS if is_fixed else MOVING_VIEW_RADIUS
    wedges = [
        Wedge((x, y), radius, np.degrees(yaw - angle / 2), np.degrees(yaw + angle / 2))
        for x, y, yaw, angle in viewpoints
    ]
    collection = PatchCollection(
        wedges, linewidth=0.6, facecolor=(CAMERA_COLOR, 0.1), edgecolor=(CAMERA_COLOR, 0.6)
    )
    axes.add_collection(collection, autolim=False)
    points = np.reshape([viewpoint[:2] for viewpoint in viewpoints], (-1, 2))
    axes.plot(*points.T, "s", color=CAMERA_COLOR, markersize=8 if is_fixed else 3)


def _draw_observations(
    axes: Axes, observations: Sequence[Observation], colors: dict[str, str]
) -> None:
    people = [observation for observation in observations if observation.basis == "people"]
    axes.scatter(
        [observation.x for observation in people],
        [observation.y for observation in people],
        s=[np.clip(4 * observation.seconds, 4, 20) for observation in people],
        c=[colors.get(observation.area_type, GRAY) for observation in people],
        alpha=0.6,
        linewidths=0,
        zorder=1.5,
    )


def _draw_area(axes: Axes, area: Area, color: str) -> Bbox:
    """Draw the polygon, center and goal, and return their bounding box in pixels."""
    is_from_people = area.basis == "people"
    patch = Polygon(
        area.polygon,
        facecolor=(color, 0.4 if is_from_people else 0.1),
        edgecolor=color,
        linewidth=1.6,
        linestyle="-" if is_from_people else "--",
        hatch="xxx" if area.keep_out else None,
    )
    axes.add_patch(patch)
    axes.plot(*area.centre, "o", color=color, markersize=5, markeredgecolor=WHITE)
    if area.goal:
        x, y, yaw = area.goal
        arrowhead = np.array([(0.22, 0), (-0.16, 0.15), (-0.07, 0), (-0.16, -0.15)])
        vertices = Affine2D().rotate(yaw).translate(x, y).transform(arrowhead)
        axes.add_patch(Polygon(vertices, color=color, linewidth=0, zorder=3))
    goal = np.array((area.goal or area.centre)[:2])
    points = np.array([*area.polygon, goal - 0.25, goal + 0.25])
    return Bbox(axes.transData.transform([points.min(axis=0), points.max(axis=0)]))


def _draw_label(
    axes: Axes, area: Area, color: str, used_boxes: list[Bbox], wall_pixels: np.ndarray
) -> Bbox:
    """Draw the label at the offset with the least overlap, and return its box in pixels."""
    is_from_people = area.basis == "people"
    label = axes.annotate(
        _format_label(area),
        area.centre,
        xytext=(0, 0),
        textcoords="offset pixels",
        ha="center",
        va="center",
        size=10,
        color=WHITE if is_from_people else color,
        weight="bold" if is_from_people else "normal",
        parse_math=False,
        zorder=4,
        bbox={"boxstyle": "round,pad=0.3", "fc": color if is_from_people else WHITE, "ec": color},
    )
    box = label.get_window_extent().padded(8)
    search_size = np.divide(box.size, 2) + LABEL_RADII_PIXELS[-1]
    is_nearby = (abs(wall_pixels - box.get_points().mean(axis=0)) < search_size).all(axis=1)
    nearby_walls = wall_pixels[is_nearby]

    def compute_cost(offset: np.ndarray) -> float:
        candidate = box.translated(*offset)
        overlap = sum(_compute_overlap(candidate, other) for other in used_boxes)
        cost = overlap - 3 * _compute_overlap(candidate, axes.bbox)
        return cost + 8 * candidate.count_contains(nearby_walls) + 8 * float(np.hypot(*offset))

    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    directions = np.column_stack([np.sin(angles), np.cos(angles)])
    offsets = np.vstack([radius * directions for radius in LABEL_RADII_PIXELS])
    offset = min(offsets, key=compute_cost)
    label.set_position(tuple(offset))
    end = axes.transData.inverted().transform(axes.transData.transform(area.centre) + offset)
    axes.plot(*np.transpose([area.centre, end]), color=color, linewidth=0.8, zorder=2)
    return box.translated(*offset)


def _format_label(area: Area) -> str:
    name = area.name
    if len(name) > MAX_LABEL_LENGTH:
        name = name[: MAX_LABEL_LENGTH - 1] + "…"
    details = [area.confidence_label]
    if area.keep_out:
        details.append("keep out")
    if area.speed_percent:
        details.append(f"speed {area.speed_percent}%")
    return f"{name}\n{' · '.join(details)}"


def _compute_overlap(first: Bbox, second: Bbox) -> float:
    intersection = Bbox.intersection(first, second)
    return 0.0 if intersection is None else intersection.width * intersection.height


def _draw_legend(figure: Figure, area_map: AreaMap) -> None:
    handles = [
        Patch(fc=(GRAY, 0.4), ec=GRAY, label="people observed (confidence)"),
        Patch(fc=(GRAY, 0.1), ec=GRAY, ls="--", label="inferred from objects, or faded"),
        Line2D([], [], color=GRAY, marker=">", ls="", label="navigation goal"),
        Line2D([], [], color=GRAY, marker=".", ls="", label="observation of a person"),
        Line2D([], [], color=CAMERA_COLOR, marker="s", ls="", label="camera and field of view"),
    ]
    if any(area.keep_out for area in area_map.areas):
        handles.append(Patch(fc=WHITE, ec=GRAY, hatch="xxx", label="keep out"))
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
