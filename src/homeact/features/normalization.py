"""Pose normalization: keypoints centered on the torso and scaled by its radius."""

import math
from dataclasses import dataclass

import numpy as np

from homeact.features.arrays import Array, get_namespace, make_constant, take
from homeact.features.missing_values import fill_nan, forward_backward_fill, nanmean
from homeact.structures.skeleton import Skeleton
from homeact.structures.windows import Windows

TORSO_JOINTS = ("left_shoulder", "right_shoulder", "left_hip", "right_hip")
REDUNDANT_JOINT_SUFFIXES = ("_eye", "_inner", "_outer", "_mouth", "_pinky", "_thumb", "_heel")


@dataclass(frozen=True)
class NormalizedPose:
    """Pose sequences with gaps filled, so a joint is NaN at all steps of a window or at none.

    Attributes:
        skeleton: The skeleton without redundant joints.
        points: Positions relative to the torso center `(n, steps, joints, 3)`, in torso radii.
        displacement: Offset of the torso from its mean position `(n, steps, 3)`, in torso radii.
        confidence: Keypoint confidence `(n, steps, joints)`, 0 for an undetected joint.
        has_measured_depth: Whether z comes from a 3D sensor rather than an image, `(n,)`.
    """

    skeleton: Skeleton
    points: Array
    displacement: Array
    confidence: Array
    has_measured_depth: Array


def normalize_pose(windows: Windows) -> NormalizedPose:
    """Center and scale the keypoints of `windows`, and rotate 3D sensor data to face the camera."""
    assert windows.skeleton is not None and windows.keypoints is not None
    xp = get_namespace(windows.keypoints)
    skeleton, joint_indices = reduce_skeleton(windows.skeleton)
    keypoints = take(windows.keypoints, joint_indices, axis=2)
    points = forward_backward_fill(keypoints[..., :3])
    has_depth = xp.any(~xp.isnan(points[:, 0, :, 2]), axis=1)
    depth = xp.where(has_depth[:, None, None], points[..., 2], 0 * points[..., 0])
    points = xp.stack([points[..., 0], points[..., 1], depth], axis=-1)
    has_measured_depth = has_depth & xp.isnan(windows.image_size[:, 0])

    center, radius = compute_torso_frame(points, skeleton, has_measured_depth)
    points = (points - center[:, :, None]) / radius[:, None, None, None]
    displacement = (center - xp.mean(center, axis=1, keepdims=True)) / radius[:, None, None]
    rotation = _compute_frontal_rotation(points, skeleton, has_measured_depth)
    return NormalizedPose(
        skeleton,
        points=points @ rotation[:, None],
        displacement=displacement @ rotation,
        confidence=fill_nan(keypoints[..., 3]),
        has_measured_depth=has_measured_depth,
    )


def reduce_skeleton(skeleton: Skeleton) -> tuple[Skeleton, list[int]]:
    """Return `skeleton` without redundant face, hand and foot joints, and the retained indices."""
    indices = [
        index
        for index, name in enumerate(skeleton.joints)
        if not name.endswith(REDUNDANT_JOINT_SUFFIXES)
    ]
    return skeleton.select_joints(indices), indices


def compute_torso_frame(
    points: Array, skeleton: Skeleton, has_measured_depth: Array
) -> tuple[Array, Array]:
    """Compute the torso's center and RMS radius, from all joints if it has fewer than three.

    Args:
        points: Gap-filled joint positions `(n, steps, joints, 3)`.
        skeleton: Joint layout of `points`.
        has_measured_depth: Whether z contributes to the radius, `(n,)`.

    Returns:
        The center `(n, steps, 3)` and the radius `(n,)`, in the units of `points`.
    """
    xp = get_namespace(points)
    is_torso = make_constant(np.isin(skeleton.joints, TORSO_JOINTS), like=points)
    is_detected = is_torso & ~xp.isnan(points[:, 0, :, 0])
    lacks_torso = xp.sum(xp.astype(is_detected, xp.float32), axis=1) < 3
    torso_points = xp.where((is_torso | lacks_torso[:, None])[:, None, :, None], points, math.nan)
    center = nanmean(torso_points, axis=2)
    offsets = torso_points - center[:, :, None]
    variance = nanmean(offsets * offsets, axis=(1, 2))
    depth_variance = xp.astype(has_measured_depth, variance.dtype) * variance[:, 2]
    radius = xp.sqrt(variance[:, 0] + variance[:, 1] + depth_variance)
    return center, xp.where(radius > 0, radius, math.nan)


def _compute_frontal_rotation(points: Array, skeleton: Skeleton, should_rotate: Array) -> Array:
    """Return rotations `(n, 3, 3)` about the vertical axis that put the left side on +x."""
    xp = get_namespace(points)
    zero = xp.zeros_like(points[:, 0, 0, 0])
    angle = zero
    if len(torso := skeleton.find_joints(*TORSO_JOINTS)) == len(TORSO_JOINTS):
        sides = take(points, torso[::2], axis=2) - take(points, torso[1::2], axis=2)
        # This summation order reproduces the rounding that format 1 models were trained on.
        lateral_axis = nanmean(xp.concat([sides[:, :, 0], sides[:, :, 1]], axis=1), axis=1)
        angle = fill_nan(xp.atan2(lateral_axis[:, 2], lateral_axis[:, 0]))
        angle = xp.where(should_rotate, angle, 0.0)
    cos, sin, one = xp.cos(angle), xp.sin(angle), zero + 1
    entries = [cos, zero, -sin, zero, one, zero, sin, zero, cos]
    return xp.reshape(xp.stack(entries, axis=1), (-1, 3, 3))
