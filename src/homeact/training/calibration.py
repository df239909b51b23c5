"""Fits temperature scaling on held-out predictions."""

import numpy as np

from homeact.runtime.calibration import apply_temperature, fit_inverse_temperature

MAX_CALIBRATION_FOLDS = 10


def calibrate_out_of_fold(
    probabilities: np.ndarray, targets: np.ndarray, fold_ids: np.ndarray
) -> np.ndarray:
    """Calibrate each fold on the other folds, so that no item's label affects its own confidence.

    Args:
        probabilities: (items, classes) uncalibrated probabilities.
        targets: (items,) true class indices.
        fold_ids: (items,) the fold of each item.

    Returns:
        (items, classes) calibrated probabilities.
    """
    fold_ids = np.unique(fold_ids, return_inverse=True)[1] % MAX_CALIBRATION_FOLDS
    calibrated = np.empty(probabilities.shape)
    for fold_id in np.unique(fold_ids):
        in_fold = fold_ids == fold_id
        inverse_temperature = fit_inverse_temperature(probabilities[~in_fold], targets[~in_fold])
        calibrated[in_fold] = apply_temperature(
            probabilities[in_fold].astype(float), inverse_temperature
        )
    return calibrated
