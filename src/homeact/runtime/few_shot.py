"""Few-shot classes, each added after training as one more prototype."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from homeact.features.arrays import get_namespace, make_constant
from homeact.runtime.open_set import compute_prototypes, l2_normalize

LOGIT_SCALE = 20.0
MIN_SIMILARITY_THRESHOLD = 0.1
THRESHOLD_FRACTION = 0.4
"""A class's similarity threshold, as a fraction of the mean similarity between its clips."""
MIN_RIVAL_WEIGHT = 0.75


@dataclass(frozen=True)
class FewShotClass:
    """A class that is predicted where its similarity exceeds the best trained one's, weighted.

    Attributes:
        min_similarity: The cosine similarity that it must also exceed.
        rival_weight: The factor on the similarities of the trained classes, at most 1.
    """

    min_similarity: float
    rival_weight: float = 1.0


def fit_few_shot_class(
    embeddings: np.ndarray, clip_indices: np.ndarray
) -> tuple[np.ndarray, FewShotClass]:
    """Fit a prototype, and a threshold from the leave-one-out similarity of the clips.

    Args:
        embeddings: (windows, dimensions) embeddings of the class's windows.
        clip_indices: (windows,) the clip of each window.

    Returns:
        The (dimensions,) prototype and the class's threshold.
    """
    clip_prototypes = compute_prototypes(embeddings, clip_indices)
    prototype_sum = clip_prototypes.sum(axis=0)
    leave_one_out = l2_normalize(prototype_sum - clip_prototypes)
    mean_similarity = float((clip_prototypes * leave_one_out).sum(axis=1).mean())
    threshold = max(MIN_SIMILARITY_THRESHOLD, THRESHOLD_FRACTION * mean_similarity)
    # The mean of few, dissimilar clips is mostly noise, which lowers its similarity to new clips
    # by the square root of its reliability (Spearman-Brown). Trained prototypes have little noise.
    clip_count, squared_norm = len(clip_prototypes), float(prototype_sum @ prototype_sum)
    reliability = clip_count * (1 - clip_count / (squared_norm + 1e-6)) / max(clip_count - 1, 1)
    rival_weight = float(np.sqrt(np.clip(reliability, MIN_RIVAL_WEIGHT**2, 1)))
    rival_weight = rival_weight if clip_count > 1 else 1.0  # one clip gives no estimate
    return l2_normalize(prototype_sum), FewShotClass(threshold, rival_weight)


def add_few_shot_probabilities(
    probabilities: np.ndarray, similarities: np.ndarray, few_shot_classes: Sequence[FewShotClass]
) -> np.ndarray:
    """Append the few-shot classes' probabilities, preserving the odds between trained classes.

    Args:
        probabilities: (..., trained classes) probabilities.
        similarities: (..., all classes) cosine similarities, with the few-shot classes last.
        few_shot_classes: The few-shot classes, in the same order.

    Returns:
        (..., all classes) probabilities.
    """
    if not few_shot_classes:
        return probabilities
    trained_count = probabilities.shape[-1]
    xp = get_namespace(probabilities)
    min_similarities = [float(entry.min_similarity) for entry in few_shot_classes]
    best_trained = xp.max(similarities[..., :trained_count], axis=-1, keepdims=True)
    rival_weights = [float(entry.rival_weight) for entry in few_shot_classes]
    rivals = best_trained * make_constant(rival_weights, like=similarities)
    thresholds = xp.maximum(rivals, make_constant(min_similarities, like=similarities))
    odds = xp.exp(LOGIT_SCALE * (similarities[..., trained_count:] - thresholds))
    weights = xp.concat([probabilities, odds], axis=-1)
    return weights / xp.sum(weights, axis=-1, keepdims=True)
