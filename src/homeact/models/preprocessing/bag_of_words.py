"""Bag-of-visual-words encoding of SIFT descriptors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from homeact.features.pixels import SIFT_SIZE
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.models.preprocessing.transforms import LabeledFeatures

DESCRIPTORS_PER_WORD = 60
# Soft assignment keeps rounding errors from moving a descriptor between nearly equidistant words.
INVERSE_TEMPERATURE = 100.0


@dataclass
class BagOfVisualWords:
    """A `Transform` from an image's descriptors to the square root of its word histogram.

    Attributes:
        count: Size of the k-means vocabulary.
    """

    count: int

    def fit_transform(
        self, features: np.ndarray, targets: np.ndarray, seed: int
    ) -> LabeledFeatures:
        """Cluster descriptors from `features` with `seed`, and return histograms and `targets`."""
        from sklearn.cluster import MiniBatchKMeans

        descriptors = features.reshape(-1, SIFT_SIZE)
        order = np.random.default_rng(seed).permutation(len(descriptors))
        sample = descriptors[order[: DESCRIPTORS_PER_WORD * self.count]]
        kmeans = MiniBatchKMeans(min(self.count, len(sample)), init="random", random_state=seed)
        centers = kmeans.fit(sample).cluster_centers_.T
        self._weights = INVERSE_TEMPERATURE * centers
        self._bias = -INVERSE_TEMPERATURE * (centers**2).sum(axis=0) / 2
        self._descriptor_count = features.shape[1] // SIFT_SIZE
        return self.transform(features), targets

    def transform(self, features: np.ndarray) -> np.ndarray:
        """Encode `features` `(n, descriptors * SIFT_SIZE)` as `(n, words)`."""
        logits = (row.reshape(-1, SIFT_SIZE) @ self._weights + self._bias for row in features)
        return np.sqrt([softmax(image_logits, axis=1).mean(axis=0) for image_logits in logits])

    def export(self, graph: OnnxGraphBuilder, input_name: str) -> str:
        """Add `transform` on the value `input_name` to `graph`, and return the output name."""
        descriptors = graph.add_node("Reshape", input_name, [-1, self._descriptor_count, SIFT_SIZE])
        logits = graph.add_affine(descriptors, self._weights, self._bias)
        assignments = graph.add_node("Softmax", logits, axis=2)
        return graph.add_node(
            "Sqrt", graph.add_node("ReduceMean", assignments, axes=[1], keepdims=0)
        )
