"""Conversion of Kinect skeleton sequences to Recordings."""

import numpy as np

from homeact.io.keypoints.ntu import KINECT_AXIS_SIGNS, KINECT_RATE_HZ
from homeact.structures.recording import People, Recording
from homeact.structures.skeleton import load_skeleton


def build_kinect_recording(
    skeleton_name: str, keypoints: np.ndarray, confidence: np.ndarray | None = None
) -> Recording:
    """Build a Recording of one person at `KINECT_RATE_HZ`.

    Args:
        skeleton_name: The name of a built-in skeleton.
        keypoints: (frames, joints, 3) in meters, with y down. A joint at the origin is missing.
        confidence: (frames, joints) from 0 to 1, if available.
    """
    keypoints = np.where((keypoints == 0).all(axis=-1, keepdims=True), np.nan, keypoints)
    times = np.arange(len(keypoints)) / KINECT_RATE_HZ
    people = People.single(load_skeleton(skeleton_name), times, keypoints, confidence)
    return Recording(len(times) / KINECT_RATE_HZ, people=people)


def convert_kinect_sdk_keypoints(keypoints: np.ndarray) -> Recording:
    """Build a Recording from `keypoints` (frames, 20, 3) in the Kinect SDK's axes, in meters."""
    return build_kinect_recording("kinect20", keypoints.reshape(-1, 20, 3) * KINECT_AXIS_SIGNS)
