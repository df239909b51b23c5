"""A small shared run on simulated homes, and recordings of a held-out home."""

import shutil
from dataclasses import replace
from functools import cache

import numpy as np

import homeact
from homeact.data.simulated import simulate
from homeact.structures.recording import concatenate_recordings, get_arrays, slice_recording

ACTIONS = ["lying_on_bed", "using_laptop", "working_out"]
CLIP_SECONDS = 12.0


def make_three_action_dataset():
    dataset = simulate(homes=3, clips_per_action=6, seconds=3.0)
    items = dataset.items[dataset.items["label"].isin(ACTIONS)].reset_index(drop=True)
    return replace(dataset, items=items)


def get_small_run(tmp_path_factory):
    return _train_run(tmp_path_factory.getbasetemp() / "small")


@cache
def _train_run(directory):
    data = {"_target_": f"{__name__}.make_three_action_dataset"}
    return homeact.train(data, directory / "run", explain=False, cache=directory / "cache").folder


def copy_small_run(tmp_path_factory, directory):
    """Return a copy of the shared run that a test may modify."""
    return shutil.copytree(get_small_run(tmp_path_factory), directory / "run")


@cache
def _simulate_unseen_home():
    return simulate(homes=1, clips_per_action=1, seconds=CLIP_SECONDS, seed=5).recordings


def make_clip(action, seconds=CLIP_SECONDS):
    recording = _simulate_unseen_home()[f"home1/{action}/1"]
    return replace(slice_recording(recording, 0, seconds - 0.01), seconds=seconds)


def shift_time(recording, seconds):
    people, objects = (
        replace(stream, times=stream.times + seconds, sampled=stream.sampled + seconds)
        for stream in (recording.people, recording.objects)
    )
    return replace(recording, people=people, objects=objects, seconds=recording.seconds + seconds)


def concatenate_clips(*actions):
    return concatenate_recordings(
        [
            shift_time(make_clip(action), index * CLIP_SECONDS)
            for index, action in enumerate(actions)
        ]
    )


def select_people_rows(recording, indices):
    people = recording.people
    arrays = {
        name: array[indices] for name, array in get_arrays(people).items() if name != "sampled"
    }
    return replace(recording, people=replace(people, **arrays))


def occlude_person(recording, start, end):
    times = recording.people.times
    return select_people_rows(recording, (times < start) | (times >= end))


def merge_people(first, second):
    """Add the person of `second` to `first`, as track 1."""
    people = concatenate_recordings([second, first]).people
    track_ids = (np.arange(len(people.times)) < len(second.people.times)).astype(np.int32)
    people = replace(people, person=track_ids, sampled=first.people.sampled)
    return select_people_rows(replace(first, people=people), np.lexsort([track_ids, people.times]))


def assert_same_segments(first, second):
    def get_labels(segments):
        return sorted(
            (segment.person, round(segment.start, 5), segment.action, segment.area)
            for segment in segments
        )

    def get_values(segments):
        return sorted(
            (segment.person, round(segment.start, 5), segment.end, segment.confidence)
            for segment in segments
        )

    assert get_labels(first) == get_labels(second)
    np.testing.assert_allclose(get_values(first), get_values(second), atol=1e-4)
