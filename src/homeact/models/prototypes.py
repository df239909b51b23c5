"""A classifier-independent embedding space with one prototype per class.

The runtime uses the similarity to the prototypes for detection and for few-shot classes.
"""

from dataclasses import dataclass, replace

import numpy as np

from homeact.data.feature_store import FeatureStore
from homeact.data.sampling import sample_balanced
from homeact.features.registry import get_stream_family, list_available_streams
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.models.preprocessing.projection import FeatureProjections, compute_whitening_matrix
from homeact.runtime.open_set import compute_prototypes, l2_normalize

STREAMS = (
    "joints", "bones", "distances", "motion", "arms", "patterns", "box", "objects", "appearance",
    "channels", "channel_bands", "joint_bands",
)  # fmt: skip
FAMILY_WEIGHTS = {"objects": 0.5}  # 1 for all other families
RANK = 128
MAX_SAMPLES = 3000
SHRINKAGE = 1.0
RIDGE = 0.01
"""The L2 regularization of multi-label prototypes, per unit of sample weight."""


@dataclass(frozen=True)
class PrototypeSpace:
    """Per-stream PCA followed by within-class whitening.

    Attributes:
        projections: The PCA projection of each stream.
        whitening_matrix: Maps the concatenated projections to embeddings, `(size, size)`.
        prototypes: One embedding for each training class, `(classes, size)`.
    """

    projections: FeatureProjections
    whitening_matrix: np.ndarray
    prototypes: np.ndarray

    @classmethod
    def fit(cls, windows: FeatureStore, labels: np.ndarray, seed: int) -> "PrototypeSpace":
        """Fit on a class-balanced sample of `windows` and `labels` `(n,)`, drawn with `seed`."""
        indices = sample_balanced(labels, MAX_SAMPLES, seed)
        windows, targets = windows[indices], np.unique(labels[indices], return_inverse=True)[1]
        inputs = [f"{name}/vector" for name in list_available_streams(STREAMS, windows.source)]
        projections = FeatureProjections.fit(windows, inputs, RANK, 2, seed)
        names = list(projections.by_input)
        # The flipped windows make the embedding less sensitive to the side that a person shows.
        copy_count = windows.count_distinct_variants(names, 2)
        variants = [windows.get_features(names, index) for index in range(copy_count)]
        projected = {
            name: np.vstack([projections.by_input[name].transform(array) for array in arrays])
            for name, *arrays in zip(names, *variants, strict=True)
        }
        targets = np.tile(targets, copy_count)
        families = [get_stream_family(name) for name in projected]
        column_weights = np.repeat(
            [FAMILY_WEIGHTS.get(name, 1.0) / families.count(name) ** 0.5 for name in families],
            [features.shape[1] for features in projected.values()],
        )
        features = np.hstack(list(projected.values())) * column_weights
        whitening_matrix = compute_whitening_matrix(features, targets, SHRINKAGE)
        return cls(
            projections,
            (column_weights[:, None] * whitening_matrix).astype(np.float32),
            compute_prototypes((features @ whitening_matrix).astype(np.float32), targets),
        )

    @classmethod
    def fit_multilabel(
        cls, windows: FeatureStore, targets: np.ndarray, weights: np.ndarray, seed: int
    ) -> "PrototypeSpace":
        """Fit prototypes that separate each class from all other time, by ridge regression.

        Args:
            windows: The `n` windows, including those of no class.
            targets: `(n, classes)`, 1 where a class is true and otherwise 0.
            weights: `(n, classes)` sample weights, 0 for a target that is ignored.
            seed: Random seed of the sample on which the embedding is fitted.
        """
        label_sets = np.unique(targets, axis=0, return_inverse=True)[1].ravel()
        space = cls.fit(windows, label_sets, seed)
        embeddings = l2_normalize(space.embed_windows(windows)).astype(float)
        prototypes = np.zeros((targets.shape[1], embeddings.shape[1]), np.float32)
        for index in np.flatnonzero(targets.any(axis=0)):
            fractions = weights[:, index] / weights[:, index].sum()
            centered = embeddings - fractions @ embeddings
            weighted = centered.T * fractions
            covariance = weighted @ centered + RIDGE * np.eye(len(weighted))
            prototypes[index] = np.linalg.solve(covariance, weighted @ targets[:, index])
        return replace(space, prototypes=l2_normalize(prototypes))

    def embed_windows(self, windows: FeatureStore) -> np.ndarray:
        """Return the embeddings `(n, size)` of `windows`."""
        return np.vstack(
            [
                np.hstack(list(projected.values())) @ self.whitening_matrix
                for projected in map(self.projections.transform, windows.iterate_chunks())
            ]
        )

    def export(self, graph: OnnxGraphBuilder) -> str:
        """Add the equivalent of `embed_windows` to `graph`, and return the output name."""
        features = graph.add_node("Concat", *self.projections.export(graph).values(), axis=1)
        return graph.add_node("MatMul", features, self.whitening_matrix)
