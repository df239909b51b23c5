"""Connected components of index pairs."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def find_representatives(pairs: Iterable[tuple[int, int]], count: int) -> np.ndarray:
    """Return (count,) the lowest index in each node's component, given the edges `pairs`."""
    edges = np.array(list(pairs), int).reshape(-1, 2).T
    graph = coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(count, count))
    components = connected_components(graph, directed=False)[1]
    return np.unique(components, return_index=True)[1][components]
