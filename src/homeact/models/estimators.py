"""Fitting and prediction for scikit-learn, LightGBM and XGBoost estimators."""

from typing import Any

import numpy as np
from scipy.special import softmax

from homeact.errors import HomeactError


def fit_estimator(estimator: Any, features: np.ndarray, targets: np.ndarray, seed: int) -> None:
    """Fit an estimator in place, after limiting `n_neighbors` and `nu` to feasible values.

    Args:
        estimator: A classifier with scikit-learn's interface.
        features: Array `(n, feature_count)`.
        targets: Class indices `(n,)`.
        seed: Value for every `random_state` parameter that is None.
    """
    parameters = estimator.get_params()
    for name, value in parameters.items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{name: seed})
    if "n_neighbors" in parameters:
        estimator.set_params(n_neighbors=min(parameters["n_neighbors"], len(features)))
    if "nu" in parameters:
        # Class imbalance bounds the values of nu for which the problem is feasible.
        class_sizes = np.bincount(targets)
        max_nu = class_sizes.min() / (class_sizes.min() + class_sizes.max())
        estimator.set_params(nu=min(parameters["nu"], max_nu))
    try:
        estimator.fit(features, targets)
    except ValueError as error:
        raise HomeactError(f"{type(estimator).__name__} cannot be fitted: {error}") from error


def predict_estimator_proba(estimator: Any, features: np.ndarray) -> np.ndarray:
    """Predict uncalibrated class probabilities.

    Args:
        estimator: A fitted classifier. Without `predict_proba`, the softmax of its margins is used.
        features: Array `(n, feature_count)`.

    Returns:
        Array `(n, classes)`.
    """
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(features)
    margins = estimator.decision_function(features)
    return softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins, axis=1)
