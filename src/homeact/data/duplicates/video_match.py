"""Finds duplicate videos, including re-encoded, resized, mirrored and trimmed ones.

Clips from one fixed camera share their background, so a duplicate must also match in motion.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree

# These four thresholds are in gray levels from 0 to 255.
MAX_CANDIDATE_DISTANCE = 6.0  # root mean square between two frame descriptors
MAX_MEAN_FRAME_DISTANCE = 3.0  # root mean square between the mean frames of two clips
MAX_CELL_DIFFERENCE = 14.0  # in any cell of the mean frames
ENCODING_NOISE = 0.6  # temporal standard deviation

MAX_MOTION_FRACTION = 0.25
"""Maximum variance of the difference over the summed variances. Unrelated motion gives 1."""

QUERIES_PER_CLIP = 4
NEIGHBOR_COUNT = 48
CANDIDATES_PER_CLIP = 6
MAX_ALIGNMENT_FRAMES = 48


def find_duplicate_videos(clips: Sequence[np.ndarray]) -> Iterator[tuple[int, int]]:
    """Yield index pairs in which at least half of one clip occurs in the other.

    Args:
        clips: (frames, side, side) gray levels of each clip.
    """
    for first, second, is_mirrored in sorted(_find_candidates(clips)):
        second_clip = clips[second][..., ::-1] if is_mirrored else clips[second]
        if is_same_video(clips[first], second_clip):
            yield first, second


def is_same_video(
    first: np.ndarray, second: np.ndarray, max_motion_fraction: float = MAX_MOTION_FRACTION
) -> bool:
    """Return whether two clips match at some time offset.

    Args:
        first: (frames, side, side) gray levels.
        second: The same for the other clip, whose frame count may differ.
        max_motion_fraction: The fraction of their temporal variance that may differ.
    """
    shorter, longer = sorted((_center_frames(first), _center_frames(second)), key=len)
    return _is_aligned_match(*_align_clips(shorter, longer), max_motion_fraction)


def _find_candidates(clips: Sequence[np.ndarray]) -> set[tuple[int, int, bool]]:
    """Return (first, second, is_mirrored). A constant count per clip keeps the cost linear."""
    clip_descriptors = [_compute_descriptors(clip) for clip in clips]
    # The repeated frames of a static segment would otherwise fill every neighbor list.
    distinct_descriptors = [
        descriptors[np.append(True, np.diff(descriptors.round(), axis=0).any(axis=1))]
        for descriptors in clip_descriptors
    ]
    clip_indices = np.repeat(np.arange(len(clips)), list(map(len, distinct_descriptors)))
    tree = KDTree(np.vstack(distinct_descriptors))
    pairs = set()
    for index, descriptors in enumerate(clip_descriptors):
        positions = (np.arange(QUERIES_PER_CLIP) + 0.5) * len(descriptors) // QUERIES_PER_CLIP
        queries = descriptors[np.unique(positions).astype(int)]
        mirrored_queries = queries.reshape(-1, 4, 4)[..., ::-1].reshape(-1, 16)
        for is_mirrored, points in ((False, queries), (True, mirrored_queries)):
            distances, neighbors = tree.query(
                points, NEIGHBOR_COUNT, distance_upper_bound=MAX_CANDIDATE_DISTANCE
            )
            is_in_range = np.isfinite(distances)
            sorted_neighbors = neighbors[is_in_range][distances[is_in_range].argsort()]
            candidates = dict.fromkeys(clip_indices[sorted_neighbors].tolist())
            candidates.pop(index, None)
            for candidate in list(candidates)[:CANDIDATES_PER_CLIP]:
                pairs.add((min(index, candidate), max(index, candidate), is_mirrored))
    return pairs


def _compute_descriptors(clip: np.ndarray) -> np.ndarray:
    """Return (frames, 16), scaled so that a distance is a root mean square of gray levels."""
    cell_size = clip.shape[1] // 4
    return _center_frames(clip.reshape(-1, 4, cell_size, 4, cell_size).mean(axis=(2, 4))) / 4


def _center_frames(clip: np.ndarray) -> np.ndarray:
    """Return (frames, cells), with the mean brightness of each frame subtracted."""
    frames = clip.reshape(len(clip), -1).astype(np.float32)
    return frames - frames.mean(axis=1, keepdims=True)


def _align_clips(shorter: np.ndarray, longer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the overlapping frames of both clips at the offset with the least squared error."""
    max_overhang = len(shorter) // 2
    offsets = np.arange(-max_overhang, len(longer) - len(shorter) + max_overhang + 1)
    sample_indices = np.arange(0, len(shorter), -(-len(shorter) // MAX_ALIGNMENT_FRAMES))
    samples = shorter[sample_indices]
    distances = (samples**2).sum(axis=1)[:, None] + (longer**2).sum(axis=1) - 2 * samples @ longer.T
    shifted_indices = sample_indices[:, None] + offsets
    is_inside = (shifted_indices >= 0) & (shifted_indices < len(longer))
    costs = np.take_along_axis(distances, shifted_indices.clip(0, len(longer) - 1), axis=1)
    offset = offsets[costs.mean(axis=0, where=is_inside).argmin()]
    overlap = shorter[max(-offset, 0) : len(longer) - offset]
    return overlap, longer[max(offset, 0) :][: len(overlap)]


def _is_aligned_match(first: np.ndarray, second: np.ndarray, max_motion_fraction: float) -> bool:
    difference = first - second
    mean_difference = abs(difference.mean(axis=0))
    motion_variance = first.var(axis=0).mean() + second.var(axis=0).mean()
    # Duplicates are sampled at different timestamps, which changes the mean of moving regions.
    tolerance = np.sqrt(motion_variance / len(first))
    return bool(
        np.sqrt((mean_difference**2).mean()) < MAX_MEAN_FRAME_DISTANCE + tolerance
        and mean_difference.max() < MAX_CELL_DIFFERENCE + 4 * tolerance
        and difference.var(axis=0).mean()
        < max_motion_fraction * motion_variance + ENCODING_NOISE**2
    )
