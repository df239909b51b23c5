import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact.data.splits import strategies
from homeact.errors import HomeactError


def make_items(item_count=40, **columns):
    defaults = {
        "path": [f"{index}.mp4" for index in range(item_count)],
        "label": ["a", "b"] * (item_count // 2),
    }
    return pd.DataFrame({"start": np.nan, "end": np.nan, **defaults, **columns})


def make_default_split(items):
    return strategies.split_by_group(items, seed=0, folds=5, gap_seconds=5)


@given(
    st.lists(st.integers(0, 11), min_size=40, max_size=40).filter(lambda homes: len(set(homes)) > 1)
)
def test_split_by_group_tests_each_item_once_with_disjoint_homes(homes):
    items = make_items(home=list(map(str, homes)))
    split = make_default_split(items)
    assert sorted(np.concatenate([test for _, test in split.folds])) == list(range(40))
    for train, test in split.folds:
        assert not set(items["home"][train]) & set(items["home"][test])


@pytest.mark.parametrize(
    ("columns", "unit"),
    [
        ({"home": ["h", "i"] * 20, "person": list("pqrs") * 10}, "home"),
        ({"home": "h", "person": list("pqrs") * 10, "source": list("stuvw") * 8}, "person"),
        ({"source": list("stuvw") * 8}, "source"),
        ({}, "file"),
    ],
)
def test_group_unit_is_first_column_with_two_values(columns, unit):
    assert make_default_split(make_items(**columns)).unit == unit


def test_fewer_groups_than_folds_reduces_fold_count_and_adds_note():
    split = make_default_split(make_items(person=list("ppqqrr") * 6 + list("ppqq")))
    assert len(split.folds) == 3
    assert "only 3 groups" in split.notes[0]


def test_split_and_fold_columns_define_folds():
    ((train, test),) = make_default_split(make_items(split=["train"] * 30 + ["test"] * 10)).folds
    assert (train.tolist(), test.tolist()) == (list(range(30)), list(range(30, 40)))
    folds = make_default_split(make_items(fold=list("0011") * 10)).folds
    assert [test[:2].tolist() for _, test in folds] == [[0, 1], [2, 3]]


def test_single_file_is_divided_into_blocks_with_a_gap():
    starts = np.arange(40) * 10.0
    items = make_items(path="day.mp4", start=starts, end=starts + 10, label=["a"] * 20 + ["b"] * 20)
    for train, test in make_default_split(items).folds:
        assert set(items["label"][train]) == set(items["label"][test]) == {"a", "b"}
        assert abs(np.subtract.outer(train, test)).min() > 1


@pytest.mark.parametrize("columns", [{}, {"home": list("hijkl") * 8}])
def test_duplicates_never_cross_a_fold_boundary(columns):
    items = make_items(copy=np.arange(40) // 2 % 13, **columns)
    for split in (make_default_split(items), strategies.split_randomly(items, 0, 0.3, None)):
        for train, test in split.folds:
            assert not set(items["copy"][train]) & set(items["copy"][test])


def test_split_randomly_is_stratified_and_marked_as_leaking():
    items = make_items()
    split = strategies.split_randomly(items, 0, 0.3, None)
    assert items["label"][split.folds[0][1]].value_counts().tolist() == [6, 6]
    assert split.leaks


def test_split_leave_one_out_makes_one_fold_per_person():
    items = make_items(person=list("pqrstuvw") * 5)
    folds = strategies.split_leave_one_out(items, 0, None, 5).folds
    assert [set(items["person"][test]) for _, test in folds] == [{name} for name in "pqrstuvw"]


def test_tuning_split_excludes_first_test_fold():
    items = make_items(person=list("pqrstuvw") * 5)
    split = make_default_split(items)
    tuning_split = strategies.make_tuning_split(split, items["label"], 0)
    used_indices = {item for fold in tuning_split.folds for side in fold for item in side}
    assert used_indices == set(split.folds[0][0])


def make_rows(labels):
    paths = [f"t.csv:{line + 2}" for line in range(len(labels))]
    return make_items(path=paths, label=list(labels))


def assert_disjoint(values, folds):
    for train, test in folds:
        assert not set(np.asarray(values)[train]) & set(np.asarray(values)[test])


@pytest.mark.parametrize(("column", "name"), [("origin", "video"), ("scene", "scene")])
@pytest.mark.parametrize("columns", [{}, {"source": [str(index // 2) for index in range(40)]}])
def test_folds_are_disjoint_in_origin_and_scene(column, name, columns):
    items = make_items(**{column: np.arange(40) // 4}, **columns)
    split = make_default_split(items)
    assert_disjoint(items[column], split.folds)
    assert name in split.description


def test_single_scene_has_training_items_and_qualifies_description():
    split = make_default_split(make_items(item_count=4, scene="0.mp4"))
    assert all(len(train) >= 2 for train, _ in split.folds)
    assert "the score holds for that scene alone" in split.description


def test_scene_per_class_trains_and_is_reported_as_a_leak():
    split = make_default_split(make_items(scene=["0.mp4", "1.mp4"] * 20))
    assert len(split.folds) == 5 and split.leaks
    assert "2 of 2 test scenes were also seen in training" in split.description


def test_video_per_class_is_divided_into_blocks_of_segments_with_a_gap():
    paths = [f"{label}_part{index}.mp4" for label in "ab" for index in range(20)]
    items = make_items(path=paths, label=np.repeat(["a", "b"], 20), origin=np.repeat([0, 1], 20))
    for train, test in make_default_split(items).folds:
        assert abs(np.subtract.outer(train[train < 20], test[test < 20])).min() == 2


def test_rows_are_held_out_in_contiguous_blocks_with_a_gap():
    split = make_default_split(make_rows("a" * 500 + "b" * 500))
    assert "contiguous block of rows" in split.description
    for train, test in split.folds:
        assert (np.diff(test) > 1).sum() <= 1
        assert abs(np.subtract.outer(train, test)).min() == 26


@given(st.lists(st.integers(5, 40), min_size=4, max_size=14))
def test_runs_of_a_class_are_never_divided(lengths):
    runs = np.repeat(np.arange(len(lengths)), lengths)
    assert_disjoint(runs, make_default_split(make_rows(np.array(["a", "b"])[runs % 2])).folds)


@pytest.mark.parametrize(
    ("columns", "expected", "leaks"),
    [
        ({}, "is unknown (no person column)", False),
        ({"person": list("ppqq") * 10}, "no test person was seen in training", False),
        ({"person": "p"}, "the score holds for that person alone", False),
        ({"person": list("ppqq") * 10, "home": list("h" * 20 + "i" * 20)}, "2 of 2 test peo", True),
        ({"person": list("ppqq") * 10, "split": ["train"] * 38 + ["test"] * 2}, "1 of 1 ", True),
        ({"person": list("ppqq") * 10, "fold": np.arange(40) // 8}, "2 of 2 test people", True),
        ({"person": ["p"] * 20 + [""] * 20, "home": np.arange(40) // 20}, "20 items have", False),
    ],
)
def test_description_states_whether_test_people_were_seen(columns, expected, leaks):
    split = make_default_split(make_items(**columns))
    assert expected in split.description
    assert split.leaks == leaks


def test_blank_groups_raise_and_both_remedies_work():
    items = make_items(person=["p", "p", "q", "q", "", "", None, None] * 5)
    with pytest.raises(HomeactError, match=r"20 of 40 items have no person.*split\.blanks=skip"):
        make_default_split(items)
    for train, test in strategies.split_by_group(items, 0, 5, 5, blanks="skip").folds:
        assert sorted(items["person"][[*train, *test]]) == ["p"] * 10 + ["q"] * 10
    folds = strategies.split_by_group(items, 0, 5, 5, blanks="group").folds
    assert sorted(len(test) for _, test in folds) == [10, 10, 20]


def test_given_split_does_not_train_on_duplicates_of_test_items():
    split = make_default_split(
        make_items(split=["train"] * 30 + ["test"] * 10, copy=np.arange(40) % 38)
    )
    assert split.folds[0][0].tolist() == split.final_train.tolist() == list(range(2, 30))


def test_kept_duplicates_are_reported_as_a_leak():
    items = make_items(split=["train"] * 30 + ["test"] * 10, copy=np.arange(40) % 38)
    split = strategies.split_by_group(items, 0, 5, 5, keep_duplicates=True)
    assert len(split.folds[0][0]) == 30 and split.leaks


def test_duplicates_are_removed_from_test_set_above_max_purged_fraction():
    items = make_items(split=["train"] * 20 + ["test"] * 20, copy=np.arange(40) % 32)
    ((train, test),) = make_default_split(items).folds
    assert (train.tolist(), test.tolist()) == (list(range(20)), list(range(20, 32)))


def test_tuning_folds_are_purged():
    items = make_items(person=list("ppqqrrss") * 5, copy=np.arange(40) // 2 % 17)
    assert_disjoint(
        items["copy"],
        strategies.make_tuning_split(make_default_split(items), items["label"], 0).folds,
    )
    items = make_rows("a" * 500 + "b" * 500)
    for train, test in strategies.make_tuning_split(
        make_default_split(items), items["label"], 0
    ).folds:
        assert abs(np.subtract.outer(train, test)).min() > 25
