"""Converts published weights to OpenVINO models that take (1, height, width, 3) uint8 RGB.

Usage: `python -m homeact.perception.engines.convert NAME SOURCE OUTPUT_DIRECTORY`.
"""

import os
import sys
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from homeact.errors import HomeactError
from homeact.io.video.image import read_image
from homeact.perception.encoders import ENCODER_INPUT_SIDE
from homeact.perception.engines.imports import import_openvino
from homeact.perception.engines.quantize import quantize_convolutions
from homeact.perception.settings import ENCODERS

ov = import_openvino()

CALIBRATION_IMAGES = ("bus.jpg", "zidane.jpg")  # The samples in the Ultralytics package.
POSE_FEATURE_SHAPES = ((1, 864, 8, 8), (1, 288, 2, 2))
"""The landmark model's layer names are unstable, so the last activation of each shape is used."""


def convert_torch_model(name: str, source: str) -> dict[str, Any]:
    """Convert the detector or encoder `name` from the weights at `source`.

    A detector keeps a dynamic height and width, which are fixed at compilation.

    Returns:
        The OpenVINO model by file stem.
    """
    import torch

    from homeact.perception.engines.torch import load_torch_model

    torch.set_num_threads(1)  # More threads do not speed up tracing, and busy-wait under load.
    model = load_torch_model(name, source)
    size = (ENCODER_INPUT_SIDE, ENCODER_INPUT_SIDE) if name in ENCODERS else (384, 640)
    shape = [1, 3, *(size if name in ENCODERS else (-1, -1))]
    converted = ov.convert_model(model, example_input=torch.zeros(1, 3, *size), input=shape)
    models = {"model": _add_preprocessing(converted, "NCHW", model.mean, model.std)}
    if name == "yolo":
        from ultralytics.utils import ASSETS

        images = [read_image(ASSETS / filename) for filename in CALIBRATION_IMAGES]
        models["int8"] = quantize_convolutions(models["model"], images)
    return models


def convert_pose_models(source: str) -> dict[str, Any]:
    """Convert the two models in the MediaPipe `.task` file at `source`.

    The converted landmark model outputs landmarks, presence, a heatmap and pooled activations.

    Returns:
        The OpenVINO models by file stem.
    """
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        try:
            with zipfile.ZipFile(source) as archive:
                detector, landmarks = (
                    ov.Core().read_model(archive.extract(f"pose_{name}.tflite", directory))
                    for name in ("detector", "landmarks_detector")
                )
        except (zipfile.BadZipFile, KeyError) as error:
            raise HomeactError(f"{source} is not a pose model. Delete or replace it.") from error
    activations = {
        tuple(node.get_output_shape(0)): node
        for node in landmarks.get_ordered_ops()
        if node.get_type_name() == "Clamp"
    }
    feature_nodes = [activations[shape] for shape in POSE_FEATURE_SHAPES]
    pooled = [ov.opset13.reduce_mean(node, np.array([2, 3])) for node in feature_nodes]
    outputs = [landmarks.get_results()[index].input_value(0) for index in (0, 1, 3)]
    pruned = ov.Model(
        [*outputs, ov.opset13.concat(pooled, 1).output(0)], landmarks.get_parameters()
    )
    return {
        "detector": _add_preprocessing(detector, "NHWC", (0.5,) * 3, (0.5,) * 3),
        "landmarks": _add_preprocessing(pruned, "NHWC", (0.0,) * 3, (1.0,) * 3),
    }


def _add_preprocessing(model: Any, layout: str, mean: Sequence[float], std: Sequence[float]) -> Any:
    processor = ov.preprocess.PrePostProcessor(model)
    processor.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    processor.input().model().set_layout(ov.Layout(layout))
    steps = processor.input().preprocess().convert_element_type(ov.Type.f32)
    if any(mean):
        steps.mean([255 * value for value in mean])
    steps.scale([255 * value for value in std])
    return processor.build()


def main(name: str, source: str, output_directory: str) -> None:
    """Convert the model `name` from `source` into `output_directory`.

    On failure, the last line of standard output is the error message.
    """
    warnings.simplefilter("ignore")
    try:
        with TemporaryDirectory() as config_directory:
            # On import, Ultralytics stores a device identifier for its analytics.
            os.environ["YOLO_CONFIG_DIR"] = config_directory
            is_pose = name == "pose"
            models = convert_pose_models(source) if is_pose else convert_torch_model(name, source)
        for stem, model in models.items():
            try:
                # Rounding to fp16 would move the quantization levels.
                path = Path(output_directory) / f"{stem}.xml"
                ov.save_model(model, path, compress_to_fp16=stem != "int8")
            except RuntimeError as error:
                raise HomeactError(
                    f"Cannot write to {Path(output_directory).parent}. Check the free disk space."
                ) from error
    except HomeactError as error:
        print(error)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main(*sys.argv[1:])
