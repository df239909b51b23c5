from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from homeact.errors import HomeactError
from homeact.mapping.geometry.calibration import load_intrinsics, parse_camera_info

FOCAL_LENGTH = 620.0
CAMERA_MATRIX = [FOCAL_LENGTH, 0, 640, 0, FOCAL_LENGTH, 360, 0, 0, 1]
COEFFICIENTS = [0.03, -0.01, 0.0, 0.0]
ANGLE = 0.8
PINHOLE_RADIUS = np.tan(ANGLE)
FISHEYE_RADIUS = ANGLE * (1 + 0.03 * ANGLE**2 - 0.01 * ANGLE**4)
PLUMB_BOB_RADIUS = PINHOLE_RADIUS * (1 + 0.03 * PINHOLE_RADIUS**2 - 0.01 * PINHOLE_RADIUS**4)


def read_calibration(model_fields, coefficients):
    content = {
        "image_width": 1280,
        "image_height": 720,
        "camera_matrix": {"data": CAMERA_MATRIX},
        "distortion_coefficients": {"data": coefficients},
    }
    Path("camera.yaml").write_text(yaml.safe_dump(content | model_fields))
    return load_intrinsics("camera.yaml", None, (1280, 720))


def read_camera_info(model, coefficients, topic="image_raw"):
    projection = np.column_stack([np.reshape(CAMERA_MATRIX, (3, 3)), np.zeros(3)]).ravel()
    info = SimpleNamespace(
        k=CAMERA_MATRIX,
        p=projection,
        d=coefficients,
        distortion_model=model,
        width=1280,
        height=720,
        roi=SimpleNamespace(width=0, height=0),
    )
    return parse_camera_info(info, topic, "camera_info")


def compute_angle(intrinsics, normalized_radius):
    return np.arctan(
        intrinsics.unproject_pixels(np.array([[640 + FOCAL_LENGTH * normalized_radius, 360]]))[0, 0]
    )


@pytest.mark.parametrize(
    ("model_fields", "coefficients", "radius"),
    [
        ({"camera_model": "fisheye"}, COEFFICIENTS, FISHEYE_RADIUS),
        ({"distortion_model": "fisheye"}, COEFFICIENTS, FISHEYE_RADIUS),
        (
            {"camera_model": "pinhole", "distortion_model": "equidistant"},
            COEFFICIENTS,
            FISHEYE_RADIUS,
        ),
        ({"model_type": "KANNALA_BRANDT"}, COEFFICIENTS, FISHEYE_RADIUS),
        ({"fisheye_model": 1}, COEFFICIENTS, FISHEYE_RADIUS),
        ({"distortion_model": "equidistant"}, [*COEFFICIENTS, 0], FISHEYE_RADIUS),
        ({"distortion_model": "equidistant"}, [0] * 4, ANGLE),
        ({"distortion_model": "plumb_bob"}, COEFFICIENTS, PLUMB_BOB_RADIUS),
        ({"fisheye_model": 0}, COEFFICIENTS, PLUMB_BOB_RADIUS),
        ({}, [*COEFFICIENTS, 0], PLUMB_BOB_RADIUS),
        ({}, COEFFICIENTS + [0] * 4, PLUMB_BOB_RADIUS),
        ({}, [0] * 4, PINHOLE_RADIUS),
    ],
)
def test_calibration_file_recovers_ray_angle(model_fields, coefficients, radius):
    intrinsics = read_calibration(model_fields, coefficients)
    assert compute_angle(intrinsics, radius) == pytest.approx(ANGLE, abs=1e-4)


@pytest.mark.parametrize(
    ("model_fields", "coefficients", "message"),
    [
        ({}, COEFFICIENTS, "4 distortion coefficients but no distortion_model"),
        ({"camera_model": "pinhole"}, COEFFICIENTS, "no distortion_model"),
        ({"camera_model": "omni", "distortion_model": "plumb_bob"}, COEFFICIENTS, "omni"),
        (
            {"camera_model": "fisheye", "distortion_model": "plumb_bob"},
            COEFFICIENTS,
            "contradictory",
        ),
        ({"distortion_model": "double_sphere"}, [0] * 4, "double_sphere"),
        ({"camera_model": "fisheye"}, [0.1] * 5, "requires 4 coefficients, not 5"),
    ],
)
def test_ambiguous_or_unknown_lens_model_raises(model_fields, coefficients, message):
    with pytest.raises(HomeactError, match=message):
        read_calibration(model_fields, coefficients)


@pytest.mark.parametrize(
    ("model", "coefficients", "topic", "radius"),
    [
        ("equidistant", [0] * 4, "image_raw", ANGLE),
        ("equidistant", COEFFICIENTS, "image_rect_color", PINHOLE_RADIUS),
        ("", [], "image_raw", PINHOLE_RADIUS),
    ],
)
def test_camera_info_recovers_ray_angle(model, coefficients, topic, radius):
    assert compute_angle(read_camera_info(model, coefficients, topic), radius) == pytest.approx(
        ANGLE
    )
