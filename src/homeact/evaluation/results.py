"""The pooled held-out results of a cross-validation."""

from dataclasses import dataclass

import pandas as pd

from homeact.runtime.detector import Detector


@dataclass(frozen=True)
class ClassEvidence:
    """A class's threshold, and the held-out evidence on which it was set.

    Attributes:
        name: The class.
        threshold: The minimum score, or None if the class abstains.
        precision: The estimated precision at the threshold. For a class that abstains, the highest
            one at any threshold, or None if it has too few examples.
        recall: The fraction of its held-out windows that reach the threshold.
        item_count: The number of its held-out clips or spans.
        group_count: The number of groups that those come from.
        missing_item_count: For a class that abstains, an estimate of the examples to add.
        message: For a class that abstains, the reason and the remedy.
    """

    name: str
    threshold: float | None
    precision: float | None
    recall: float
    item_count: int
    group_count: int
    missing_item_count: int = 0
    message: str = ""


@dataclass(frozen=True)
class HeldOutTimeline:
    """The runtime's output on held-out time. Each fold's thresholds come from the other folds.

    Attributes:
        segments: The columns of segments.csv, without area types.
        scores: `path`, `person`, `time` and a `p_CLASS` column per class, for each window.
        intervals: `path`, `start`, `end` and `fold` of the held-out time.
    """

    segments: pd.DataFrame
    scores: pd.DataFrame
    intervals: pd.DataFrame


@dataclass(frozen=True)
class DetectionResult:
    """The detector of the final model.

    Attributes:
        detector: The calibration and thresholds, fitted on all held-out windows.
        precision: The target precision.
        classes: The evidence of each of the final model's classes.
        warnings: Messages for the user, such as those of the classes that abstain.
        timeline: The held-out output for untrimmed data, or None for trimmed clips.
    """

    detector: Detector
    precision: float
    classes: list[ClassEvidence]
    warnings: list[str]
    timeline: HeldOutTimeline | None


@dataclass(frozen=True)
class CrossValidationResult:
    """The results of all folds.

    Attributes:
        predictions: One row per held-out item, with the columns that `compute_metrics` reads.
        inverse_temperature: The temperature scaling fitted on all held-out predictions.
        detection: The per-class calibration and thresholds.
        fit_seconds: The fit time, summed over the folds.
        ablations: The accuracy with each named subset of the streams.
        epoch_curves: A network's metrics by name, for each fold and epoch.
        size_curve: (training window count, accuracy) pairs on the first fold.
    """

    predictions: pd.DataFrame
    inverse_temperature: float
    detection: DetectionResult
    fit_seconds: float
    ablations: dict[str, float]
    epoch_curves: list[list[dict[str, float]]]
    size_curve: list[tuple[int, float]]
