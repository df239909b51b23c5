"""One training run: cross-validate a model, fit the final model, and write the results."""

import logging
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from homeact.data.dataset import Dataset
from homeact.data.timeline import build_timeline
from homeact.errors import HomeactError
from homeact.evaluation.results import CrossValidationResult
from homeact.evaluation.run_metrics import compute_run_metrics
from homeact.evaluation.timeline import (
    LabeledTimeline,
    build_labeled_file_intervals,
    close_sample_gaps,
)
from homeact.evaluation.training_overlap import list_training_files
from homeact.io.atomic import lock_directory, write_text
from homeact.io.output.directory import stage_outputs
from homeact.io.output.result_kinds import RUN, TRAINING_FILES_FILE
from homeact.io.table.writer import write_csv
from homeact.redaction import redact_config
from homeact.reporting.run_report import (
    Report,
    collect_detection_warnings,
    collect_warnings,
    write_report,
)
from homeact.resume.keys import find_input_paths
from homeact.runtime.area_labels import get_class_areas
from homeact.structures.windows import Windows
from homeact.training.cross_validation import CrossValidation, FittedModel
from homeact.training.data_cache import DataCache
from homeact.training.detection import DetectionSettings
from homeact.training.model_export import build_manifest, export_model
from homeact.training.model_factory import build_model
from homeact.training.provenance import exclude_pretraining_data, list_pretraining_data
from homeact.training.run_config import RunConfig

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    """A completed training run.

    Attributes:
        folder: The output directory.
        metrics: The content of metrics.json.
        predictions: The content of predictions.csv: one row per held-out item.
    """

    folder: Path
    metrics: dict[str, Any]
    predictions: pd.DataFrame


def run_training(run_config: RunConfig, data_cache: DataCache) -> Run:
    """Train and evaluate a model, resuming an interrupted run with the same key.

    Args:
        run_config: The run's configuration.
        data_cache: Provides the dataset, windows and split.
    """
    if run_config.trainer.get("fast_dev_run"):
        raise HomeactError("trainer.fast_dev_run saves no run. Use it with a single train command.")
    # An invalid model config must fail before the slow perception step.
    build_model(run_config.model, run_config.tune, run_config.seed)
    default_stem = f"checkpoints/{run_config.data['name']}-{run_config.model['name']}"
    inputs = list_inputs(run_config.to_dict())
    with stage_outputs(RUN, run_config.out, default_stem, run_config.overwrite, inputs) as output:
        progress_directory = _get_progress_directory(run_config, data_cache)
        validation = build_cross_validation(run_config, data_cache, progress_directory)
        logger.info(
            "%s: %d items, %d classes, %s",
            run_config.model["name"],
            len(validation.items),
            len(validation.data.classes),
            validation.split.description,
        )
        with lock_directory(progress_directory):
            _log_resume(progress_directory)
            result, fitted = validation.run(refit=True)
            assert fitted is not None
            dataset = data_cache.get_dataset(run_config)
            metrics = _write_results(
                output.staging_directory, run_config, dataset, validation, result, fitted
            )
    shutil.rmtree(progress_directory, ignore_errors=True)
    with suppress(OSError):
        progress_directory.parent.rmdir()
    return Run(output.path, metrics, result.predictions)


def run_ddp_worker(run_config: RunConfig, data_cache: DataCache) -> None:
    """Take part in the fits of a DDP run whose results rank 0 writes.

    Args:
        run_config: The same configuration as on rank 0.
        data_cache: Provides the dataset, windows and split.
    """
    progress_directory = _get_progress_directory(run_config, data_cache)
    build_cross_validation(run_config, data_cache, progress_directory).run(refit=True)


def build_cross_validation(
    run_config: RunConfig, data_cache: DataCache, progress_directory: Path | None = None
) -> CrossValidation:
    """Build the cross-validation of a run.

    Args:
        run_config: The run's configuration.
        data_cache: Provides the dataset, windows and split.
        progress_directory: Where completed folds are stored. None disables resuming.
    """
    dataset = data_cache.get_dataset(run_config)
    return CrossValidation(
        dataset.items,
        data_cache.get_windows(run_config),
        exclude_pretraining_data(data_cache.get_split(run_config), dataset, run_config.model),
        partial(build_model, run_config.model, run_config.tune, run_config.seed),
        valid_only=run_config.features["valid_only"],
        seed=run_config.seed,
        progress_directory=progress_directory,
        explain=run_config.explain,
        timeline=build_timeline(dataset, run_config.unlabeled_negatives),
        detection=DetectionSettings.from_run_config(run_config),
    )


