"""Pairing of depth images with color images by header stamp."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from homeact.errors import HomeactError
from homeact.io.ros.bag import get_frame_id, get_stamp
from homeact.io.ros.images import decode_depth
from homeact.mapping.geometry.camera import CameraIntrinsics, compute_point_cloud
from homeact.mapping.geometry.camera_pose import CameraPoseProvider

DEPTH_TOLERANCE_SECONDS = 0.1


def find_nearest_depth(messages: Iterable[Any], stamp: float) -> Any:
    """Return the one of `messages` nearest to `stamp` seconds, or None if beyond the tolerance."""
    nearest = min(messages, key=lambda message: abs(get_stamp(message) - stamp), default=None)
    if nearest is None or abs(get_stamp(nearest) - stamp) > DEPTH_TOLERANCE_SECONDS:
        return None
    return nearest


class DepthSynchronizer:
    """Matches increasing stamps to a stream of depth `messages`, buffering two at a time."""

    def __init__(self, messages: Iterator[Any]) -> None:
        self._messages = messages
        self._buffer = list(islice(messages, 2))

    def find_depth(self, stamp: float) -> Any:
        """Advance the stream to `stamp` seconds, and return the matching message or None."""
        while len(self._buffer) == 2 and get_stamp(self._buffer[1]) < stamp:
            self._buffer = [self._buffer[1], *islice(self._messages, 1)]
        return find_nearest_depth(self._buffer, stamp)


def decode_point_cloud(
    message: Any,
    depth_intrinsics: CameraIntrinsics | None,
    color_intrinsics: CameraIntrinsics,
    color_frame: str,
    pose_provider: CameraPoseProvider,
    stamp: float,
) -> np.ndarray:
    """Convert a depth image to (n, 3) points in the map frame, in meters.

    Args:
        message: The raw or compressed depth image.
        depth_intrinsics: The depth camera's calibration. Optional for depth in `color_frame`.
        color_intrinsics: The color camera's calibration.
        color_frame: The frame id of the color images.
        pose_provider: Resolves the depth camera's pose.
        stamp: The color image's time, in seconds.

    Raises:
        HomeactError: If the image, its calibration or its pose is invalid or missing.
    """
    depth, intrinsics = decode_calibrated_depth(
        message, depth_intrinsics, color_intrinsics, color_frame
    )
    pose = pose_provider.lookup_depth_pose(get_frame_id(message), color_frame, stamp)
    return compute_point_cloud(depth, intrinsics, pose)


def decode_calibrated_depth(
    message: Any,
    depth_intrinsics: CameraIntrinsics | None,
    color_intrinsics: CameraIntrinsics,
    color_frame: str,
) -> tuple[np.ndarray, CameraIntrinsics]:
    """Return the (height, width) depth in meters, and the intrinsics at that size.

    Args:
        message: The raw or compressed depth image.
        depth_intrinsics: The depth camera's calibration. Optional for depth in `color_frame`.
        color_intrinsics: The color camera's calibration.
        color_frame: The frame id of the color images.
    """
    if depth_intrinsics is None and get_frame_id(message) != color_frame:
        raise HomeactError(
            f"it is in the frame {get_frame_id(message)}, not {color_frame}, and has no camera_info"
        )
    depth = decode_depth(message)
    return depth, (depth_intrinsics or color_intrinsics).scale_to(depth.shape[::-1])
