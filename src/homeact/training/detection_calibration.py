"""Fits each class's logistic calibration on held-out samples, including their negatives."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from homeact.runtime.detector import FEATURE_COUNT, sigmoid
from homeact.training.detection_samples import DetectionSamples, Origin

NEGATIVE_RATIO = 0.4
"""Held-out classes make up the negatives to this multiple of the labeled time."""
HELD_OUT_CLASS_SHIFT = 0.3
"""A model has learned to reject a class that is only removed from its outputs. Classes that were
really left out of training score this fraction of the way from there to the true classes."""
SINGLE_LABEL_MIXTURE = (0.5, 0.5, 0.25)
MULTILABEL_MIXTURE = (0.1, 0.1, 1.0)
"""The standardized features' weights in the combined score. A classifier's probabilities compete
with each other and have seen no negatives, unlike the multi-label prototypes."""
SHARED_PRIOR_STD = (20.0, 8.0, 0.3, 0.3, 0.3)
CLASS_PRIOR_STD = (1.0, 0.3, 0.3, 0.3, 0.3)
"""Of the weights of the bias, the combined score, and each standardized feature."""
MAX_MISSING_RATIO = 1.0
"""The largest tolerated ratio of a class's unlabeled time to its labeled time."""
NEGATIVE_QUANTILE = 0.99


@dataclass(frozen=True)
class Calibration:
    """Fitted weights, and their results on the n samples.

    Attributes:
        weights: (classes, FEATURE_COUNT) the weights of `Detector`.
        scores: (n,) calibrated scores.
        targets: (n,) from 0 to 1. That of unlabeled time is the chance of a missing label.
        sample_weights: (n,) scaled so that the labeled windows sum to their number of items.
    """

    weights: np.ndarray
    scores: np.ndarray
    targets: np.ndarray
    sample_weights: np.ndarray


def fit_calibration(
    samples: DetectionSamples, class_count: int, is_multilabel: bool
) -> Calibration:
    """Fit weights for all classes together, then for each class with those as its prior.

    Args:
        samples: The held-out samples.
        class_count: The number of classes. One without samples keeps the shared weights.
        is_multilabel: Whether a window can have no class or several.
    """
    targets, sample_weights = samples.targets.astype(float), _compute_sample_weights(samples)
    if not samples.targets.any():
        weights = np.zeros((class_count, FEATURE_COUNT))
        return Calibration(weights, np.zeros_like(targets), targets, sample_weights)
    features = _shift_held_out_classes(samples)
    mixture = MULTILABEL_MIXTURE if is_multilabel else SINGLE_LABEL_MIXTURE
    basis = _make_basis(features[samples.origins != Origin.HELD_OUT_CLASS], mixture)
    inputs, is_used = features @ basis, sample_weights > 0
    rows_by_class = [
        np.flatnonzero((samples.class_indices == index) & is_used) for index in range(class_count)
    ]

    def fit_all(targets: np.ndarray) -> Calibration:
        def fit_rows(rows: np.ndarray, mean: np.ndarray, std: tuple[float, ...]) -> np.ndarray:
            return _fit_logistic(inputs[rows], targets[rows], sample_weights[rows], mean, std)

        shared = fit_rows(is_used, np.zeros(basis.shape[1]), SHARED_PRIOR_STD)
        weights = [fit_rows(rows, shared, CLASS_PRIOR_STD) for rows in rows_by_class] @ basis.T
        scores = sigmoid((features * weights[samples.class_indices]).sum(axis=1))
        return Calibration(weights, scores, targets, sample_weights)

    calibration = fit_all(targets)
    if not (samples.origins == Origin.UNLABELED).any():
        return calibration
    targets = targets.copy()
    for rows in rows_by_class:
        targets[rows] = _impute_missing_labels(samples[rows], calibration.scores[rows])
    return fit_all(targets)


def _compute_sample_weights(samples: DetectionSamples) -> np.ndarray:
    labeled_count, unlabeled_count, _ = np.bincount(samples.origins[samples.is_top], minlength=3)
    labeled_count = max(labeled_count, 1)
    # The windows of one item are correlated, so together they count as one observation.
    item_count = len(np.unique(samples.item_indices[samples.origins == Origin.LABELED]))
    held_out_weight = max(0.0, NEGATIVE_RATIO - unlabeled_count / labeled_count)
    weights = np.where(samples.origins == Origin.HELD_OUT_CLASS, held_out_weight, 1.0)
    return weights * max(item_count, 1) / labeled_count


def _shift_held_out_classes(samples: DetectionSamples) -> np.ndarray:
    is_held_out = samples.origins == Origin.HELD_OUT_CLASS
    positives = samples.features[samples.is_top & samples.targets]
    negatives = samples.features[samples.is_top & is_held_out]
    if not (len(positives) and len(negatives)):
        return samples.features
    shift = HELD_OUT_CLASS_SHIFT * (positives.mean(axis=0) - negatives.mean(axis=0))
    return samples.features + is_held_out[:, None] * shift


def _make_basis(features: np.ndarray, mixture: tuple[float, ...]) -> np.ndarray:
    """Map features to a bias, one combined score, and each standardized feature.

    Standardization makes the priors independent of the scale of a model's logits. Few samples
    can fit the slope of the combined score, and more can reweight its parts.
    """
    standardization = np.diag(1 / np.maximum(features.std(axis=0), 1e-3))[:, 1:]
    standardization[0] = -features.mean(axis=0) @ standardization
    combined = standardization @ np.array(mixture)
    return np.column_stack([np.eye(FEATURE_COUNT)[0], combined, standardization])


def _fit_logistic(
    inputs: np.ndarray,
    targets: np.ndarray,
    sample_weights: np.ndarray,
    prior_mean: np.ndarray,
    prior_std: tuple[float, ...],
) -> np.ndarray:
    """Slopes are non-negative, so an input unlike any sample cannot get a high score."""

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, deviation = inputs @ weights, (weights - prior_mean) / prior_std
        loss = sample_weights @ (np.logaddexp(0, logits) - targets * logits)
        gradient = (sample_weights * (sigmoid(logits) - targets)) @ inputs + deviation / prior_std
        return loss + deviation @ deviation / 2, gradient

    bounds = [(None, None), *[(0, None)] * (len(prior_mean) - 1)]
    return minimize(compute_loss_and_gradient, prior_mean, jac=True, bounds=bounds, tol=1e-6).x


def _impute_missing_labels(samples: DetectionSamples, scores: np.ndarray) -> np.ndarray:
    """Return one class's targets, with the chance of a missing label for unlabeled time.

    If a fraction of the occurrences is labeled, the score of a clear one is that fraction (Elkan
    and Noto, 2008). A weak classifier also has low scores, so the estimate is discounted unless
    the class is well separated from the other labeled time.
    """
    positives = scores[samples.targets]
    negatives = scores[~samples.targets & (samples.origins == Origin.LABELED)]
    if not (len(positives) and len(negatives)):
        return samples.targets
    labeled_fraction = max(positives[positives >= np.median(positives)].mean(), 1e-6)
    separation = np.mean(positives > np.quantile(negatives, NEGATIVE_QUANTILE))
    missing_ratio = min(1 / labeled_fraction - 1, MAX_MISSING_RATIO) * separation**2
    chances = np.minimum(missing_ratio * scores / np.maximum(1 - scores, 1e-6), 1)
    return np.where(
        samples.targets | (samples.origins != Origin.UNLABELED), samples.targets, chances
    )
