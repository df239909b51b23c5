"""Detection from end to end, on synthetic sensors in which each action raises its own channel."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import homeact
from homeact.data.dataset import Dataset
from homeact.data.splits.strategies import split_by_group
from homeact.data.timeline import build_timeline
from homeact.data.windowing import build_windowed_dataset
from homeact.models.kernel_fusion import KernelFusion
from homeact.runtime.bundle import load_bundle
from homeact.runtime.offline import predict_segments
from homeact.runtime.stream import Stream
from homeact.structures.recording import Channels, Recording, slice_recording
from homeact.structures.windows import WindowSettings
from homeact.training.cross_validation import CrossValidation
from homeact.training.detection_thresholds import compute_required_item_count
from tests.runtime.factories import assert_same_segments

CHANNELS = ("sit", "read", "walk", "other", "rare")
RATE_HZ = 4
SESSION_SECONDS = 100
SESSION = [(10, 40, "sit"), (20, 32, "read"), (50, 60, "walk"), (68, 78, "other"), (85, 95, "walk")]


def make_signals(spans, seconds, seed):
    times = np.arange(seconds * RATE_HZ) / RATE_HZ
    values = np.random.default_rng(seed).normal(0, 0.2, (len(times), len(CHANNELS)))
    for start, end, action in spans:
        values[(times >= start) & (times < end), CHANNELS.index(action)] += 2
    return Channels(CHANNELS, times, values)


def make_session_dataset(is_incomplete=False):
    """`other` is never labeled, and one person shows `rare`. Half the walks may lack a label."""
    rows, recordings = [], {}
    for index, path in enumerate(["ann", "bob", "cy"]):
        spans = SESSION + [(1, 8, "rare")] * (index == 0)
        channels = make_signals(spans, SESSION_SECONDS, index)
        recordings[path] = Recording(SESSION_SECONDS, channels=channels)
        omitted = [SESSION[3], *[SESSION[2 + index % 2 * 2]] * is_incomplete]
        rows += [(path, *span, path) for span in spans if span not in omitted]
    items = pd.DataFrame(rows, columns=["path", "start", "end", "label", "person"])
    return Dataset("sessions", items.astype({"start": float, "end": float}), recordings)


def assert_spans_match(segments, expected_spans):
    named = [segment for segment in segments if segment.action != "unknown"]
    assert [segment.action for segment in named] == [span[2] for span in expected_spans]
    bounds = [(segment.start, segment.end) for segment in named]
    np.testing.assert_allclose(bounds, [span[:2] for span in expected_spans], atol=2)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sessions")
    data = {"_target_": f"{__name__}.make_session_dataset"}
    run = homeact.train(data, directory / "run", explain=False, cache=directory / "cache")
    return load_bundle(run.folder)


def test_concurrent_actions_overlap_and_unlabeled_action_is_unknown(bundle):
    recording = Recording(SESSION_SECONDS, channels=make_signals(SESSION, SESSION_SECONDS, 9))
    segments = predict_segments(bundle, recording)
    assert_spans_match(segments, [span for span in SESSION if span[2] != "other"])
    stream, streamed, current_actions = Stream(bundle), [], {}
    for start in range(0, SESSION_SECONDS, 5):
        update = stream.push_recording(slice_recording(recording, start, start + 4.9))
        streamed += update.ended
        current_actions[start + 5] = update.activities[0].action, set(update.activities[0].actions)
    assert_same_segments(streamed + stream.finish(), segments)
    assert current_actions[30] == ("read", {"sit", "read"})
    assert current_actions[75] == ("unknown", {"unknown"})


def test_class_of_one_person_abstains(bundle):
    recording = Recording(10, channels=make_signals([(0, 10, "rare")], 10, 9))
    assert [segment.action for segment in predict_segments(bundle, recording)] == ["unknown"]


def test_held_out_timeline_tolerates_missing_labels_and_resumes(tmp_path):
    dataset = make_session_dataset(is_incomplete=True)
    validation = CrossValidation(
        dataset.items,
        build_windowed_dataset(dataset, WindowSettings(6.0, 24)),
        split_by_group(dataset.items, 0, 3, 5.0),
        lambda: KernelFusion(["channels"], "vector", 1, 32, 1.0, 0.05, 4096),
        progress_directory=tmp_path,
        timeline=build_timeline(dataset),
    )
    validation = replace(validation, detection=replace(validation.detection, precision=0.65))
    detection = validation.run()[0].detection
    segments = detection.timeline.segments
    walks = segments[segments["action"] == "walk"]
    assert len(walks) == 6  # three of them are unlabeled
    assert (walks["start"] < [55, 90] * 3).all() and (walks["end"] > [55, 90] * 3).all()
    assert detection.timeline.intervals[["start", "end"]].values.tolist() == [[0, 100]] * 3
    (warning,) = detection.warnings
    assert "rare is never predicted" in warning and "2 more, from another person" in warning
    pd.testing.assert_frame_equal(validation.run()[0].detection.timeline.segments, segments)


def test_ten_second_actions_survive_in_their_training_file():
    spans = [(10 * index, 10 * index + 10, CHANNELS[index % 3]) for index in range(15)]
    channels = make_signals(spans, 150, 0)
    labels = np.repeat([span[2] for span in spans], 10 * RATE_HZ)
    table = pd.DataFrame(channels.values, columns=CHANNELS)
    table.assign(time=channels.times, label=labels).to_csv("log.csv", index=False)
    run = homeact.train({"name": "table", "root": "log.csv"}, explain=False)
    segments = list(homeact.predict("log.csv", run.folder).segments.itertuples())
    assert len(segments) == len(spans)
    assert_spans_match(segments, spans)


@pytest.mark.parametrize(("precision", "expected"), [(0, 2), (0.75, 2), (0.8, 3), (0.95, 18)])
def test_required_item_count_follows_the_rule_of_succession(precision, expected):
    assert compute_required_item_count(precision) == expected
