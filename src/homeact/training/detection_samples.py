"""Converts held-out windows to the (window, class) samples on which a detector is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum

import numpy as np

from homeact.data.timeline import WindowLabels
from homeact.runtime.detector import compute_detection_features
from homeact.runtime.model_output import ClassScores

MAX_CLASSES_PER_WINDOW = 24
"""Besides its true classes, a window is a sample only of its most probable ones."""


class Origin(IntEnum):
    """The kind of window that a sample comes from."""

    LABELED = 0
    UNLABELED = 1
    HELD_OUT_CLASS = 2


@dataclass(frozen=True)
class DetectionSamples:
    """n pairs of a held-out window and a class.

    Attributes:
        class_indices: (n,) the class.
        features: (n, FEATURE_COUNT) the result of `compute_detection_features`.
        targets: (n,) whether the class is true.
        span_indices: (n,) the item that makes it true.
        origins: (n,) values of `Origin`.
        is_top: (n,) whether the class is the window's most probable one.
        item_indices: (n,) the item that the window belongs to.
    """

    class_indices: np.ndarray
    features: np.ndarray
    targets: np.ndarray
    span_indices: np.ndarray
    origins: np.ndarray
    is_top: np.ndarray
    item_indices: np.ndarray

    def __getitem__(self, mask: np.ndarray) -> "DetectionSamples":
        return DetectionSamples(*(getattr(self, field.name)[mask] for field in fields(self)))


def concatenate_samples(parts: Sequence[DetectionSamples]) -> DetectionSamples:
    """Concatenate `parts`, of which there is at least one."""
    names = [field.name for field in fields(DetectionSamples)]
    return DetectionSamples(*(np.concatenate([vars(part)[key] for part in parts]) for key in names))


def build_samples(
    scores: ClassScores, class_indices: np.ndarray, labels: WindowLabels, is_action: np.ndarray
) -> DetectionSamples:
    """Build the samples of one fold.

    Each labeled window is used a second time with its true classes removed from the model's
    outputs. That imitates an action that the model was not trained on, without fitting again.

    Args:
        scores: (windows, trained classes) outputs of the fold's model.
        class_indices: (trained classes,) their indices among all classes.
        labels: The windows' targets, with a column for each of all classes.
        is_action: (classes,) False for a class that stands for unlabeled time.
    """
    is_labeled = (labels.targets & is_action).any(axis=1)
    origins = np.where(is_labeled, Origin.LABELED, Origin.UNLABELED)
    parts = [_select_samples(scores, class_indices, labels, origins)]
    label_sets, set_indices = np.unique(
        labels.targets[:, class_indices], axis=0, return_inverse=True
    )
    for set_index, is_true in enumerate(label_sets):
        rows = np.flatnonzero((set_indices.ravel() == set_index) & is_labeled)
        if not len(rows) or is_true.all():
            continue
        remaining = scores.probabilities[rows][:, ~is_true].astype(float) + 1e-12
        remaining_scores = ClassScores(
            remaining / remaining.sum(axis=1, keepdims=True), scores.similarities[rows][:, ~is_true]
        )
        origins = np.full(len(rows), Origin.HELD_OUT_CLASS)
        parts.append(
            _select_samples(remaining_scores, class_indices[~is_true], labels[rows], origins)
        )
    return _pool_held_out_classes(concatenate_samples(parts), class_indices)


def _pool_held_out_classes(
    samples: DetectionSamples, class_indices: np.ndarray
) -> DetectionSamples:
    """Distribute the held-out classes' samples evenly, in order of their scores.

    An untrained action can resemble any class. Left as they are, two similar classes would each
    be charged with the other, although the model tells them apart.
    """
    rows = np.flatnonzero(samples.origins == Origin.HELD_OUT_CLASS)
    pooled = samples.class_indices.copy()
    pooled[rows[np.argsort(samples.features[rows].sum(axis=1))]] = np.resize(
        class_indices, len(rows)
    )
    return replace(samples, class_indices=pooled)


def _select_samples(
    scores: ClassScores, class_indices: np.ndarray, labels: WindowLabels, origins: np.ndarray
) -> DetectionSamples:
    features, targets = compute_detection_features(scores), labels.targets[:, class_indices]
    ranks = (-scores.probabilities).argsort(axis=1).argsort(axis=1)
    is_used = labels.is_known[:, class_indices] & (targets | (ranks < MAX_CLASSES_PER_WINDOW))
    is_used &= np.isfinite(features).all(axis=-1)
    rows, columns = np.nonzero(is_used)
    return DetectionSamples(
        class_indices[columns],
        features[is_used],
        targets[is_used],
        labels.span_indices[:, class_indices][is_used],
        origins[rows],
        ranks[is_used] == 0,
        labels.item_indices[rows],
    )
