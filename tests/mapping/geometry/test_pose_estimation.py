import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact import HomeactError
from homeact.mapping.geometry.pose_estimation import estimate_camera_pose
from homeact.simulation.sensor_model import PinholeCamera
from tests.mapping.factories import INTRINSICS, VIEWPOINT, make_camera

PIXELS = np.array([(100, 450), (560, 460), (480, 330), (190, 320), (320, 400)])


def make_floor_points(viewpoint):
    rays = make_camera(viewpoint).compute_rays(PIXELS)
    positions = viewpoint.position - rays * viewpoint.position[2] / rays[:, 2:]
    return np.hstack([PIXELS, positions[:, :2]])


@given(st.floats(-50, 50), st.floats(0.8, 3), st.floats(5, 60), st.floats(-170, 170))
def test_pose_is_recovered_from_four_points(x, z, pitch, yaw):
    viewpoint = PinholeCamera(np.array([x, 1.0, z]), yaw, pitch, 500)
    estimate = estimate_camera_pose(make_floor_points(viewpoint)[:4], INTRINSICS)
    assert estimate.pose == pytest.approx((x, 1, z, 0, *np.radians([pitch, yaw])), abs=2e-3)
    assert estimate.residual_pixels < 0.1


def test_residual_reflects_pixel_error():
    points = make_floor_points(VIEWPOINT)
    points[4, 0] += 10
    assert 2 < estimate_camera_pose(points, INTRINSICS).residual_pixels < 10 / np.sqrt(5)


POINTS = make_floor_points(VIEWPOINT)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (POINTS[:3], "at least 4"),
        (POINTS[[0, 1, 2, 2]], "distinct"),
        ([[1, 2, 3], [1]], "at least 4"),
        (POINTS * (2, 2, 1, 1), "outside the calibrated 640×480"),
        (POINTS * (1, 1, 1, 0), "collinear"),
        (POINTS[:, [0, 1, 3, 2]], "mirrored"),
        (np.hstack([PIXELS, POINTS[[1, 0, 2, 3, 4], 2:]]), "No camera pose fits"),
    ],
)
def test_invalid_floor_points_raise(points, message):
    with pytest.raises(HomeactError, match=message):
        estimate_camera_pose(points, INTRINSICS)
