from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from homeact.data.loaders.clips import load_clips
from homeact.errors import HomeactError
from homeact.io.table.group_columns import find_group_candidates

INDICES = np.arange(12)
IDENTIFIERS = [f"00{index // 3}" for index in INDICES]


def write_label_table(**columns):
    paths = [f"clip{index}.mp4" for index in INDICES]
    for path in paths:
        Path(path).touch()
    table = pd.DataFrame({"path": paths, "label": ["read", "eat"] * 6, **columns})
    table.to_csv("labels.csv", index=False)
    return "labels.csv"


@pytest.mark.parametrize(
    ("name", "group"),
    [
        ("actor", "person"),
        ("Performer ID", "person"),
        ("SubjectID", "person"),
        ("household", "home"),
    ],
)
def test_group_synonym_becomes_the_group(name, group):
    items = load_clips(write_label_table(**{name: IDENTIFIERS})).items
    assert items[group].tolist() == IDENTIFIERS


@pytest.mark.parametrize(
    "cells", [IDENTIFIERS, list("aabbccddeeff"), list("abababcdcdcd"), [*"aaabbb", *[""] * 6]]
)
def test_unknown_repeating_column_raises_and_each_setting_resolves_it(cells):
    path = write_label_table(Proband=cells)
    with pytest.raises(HomeactError, match=r"data\.person=proband.*ignore_columns=\[proband\]"):
        load_clips(path)
    for group in ("person", "home", "source"):
        assert load_clips(path, **{group: "Proband"}).items[group].tolist() == cells
    assert list(load_clips(path, ignore_columns=["proband"]).items) == [
        *("path", "start", "end", "label")
    ]


def test_column_that_joins_several_people_raises_with_the_home_setting():
    path = write_label_table(person=IDENTIFIERS, site=INDICES // 6)
    with pytest.raises(HomeactError, match=r"add data\.home=site\."):
        load_clips(path)


def test_repeating_date_column_raises_with_the_source_setting():
    path = write_label_table(date=[f"2026-03-0{1 + index // 3}" for index in INDICES])
    with pytest.raises(HomeactError, match=r"data\.source=date"):
        load_clips(path)


def test_second_person_column_raises_if_it_disagrees_with_the_first():
    path = write_label_table(user=INDICES % 3, actor=IDENTIFIERS)
    with pytest.raises(HomeactError, match=r"add data\.person=actor\."):
        load_clips(path)


@pytest.mark.parametrize(
    "columns",
    [
        {"class_index": INDICES % 2},
        {"row": INDICES},
        {"annotator": "kim"},
        {"rate": [29.97] * 6 + [25] * 6},
        {"remark_2": ["blurred"] * 2 + ["dark"] + [""] * 9},
        {"person": INDICES // 6, "day": INDICES // 3},
        {"person": IDENTIFIERS, "camera": INDICES % 3},
        {"fold": INDICES // 6, "camera": INDICES % 3},
    ],
    ids="-".join,
)
def test_column_that_cannot_leak_needs_no_setting(columns):
    assert len(load_clips(write_label_table(**columns)).items) == 12


def test_group_setting_replaces_the_column_of_that_name():
    path = write_label_table(user="kim", who=IDENTIFIERS)
    assert load_clips(path, person="who").items["person"].tolist() == IDENTIFIERS


def test_group_setting_for_a_missing_column_raises():
    with pytest.raises(HomeactError, match=r"data\.person=whom is not a column.*mean who"):
        load_clips(write_label_table(who=IDENTIFIERS), person="whom")


def test_group_spellings_are_merged_and_placeholders_become_blank():
    cells = ["7", "7", "007", "7.0", "Na", "Na", "NA", "n/a", "nan", "-", "Unknown", ""]
    items = load_clips(write_label_table(person=cells)).items
    assert items["person"].tolist() == ["7"] * 4 + ["Na"] * 2 + [""] * 6


def test_measurement_candidates_exclude_integer_channels():
    rows = np.arange(120)
    table = pd.DataFrame(
        {
            "label": np.repeat(["read", "eat"], 60),
            "who": np.tile(np.repeat(list("abc"), 20), 2),
            "proband": rows // 20 % 3,
            "door_open": rows // 30 % 2,
            "level": np.random.default_rng(0).integers(0, 5, 120),
            "battery": 100,
        }
    )
    assert find_group_candidates(table) == ["who", "proband"]
    assert find_group_candidates(table, include_constant=True) == ["who", "proband", "battery"]
