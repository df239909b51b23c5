"""The content of metrics.json that `train` and `evaluate` share."""

from dataclasses import replace
from typing import Any

import pandas as pd

from homeact.evaluation.metrics import compute_metrics
from homeact.evaluation.segment_metrics import score_timeline
from homeact.evaluation.timeline import LabeledTimeline

MAX_GROUP_NAMES = 3
MAX_SCORED_FOLDS = 100
"""Beyond this, as when each file is left out in turn, the timeline is scored only as a whole."""


def compute_run_metrics(
    predictions: pd.DataFrame,
    classes: list[str],
    fit_seconds: float | None,
    group_unit: str,
    timeline: LabeledTimeline | None,
) -> dict[str, Any]:
    """Compute the item metrics and the `timeline` metrics, pooled and for each named fold.

    Args:
        predictions: See `compute_metrics`.
        classes: The class names.
        fit_seconds: The fit time to report, or None if nothing was fitted.
        group_unit: What a group is: a column of `predictions`, `file`, `video` or a kind of block.
        timeline: The runtime's output on untrimmed data, with a `fold` column in its `intervals`.
    """
    metrics = compute_metrics(predictions, classes, fit_seconds)
    fold_names = name_folds(predictions, group_unit)
    for fold in metrics["folds"]:
        fold["name"] = fold_names[fold["fold"]]
    if timeline is None:
        return metrics | {"timeline": None}
    # Folds that divide a file would cut its segments, and count the pieces as false alarms.
    has_whole_files = not timeline.intervals["path"].duplicated().any()
    for fold in metrics["folds"] if has_whole_files and len(fold_names) <= MAX_SCORED_FOLDS else ():
        intervals = timeline.intervals[timeline.intervals["fold"] == fold["fold"]]
        if len(intervals):
            fold["timeline"] = score_timeline(replace(timeline, intervals=intervals))[0]
    summary, class_scores = score_timeline(timeline)
    file_count = timeline.intervals["path"].nunique()
    return {"timeline": summary | {"files": file_count, "classes": class_scores}} | metrics


def name_folds(predictions: pd.DataFrame, group_unit: str) -> dict[int, str]:
    """Name each fold by the groups that it holds out, or by its number if folds share a group.

    Args:
        predictions: The held-out items, with `fold`, `path` and any group columns.
        group_unit: See `compute_run_metrics`.
    """
    names = {int(fold): f"fold {fold + 1}" for fold in predictions["fold"].unique()}
    column = "path" if group_unit in ("file", "video") else group_unit
    if column not in predictions:
        return names
    groups = predictions[column].fillna("").astype(str).replace("", f"no {group_unit}")
    if "room" in predictions and predictions.groupby("fold")["room"].nunique().max() == 1:
        groups += " in " + predictions["room"].astype(str)
    if predictions["fold"].groupby(groups).nunique().max() > 1:
        return names
    for fold, members in groups.groupby(predictions["fold"]).unique().items():
        if len(members) <= MAX_GROUP_NAMES:
            names[fold] = ", ".join(sorted(members))
        else:
            names[fold] = f"{min(members)} and {len(members) - 1} more"
    return names
