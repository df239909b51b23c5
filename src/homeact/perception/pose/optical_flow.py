"""Moves a pose from one frame to the next by sparse Lucas-Kanade optical flow."""

from dataclasses import replace

import cv2
import numpy as np

from homeact.perception.pose.blazepose import Pose
from homeact.structures import boxes

MAX_IMAGE_SIDE = 480
WINDOW_SIZE = (16, 16)
PYRAMID_LEVELS = 3
TERMINATION = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)
MIN_VISIBILITY = 0.5
MAIN_JOINTS = np.isin(np.arange(33), [0, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28])
"""The nose and the limb joints. The many face and finger keypoints would dominate a mean."""
AXIS_JOINTS = np.array([[23, 24], [11, 12]])  # The hips and the shoulders move the ROI's axis.


def make_flow_image(rgb: np.ndarray) -> np.ndarray:
    """Return the (height, width, 3) uint8 frame `rgb` in grayscale, at most 480 pixels a side."""
    height, width = rgb.shape[:2]
    if (factor := -(-max(height, width) // MAX_IMAGE_SIDE)) > 1:
        rgb = cv2.resize(rgb, (max(width // factor, 1), max(height // factor, 1)))
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def propagate_pose(
    pose: Pose, previous_image: np.ndarray, image: np.ndarray, rgb: np.ndarray
) -> tuple[Pose, float] | None:
    """Move a pose into the next frame. A keypoint that cannot be tracked moves with the body.

    Args:
        pose: The pose in the previous frame.
        previous_image: The `make_flow_image` of the previous frame.
        image: The same of the next frame.
        rgb: The next frame, in whose pixels the pose is.

    Returns:
        The moved pose, and the mean difference in gray levels that remains around its main joints
        after alignment. None if fewer than half of its visible main joints can be tracked.
    """
    scale = np.divide(image.shape[::-1], rgb.shape[1::-1])
    points = (pose.keypoints[:, :2] * scale).astype(np.float32)
    moved_points, status, residuals = cv2.calcOpticalFlowPyrLK(
        previous_image,
        image,
        points,
        np.empty_like(points),
        winSize=WINDOW_SIZE,
        maxLevel=PYRAMID_LEVELS,
        criteria=TERMINATION,
    )
    is_visible = pose.visibility > MIN_VISIBILITY
    is_tracked = is_visible & (status.ravel() > 0)
    is_measured = is_tracked & MAIN_JOINTS
    if 2 * is_measured.sum() < max((is_visible & MAIN_JOINTS).sum(), 1):
        return None
    offsets = (moved_points - points) / scale
    offsets[~is_tracked] = _compute_median(offsets[is_measured])
    keypoints = pose.keypoints.copy()
    keypoints[:, :2] += offsets
    moved_pose = replace(
        pose,
        keypoints=keypoints,
        axis=pose.axis + offsets[AXIS_JOINTS].mean(axis=1),
        box=boxes.clip_to_image(boxes.compute_bounding_box(keypoints[:, :2]), rgb),
    )
    return moved_pose, float(residuals.ravel()[is_measured].mean())


def compute_deformation(pose: Pose, reference: Pose) -> float:
    """Return the mean joint displacement of `pose` from `reference`, in box diagonals.

    The common translation is removed, because optical flow follows it reliably.
    """
    joints = MAIN_JOINTS & (reference.visibility > MIN_VISIBILITY)
    offsets = (pose.keypoints - reference.keypoints)[joints, :2]
    distances = np.hypot(*(offsets - _compute_median(offsets)).T)
    return float(distances.mean() / (boxes.compute_diagonal(reference.box) + 1))


def _compute_median(offsets: np.ndarray) -> np.ndarray:
    """`np.median` has as much overhead as the optical flow itself."""
    return np.sort(offsets, axis=0)[len(offsets) // 2]
