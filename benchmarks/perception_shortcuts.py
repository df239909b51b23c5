"""Quality with and without each speed optimization of perception.

Usage: python -m benchmarks.perception_shortcuts [CACHE [SETTING ...]]

Skipping non-reference frames is not listed: a test shows that it changes no pixel.
"""

import os
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd

import homeact
from benchmarks.perception_quality import SHOULDERS, format_pose_rate
from homeact.io.discovery import find_media
from homeact.perception.extraction import extract_recordings
from homeact.perception.settings import PerceptionSettings
from homeact.structures import boxes
from homeact.structures.window_planning import select_primary_track

SETTINGS = {
    "fixed": {"pose_hz": 10, "objects_hz": 1},
    "default": {},
    "fp32": {"precision": "fp32"},
    "dense": {"objects_hz": 10},
}
ONSET_DISPLACEMENT = 0.15  # of the box diagonal


def measure_fall_onset(recording, start):
    """Return the first time at which the shoulders have left their position at `start`."""
    people = recording.people
    rows = people.person == select_primary_track(recording, start, recording.seconds)
    rows &= (people.times >= start) & np.isfinite(people.keypoints[:, 0, 0])
    shoulders = people.keypoints[rows][:, SHOULDERS, :2].mean(axis=1)
    distances = np.linalg.norm(shoulders - shoulders[0], axis=1)
    has_moved = distances > ONSET_DISPLACEMENT * boxes.compute_diagonal(people.boxes[rows][0])
    return people.times[rows][has_moved.argmax()] if has_moved.any() else np.nan


def measure_fall_delays(directory, recordings):
    """Return the seconds from the labeled start of each fall to its onset in the poses."""
    falls = pd.read_csv(directory / "spans.csv").query("label == 'falling'")
    return np.array(
        [
            measure_fall_onset(recordings[directory / path], start) - start
            for path, start in zip(falls["path"], falls["start"], strict=True)
        ]
    )


def measure_settings(overrides, cache, output_directory):
    jhmdb, homes = (Path(os.environ["HOMEACT_TEST_DATA"], name) for name in ("jhmdb", "homes"))
    run = homeact.train(
        data=jhmdb / "clips.csv",
        model="kernel",
        perception={"name": "fast", **overrides},
        cache=cache,
        out=output_directory,
        explain=False,
    )
    jhmdb_recordings, home_recordings = (
        extract_recordings(find_media(directory), PerceptionSettings(**overrides), cache)
        for directory in (jhmdb, homes)
    )
    delays = measure_fall_delays(homes, home_recordings)
    return (
        f"{run.metrics['accuracy']:.1%}",
        format_pose_rate([recording.people for recording in jhmdb_recordings.values()]),
        format_pose_rate([recording.people for recording in home_recordings.values()]),
        f"{np.nanmean(delays):.2f} s ({np.isfinite(delays).sum()} of {len(delays)})",
    )


def main(cache=None, *names):
    print("| Perception | JHMDB accuracy | JHMDB poses | Home poses | Mean fall onset |")
    print("| --- " * 5 + "|")
    for name in names or SETTINGS:
        with tempfile.TemporaryDirectory() as directory, redirect_stdout(sys.stderr):
            cache_directory = Path(cache or Path(directory, "cache"))
            cells = measure_settings(SETTINGS[name], cache_directory, Path(directory, "run"))
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
