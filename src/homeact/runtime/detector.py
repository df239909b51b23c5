"""Independent, calibrated per-class scores, and the thresholds that turn them into detections."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from homeact.features.arrays import get_namespace, make_constant
from homeact.runtime.calibration import compute_log_probabilities
from homeact.runtime.model_output import ClassScores

SCORE_EPSILON = 1e-6
FEATURE_COUNT = 4


@dataclass(frozen=True)
class Detector:
    """The decision rule of a model whose classes are detected independently.

    Attributes:
        thresholds: The minimum score of each trained class. A class with None abstains.
        concurrent: The pairs of class indices that can be true at once. Of any other pair, only
            the class that exceeds its threshold by more is detected.
        weights: (trained classes, FEATURE_COUNT) logistic weights of `compute_detection_features`.
            If None, the model's `probabilities` output already holds independent scores.
    """

    thresholds: Sequence[float | None]
    concurrent: Sequence[tuple[int, int]] = field(default_factory=list)
    weights: Sequence[Sequence[float]] | None = None

    def compute_scores(self, scores: ClassScores) -> np.ndarray:
        """Return the (..., trained classes) probability that each class is true in `scores`."""
        xp = get_namespace(scores.probabilities)
        if self.weights is None:
            return xp.astype(scores.probabilities, xp.float64).clip(0, 1)
        features = compute_detection_features(scores)
        return sigmoid(xp.sum(features * make_constant(self.weights, like=features), axis=-1))


def compute_detection_features(scores: ClassScores) -> np.ndarray:
    """Compute the inputs of the logistic calibration.

    Args:
        scores: (..., classes) uncalibrated model outputs.

    Returns:
        (..., trained classes, FEATURE_COUNT): a constant 1, the log-probability, its margin over
        the mean of all classes, and the prototype similarity.
    """
    xp = get_namespace(scores.probabilities)
    log_probabilities = compute_log_probabilities(xp.astype(scores.probabilities, xp.float64))
    margins = log_probabilities - xp.mean(log_probabilities, axis=-1, keepdims=True)
    similarities = xp.astype(scores.similarities[..., : margins.shape[-1]], xp.float64)
    return xp.stack([xp.ones_like(margins), log_probabilities, margins, similarities], axis=-1)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """Return the elementwise logistic function of `logits`, without overflow."""
    return (1 + get_namespace(logits).tanh(logits / 2)) / 2


def logit(probabilities: np.ndarray) -> np.ndarray:
    """Return the elementwise log-odds of `probabilities`, clipped so that they are finite."""
    clipped = np.clip(probabilities, SCORE_EPSILON, 1 - SCORE_EPSILON)
    return np.log(clipped / (1 - clipped))
