"""Compares person detection and tracking with MediaPipe alone.

Usage: python -m benchmarks.perception_quality [CACHE]
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from homeact.console import track_progress
from homeact.io.discovery import find_media
from homeact.io.video.reader import read_frames
from homeact.perception.engines import weights
from homeact.perception.extraction import extract_recordings
from homeact.perception.perceiver import build_people_stream
from homeact.perception.pose.mediapipe import MediaPipeTracker
from homeact.perception.settings import PerceptionSettings
from homeact.structures import boxes
from homeact.structures.recording import Recording, concatenate_recordings, slice_by_time

CLIP_STRIDE = 8  # for MediaPipe, which is slow
EMPTY_INTERVALS = (
    (0.0, 5.8), (19.9, 22.5), (45.0, 50.1), (70.1, 74.4), (87.0, 92.1), (120.1, 123.2),
    (136.0, 139.4),
)  # fmt: skip
"""The model-labelled intervals, in seconds, in which come_and_go_139s.mp4 shows no person."""

MIN_MATCH_IOU = 0.5
SHOULDERS, HIPS = [11, 12], [23, 24]


def track_with_mediapipe(path):
    tracker = MediaPipeTracker(weights.fetch_weights(weights.POSE), max_people=1)
    frames = [
        Recording(0.0, people=build_people_stream(timestamp, tracker.update(rgb, timestamp, None)))
        for timestamp, rgb in read_frames(path, 10)
    ]
    return concatenate_recordings(frames).people


def format_pose_rate(streams):
    pose_count = sum(
        len(set(people.times[np.isfinite(people.keypoints[:, 0, 0])])) for people in streams
    )
    return f"{pose_count / sum(len(people.sampled) for people in streams):.1%}"


def format_person_rate(streams):
    return f"{np.mean([len(people.times) > 0 for people in streams]):.1%}"


def format_false_positives(streams):
    intervals = [slice_by_time(streams[0], start, end) for start, end in EMPTY_INTERVALS]
    false_positive_count = sum(len(set(interval.times)) for interval in intervals)
    return f"{false_positive_count} of {sum(len(interval.sampled) for interval in intervals)}"


def format_track_count(streams):
    return str(len(set(streams[0].person)))


def compute_landmark_distances(people, reference_people):
    """Yield the 33 landmark distances, in torso lengths, of each pose that both streams have."""
    for timestamp, reference in zip(
        reference_people.times, reference_people.keypoints[..., :2], strict=True
    ):
        torso = np.linalg.norm(reference[SHOULDERS].mean(0) - reference[HIPS].mean(0))
        for pose in slice_by_time(people, timestamp, timestamp).keypoints[..., :2]:
            if (
                boxes.compute_iou(
                    boxes.compute_bounding_box(pose), boxes.compute_bounding_box(reference)
                )
                >= MIN_MATCH_IOU
            ):
                yield from np.linalg.norm(pose - reference, axis=1) / torso


def generate_rows(data_directory, cache):
    def track_with_homeact(paths):
        recordings = extract_recordings(paths, PerceptionSettings(), cache)
        return [recording.people for recording in recordings.values()]

    def track_with_both(paths):
        return track_with_homeact(paths), [
            track_with_mediapipe(path) for path in track_progress(paths, "MediaPipe")
        ]

    def format_median_distance(results):
        distances = [
            d for pair in zip(*results, strict=True) for d in compute_landmark_distances(*pair)
        ]
        return f"{np.median(distances):.1%} of the torso", ""

    clips = find_media(data_directory / "jhmdb")
    subset = track_with_both(clips[::CLIP_STRIDE])
    yield "JHMDB frames with a pose", format_pose_rate(track_with_homeact(clips)), ""
    yield f"The same, in 1 clip in {CLIP_STRIDE}", *map(format_pose_rate, subset)
    sleeping, empty = (
        track_with_both(find_media(data_directory / "stills" / name))
        for name in ("sleeping", "empty")
    )
    yield "Images of sleeping people with a pose", *map(format_pose_rate, sleeping)
    yield "Images of empty rooms with a person", *map(format_person_rate, empty)
    visits = track_with_both([data_directory / "speed/come_and_go_139s.mp4"])
    yield "Empty frames between six visits with a person", *map(format_false_positives, visits)
    yield "Tracks for the six visitors", *map(format_track_count, visits)
    garden = track_with_homeact([data_directory / "speed/garden_1768x994.mp4"])
    yield "Tracks for the two people in the garden", format_track_count(garden), ""
    yield "Median distance to MediaPipe's landmarks, JHMDB", *format_median_distance(subset)
    yield (
        "The same, at home in 720p",
        *format_median_distance(track_with_both([data_directory / "speed/home_720p.mp4"])),
    )


def main(cache=None):
    print("| | homeact | MediaPipe alone |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as temporary_directory:
        for row in generate_rows(
            Path(os.environ["HOMEACT_TEST_DATA"]), Path(cache or temporary_directory)
        ):
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
