"""Reader of the `.skeleton` files of NTU RGB+D, which hold Kinect v2 bodies."""

from pathlib import Path

import numpy as np

from homeact.errors import HomeactError
from homeact.io.keypoints.raw_keypoints import RawKeypoints, make_frame_metadata
from homeact.io.limits import MAX_MARKUP_MB, check_file_size
from homeact.structures.skeleton import load_skeleton

KINECT_RATE_HZ = 30
KINECT_AXIS_SIGNS = (-1, -1, 1)
"""The Kinect SDK's x points to the camera's left and its y up: a rotation by 180° about z."""

JOINT_COUNT = 25
JOINT_VALUE_COUNT = 12  # x, y, z, depth pixel, color pixel, quaternion, tracking state


def read_ntu_skeleton(path: Path) -> RawKeypoints:
    """Read every body in `path`, in meters and with y down. An untracked joint is missing."""
    check_file_size(path, MAX_MARKUP_MB)
    lines = (line.split() for line in path.read_text("utf-8-sig").splitlines() if line.strip())
    frame_indices, body_ids, bodies = [], [], []
    try:
        for frame_index in range(int(next(lines)[0])):
            if not (body_count := int(next(lines)[0])):  # an empty frame counts as sampled
                frame_indices.append(frame_index)
                body_ids.append("")
                bodies.append(np.zeros((JOINT_COUNT, JOINT_VALUE_COUNT), np.float32))
            for _ in range(body_count):
                frame_indices.append(frame_index)
                body_ids.append(next(lines)[0])  # as text, since it has 17 digits
                joints = [next(lines) for _ in range(int(next(lines)[0]))]
                bodies.append(np.array(joints, np.float32).reshape(JOINT_COUNT, JOINT_VALUE_COUNT))
    except StopIteration as error:
        raise HomeactError("the file is truncated: it has fewer frames than it declares") from error
    values = np.array(bodies, np.float32).reshape(-1, JOINT_COUNT, JOINT_VALUE_COUNT)
    points = np.where(values[..., -1:] > 0, values[..., :3] * KINECT_AXIS_SIGNS, np.nan)
    track_ids = np.unique(body_ids, return_inverse=True)[1]
    return RawKeypoints(
        make_frame_metadata(frame_indices).assign(track=track_ids),
        points,
        joint_names=load_skeleton("kinect25").joints,
        rate_hz=KINECT_RATE_HZ,
    )
