"""A simulated floor plan, with one furnished location for each simulated action."""

from dataclasses import dataclass
from itertools import chain, pairwise

import cv2
import numpy as np
from scipy import ndimage

from homeact.io.ros.occupancy_grid import FREE, OCCUPIED, UNKNOWN, OccupancyGrid
from homeact.simulation.actions import ACTIONS, HANGING, MotionGenerator
from homeact.simulation.body import Person, Posture
from homeact.simulation.scene import Scene, SceneObject

RESOLUTION, HALL_WIDTH, DOOR_WIDTH, MARGIN = 0.05, 1.4, 0.9, 0.5  # meters
UNOCCUPIED_BED = "spare bed"  # A negative example: furniture that is observed without a person.
STANDING = "standing"  # A negative example: a person who stands away from the furniture.
ROOM_ACTIONS = (
    ("sitting_on_sofa", "playing_console"),
    ("using_laptop", "reading"),
    ("lying_on_bed",),
    ("lying_on_sofa",),
    ("drinking",),
    ("working_out",),
    (UNOCCUPIED_BED,),
)
SEATS = {
    "reading": "chair",
    "using_laptop": "table",
    "drinking": "table",
    "playing_console": "chair",
}
# Meters from the back wall. Sofas and beds touch it.
WALL_DISTANCES = {
    "sitting_on_sofa": 0.5,
    "lying_on_sofa": 0.5,
    "lying_on_bed": 0.8,
    UNOCCUPIED_BED: 0.8,
    "working_out": 1.4,
}


@dataclass(frozen=True)
class ActivityLocation:
    """The pose in the map at which one action is performed.

    Attributes:
        action: A key of ACTIONS, UNOCCUPIED_BED or STANDING.
        x: Meters.
        y: Meters.
        yaw: The direction that the furniture faces, in degrees.
        room: The room's bounds in meters: (min_x, min_y, max_x, max_y).
    """

    action: str
    x: float
    y: float
    yaw: float
    room: tuple[float, float, float, float]

    def generate_scene(self, person: Person, times: np.ndarray, rng: np.random.Generator) -> Scene:
        """Generate a scene in map coordinates, with the furniture centered on this location.

        Args:
            person: The person who performs the action.
            times: Seconds, of shape (frames,).
            rng: The random generator.
        """
        if self.action == UNOCCUPIED_BED:
            scene = Scene(times, None, (SceneObject.from_floor_position("bed", 0, 0, yaw=90),))
        elif self.action == STANDING:
            scene = MotionGenerator(person, times, rng).build_scene(Posture(HANGING, HANGING))
        else:
            motion = MotionGenerator(person, times, rng, SEATS.get(self.action, ""))
            scene = ACTIONS[self.action](motion)
        x, y, _ = scene.objects[0].corners[0].mean(axis=0) if scene.objects else (0, 0, 0)
        return scene.transform(-x, -y, 0).transform(self.x, self.y, self.yaw)


@dataclass(frozen=True)
class SimulatedHome:
    """A furnished floor plan.

    Attributes:
        occupancy: The map, as a 2D lidar would record it.
        locations: One location per action, and the unoccupied bed.
        furniture: The static objects of each location.
    """

    occupancy: OccupancyGrid
    locations: tuple[ActivityLocation, ...]
    furniture: tuple[tuple[SceneObject, ...], ...]


