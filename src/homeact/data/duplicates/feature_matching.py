"""Image retrieval by ORB descriptors, with geometric verification by RANSAC."""

from collections.abc import Sequence
from itertools import pairwise, product

import cv2
import numpy as np

from homeact.data.duplicates.keyframes import Keyframes

DESCRIPTOR_BITS = 256
HASH_TABLE_COUNT = 8
HASH_BYTES = 3
BUCKET_NEIGHBOR_COUNT = 3
MAX_HAMMING_DISTANCE = 40
MIN_VOTES = 3
CANDIDATES_PER_FILE = 6
MAX_REPROJECTION_PIXELS = 3.0
MIN_INLIERS = 12
GRID_SIDE = 8
MIN_INLIER_CELLS = 6
MIN_INLIER_AREA_FRACTION = 0.04
MAX_SCALE_CHANGE = 3.0


def find_candidates(files: Sequence[Keyframes]) -> list[tuple[int, int]]:
    """Return for each of `files` the index pairs that share the most descriptors, best first."""
    file_indices = np.arange(len(files)).repeat([len(file.points) for file in files])
    descriptors = np.vstack([file.descriptors for file in files])
    first, second = file_indices[_find_similar_descriptors(descriptors, file_indices)]
    keys, vote_counts = np.unique(first * len(files) + second, return_counts=True)
    order = np.argsort(-vote_counts, kind="stable")[: (vote_counts >= MIN_VOTES).sum()]
    candidates, candidate_counts = [], [0] * len(files)
    for key in keys[order].tolist():
        pair = divmod(key, len(files))
        if min(candidate_counts[index] for index in pair) < CANDIDATES_PER_FILE:
            candidates.append(pair)
            for index in pair:
                candidate_counts[index] += 1
    return candidates


def estimate_transform(first: Keyframes, second: Keyframes) -> np.ndarray | None:
    """Return the (2, 3) similarity transform from pixels of `first` to those of `second`, or None.

    It is fitted to the two keyframes with the most matches. The inliers must be spread over the
    frame, so that a shared logo, subtitle or timestamp overlay is not a match.
    """
    if min(len(first.points), len(second.points)) < MIN_INLIERS:
        return None
    similarities = _convert_to_signs(first) @ _convert_to_signs(second).T
    matches = []
    for rows, columns in product(_get_keyframe_slices(first), _get_keyframe_slices(second)):
        block = similarities[rows, columns]
        neighbors = block.argmax(axis=1)
        best = block[np.arange(len(block)), neighbors]
        is_match = (best >= DESCRIPTOR_BITS - 2 * MAX_HAMMING_DISTANCE) & (
            best == block.max(axis=0)[neighbors]
        )
        matches.append((first.points[rows][is_match], second.points[columns][neighbors[is_match]]))
    source, target = max(matches, key=lambda match: len(match[0]))
    if len(source) < MIN_INLIERS:
        return None
    transform, inlier_mask = cv2.estimateAffinePartial2D(
        source, target, ransacReprojThreshold=MAX_REPROJECTION_PIXELS, maxIters=300
    )
    if transform is None or inlier_mask.sum() < MIN_INLIERS:
        return None
    is_inlier = inlier_mask.ravel() > 0
    is_plausible = 1 / MAX_SCALE_CHANGE < np.hypot(*transform[0, :2]) < MAX_SCALE_CHANGE
    is_spread = _is_spread(source[is_inlier] / first.size) or _is_spread(
        target[is_inlier] / second.size
    )
    return transform if is_plausible and is_spread else None


def _convert_to_signs(file: Keyframes) -> np.ndarray:
    """Return descriptor bits as ±1, so that a dot product is bits minus twice the distance."""
    return (np.unpackbits(file.descriptors, axis=1).view(np.int8) * 2 - 1).astype(np.float32)


def _get_keyframe_slices(file: Keyframes) -> list[slice]:
    starts = np.unique(file.keyframe_indices, return_index=True)[1]
    return [slice(start, stop) for start, stop in pairwise([*starts, None])]


def _is_spread(points: np.ndarray) -> bool:
    """Whether (points, 2) in fractions of the frame cover enough grid cells and area."""
    cells = np.unique((points * GRID_SIDE).astype(int), axis=0)
    is_interior = ((cells > 0) & (cells < GRID_SIDE - 1)).all(axis=1)
    area = cv2.contourArea(cv2.convexHull(points.astype(np.float32)))
    return bool(
        len(cells) >= MIN_INLIER_CELLS
        and is_interior.sum() >= MIN_INLIER_CELLS / 2
        and area >= MIN_INLIER_AREA_FRACTION
    )


def _find_similar_descriptors(descriptors: np.ndarray, file_indices: np.ndarray) -> np.ndarray:
    """Return (2, pairs) ascending indices of similar descriptors in different files.

    Locality-sensitive hashing: each table sorts by HASH_BYTES of the descriptor, and compares a
    descriptor with a constant number of successors, so a full bucket costs linear time.
    """
    words = np.ascontiguousarray(descriptors).view(np.uint64)
    pairs = []
    for table in range(HASH_TABLE_COUNT):
        keys = descriptors[:, table::HASH_TABLE_COUNT][:, :HASH_BYTES] @ 256 ** np.arange(
            HASH_BYTES
        )
        # A different file order in each table gives a descriptor different successors.
        file_order = np.random.default_rng(table).permutation(file_indices.max(initial=0) + 1)
        order = np.argsort(keys << 32 | file_order[file_indices], kind="stable")
        sorted_keys = keys[order]
        for offset in range(1, BUCKET_NEIGHBOR_COUNT + 1):
            positions = np.flatnonzero(sorted_keys[offset:] == sorted_keys[:-offset])
            first, second = np.sort([order[positions], order[positions + offset]], axis=0)
            distances = np.bitwise_count(words[first] ^ words[second]).sum(axis=1)
            is_pair = file_indices[first] != file_indices[second]
            is_pair &= distances <= MAX_HAMMING_DISTANCE
            pairs.append(first[is_pair] * len(descriptors) + second[is_pair])
    return np.array(np.divmod(np.unique(np.concatenate(pairs)), max(len(descriptors), 1)))
