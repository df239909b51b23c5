from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact import config
from homeact.data.augmentation import augment_windows, flip_horizontal
from homeact.data.simulated import simulate
from homeact.data.windowing import build_windowed_dataset
from homeact.features.registry import (
    compute_features,
    compute_training_features,
    list_available_streams,
)
from homeact.structures.coco import COCO_CLASSES
from homeact.structures.rotation import make_rotation_matrix
from homeact.structures.skeleton import Skeleton
from homeact.structures.windows import WindowSettings

POSE_INPUTS = ["joints/vector", "bones/vector", "distances/vector", "arms/sequence"]


@pytest.fixture(scope="module")
def dataset():
    return build_windowed_dataset(
        simulate(homes=2, clips_per_action=1, seconds=6.0, seed=0), WindowSettings(6, 24)
    )


@pytest.fixture(scope="module")
def windows(dataset):
    return dataset.windows.source


def compute_matrix(inputs, windows):
    return np.hstack(
        [array.reshape(len(array), -1) for array in compute_features(inputs, windows).values()]
    )


@pytest.mark.parametrize(
    ("name", "size"), [("paper", 558), ("paper_pose", 216), ("paper_objects", 342)]
)
def test_paper_features_have_published_sizes(name, size, windows):
    inputs = [
        f"{stream}/vector" for stream in config.load_group_option("features", name)["streams"]
    ]
    assert compute_matrix(inputs, windows).shape == (len(windows), size)


def test_validity_filter_never_removes_a_whole_class(dataset):
    keypoints = dataset.windows.source.keypoints.copy()
    keypoints[..., 3] = 1
    first, second = (np.flatnonzero(dataset.labels == name) for name in dataset.classes[:2])
    keypoints[[*first, second[0]], 8, 4:, 3] = 0.4
    source = replace(dataset.windows.source, keypoints=keypoints)
    indices = replace(
        dataset, windows=replace(dataset.windows, source=source)
    ).get_training_indices(dataset.item_indices, True)
    assert set(range(len(source))) - set(indices) == {second[0]}


@given(scale=st.floats(0.2, 5), shift=st.floats(-300, 300))
def test_features_are_invariant_to_translation_and_scale(windows, scale, shift):
    keypoints, objects = windows.keypoints.copy(), windows.objects.copy()
    keypoints[..., :3] = keypoints[..., :3] * scale + shift
    objects[..., 2:] = objects[..., 2:] * scale + shift
    transformed = replace(windows, keypoints=keypoints, objects=objects)
    inputs = ["joints/vector", "distances/vector", "objects/vector"]
    np.testing.assert_allclose(
        compute_matrix(inputs, transformed), compute_matrix(inputs, windows), atol=5e-3
    )


@given(angle=st.floats(-3, 3))
def test_3d_features_are_invariant_to_yaw(windows, angle):
    sensor_windows = replace(windows, image_size=windows.image_size * np.nan)
    keypoints = sensor_windows.keypoints.copy()
    keypoints[..., :3] = keypoints[..., :3] @ make_rotation_matrix(1, np.array([angle]))[0]
    rotated = replace(sensor_windows, keypoints=keypoints)
    np.testing.assert_allclose(
        compute_matrix(POSE_INPUTS[:3], rotated),
        compute_matrix(POSE_INPUTS[:3], sensor_windows),
        atol=5e-3,
    )


def test_pooled_features_depend_on_temporal_order(windows):
    keypoints = np.repeat(windows.keypoints[:1, :1], 24, axis=1)
    keypoints[0, :, 0, 1] += np.arange(24)
    forward, backward = (replace(windows[:1], keypoints=k) for k in (keypoints, keypoints[:, ::-1]))
    assert (
        abs(
            compute_matrix(POSE_INPUTS[:1], forward) - compute_matrix(POSE_INPUTS[:1], backward)
        ).max()
        > 0.05
    )


def test_object_features_encode_hand_proximity(windows):
    window = windows[np.isfinite(windows.keypoints).all(axis=(1, 2, 3))][:1]
    cup = COCO_CLASSES.index("cup")

    def compute_cup_scores(box):
        objects = np.full_like(window.objects, np.nan)
        objects[:, :, 0] = [cup, 1, *box]
        return compute_matrix(["objects/vector"], replace(window, objects=objects))[
            0, 4 * cup : 4 * cup + 2
        ]

    np.testing.assert_allclose(compute_cup_scores([-1e4, -1e4, 1e4, 1e4]), [1, 1])
    np.testing.assert_allclose(compute_cup_scores([1e4, 1e4, 2e4, 2e4]), [1, 0], atol=1e-6)


def test_horizontal_flip_swaps_sides_and_is_its_own_inverse(windows):
    left, right = windows.skeleton.find_joints("left_wrist", "right_wrist")
    flipped = flip_horizontal(windows)
    np.testing.assert_allclose(
        flipped.keypoints[:, :, left, 0], 640 - windows.keypoints[:, :, right, 0]
    )
    for name, array in flip_horizontal(flipped).arrays.items():
        np.testing.assert_allclose(array, windows.arrays[name], atol=1e-3)


@pytest.mark.parametrize("joints", [1, 3, 40])
def test_default_streams_accept_arbitrary_2d_and_missing_markers(joints, windows):
    keypoints = np.random.default_rng(0).random((3, 24, joints, 4), np.float32)
    keypoints[1, :, :, 2], keypoints[2] = np.nan, np.nan
    markers = Skeleton("markers", tuple(map(str, range(joints))))
    batch = augment_windows(
        replace(windows[:3], skeleton=markers, keypoints=keypoints), 3, np.random.default_rng(0)
    )
    names = list_available_streams(
        config.load_group_option("features", "default")["streams"], batch
    )
    values = compute_matrix([f"{name}/vector" for name in names], batch)
    assert not np.isinf(values).any()
    assert joints == 1 or np.isfinite(compute_matrix(POSE_INPUTS, batch)[:2]).all()


@pytest.mark.parametrize("form", ["vector", "statistics"])
def test_training_features_differ_only_by_zeroed_rounding_noise(windows, form):
    inputs = [f"motion/{form}", f"box/{form}", f"joints/{form}"]
    features = np.hstack(list(compute_training_features(inputs, windows).values()))
    magnitudes = np.nanmax(abs(features), axis=0)
    assert not np.any((magnitudes > 0) & (magnitudes < 1e-4))
    np.testing.assert_allclose(features, compute_matrix(inputs, windows), rtol=0, atol=1e-4)
