"""Finds files whose content or timestamps continue where another file ends."""

from collections.abc import Iterator, Sequence

import numpy as np

from homeact.data.duplicates.neighbors import query_neighbors
from homeact.structures.recording import Recording

MAX_STEP_RATIO = 2.0
"""Maximum distance across a cut, as a multiple of the distance between adjacent samples."""

MAX_CERTAIN_RATIO = 0.6
"""Maximum distance across a cut, as a fraction of the distance to the next best alternative."""

MAX_ENDPOINT_RATIO = 0.8
"""Maximum distance across a cut, as a fraction of that between the two starts or the two ends."""

FALSE_MATCH_PROBABILITY = 0.02
ENCODING_NOISE = 1.0  # root mean square, in gray levels
MAX_IMAGE_DISTANCE_RATIO = 0.35


def find_video_cuts(thumbnails: np.ndarray) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """Return (earlier, later) indices of consecutive videos: the certain and the probable.

    A cut is only probable where so little moves that other frames match almost as well.

    Args:
        thumbnails: (videos, 4, side, side) gray levels of the first two and last two frames.
    """
    boundaries = thumbnails.reshape(len(thumbnails), 4, -1).astype(np.float32)
    ratios = _find_cuts(boundaries, ENCODING_NOISE * thumbnails.shape[-1])
    return [pair for pair, ratio in ratios.items() if ratio < MAX_CERTAIN_RATIO], list(ratios)


def find_sequence_cuts(recordings: Sequence[Recording]) -> Iterator[tuple[int, int]]:
    """Yield (earlier, later) indices of consecutive keypoint or sensor `recordings`."""
    by_width: dict[int, dict[int, np.ndarray]] = {}
    for index, recording in enumerate(recordings):
        if (rows := _get_boundary_rows(recording)) is not None:
            by_width.setdefault(rows.shape[1], {})[index] = rows
    for rows_by_index in by_width.values():
        indices, boundaries = list(rows_by_index), np.nan_to_num(list(rows_by_index.values()))
        std = boundaries.std(axis=(0, 1))
        if not (dimension_count := np.count_nonzero(std)):
            continue
        # In few dimensions the nearest neighbor is often much nearer than the next by chance.
        max_ratio = min(MAX_CERTAIN_RATIO, FALSE_MATCH_PROBABILITY ** (1 / dimension_count))
        ratios = _find_cuts(boundaries[..., std > 0] / std[std > 0], noise=0.0)
        for (earlier, later), ratio in ratios.items():
            if ratio < max_ratio:
                yield indices[earlier], indices[later]


def find_adjacent_intervals(
    starts: np.ndarray, durations: np.ndarray, tolerances: np.ndarray | float
) -> list[tuple[int, int]]:
    """Return (earlier, later) indices where exactly one interval starts as exactly one ends.

    Args:
        starts: (files,) seconds; NaN if unknown.
        durations: (files,) seconds.
        tolerances: The maximum gap or overlap in seconds, as (files,) or one value.
    """
    order = np.argsort(starts, kind="stable")[: np.isfinite(starts).sum()]
    ends = starts + durations
    lower = starts[order].searchsorted(np.maximum(ends - tolerances, np.nextafter(starts, np.inf)))
    upper = starts[order].searchsorted(ends + tolerances, "right")
    earlier = np.flatnonzero(upper - lower == 1)
    later = order[lower[earlier]]
    is_unique = np.bincount(later)[later] == 1
    return list(zip(earlier[is_unique].tolist(), later[is_unique].tolist(), strict=True))


def find_adjacent_images(thumbnails: np.ndarray) -> list[tuple[int, int]]:
    """Return index pairs of images that differ far less than is typical for their scene.

    Args:
        thumbnails: (images, side, side) gray levels of the images of one scene.
    """
    vectors = thumbnails.reshape(len(thumbnails), -1).astype(np.float32)
    random_indices = np.random.default_rng(0).integers(len(vectors), size=(2, 200))
    typical_distance = np.median(np.linalg.norm(np.subtract(*vectors[random_indices]), axis=1))
    distances, neighbors = query_neighbors(vectors, vectors)
    indices, ranks = np.nonzero(distances < MAX_IMAGE_DISTANCE_RATIO * typical_distance)
    return list(zip(indices.tolist(), neighbors[indices, ranks].tolist(), strict=True))


def _find_cuts(boundaries: np.ndarray, noise: float) -> dict[tuple[int, int], float]:
    """Match the last and first rows of (files, 4, dimensions) `boundaries`.

    A pair must be mutual nearest neighbors, and nearer than the two starts or the two ends are.
    That rejects separate clips which all start and end with the same empty room or rest pose.
    Each pair maps to its distance as a fraction of the distance of the next best alternative.
    """
    if len(boundaries) < 2:
        return {}
    starts, second_rows, penultimate_rows, ends = boundaries.transpose(1, 0, 2)
    distances, successors = query_neighbors(starts, ends)
    reverse_distances, predecessors = query_neighbors(ends, starts)
    earlier, later = np.arange(len(ends)), successors[:, 0]

    def compute_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.linalg.norm(first - second, axis=1)

    steps = np.maximum(
        compute_distances(penultimate_rows, ends), compute_distances(starts, second_rows)[later]
    )
    endpoint_distances = np.minimum(
        compute_distances(starts, starts[later]), compute_distances(ends, ends[later])
    )
    alternatives = np.min([distances[:, 1], reverse_distances[later, 1], endpoint_distances], 0)
    is_cut = (
        (predecessors[later, 0] == earlier)
        & (distances[:, 0] < alternatives)
        & (distances[:, 0] < MAX_ENDPOINT_RATIO * endpoint_distances)
        & (distances[:, 0] <= MAX_STEP_RATIO * steps + noise)
    )
    return {
        (index, int(later[index])): distances[index, 0] / alternatives[index]
        for index in np.flatnonzero(is_cut).tolist()
    }


def _get_boundary_rows(recording: Recording) -> np.ndarray | None:
    """Return the first two and the last two rows as (4, values), or None if there are fewer."""
    if recording.people is not None:
        values = recording.people.keypoints[recording.people.person == 0]
    else:
        values = recording.channels.values if recording.channels else np.empty(0)
    return values[[0, 1, -2, -1]].reshape(4, -1) if len(values) >= 4 else None
