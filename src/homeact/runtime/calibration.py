"""Temperature scaling of class probabilities."""

import numpy as np

from homeact.features.arrays import get_namespace

LOG_EPSILON = 1e-6


def compute_log_probabilities(probabilities: np.ndarray) -> np.ndarray:
    """Return the elementwise logarithm of `probabilities`, offset so that 0 stays finite."""
    return get_namespace(probabilities).log(probabilities + LOG_EPSILON)


def softmax(logits: np.ndarray) -> np.ndarray:
    """Return the softmax of (..., classes) `logits`. The runtime does not depend on SciPy."""
    xp = get_namespace(logits)
    exponentials = xp.exp(logits - xp.max(logits, axis=-1, keepdims=True))
    return exponentials / xp.sum(exponentials, axis=-1, keepdims=True)


def apply_temperature(probabilities: np.ndarray, inverse_temperature: float) -> np.ndarray:
    """Scale the logits of (..., classes) `probabilities` by `inverse_temperature`.

    The ranking of the classes is unchanged.
    """
    return softmax(inverse_temperature * compute_log_probabilities(probabilities))


def fit_weights(logits: np.ndarray, targets: np.ndarray, prior: float = 1.0) -> np.ndarray:
    """Fit positive weights that minimize the cross-entropy of a weighted sum of logits.

    Args:
        logits: (models, samples, classes) logits.
        targets: (samples,) true class indices.
        prior: The mean of a weak Gaussian prior, which keeps the weights finite on separable data.

    Returns:
        (models,) weights.
    """
    from scipy.optimize import minimize

    logits = logits.astype(float)
    one_hot = np.eye(logits.shape[2])[targets]

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = softmax(np.tensordot(weights, logits, 1))
        deviation = weights / prior - 1
        cross_entropy = -np.log((probabilities * one_hot).sum(axis=1) + 1e-12).sum()
        gradient = np.tensordot(logits, probabilities - one_hot, 2) + deviation / prior
        return cross_entropy + (deviation**2).sum() / 2, gradient

    initial_weights = np.full(len(logits), prior)
    bounds = [(prior / 50, None)] * len(logits)
    return minimize(compute_loss_and_gradient, initial_weights, jac=True, bounds=bounds).x


def fit_inverse_temperature(probabilities: np.ndarray, targets: np.ndarray) -> float:
    """Fit the temperature scale on (samples, classes) `probabilities` and (samples,) `targets`."""
    return float(fit_weights(compute_log_probabilities(probabilities)[None], targets)[0])
