"""Determines when the subject of a recording, a person or a sensor, is present."""

import numpy as np

from homeact.structures.recording import People, Recording, find_nearest, slice_by_time

NO_TRACK = -2
BOX_ONLY_WEIGHT = 0.25
MAX_SHARED_FRACTION = 0.2
SEED_TRACK_COUNT = 4
MARGIN_WEIGHT = 1e-3
COVERAGE_STEPS = 24


def has_scene_streams(recording: Recording) -> bool:
    """Return whether `recording` describes images: by objects, appearance or thumbnails."""
    return bool(recording.objects or recording.appearance or recording.thumbnails)


def find_subject_frames(
    recording: Recording, start: float, end: float, margin_seconds: float
) -> tuple[np.ndarray, np.ndarray]:
    """Find the subject's track in each frame of a span.

    Sensor readings count as track 0, and so does every frame of a recording in which people were
    not tracked.

    Args:
        recording: The source of the frames.
        start: The start of the span in seconds.
        end: The end of the span in seconds.
        margin_seconds: The extension of the span on both sides.

    Returns:
        The (frames,) timestamps, and the (frames,) track ids, with NO_TRACK where it is absent.
    """
    bounds = start - margin_seconds, end + margin_seconds
    if recording.people is not None:
        people = slice_by_time(recording.people, *bounds)
        is_inside = (people.times >= start) & (people.times <= end)
        weights = compute_row_weights(people) * np.where(is_inside, 1, MARGIN_WEIGHT)
        return people.sampled, select_frame_tracks(people, weights)
    if recording.channels is not None:
        channels = slice_by_time(recording.channels, *bounds)
        return channels.times, np.where(np.isfinite(channels.values).any(axis=1), 0, NO_TRACK)
    streams = [recording.thumbnails, *recording.appearance.values()]
    frame_times = [stream.times for stream in streams if stream is not None]
    frame_times.append(recording.objects.sampled if recording.objects else np.zeros(0))
    times = np.unique(np.concatenate(frame_times))
    return times, np.zeros(len(times), int)


def measure_coverage(
    times: np.ndarray,
    frame_tracks: np.ndarray,
    starts: np.ndarray,
    seconds: float,
    tolerance_seconds: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Measure how much of each window its most frequent track covers.

    Args:
        times: (frames,) timestamps from `find_subject_frames`.
        frame_tracks: (frames,) track ids from `find_subject_frames`.
        starts: (n,) start times of the windows in seconds.
        seconds: The duration of each window.
        tolerance_seconds: A frame covers the time within this distance of it.

    Returns:
        The (n,) track ids, and the (n,) covered fractions.
    """
    if not len(times):
        return np.full(len(starts), NO_TRACK), np.zeros(len(starts))
    step_times = starts[:, None] + np.arange(COVERAGE_STEPS) * seconds / COVERAGE_STEPS
    frames = find_nearest(times, step_times)
    is_near = abs(times[frames] - step_times) <= tolerance_seconds
    step_tracks = np.where(is_near, frame_tracks[frames], NO_TRACK)
    counts = (step_tracks[:, :, None] == step_tracks[:, None]).sum(axis=2)
    counts[step_tracks == NO_TRACK] = 0
    track_ids = step_tracks[np.arange(len(starts)), counts.argmax(axis=1)]
    return track_ids, counts.max(axis=1) / COVERAGE_STEPS


def compute_row_weights(people: People) -> np.ndarray:
    """Return the (rows,) box diagonals of `people`, reduced where a row has no pose."""
    diagonal = np.nan_to_num(np.hypot(*(people.boxes[:, 2:] - people.boxes[:, :2]).T), nan=1.0)
    has_pose = np.isfinite(people.keypoints[..., 0]).any(axis=1)
    return diagonal * np.where(has_pose, 1, BOX_ONLY_WEIGHT) + 1e-6


def select_frame_tracks(people: People, row_weights: np.ndarray) -> np.ndarray:
    """Return the primary person's track id, or NO_TRACK, for each of `people.sampled`.

    The primary person is the set of tracks with the greatest total weight that are not visible
    simultaneously. A new id therefore continues a lost track, and a bystander is not selected
    while the primary person is occluded.

    Args:
        people: The tracks.
        row_weights: (rows,) the weight of each row of `people`.
    """
    frames = people.sampled.searchsorted(people.times).clip(max=len(people.sampled) - 1)
    track_ids, track_indices = np.unique(people.person, return_inverse=True)
    scores = np.bincount(track_indices, row_weights)
    boundaries = np.bincount(track_indices).cumsum()[:-1]
    track_frames = np.split(frames[np.argsort(track_indices, kind="stable")], boundaries)
    ranking = np.argsort(-scores, kind="stable").tolist()
    best_score, best_tracks = 0.0, np.full(len(people.sampled), NO_TRACK)
    for seed in ranking[:SEED_TRACK_COUNT]:
        score, frame_tracks = 0.0, np.full(len(people.sampled), NO_TRACK)
        for index in dict.fromkeys([seed, *ranking]):
            is_free = frame_tracks[track_frames[index]] == NO_TRACK
            if is_free.mean() >= 1 - MAX_SHARED_FRACTION:
                frame_tracks[track_frames[index][is_free]] = track_ids[index]
                score += scores[index] * is_free.mean()
        if score > best_score:
            best_score, best_tracks = score, frame_tracks
    return best_tracks
