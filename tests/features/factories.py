"""Random windows with every array and every kind of missing value."""

import numpy as np

from homeact.structures.skeleton import load_skeleton
from homeact.structures.windows import Windows


def make_random_windows(skeleton_name="coco17", step_count=8):
    """Return 6 windows: complete, with gaps, empty, 2D, from a 3D sensor, and without an arm."""
    rng, skeleton = np.random.default_rng(0), load_skeleton(skeleton_name)

    def generate(*shape):
        return rng.random((6, *shape), np.float32)

    objects = np.sort(100 * generate(6, 16, 6))
    objects[..., 0], objects[..., 1] = rng.integers(55, 65, (6, 6, 16)), generate(6, 16)
    objects[:, :, 9:] = np.nan
    windows = Windows(
        seconds=generate(),
        image_size=100 + generate(2),
        skeleton=skeleton,
        keypoints=generate(step_count, len(skeleton.joints), 4) * np.float32([100, 100, 100, 1]),
        boxes=np.sort(100 * generate(step_count, 4)),
        objects=objects,
        appearance={"encoder": generate(3, 2, 5).astype(np.float16)},
        channels=generate(step_count, 3),
        thumbnails=rng.integers(256, size=(6, 4, 4, 3), dtype=np.uint8),
        channel_bands=generate(3, 18),
        joint_bands=generate(len(skeleton.joints), 18),
    )
    for array in (windows.keypoints, windows.boxes, windows.channels):
        array[1, ::3] = np.nan
    windows.appearance["encoder"][1, :, 1] = np.nan
    for array in windows.arrays.values():
        if array.dtype.kind == "f":
            array[2] = np.nan
    windows.keypoints[3, ..., 2] = np.nan
    windows.image_size[4] = np.nan
    arm = skeleton.find_joints("right_elbow", "right_wrist")
    windows.keypoints[5, :, arm] = windows.joint_bands[5, arm] = np.nan
    return windows
