"""Open-set recognition: scores how closely a window resembles any known class."""

import numpy as np

from homeact.features.arrays import compute_norm, make_constant
from homeact.runtime.calibration import compute_log_probabilities

SIMILARITY_WEIGHT = 12.0


def l2_normalize(vectors: np.ndarray) -> np.ndarray:
    """Scale (..., dimensions) `vectors` to unit length. A zero vector stays zero."""
    return vectors / (compute_norm(vectors)[..., None] + 1e-6)


def compute_prototypes(embeddings: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Compute the mean direction of each class.

    Args:
        embeddings: (samples, dimensions) vectors.
        targets: (samples,) class of each vector.

    Returns:
        (classes, dimensions) unit vectors, in sorted class order.
    """
    means = [
        l2_normalize(embeddings[targets == target]).mean(axis=0) for target in np.unique(targets)
    ]
    return l2_normalize(np.stack(means))


def compute_cosine_similarity(embeddings: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    """Return (samples, classes) cosine similarities.

    Args:
        embeddings: (samples, dimensions) vectors.
        prototypes: (classes, dimensions) unit vectors.
    """
    return l2_normalize(embeddings) @ make_constant(prototypes.T, like=embeddings)


def compute_known_class_score(probabilities: np.ndarray, similarities: np.ndarray) -> np.ndarray:
    """Compute an out-of-distribution score that is high for samples of a known class.

    It adds a class's prototype similarity to its log-probability margin over the mean. Unlike the
    maximum probability, that margin does not saturate near 1.

    Args:
        probabilities: (..., classes) calibrated probabilities.
        similarities: (..., classes) cosine similarities to the prototypes.

    Returns:
        (...) scores.
    """
    log_probabilities = compute_log_probabilities(probabilities)
    best_score = (log_probabilities + SIMILARITY_WEIGHT * similarities).max(axis=-1)
    return best_score - log_probabilities.mean(axis=-1)
