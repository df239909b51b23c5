import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, precision_recall_fscore_support

from homeact.evaluation.segment_metrics import score_segments, score_timeline
from homeact.evaluation.timeline import LabeledTimeline


def compute_scores(predicted, true_spans, **durations):
    segments = pd.DataFrame(predicted, columns=["path", "start", "end", "action"])
    spans = pd.DataFrame(true_spans, columns=["path", "start", "end", "label"])
    return score_segments(segments, spans, durations)


def test_scores_match_worked_example():
    true_spans = [
        ("v", 0, 10, "read"),
        ("v", 10, 20, "sleep"),
        ("v", 30, 40, "read"),
        ("w", 0, 10, "eat"),
    ]
    predicted = [
        ("v", 0, 8, "read"),  # IoU 0.8
        ("v", 8, 14, "sleep"),  # 4 of 12 s: 0.33
        ("v", 14, 20, "unknown"),
        ("v", 22, 28, "eat"),  # a false alarm
        ("v", 30, 32, "read"),  # 0.2
        ("v", 38, 39.5, "read"),  # 0.15, of an already matched span
        ("unlabeled", 0, 5, "eat"),
    ]
    assert compute_scores(predicted, true_spans, v=1200, w=600) == pytest.approx(
        {
            "time_precision": 15.5 / 23.5,
            "time_recall": 15.5 / 40,
            "time_f1": 2 * 15.5 / (23.5 + 40),
            "frame_map": None,
            "labeled_seconds": 40,
            "predicted_seconds": 23.5,
            "correct_seconds": 15.5,
            "false_alarms": 1,
            "frame_accuracy": (8 + 4 + 2 + 1.5) / 40,
            "f1_at_10": 2 * 3 / (5 + 4),
            "f1_at_25": 2 * 2 / (5 + 4),
            "f1_at_50": 2 * 1 / (5 + 4),
            "false_alarms_per_hour": 2,
            "hours": 0.5,
        }
    )


def test_spans_are_clamped_and_untimed_span_covers_the_file():
    true_spans = [("v", 2, 60, "read"), ("v", 70, 80, "eat"), ("w", np.nan, np.nan, "eat")]
    scores = compute_scores([("v", 2, 10, "read"), ("w", 0, 5, "eat")], true_spans, v=10, w=5)
    assert (scores["frame_accuracy"], scores["f1_at_50"]) == (1, 1)


def test_image_counts_as_one_frame():
    true_spans = [("p", np.nan, np.nan, "read"), ("q", np.nan, np.nan, "eat")]
    scores = compute_scores([("p", 0, 0, "read"), ("q", 0, 0, "read")], true_spans, p=0, q=0)
    assert (scores["frame_accuracy"], scores["f1_at_50"]) == (0.5, 0.5)


def test_unknown_prediction_matches_unknown_label():
    true_spans = [("v", 0, 5, "read"), ("v", 5, 10, "unknown")]
    scores = compute_scores(true_spans, true_spans, v=10)
    assert (scores["frame_accuracy"], scores["f1_at_50"]) == (1, 1)


def test_no_segments_score_zero():
    scores = compute_scores([], [("v", 0, 5, "read")], v=10)
    assert [scores[key] for key in ("frame_accuracy", "f1_at_10", "false_alarms_per_hour")] == [
        0,
        0,
        0,
    ]


@given(st.lists(st.tuples(st.integers(1, 20), st.sampled_from("abc")), min_size=1))
def test_ground_truth_scores_perfectly(runs):
    ends = np.cumsum([length for length, _ in runs])
    true_spans = [
        ("v", end - length, end, name) for end, (length, name) in zip(ends, runs, strict=True)
    ]
    scores = compute_scores(true_spans, true_spans, v=ends[-1])
    keys = ("time_precision", "time_recall", "frame_accuracy", "f1_at_50", "false_alarms")
    assert [scores[key] for key in keys] == [1, 1, 1, 1, 0]


