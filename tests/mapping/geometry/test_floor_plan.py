from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from homeact import HomeactError
from homeact.io.ros.occupancy_grid import OccupancyGrid, read_occupancy_grid
from homeact.mapping.area_extraction import AreaSettings, extract_areas
from homeact.mapping.geometry.floor_plan import FLOOR, FURNITURE, OUTSIDE, WALL, FloorPlan
from homeact.mapping.geometry.localization import RangeBearingEstimate
from tests.mapping.factories import make_observation, make_two_room_grid

FLOOR_PLAN = FloorPlan(make_two_room_grid())


def find_position(start, end, sigma=0.3, floor_plan=FLOOR_PLAN, is_standing=False):
    offset = np.subtract(end, start)
    distance = np.linalg.norm(offset)
    return floor_plan.find_visible_position(
        RangeBearingEstimate(
            np.array(start), offset / distance, distance, sigma, "size", is_standing
        )
    )


def test_unoccluded_estimate_is_unchanged():
    assert find_position((1, 2), (4, 3)).point == pytest.approx([4, 3])


def test_small_overshoot_is_clamped_to_near_side_of_wall():
    assert 4.8 < find_position((2, 1.8), (5.3, 1.8)).point[0] < 4.95


@pytest.mark.parametrize("end", [(7, 1.8), (2, 7), (-3, 1.8)])
def test_estimate_far_behind_wall_is_rejected(end):
    assert find_position((2, 1.8), end) is None


def test_estimate_through_doorway_is_accepted():
    assert find_position((3, 0.6), (7, 0.6)).point == pytest.approx([7, 0.6])


def test_position_on_or_behind_furniture_is_accepted():
    position = find_position((9, 3.5), (5.6, 3.5))
    assert position.point == pytest.approx([5.6, 3.5])
    assert position.access_point == pytest.approx([6.65, 3.5], abs=0.1)
    assert find_position((8, 4.4), (5.4, 1.6), sigma=0.1).point == pytest.approx([5.4, 1.6])


@given(st.floats(0.5, 4.5), st.floats(2, 4.5), st.floats(4, 5.3), st.floats(2.6, 4.5))
def test_area_does_not_cross_wall(x0, y0, x, y):
    if np.hypot(x - x0, y - y0) > 1 and (position := find_position((x0, y0), (x, y))):
        observation = make_observation(
            *position.point,
            access_x=position.access_point[0],
            access_y=position.access_point[1],
            sigma=0.9,
        )
        (area,) = extract_areas([observation], FLOOR_PLAN, AreaSettings()).areas
        assert max(x for x, _ in area.polygon) < 5


def test_area_on_furniture_does_not_cross_wall():
    observation = make_observation(5.3, 3.5, access_x=6.7)
    (area,) = extract_areas([observation], FLOOR_PLAN, AreaSettings()).areas
    assert area.compute_signed_distance(5.3, 3.5) < 0
    assert min(x for x, _ in area.polygon) > 5


def make_lidar_grid(left, width, depth, degrees):
    """An 8 by 6 m room with furniture at the wall y = 6, which hides the wall behind it."""
    rows, columns = np.mgrid[:280, :280]
    grid = OccupancyGrid(np.full((280, 280), -1, np.int8), 0.05, (-3, -4, 0))
    rotation = Rotation.from_euler("z", degrees, degrees=True).as_matrix()[:2, :2]
    points = grid.to_world(np.column_stack([columns.ravel(), rows.ravel()]))
    x, y = ((points - (4, 3)) @ rotation + (4, 3)).T.reshape(2, 280, 280)
    is_furniture = (x > left) & (x < left + width) & (y > 6 - depth)
    is_free = (x > 0) & (x < 8) & (y > 0) & (y < 6) & ~is_furniture
    grid.cells[ndimage.binary_dilation(is_free, np.ones((3, 3)))] = 100
    grid.cells[is_free] = 0
    return grid, lambda point: rotation @ np.subtract(point, (4, 3)) + (4, 3)


@pytest.mark.parametrize("degrees", [0, 25])
@pytest.mark.parametrize(
    ("left", "width", "depth"),
    [(3, 2, 0.9), (2.5, 3, 0.9), (3.2, 1.6, 2), (-1, 2.6, 2)],
    ids=["sofa", "long sofa", "bed", "bed in corner"],
)
def test_person_stays_on_furniture_against_wall(left, width, depth, degrees):
    grid, rotate_point = make_lidar_grid(left, width, depth, degrees)
    floor_plan, x = FloorPlan(grid), max(left + width / 2, 0.8)
    start, end = rotate_point((x, 2.6)), rotate_point((x, 6 - 0.45 * depth))
    assert find_position(start, end, floor_plan=floor_plan).point == pytest.approx(end, abs=0.03)
    assert floor_plan.cell_types.get_values(rotate_point((7, 6.5))) == OUTSIDE


def test_thin_diagonal_wall_occludes_rays():
    floor_plan = FloorPlan(OccupancyGrid(100 * np.eye(100, dtype=np.int8), 0.05, (0, 0, 0)))
    assert all(
        find_position((4, y), (1, y + 3), 0.1, floor_plan) is None for y in np.linspace(1, 1.1, 20)
    )


def test_finer_grid_gives_same_cell_types():
    fine_grid = OccupancyGrid(make_two_room_grid().cells.repeat(5, 0).repeat(5, 1), 0.01, (0, 0, 0))
    assert np.array_equal(FloorPlan(fine_grid).cell_types.cells, FLOOR_PLAN.cell_types.cells)
    assert FloorPlan(fine_grid).cell_types.origin == pytest.approx(FLOOR_PLAN.cell_types.origin)


def test_grid_without_free_cells_raises():
    with pytest.raises(HomeactError, match="no free cells"):
        FloorPlan(replace(make_two_room_grid(), cells=np.full((9, 9), 100, np.int8)))


def test_real_map_cells_are_classified(real_data):
    floor_plan = FloorPlan(read_occupancy_grid(real_data / "formats/house_map/map.yaml"))
    sofa_position = find_position((3, -1.8), (-0.35, -1.8), floor_plan=floor_plan)
    assert sofa_position.point == pytest.approx([-0.35, -1.8])
    bed, sofa, partition, chair_leg = (-6.2, 2.0), (-0.35, -1.8), (-6.2, -1.5), (5.85, 1.85)
    kinds = floor_plan.cell_types.get_values(np.array([bed, sofa, partition, chair_leg]))
    assert kinds.tolist() == [FURNITURE, FURNITURE, WALL, FLOOR]
