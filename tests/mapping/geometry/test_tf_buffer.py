import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact import HomeactError
from homeact.mapping.geometry.tf_buffer import TfBuffer, TransformLookupError


def make_planar_pose(x, yaw=0.0, sign=1):
    return [x, 0, 0, 0, 0, sign * np.sin(yaw / 2), sign * np.cos(yaw / 2)]


@given(st.permutations(range(6)))
def test_lookup_is_independent_of_arrival_order(order):
    buffer = TfBuffer(max_gap_seconds=2)
    for second in order:
        buffer.add_transform("map", "base", second, make_planar_pose(second**2))
    assert buffer.lookup_transform("map", "base", 2.5)[0, 3] == pytest.approx(6.5)


def test_rotation_is_interpolated_along_shortest_path():
    buffer = TfBuffer(max_gap_seconds=2)
    buffer.add_transform("map", "base", 0, make_planar_pose(0, 3.0))
    buffer.add_transform("map", "base", 1, make_planar_pose(0, -3.0))
    assert buffer.lookup_transform("map", "base", 0.5)[:2, 0] == pytest.approx([-1, 0])


def test_lookup_across_branches():
    buffer = TfBuffer(max_gap_seconds=2)
    buffer.add_transform("world", "map", 0, make_planar_pose(1, np.pi / 2), static=True)
    buffer.add_transform("world", "camera", 0, make_planar_pose(3), static=True)
    assert buffer.lookup_transform("map", "camera", 99)[:3, 3] == pytest.approx([0, -2, 0])


@pytest.mark.parametrize("stamp", [-1, 5, 11])
def test_lookup_in_gap_or_out_of_range_raises(stamp):
    buffer = TfBuffer(max_gap_seconds=2)
    for second in (0, 1, 9, 10):
        buffer.add_transform("map", "base", second, make_planar_pose(second))
    buffer.add_transform("map", "base", 5, make_planar_pose(np.nan))
    with pytest.raises(TransformLookupError, match="from map to base"):
        buffer.lookup_transform("map", "base", stamp)


def test_loop_raises():
    buffer = TfBuffer(max_gap_seconds=2)
    buffer.add_transform("map", "base", 0, make_planar_pose(0))
    buffer.add_transform("base", "map", 0, make_planar_pose(0))
    with pytest.raises(HomeactError, match="loop"):
        buffer.lookup_transform("map", "base", 0)
