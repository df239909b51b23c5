"""Hyperparameter selection by inner cross-validation."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from homeact.data.feature_store import FeatureStore
from homeact.models.classifier import Classifier, get_checkpoints
from homeact.models.inner_validation import (
    concatenate_test_indices,
    make_validation_folds,
    predict_held_out,
)
from homeact.models.onnx_builder import OnnxGraphBuilder

INNER_FOLD_COUNT = 3


@dataclass
class RandomSearchClassifier:
    """A `Classifier` that selects the most accurate candidate on group-disjoint inner folds.

    Attributes:
        candidates: Unfitted classifiers, one per hyperparameter sample. The first wins a tie.
        seed: Random seed of the inner folds.
    """

    candidates: Sequence[Classifier]
    seed: int = 0

    def __post_init__(self) -> None:
        self.thread_safe = all(candidate.thread_safe for candidate in self.candidates)

    def fit(
        self,
        windows: FeatureStore,
        labels: np.ndarray,
        groups: np.ndarray,
        directory: Path | None = None,
    ) -> None:
        """Score the candidates on held-out `groups`, and refit the best on `windows` and `labels`.

        Checkpoints are written under `directory`.
        """
        self.classes, targets = np.unique(labels, return_inverse=True)
        folds = make_validation_folds(windows, labels, groups, INNER_FOLD_COUNT, self.seed)
        y_true = targets[concatenate_test_indices(folds)]
        correct_counts = []
        for index, candidate in enumerate(self.candidates):
            directory = directory and directory / f"candidate{index}"
            probabilities = predict_held_out(candidate, windows, labels, groups, folds, directory)
            correct_counts.append((probabilities.argmax(axis=1) == y_true).sum())
        self.best_index = int(np.argmax(correct_counts))
        self._best_model = copy.deepcopy(self.candidates[self.best_index])
        self._best_model.fit(windows, labels, groups, directory)

    def predict_proba(self, windows: FeatureStore) -> np.ndarray:
        """Return the best candidate's probabilities `(n, classes)` for `windows`."""
        return self._best_model.predict_proba(windows)

    def export(self, graph: OnnxGraphBuilder) -> str:
        """Add the best candidate to `graph`, and return the output name."""
        return self._best_model.export(graph)

    def get_checkpoints(self) -> dict[str, dict[str, Any]]:
        """Return the best candidate's checkpoint, if it is a network."""
        return get_checkpoints(self._best_model)
