"""Operations on (n, 2) arrays of half-open [start, end) intervals, in O(n log n) time."""

import numpy as np


def merge_intervals(intervals: np.ndarray) -> np.ndarray:
    """Return the union of `intervals` as sorted intervals that neither overlap nor touch."""
    intervals = intervals[intervals[:, 1] > intervals[:, 0]]
    if not len(intervals):
        return intervals
    starts, ends = intervals[np.argsort(intervals[:, 0])].T
    ends = np.maximum.accumulate(ends)
    has_gap = starts[1:] > ends[:-1]
    return np.column_stack([starts[np.r_[True, has_gap]], ends[np.r_[has_gap, True]]])


def find_intersections(
    first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find every overlapping pair of intervals.

    Args:
        first: (n, 2) merged intervals.
        second: (m, 2) merged intervals.

    Returns:
        The (pairs, 2) intersections, and their (pairs,) indices into `first` and into `second`.
    """
    stops = second[:, 0].searchsorted(first[:, 1], "left")
    counts = stops - second[:, 1].searchsorted(first[:, 0], "right")
    first_indices = np.repeat(np.arange(len(first)), counts)
    second_indices = np.repeat(stops - counts.cumsum(), counts) + np.arange(counts.sum())
    starts = np.maximum(first[first_indices, 0], second[second_indices, 0])
    ends = np.minimum(first[first_indices, 1], second[second_indices, 1])
    return np.column_stack([starts, ends]), first_indices, second_indices


def compute_coverage_mask(intervals: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return whether each of `times` is inside one of the merged `intervals`."""
    return intervals.ravel().searchsorted(times, "right") % 2 == 1


def assign_lanes(intervals: np.ndarray) -> np.ndarray:
    """Return (n,) lane indices from 0, such that no two `intervals` of a lane overlap.

    The number of lanes is minimal. Intervals of zero length at one time get separate lanes.
    """
    lanes = np.zeros(len(intervals), int)
    last_intervals: list[np.ndarray] = []
    for index in np.lexsort([-intervals[:, 1], intervals[:, 0]]):
        start = intervals[index, 0]
        free_lanes = (
            lane for lane, last in enumerate(last_intervals) if last[0] < start >= last[1]
        )
        lanes[index] = lane = next(free_lanes, len(last_intervals))
        last_intervals[lane : lane + 1] = [intervals[index]]
    return lanes
