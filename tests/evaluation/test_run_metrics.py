import pandas as pd
import pytest

from homeact.evaluation.run_metrics import name_folds


@pytest.mark.parametrize(
    ("people", "folds", "unit", "expected"),
    [
        ("abbc", [0, 1, 1, 1], "person", ["a", "b, c"]),
        ("edcba", [0, 1, 1, 1, 1], "person", ["e", "a and 3 more"]),
        ("abab", [0, 0, 1, 1], "person", ["fold 1", "fold 2"]),
        ("ab", [0, 1], "block of time", ["fold 1", "fold 2"]),
    ],
)
def test_folds_are_named_by_groups_only_if_they_share_none(people, folds, unit, expected):
    predictions = pd.DataFrame({"person": list(people), "fold": folds})
    assert list(name_folds(predictions, unit).values()) == expected