def list_inputs(settings: Mapping[str, Any]) -> list[Path]:
    """Return the existing paths in the `data` and `model` groups of any command's `settings`."""
    return find_input_paths({group: settings.get(group) for group in ("data", "model")})


def _get_progress_directory(run_config: RunConfig, data_cache: DataCache) -> Path:
    return run_config.cache_directory / "progress" / data_cache.compute_run_key(run_config)


def _log_resume(progress_directory: Path) -> None:
    fold_count = len(list(progress_directory.glob("fold*.npz")))
    if fold_count or any(progress_directory.rglob("*.ckpt")):
        logger.info(
            "Resuming an interrupted run with the same data, settings and code from %s. "
            "Completed folds: %d.",
            progress_directory,
            fold_count,
        )


def _build_labeled_timeline(
    dataset: Dataset, result: CrossValidationResult, background_class: str | None
) -> LabeledTimeline | None:
    """Pair the runtime's held-out output with the labels. An unreadable file counts as missed."""
    if (held_out := result.detection.timeline) is None:
        return None
    intervals = held_out.intervals
    unreadable = result.predictions[~result.predictions["path"].isin(list(dataset.recordings))]
    if len(unreadable):
        intervals = pd.concat([intervals, build_labeled_file_intervals(unreadable, {})])
    return LabeledTimeline(
        held_out.segments, close_sample_gaps(dataset), intervals, held_out.scores, background_class
    )


def _write_results(
    directory: Path,
    run_config: RunConfig,
    dataset: Dataset,
    validation: CrossValidation,
    result: CrossValidationResult,
    fitted: FittedModel,
) -> dict[str, Any]:
    """Write every file of a run, and return its metrics."""
    data, split, classes = validation.data, validation.split, validation.data.classes.tolist()
    manifest = build_manifest(run_config, dataset, data, result, fitted)
    export = export_model(directory, fitted, data, manifest, dataset)
    warnings = collect_warnings(dataset, split)
    if export.error:
        warnings.append(
            f"The ONNX export of model={run_config.model['name']} failed: {export.error}. "
            "The evaluation is valid, but export, predict and map cannot use this run."
        )
    timeline = _build_labeled_timeline(dataset, result, manifest.background_class)
    scores = compute_run_metrics(
        result.predictions, classes, result.fit_seconds, split.unit, timeline
    )
    warnings += collect_detection_warnings(result.detection, scores["timeline"])
    metrics = scores | {
        "detection": {
            "precision": result.detection.precision,
            "classes": {
                evidence.name: {k: v for k, v in asdict(evidence).items() if k != "name"}
                for evidence in result.detection.classes
            },
        },
        "ablations": result.ablations,
        "latency_ms": export.latency_ms,
        "size_mb": export.size_mb,
        "export_error": export.error,
        "data": dataset.name,
        "simulated": dataset.simulated,
        "model": run_config.model["name"],
        "features": run_config.features["name"],
        "split": split.description,
        "grouped_by": split.unit,
        "leaks": split.leaks,
        "cautions": warnings,
        "fingerprint": validation.progress_directory and validation.progress_directory.name,
    }

    def get_window(item_index: int) -> Windows:
        window_indices = data.windows.indices[data.item_indices == item_index]
        return data.windows.source[window_indices[len(window_indices) // 2 :][:1]]

    areas = get_class_areas(classes, run_config.areas)
    curves = result.epoch_curves, result.size_curve
    write_report(
        directory,
        Report(dataset, result.predictions, metrics, areas, get_window, timeline, *curves),
    )
    training_items = np.unique(data.item_indices[fitted.window_indices])
    training_files = list_training_files(dataset, training_items)
    pretraining_files = list_pretraining_data(run_config.model)
    write_csv(directory / TRAINING_FILES_FILE, pd.concat([training_files, pretraining_files]))
    settings = redact_config(run_config.to_dict())
    write_text(
        directory / "config.yaml", yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    )
    return metrics
