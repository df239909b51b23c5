"""Camera model: unprojection of pixels to rays and points in the map frame.

A pose is a (4, 4) homogeneous matrix that transforms points from a frame to its parent.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from homeact.errors import HomeactError

FISHEYE_MODELS = ("equidistant", "fisheye")
POINT_CLOUD_WIDTH = 160  # Depth images are subsampled to about this many columns.
MAX_UNDISTORTION_ERROR_PIXELS = 0.1
MAX_NEWTON_ITERATIONS = 20


class Viewpoint(NamedTuple):
    """A camera as seen from above. evidence.npz stores the fields in this order.

    Attributes:
        x, y: The position in the map frame, in meters.
        yaw: The heading of the optical axis, in radians.
        field_of_view: The horizontal field of view, in radians.
    """

    x: float
    y: float
    yaw: float
    field_of_view: float


@dataclass(frozen=True)
class CameraIntrinsics:
    """A camera calibration.

    Attributes:
        size: Image width and height in pixels.
        matrix: (3, 3) camera matrix.
        distortion: Distortion coefficients, in OpenCV's order.
        model: The ROS distortion model name.
    """

    size: tuple[int, int]
    matrix: np.ndarray
    distortion: tuple[float, ...] = ()
    model: str = "plumb_bob"

    @classmethod
    def from_focal_length(cls, size: tuple[int, int], focal_length: float) -> "CameraIntrinsics":
        """Create an ideal pinhole camera from `size` (width, height) and `focal_length` (px)."""
        width, height = size
        matrix = [[focal_length, 0, width / 2], [0, focal_length, height / 2], [0, 0, 1]]
        return cls(size, np.array(matrix))

    def scale_to(self, size: tuple[int, int]) -> "CameraIntrinsics":
        """Scale to images of `size` (width, height). Raise if the aspect ratio differs."""
        scale_x, scale_y = np.divide(size, self.size)
        if abs(scale_x / scale_y - 1) > 0.02:
            raise HomeactError(
                f"The calibration is for {self.size[0]}×{self.size[1]} pixels, but the images "
                f"are {size[0]}×{size[1]}. Calibrate the camera in the mode that it records in."
            )
        if size == self.size:
            return self
        return replace(self, size=size, matrix=self.matrix * [[scale_x], [scale_y], [1]])

    @cached_property
    def field_of_view(self) -> float:
        """The horizontal angle in radians between the outermost pixels that can be unprojected."""
        pixels = np.linspace((0, self.matrix[1, 2]), (self.size[0], self.matrix[1, 2]), 33)
        angles = np.arctan(self.unproject_pixels(pixels)[:, 0])
        return float(np.nanmax(angles) - np.nanmin(angles))

    def unproject_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Convert (n, 2) `pixels` to (n, 3) points at depth 1 in the optical frame.

        x and y are NaN for a pixel at which the distortion model has no inverse.
        """
        pixels = np.asarray(pixels, float)
        normalized = (pixels - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        # The fisheye projection differs from a pinhole even if all coefficients are 0.
        if self.model in FISHEYE_MODELS:
            lens = self.matrix, np.array(self.distortion, float)
            points = cv2.fisheye.undistortPoints(np.ascontiguousarray(pixels[:, None]), *lens)
            errors = np.linalg.norm(cv2.fisheye.distortPoints(points, *lens)[:, 0] - pixels, axis=1)
            is_valid = errors[:, None] < MAX_UNDISTORTION_ERROR_PIXELS
            normalized = np.where(is_valid, points[:, 0], np.nan)
        elif any(self.distortion):
            normalized = self._invert_distortion(pixels, normalized)
        return np.column_stack([normalized, np.ones(len(normalized))])

    def _invert_distortion(self, pixels: np.ndarray, initial_points: np.ndarray) -> np.ndarray:
        """Use Newton's method: the fixed-point iteration of OpenCV diverges for wide lenses."""
        solutions, zeros = np.full_like(pixels, np.nan), np.zeros(3)
        indices, points = np.arange(len(pixels)), initial_points
        for _ in range(MAX_NEWTON_ITERATIONS):
            if len(indices) == 0:
                break
            projected, derivatives = cv2.projectPoints(
                np.column_stack([points, np.ones(len(points))]),
                zeros,
                zeros,
                self.matrix,
                np.array(self.distortion, float),
            )
            # The derivatives by the translation's x and y equal those by the point's.
            jacobians = derivatives[:, 3:5].reshape(-1, 2, 2)
            errors = projected[:, 0] - pixels[indices]
            # Beyond the radius at which the polynomial folds back, a solution is not physical.
            is_valid = (np.linalg.det(jacobians) > 1) & (jacobians[:, 0, 0] > 0)
            is_solved = np.linalg.norm(errors, axis=1) < MAX_UNDISTORTION_ERROR_PIXELS
            solutions[indices[is_valid & is_solved]] = points[is_valid & is_solved]
            is_pending = is_valid & ~is_solved
            steps = np.linalg.solve(jacobians[is_pending], errors[is_pending, :, None])[..., 0]
            indices, points = indices[is_pending], points[is_pending] - steps.clip(-0.25, 0.25)
        return solutions


@dataclass(frozen=True)
class Camera:
    """A calibrated camera at one timestamp.

    Attributes:
        intrinsics: The calibration.
        pose: (4, 4) pose of the optical frame (x right, y down, z forward) in the map frame.
        get_point_cloud: Lazily computes the (n, 3) depth points in the map frame, in meters.
            None if there is no depth image.
    """

    intrinsics: CameraIntrinsics
    pose: np.ndarray
    get_point_cloud: Callable[[], np.ndarray] | None = None

    @property
    def position(self) -> np.ndarray:
        """(3,) optical center in the map frame, in meters."""
        return self.pose[:3, 3]

    def get_viewpoint(self) -> Viewpoint:
        """Return the position, heading and field of view in the ground plane."""
        x, y, _ = self.position.tolist()
        yaw = float(np.arctan2(self.pose[1, 2], self.pose[0, 2]))
        return Viewpoint(x, y, yaw, self.intrinsics.field_of_view)

    def compute_rays(self, pixels: np.ndarray) -> np.ndarray:
        """Return the (n, 3) unit vectors in the map frame through (n, 2) `pixels`, or NaN."""
        rays = self.intrinsics.unproject_pixels(pixels) @ self.pose[:3, :3].T
        return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def compute_point_cloud(
    depth: np.ndarray, intrinsics: CameraIntrinsics, pose: np.ndarray
) -> np.ndarray:
    """Subsample and unproject a depth image.

    Args:
        depth: (height, width) depth in meters; NaN where invalid.
        intrinsics: The depth camera's calibration, at any scale.
        pose: (4, 4) pose of the depth camera's optical frame in the map frame.

    Returns:
        (n, 3) points in the map frame, in meters.
    """
    stride = max(1, depth.shape[1] // POINT_CLOUD_WIDTH)
    rows, columns = np.multiply(np.nonzero(np.isfinite(depth[::stride, ::stride])), stride)
    if len(rows) == 0:
        return np.empty((0, 3))
    intrinsics = intrinsics.scale_to((depth.shape[1], depth.shape[0]))
    pixels = np.column_stack([columns, rows])
    points = intrinsics.unproject_pixels(pixels) * depth[rows, columns, None]
    return points[np.isfinite(points[:, 0])] @ pose[:3, :3].T + pose[:3, 3]
