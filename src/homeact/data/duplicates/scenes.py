"""Groups videos and images by camera view."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from homeact.data.duplicates.feature_matching import estimate_transform
from homeact.data.duplicates.keyframes import Keyframes
from homeact.data.duplicates.neighbors import query_neighbors

MIN_BACKGROUND_CORRELATION = 0.6
COLOR_CANDIDATES = 3
MAX_COLOR_DISTANCE = 0.5
MIN_GRADIENT = 1.5  # gray levels between adjacent cells of a signature
MIN_TEXTURED_FRACTION = 0.4


def find_scene_pairs(
    files: Sequence[Keyframes],
    signatures: Sequence[np.ndarray],
    candidates: Sequence[tuple[int, int]],
) -> list[tuple[int, int]]:
    """Return index pairs whose connected components are the scenes.

    Args:
        files: The keyframes of each file.
        signatures: (frames, 16, 16) gray levels of each file.
        candidates: Index pairs with similar local features, best first.
    """
    pairs = list(_match_backgrounds(signatures))
    components = DisjointSet(range(len(files)))
    for pair in pairs:
        components.merge(*pair)
    for pair in dict.fromkeys([*candidates, *_find_similar_colors(files)]):
        first, second = (files[index] for index in pair)
        if not components.connected(*pair) and estimate_transform(first, second) is not None:
            components.merge(*pair)
            pairs.append(pair)
    return pairs


def _find_similar_colors(files: Sequence[Keyframes]) -> list[tuple[int, int]]:
    """Return the nearest index pairs by the Hellinger distance of their color histograms."""
    vectors = np.sqrt([file.color_histogram for file in files])
    distances, neighbors = (a[:, : COLOR_CANDIDATES + 1] for a in query_neighbors(vectors, vectors))
    rows, ranks = np.nonzero(distances < MAX_COLOR_DISTANCE)
    return list(map(tuple, np.sort([rows, neighbors[rows, ranks]], axis=0).T.tolist()))


def _match_backgrounds(signatures: Sequence[np.ndarray]) -> Iterator[tuple[int, int]]:
    """Match a fixed camera by its median frame, which needs no corners and ignores motion."""
    backgrounds = np.array([np.median(frames, axis=0) for frames in signatures], np.float32)
    gradients = np.hstack(
        [np.diff(backgrounds, axis=axis).reshape(len(backgrounds), -1) for axis in (1, 2)]
    )
    # Flat and dark frames all resemble each other, and would connect unrelated scenes.
    indices = np.flatnonzero((abs(gradients) > MIN_GRADIENT).mean(axis=1) > MIN_TEXTURED_FRACTION)
    if len(indices) < 2:
        return
    # Saturation keeps a few strong edges, such as a person or letterbox bars, from dominating.
    vectors = np.tanh(
        gradients[indices] / np.median(abs(gradients[indices]), axis=1)[:, None].clip(1)
    )
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    distances, neighbors = query_neighbors(vectors, vectors)
    rows, ranks = np.nonzero(1 - distances**2 / 2 >= MIN_BACKGROUND_CORRELATION)
    yield from zip(indices[rows].tolist(), indices[neighbors[rows, ranks]].tolist(), strict=True)