def build_home(rng: np.random.Generator) -> SimulatedHome:
    """Draw a floor plan from `rng`: two rows of rooms along a hall."""
    rooms = [ROOM_ACTIONS[index] for index in rng.permutation(len(ROOM_ACTIONS))]
    width = rng.uniform(16.5, 18.5)
    depths = rng.uniform(4.2, 5.0, 2)
    size = np.array([depths.sum() + HALL_WIDTH, width]) + 2 * MARGIN
    cells = np.full(np.ceil(size / RESOLUTION).astype(int), UNKNOWN, np.int8)
    grid = OccupancyGrid(cells, RESOLUTION, (-MARGIN, -MARGIN, 0.0))
    hall = depths[0], depths[0] + HALL_WIDTH
    _draw_polygon(grid, _make_rectangle(0, hall[0], width, hall[1]), FREE, border_cells=2)
    locations: list[ActivityLocation] = []
    for row, door_y, back_y in ((rooms[:3], hall[0], 0), (rooms[3:], hall[1], hall[1] + depths[1])):
        weights = np.array([(1 + 0.5 * (len(room) - 1)) * rng.uniform(0.95, 1.1) for room in row])
        edges = np.append(0, weights.cumsum()) * width / weights.sum()
        for actions, (min_x, max_x) in zip(row, pairwise(edges), strict=True):
            room = min_x, min(door_y, back_y), max_x, max(door_y, back_y)
            _draw_polygon(grid, _make_rectangle(*room), FREE, border_cells=2)
            door_x = (min_x + max_x - DOOR_WIDTH) / 2 + rng.uniform(-0.4, 0.4)
            door = _make_rectangle(door_x, door_y - 0.1, door_x + DOOR_WIDTH, door_y + 0.1)
            _draw_polygon(grid, door, FREE)
            locations += _sample_locations(actions, room, back_y, rng)
    furniture = tuple(_sample_furniture(location, rng) for location in locations)
    for scene_object in chain.from_iterable(furniture):
        footprint = scene_object.corners[0, [0, 2, 6, 4], :2]
        if scene_object.kind in ("bed", "couch"):
            _draw_polygon(grid, footprint, UNKNOWN, border_cells=2)
        elif scene_object.kind in ("chair", "dining table"):
            for x, y in footprint:  # A 2D lidar detects only the legs.
                _draw_polygon(grid, _make_rectangle(x, y, x + 0.03, y + 0.03), OCCUPIED)
    # A lidar records only surfaces that border free space, and so no wall behind a sofa or bed.
    cells[~ndimage.binary_dilation(cells == FREE, np.ones((3, 3)))] = UNKNOWN
    return SimulatedHome(grid, tuple(locations), furniture)


def _sample_locations(
    actions: tuple[str, ...],
    room: tuple[float, float, float, float],
    back_y: float,
    rng: np.random.Generator,
) -> list[ActivityLocation]:
    """Place `actions` along the back wall. A single action may also be at a side wall."""
    min_x, min_y, max_x, max_y = room
    inward_sign = 1 if back_y == min_y else -1
    locations = []
    for index, action in enumerate(actions):
        wall_distance = WALL_DISTANCES.get(action) or rng.uniform(0.6, 1.0)
        x = min_x + (max_x - min_x) * (index + 0.5) / len(actions) + rng.uniform(-0.2, 0.2)
        y = (min_y + max_y) / 2 - inward_sign * rng.uniform(0, 0.6)
        poses = [(x, back_y + inward_sign * wall_distance, 90 * inward_sign)]
        if len(actions) == 1:
            poses += [(min_x + wall_distance, y, 0), (max_x - wall_distance, y, 180)]
        locations.append(ActivityLocation(action, *poses[rng.integers(len(poses))], room))
    return locations


def _sample_furniture(
    location: ActivityLocation, rng: np.random.Generator
) -> tuple[SceneObject, ...]:
    objects = location.generate_scene(Person.sample(rng), np.arange(2.0), rng).objects
    return tuple(scene_object for scene_object in objects if len(scene_object.corners) == 1)


def _make_rectangle(min_x: float, min_y: float, max_x: float, max_y: float) -> np.ndarray:
    return np.array([(min_x, min_y), (max_x, min_y), (max_x, max_y), (min_x, max_y)])


def _draw_polygon(
    grid: OccupancyGrid, corners: np.ndarray, value: int, border_cells: int = 0
) -> None:
    polygon = [np.rint(grid.to_grid(corners)).astype(np.int32)]
    cv2.fillPoly(grid.cells, polygon, value)
    if border_cells:
        cv2.polylines(grid.cells, polygon, True, OCCUPIED, border_cells)
