"""Classification metrics for a table of held-out predictions, independent of the model."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support, roc_auc_score

SUMMARY_METRICS = ("accuracy", "auc", "recall", "precision", "f1", "kappa", "mcc")
CALIBRATION_BIN_COUNT = 15
CLASS_METRICS = ("precision", "recall", "f1")
NO_PREDICTION = "(no data)"
"""The `predicted` value of an item that has no data, or whose fold has no training data."""


def compute_metrics(
    predictions: pd.DataFrame, classes: list[str], fit_seconds: float | None
) -> dict[str, Any]:
    """Compute the metrics of metrics.json. Summary metrics are pooled and weighted by support.

    Args:
        predictions: One row per item, with `label`, `predicted`, `confidence`, `fold`, `group`
            and a `p_CLASS` column for each class.
        classes: The class names.
        fit_seconds: The fit time to report, or None if nothing was fitted.
    """
    table = _encode_classes(predictions, classes)
    folds = [
        {"fold": int(str(fold)), "items": len(subset), **_compute_summary_metrics(subset, classes)}
        for fold, subset in table.groupby("fold")
    ]
    *class_metrics, support = _compute_precision_recall_f1(table, None, labels=range(len(classes)))
    is_correct = (table["label"] == table["predicted"]).to_numpy()
    metrics = {
        **_compute_summary_metrics(table, classes),
        "fit_seconds": fit_seconds,
        "items": len(table),
        "accuracy_interval": compute_accuracy_interval(is_correct, table["group"].to_numpy()),
        "calibration_error": compute_calibration_error(is_correct, table["confidence"].to_numpy()),
        "spread": {name: _compute_std([fold[name] for fold in folds]) for name in SUMMARY_METRICS},
        "folds": folds,
        "classes": {
            name: {**dict(zip(CLASS_METRICS, map(float, row), strict=True)), "support": int(count)}
            for name, count, *row in zip(classes, support, *class_metrics, strict=True)
        },
        "averages": {
            average: _compute_averages(table, average) for average in ("micro", "macro", "weighted")
        },
        "confusion_matrix": _compute_confusion_matrix(table, classes).tolist(),
    }
    if "room" in table:
        rooms = {room: _compute_averages(subset, "macro") for room, subset in table.groupby("room")}
        metrics["rooms"] = rooms | {"mean": pd.DataFrame(rooms).mean(axis=1).to_dict()}
    return metrics


def compute_accuracy_interval(is_correct: np.ndarray, groups: np.ndarray) -> list[float] | None:
    """Compute the 95% Korn-Graubard confidence interval of an accuracy.

    It is the Clopper-Pearson interval at the effective sample size of the clustered items.

    Args:
        is_correct: (items,) scores from 0 to 1.
        groups: (items,) the group of each item.

    Returns:
        The lower and upper bounds, or None if there is only one group.
    """
    standard_error, degrees_of_freedom = compute_clustered_error(is_correct.astype(float), groups)
    if degrees_of_freedom == 0:
        return None
    accuracy = is_correct.mean()
    effective_count = (
        min(len(is_correct), accuracy * (1 - accuracy) / standard_error**2)
        if standard_error
        else len(is_correct)
    )
    effective_count *= (
        stats.t.ppf(0.975, len(is_correct) - 1) / stats.t.ppf(0.975, degrees_of_freedom)
    ) ** 2
    correct_count, error_count = effective_count * accuracy, effective_count * (1 - accuracy)
    low = stats.beta.ppf(0.025, correct_count, error_count + 1) if correct_count else 0
    return [
        float(low),
        float(stats.beta.ppf(0.975, correct_count + 1, error_count) if error_count else 1),
    ]


def compute_clustered_error(values: np.ndarray, groups: np.ndarray) -> tuple[float, int]:
    """Return the cluster-robust standard error of a mean, and its degrees of freedom.

    Args:
        values: (items,) the values to average.
        groups: (items,) the group of each item.
    """
    group_residuals = np.bincount(np.unique(groups, return_inverse=True)[1], values - values.mean())
    degrees_of_freedom = len(group_residuals) - 1
    variance = (group_residuals**2).sum() * len(group_residuals) / max(degrees_of_freedom, 1)
    return float(np.sqrt(variance) / len(values)), degrees_of_freedom


def compute_calibration_error(is_correct: np.ndarray, confidence: np.ndarray) -> float:
    """Return the expected calibration error over equal-width confidence bins.

    Args:
        is_correct: (items,) whether each prediction is correct.
        confidence: (items,) the probability of each predicted class.
    """
    bins = np.minimum(confidence * CALIBRATION_BIN_COUNT, CALIBRATION_BIN_COUNT - 1).astype(int)
    return float(abs(np.bincount(bins, is_correct - confidence)).sum() / len(is_correct))


def _encode_classes(predictions: pd.DataFrame, classes: list[str]) -> pd.DataFrame:
    index = pd.Index(classes)
    class_indices = {
        column: index.get_indexer(predictions[column]) for column in ("label", "predicted")
    }
    return predictions.assign(**class_indices)


def _compute_summary_metrics(table: pd.DataFrame, classes: list[str]) -> dict[str, float | None]:
    # The last column holds the items without a prediction, whose class index is -1.
    labels = [*range(len(classes)), -1]
    confusion = confusion_matrix(table["label"], table["predicted"], labels=labels) / len(table)
    label_fractions, predicted_fractions, accuracy = (
        confusion.sum(axis=1),
        confusion.sum(axis=0),
        np.trace(confusion),
    )
    excess_agreement = accuracy - label_fractions @ predicted_fractions
    mcc_scale = np.sqrt(
        abs(
            (1 - label_fractions @ label_fractions)
            * (1 - predicted_fractions @ predicted_fractions)
        )
    )
    weighted = _compute_averages(table, "weighted")
    weighted_aucs = [
        (weight, roc_auc_score(table["label"] == class_index, table[f"p_{classes[class_index]}"]))
        for class_index, weight in enumerate(label_fractions)
        if 0 < weight < 1 - 1e-9
    ]
    return {
        "accuracy": float(accuracy),
        "auc": float(sum(weight * auc for weight, auc in weighted_aucs)) if weighted_aucs else None,
        **{name: weighted[name] for name in ("recall", "precision", "f1")},
        "kappa": float(excess_agreement / (1 - label_fractions @ predicted_fractions))
        if label_fractions @ predicted_fractions < 1 - 1e-9
        else 0.0,
        "mcc": float(excess_agreement / mcc_scale) if mcc_scale > 1e-7 else 0.0,
    }


def _compute_confusion_matrix(table: pd.DataFrame, classes: list[str]) -> np.ndarray:
    return confusion_matrix(table["label"], table["predicted"], labels=range(len(classes)))


def _compute_precision_recall_f1(
    table: pd.DataFrame, average: str | None, **options: Any
) -> tuple[Any, ...]:
    return precision_recall_fscore_support(
        table["label"], table["predicted"], average=average, zero_division=0, **options
    )


def _compute_averages(table: pd.DataFrame, average: str) -> dict[str, float]:
    labels = np.setdiff1d(table[["label", "predicted"]], [-1])
    return dict(
        zip(
            CLASS_METRICS,
            map(float, _compute_precision_recall_f1(table, average, labels=labels)[:3]),
            strict=True,
        )
    )


def _compute_std(values: list[float | None]) -> float | None:
    defined_values = [value for value in values if value is not None]
    return float(np.std(defined_values, ddof=1)) if len(defined_values) > 1 else None
