"""Writes the final model of a run as a bundle, and measures its latency and size."""

import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from homeact import config
from homeact.data.dataset import Dataset
from homeact.data.windowing import WindowedDataset
from homeact.deploy.bundle_writer import ExportError, write_bundle
from homeact.evaluation.results import CrossValidationResult
from homeact.io.time_series.to_recording import serialize_reader_options
from homeact.models.classifier import get_checkpoints
from homeact.runtime.area_labels import get_class_areas
from homeact.runtime.bundle import MODEL_FILE, Bundle
from homeact.runtime.manifest import Manifest, serialize_manifest
from homeact.training.cross_validation import FittedModel
from homeact.training.provenance import compute_training_digests
from homeact.training.run_config import RunConfig

LATENCY_REPEAT_COUNT = 5


@dataclass(frozen=True)
class ExportResult:
    """The outcome of an ONNX export.

    Attributes:
        latency_ms: The time from one window to its probabilities, on one core.
        size_mb: The size of model.onnx.
        error: The reason that the export failed, in which case the other attributes are None.
    """

    latency_ms: float | None = None
    size_mb: float | None = None
    error: str | None = None


def build_data_manifest(
    run_config: RunConfig,
    dataset: Dataset,
    data: WindowedDataset,
    classes: list[str],
    window_indices: np.ndarray,
) -> Manifest:
    """Build the manifest of an uncalibrated model.

    Args:
        run_config: The run's configuration.
        dataset: The training dataset.
        data: The windows of `dataset`.
        classes: The model's classes.
        window_indices: The indices of its training windows in `data`.
    """
    windows, background = data.windows.source, run_config.data.get("background")
    return Manifest(
        classes=classes,
        areas=get_class_areas(classes, run_config.areas),
        window=data.settings,
        stream_seconds=float(np.median(windows.seconds[window_indices])),
        perception=config.instantiate(run_config.perception),
        skeleton=windows.skeleton,
        channel_names=list(windows.channel_names),
        reader_options=serialize_reader_options(run_config.data),
        background_class=None if background is None else str(background),
        from_images=bool(dataset.name == "clips" or dataset.media or windows.appearance),
        simulated=dataset.simulated,
        scene_classes=[name for name in data.scene_classes if name in classes],
    )


def build_manifest(
    run_config: RunConfig,
    dataset: Dataset,
    data: WindowedDataset,
    result: CrossValidationResult,
    fitted: FittedModel,
) -> Manifest:
    """Build the manifest of a run's final model.

    Args:
        run_config: The run's configuration.
        dataset: The training dataset.
        data: The windows of `dataset`.
        result: Provides the calibration and the detector.
        fitted: The final model.
    """
    classes = fitted.model.classes.tolist()
    return replace(
        build_data_manifest(run_config, dataset, data, classes, fitted.window_indices),
        inverse_temperature=result.inverse_temperature,
        detector=result.detection.detector,
    )


def export_model(
    directory: Path,
    fitted: FittedModel,
    data: WindowedDataset,
    manifest: Manifest,
    dataset: Dataset,
) -> ExportResult:
    """Write a bundle and any checkpoints. A failed ONNX conversion is reported in the result.

    Args:
        directory: The directory to write to.
        fitted: The final model.
        data: The windows that `fitted.window_indices` refers to.
        manifest: The bundle's manifest.
        dataset: The dataset of `data`.
    """
    if checkpoints := get_checkpoints(fitted.model):
        from homeact.models.checkpoint_file import write_run_checkpoints

        digests = compute_training_digests(dataset, data.item_indices[fitted.window_indices])
        write_run_checkpoints(directory, checkpoints, serialize_manifest(manifest), digests)
    windows = data.windows[fitted.window_indices]
    try:
        bundle = write_bundle(directory, fitted.model, fitted.prototype_space, windows, manifest)
    except ExportError as error:
        return ExportResult(error=str(error))
    return ExportResult(_measure_latency_ms(bundle), (directory / MODEL_FILE).stat().st_size / 1e6)


def _measure_latency_ms(bundle: Bundle) -> float:
    window, durations = bundle.reference_batch[0][:1], []
    for _ in range(LATENCY_REPEAT_COUNT):
        start_time = time.perf_counter()
        bundle.predict(window)
        durations.append(time.perf_counter() - start_time)
    return 1000 * float(np.median(durations))
