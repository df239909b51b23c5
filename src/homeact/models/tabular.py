"""Adapter for estimators with scikit-learn's interface."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from homeact.data.feature_store import FeatureStore
from homeact.models.estimator_onnx import export_estimator
from homeact.models.estimators import fit_estimator, predict_estimator_proba
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.models.preprocessing.transforms import PcaTransform, Scaler, Transform
from homeact.models.view_features import fit_view_features


@dataclass
class Tabular:
    """A `Classifier` that applies preprocessing and an estimator to pooled feature vectors.

    Attributes:
        estimator: A classifier with scikit-learn's interface.
        streams: Names of the feature streams.
        summary: Temporal pooling form, `vector` or `statistics`.
        steps: Preprocessing transforms by name, in order of application.
        augmentation_count: Versions of each window, including the original. 2 adds the flip.
        bootstrap: Whether to train on a stratified bootstrap sample, for bagging.
        max_features: Wider feature vectors are reduced to this many principal components.
        view_scores: Whether the estimator reads the class scores of `KernelViews` in place of
            the features. Trees are much more accurate on them than on thousands of columns.
        seed: Random seed of the bootstrap, the transforms and the estimator.
    """

    estimator: Any
    streams: Sequence[str]
    summary: str = "vector"
    steps: Mapping[str, Transform] = field(default_factory=lambda: {"scale": Scaler()})
    augmentation_count: int = 1
    bootstrap: bool = False
    max_features: int | None = None
    view_scores: bool = False
    seed: int = 0
    thread_safe = True

    def fit(
        self,
        windows: FeatureStore,
        labels: np.ndarray,
        groups: np.ndarray,
        directory: Path | None = None,
    ) -> None:
        """Fit the pipeline on `windows` and `labels`, with any view scores from held-out `groups`.

        The fit writes no checkpoints, so `directory` is unused.
        """
        self.classes, targets = np.unique(labels, return_inverse=True)
        self._inputs = windows.get_input_names(self.streams, self.summary)
        if self.bootstrap:
            rng = np.random.default_rng(self.seed)
            by_class = (np.flatnonzero(targets == target) for target in range(len(self.classes)))
            sample = np.concatenate([rng.choice(indices, len(indices)) for indices in by_class])
            windows, targets, groups = windows[sample], targets[sample], groups[sample]
        self._view_features = None
        if self.view_scores:
            self._view_features, features, targets = fit_view_features(
                windows, self._inputs, targets, groups, self.augmentation_count, self.seed
            )
        else:
            arrays = windows[:1].get_features(self._inputs)
            self._input_widths = [array.shape[1] for array in arrays]
            features, targets = windows.get_augmented_matrix(
                self._inputs, targets, self.augmentation_count
            )
        self._transforms = list(self.steps.values())
        for step in self._transforms:
            features, targets = step.fit_transform(features, targets, self.seed)
        if self.max_features and features.shape[1] > self.max_features:
            # Hyperparameters such as gamma assume the norm of max_features standardized columns.
            scale = (self.max_features / features.shape[1]) ** 0.5
            pca = PcaTransform(self.max_features, scale)
            features, targets = pca.fit_transform(features, targets, self.seed)
            self._transforms.append(pca)
        fit_estimator(self.estimator, features, targets, self.seed)

    def predict_proba(self, windows: FeatureStore) -> np.ndarray:
        """Return the estimator's probabilities `(n, classes)` for `windows`."""
        if self._view_features:
            features = self._view_features.transform(windows)
        else:
            features = windows.get_matrix(self._inputs)
        for step in self._transforms:
            features = step.transform(features)
        return predict_estimator_proba(self.estimator, features)

    def export(self, graph: OnnxGraphBuilder) -> str:
        """Add the transforms and the estimator to `graph`, and return the output name."""
        if self._view_features:
            features = self._view_features.export(graph)
        else:
            features = graph.add_input_matrix(self._inputs, self._input_widths)
        for step in self._transforms:
            features = step.export(graph, features)
        return export_estimator(self.estimator, graph, features)
