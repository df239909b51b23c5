"""A `Detector` that runs the Ultralytics library, as the reference for the OpenVINO port."""

import threading
from pathlib import Path

import numpy as np

from homeact.perception.detection.detections import (
    MAX_DETECTIONS,
    MIN_SCORE,
    NMS_IOU_THRESHOLD,
    Detections,
    letterbox_image,
)
from homeact.perception.detection.yolo import FEATURE_LAYERS, INPUT_SHAPES
from homeact.perception.engines.imports import load_ultralytics_model
from homeact.perception.engines.torch import register_feature_hooks
from homeact.structures import boxes


class UltralyticsDetector:
    """Runs YOLO through `ultralytics.YOLO.predict`.

    Args:
        weights_path: The `.pt` file.
        device: A PyTorch device name.
    """

    def __init__(self, weights_path: Path, device: str) -> None:
        self._model = load_ultralytics_model(weights_path)
        self._model.overrides.update(
            iou=NMS_IOU_THRESHOLD, max_det=MAX_DETECTIONS, device=device, verbose=False
        )
        self._feature_maps = register_feature_hooks(self._model.model)
        self._lock = threading.Lock()

    def detect(self, rgb: np.ndarray, coarse: bool = False) -> Detections:
        """Detect objects in the (height, width, 3) uint8 frame `rgb`. Ignores `coarse`."""
        image, extent = letterbox_image(rgb, INPUT_SHAPES)
        with self._lock:
            [result] = self._model.predict(image[..., ::-1], imgsz=image.shape[:2], conf=MIN_SCORE)
            # The first call includes a warm-up pass, whose feature maps come first in the list.
            tensors = self._feature_maps[-len(FEATURE_LAYERS) :]
            feature_maps = [tensor[0].cpu().numpy() for tensor in tensors]
            self._feature_maps.clear()
        output = result.boxes.cpu().numpy()
        corners = boxes.clip_to_image(output.xyxy * extent[0] / image.shape[1], rgb)
        return Detections(output.cls.astype(np.int32), output.conf, corners, feature_maps, extent)
