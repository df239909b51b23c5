"""Approximate nearest neighbor search in many dimensions."""

import numpy as np
from scipy.spatial import KDTree

NEIGHBOR_COUNT = 12
PCA_COMPONENT_COUNT = 16
MAX_PCA_SAMPLES = 400


def query_neighbors(points: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ascending Euclidean distances and indices into `points`, each (queries, k).

    A k-d tree over principal components proposes the neighbors. The distances are exact.

    Args:
        points: (points, dimensions), at least one.
        queries: (queries, dimensions).
    """
    sample = points[:: -(-len(points) // MAX_PCA_SAMPLES)]
    basis = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)[2]
    basis = basis[:PCA_COMPONENT_COUNT].T
    ranks = list(range(1, min(NEIGHBOR_COUNT, len(points)) + 1))
    neighbors = KDTree(points @ basis).query(queries @ basis, ranks, eps=0.5)[1]
    distances = np.transpose([np.linalg.norm(queries - points[i], axis=1) for i in neighbors.T])
    order = distances.argsort(axis=1, kind="stable")
    return np.take_along_axis(distances, order, 1), np.take_along_axis(neighbors, order, 1)
