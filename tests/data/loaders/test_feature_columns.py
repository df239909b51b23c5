"""Counters, timestamps and label codes are detected by their values, not by their names."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeact.data.loaders.time_series import load_table
from homeact.errors import HomeactError
from homeact.io.time_series.to_recording import read_recordings

ROW_COUNT = 120
INDEX = np.arange(ROW_COUNT)
CLASS_INDEX = INDEX // 10 % 3
LEAKING_COLUMNS = {
    "label_code": CLASS_INDEX * 7 + 1,
    "corrected_label_code": np.where(INDEX == 5, 2, CLASS_INDEX),
    "counter": INDEX + 1000,
    "wrapping_counter": INDEX % 8,
    "countdown": -INDEX * 0.25,
    "unix_timestamp": 1.7e9 + INDEX / 50,
    "shuffled_index": np.random.default_rng(0).permutation(ROW_COUNT),
}


def make_table(seed=0):
    noise = np.random.default_rng(seed).normal(size=(ROW_COUNT, 2))
    table = pd.DataFrame(noise, columns=["ax", "offset"])
    return table.assign(label=np.array(["sit", "walk", "lie"])[CLASS_INDEX])


def load_channel_names(root="a.csv", **options):
    return next(iter(load_table(root, **options).recordings.values())).channels.names


@pytest.mark.parametrize("is_timed", [True, False])
@pytest.mark.parametrize("kind", LEAKING_COLUMNS)
def test_leaking_column_is_excluded_and_used_columns_are_logged(kind, is_timed, caplog):
    caplog.set_level("INFO", "homeact")
    table = make_table().assign(aux=LEAKING_COLUMNS[kind])
    (table.assign(time=INDEX / 50) if is_timed else table).to_csv("a.csv", index=False)
    assert load_channel_names() == ("ax", "offset")
    assert "Feature columns (2): ax, offset" in caplog.text
    assert load_channel_names(columns=["aux", "AX"]) == ("aux", "AX")


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_real_channels_are_kept(seed):
    rng = np.random.default_rng(seed)
    table = make_table(seed).assign(
        time=INDEX / 50,
        separable=CLASS_INDEX + rng.normal(0, 0.01, ROW_COUNT),
        random_walk=rng.normal(size=ROW_COUNT).cumsum(),
        switch=(INDEX > 60).astype(int),
        bed_pressure=(CLASS_INDEX == 2).astype(int),
        quantized=rng.integers(0, 200, ROW_COUNT),
    )
    table.to_csv("a.csv", index=False)
    assert set(load_channel_names()) == set(table) - {"time", "label"}


def test_label_code_that_is_constant_in_each_file_is_excluded():
    for index in range(6):
        Path(f"set/class{index % 3}").mkdir(parents=True, exist_ok=True)
        table = make_table(index).drop(columns="label").assign(time=INDEX / 50, code=index % 3)
        table.to_csv(f"set/class{index % 3}/{index}.csv", index=False)
    assert load_channel_names("set") == ("ax", "offset")


def test_headerless_file_is_read_again_without_its_excluded_column():
    table = make_table()
    table.insert(0, "counter", INDEX + 5)
    table.to_csv("a.csv", index=False, header=False)
    rows = load_table("a.csv").recordings
    np.testing.assert_allclose(rows.matrix, table[["ax", "offset"]], rtol=1e-6)
    reloaded = read_recordings(Path("a.csv"), channel_names=rows.column_names)
    np.testing.assert_equal(reloaded.matrix, rows.matrix)


def test_table_of_only_counters_raises_and_suggests_columns_setting():
    pd.DataFrame({"aux": INDEX, "label": make_table()["label"]}).to_csv("a.csv", index=False)
    with pytest.raises(HomeactError, match=r"data\.columns=\[aux\]"):
        load_table("a.csv")
    assert load_channel_names(columns=["aux"]) == ("aux",)


@pytest.mark.parametrize("identifiers", [INDEX // 30, np.array([*"wxyz"])[INDEX // 30]])
def test_unmapped_group_column_raises_and_suggested_setting_resolves_it(identifiers):
    make_table().assign(wearer=identifiers).to_csv("a.csv", index=False)
    with pytest.raises(HomeactError, match=r"data\.person=wearer"):
        load_table("a.csv")
    assert load_table("a.csv", person="wearer").items["person"].nunique() == 4
    assert load_channel_names(ignore_columns=["wearer"]) == ("ax", "offset")


def test_coarse_timestamps_keep_every_sample():
    make_table().assign(time=INDEX // 20).to_csv("a.csv", index=False)
    channels = load_table("a.csv").recordings["a.csv"].channels
    np.testing.assert_allclose(channels.times, INDEX / 20)


def test_interleaved_sensors_are_not_read_as_one_signal():
    table = make_table().assign(time=INDEX // 2 / 50, device=["wrist", "hip"] * 60)
    table.to_csv("a.csv", index=False)
    with pytest.raises(HomeactError, match=r"data\.source=device"):
        load_table("a.csv")
    assert len(load_table("a.csv", source="device").recordings) == 2
