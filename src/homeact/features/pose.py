"""Pose feature sequences of shape `(n, steps, channels)`, for any skeleton."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from homeact.features.arrays import (
    Array,
    clip_min,
    compute_dot_product,
    compute_norm,
    compute_signed_sqrt,
    compute_time_gradient,
    flatten_from,
    get_namespace,
    make_constant,
    take,
)
from homeact.features.missing_values import forward_backward_fill
from homeact.features.normalization import NormalizedPose
from homeact.features.temporal_pooling import compute_dct_coefficients
from homeact.structures.windows import Windows

MAX_DISTANCE_JOINTS = 16
TRAJECTORY_ORDER = 4
LOWER_BODY_SUFFIXES = ("spine", "pelvis", "hip", "knee", "ankle", "toe")


def flatten_joint_positions(pose: NormalizedPose) -> Array:
    """Return the joint positions of `pose` as `(n, steps, joints * 3)`, in torso radii."""
    return flatten_from(pose.points, axis=2)


def compute_bone_features(pose: NormalizedPose) -> Array:
    """Compute each bone's unit direction and the cosine between each pair of adjacent bones.

    Args:
        pose: Normalized poses. If the skeleton has no bones, consecutive joints are connected.

    Returns:
        Array `(n, steps, bones * 3 + adjacent_pairs)`.
    """
    bones = (
        pose.skeleton.bones or tuple(enumerate(range(1, len(pose.skeleton.joints)))) or ((0, 0),)
    )
    starts, ends = np.array(bones).T
    vectors = take(pose.points, ends, axis=2) - take(pose.points, starts, axis=2)
    directions = vectors / (compute_norm(vectors)[..., None] + 1e-3)
    features = [flatten_from(directions, axis=2)]
    adjacent = [(a, b) for a, b in combinations(range(len(bones)), 2) if {*bones[a]} & {*bones[b]}]
    if adjacent:
        first, second = (take(directions, side, axis=2) for side in np.array(adjacent).T)
        features.append(compute_dot_product(first, second))
    return get_namespace(vectors).concat(features, axis=2)


def compute_joint_distances(pose: NormalizedPose) -> Array:
    """Compute pairwise distances between the main joints.

    Args:
        pose: Normalized poses. Depth estimated from an image is noisy, and is ignored.

    Returns:
        Array `(n, steps, pairs)`, in torso radii.
    """
    return compute_norm(_compute_joint_offsets(pose))


def compute_joint_directions(pose: NormalizedPose) -> Array:
    """Compute the direction between each pair of main joints of `pose`, `(n, steps, pairs * 3)`."""
    offsets = _compute_joint_offsets(pose)
    # The direction between two nearly coincident joints is noise, so it is attenuated.
    return flatten_from(offsets / (compute_norm(offsets)[..., None] + 0.2), axis=2)


def compute_joint_covariance(pose: NormalizedPose) -> Array:
    """Compute the temporal covariance of the main joints' coordinates: which move together.

    Args:
        pose: Normalized poses.

    Returns:
        Signed square roots of the matrix's upper triangle, `(n, 1, entries)`.
    """
    xp = get_namespace(pose.points)
    points = take(_drop_estimated_depth(pose, pose.points), _find_main_joints(pose), axis=2)
    centered = flatten_from(points - xp.mean(points, axis=1, keepdims=True), axis=2)
    size = centered.shape[2]
    covariance = flatten_from(xp.permute_dims(centered, (0, 2, 1)) @ centered, axis=1)
    entries = take(covariance, np.flatnonzero(np.tri(size).T), axis=1)
    return compute_signed_sqrt(entries / pose.points.shape[1])[:, None]


def compute_joint_trajectories(pose: NormalizedPose) -> Array:
    """Describe each joint's path, including the torso's motion, by its lowest DCT coefficients.

    Args:
        pose: Normalized poses.

    Returns:
        Signed square roots of the coefficients, `(n, 1, TRAJECTORY_ORDER * joints * 3)`.
    """
    points = _drop_estimated_depth(pose, pose.points + pose.displacement[:, :, None])
    offsets = flatten_from(points - points[:, :1], axis=2)
    return compute_signed_sqrt(compute_dct_coefficients(offsets, TRAJECTORY_ORDER))[:, None]


def compute_motion_features(pose: NormalizedPose) -> Array:
    """Compute the velocity and speed of each joint and of the torso, and the torso's displacement.

    Args:
        pose: Normalized poses.

    Returns:
        Array `(n, steps, (joints + 1) * 4 + 3)`.
    """
    xp = get_namespace(pose.points)
    points = xp.concat([pose.points, pose.displacement[:, :, None]], axis=2)
    return xp.concat([_compute_velocity_features(points), pose.displacement], axis=2)


def compute_upper_body_features(pose: NormalizedPose) -> Array:
    """Compute joint, bone and velocity features of the head and arms, centered on the shoulders.

    These distinguish most household actions, whether the person sits or stands.

    Args:
        pose: Normalized poses. Without both shoulders, the motion features are returned instead.

    Returns:
        Array `(n, steps, channels)`.
    """
    if len(shoulders := pose.skeleton.find_joints("left_shoulder", "right_shoulder")) < 2:
        return compute_motion_features(pose)
    indices = [
        index
        for index, name in enumerate(pose.skeleton.joints)
        if not name.endswith(LOWER_BODY_SUFFIXES)
    ]
    xp = get_namespace(pose.points)
    center = xp.mean(take(pose.points, shoulders, axis=2), axis=2, keepdims=True)
    points = take(pose.points, indices, axis=2) - center
    upper_body = replace(pose, skeleton=pose.skeleton.select_joints(indices), points=points)
    features = [
        flatten_joint_positions(upper_body),
        compute_bone_features(upper_body),
        _compute_velocity_features(points),
    ]
    return xp.concat(features, axis=2)


def get_joint_confidence(pose: NormalizedPose) -> Array:
    """Return the keypoint confidence of `pose` `(n, steps, joints)`, 0 for a missing joint."""
    return pose.confidence


def compute_box_features(windows: Windows) -> Array:
    """Compute the log aspect ratio, the displacement and the log scale of the person's box.

    Args:
        windows: Batch with person boxes, which exist even where pose estimation failed.

    Returns:
        Array `(n, steps, 5)`.
    """
    assert windows.boxes is not None
    xp = get_namespace(windows.boxes)
    boxes = forward_backward_fill(windows.boxes)
    center, size = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    mean_size = clip_min(xp.mean(size, axis=1, keepdims=True), 1e-6)
    diagonal = compute_norm(mean_size)[..., None]
    displacement = (center - xp.mean(center, axis=1, keepdims=True)) / diagonal
    log_scale = xp.log(clip_min(size / mean_size, 1e-2))
    mean_log_aspect = xp.log(mean_size[..., :1] / mean_size[..., 1:])
    log_aspect = mean_log_aspect + log_scale[..., :1] - log_scale[..., 1:]
    # The factors give the three features similar standard deviations.
    return xp.concat([log_aspect, 5 * displacement, 3 * log_scale], axis=2)


def _find_main_joints(pose: NormalizedPose) -> list[int]:
    paired = ("elbow", "wrist", "shoulder", "hip", "knee", "ankle")
    names = ["nose", "head", *(f"{side}_{name}" for name in paired for side in ("left", "right"))]
    if len(indices := pose.skeleton.find_joints(*names)) >= 5:
        return indices
    joint_count = len(pose.skeleton.joints)
    return list(range(0, joint_count, 1 + (joint_count - 1) // MAX_DISTANCE_JOINTS))


def _drop_estimated_depth(pose: NormalizedPose, points: Array) -> Array:
    is_depth = make_constant([False, False, True], like=points)
    is_ignored = is_depth & ~pose.has_measured_depth[:, None, None, None]
    return get_namespace(points).where(is_ignored, 0 * points, points)


def _compute_joint_offsets(pose: NormalizedPose) -> Array:
    first, second = np.array(list(combinations(_find_main_joints(pose), 2)) or [(0, 0)]).T
    points = _drop_estimated_depth(pose, pose.points)
    return take(points, first, axis=2) - take(points, second, axis=2)


def _compute_velocity_features(points: Array) -> Array:
    xp = get_namespace(points)
    velocity = compute_time_gradient(points) * points.shape[1]
    # The square root keeps tracking outliers from dominating small hand movements.
    magnitude = xp.sqrt(abs(velocity))
    compressed = xp.where(velocity < 0, -magnitude, magnitude)
    return xp.concat([flatten_from(compressed, axis=2), xp.sqrt(compute_norm(velocity))], axis=2)
