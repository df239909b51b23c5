"""Resamples a recording's streams to the fixed time steps of windows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from homeact.structures.band_energy import compute_window_bands
from homeact.structures.recording import (
    SCENE,
    Appearance,
    Objects,
    People,
    Recording,
    find_nearest,
    slice_by_time,
)
from homeact.structures.window_planning import WindowPlan, plan_windows
from homeact.structures.windows import (
    APPEARANCE_STEPS,
    MAX_GAP_SECONDS,
    OBJECT_STEPS,
    OBJECTS_PER_STEP,
    Windows,
    WindowSettings,
    concatenate_windows,
)


def extract_windows(recording: Recording, plan: WindowPlan, settings: WindowSettings) -> Windows:
    """Resample `recording` at the windows of `plan`, to the steps and streams of `settings`."""
    boundaries = np.flatnonzero(np.diff(plan.track_ids)) + 1
    batches = []
    for indices in np.split(np.arange(len(plan)), boundaries):
        track_id, starts = int(plan.track_ids[indices[0]]), plan.starts[indices]
        windows = extract_track_windows(recording, track_id, starts, plan.seconds, settings.steps)
        if settings.band_energies:
            bands = compute_window_bands(recording, track_id, starts, plan.seconds)
            windows = windows.replace_arrays(windows.arrays | bands)
        batches.append(windows)
    return batches[0] if len(batches) == 1 else concatenate_windows(batches)


def extract_span_windows(
    recording: Recording, start: float, end: float, settings: WindowSettings
) -> Windows:
    """Extract the windows that `plan_windows` selects.

    Args:
        recording: The source of the windows.
        start: The start of the span in seconds.
        end: The end of the span in seconds.
        settings: The windows' duration, overlap, steps and streams.
    """
    return extract_windows(recording, plan_windows(recording, start, end, settings), settings)


def extract_track_windows(
    recording: Recording, track_id: int, starts: np.ndarray, seconds: float, steps: int
) -> Windows:
    """Extract n windows that follow one track.

    Args:
        recording: The source of the windows.
        track_id: The track whose keypoints, boxes and embeddings are used.
        starts: (n,) start times in seconds.
        seconds: The duration of each window.
        steps: The number of time steps for keypoints, boxes and channels.
    """

    def get_step_times(step_count: int, offset: float = 0.0) -> np.ndarray:
        return starts[:, None] + (np.arange(step_count) + offset) * seconds / step_count

    streams: dict[str, Any] = {}
    if recording.people is not None:
        streams |= _resample_track(recording.people, track_id, get_step_times(steps))
    if recording.objects is not None:
        streams["objects"] = _sample_objects(recording.objects, get_step_times(OBJECT_STEPS))
    if (channels := recording.channels) is not None:
        is_feature_row = recording.seconds == 0 and len(channels.times) == 1
        values = _resample_values(
            channels.times,
            channels.values.__getitem__,
            get_step_times(1 if is_feature_row else steps),
        )
        streams |= {"channel_names": channels.names, "channels": values}
    if (thumbnails := recording.thumbnails) is not None and len(thumbnails.times):
        streams["thumbnails"] = thumbnails.pixels[
            find_nearest(thumbnails.times, starts + seconds / 2)
        ]
    center_times = get_step_times(APPEARANCE_STEPS, offset=0.5)
    return Windows(
        seconds=np.full(len(starts), seconds, np.float32),
        image_size=np.full((len(starts), 2), recording.image_size or np.nan, np.float32),
        appearance={
            name: _sample_appearance(
                stream, track_id, center_times, margin_seconds=seconds + MAX_GAP_SECONDS
            )
            for name, stream in recording.appearance.items()
            if len(stream.times)
        },
        **streams,
    )


def _resample_track(people: People, track_id: int, step_times: np.ndarray) -> dict[str, Any]:
    nearby = slice_by_time(
        people, step_times.min() - MAX_GAP_SECONDS, step_times.max() + MAX_GAP_SECONDS
    )
    is_track = nearby.person == track_id
    joint_count = len(people.skeleton.joints)
    # The last row of `table` is NaN, for frames without the track. The box is an extra joint.
    table = np.full((is_track.sum() + 1, joint_count + 1, 4), np.nan, np.float32)
    table[:-1, :joint_count, :3] = nearby.keypoints[is_track]
    table[:-1, :joint_count, 3] = nearby.confidence[is_track]
    table[:-1, joint_count] = nearby.boxes[is_track]
    row_by_frame = np.full(len(nearby.sampled) + 1, -1)
    row_by_frame[nearby.sampled.searchsorted(nearby.times[is_track])] = np.arange(is_track.sum())
    values = _resample_values(
        nearby.sampled, lambda frames: table[row_by_frame[frames]], step_times
    )
    return {
        "skeleton": people.skeleton,
        "keypoints": values[:, :, :joint_count],
        "boxes": values[:, :, joint_count],
    }


def _resample_values(
    times: np.ndarray, get_values: Callable[[np.ndarray], np.ndarray], step_times: np.ndarray
) -> np.ndarray:
    """Interpolate linearly, or take the nearest sample where a neighbor is missing."""
    if len(times) == 0:
        return get_values(np.zeros(step_times.shape, int))
    after = times.searchsorted(step_times).clip(max=len(times) - 1)
    before = (after - 1).clip(min=0)
    gap = times[after] - times[before]
    fraction = ((step_times - times[before]) / np.maximum(gap, 1e-9)).clip(0, 1)
    first, second = get_values(before), get_values(after)
    weight = fraction.astype(np.float32).reshape(fraction.shape + (1,) * (first.ndim - 2))
    interpolated = first + weight * (second - first)
    values = np.where(np.isnan(interpolated), np.where(weight < 0.5, first, second), interpolated)
    distance = np.minimum(abs(step_times - times[before]), abs(step_times - times[after]))
    values[distance > MAX_GAP_SECONDS] = np.nan
    return values.astype(np.float32, copy=False)


def _sample_objects(objects: Objects, step_times: np.ndarray) -> np.ndarray:
    """Return the highest-scoring objects of the frame nearest to each of `step_times`."""
    slots = np.full((*step_times.shape, OBJECTS_PER_STEP, 6), np.nan, np.float32)
    if len(objects.sampled) == 0:
        return slots
    frame_times = objects.sampled[find_nearest(objects.sampled, step_times)]
    nearby = slice_by_time(objects, frame_times.min(), frame_times.max())
    rows = np.column_stack([nearby.classes, nearby.scores, nearby.boxes])
    rows = rows[np.lexsort([-nearby.scores, nearby.times])]
    row_indices = nearby.times.searchsorted(frame_times)[..., None] + np.arange(OBJECTS_PER_STEP)
    is_filled = row_indices < nearby.times.searchsorted(frame_times, side="right")[..., None]
    slots[is_filled] = rows[row_indices[is_filled]]
    return slots


def _sample_appearance(
    stream: Appearance, track_id: int, step_times: np.ndarray, margin_seconds: float
) -> np.ndarray:
    nearby = slice_by_time(
        stream, step_times.min() - margin_seconds, step_times.max() + margin_seconds
    )
    vectors = np.full((*step_times.shape, 2, stream.vectors.shape[1]), np.nan, np.float16)
    for slot, subject_id in enumerate((SCENE, track_id)):
        if len(rows := np.flatnonzero(nearby.person == subject_id)):
            vectors[:, :, slot] = nearby.vectors[rows[find_nearest(nearby.times[rows], step_times)]]
    return vectors
