"""The SVG figures of a report. Templates draw those with class names, in the viewer's fonts."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from homeact.evaluation.timeline import NO_INTERVALS, TICKS_PER_SECOND, LabeledTimeline
from homeact.reporting.html import render_template
from homeact.structures.intervals import compute_coverage_mask, find_intersections, merge_intervals
from homeact.visualization.timeline import compute_ticks, format_time

MAX_NAME_LENGTH = 32
CHARACTER_WIDTH = 7
MAX_TIMELINE_FILES = 40
TIMELINE_WIDTH = 800
"""The width of the time axis, in pixels."""


def render_confusion_matrix(classes: Sequence[str], matrix: np.ndarray) -> str:
    """Return the SVG of the (classes, classes) counts `matrix`, with `classes` on both axes."""
    names = [_shorten_name(name) for name in classes]
    fractions = matrix / matrix.sum(axis=1, keepdims=True).clip(min=1)
    return render_template(
        "confusion_matrix.svg",
        names=names,
        margin=_measure_margin(names),
        cell_size=max(26, 8 + CHARACTER_WIDTH * len(str(matrix.max()))),
        cells=[(*cell, matrix[*cell], fractions[*cell]) for cell in np.argwhere(matrix)],
    )


def render_timeline(timeline: LabeledTimeline) -> str:
    """Return the SVG of `timeline`: for each file and action, its labels above its predictions."""
    bounds = timeline.file_bounds
    file_count = min(len(bounds), MAX_TIMELINE_FILES)
    bounds = bounds.iloc[np.linspace(0, len(bounds) - 1, file_count).round().astype(int)]
    predicted, labeled = timeline.predicted_intervals, timeline.labeled_intervals
    bars_by_action = {
        name: _split_by_outcome(predicted.get(name, NO_INTERVALS), labeled.get(name, NO_INTERVALS))
        for name in timeline.actions
    }
    files = []
    for path, (offset, length) in zip(bounds.index, bounds.to_numpy(), strict=True):
        rows = []
        for name, bars_by_kind in bars_by_action.items():
            bars = {
                kind: _map_to_pixels(bars, offset, length) for kind, bars in bars_by_kind.items()
            }
            if any(map(len, bars.values())):
                rows.append((_shorten_name(name), bars))
        seconds = length / TICKS_PER_SECOND
        ticks = [
            (TIMELINE_WIDTH * tick / seconds, format_time(tick, seconds))
            for tick in compute_ticks(seconds)
        ]
        scored = _map_to_pixels(timeline.scored_intervals, offset, length)
        files.append({"name": _shorten_name(path), "ticks": ticks, "rows": rows, "scored": scored})
    names = [*map(_shorten_name, [*bounds.index, *timeline.actions])]
    return render_template(
        "timeline.svg", files=files, margin=_measure_margin(names) + 16, width=TIMELINE_WIDTH
    )


def render_learning_curves(
    epoch_curves: Sequence[Sequence[Mapping[str, float]]], size_curve: Sequence[tuple[int, float]]
) -> str | None:
    """Return the SVG of the learning curves, or None if there are none.

    Args:
        epoch_curves: A network's metrics by name, for each fold and epoch.
        size_curve: (training window count, accuracy) pairs, drawn if there are no `epoch_curves`.
    """
    if not epoch_curves and len(size_curve) < 2:
        return None
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8 if epoch_curves else 4.5, 2.8), layout="constrained")
    if epoch_curves:
        loss_axes, accuracy_axes = figure.subplots(1, 2)
        for curve in map(pd.DataFrame, epoch_curves):
            epochs = curve.index + 1
            loss_axes.plot(epochs, curve["training"], color="#7fa1cc")
            if "validation" in curve:
                loss_axes.plot(epochs, curve["validation"], color="#c9691b")
                accuracy_axes.plot(epochs, 100 * curve["accuracy"], color="#c9691b")
        loss_axes.legend(["training", *["validation"] * accuracy_axes.has_data()], frameon=False)
        loss_axes.set(xlabel="epoch", ylabel="loss (one line per fold)")
        accuracy_axes.set(
            xlabel="epoch", ylabel="validation accuracy (%)", visible=accuracy_axes.has_data()
        )
    else:
        sizes, accuracies = zip(*size_curve, strict=True)
        axes = figure.subplots()
        axes.plot(sizes, [100 * accuracy for accuracy in accuracies], "o-", color="#1d4f91")
        axes.set(xlabel="training windows", ylabel="accuracy on the first fold (%)")
        axes.set_xlim(0, 1.05 * max(sizes))
    figure.savefig(buffer := io.StringIO(), format="svg", metadata={"Date": None})
    return buffer.getvalue()


def _split_by_outcome(predicted: np.ndarray, labeled: np.ndarray) -> dict[str, np.ndarray]:
    edges = np.unique(np.concatenate([predicted, labeled]))
    parts = np.column_stack([edges[:-1], edges[1:]])
    is_predicted = compute_coverage_mask(predicted, parts[:, 0])
    is_labeled = compute_coverage_mask(labeled, parts[:, 0])
    return {
        "labeled": labeled,
        "correct": parts[is_predicted & is_labeled],
        "incorrect": parts[is_predicted & ~is_labeled],
    }


def _map_to_pixels(intervals: np.ndarray, offset: int, length: int) -> np.ndarray:
    """Return the pixel columns of one file's `intervals`. Merging bounds the figure's size."""
    ticks = find_intersections(intervals, np.array([[offset, offset + length]]))[0] - offset
    pixels = np.rint(ticks * TIMELINE_WIDTH / length).astype(int)
    pixels[:, 1] = np.maximum(pixels[:, 1], pixels[:, 0] + 1)
    return merge_intervals(pixels)


def _shorten_name(name: str) -> str:
    """Keep the end of `name`, where paths differ, and replace characters that XML forbids."""
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= MAX_NAME_LENGTH else "…" + name[1 - MAX_NAME_LENGTH :]


def _measure_margin(names: Sequence[str]) -> int:
    """Estimate the width in pixels of the longest of `names`. A CJK character is twice as wide."""
    widths = (sum(1 + (character > "\u2e7f") for character in name) for name in names)
    return 16 + CHARACTER_WIDTH * max(widths)
