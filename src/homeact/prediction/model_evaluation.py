"""Scores a stored model on a labeled dataset, without training."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.data.splits.groups import encode_column, find_group_column
from homeact.data.splits.overlap import format_classes
from homeact.evaluation.run_metrics import compute_run_metrics
from homeact.evaluation.timeline import (
    LabeledTimeline,
    build_labeled_file_intervals,
    close_sample_gaps,
)
from homeact.evaluation.training_overlap import find_training_overlap
from homeact.io.table.columns import GROUP_COLUMNS
from homeact.prediction.dataset_predictor import DatasetPredictor
from homeact.prediction.ground_truth import match_class_names
from homeact.reporting.run_report import SIMULATED_WARNING, Report
from homeact.runtime.bundle import Bundle
from homeact.runtime.segmenter import UNKNOWN

MAX_REPORTED_GROUPS = 20


def evaluate_model(bundle: Bundle, dataset: Dataset, warnings: list[str]) -> Report:
    """Classify every item and, if the labels have times, run the runtime on every recording.

    As in cross-validation, an item of a class that the model lacks counts as an error.

    Args:
        bundle: The model.
        dataset: The data, with its recordings.
        warnings: Findings from loading the data, which the report includes.
    """
    items = dataset.items.assign(label=match_class_names(dataset.items["label"], bundle.classes))
    dataset = replace(dataset, items=items)
    predictor, classes = (
        DatasetPredictor(bundle, dataset),
        sorted({*bundle.classes, *items["label"]}),
    )
    predictions = predictor.predict_items(classes)
    group_unit = _insert_groups(predictions)
    overlap = find_training_overlap(bundle, dataset, predictor.iterate_windows())
    predictions.insert(
        len(predictions.columns) - len(classes), "in_training", overlap.is_in_training
    )
    has_times = dataset.feature_table is None and (items[["start", "end"]] > 0).any(axis=None)
    timeline = _predict_timeline(predictor, predictions) if has_times else None
    metrics = compute_run_metrics(predictions, classes, None, group_unit, timeline)
    coverage = _compare_classes(predictor, predictions, metrics)
    abstaining_classes = _list_abstaining_classes(bundle)
    warnings = [*overlap.warnings, *warnings, *_describe_coverage(coverage, predictions)]
    if abstaining_classes:
        warnings.append(
            f"{format_classes(set(abstaining_classes))}: the class has no threshold, so the "
            "runtime abstains from it. The training report says what data it needs."
        )
    if dataset.simulated:
        warnings.append(SIMULATED_WARNING)
    metrics |= {
        **coverage,
        "abstaining_classes": abstaining_classes,
        "data": dataset.name,
        "simulated": dataset.simulated,
        "model": str(bundle.folder),
        "split": "one test of the stored model, without training",
        "grouped_by": group_unit,
        "leaks": bool(overlap.is_in_training.any()) or (None if overlap.warnings else False),
        "cautions": warnings,
    }
    return Report(dataset, predictions, metrics, bundle.areas, predictor.get_window, timeline)


def _insert_groups(predictions: pd.DataFrame) -> str:
    """Insert `fold` and `group` before the probabilities, and return what a group is.

    A few named groups are reported as one fold each.
    """
    named_columns = [name for name in GROUP_COLUMNS[:2] if name in predictions]
    # Files of one person are not independent, so a single person gives no confidence interval.
    column = find_group_column(predictions[["label", *named_columns]])
    column = column or next(iter(named_columns), None) or find_group_column(predictions)
    groups = pd.factorize(encode_column(predictions, column or "path"))[0]
    is_reported = column is not None and groups.max() < MAX_REPORTED_GROUPS
    index = int(predictions.columns.str.startswith("p_").argmax())
    predictions.insert(index, "fold", groups * is_reported)
    predictions.insert(index + 1, "group", groups)
    return column or "file"


def _predict_timeline(predictor: DatasetPredictor, predictions: pd.DataFrame) -> LabeledTimeline:
    recordings = predictor.dataset.recordings
    segments, window_scores = predictor.predict_recordings(predictions["path"].unique())
    durations = {path: recording.seconds for path, recording in recordings.items()}
    intervals = build_labeled_file_intervals(predictions, durations)
    background_class = predictor.bundle.manifest.background_class
    spans = close_sample_gaps(predictor.dataset)
    return LabeledTimeline(segments, spans, intervals, window_scores, background_class)


def _compare_classes(
    predictor: DatasetPredictor, predictions: pd.DataFrame, metrics: dict[str, Any]
) -> dict[str, Any]:
    """List the classes that only the data or only the model has, and score the shared ones."""
    bundle, labels = predictor.bundle, predictions["label"]
    is_shared = labels.isin(bundle.classes)
    is_correct = (labels == predictions["predicted"])[is_shared]
    shared_recall = named_fraction = None
    if timeline := metrics["timeline"]:
        shared = [row for name, row in timeline["classes"].items() if name in bundle.classes]
        if labeled_seconds := sum(row["labeled_seconds"] for row in shared):
            shared_recall = sum(row["correct_seconds"] for row in shared) / labeled_seconds
    elif predictor.dataset.feature_table is None:
        paths = np.setdiff1d(predictions["path"], predictions["path"][is_shared])
        segments, _ = predictor.predict_recordings(paths)
        is_named = ~segments["action"].isin([UNKNOWN, bundle.manifest.background_class])
        named_fraction = segments["path"][is_named].nunique() / len(paths) if len(paths) else None
    return {
        "classes_not_in_model": sorted(set(labels[~is_shared])),
        "classes_not_in_data": sorted(set(bundle.classes) - set(labels)),
        "model_classes_accuracy": float(is_correct.mean()) if len(is_correct) else None,
        "model_classes_time_recall": shared_recall,
        "other_classes_named_fraction": named_fraction,
    }


def _describe_coverage(coverage: dict[str, Any], predictions: pd.DataFrame) -> list[str]:
    warnings = []
    if names := coverage["classes_not_in_model"]:
        item_count = predictions["label"].isin(names).sum()
        templates = {
            "model_classes_accuracy": "Without them, the accuracy is {:.1%}.",
            "model_classes_time_recall": "The recall over time on the other classes is {:.1%}.",
            "other_classes_named_fraction": (
                "The runtime names an action in {:.1%} of their files instead of `unknown`."
            ),
        }
        details = "".join(
            f" {template.format(coverage[key])}"
            for key, template in templates.items()
            if coverage[key] is not None
        )
        warnings.append(
            f"{format_classes(set(names))}: the model lacks the class, so its items "
            f"({item_count} of {len(predictions)}) count as errors.{details}"
        )
    if names := coverage["classes_not_in_data"]:
        warnings.append(
            f"{format_classes(set(names))}: the data has no example, so the recall is not "
            "measured. A prediction of the class counts as an error."
        )
    return warnings


def _list_abstaining_classes(bundle: Bundle) -> list[str]:
    detector = bundle.manifest.detector
    thresholds = zip(bundle.classes, detector.thresholds if detector else (), strict=False)
    background_class = bundle.manifest.background_class
    return [name for name, value in thresholds if value is None and name != background_class]
