from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from homeact import HomeactError
from homeact.io.ros.occupancy_grid import OccupancyGrid, read_occupancy_grid, write_occupancy_grid


def write_map_files(pixels, name="map.png", **overrides):
    Image.fromarray(pixels).save(name)
    content = {"image": name, "resolution": 0.5, "origin": [1, 2, 0], "negate": 0}
    content |= {"occupied_thresh": 0.65, "free_thresh": 0.196} | overrides
    Path("map.yaml").write_text(yaml.safe_dump({k: v for k, v in content.items() if v is not None}))
    return Path("map.yaml")


@pytest.mark.parametrize(
    ("gray_levels", "overrides", "cells"),
    [
        ([254, 205, 0], {}, [0, -1, 100]),
        ([254, 205, 0], {"free_thresh": 0.25}, [0, -1, 100]),
        ([1, 50, 255], {"negate": 1}, [0, -1, 100]),
        ([1, 50, 255], {"negate": True, "mode": "Trinary"}, [0, -1, 100]),
        (
            [255, 153, 0],
            {"mode": "scale", "free_thresh": 0.2, "occupied_thresh": 0.6},
            [0, 50, 100],
        ),
        ([0, 40, 100, 101, 255], {"mode": "raw"}, [0, 40, 100, -1, -1]),
    ],
)
def test_mode_and_negate_determine_occupancy(gray_levels, overrides, cells):
    assert read_occupancy_grid(
        write_map_files(np.array([gray_levels], np.uint8), **overrides)
    ).cells.tolist() == [cells]


def test_transparent_cells_are_unknown():
    pixels = np.array([[[255, 255], [255, 0]]], np.uint8)
    assert read_occupancy_grid(write_map_files(pixels, mode="scale")).cells.tolist() == [[0, -1]]


def test_16_bit_image_is_read():
    pixels = np.array([[65535, 205 * 257, 300]], np.uint16)
    assert read_occupancy_grid(write_map_files(pixels, "map.pgm")).cells.tolist() == [[0, -1, 100]]


def test_origin_yaw_rotates_grid():
    grid = read_occupancy_grid(
        write_map_files(np.array([[0, 255], [255, 255]], np.uint8), origin=[1, 2, np.pi / 2])
    )
    assert grid.get_values(np.array([[0.25, 2.25], [0.75, 2.25], [1.25, 2.25]])).tolist() == [
        100,
        0,
        -1,
    ]


@given(st.floats(-7, 7), st.floats(-50, 50), st.floats(-50, 50))
def test_grid_and_world_coordinates_round_trip(yaw, x, y):
    grid = OccupancyGrid(np.zeros((1, 1), np.int8), 0.05, (3, -4, yaw))
    assert grid.to_world(grid.to_grid(np.array([x, y]))) == pytest.approx([x, y], abs=1e-9)


@pytest.mark.parametrize("cells", [[[0, -1], [100, 0]], [list(range(101))]])
def test_written_grid_round_trips(cells):
    write_occupancy_grid(
        Path("out.yaml"), OccupancyGrid(np.array(cells, np.int8), 0.05, (1, 2, 0.3))
    )
    grid = read_occupancy_grid(Path("out.yaml"))
    assert (grid.cells.tolist(), grid.origin) == (cells, (1, 2, 0.3))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"resolution": None}, "has no resolution"),
        ({"resolution": 0}, "resolution from"),
        ({"origin": [1, 2]}, r"origin \[x, y, yaw\]"),
        ({"image": "missing.pgm"}, "missing.pgm"),
        ({"mode": "scaled"}, "Did you mean scale"),
        ({"negate": [1]}, "negate 0 or 1"),
        ({"free_thresh": 0.9}, "below occupied_thresh"),
    ],
)
def test_invalid_metadata_raises(overrides, message):
    with pytest.raises(HomeactError, match=message):
        read_occupancy_grid(write_map_files(np.zeros((2, 2), np.uint8), **overrides))
