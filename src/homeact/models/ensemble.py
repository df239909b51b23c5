"""An ensemble of classifiers, each with its own feature streams."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from homeact.data.feature_store import FeatureStore
from homeact.errors import MissingFeaturesError
from homeact.models.classifier import Classifier, get_checkpoints
from homeact.models.combiners import Combiner
from homeact.models.inner_validation import (
    concatenate_test_indices,
    make_validation_folds,
    predict_held_out,
)
from homeact.models.onnx_builder import OnnxGraphBuilder


@dataclass
class Ensemble:
    """A `Classifier` that combines the probabilities of several others.

    Attributes:
        members: Unfitted classifiers by name. One whose streams the data lacks is skipped.
        combiner: The combination rule.
        inner_folds: Number of group-disjoint folds on which `combiner` is fitted: 0 for none, and
            1 for a single holdout set.
        seed: Random seed of the inner folds.
    """

    members: Mapping[str, Classifier]
    combiner: Combiner
    inner_folds: int
    seed: int = 0

    def __post_init__(self) -> None:
        self.thread_safe = all(member.thread_safe for member in self.members.values())

    def fit(
        self,
        windows: FeatureStore,
        labels: np.ndarray,
        groups: np.ndarray,
        directory: Path | None = None,
    ) -> None:
        """Fit the members on `windows` and `labels`, and the combiner on held-out `groups`.

        Each member writes its checkpoints to a subdirectory of `directory`.
        """
        self.classes, targets = np.unique(labels, return_inverse=True)
        folds = make_validation_folds(windows, labels, groups, self.inner_folds, self.seed)
        self._fitted_members: list[Classifier] = []
        held_out = []
        for index, template in enumerate(self.members.values()):
            directory = directory and directory / f"member{index}"
            member = copy.deepcopy(template)
            try:
                member.fit(windows, labels, groups, directory)
            except MissingFeaturesError:
                if self._fitted_members or index + 1 < len(self.members):
                    continue
                raise
            self._fitted_members.append(member)
            held_out.append(predict_held_out(template, windows, labels, groups, folds, directory))
        fold_ids = np.repeat(np.arange(len(folds)), [len(test) for _, test in folds])
        self.combiner.fit(np.stack(held_out), targets[concatenate_test_indices(folds)], fold_ids)

    @property
    def curve(self) -> list[dict[str, float]]:
        """The learning curve of the first member that has one."""
        curves = (getattr(member, "curve", []) for member in self._fitted_members)
        return next(filter(None, curves), [])

    def predict_proba(self, windows: FeatureStore) -> np.ndarray:
        """Return the combined probabilities `(n, classes)` for `windows`."""
        probabilities = [member.predict_proba(windows) for member in self._fitted_members]
        return self.combiner.combine_probabilities(np.stack(probabilities).astype(np.float32))

    def export(self, graph: OnnxGraphBuilder) -> str:
        """Add the members and the combiner to `graph`, and return the output name."""
        output_names = [member.export(graph) for member in self._fitted_members]
        return self.combiner.export(graph, output_names)

    def get_checkpoints(self) -> dict[str, dict[str, Any]]:
        """Return the checkpoints of the network members, named by their index."""
        return {
            f"{index}{name and '-'}{name}": checkpoint
            for index, member in enumerate(self._fitted_members)
            for name, checkpoint in get_checkpoints(member).items()
        }
