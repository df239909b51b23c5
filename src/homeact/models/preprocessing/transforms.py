"""Preprocessing steps of tabular models, fitted inside each fold."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from homeact.errors import import_extra
from homeact.features.missing_values import nanmean
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.models.preprocessing.projection import EPSILON, compute_whitening_matrix
from homeact.models.preprocessing.standardization import Standardizer

Z_SCORE_CLIP = 6.0
MIN_PCA_SAMPLES = 1024
MAX_CLUSTERING_SAMPLES = 1500
LabeledFeatures = tuple[np.ndarray, np.ndarray]
"""Features `(n, feature_count)` and class indices `(n,)`."""


class Transform(Protocol):
    """One preprocessing step."""

    def fit_transform(
        self, features: np.ndarray, targets: np.ndarray, seed: int
    ) -> LabeledFeatures:
        """Fit the step.

        Args:
            features: Training features `(n, feature_count)`.
            targets: Class indices `(n,)`.
            seed: Random seed.

        Returns:
            The training data of the next step, which may have a different number of samples.
        """

    def transform(self, features: np.ndarray) -> np.ndarray:
        """Transform `features` `(n, feature_count)` for prediction, preserving `n`."""

    def export(self, graph: OnnxGraphBuilder, input_name: str) -> str:
        """Add `transform` on the value `input_name` to `graph`, and return the output name."""


@dataclass
class Scaler:
    """Standardization that drops constant columns, imputes the mean and clips outliers.

    Attributes:
        min_max: Whether to scale to the range 0..1 instead of zero mean and unit variance.
    """

    min_max: bool = False

    def fit_transform(
        self, features: np.ndarray, targets: np.ndarray, seed: int
    ) -> LabeledFeatures:
        """Fit and scale `features`, and return them with `targets`. `seed` is unused."""
        minimum, maximum = np.fmin.reduce(features), np.fmax.reduce(features)
        is_varying = maximum - minimum > 1e-5 * np.fmax(abs(minimum), abs(maximum)) + 1e-7
        indices = np.flatnonzero(is_varying) if is_varying.any() else np.zeros(1, int)
        selected = features[:, indices]
        mean = np.nan_to_num(nanmean(selected, axis=0))
        if self.min_max:
            origin, divisor = np.nan_to_num(minimum[indices]), (maximum - minimum)[indices]
        else:
            origin, divisor = mean, np.sqrt(nanmean((selected - mean) ** 2, axis=0))
        scale = 1 / np.where(is_varying[indices], divisor, np.inf).astype(np.float32)
        self._column_indices = indices
        self._standardizer = Standardizer(origin, scale, Z_SCORE_CLIP, (mean - origin) * scale)
        return self._standardizer.transform(selected), targets

    def transform(self, features: np.ndarray) -> np.ndarray:
        """Select and scale the non-constant columns of `features` `(n, feature_count)`."""
        return self._standardizer.transform(features[:, self._column_indices])

    def export(self, graph: OnnxGraphBuilder, input_name: str) -> str:
        """Add `transform` on the value `input_name` to `graph`, and return the output name."""
        selected = graph.add_node("Gather", input_name, self._column_indices, axis=1)
        return self._standardizer.export(graph, selected)


class AffineTransform:
    """Base class of steps whose `fit_transform` sets a weight matrix and a bias."""

    _weights: np.ndarray
    _bias: np.ndarray

    def transform(self, features: np.ndarray) -> np.ndarray:
        """Apply the affine map to `features` `(n, feature_count)`."""
        return features @ self._weights + self._bias

    def export(self, graph: OnnxGraphBuilder, input_name: str) -> str:
        """Add `transform` on the value `input_name` to `graph`, and return the output name."""
        return graph.add_affine(input_name, self._weights, self._bias)


@dataclass
class PcaTransform(AffineTransform):
    """Principal component analysis.

    Attributes:
        count: Maximum number of components.
        scale: Multiplier of the output.
    """

    count: int
    scale: float = 1.0

    def fit_transform(
        self, features: np.ndarray, targets: np.ndarray, seed: int
    ) -> LabeledFeatures:
        """Fit on `features` with `seed`, and return their projection and `targets`."""
        mean = features.mean(axis=0)
        axes = _compute_principal_axes(features - mean, min(self.count, *features.shape), seed)
        self._weights = (self.scale * axes).astype(np.float32)
        self._bias = -mean.astype(np.float32) @ self._weights
        return self.transform(features), targets


def _compute_principal_axes(centered: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return `(feature_count, count)` axes. Wide data is sampled, which bounds the time."""
    from sklearn.decomposition import PCA

    max_rows = max(2 * count, MIN_PCA_SAMPLES)
    if centered.shape[1] <= min(max_rows, len(centered)):
        return PCA(count, random_state=seed).fit(centered).components_.T
    sample = centered[np.random.default_rng(seed).permutation(len(centered))[:max_rows]]
    variances, vectors = np.linalg.eigh(sample @ sample.T)
    variances, vectors = variances[::-1][:count], vectors[:, ::-1][:, :count]
    # An axis without variance would be amplified rounding noise, so it is set to zero.
    is_varying = variances > EPSILON * variances[0]
    return sample.T @ (vectors / np.sqrt(np.where(is_varying, variances, np.inf)))


