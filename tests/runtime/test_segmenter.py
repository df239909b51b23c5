from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact.perception.settings import PerceptionSettings
from homeact.runtime.manifest import Manifest
from homeact.runtime.model_output import ClassScores
from homeact.runtime.segmenter import CHANGE_MARGIN_SECONDS, Segmenter
from homeact.structures.windows import WindowSettings

# Probabilities of two classes, then their similarities.
SCORES_BY_LETTER = {
    "a": [0.98, 0.02, 0.9, 0.1],
    "b": [0.02, 0.98, 0.1, 0.9],
    "?": [0.98, 0.02, -0.9, -0.9],
    ">": [0.55, 0.45, 0.9, 0.9],
    "<": [0.45, 0.55, 0.9, 0.9],
}


def run_segmenter(letters, window_seconds=2.0, classes=("a", "b")):
    """Segment one window per letter, at a stride of 0.5 s, starting at 0.5 s."""
    settings = WindowSettings(window_seconds, 2), window_seconds, PerceptionSettings()
    manifest = Manifest(list(classes), {"a": "kitchen"}, *settings, None, unknown_threshold=0.0)
    segmenter, segments = Segmenter(manifest, 0, 0.0), []
    for number, letter in enumerate(letters, start=1):
        end = number / 2
        segments += segmenter.add_window(
            max(end - window_seconds, 0),
            end,
            ClassScores(*np.reshape(SCORES_BY_LETTER[letter], (2, 2))),
        )
    return segments + segmenter.finish(len(letters) / 2)


def get_actions(*arguments, **settings):
    return [segment.action for segment in run_segmenter(*arguments, **settings)]


def test_change_point_is_dated_to_the_window_center():
    first, second = run_segmenter("a" * 20 + "b" * 20)
    assert (first.start, first.end, first.action, first.area) == (0, 9.25, "a", "kitchen")
    assert (second.start, second.end, second.action, second.area) == (9.25, 20, "b", None)
    assert (first.confidence, second.confidence) == pytest.approx((0.98, 0.98), abs=1e-4)


@pytest.mark.parametrize("middle", ["bbb", "???", "ab" * 20, "a?" * 20, "<><<>" * 8])
def test_short_flips_and_near_ties_keep_the_label(middle):
    assert get_actions("a" * 10 + middle + "a" * 10) == ["a"]


def test_sustained_small_margin_changes_the_label():
    assert get_actions(">" * 10 + "<" * 40) == ["a", "b"]


@pytest.mark.parametrize("partial_letter", ["b", "?"])
def test_first_full_window_replaces_provisional_action(partial_letter):
    (segment,) = run_segmenter(partial_letter * 11 + "a", window_seconds=6.0)
    assert (segment.start, segment.action) == (0, "a")
    assert segment.confidence == pytest.approx(0.98, abs=1e-4)


def test_final_action_needs_a_smaller_margin():
    assert get_actions("a" * 10 + "bbb") == ["a", "b"]
    assert get_actions("a" * 10 + "b") == ["a"]


def test_low_similarity_is_unknown_despite_high_probability():
    assert get_actions("a" * 10 + "?" * 10 + "b" * 10) == ["a", "unknown", "b"]


def test_class_named_unknown_merges_with_rejected_windows():
    assert get_actions("a" * 10 + "b" * 10 + "?" * 10, classes=("a", "unknown")) == ["a", "unknown"]


@given(st.lists(st.tuples(st.sampled_from(list(SCORES_BY_LETTER)), st.integers(1, 9)), min_size=1))
def test_segments_tile_the_track_with_a_minimum_inner_duration(runs):
    letters = "".join(letter * count for letter, count in runs)
    segments = run_segmenter(letters)
    assert (segments[0].start, segments[-1].end) == (0, len(letters) / 2)
    assert all(a.end == b.start and a.action != b.action for a, b in pairwise(segments))
    assert all(segment.end - segment.start >= CHANGE_MARGIN_SECONDS for segment in segments[1:-1])
    assert all(0 <= segment.confidence <= 1 for segment in segments)
