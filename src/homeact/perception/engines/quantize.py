"""Post-training int8 quantization of YOLO's convolutions, with min-max calibration."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from homeact.perception.engines.imports import import_openvino

ov = import_openvino()

CALIBRATION_SIDE = 448
STEM_CONVOLUTION_COUNT = 2  # Their inputs have outliers, and stay in floating point.
ACTIVATION_LEVELS, MAX_WEIGHT = 256, 127


def quantize_convolutions(model: Any, images: Sequence[np.ndarray]) -> Any:
    """Return a copy of `model` whose convolutions, except the first and the last, run in int8.

    Args:
        model: An OpenVINO model that takes (1, height, width, 3) uint8 RGB of any size.
        images: (height, width, 3) uint8 RGB photos. Their crops calibrate the activation ranges.
    """
    model = model.clone()
    convolutions = [
        node for node in model.get_ordered_ops() if node.get_type_name() == "Convolution"
    ]
    # The layers that output scores and boxes are the last of their branch.
    convolutions = [node for node in convolutions if _has_hidden_output(node)]
    convolutions = convolutions[STEM_CONVOLUTION_COUNT:]
    for node, (low, high) in zip(
        convolutions, _calibrate_ranges(model, convolutions, images), strict=True
    ):
        step = (high - low) / (ACTIVATION_LEVELS - 1)
        low = round(low / step) * step  # Zero, the padding value, must be a level.
        limits = [np.array(low + step * level, np.float32) for level in (0, ACTIVATION_LEVELS - 1)]
        inputs = ov.opset13.fake_quantize(node.input_value(0), *limits, *limits, ACTIVATION_LEVELS)
        node.input(0).replace_source_output(inputs.output(0))
        weights = node.input_value(1).get_node().data
        scales = abs(weights).max(axis=(1, 2, 3), keepdims=True).clip(min=1e-9) / MAX_WEIGHT
        integers = ov.opset13.constant(np.rint(weights / scales).astype(np.int8))
        dequantized = ov.opset13.multiply(ov.opset13.convert(integers, "f32"), scales)
        node.input(1).replace_source_output(dequantized.output(0))
    return model


def _has_hidden_output(convolution: Any) -> bool:
    """Return whether an activation function or a residual sum follows the convolution's bias."""
    return any(
        consumer.get_node().get_type_name() in ("Swish", "Add")
        for bias in convolution.output(0).get_target_inputs()
        for consumer in bias.get_node().output(0).get_target_inputs()
    )


def _calibrate_ranges(
    model: Any, convolutions: Sequence[Any], images: Sequence[np.ndarray]
) -> list[tuple[float, float]]:
    """Return the minimum and the mean maximum of the input of each of `convolutions`."""
    probe = ov.Model([node.input_value(0) for node in convolutions], model.get_parameters()).clone()
    probe.reshape([1, CALIBRATION_SIDE, CALIBRATION_SIDE, 3])
    options = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    request = ov.Core().compile_model(probe, "CPU", options).create_infer_request()
    extremes = []
    for image in images:
        row, column = image.shape[0] // 4, image.shape[1] // 4
        top_left, bottom_right = image[: 2 * row, : 2 * column], image[2 * row :, 2 * column :]
        dim_center = image[row:-row, column:-column] // 2
        for crop in (image, top_left, bottom_right, dim_center):
            request.infer(cv2.resize(crop, (CALIBRATION_SIDE,) * 2)[None], share_outputs=True)
            extremes.append([(out.data.min(), out.data.max()) for out in request.output_tensors])
    minima, maxima = np.transpose(extremes)
    return list(zip(minima.min(axis=1).clip(max=0), maxima.mean(axis=1), strict=True))
