"""DETR with a ResNet-50 backbone, a detector under the Apache-2.0 license."""

from dataclasses import dataclass

import numpy as np

from homeact.perception.detection.detections import Detections, apply_nms, letterbox_image
from homeact.perception.engines.openvino import InferenceEngine

INPUT_SHAPES = ((416, 736), (480, 640), (544, 544), (640, 480), (736, 416))
COARSE_INPUT_SHAPES = ((384, 384),)
SCORE_EXPONENT = 8
"""DETR's scores are much higher than YOLO's. This exponent maps them to about the same scale."""


@dataclass(frozen=True)
class DetrDetector:
    """A `Detector` that runs DETR on `engine`."""

    engine: InferenceEngine

    def detect(self, rgb: np.ndarray, coarse: bool = False) -> Detections:
        """Detect objects in the (height, width, 3) frame `rgb`, at low resolution if `coarse`."""
        image, extent = letterbox_image(rgb, COARSE_INPUT_SHAPES if coarse else INPUT_SHAPES)
        [[center_boxes, scores, feature_map]] = self.engine.infer_batch([image])
        center_boxes = center_boxes * np.tile(extent, 2)
        return apply_nms(rgb, center_boxes, scores**SCORE_EXPONENT, [feature_map], extent)
