"""PCA projection of feature streams to unit vectors, and within-class whitening."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from homeact.data.feature_store import FeatureStore
from homeact.features.missing_values import nanmean
from homeact.features.registry import get_stream_family
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.models.preprocessing.standardization import Standardizer

Z_SCORE_CLIP = 4.0
EPSILON = 1e-6
MAX_SAMPLES = 2048


@dataclass(frozen=True)
class PcaProjection:
    """Standardization, PCA and L2 normalization. An all-NaN row maps to the zero vector.

    Attributes:
        standardizer: Scales the input columns.
        components: Principal axes `(feature_count, rank)`.
    """

    standardizer: Standardizer
    components: np.ndarray

    @classmethod
    def fit(
        cls, features: np.ndarray, rank: int, has_common_units: bool, seed: int
    ) -> "PcaProjection":
        """Estimate the column statistics and the principal axes.

        Args:
            features: Array `(n, feature_count)`, with NaN for missing values.
            rank: Maximum number of components.
            has_common_units: Whether the columns are comparable. If so, no column is divided by
                less than the mean standard deviation, so near-constant ones are not amplified.
            seed: Random seed of the SVD.
        """
        mean = np.nan_to_num(nanmean(features, axis=0))
        std = np.sqrt(np.nan_to_num(nanmean((features - mean) ** 2, axis=0)))
        is_varying = std > EPSILON * (1 + abs(mean))
        min_std = std[is_varying].mean() if has_common_units and is_varying.any() else EPSILON
        scale = (is_varying / np.maximum(std, min_std)).astype(np.float32)
        standardizer = Standardizer(mean, scale, Z_SCORE_CLIP)
        _, _, components = randomized_svd(
            standardizer.transform(features),
            min(rank, *features.shape),
            n_iter=1,
            random_state=seed,
        )
        return cls(standardizer, components.T)

    def transform(self, features: np.ndarray) -> np.ndarray:
        """Project `features` `(n, feature_count)` to unit vectors `(n, rank)`."""
        projected = self.standardizer.transform(features) @ self.components
        return projected / (np.linalg.norm(projected, axis=1, keepdims=True) + EPSILON)

    def export(self, graph: OnnxGraphBuilder, input_name: str) -> str:
        """Add `transform` on the value `input_name` to `graph`, and return the output name."""
        projected = graph.add_node(
            "MatMul", self.standardizer.export(graph, input_name), self.components
        )
        norm = graph.add_node("ReduceL2", projected, axes=[1])
        return graph.add_node("Div", projected, graph.add_node("Add", norm, EPSILON))


@dataclass(frozen=True)
class FeatureProjections:
    """A separate `PcaProjection` for each of several vector inputs.

    Attributes:
        by_input: The projection of each input name.
    """

    by_input: Mapping[str, PcaProjection]

    @classmethod
    def fit(
        cls,
        windows: FeatureStore,
        inputs: Sequence[str],
        rank: int,
        augmentation_count: int,
        seed: int,
    ) -> "FeatureProjections":
        """Fit the projections on at most `MAX_SAMPLES` evenly spaced windows.

        Args:
            windows: Training windows.
            inputs: Names of vector inputs. A constant input, such as motion in still images, is
                skipped unless no other remains.
            rank: Maximum number of components. Pose streams are correlated, so each gets a third.
            augmentation_count: With 2 or more, the flipped windows are included.
            seed: Random seed of the SVD.
        """
        windows = windows[:: 1 + len(windows) // MAX_SAMPLES]
        augmentation_count = min(augmentation_count, 2)
        for augmentation_index in range(augmentation_count):
            # Caching all inputs in one call normalizes the pose only once.
            windows.get_features(inputs, augmentation_index)
        by_input: dict[str, PcaProjection] = {}
        for name in inputs:
            features, _ = windows.get_augmented_matrix([name], windows.indices, augmentation_count)
            is_varying = (np.fmax.reduce(features) > np.fmin.reduce(features)).any()
            if is_varying or (not by_input and name == inputs[-1]):
                family = get_stream_family(name)
                input_rank = rank // 3 if family == "pose" else rank
                by_input[name] = PcaProjection.fit(features, input_rank, family != "channels", seed)
        return cls(by_input)

    def transform(self, windows: FeatureStore) -> dict[str, np.ndarray]:
        """Return the unit vectors `(n, rank)` of `windows` by input name."""
        names = list(self.by_input)
        pairs = zip(names, windows.get_features(names), strict=True)
        return {name: self.by_input[name].transform(features) for name, features in pairs}

    def export(self, graph: OnnxGraphBuilder) -> dict[str, str]:
        """Add the inputs and projections to `graph`, and return the output names by input name."""
        return {
            name: projection.export(graph, graph.add_input(name, [len(projection.components)]))
            for name, projection in self.by_input.items()
        }


def compute_whitening_matrix(
    features: np.ndarray, targets: np.ndarray, shrinkage: float
) -> np.ndarray:
    """Compute the linear map that makes the within-class covariance approximately isotropic.

    Args:
        features: Array `(n, feature_count)`.
        targets: Consecutive class indices `(n,)`.
        shrinkage: Fraction of the mean eigenvalue that is added to every eigenvalue.

    Returns:
        Float32 matrix `(feature_count, feature_count)`.
    """
    means = np.stack([features[targets == target].mean(axis=0) for target in np.unique(targets)])
    residuals = features - means[targets]
    variances, eigenvectors = np.linalg.eigh(residuals.T @ residuals / len(features))
    regularization = shrinkage * variances[-min(features.shape) :].mean() + EPSILON
    return (eigenvectors / np.sqrt(variances.clip(min=0) + regularization)).astype(np.float32)
