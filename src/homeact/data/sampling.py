"""Sample weights and subsampling for imbalanced classes."""

import numpy as np
import pandas as pd


def compute_sample_weights(targets: np.ndarray) -> np.ndarray:
    """Weight each sample by the inverse square root of its class frequency.

    Args:
        targets: (samples,) class indices.

    Returns:
        (samples,) float32 weights with a mean of 1.
    """
    weights = np.bincount(targets)[targets] ** -0.5
    return (weights / weights.mean()).astype(np.float32)


def sample_balanced(targets: np.ndarray, max_count: int, seed: int) -> np.ndarray:
    """Draw samples without replacement, round-robin over the classes.

    Args:
        targets: (samples,) class indices.
        max_count: The maximum number of samples to draw.
        seed: The random seed.

    Returns:
        Ascending indices into `targets`.
    """
    permutation = np.random.default_rng(seed).permutation(len(targets))
    ranks = pd.Series(permutation).groupby(targets[permutation]).cumcount().to_numpy()
    return np.sort(permutation[np.argsort(ranks, kind="stable")[:max_count]])
