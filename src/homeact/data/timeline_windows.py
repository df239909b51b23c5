"""Samples multi-label training windows from the whole length of untrimmed recordings."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from homeact.data.feature_store import FeatureStore
from homeact.data.timeline import Timeline, WindowLabels, concatenate_labels
from homeact.data.windowing import WindowedDataset
from homeact.runtime.step_planner import MIN_WINDOW_SECONDS, WINDOW_STRIDE_SECONDS
from homeact.structures.presence import NO_TRACK, find_subject_frames
from homeact.structures.recording import Recording, find_nearest
from homeact.structures.window_extraction import extract_windows
from homeact.structures.window_planning import WindowPlan
from homeact.structures.windows import concatenate_windows

MAX_GRID_WINDOWS = 4000
MIN_STRIDE_FRACTION = 0.2
UNLABELED_WEIGHT = 0.5
"""Unlabeled time can contain an action that the annotator missed."""


@dataclass(frozen=True)
class TimelineWindows:
    """n windows with a target for every class.

    Attributes:
        windows: The windows.
        item_indices: (n,) the item whose fold each window belongs to.
        targets: (n, classes) float32, 1 where a class is true.
        weights: (n, classes) float32: 0 for an ignored target, and under 1 for unlabeled time.
    """

    windows: FeatureStore
    item_indices: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


def sample_timeline_windows(
    timeline: Timeline, data: WindowedDataset, window_seconds: float
) -> TimelineWindows | None:
    """Sample every track on a regular grid, and at the center of each span.

    Args:
        timeline: Provides the recordings and the targets.
        data: Provides the window settings and the streams.
        window_seconds: The window length at inference.

    Returns:
        The windows, or None if no track has any.
    """
    recordings = timeline.dataset.recordings
    tracks = [
        (str(path), track_id, times, ((spans["start"] + spans["end"]) / 2).to_numpy())
        for path, spans in timeline.spans.groupby("path")
        for track_id, times in _iterate_tracks(recordings[str(path)])
    ]
    stride = max(WINDOW_STRIDE_SECONDS, MIN_STRIDE_FRACTION * window_seconds)
    grid_size = sum(len(np.unique(times // stride)) for _, _, times, _ in tracks)
    stride *= max(1, grid_size / MAX_GRID_WINDOWS)
    batches, labels = [data.windows.source[:0]], list[WindowLabels]()
    for path, track_id, times, span_centers in tracks:
        seconds = min(window_seconds, times[-1] - times[0])
        grid = times[np.unique(times // stride, return_index=True)[1]]
        centers = np.concatenate([grid, times[find_nearest(times, span_centers)]])
        starts = np.unique((centers - seconds / 2).clip(times[0], times[-1] - seconds))
        track_ids = np.full(len(starts), track_id)
        track_labels = timeline.label_windows(path, track_ids, starts + seconds / 2)
        if (is_used := np.asarray(track_labels.is_known.any(axis=1))).any():
            plan = WindowPlan(starts[is_used], track_ids[is_used], seconds, has_subject=True)
            batches.append(extract_windows(recordings[path], plan, data.settings))
            labels.append(track_labels[is_used])
    if not labels:
        return None
    merged = concatenate_labels(labels)
    weights = merged.is_known * np.where(merged.targets.any(axis=1), 1, UNLABELED_WEIGHT)[:, None]
    return TimelineWindows(
        FeatureStore.from_windows(concatenate_windows(batches)),
        merged.item_indices,
        merged.targets.astype(np.float32),
        weights.astype(np.float32),
    )


def _iterate_tracks(recording: Recording) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the ID and the ascending timestamps of each track that the runtime classifies."""
    if recording.people is not None:
        times, track_ids = recording.people.times, recording.people.person
    else:
        times, track_ids = find_subject_frames(recording, 0, np.inf, 0)
    for track_id in np.setdiff1d(track_ids, [NO_TRACK]).tolist():
        track_times = times[track_ids == track_id]
        if np.ptp(track_times) >= MIN_WINDOW_SECONDS or recording.seconds <= MIN_WINDOW_SECONDS:
            yield track_id, track_times
