"""Frame-level average precision. It uses only NumPy and pandas, like the rest of `predict`."""

import numpy as np

from homeact.evaluation.timeline import LabeledTimeline
from homeact.runtime.segmenter import UNKNOWN
from homeact.structures.intervals import compute_coverage_mask, merge_intervals


def compute_frame_average_precisions(timeline: LabeledTimeline) -> dict[str, float]:
    """Compute the average precision over time of each labeled action.

    A person's score at a time is that of their nearest window, and a frame's score is the maximum
    over the people in it. A frame without a track has the lowest score. An action that the model
    has no score for gets 0.

    Args:
        timeline: Without `window_scores`, the result is empty.
    """
    if (windows := timeline.window_scores) is None:
        return {}
    labeled = {name: ticks for name, ticks in timeline.labeled_intervals.items() if name != UNKNOWN}
    classes = [name for name in labeled if f"p_{name}" in windows]
    windows = windows[windows["path"].isin(timeline.file_bounds.index)].sort_values("time")
    centers = timeline.map_times(windows["path"], windows["time"])
    segment_ticks = timeline.map_intervals(timeline.segments)
    segment_rows = timeline.segments.groupby(["path", "person"]).indices
    tracks = [
        (
            rows,
            (centers[rows[1:]] + centers[rows[:-1]]) // 2,
            merge_intervals(segment_ticks[segment_rows[track]]),
        )
        for track, rows in windows.groupby(["path", "person"]).indices.items()
        if track in segment_rows
    ]
    # Scores and labels are constant between these edges, so the cost is independent of duration.
    edge_arrays = [timeline.scored_intervals, segment_ticks, *labeled.values()]
    edge_arrays += [midpoints for _, midpoints, _ in tracks]
    edges = np.unique(np.concatenate([array.ravel() for array in edge_arrays]))
    starts = edges[:-1]
    weights = np.diff(edges) * compute_coverage_mask(timeline.scored_intervals, starts)
    window_scores = windows[[f"p_{name}" for name in classes]].to_numpy(float)
    scores = np.full((len(starts), len(classes)), -np.inf)
    for rows, midpoints, track_intervals in tracks:
        for first, stop in starts.searchsorted(track_intervals):
            nearest_rows = rows[midpoints.searchsorted(starts[first:stop], "right")]
            scores[first:stop] = np.fmax(scores[first:stop], window_scores[nearest_rows])
    return dict.fromkeys(labeled, 0.0) | {
        name: compute_average_precision(
            compute_coverage_mask(labeled[name], starts), scores[:, index], weights
        )
        for index, name in enumerate(classes)
    }


def compute_average_precision(
    is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> float:
    """Return the area under the precision-recall curve, without interpolation.

    Args:
        is_positive: (samples,) the ground truth, with at least one positive of nonzero weight.
        scores: (samples,) scores. Equal scores share one threshold.
        weights: (samples,) sample weights.
    """
    ranks = np.unique(-scores[weights > 0], return_inverse=True)[1]
    positive_weights = np.bincount(ranks, (weights * is_positive)[weights > 0])
    precisions = positive_weights.cumsum() / np.bincount(ranks, weights[weights > 0]).cumsum()
    return float(precisions @ positive_weights / positive_weights.sum())
