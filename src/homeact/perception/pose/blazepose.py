"""MediaPipe's BlazePose models, run in OpenVINO.

The pose detector outputs the position and rotation of each body. The landmark model takes a rotated
square ROI around one body, and outputs its keypoints and the ROI for the next frame.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from homeact.perception.engines.openvino import OpenVinoModel
from homeact.structures import boxes

JOINT_COUNT = 33
DETECTOR_INPUT_SIDE, LANDMARK_INPUT_SIDE, HEATMAP_SIDE = 224, 256, 64
ROI_SCALE = 1.25
POSE_BOX_PADDING = 0.1  # From the keypoints' bounding box to a person box, per side.
MIN_BODY_SCORE = 0.15
MIN_PRESENCE = 0.5
MIN_HEATMAP_PEAK = 0.5
FACE_NMS_IOU_THRESHOLD = 0.3
HEATMAP_WINDOW = np.arange(-3, 4)


def _make_anchors(grid_side: int, anchors_per_cell: int) -> np.ndarray:
    cells = np.mgrid[:grid_side, :grid_side][::-1].reshape(2, -1).T
    return ((cells + 0.5) * DETECTOR_INPUT_SIDE / grid_side).repeat(anchors_per_cell, axis=0)


ANCHORS = np.concatenate([_make_anchors(28, 2), _make_anchors(14, 2), _make_anchors(7, 6)])


@dataclass(frozen=True)
class RotatedRoi:
    """A rotated square region of an image.

    Attributes:
        x: The center column in pixels.
        y: The center row in pixels.
        side: The side length in pixels.
        angle: The clockwise rotation in radians.
    """

    x: float
    y: float
    side: float
    angle: float

    @classmethod
    def from_axis(cls, axis: np.ndarray) -> "RotatedRoi":
        """Return the ROI of a body's (2, 2) `axis`: the hip center and a point above the head."""
        (x, y), (top_x, top_y) = axis.tolist()
        side = 2 * ROI_SCALE * math.hypot(top_x - x, top_y - y)
        return cls(x, y, side, math.atan2(top_x - x, y - top_y))

    def compute_affine_matrix(self, crop_side: int) -> np.ndarray:
        """Return the (2, 3) transform from a crop of `crop_side` pixels to the image."""
        cos = math.cos(self.angle) * self.side / crop_side
        sin = math.sin(self.angle) * self.side / crop_side
        left, top = self.x - (cos - sin) * crop_side / 2, self.y - (sin + cos) * crop_side / 2
        return np.array([[cos, -sin, left], [sin, cos, top]])

    def crop_image(self, rgb: np.ndarray, crop_side: int, border_mode: int) -> np.ndarray:
        """Return this ROI of `rgb` as (`crop_side`, `crop_side`, 3), padded by `border_mode`."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        matrix = self.compute_affine_matrix(crop_side)
        return cv2.warpAffine(rgb, matrix, (crop_side, crop_side), None, flags, border_mode)

    def transform_to_image(self, points: np.ndarray, crop_side: int) -> np.ndarray:
        """Return (n, 2) `points` of a crop of `crop_side` pixels in image coordinates."""
        matrix = self.compute_affine_matrix(crop_side)
        return points @ matrix[:, :2].T + matrix[:, 2]


@dataclass(frozen=True)
class Pose:
    """The landmark model's output for one body, in image pixels.

    Attributes:
        keypoints: (33, 3), with z relative to the hips.
        visibility: (33,) from 0 to 1.
        presence: The probability that the ROI contains a body.
        axis: (2, 2) input of `RotatedRoi.from_axis`.
        box: (4,) bounding box of the keypoints, clipped to the image.
        features: (features,) pooled activations.
    """

    keypoints: np.ndarray
    visibility: np.ndarray
    presence: float
    axis: np.ndarray
    box: np.ndarray
    features: np.ndarray


@dataclass(frozen=True)
class PoseEstimator:
    """The two BlazePose stages.

    Attributes:
        detector_model: Locates bodies.
        landmark_model: Regresses the keypoints in one ROI.
    """

    detector_model: OpenVinoModel
    landmark_model: OpenVinoModel

    def estimate_poses(self, rgb: np.ndarray, rois: Sequence[RotatedRoi]) -> list[Pose | None]:
        """Return the pose in each of the `rois` of the frame `rgb`, or None where there is none."""
        crops = [roi.crop_image(rgb, LANDMARK_INPUT_SIDE, cv2.BORDER_REPLICATE) for roi in rois]
        results = zip(rois, self.landmark_model.infer_batch(crops), strict=True)
        return [_decode_pose(rgb, roi, *outputs) for roi, outputs in results]

    def detect_bodies(
        self, rgb: np.ndarray, box: np.ndarray, angle: float
    ) -> Iterator[tuple[RotatedRoi, float]]:
        """Yield the (ROI, score) of each body in a box, best first, by weighted NMS.

        Args:
            rgb: The (height, width, 3) uint8 frame.
            box: (4,) left, top, right, bottom in pixels.
            angle: The approximate clockwise rotation of the bodies in radians.
        """
        padded_box = boxes.clip_to_image(boxes.pad_box(box, 0.1), rgb)
        left, top, right, bottom = padded_box.astype(int).tolist()
        width, height = right - left, bottom - top
        if min(width, height) < 2:
            return
        roi = RotatedRoi(width / 2, height / 2, 1.1 * max(width, height), angle)
        crop = roi.crop_image(rgb[top:bottom, left:right], DETECTOR_INPUT_SIDE, cv2.BORDER_CONSTANT)
        [[regressions, logits]] = self.detector_model.infer_batch([crop])
        scores = _compute_sigmoid(logits[:, 0])
        indices = np.flatnonzero(scores > MIN_BODY_SCORE)
        points = regressions[indices].reshape(-1, 6, 2)
        centers, sizes = points[:, 0] + ANCHORS[indices], points[:, 1]
        face_boxes = np.hstack([centers - sizes / 2, centers + sizes / 2])
        axes, scores = points[:, 2:4] + ANCHORS[indices, None], scores[indices]
        while scores.any():
            best = scores.argmax()
            in_cluster = boxes.compute_iou(face_boxes, face_boxes[best]) > FACE_NMS_IOU_THRESHOLD
            in_cluster[best] = True
            axis = np.average(axes, axis=0, weights=scores * in_cluster)
            axis = roi.transform_to_image(axis, DETECTOR_INPUT_SIDE) + np.array([left, top])
            yield RotatedRoi.from_axis(axis), scores[best]
            scores = scores * ~in_cluster


def _decode_pose(
    rgb: np.ndarray,
    roi: RotatedRoi,
    landmarks: np.ndarray,
    presence: np.ndarray,
    heatmap: np.ndarray,
    features: np.ndarray,
) -> Pose | None:
    if not presence[0] >= MIN_PRESENCE:
        return None
    landmarks = landmarks.reshape(-1, 5)[: JOINT_COUNT + 2]
    points = roi.transform_to_image(_refine_points(landmarks[:, :2], heatmap), LANDMARK_INPUT_SIDE)
    depths = landmarks[:JOINT_COUNT, 2:3] * (roi.side / LANDMARK_INPUT_SIDE)
    return Pose(
        keypoints=np.hstack([points[:JOINT_COUNT], depths]),
        visibility=_compute_sigmoid(landmarks[:JOINT_COUNT, 3]),
        presence=float(presence[0]),
        axis=points[JOINT_COUNT:],
        box=boxes.clip_to_image(boxes.compute_bounding_box(points[:JOINT_COUNT]), rgb),
        features=features.copy(),
    )


def _refine_points(points: np.ndarray, heatmap: np.ndarray) -> np.ndarray:
    """Move each point to the centroid of its local heatmap window, if the peak is high enough."""
    stride = LANDMARK_INPUT_SIDE // HEATMAP_SIDE
    cells = (points // stride).astype(int)[:, :, None] + HEATMAP_WINDOW  # (points, 2, window)
    in_bounds = (cells >= 0) & (cells < HEATMAP_SIDE)
    indices, joints = cells * in_bounds, np.arange(len(points))[:, None, None]
    weights = _compute_sigmoid(heatmap[indices[:, 1, :, None], indices[:, 0, None, :], joints])
    weights *= in_bounds[:, 1, :, None] & in_bounds[:, 0, None, :]
    is_center_in_bounds = in_bounds[:, :, len(HEATMAP_WINDOW) // 2].all(axis=1)
    is_confident = (weights.max(axis=(1, 2)) >= MIN_HEATMAP_PEAK) & is_center_in_bounds
    marginals = np.stack([weights.sum(axis=1), weights.sum(axis=2)], axis=1)
    centroids = stride * (marginals * cells).sum(axis=2) / (marginals.sum(axis=2) + 1e-9)
    return np.where(is_confident[:, None], centroids, points)


def _compute_sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)
