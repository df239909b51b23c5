"""Estimation of a fixed camera's pose from pixels of floor points with known map positions."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from homeact.errors import HomeactError
from homeact.mapping.geometry.camera import CameraIntrinsics
from homeact.mapping.geometry.camera_pose import OPTICAL_IN_BODY

MIN_POINT_COUNT = 4
MIN_SPREAD_METERS = 0.1  # root mean square distance of the points from their best-fitting line
MAX_RESIDUAL_FRACTION = 0.02  # of the image's diagonal


@dataclass(frozen=True)
class PoseEstimate:
    """A solved camera pose.

    Attributes:
        pose: x, y, z, roll, pitch, yaw in meters and radians, as `pose=` takes them.
        residual_pixels: The root mean square reprojection error, in undistorted pixels.
    """

    pose: tuple[float, ...]
    residual_pixels: float

    def __str__(self) -> str:
        values = ",".join(f"{value:.3f}" for value in self.pose)
        return f"'pose=[{values}]', with a residual of {self.residual_pixels:.1f} pixels"


def estimate_camera_pose(
    floor_points: Sequence[Sequence[float]], intrinsics: CameraIntrinsics
) -> PoseEstimate:
    """Solve the perspective-n-point problem for points at z = 0.

    Args:
        floor_points: (n, 4) rows of pixel column, pixel row, and map x and y in meters.
        intrinsics: The calibration, at the size of the image that the pixels refer to.

    Raises:
        HomeactError: If the points do not determine a pose above the floor that fits them.
    """
    pixels, positions = np.hsplit(_parse_floor_points(floor_points), 2)
    normalized = intrinsics.unproject_pixels(pixels)[:, :2].copy()
    is_valid = ((pixels >= 0) & (pixels <= intrinsics.size) & np.isfinite(normalized)).all(axis=1)
    if not is_valid.all():
        raise HomeactError(
            f"floor_points: the pixel {pixels[~is_valid][0].tolist()} is outside the calibrated "
            f"{intrinsics.size[0]}×{intrinsics.size[1]} image. Each point is [column,row,x,y]."
        )
    center = positions.mean(axis=0)
    spread = np.linalg.svd(positions - center, compute_uv=False)[1] / np.sqrt(len(positions))
    if spread < MIN_SPREAD_METERS or np.linalg.svd(pixels - pixels.mean(axis=0))[1][1] < 2:
        raise HomeactError("floor_points are nearly collinear. Add a point away from their line.")

    points = np.column_stack([positions - center, np.zeros(len(positions))])
    problem = points, normalized, np.eye(3), np.zeros(4)
    _, rotation, translation = cv2.solvePnP(*problem, flags=cv2.SOLVEPNP_SQPNP)
    rotation, translation = cv2.solvePnPRefineLM(*problem, rotation, translation)
    projected, _ = cv2.projectPoints(points, rotation, translation, *problem[2:])
    errors = np.linalg.norm((projected[:, 0] - normalized) * intrinsics.matrix[0, 0], axis=1)
    residual = float(np.sqrt(np.mean(errors**2)))
    if not residual <= MAX_RESIDUAL_FRACTION * np.hypot(*intrinsics.size):
        raise HomeactError(
            f"No camera pose fits floor_points: the residual is {residual:.0f} pixels, and largest "
            f"at point {errors.argmax() + 1}. Check the points, and calibration= or fov_degrees=."
        )
    optical_axes = cv2.Rodrigues(rotation)[0].T
    position = np.append(center, 0) - optical_axes @ translation[:, 0]
    if position[2] <= 0:
        raise HomeactError(
            "floor_points put the camera under the floor, so they are mirrored. Each point is "
            "[column,row,x,y], with rows counted from the top of the image."
        )
    angles = Rotation.from_matrix(optical_axes @ OPTICAL_IN_BODY[:3, :3].T).as_euler("xyz")
    return PoseEstimate((*position.tolist(), *angles.tolist()), residual)


def _parse_floor_points(floor_points: Sequence[Sequence[float]]) -> np.ndarray:
    message = (
        f"floor_points={floor_points} must be at least {MIN_POINT_COUNT} points [column,row,x,y] "
        "with distinct positions, in pixels and meters."
    )
    try:
        rows = np.asarray_chkfinite(floor_points, float)
    except (TypeError, ValueError) as error:
        raise HomeactError(message) from error
    if rows.shape[1:] != (4,) or len(np.unique(rows[:, 2:], axis=0)) < MIN_POINT_COUNT:
        raise HomeactError(message)
    return rows
