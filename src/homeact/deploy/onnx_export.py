"""Export of a bundle as one ONNX file, from raw tensors to calibrated probabilities.

The file chains three graphs: the traced features, the bundle's model and the traced calibration.
"""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxscript.optimizer import remove_unused_nodes

from homeact.errors import HomeactError
from homeact.features.arrays import Array
from homeact.features.raw_tensors import decode_windows, encode_windows
from homeact.features.registry import compute_features
from homeact.models.onnx_builder import OPSET, OnnxGraphBuilder
from homeact.models.torch_onnx import convert_to_onnx
from homeact.runtime.bundle import (
    MODEL_FILE,
    Bundle,
    create_session,
    describe_mismatch,
)
from homeact.runtime.model_output import ClassScores
from homeact.runtime.open_set import compute_cosine_similarity
from homeact.runtime.scoring import get_thresholds

EXAMPLE_FILE = "example.npz"
TRACE_BATCH_SIZE = 2  # the exporter would treat a size of 1 as a constant


def write_onnx_export(bundle: Bundle, output_directory: Path) -> None:
    """Write model.onnx and example.npz, after verifying the model on the reference batch.

    Args:
        bundle: The run or bundle to export.
        output_directory: An existing directory.

    Raises:
        HomeactError: A feature cannot be traced, or the outputs differ from those of `bundle`.
    """
    windows = bundle.reference_batch[0]
    tensors = encode_windows(windows)
    model = _build_model(bundle, tensors)
    onnx.helper.set_model_props(model, _build_metadata(bundle))
    inputs = {value.name: tensors[value.name] for value in model.graph.input}
    serialized = model.SerializeToString()
    outputs = _run_model(serialized, inputs)
    for name, expected in _compute_outputs(bundle, bundle.predict(windows)).items():
        if mismatch := describe_mismatch(outputs[name], expected):
            raise HomeactError(
                f"The exported {name} disagree with the run {mismatch}. "
                "Use format=bundle, or train again if an earlier version of homeact wrote the run."
            )
    (output_directory / MODEL_FILE).write_bytes(serialized)
    np.savez_compressed(output_directory / EXAMPLE_FILE, allow_pickle=False, **inputs, **outputs)


def _compute_outputs(bundle: Bundle, scores: ClassScores) -> dict[str, Array]:
    outputs = {"probabilities": bundle.calibrate(scores)}
    if bundle.manifest.detector is not None:
        outputs["detection_scores"] = bundle.compute_detection_scores(scores)
    return outputs


def _build_model(bundle: Bundle, tensors: Mapping[str, np.ndarray]) -> onnx.ModelProto:
    examples = {name: torch.tensor(array[:TRACE_BATCH_SIZE]) for name, array in tensors.items()}
    classifier = _build_calibrated_classifier(bundle)
    feature_names = [value.name for value in classifier.graph.input]

    def compute_classifier_inputs(batch: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        return compute_features(feature_names, decode_windows(batch, bundle.manifest.skeleton))

    compute_classifier_inputs(examples)  # raises a feature's own error, not the exporter's
    builder = OnnxGraphBuilder()
    inputs = [builder.add_input(name, x.shape[1:], x.dtype) for name, x in tensors.items()]
    features = builder.inline_model(convert_to_onnx(compute_classifier_inputs, examples), *inputs)
    output_names = [value.name for value in classifier.graph.output]
    outputs = dict(zip(output_names, builder.inline_model(classifier, *features), strict=True))
    model = _prune_model(builder.build_model(**outputs))
    for value in model.graph.output:
        batch_axis, class_axis = value.type.tensor_type.shape.dim
        batch_axis.dim_param, class_axis.dim_value = "windows", len(bundle.classes)
    return model


def _build_calibrated_classifier(bundle: Bundle) -> onnx.ModelProto:
    """Append the calibration to the bundle's model, whose inputs are features."""
    stored = onnx.load_from_string((bundle.folder / MODEL_FILE).read_bytes())
    stored = onnx.version_converter.convert_version(stored, OPSET)  # format 1 has opset 17

    def calibrate(batch: Mapping[str, Array]) -> dict[str, torch.Tensor]:
        similarities = compute_cosine_similarity(batch["embeddings"], bundle.prototypes)
        outputs = _compute_outputs(bundle, ClassScores(batch["uncalibrated"], similarities))
        return {name: output.float() for name, output in outputs.items()}

    result = bundle.predict(bundle.reference_batch[0][:TRACE_BATCH_SIZE])
    examples = {
        "uncalibrated": torch.tensor(result.probabilities),
        "embeddings": torch.tensor(result.embeddings),
    }
    builder = OnnxGraphBuilder()
    inputs = [
        builder.add_input(
            value.name, [dim.dim_value for dim in value.type.tensor_type.shape.dim[1:]]
        )
        for value in stored.graph.input
    ]
    outputs = builder.inline_model(
        convert_to_onnx(calibrate, examples), *builder.inline_model(stored, *inputs)
    )
    return _prune_model(builder.build_model(**dict(zip(calibrate(examples), outputs, strict=True))))


def _prune_model(model: onnx.ModelProto) -> onnx.ModelProto:
    """Remove, in place, the nodes, initializers and inputs on which no output depends."""
    remove_unused_nodes(model)
    used_names = {name for node in model.graph.node for name in node.input}
    for value in [value for value in model.graph.input if value.name not in used_names]:
        model.graph.input.remove(value)
    return model


def _build_metadata(bundle: Bundle) -> dict[str, str]:
    manifest = bundle.manifest
    metadata: dict[str, object] = {
        "classes": manifest.classes,
        "areas": manifest.areas,
        "joints": manifest.skeleton.joints if manifest.skeleton else [],
        "channel_names": manifest.channel_names,
        "window_seconds": manifest.stream_seconds,
    }
    if manifest.detector is not None:
        thresholds = get_thresholds(manifest).tolist()
        metadata["thresholds"] = [value if np.isfinite(value) else None for value in thresholds]
    return {key: json.dumps(value, ensure_ascii=False) for key, value in metadata.items()}


def _run_model(serialized: bytes, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    try:
        session = create_session(serialized)
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(names, inputs), strict=True))
    except Exception as error:  # onnxruntime's errors have no narrower base class
        raise HomeactError(f"The ONNX export cannot be run: {error} Use format=bundle.") from error
