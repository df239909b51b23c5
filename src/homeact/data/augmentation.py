"""Window augmentation. Time is never reversed, because the order of events defines an action."""

from dataclasses import replace

import numpy as np

from homeact.features.missing_values import nanmean
from homeact.structures.rotation import make_rotation_matrix
from homeact.structures.windows import Windows

AUGMENTED_ARRAYS = ("keypoints", "boxes", "objects", "thumbnails")
MAX_YAW_RADIANS = 0.35
MAX_TILT_RADIANS = 0.15
MAX_SCALE_JITTER = 0.1
MIN_CROP_FRACTION = 0.7
MAX_LOG_WARP_EXPONENT = 0.3
DROPOUT_RATES = {"keypoints": 0.01, "objects": 0.15}


def augment_windows(windows: Windows, variant_index: int, rng: np.random.Generator) -> Windows:
    """Return one augmented variant of a batch.

    Args:
        windows: The batch, which is not modified.
        variant_index: 0 is the identity, and odd values flip horizontally. Values from 2 also
            apply a random viewpoint, time warp and detection dropout.
        rng: The source of the random parameters.
    """
    if variant_index % 2:
        windows = flip_horizontal(windows)
    if variant_index < 2:
        return windows
    return drop_detections(change_speed(change_viewpoint(windows, rng), rng), rng)


def flip_horizontal(windows: Windows) -> Windows:
    """Return `windows` with x coordinates mirrored, and left and right joints swapped."""
    width = np.nan_to_num(windows.image_size[:, 0])[:, None, None]
    arrays = windows.arrays
    if windows.keypoints is not None and windows.skeleton is not None:
        flip_indices = windows.skeleton.flip_indices
        # Without left and right joint pairs, a mirrored pose is anatomically impossible.
        if flip_indices == sorted(flip_indices):
            return windows
        arrays["keypoints"] = windows.keypoints[:, :, flip_indices]
        arrays["keypoints"][..., 0] = width - arrays["keypoints"][..., 0]
    if windows.boxes is not None:
        arrays["boxes"] = windows.boxes.copy()
        arrays["boxes"][..., [0, 2]] = width - windows.boxes[..., [2, 0]]
    if windows.objects is not None:
        arrays["objects"] = windows.objects.copy()
        arrays["objects"][..., [2, 4]] = width[..., None] - windows.objects[..., [4, 2]]
    if windows.thumbnails is not None:
        arrays["thumbnails"] = windows.thumbnails[:, :, ::-1]
    return windows.replace_arrays(arrays)


def change_viewpoint(windows: Windows, rng: np.random.Generator) -> Windows:
    """Rotate and scale the keypoints of each of `windows` about their centroid, using `rng`."""
    if windows.keypoints is None:
        return windows
    window_count = len(windows)
    max_angles = np.array([MAX_TILT_RADIANS, MAX_YAW_RADIANS, MAX_TILT_RADIANS])
    pitch, yaw, roll = rng.uniform(-1, 1, (3, window_count)) * max_angles[:, None]
    scale = rng.uniform(1 - MAX_SCALE_JITTER, 1 + MAX_SCALE_JITTER, (window_count, 1, 3))
    rotation = (
        make_rotation_matrix(0, pitch)
        @ make_rotation_matrix(1, yaw)
        @ make_rotation_matrix(2, roll)
    )
    transform = rotation * scale.astype(np.float32)
    points = windows.keypoints[..., :3]
    centroid = nanmean(points, axis=(1, 2))[:, None, None]
    transformed = np.nan_to_num(points - centroid) @ transform[:, None] + centroid
    keypoints = windows.keypoints.copy()
    keypoints[..., :3] = np.where(np.isnan(points), np.nan, transformed)
    return replace(windows, keypoints=keypoints)


def change_speed(windows: Windows, rng: np.random.Generator) -> Windows:
    """Resample a temporal crop of each of `windows` with a power-law time warp, using `rng`."""
    if windows.keypoints is None:
        return windows
    window_count, step_count = windows.keypoints.shape[:2]
    crop_fraction = rng.uniform(MIN_CROP_FRACTION, 1, (window_count, 1))
    log_exponent = rng.uniform(-MAX_LOG_WARP_EXPONENT, MAX_LOG_WARP_EXPONENT, (window_count, 1))
    warp = np.linspace(0, 1, step_count) ** np.exp(log_exponent)
    positions = (rng.uniform(0, 1 - crop_fraction) + crop_fraction * warp) * (step_count - 1)
    lower_steps = positions.astype(int).clip(max=step_count - 2)
    window_indices = np.arange(window_count)[:, None]
    lower = windows.keypoints[window_indices, lower_steps]
    upper = windows.keypoints[window_indices, lower_steps + 1]
    weight = (positions - lower_steps).astype(np.float32)[..., None, None]
    return replace(windows, keypoints=lower + weight * (upper - lower))


def drop_detections(windows: Windows, rng: np.random.Generator) -> Windows:
    """Simulate missed detections: set joints and objects of `windows` to NaN, using `rng`."""
    arrays = windows.arrays
    for name, rate in DROPOUT_RATES.items():
        if name in arrays:
            is_dropped = rng.random((*arrays[name].shape[:3], 1)) < rate
            arrays[name] = np.where(is_dropped, np.nan, arrays[name])
    return windows.replace_arrays(arrays)
