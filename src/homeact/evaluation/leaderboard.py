"""Ranks completed runs and tests their differences for statistical significance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from homeact.data.splits.strategies import CLAUSE_SEPARATOR
from homeact.evaluation.metrics import (
    SUMMARY_METRICS,
    compute_accuracy_interval,
    compute_clustered_error,
)

SIGNIFICANCE_LEVEL = 0.05
NOT_SIGNIFICANT = "within chance"
"""The documented value of the `against_best` column."""
SELECTION_FOLD_COUNT = 5
SELECTION_REPEAT_COUNT = 40
ITEM_KEY_COLUMNS = ["path", "label", "start", "fold", "group"]


@dataclass(frozen=True)
class LeaderboardEntry:
    """A completed run in a comparison.

    Attributes:
        name: The entry's name.
        folder: The run's directory.
        metrics: The content of metrics.json.
        predictions: The content of predictions.csv.
    """

    name: str
    folder: Path
    metrics: Mapping[str, Any]
    predictions: pd.DataFrame

    @property
    def is_correct(self) -> np.ndarray:
        """(items,) 1.0 for each correct prediction, and otherwise 0.0."""
        return (self.predictions["label"] == self.predictions["predicted"]).to_numpy(float)

    def has_same_items(self, other: "LeaderboardEntry") -> bool:
        """Return whether `other` was tested on the same items, folds and groups."""
        return self.predictions[ITEM_KEY_COLUMNS].equals(other.predictions[ITEM_KEY_COLUMNS])


@dataclass(frozen=True)
class Leaderboard:
    """The ranking of a comparison.

    Attributes:
        table: One row per entry, best first. Entries without a result are last.
        winner: The best entry.
        fair_accuracy: The winner's expected accuracy, corrected for selection bias. It is None
            unless all entries share test items from two or more groups.
        fair_interval: The 95% confidence interval of `fair_accuracy`.
    """

    table: pd.DataFrame
    winner: LeaderboardEntry
    fair_accuracy: float | None
    fair_interval: list[float] | None


def build_leaderboard(
    entries: Sequence[LeaderboardEntry], unfinished: Mapping[str, str]
) -> Leaderboard:
    """Rank runs by accuracy, with those on leaky splits last.

    Args:
        entries: The completed runs.
        unfinished: The status of each entry without a result, by name.
    """
    ordered = sorted(entries, key=_get_sort_key)
    winner = ordered[0]
    groups = winner.predictions["group"].to_numpy()
    comparable = [entry for entry in ordered[1:] if entry.has_same_items(winner)]
    adjusted_p_values = apply_holm_correction(
        [
            compute_paired_p_value(winner.is_correct - entry.is_correct, groups)
            for entry in comparable
        ]
    )
    p_values = dict(zip((entry.name for entry in comparable), adjusted_p_values, strict=True))
    rows = [_build_row(entry, entry is winner, p_values.get(entry.name)) for entry in ordered]
    table = pd.DataFrame(
        rows + [{"name": name, "status": status} for name, status in unfinished.items()]
    )
    if len(comparable) + 1 < len(entries) or len(np.unique(groups)) < 2:
        return Leaderboard(table, winner, None, None)
    selected_scores = cross_validate_selection(
        np.column_stack([entry.is_correct for entry in entries]), groups
    )
    return Leaderboard(
        table,
        winner,
        float(selected_scores.mean()),
        compute_accuracy_interval(selected_scores, groups),
    )


def _get_sort_key(entry: LeaderboardEntry) -> tuple[bool, bool, float]:
    """Among leaky splits, a random one leaks more than a grouped one that shares people."""
    protocol = entry.metrics["split"].partition(CLAUSE_SEPARATOR)[0]
    return entry.metrics["leaks"], "random" in protocol, -entry.metrics["accuracy"]


def compute_paired_p_value(differences: np.ndarray, groups: np.ndarray) -> float:
    """Return the two-sided p-value of a paired t-test that is clustered by group.

    The clustered standard error is unreliable with few groups, so the per-item standard error is
    its lower bound.

    Args:
        differences: (items,) paired differences between two entries' scores.
        groups: (items,) the group of each item.
    """
    standard_error, degrees_of_freedom = compute_clustered_error(differences, groups)
    if degrees_of_freedom == 0 or not differences.any():
        return 1.0
    standard_error = max(standard_error, np.linalg.norm(differences) / len(differences))
    return float(2 * stats.t.sf(abs(differences.mean()) / standard_error, degrees_of_freedom))


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Adjust `p_values` for multiple comparisons with the Holm-Bonferroni method."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)[order.argsort()].tolist()


def cross_validate_selection(is_correct: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Score each item with the entry that is most accurate on other groups.

    No item influences the selection that it is scored on, so the result has no selection bias.

    Args:
        is_correct: (items, entries) 1.0 for each correct prediction, and otherwise 0.0.
        groups: (items,) the group of each item.

    Returns:
        (items,) scores, averaged over random partitions of the groups.
    """
    group_indices = np.unique(groups, return_inverse=True)[1]
    correct_counts = pd.DataFrame(is_correct).groupby(group_indices).sum()
    rng, total = np.random.default_rng(0), np.zeros(len(is_correct))
    for _ in range(SELECTION_REPEAT_COUNT):
        fold_ids = rng.permutation(len(correct_counts)) % SELECTION_FOLD_COUNT
        out_of_fold_counts = (
            correct_counts.sum() - correct_counts.groupby(fold_ids).sum()
        ).to_numpy()
        total += is_correct[
            np.arange(len(is_correct)), out_of_fold_counts.argmax(axis=1)[fold_ids[group_indices]]
        ]
    return total / SELECTION_REPEAT_COUNT


def _build_row(entry: LeaderboardEntry, is_winner: bool, p_value: float | None) -> dict[str, Any]:
    metrics = entry.metrics
    low, high = metrics["accuracy_interval"] or (None, None)
    if p_value is None:
        comparison = "best" if is_winner else "other test items"
    else:
        comparison = "worse" if p_value < SIGNIFICANCE_LEVEL else NOT_SIGNIFICANT
    rooms = metrics.get("rooms", {}).get("mean", {})
    return {
        "name": entry.name,
        **{key: metrics[key] for key in ("model", "features", "accuracy")},
        "accuracy_low": low,
        "accuracy_high": high,
        "against_best": comparison,
        "p_value": p_value,
        **{key: metrics[key] for key in SUMMARY_METRICS},
        **{f"room_{key}": value for key, value in rooms.items()},
        **{key: metrics[key] for key in ("fit_seconds", "latency_ms", "size_mb", "split", "leaks")},
        "export_error": metrics.get("export_error"),
        "run": entry.folder.name,
        "status": "ok",
    }
