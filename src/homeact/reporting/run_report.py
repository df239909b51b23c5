"""Writes the report of `train` or `evaluate`, and prints its summary."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from homeact.console import print_table, result_console
from homeact.data.dataset import Dataset
from homeact.data.splits.overlap import format_classes
from homeact.data.splits.strategies import Split
from homeact.evaluation.metrics import SUMMARY_METRICS
from homeact.evaluation.results import DetectionResult
from homeact.evaluation.segment_metrics import TIMELINE_METRICS
from homeact.evaluation.timeline import LabeledTimeline
from homeact.io.atomic import write_json, write_text
from homeact.io.output.result_kinds import REPORT_DIRECTORY
from homeact.io.table.writer import write_csv
from homeact.reporting.figures import (
    MAX_TIMELINE_FILES,
    render_confusion_matrix,
    render_learning_curves,
    render_timeline,
)
from homeact.reporting.html import embed_image, embed_svg, format_number, write_page
from homeact.reporting.tables import build_metric_tables
from homeact.structures.windows import Windows
from homeact.visualization.sample_preview import render_sample_preview

METRICS_FILE = "metrics.json"
PREDICTIONS_FILE = "predictions.csv"
REPORT_FILE = "report.html"
MAX_ERROR_EXAMPLES = 12
SIMULATED_WARNING = "The data is simulated, so the score does not apply to real homes."


@dataclass(frozen=True)
class Report:
    """The content of a report.

    Attributes:
        dataset: The dataset, for previews and data issues.
        predictions: One row per tested item, indexed like `dataset.items`.
        metrics: The content of metrics.json.
        areas: The area type of each class.
        get_window: Maps an item index to one of the item's windows.
        timeline: The runtime's output on untrimmed data.
        epoch_curves: A network's metrics by name, for each fold and epoch.
        size_curve: (training window count, accuracy) pairs on the first fold.
    """

    dataset: Dataset
    predictions: pd.DataFrame
    metrics: Mapping[str, Any]
    areas: Mapping[str, str]
    get_window: Callable[[int], Windows]
    timeline: LabeledTimeline | None = None
    epoch_curves: Sequence[Sequence[Mapping[str, float]]] = ()
    size_curve: Sequence[tuple[int, float]] = ()


def collect_warnings(dataset: Dataset, split: Split) -> list[str]:
    """Return the limitations of a score that is measured on `dataset` with `split`."""
    warnings = list(split.notes)
    if dataset.simulated:
        warnings.append(SIMULATED_WARNING)
    labels = dataset.items["label"]
    untrained = {
        name for train, test in split.folds for name in set(labels[test]) - set(labels[train])
    }
    untested = set(labels) - {name for _, test in split.folds for name in labels[test].unique()}
    if untrained:
        warnings.append(
            f"{format_classes(untrained)}: every example is in one fold, so the class is absent "
            "from that fold's training set and its examples count as errors. "
            f"Add examples from another {split.unit}."
        )
    if untested:
        warnings.append(f"{format_classes(untested)}: no example was tested.")
    return warnings


def collect_detection_warnings(
    detection: DetectionResult, timeline_scores: Mapping[str, Any] | None
) -> list[str]:
    """Summarize the classes that abstain in `detection`, or are untested in `timeline_scores`."""
    abstaining = [entry for entry in detection.classes if entry.message in detection.warnings]
    messages = {entry.message for entry in abstaining}
    warnings = [warning for warning in detection.warnings if warning not in messages]
    if abstaining:
        counts = {f"{entry.name} ({entry.missing_item_count})" for entry in abstaining}
        warnings.append(
            f"{len(abstaining)} of {len(detection.classes)} classes are never predicted, because "
            f"they do not reach precision={detection.precision:g} on held-out data. Estimated "
            f"examples to add: {format_classes(counts)}. The report gives the reason for each."
        )
    class_scores = timeline_scores["classes"] if timeline_scores else {}
    if untested := {
        entry.name
        for entry in detection.classes
        if entry.threshold is not None
        and entry.name in class_scores
        and not class_scores[entry.name]["predicted_seconds"]
    }:
        warnings.append(
            f"{format_classes(untested)}: the saved model can predict the class, but no fold's "
            "model did, so its precision over time is not measured."
        )
    return warnings


def write_report(directory: Path, report: Report) -> None:
    """Write the page, figures, tables, predictions and metrics of `report` to `directory`."""
    metrics, timeline = report.metrics, report.timeline
    figures = {
        "timeline": render_timeline(timeline) if timeline else None,
        "confusion_matrix": render_confusion_matrix(
            list(metrics["classes"]), np.array(metrics["confusion_matrix"])
        ),
        "learning_curves": render_learning_curves(report.epoch_curves, report.size_curve),
    }
    for name, svg in figures.items():
        if svg:
            write_text(directory / REPORT_DIRECTORY / f"{name}.svg", svg)
    for name, table in (build_metric_tables(metrics) | _build_source_tables(report)).items():
        write_csv(directory / REPORT_DIRECTORY / f"{name}.csv", table)
    write_page(
        directory / REPORT_FILE,
        "report",
        metrics=metrics,
        metric_names=SUMMARY_METRICS,
        timeline_metric_names=TIMELINE_METRICS,
        max_timeline_files=MAX_TIMELINE_FILES,
        report_directory=REPORT_DIRECTORY,
        areas=report.areas,
        dataset=report.dataset,
        error_examples=_render_error_examples(report),
        figures={name: svg and embed_svg(svg) for name, svg in figures.items()},
    )
    write_csv(directory / PREDICTIONS_FILE, report.predictions)
    write_json(directory / METRICS_FILE, metrics)


def print_summary(metrics: Mapping[str, Any], directory: Path) -> None:
    """Print the summary `metrics` and warnings of the result in `directory`."""
    if timeline := metrics.get("timeline"):
        result_console.print(
            f"The runtime on {timeline['hours'] * 60:.1f} minutes of {timeline['files']} file(s):"
        )
        names = ("time_precision", "time_recall", "frame_map", "f1_at_50")
        values = [format_number(timeline[name]) for name in names]
        print_table(
            [TIMELINE_METRICS[name] for name in (*names, "false_alarms_per_hour")],
            [[*values, format_number(timeline["false_alarms_per_hour"], 1)]],
        )
        result_console.print("Classification of the labeled spans, given their boundaries:")
    columns = {name: format_number(metrics[name]) for name in SUMMARY_METRICS}
    if metrics["fit_seconds"] is not None:
        columns["fit seconds"] = format_number(metrics["fit_seconds"], 1)
    print_table(list(columns), [list(columns.values())])
    result_console.print(f"Tested on {metrics['items']} items in {metrics['split']}.")
    if interval := metrics["accuracy_interval"]:
        result_console.print(
            f"95% confidence interval of the accuracy: {interval[0]:.1%} to {interval[1]:.1%}."
        )
    for warning in metrics["cautions"]:
        result_console.print(warning)
    result_console.print(f"Report: {directory / REPORT_FILE}")


def _build_source_tables(report: Report) -> dict[str, pd.DataFrame]:
    """Return the data behind the figures, and the data issues, by file stem."""
    epochs = [
        {"curve": curve_number, "epoch": epoch, **values}
        for curve_number, curve in enumerate(report.epoch_curves, start=1)
        for epoch, values in enumerate(curve, start=1)
    ]
    sizes = [{"training_windows": size, "accuracy": value} for size, value in report.size_curve]
    tables = {
        "learning_curves": pd.DataFrame(epochs or sizes),
        "problems": pd.DataFrame(map(vars, report.dataset.problems)),
        "segments": report.timeline.segments if report.timeline else pd.DataFrame(),
    }
    return {name: table for name, table in tables.items() if len(table.columns)}


def _render_error_examples(report: Report) -> list[dict[str, Any]]:
    misclassified = report.predictions.query("label != predicted and confidence > 0")
    examples = []
    for index, row in misclassified.nlargest(MAX_ERROR_EXAMPLES, "confidence").iterrows():
        item_index = int(str(index))
        preview = render_sample_preview(report.dataset, item_index, report.get_window(item_index))
        examples.append({**row, "has_start": pd.notna(row["start"]), "image": embed_image(preview)})
    return examples
