from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact import HomeactError
from homeact.mapping.geometry.calibration import load_intrinsics
from homeact.mapping.geometry.camera import CameraIntrinsics, compute_point_cloud
from homeact.mapping.geometry.localization import localize_person
from homeact.simulation.actions import HANGING
from homeact.simulation.body import Posture, compute_landmarks
from homeact.simulation.scene import Scene
from tests.mapping.factories import (
    ADULT,
    INTRINSICS,
    READER_POSITION,
    VIEWPOINT,
    make_camera,
    make_scene,
    simulate_noise_free,
)


def localize_scene(scene, camera=None, viewpoint=VIEWPOINT):
    people = simulate_noise_free(scene, viewpoint).people
    pose = people.keypoints[0], people.confidence[0], people.boxes[0]
    return localize_person(camera or make_camera(viewpoint), people.skeleton, *pose)


def compute_error(estimate):
    return np.linalg.norm(estimate.point - READER_POSITION)


@pytest.mark.parametrize(
    ("action", "seat", "method", "meters"),
    [
        ("reading", "standing", "floor", 0.1),
        ("reading", "chair", "floor", 0.45),
        ("using_laptop", "table", "size", 0.3),
        ("lying_on_bed", "", "size", 0.4),
        ("lying_on_sofa", "", "size", 0.5),
    ],
)
@given(yaw=st.floats(-180, 180), seed=st.integers(0, 100))
def test_hips_are_localized_at_any_body_yaw(action, seat, method, meters, yaw, seed):
    estimate = localize_scene(make_scene(action, seat, *READER_POSITION, yaw, seed))
    assert estimate.method == method
    assert compute_error(estimate) < min(meters, 2 * estimate.sigma)


def test_ground_plane_localizes_child():
    child = replace(ADULT, stature=1.15)
    assert (
        compute_error(
            localize_scene(make_scene("reading", "standing", *READER_POSITION, person=child))
        )
        < 0.1
    )


def test_ceiling_camera_localizes_person():
    viewpoint = replace(VIEWPOINT, position=np.array([2.5, 3.0, 2.9]), pitch=70)
    assert (
        compute_error(
            localize_scene(make_scene("reading", "standing", *READER_POSITION), viewpoint=viewpoint)
        )
        < 0.15
    )


@pytest.mark.parametrize("apparent_scale", [1.0, 0.6])
def test_hips_of_lying_person_are_not_under_floor(apparent_scale):
    posture = Posture(HANGING, HANGING, hip_height=0.12, recline=90)
    body = compute_landmarks(posture, replace(ADULT, stature=1.7 * apparent_scale), 1)
    people = simulate_noise_free(Scene(np.zeros(1), body, ()).transform(2, 5.3, 0)).people
    confidences = people.confidence[0].copy()
    confidences[27:] = 0  # the feet
    detection = people.keypoints[0], confidences, people.boxes[0]
    estimate = localize_person(make_camera(VIEWPOINT), people.skeleton, *detection)
    assert abs(estimate.distance - 4.5) < min(0.5, 2 * estimate.sigma)
    assert estimate.distance <= estimate.max_distance < 4.7


def test_biased_relative_depth_does_not_move_standing_person():
    viewpoint = replace(VIEWPOINT, position=np.array([2.0, 0.8, 2.4]), pitch=28)
    scene = make_scene("reading", "standing", *READER_POSITION, person=replace(ADULT, stature=1.55))
    people = simulate_noise_free(scene, viewpoint).people
    detection = people.keypoints[0] * (1, 1, 1.7), people.confidence[0], people.boxes[0]
    assert compute_error(localize_person(make_camera(viewpoint), people.skeleton, *detection)) < 0.1


@pytest.mark.parametrize(
    ("distortion", "is_invertible"), [((-0.35, 0.14, 0, 0, 0), True), ((-0.4, 0, 0, 0, 0), False)]
)
def test_wide_lens_pixels_are_unprojected_exactly_or_skipped(distortion, is_invertible):
    intrinsics = replace(CameraIntrinsics.from_focal_length((640, 480), 300), distortion=distortion)
    pixels = np.mgrid[:641:20, :481:20].reshape(2, -1).T
    points = intrinsics.unproject_pixels(pixels)
    is_finite, zeros = np.isfinite(points[:, 0]), np.zeros(3)
    lens = intrinsics.matrix, np.array(distortion, float)
    projected, _ = cv2.projectPoints(points[is_finite], zeros, zeros, *lens)
    assert projected[:, 0] == pytest.approx(pixels[is_finite], abs=0.1)
    assert is_finite.all() == is_invertible
    assert is_finite[np.linalg.norm(pixels - (320, 240), axis=1) < 170].all()


def make_depth_camera(meters):
    camera = make_camera(VIEWPOINT)
    depths = np.full((240, 320), meters)
    return replace(
        camera, get_point_cloud=partial(compute_point_cloud, depths, INTRINSICS, camera.pose)
    )


def test_depth_localizes_child_with_occluded_feet():
    scene = make_scene(
        "using_laptop", "table", *READER_POSITION, person=replace(ADULT, stature=1.3)
    )
    size_estimate, depth_estimate = (
        localize_scene(scene),
        localize_scene(scene, make_depth_camera(2.9)),
    )
    assert depth_estimate.method == "depth"
    assert compute_error(depth_estimate) < 0.15 < 0.4 < compute_error(size_estimate)
    assert depth_estimate.sigma < size_estimate.sigma


@pytest.mark.parametrize("meters", [np.nan, 0.5, 9.0])
def test_implausible_depth_is_ignored(meters):
    assert (
        localize_scene(
            make_scene("reading", "standing", *READER_POSITION), make_depth_camera(meters)
        ).method
        == "floor"
    )


def test_box_without_keypoints_has_larger_sigma():
    people = simulate_noise_free(make_scene("reading", "standing", *READER_POSITION)).people
    detection = people.keypoints[0] * np.nan, people.confidence[0] * np.nan, people.boxes[0]
    estimate = localize_person(make_camera(VIEWPOINT), people.skeleton, *detection)
    assert 0.1 < compute_error(estimate) < estimate.sigma


@pytest.mark.parametrize(
    ("module", "model", "distortion"),
    [(cv2, "plumb_bob", (-0.2, 0.05, 0, 0, 0)), (cv2.fisheye, "equidistant", (0.1, 0, 0, 0))],
)
def test_unprojection_inverts_distortion(module, model, distortion):
    point, zeros = np.array([[[0.5, -0.3, 1.0]]]), np.zeros(3)
    pixel, _ = module.projectPoints(
        point, zeros, zeros, INTRINSICS.matrix, np.array(distortion, float)
    )
    intrinsics = CameraIntrinsics(INTRINSICS.size, INTRINSICS.matrix, distortion, model)
    assert intrinsics.unproject_pixels(pixel[0]) == pytest.approx(point[0], abs=1e-3)


def test_calibration_scales_but_rejects_other_aspect_ratio(tmp_path):
    (path := tmp_path / "camera.yaml").write_text(
        "image_width: 640\nimage_height: 480\n"
        "camera_matrix: {rows: 3, cols: 3, data: [500., 0, 320, 0, 500, 240, 0, 0, 1]}\n"
        "distortion_coefficients: {rows: 1, cols: 5, data: [0, 0, 0, 0, 0]}\n"
    )
    intrinsics = load_intrinsics(path, None, (320, 240))
    assert intrinsics.unproject_pixels(np.array([[285, 120]])).tolist() == [[0.5, 0, 1]]
    with pytest.raises(HomeactError, match="640×480"):
        load_intrinsics(path, None, (640, 360))
