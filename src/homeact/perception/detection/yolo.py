"""Ultralytics' YOLO11n, the default detector."""

from dataclasses import dataclass

import numpy as np

from homeact.perception.detection.detections import Detections, apply_nms, letterbox_image
from homeact.perception.engines.openvino import InferenceEngine

INPUT_SHAPES = ((352, 608), (384, 512), (448, 448), (512, 384), (608, 352))
COARSE_INPUT_SHAPES = ((320, 320),)
FEATURE_LAYERS = (4, 6, 8, 9, 10, 13, 16, 19, 22)


@dataclass(frozen=True)
class YoloDetector:
    """A `Detector` that runs YOLO on `engine`."""

    engine: InferenceEngine

    def detect(self, rgb: np.ndarray, coarse: bool = False) -> Detections:
        """Detect objects in the (height, width, 3) frame `rgb`, at low resolution if `coarse`."""
        image, extent = letterbox_image(rgb, COARSE_INPUT_SHAPES if coarse else INPUT_SHAPES)
        [[center_boxes, scores, *feature_maps]] = self.engine.infer_batch([image])
        center_boxes = center_boxes.T * (extent[0] / image.shape[1])
        return apply_nms(rgb, center_boxes, scores.T, feature_maps, extent)
