"""Applies a manifest's calibration to the outputs of its model."""

import numpy as np

from homeact.features.arrays import get_namespace
from homeact.runtime.calibration import apply_temperature
from homeact.runtime.few_shot import add_few_shot_probabilities
from homeact.runtime.manifest import Manifest
from homeact.runtime.model_output import ClassScores

FEW_SHOT_THRESHOLD = 0.5


def compute_class_probabilities(manifest: Manifest, scores: ClassScores) -> np.ndarray:
    """Return (..., classes) probabilities that sum to 1, given that one of the classes is true.

    Args:
        manifest: Provides the temperature and the few-shot classes.
        scores: The model's uncalibrated outputs.
    """
    calibrated = apply_temperature(scores.probabilities, manifest.inverse_temperature)
    return add_few_shot_probabilities(calibrated, scores.similarities, manifest.few_shot_classes)


def compute_detection_scores(manifest: Manifest, scores: ClassScores) -> np.ndarray:
    """Return the (..., classes) probability that each class is true, whatever the others are.

    Args:
        manifest: Without a detector, the result is that of `compute_class_probabilities`.
        scores: The model's uncalibrated outputs.
    """
    if manifest.detector is None:
        return compute_class_probabilities(manifest, scores)
    trained = manifest.detector.compute_scores(scores)
    if not manifest.few_shot_classes:
        return trained
    few_shot = compute_class_probabilities(manifest, scores)[..., trained.shape[-1] :]
    # The trained classes were calibrated without the few-shot classes as negatives.
    xp = get_namespace(trained)
    few_shot = xp.astype(few_shot, trained.dtype)
    remainder = 1 - xp.sum(few_shot, axis=-1, keepdims=True)
    return xp.concat([trained * remainder, few_shot], axis=-1)


def get_thresholds(manifest: Manifest) -> np.ndarray:
    """Return the (classes,) thresholds of the detector of `manifest`, with inf for abstention."""
    assert manifest.detector is not None
    trained = [np.inf if value is None else value for value in manifest.detector.thresholds]
    thresholds = [*trained, *[FEW_SHOT_THRESHOLD] * len(manifest.few_shot_classes)]
    return np.maximum(thresholds, manifest.unknown_threshold or 0.0)
