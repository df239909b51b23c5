"""The detector interface, and the preprocessing and postprocessing that detectors share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from homeact.structures.boxes import clip_to_image, compute_area

PERSON_CLASS = 0
MIN_SCORE = 0.05
NMS_IOU_THRESHOLD = 0.6
MAX_DETECTIONS = 50
PADDING_COLOR = (114, 114, 114)

Extent = tuple[float, float]
"""The width and height of a detector's padded input, in the pixels of the original frame."""


@dataclass(frozen=True)
class Detections:
    """The people and objects of one frame, in order of decreasing score.

    Attributes:
        classes: (detections,) indices into `COCO_CLASSES`.
        scores: (detections,) from 0 to 1.
        boxes: (detections, 4) left, top, right, bottom in the frame's pixels.
        feature_maps: The detector's intermediate activations, each (rows, columns, channels).
        extent: The region that the feature maps cover.
    """

    classes: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray
    feature_maps: Sequence[np.ndarray]
    extent: Extent

    def pool_roi_features(self, box: np.ndarray) -> np.ndarray:
        """Return the (total channels,) max pooling of the feature maps over the (4,) `box`."""
        pooled = []
        for feature_map in self.feature_maps:
            rows = _get_cell_slice(box[1], box[3], feature_map.shape[0], self.extent[1])
            columns = _get_cell_slice(box[0], box[2], feature_map.shape[1], self.extent[0])
            pooled.append(feature_map[rows, columns].max(axis=0).max(axis=0))
        return np.concatenate(pooled)


class Detector(Protocol):
    """A thread-safe COCO object detector."""

    def detect(self, rgb: np.ndarray, coarse: bool = False) -> Detections:
        """Detect the objects in one frame.

        Args:
            rgb: The (height, width, 3) uint8 frame.
            coarse: Use a lower input resolution, which is faster and finds only large objects.
        """


def letterbox_image(
    rgb: np.ndarray, input_shapes: Sequence[tuple[int, int]]
) -> tuple[np.ndarray, Extent]:
    """Resize a frame, and pad it at the right and the bottom to a model's input shape.

    Args:
        rgb: The (height, width, 3) uint8 frame.
        input_shapes: (height, width) options. The one with the closest aspect ratio is used.

    Returns:
        The padded image and its extent.
    """
    height, width = rgb.shape[:2]
    input_height, input_width = min(
        input_shapes, key=lambda shape: abs(math.log(shape[0] / shape[1] * width / height))
    )
    scale = min(input_height / height, input_width / width)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    padding = 0, input_height - size[1], 0, input_width - size[0]
    resized = _resize_antialiased(rgb, size)
    image = cv2.copyMakeBorder(resized, *padding, cv2.BORDER_CONSTANT, value=PADDING_COLOR)
    return image, (input_width / scale, input_height / scale)


def apply_nms(
    rgb: np.ndarray,
    center_boxes: np.ndarray,
    class_scores: np.ndarray,
    feature_maps: Sequence[np.ndarray],
    extent: Extent,
) -> Detections:
    """Reduce raw predictions to `Detections` by per-class non-maximum suppression.

    Args:
        rgb: The frame, to which boxes are clipped.
        center_boxes: (predictions, 4) center x, center y, width, height in the frame's pixels.
        class_scores: (predictions, 80) from 0 to 1.
        feature_maps: (rows, columns, channels) arrays, which are copied.
        extent: The region that the feature maps cover.
    """
    max_scores = class_scores.max(axis=1)
    candidates = np.flatnonzero(max_scores > MIN_SCORE)
    scores = max_scores[candidates]
    classes = class_scores[candidates].argmax(axis=1).astype(np.int32)
    sizes = center_boxes[candidates, 2:]
    top_lefts = center_boxes[candidates, :2] - sizes / 2
    nms_indices = cv2.dnn.NMSBoxesBatched(
        np.hstack([top_lefts, sizes]), scores, classes, MIN_SCORE, NMS_IOU_THRESHOLD
    )
    boxes = clip_to_image(np.hstack([top_lefts, top_lefts + sizes]), rgb)
    indices = [index for index in nms_indices if compute_area(boxes[index]) > 0][:MAX_DETECTIONS]
    feature_maps = [feature_map.copy() for feature_map in feature_maps]
    return Detections(classes[indices], scores[indices], boxes[indices], feature_maps, extent)


def _resize_antialiased(rgb: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to (width, height). Repeated halving avoids aliasing, and is OpenCV's fast path."""
    while rgb.shape[1] >= 3 * size[0] and rgb.shape[0] >= 3 * size[1]:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2))
    return cv2.resize(rgb, size)


def _get_cell_slice(start: float, end: float, cell_count: int, extent: float) -> slice:
    first_cell = min(max(round(start / extent * cell_count), 0), cell_count - 1)
    return slice(first_cell, max(round(end / extent * cell_count), first_cell + 1))
