"""Mapping of a file's keypoints to the joints of a skeleton and to the axes of a Recording."""

from dataclasses import replace

import numpy as np

from homeact.errors import HomeactError, format_suggestion
from homeact.io.keypoints.joint_names import load_built_in_skeletons, normalize_joint_names
from homeact.io.keypoints.raw_keypoints import RawKeypoints
from homeact.io.keypoints.up_axis import compute_up_votes, resolve_header_up_axis
from homeact.io.time_series.options import LayoutError
from homeact.structures.skeleton import Skeleton, load_skeleton

UP_AXIS_ROTATIONS = {
    "-y": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "y": [[-1, 0, 0], [0, -1, 0], [0, 0, 1]],
    "z": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "-z": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "x": [[0, 1, 0], [-1, 0, 0], [0, 0, 1]],
    "-x": [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
}
"""For each possible up axis of a file, the rotation matrix that maps it to -y."""

MAX_NORMALIZED_COORDINATE = 4.0
"""Larger than 1, since an estimated joint can lie far outside the image."""

MIN_MATCHED_FRACTION = 0.5

HUMAN36M_JOINTS = (
    "pelvis", "right_hip", "right_knee", "right_ankle", "left_hip", "left_knee", "left_ankle",
    "spine", "neck", "nose", "head", "left_shoulder", "left_elbow", "left_wrist",
    "right_shoulder", "right_elbow", "right_wrist",
)  # fmt: skip
MIN_ORDER_MARGIN = 0.5


def name_human36m_joints(keypoints: RawKeypoints) -> RawKeypoints:
    """Name 17 unnamed 2D `keypoints` if they form a body in Human3.6M's order and not in COCO's."""
    points = keypoints.points
    if keypoints.joint_names or points.shape[1] != 17 or np.isfinite(points[..., 2]).any():
        return keypoints
    human36m_score, coco_score = (
        sum(compute_up_votes(points[..., :2], joint_names).values())
        for joint_names in (HUMAN36M_JOINTS, load_skeleton("coco17").joints)
    )
    if human36m_score - coco_score > MIN_ORDER_MARGIN:
        return replace(keypoints, joint_names=HUMAN36M_JOINTS)
    return keypoints


def infer_skeleton(keypoints: RawKeypoints) -> Skeleton:
    """Return the built-in skeleton with the joint names or the joint count of `keypoints`.

    If none matches, the result is a skeleton named `markers` that has no bones.
    """
    joint_count, is_2d = keypoints.points.shape[1], np.isnan(keypoints.points[..., 2]).all()
    if keypoints.joint_names:
        joint_names = normalize_joint_names(keypoints.joint_names)
        for skeleton in load_built_in_skeletons():
            if set(skeleton.joints) == set(joint_names):
                return skeleton
        return Skeleton("markers", joint_names)
    if joint_count == 33 or (joint_count == 17 and is_2d):
        return load_skeleton("mediapipe33" if joint_count == 33 else "coco17")
    return Skeleton("markers", tuple(f"marker_{index + 1}" for index in range(joint_count)))


def map_to_skeleton(
    keypoints: RawKeypoints, skeleton: Skeleton, joint_order: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Reorder a file's joints to match a skeleton.

    Args:
        keypoints: The file's keypoints.
        skeleton: The target skeleton.
        joint_order: `position` matches by index. Otherwise named joints match by name.

    Returns:
        Points (rows, joints, 3) in the file's axes, and confidence (rows, joints). Both are NaN
        for a missing joint.
    """
    indices = _match_joints(keypoints, skeleton, joint_order)
    points = np.asarray(keypoints.points[:, indices], np.float32)
    # Ultralytics and most marker systems write an undetected point as the origin.
    is_missing = np.isnan(points[..., :2]).any(axis=-1) | (np.nan_to_num(points) == 0).all(axis=-1)
    is_missing |= np.isinf(points).any(axis=-1) | (indices < 0)
    points[is_missing] = np.nan
    if keypoints.confidence is None:
        confidence = np.ones(is_missing.shape)
    else:
        confidence = np.nan_to_num(keypoints.confidence[:, indices], nan=1)
    return points, np.where(is_missing, np.nan, confidence).astype(np.float32)


def find_unmatched_joints(keypoints: RawKeypoints, skeleton: Skeleton) -> list[str]:
    """Return the joints of `skeleton` that are probably misspelled in `keypoints`.

    These are its missing joints, provided that the file also has names that match no joint.
    """
    file_names = normalize_joint_names(keypoints.joint_names)
    skeleton_names = normalize_joint_names(skeleton.joints)
    if set(file_names) <= set(skeleton_names):
        return []
    return [name for name in skeleton_names if name not in file_names]


def select_up_axis(keypoints: RawKeypoints, points: np.ndarray, skeleton: Skeleton) -> str:
    """Return the default up axis, such as `-y`.

    Args:
        keypoints: The file's keypoints.
        points: (rows, joints, 3) from `map_to_skeleton`.
        skeleton: The skeleton of `points`.
    """
    if keypoints.up_axis:
        return resolve_header_up_axis(keypoints.up_axis, points, skeleton.joints)
    is_2d = np.isnan(points[..., 2]).all()
    return "-y" if keypoints.joint_names or is_2d or keypoints.points.shape[1] == 33 else "z"


def rotate_upright(points: np.ndarray, up_axis: str) -> np.ndarray:
    """Rotate `points` (rows, joints, 3) so that `up_axis` becomes -y."""
    if "z" in up_axis and np.isnan(points[..., 2]).all() and np.isfinite(points).any():
        choices = [axis for axis in UP_AXIS_ROTATIONS if "z" not in axis]
        raise HomeactError(
            f"data.up cannot be {up_axis} for 2D poses. {format_suggestion('', choices)}"
        )
    # A matrix product would spread the NaN z of a 2D pose to x and y.
    rotation = np.array(UP_AXIS_ROTATIONS[up_axis], np.float32)
    return points[..., abs(rotation).argmax(axis=1)] * rotation.sum(axis=1)


def has_normalized_coordinates(points: np.ndarray) -> bool:
    """Return whether x and y of `points` (rows, joints, 3) look like fractions of an image size."""
    sample = points[:: len(points) // 1000 + 1, :, :2]
    values = sample[np.isfinite(sample)]
    return bool(
        len(values) and abs(values).max() < MAX_NORMALIZED_COORDINATE and (values > 0).mean() > 0.9
    )


def _match_joints(
    keypoints: RawKeypoints, skeleton: Skeleton, joint_order: str | None
) -> np.ndarray:
    """Return the index in the file of each joint of `skeleton`, or -1 if it is missing."""
    joint_count = keypoints.points.shape[1]
    has_equal_count = joint_count == len(skeleton.joints)
    if keypoints.joint_names and joint_order != "position":
        file_names = normalize_joint_names(keypoints.joint_names)
        index_by_name = {name: index for index, name in enumerate(file_names)}
        indices = np.array(
            [index_by_name.get(name, -1) for name in normalize_joint_names(skeleton.joints)]
        )
        if (indices >= 0).mean() >= MIN_MATCHED_FRACTION:
            return indices
        reason = (
            f"only {(indices >= 0).sum()} of the {len(indices)} joints of the skeleton "
            f"{skeleton.name} are among the file's joint names "
            f"({', '.join(keypoints.joint_names[:3])}, ...); "
            f"{skeleton.joints[indices.argmin()]} is missing. Rename the columns"
        )
        if has_equal_count:
            reason += ", unless they are in the skeleton's order"
            raise LayoutError(reason, "joint_order", ["position"])
        raise HomeactError(reason)
    if not has_equal_count:
        raise HomeactError(
            f"the file's {joint_count} joints match the {len(skeleton.joints)} joints of the "
            f"skeleton {skeleton.name} neither by name nor by count"
        )
    return np.arange(len(skeleton.joints))
