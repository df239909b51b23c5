"""Sets each class's threshold for a target precision, or explains why the class abstains."""

import math
from dataclasses import dataclass

import numpy as np

from homeact.evaluation.results import ClassEvidence
from homeact.training.detection_calibration import Calibration
from homeact.training.detection_samples import DetectionSamples

MIN_THRESHOLD = 0.5
"""Clean data could reach the precision at a lower threshold, but only by adding false alarms."""
MIN_ITEM_COUNT = 2
MAX_DATA_FACTOR = 10


@dataclass(frozen=True)
class ThresholdSelector:
    """Selects thresholds from calibrated held-out samples.

    Attributes:
        samples: The held-out samples.
        calibration: Their scores, targets and weights.
        groups: (items,) the group of each item.
        unit: The display name of a group.
        precision: The target precision.
    """

    samples: DetectionSamples
    calibration: Calibration
    groups: np.ndarray
    unit: str
    precision: float

    def evaluate_class(self, class_index: int, name: str) -> ClassEvidence:
        """Return the threshold and the evidence of the class `name` at `class_index`."""
        is_used = (self.samples.class_indices == class_index) & (
            self.calibration.sample_weights > 0
        )
        rows = np.flatnonzero(is_used)
        rows = rows[np.argsort(-self.calibration.scores[rows], kind="stable")]
        samples, scores = self.samples[rows], self.calibration.scores[rows]
        targets, weights = self.calibration.targets[rows], self.calibration.sample_weights[rows]
        items, first_ranks = np.unique(samples.span_indices[samples.targets], return_index=True)
        counts = len(items), len(np.unique(self.groups[items]))
        required_count = compute_required_item_count(self.precision)
        if len(items) < required_count:
            missing_count = required_count - len(items)
            message = (
                f"{name} is never predicted: precision={self.precision:g} requires {required_count}"
                f" held-out examples, and it has {len(items)}. Add at least {missing_count} more, "
                f"from another {self.unit}."
            )
            return ClassEvidence(name, None, None, 0.0, *counts, missing_count, message)
        # Averaging with the calibrated scores keeps a few lucky samples from setting a threshold.
        precisions = (weights * (targets + scores) / 2).cumsum() / weights.cumsum()
        first_rank = np.flatnonzero(samples.targets)[np.sort(first_ranks)[required_count - 1]]
        min_threshold = min(MIN_THRESHOLD, self.precision)
        is_candidate = (precisions >= self.precision) & (scores >= min_threshold)
        if not len(candidates := np.flatnonzero(is_candidate[first_rank:]) + first_rank):
            return self._explain_low_precision(name, float(precisions[first_rank:].max()), *counts)
        count = candidates[-1] + 1
        next_score = scores[count] if count < len(scores) else 0.0
        is_limited = next_score >= min_threshold
        threshold = (scores[count - 1] + next_score) / 2 if is_limited else min_threshold
        precision = np.average(targets[:count], weights=weights[:count])
        recall = samples.targets[:count].sum() / samples.targets.sum()
        return ClassEvidence(name, float(threshold), float(precision), float(recall), *counts)

    def _explain_low_precision(
        self, name: str, best_precision: float, item_count: int, group_count: int
    ) -> ClassEvidence:
        """The estimate assumes that the error rate falls with the square root of the examples."""
        factor = min(((1 - best_precision) / (1 - self.precision)) ** 2, MAX_DATA_FACTOR)
        missing_count = max(math.ceil((factor - 1) * item_count), 1)
        amount = "over" if factor == MAX_DATA_FACTOR else "roughly"
        message = (
            f"{name} is never predicted: its precision on {item_count} held-out examples is at "
            f"most {best_precision:.2f}, and precision={self.precision:g}. Add {amount} "
            f"{missing_count} more, or lower precision=."
        )
        evidence = item_count, group_count, missing_count, message
        return ClassEvidence(name, None, best_precision, 0.0, *evidence)


def compute_required_item_count(precision: float) -> int:
    """Return the fewest correct detections that support `precision`, by the rule of succession."""
    return max(math.ceil((2 * precision - 1) / (1 - precision) - 1e-9), MIN_ITEM_COUNT)
