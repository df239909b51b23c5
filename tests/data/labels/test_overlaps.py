import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact.data.labels.overlaps import clip_spans_to_recordings, resolve_overlaps
from homeact.errors import HomeactError


def make_spans(*rows):
    return pd.DataFrame([("a", *row) for row in rows], columns=["path", "start", "end", "label"])


@pytest.mark.parametrize(
    ("rule", "rows", "expected"),
    [
        ("shortest", [(0, 7, "sit"), (4, 5, "eat")], [(0, 4, "sit"), (5, 7, "sit"), (4, 5, "eat")]),
        ("shortest", [(0, 7, "sit"), (0, 7, "read")], []),
        ("shortest", [(0, 4, "sit"), (3, 7, "sit")], [(0, 7, "sit")]),
        ("shortest", [(0, 2.1, "sit"), (0, 2, "eat")], [(0, 2, "eat")]),
        ("shortest", [(np.nan, np.nan, "sit")] * 2, [(0, np.nan, "sit")]),
        ("drop", [(0, 7, "sit"), (4, 5, "eat")], [(0, 4, "sit"), (5, 7, "sit")]),
        ("keep", [(0, 7, "sit"), (4, 5, "eat")], [(0, 7, "sit"), (4, 5, "eat")]),
    ],
)
def test_overlaps_are_resolved_by_rule_and_reported(rule, rows, expected):
    items, issues = resolve_overlaps(make_spans(*rows), rule)
    pd.testing.assert_frame_equal(
        items, make_spans(*expected), check_dtype=False, check_index_type=False
    )
    assert len(issues) == 1


@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(1, 6), st.sampled_from("xyz")), min_size=1)
)
def test_each_second_keeps_the_label_of_its_shortest_span(rows):
    items, _ = resolve_overlaps(
        make_spans(*[(start, start + length, label) for start, length, label in rows]), "shortest"
    )
    for timestamp in np.arange(18) + 0.5:
        covering_spans = [
            (length, label) for start, length, label in rows if start < timestamp < start + length
        ]
        shortest = list(
            {label for length, label in covering_spans if length == min(covering_spans)[0]}
        )
        matches = items[(items["start"] < timestamp) & (timestamp < items["end"])]
        assert matches["label"].tolist() == (shortest if len(shortest) == 1 else [])


def test_too_many_overlapping_spans_raise():
    with pytest.raises(HomeactError, match="5000 spans that overlap at once"):
        resolve_overlaps(make_spans(*[(0, n + 1, "x") for n in range(5000)]), "shortest")


def test_spans_are_clipped_to_recording_duration():
    items, issues = clip_spans_to_recordings(
        make_spans((0, 4.02, "x"), (3, 6, "y"), (4, 5, "z")), {"a": 4}
    )
    assert items[["end", "label"]].to_numpy().tolist() == [[4, "x"], [4, "y"]]
    assert [issue.reason.split(" after")[0] for issue in issues] == [
        "y 3–6 s ends",
        "z 4–5 s starts",
    ]
