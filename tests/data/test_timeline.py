import numpy as np
import pandas as pd
import pytest

from homeact.data.dataset import Dataset
from homeact.data.labels.overlaps import resolve_overlaps
from homeact.data.timeline import Timeline, find_concurrent_classes, is_untrimmed, label_clips
from homeact.structures.recording import Channels, Recording
from tests.runtime.factories import make_clip, merge_people


def make_dataset(*spans, seconds=200):
    items = pd.DataFrame(spans, columns=["start", "end", "label"]).assign(path="log")
    channels = Channels(("x",), np.arange(float(seconds)), np.zeros((seconds, 1)))
    items = items.astype({"start": float, "end": float})
    return Dataset("test", items, {"log": Recording(seconds, channels=channels)})


@pytest.mark.parametrize("unlabeled_negatives", [True, False])
def test_targets_overlap_and_ignore_boundaries_and_distant_time(unlabeled_negatives):
    timeline = Timeline(make_dataset((10, 40, "sit"), (20, 30, "read")), unlabeled_negatives)
    labels = timeline.label_windows("log", np.zeros(5), np.array([15, 25, 30.2, 50, 150]))
    negative = 0 if unlabeled_negatives else -1
    expected = [[0, 1], [1, 1], [-1, 1], [negative, negative], [-1, -1]]
    assert np.where(labels.is_known, labels.targets, -1).tolist() == expected
    assert labels.item_indices.tolist() == [0, 1, 0, 0, 0]


def test_span_labels_only_one_of_two_people():
    recording = merge_people(make_clip("reading"), make_clip("drinking"))
    timeline = Timeline(Dataset("test", make_dataset((2, 8, "read")).items, {"log": recording}))
    labels = timeline.label_windows("log", np.array([0, 1]), np.array([5.0, 5.0]))
    assert labels.targets.sum() == 1 and (labels.is_known == labels.targets).all()


def test_neighboring_spans_share_a_gap():
    timeline = Timeline(make_dataset((10, 20, "a"), (40, 50, "b"), (50, 60, "a")))
    intervals = timeline.get_intervals(np.array([0, 2]))
    assert intervals[["start", "end"]].to_numpy().tolist() == [[0, 30], [50, 200]]


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([(np.nan, np.nan, "a"), (np.nan, np.nan, "b")], False),
        ([(0, 100, "a"), (100, 197, "a")], False),
        ([(0, 100, "a"), (100, 200, "b")], True),
        ([(0, 100, "a")], True),
    ],
)
def test_is_untrimmed(spans, expected):
    assert is_untrimmed(make_dataset(*spans)) == expected


def test_clip_with_two_labels_has_both():
    items = make_dataset((np.nan, np.nan, "a"), (np.nan, np.nan, "b")).items
    assert label_clips(items, np.array(["a", "b"]), np.array([0])).targets.all()
    assert find_concurrent_classes(items) == {("a", "b")}


def test_imprecise_boundary_is_not_concurrency():
    items = make_dataset((0, 10, "sit"), (3, 3.6, "eat"), (9.8, 15, "walk")).items
    assert find_concurrent_classes(items) == {("eat", "sit")}


def test_keep_joins_only_spans_of_one_label():
    items = make_dataset((0, 4, "sit"), (3, 7, "sit"), (0, 7, "read")).items
    spans = resolve_overlaps(items, "keep")[0][["start", "end", "label"]]
    assert spans.to_numpy().tolist() == [[0, 7, "sit"], [0, 7, "read"]]
