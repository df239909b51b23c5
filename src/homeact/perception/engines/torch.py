"""The detectors and encoders as PyTorch modules, for conversion and for CUDA inference."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np
import torch

from homeact.perception.detection.yolo import FEATURE_LAYERS
from homeact.perception.engines.imports import load_pretrained, load_ultralytics_model
from homeact.structures.coco import COCO_CLASSES

ChannelValues = tuple[float, float, float]
Normalization = tuple[ChannelValues, ChannelValues]
"""The mean and the standard deviation of RGB values from 0 to 1."""

MAX_BATCH_SIZE = 32
IMAGENET_NORMALIZATION = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
SIGLIP_NORMALIZATION = ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
IDENTITY_NORMALIZATION = ((0.0, 0.0, 0.0), (1.0, 1.0, 1.0))


class ImageModel(torch.nn.Module):
    """Adapts a pretrained model to return a tuple of tensors.

    Args:
        model: The module that owns the parameters.
        forward_function: Maps a normalized batch to the outputs.
        normalization: The `mean` and `std` that the caller must apply to the input.
    """

    def __init__(
        self, model: Any, forward_function: Callable[[Any], Any], normalization: Normalization
    ) -> None:
        super().__init__()
        self.model, self.forward_function = model, forward_function
        self.mean, self.std = normalization
        self.eval().requires_grad_(False)

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Return the outputs for normalized (batch, 3, height, width) `pixels`."""
        return self.forward_function(pixels)


class TorchEngine:
    """An `InferenceEngine` that runs `model` on the PyTorch `device`.

    The images that other threads submit during one forward pass form the next batch, so frames and
    files are batched without a timeout.
    """

    def __init__(self, model: ImageModel, device: str) -> None:
        self.model, self.device = model.to(device), device
        self._mean, self._std = torch.tensor([model.mean, model.std], device=device) * 255
        self._queue: list[tuple[np.ndarray, Future[list[np.ndarray]]]] = []
        self._condition = threading.Condition()
        self._is_running = False

    def infer_batch(self, images: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
        """Return the outputs for each of the (height, width, 3) uint8 `images`."""
        futures: list[Future[list[np.ndarray]]] = [Future() for _ in images]
        with self._condition:
            self._queue += zip(images, futures, strict=True)
        while batch := self._wait_for_batch(futures):
            try:
                outputs = self._run_model([image for image, _ in batch])
                for (_, future), image_outputs in zip(batch, outputs, strict=True):
                    future.set_result(image_outputs)
            except BaseException as error:  # The other threads of the batch must not wait forever.
                for _, future in batch:
                    future.set_exception(error)
                raise
            finally:
                with self._condition:
                    self._is_running = False
                    self._condition.notify_all()
        return [future.result() for future in futures]

    def _wait_for_batch(
        self, futures: list[Future[list[np.ndarray]]]
    ) -> list[tuple[np.ndarray, Future[list[np.ndarray]]]]:
        """Return the queued images of the oldest one's shape, or none once `futures` are done."""
        with self._condition:
            while not all(future.done() for future in futures):
                if self._is_running:
                    self._condition.wait()
                    continue
                shape = self._queue[0][0].shape
                batch = [entry for entry in self._queue if entry[0].shape == shape][:MAX_BATCH_SIZE]
                selected = {future for _, future in batch}
                self._queue = [entry for entry in self._queue if entry[1] not in selected]
                self._is_running = True
                return batch
        return []

    def _run_model(self, images: list[np.ndarray]) -> list[list[np.ndarray]]:
        with torch.inference_mode():
            batch = torch.from_numpy(np.stack(images)).to(self.device)
            outputs = self.model(((batch - self._mean) / self._std).permute(0, 3, 1, 2))
            arrays = [output.cpu().numpy() for output in outputs]
        return [list(image_outputs) for image_outputs in zip(*arrays, strict=True)]


def load_torch_model(name: str, source: str) -> ImageModel:
    """Load the detector or encoder `name`. `source` is the weights file, used only by `yolo`."""
    if name == "yolo":
        return _load_yolo(Path(source))
    return _load_detr() if name == "detr" else _load_encoder(name)


def register_feature_hooks(yolo: Any) -> list[torch.Tensor]:
    """Return a list to which each forward pass of `yolo` appends its NHWC feature maps."""
    feature_maps: list[torch.Tensor] = []
    for layer in FEATURE_LAYERS:
        yolo.model[layer].register_forward_hook(
            lambda _, __, output: feature_maps.append(output.permute(0, 2, 3, 1))
        )
    return feature_maps


def _load_yolo(weights_path: Path) -> ImageModel:
    """The outputs are (center, size) boxes in pixels, class scores and the feature maps."""
    model = load_ultralytics_model(weights_path).model.float().fuse(verbose=False)
    head = model.model[-1]
    head.export, head.dynamic, head.format = True, True, "openvino"
    feature_maps = register_feature_hooks(model)

    def forward(pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        feature_maps.clear()
        predictions = model(pixels)
        return predictions[:, :4], predictions[:, 4:], *feature_maps

    return ImageModel(model, forward, IDENTITY_NORMALIZATION)


def _load_detr() -> ImageModel:
    """The outputs are normalized (center, size) boxes, class scores and the last backbone map."""
    model = load_pretrained("DetrForObjectDetection", "detr")
    class_indices = [model.config.label2id[name] for name in COCO_CLASSES]
    feature_maps: list[torch.Tensor] = []
    model.model.input_projection.register_forward_pre_hook(
        lambda _, inputs: feature_maps.extend(inputs)
    )

    def forward(pixels: torch.Tensor) -> tuple[torch.Tensor, ...]:
        output = model(pixels)
        scores = output.logits.softmax(-1)[..., class_indices]
        return output.pred_boxes, scores, feature_maps.pop().permute(0, 2, 3, 1)

    return ImageModel(model, forward, IMAGENET_NORMALIZATION)


def _load_encoder(name: str) -> ImageModel:
    is_siglip = name.startswith("siglip")
    model = load_pretrained("SiglipVisionModel" if is_siglip else "AutoModel", name)
    normalization = SIGLIP_NORMALIZATION if is_siglip else IMAGENET_NORMALIZATION
    return ImageModel(model, lambda pixels: (model(pixels).pooler_output,), normalization)
