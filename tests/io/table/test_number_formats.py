import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from homeact.errors import HomeactError
from homeact.io.spans import read_spans
from homeact.io.table.parsing import parse_numbers
from homeact.io.table.reader import read_table
from homeact.io.table.row_errors import RowErrors


def write_columns(separator, **columns):
    with Path("table.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(["label", *columns])
        writer.writerows(["a", *row] for row in zip(*columns.values(), strict=True))
    return Path("table.csv")


def read_column(path, name="x"):
    row_errors = RowErrors(path)
    values = parse_numbers(read_table(path)[name], row_errors)
    row_errors.raise_if_errors()
    return values.tolist()


@pytest.mark.parametrize(
    ("separator", "cells", "other_cells", "expected"),
    [
        (",", ["998", "1,001"], ["0.5", "0.25"], [998, 1001]),
        (",", ["1,001", "1,002"], ["0.5", "0.25"], [1001, 1002]),
        (",", ["1,001", "0,5"], ["1", "2"], [1.001, 0.5]),
        (",", ["1,001", "1,234,567"], ["1", "2"], [1001, 1234567]),
        (",", ["1.001", "950"], ["1", "2"], [1.001, 950]),
        (",", ["1,234.5", "-2,000"], ["1", "2"], [1234.5, -2000]),
        (";", ["1.234,5", "2.000"], ["1", "2"], [1234.5, 2000]),
        (";", ["998", "1.001"], ["0,5", "0,25"], [998, 1001]),
        (";", ["1,001", "2,002"], ["1", "2"], [1.001, 2.002]),
        (";", ["1\u00a0234,5", "1 000"], ["1", "2"], [1234.5, 1000]),
        (";", ["1'234.5", "0.5"], ["1", "2"], [1234.5, 0.5]),
        (";", ["1.001", "0.5"], ["0,5", "1,001"], [1.001, 0.5]),
        ("\t", ["1,001", "950"], ["0.5", "2"], [1001, 950]),
        ("\t", ["1.001", "2.002"], ["1", "2"], [1.001, 2.002]),
    ],
)
def test_number_format_follows_the_other_cells(separator, cells, other_cells, expected):
    assert read_column(write_columns(separator, x=cells, y=other_cells)) == expected


@pytest.mark.parametrize(
    ("separator", "cells", "other_cells"),
    [
        (",", ["1,001", "1,002"], ["1", "2"]),
        (",", ["1,001", "998"], ["1", "2"]),
        ("\t", ["1,001", "1,002"], ["1", "2"]),
        (";", ["1.001", "998"], ["1", "2"]),
        (";", ["1.001", "1.002"], ["0,5", "2"]),
        (";", ["1.001", "0,5"], ["1", "2"]),
        (";", ["1,001", "0,5", "0.5"], ["1", "2", "3"]),
    ],
)
def test_ambiguous_number_raises_with_both_spellings(separator, cells, other_cells):
    with pytest.raises(HomeactError, match=r"line 2: x .* is ambiguous; write 1001 .* 1\.0010"):
        read_column(write_columns(separator, x=cells, y=other_cells))
    for cell, expected in (("1001", 1001), ("1.0010", 1.001)):
        path = write_columns(separator, x=[cell], y=other_cells[:1])
        assert read_column(path) == [expected]


def test_ambiguous_number_in_an_unused_column_is_not_an_error():
    assert read_column(write_columns(",", x=["1", "2"], y=["1,001", "1,002"])) == [1, 2]


def test_milliseconds_with_thousands_commas_become_seconds():
    path = write_columns(",", path=["a.mp4"], start_ms=["12,000"], end_ms=["15,500"])
    assert read_spans(path)[["start", "end"]].to_numpy().tolist() == [[12, 15.5]]


def test_numeric_workbook_cells_are_never_ambiguous():
    workbook = Workbook()
    for row in (["label", "x"], ["a", 1.001], ["a", 950]):
        workbook.active.append(row)
    workbook.save("table.xlsx")
    assert read_column(Path("table.xlsx")) == [1.001, 950]


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=6),
    st.integers(0, 4),
    st.sampled_from([(",", ",", "."), ("\t", ",", "."), (";", ".", ","), (";", " ", ",")]),
)
def test_locale_formatted_numbers_are_exact_or_rejected(integers, decimal_count, locale):
    separator, thousands, decimal = locale
    expected = [integer / 10**decimal_count for integer in integers]
    marks = str.maketrans(",.", thousands + decimal)
    cells = [f"{value:,.{decimal_count}f}".translate(marks) for value in expected]
    path = write_columns(separator, x=cells, y=["0.5".translate(marks)] * len(cells))
    try:
        assert read_column(path) == pytest.approx(expected)
    except HomeactError as error:
        assert "is ambiguous" in str(error)
        assert decimal_count == 0
