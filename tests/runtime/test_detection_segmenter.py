import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact.perception.settings import PerceptionSettings
from homeact.runtime.detection_segmenter import DetectionSegmenter
from homeact.runtime.detector import Detector
from homeact.runtime.manifest import FORMAT_VERSION, Manifest, parse_manifest, serialize_manifest
from homeact.runtime.model_output import ClassScores
from homeact.structures.windows import WindowSettings

# The scores of the classes a, b and c, of which only a and c can be concurrent.
SCORES_BY_LETTER = {
    "a": [0.98, 0.02, 0.02],
    "b": [0.02, 0.98, 0.02],
    "c": [0.02, 0.02, 0.98],
    "+": [0.98, 0.02, 0.9],
    ">": [0.98, 0.7, 0.02],
    ".": [0.3, 0.02, 0.02],
}


def make_manifest(thresholds=(0.5, 0.5, 0.5)):
    settings = WindowSettings(2.0, 2), 2.0, PerceptionSettings()
    return Manifest(list("abc"), {}, *settings, None, detector=Detector(thresholds, [(0, 2)]))


def run_segmenter(letters, **settings):
    """Segment one window per letter, at a stride of 0.5 s, starting at 0.5 s."""
    segmenter, segments = DetectionSegmenter(make_manifest(**settings), 0, 0.0), []
    for number, letter in enumerate(letters, start=1):
        scores = ClassScores(np.array(SCORES_BY_LETTER[letter]), np.zeros(3))
        segments += segmenter.add_window(max(number / 2 - 2, 0), number / 2, scores)
    return sorted(segments + segmenter.finish(len(letters) / 2), key=lambda entry: entry.start)


def get_spans(letters, **settings):
    return [(entry.action, entry.start, entry.end) for entry in run_segmenter(letters, **settings)]


def test_concurrent_action_does_not_split_the_other():
    outer, inner = run_segmenter("a" * 10 + "+" * 10 + "a" * 10)
    assert (outer.start, outer.end, inner.action, inner.start, inner.end) == (
        0,
        15,
        "c",
        4.25,
        9.25,
    )
    assert (outer.confidence, inner.confidence) == pytest.approx((0.98, 0.9))


def test_exclusive_classes_keep_the_higher_score():
    assert get_spans(">" * 10) == [("a", 0, 5)]


@pytest.mark.parametrize("middle", ["bb", "....", "a." * 10])
def test_short_flips_keep_the_action(middle):
    assert [span[0] for span in get_spans("a" * 10 + middle + "a" * 10)] == ["a"]


def test_only_a_long_gap_between_actions_is_unknown():
    assert get_spans("a" * 10 + ".." + "b" * 8) == [("a", 0, 4.25), ("b", 4.25, 10)]
    assert get_spans("a" * 10 + "." * 12 + "b" * 8)[1] == ("unknown", 4.25, 10.25)


def test_thresholds_apply_per_class_and_none_abstains():
    assert get_spans("." * 10, thresholds=(0.2, 0.5, 0.5)) == [("a", 0, 5)]
    assert get_spans("a" * 10, thresholds=(None, 0.5, 0.5)) == [("unknown", 0, 5)]


def test_stored_detector_round_trips_and_null_unknown_below_removes_it():
    manifest = make_manifest([0.5, None, 0.7])
    stored = json.loads(json.dumps(serialize_manifest(manifest)))
    assert parse_manifest(stored, FORMAT_VERSION).detector == manifest.detector
    assert parse_manifest(stored | {"unknown_below": None}, FORMAT_VERSION).detector is None


@given(st.lists(st.tuples(st.sampled_from(list(SCORES_BY_LETTER)), st.integers(1, 9)), min_size=1))
def test_segments_cover_the_track_and_only_concurrent_classes_overlap(runs):
    letters = "".join(letter * count for letter, count in runs)
    segments = run_segmenter(letters)
    edges = np.unique([(segment.start, segment.end) for segment in segments])
    assert (edges[0], edges[-1]) == (0, len(letters) / 2)
    for start, end in pairwise(edges):
        actions = sorted(s.action for s in segments if s.start <= start and end <= s.end)
        assert len(actions) == 1 or actions == ["a", "c"]
    assert all(entry.start < entry.end and 0 <= entry.confidence <= 1 for entry in segments)
