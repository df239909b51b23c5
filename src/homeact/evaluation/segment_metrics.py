"""Metrics for predicted segments against labeled spans. Each action is scored independently."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from homeact.evaluation.average_precision import compute_frame_average_precisions
from homeact.evaluation.timeline import (
    NO_INTERVALS,
    TICKS_PER_SECOND,
    LabeledTimeline,
    build_file_intervals,
)
from homeact.structures.intervals import find_intersections, merge_intervals

IOU_THRESHOLD_PERCENTS = (10, 25, 50)
TIMELINE_METRICS = {
    "time_precision": "precision",
    "time_recall": "recall",
    "time_f1": "F1",
    "frame_map": "frame mAP",
    "f1_at_10": "segment F1@10",
    "f1_at_25": "segment F1@25",
    "f1_at_50": "segment F1@50",
    "false_alarms_per_hour": "false alarms per hour",
}
"""The display name of each summary metric."""
COUNT_NAMES = (
    "labeled_seconds",
    "predicted_seconds",
    "correct_seconds",
    "spans",
    "segments",
    "false_alarms",
    *(f"matches_at_{percent}" for percent in IOU_THRESHOLD_PERCENTS),
)

Scores = dict[str, Any]


def score_segments(
    segments: pd.DataFrame, spans: pd.DataFrame, durations: Mapping[str, float]
) -> Scores:
    """Return the summary of `score_timeline` for whole files.

    Args:
        segments: The columns path, start, end and action, with times in seconds.
        spans: The columns path, start, end and label.
        durations: The duration in seconds of each file to score, by path.
    """
    return score_timeline(LabeledTimeline(segments, spans, build_file_intervals(durations)))[0]


def score_timeline(timeline: LabeledTimeline) -> tuple[Scores, dict[str, Scores]]:
    """Compute precision and recall over time, frame mAP, segment F1 and the false alarm rate.

    Segments of one action that overlap or touch are merged, and so are its spans, because labels
    do not identify tracks. Segment F1 matches each span at most once (Lea et al. 2017). A false
    alarm is a segment that overlaps no span of its action. Frame accuracy is the fraction of
    labeled time in which one of its labels is predicted, and is the only metric in which `unknown`
    or background counts.

    Args:
        timeline: The predictions and the ground truth.

    Returns:
        The scores pooled over all actions, and those of each action. An undefined ratio is None.
    """
    predicted, labeled = timeline.predicted_intervals, timeline.labeled_intervals
    hours = float((timeline.intervals["end"] - timeline.intervals["start"]).sum() / 3600)
    counts = {
        name: _count_matches(predicted.get(name, NO_INTERVALS), labeled.get(name, NO_INTERVALS))
        for name in timeline.actions
    }
    totals = {key: sum(entry[key] for entry in counts.values()) for key in COUNT_NAMES}
    average_precisions = compute_frame_average_precisions(timeline)
    frame_map = _divide(sum(average_precisions.values()), len(average_precisions))
    correct = [
        find_intersections(predicted[name], labeled[name])[0] for name in predicted.keys() & labeled
    ]
    correct_seconds, labeled_seconds = (
        _measure_seconds(merge_intervals(np.concatenate([NO_INTERVALS, *parts])))
        for parts in (correct, labeled.values())
    )
    summary = _compute_ratios(totals, frame_map, hours) | {
        "frame_accuracy": _divide(correct_seconds, labeled_seconds) or 0.0,
        "hours": hours,
    }
    return summary, {
        name: _compute_ratios(entry, average_precisions.get(name), hours)
        for name, entry in counts.items()
    }


def _count_matches(predicted: np.ndarray, labeled: np.ndarray) -> dict[str, float]:
    """Return the values of COUNT_NAMES for the merged intervals of one action."""
    intersections, segment_indices, span_indices = find_intersections(predicted, labeled)
    overlaps, segment_lengths, span_lengths = (
        np.diff(intervals).ravel() for intervals in (intersections, predicted, labeled)
    )
    iou = overlaps / (segment_lengths[segment_indices] + span_lengths[span_indices] - overlaps)
    order = np.argsort(-iou, kind="stable")
    best_pairs = order[np.unique(segment_indices[order], return_index=True)[1]]
    values = (
        *map(_measure_seconds, (labeled, predicted, intersections)),
        len(labeled),
        len(predicted),
        len(predicted) - len(best_pairs),
        *(
            len(np.unique(span_indices[best_pairs[iou[best_pairs] >= percent / 100]]))
            for percent in IOU_THRESHOLD_PERCENTS
        ),
    )
    return dict(zip(COUNT_NAMES, values, strict=True))


def _compute_ratios(counts: Mapping[str, float], frame_map: float | None, hours: float) -> Scores:
    correct, predicted, labeled = (
        counts[f"{name}_seconds"] for name in ("correct", "predicted", "labeled")
    )
    interval_count = max(counts["segments"] + counts["spans"], 1)
    return {
        "time_precision": _divide(correct, predicted),
        "time_recall": _divide(correct, labeled),
        "time_f1": _divide(2 * correct, predicted + labeled),
        "frame_map": frame_map,
        **{
            f"f1_at_{percent}": 2 * counts[f"matches_at_{percent}"] / interval_count
            for percent in IOU_THRESHOLD_PERCENTS
        },
        "false_alarms_per_hour": _divide(counts["false_alarms"], hours) or 0.0,
        "false_alarms": counts["false_alarms"],
        "labeled_seconds": round(labeled, 3),
        "predicted_seconds": round(predicted, 3),
        "correct_seconds": round(correct, 3),
    }


def _measure_seconds(intervals: np.ndarray) -> float:
    return float(np.diff(intervals).sum() / TICKS_PER_SECOND)


def _divide(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None