@dataclass
class WithinClassWhitener(AffineTransform):
    """Attenuates directions of within-class variance, such as differences between people.

    The training output has a mean squared norm of 1.

    Attributes:
        shrinkage: Fraction of the mean eigenvalue that is added to every eigenvalue.
    """

    shrinkage: float = 0.1

    def fit_transform(
        self, features: np.ndarray, targets: np.ndarray, seed: int
    ) -> LabeledFeatures:
        """Fit and whiten `features`, and return them with `targets`. `seed` is unused."""
        centered = features - features.mean(axis=0)
        whitening_matrix = compute_whitening_matrix(centered, targets, self.shrinkage)
        rms_norm = np.linalg.norm(centered @ whitening_matrix) / len(features) ** 0.5
        self._weights = whitening_matrix / (rms_norm + EPSILON)
        self._bias = -features.mean(axis=0) @ self._weights
        return self.transform(features), targets


@dataclass
class SmoteOversampler:
    """SMOTE oversampling of the training set. Prediction inputs are unchanged.

    Attributes:
        edited: Whether to apply edited nearest neighbors afterwards (SMOTE-ENN).
    """

    edited: bool = False

    def fit_transform(
        self, features: np.ndarray, targets: np.ndarray, seed: int
    ) -> LabeledFeatures:
        """Resample `features` and `targets` with `seed`, unless that would remove a class."""
        class_sizes = np.bincount(targets)
        minority_classes = np.flatnonzero((class_sizes > 1) & (class_sizes < class_sizes.max()))
        if not minority_classes.size:
            return features, targets
        sampler = import_extra("imblearn.over_sampling", "papers").SMOTE(
            sampling_strategy=dict.fromkeys(minority_classes, class_sizes.max()),
            k_neighbors=min(5, class_sizes[minority_classes].min() - 1),
            random_state=seed,
        )
        if self.edited:
            sampler = import_extra("imblearn.combine", "papers").SMOTEENN(smote=sampler)
        resampled = sampler.fit_resample(features, targets)
        is_class_removed = len(np.unique(resampled[1])) < len(class_sizes)
        return (features, targets) if is_class_removed else resampled

    def transform(self, features: np.ndarray) -> np.ndarray:
        """Return `features` unchanged."""
        return features

    def export(self, graph: OnnxGraphBuilder, input_name: str) -> str:
        """Return `input_name`, adding nothing to `graph`."""
        return input_name


@dataclass
class KMeansClusterFeature:
    """Appends the index of the nearest k-means center as a feature.

    Attributes:
        max_clusters: Largest k that is tried. The k with the best silhouette score is used.
    """

    max_clusters: int

    def fit_transform(
        self, features: np.ndarray, targets: np.ndarray, seed: int
    ) -> LabeledFeatures:
        """Cluster a sample of `features` with `seed`, and return them extended, with `targets`."""
        from sklearn.cluster import KMeans
        from sklearn.metrics import silhouette_score

        sample = np.random.default_rng(seed).permutation(features)[:MAX_CLUSTERING_SAMPLES]
        cluster_counts = range(2, max(3, min(self.max_clusters + 1, len(sample))))
        models = [KMeans(count, random_state=seed).fit(sample) for count in cluster_counts]
        best_model = models[0]
        if len(models) > 1:
            best_model = max(models, key=lambda model: silhouette_score(sample, model.labels_))
        self._centers = best_model.cluster_centers_.T
        self._bias = -(self._centers**2).sum(axis=0) / 2
        return self.transform(features), targets

    def transform(self, features: np.ndarray) -> np.ndarray:
        """Extend `features` `(n, feature_count)` to `(n, feature_count + 1)`."""
        cluster_indices = (features @ self._centers + self._bias).argmax(axis=1)
        return np.column_stack([features, cluster_indices.astype(np.float32)])

    def export(self, graph: OnnxGraphBuilder, input_name: str) -> str:
        """Add `transform` on the value `input_name` to `graph`, and return the output name."""
        scores = graph.add_affine(input_name, self._centers, self._bias)
        cluster_indices = graph.cast_to_float(graph.add_node("ArgMax", scores, axis=1))
        return graph.add_node("Concat", input_name, cluster_indices, axis=1)