def build_timeline(predicted, true_spans, intervals, **options):
    return LabeledTimeline(
        pd.DataFrame(predicted, columns=["path", "start", "end", "action", "person"]),
        pd.DataFrame(true_spans, columns=["path", "start", "end", "label"]),
        pd.DataFrame(intervals, columns=["path", "start", "end"]),
        **options,
    )


def test_concurrent_actions_each_count_and_duplicates_count_once():
    true_spans = [("v", 0, 10, "sit"), ("v", 4, 6, "eat"), ("v", 2, 10, "sit")]
    predicted = [("v", 0, 10, "sit"), ("v", 1, 9, "sit"), ("v", 4, 5, "eat")]
    scores = compute_scores(predicted, true_spans, v=10)
    assert (scores["time_precision"], scores["time_recall"], scores["f1_at_50"]) == (1, 11 / 12, 1)


def test_background_is_neither_a_false_alarm_nor_a_miss():
    predicted = [("v", 0, 4, "idle", 0), ("v", 4, 8, "read", 0), ("v", 8, 10, "idle", 0)]
    results = [
        score_timeline(
            build_timeline(predicted, true_spans, [("v", 0, 10)], background_class="idle")
        )
        for true_spans in ([("v", 4, 9, "read")], [("v", 0, 4, "idle"), ("v", 4, 9, "read")])
    ]
    assert results[0] == results[1]
    summary, classes = results[0]
    assert list(classes) == ["read"]
    assert [summary[key] for key in ("false_alarms", "time_precision", "time_recall")] == [
        0,
        1,
        0.8,
    ]


def test_only_the_held_out_intervals_are_scored():
    predicted = [("v", 0, 15, "read", 0), ("v", 20, 25, "eat", 0)]
    timeline = build_timeline(predicted, [("v", 0, 40, "read")], [("v", 10, 20), ("v", 30, 40)])
    summary, _ = score_timeline(timeline)
    assert (summary["time_recall"], summary["false_alarms"]) == (0.25, 0)
    assert summary["hours"] == pytest.approx(20 / 3600)


SPANS = st.lists(
    st.tuples(st.sampled_from("vw"), st.integers(0, 19), st.integers(1, 8), st.sampled_from("ab")),
    min_size=1,
).map(lambda rows: [(path, start, start + length, name) for path, start, length, name in rows])


def rasterize_spans(spans, name):
    frames = np.zeros((2, 20), bool)
    for path, start, end, label in spans:
        frames["vw".index(path), start:end] |= label == name
    return frames.ravel()


@given(SPANS, SPANS)
def test_time_metrics_match_sklearn_on_frames(predicted, true_spans):
    y_pred, y_true = (
        np.column_stack([rasterize_spans(spans, name) for name in "ab"])
        for spans in (predicted, true_spans)
    )
    expected = precision_recall_fscore_support(y_true, y_pred, average="micro")[:3]
    scores = compute_scores(predicted, true_spans, v=20, w=20)
    assert [scores[f"time_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(
        expected
    )


@given(SPANS, st.integers(0, 100))
def test_frame_map_matches_sklearn_on_frames(true_spans, seed):
    # File v has two people whose tracks overlap from 8 to 12 s, and file w has nobody.
    tracks = [("v", 0, 12, "unknown", 0), ("v", 8, 18, "unknown", 1)]
    windows = pd.DataFrame(
        [
            ("v", person, time + 0.5)
            for _, start, end, _, person in tracks
            for time in range(start, end)
        ],
        columns=["path", "person", "time"],
    )
    windows["p_a"] = np.random.default_rng(seed).integers(1, 6, len(windows)) / 5
    frame_scores = np.zeros(40)
    np.maximum.at(frame_scores, windows["time"].astype(int), windows["p_a"])
    expected = [
        average_precision_score(rasterize_spans(true_spans, "a"), frame_scores)
        if name == "a"
        else 0
        for name in {span[3] for span in true_spans}
    ]
    timeline = build_timeline(
        tracks, true_spans, [("v", 0, 20), ("w", 0, 20)], window_scores=windows
    )
    assert score_timeline(timeline)[0]["frame_map"] == pytest.approx(np.mean(expected))
