import csv
import io
from datetime import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from homeact.errors import HomeactError
from homeact.io.spans import read_spans
from homeact.io.table.parsing import is_numeric, parse_numbers, parse_timestamps
from homeact.io.table.reader import read_table
from homeact.io.table.row_errors import RowErrors
from homeact.io.table.writer import write_csv

CANONICAL_CSV = "path,start,end,label\na/1.mp4,1.5,75.5,NA\nb/2.mp4,0,3,007\n"
EXPECTED_SPANS = [["a/1.mp4", 1.5, 75.5, "NA"], ["b/2.mp4", 0.0, 3.0, "007"]]
FORMAT_VARIANTS = {
    "canonical": CANONICAL_CSV,
    "semicolons and decimal commas": CANONICAL_CSV.replace(",", ";").replace(".5", ",5"),
    "quoted decimal commas": CANONICAL_CSV.replace("1.5", '"1,5"').replace("75.5", '"75,5"'),
    "tabs": CANONICAL_CSV.replace(",", "\t"),
    "spaces after commas": CANONICAL_CSV.replace(",", ", "),
    "byte order mark and Windows lines": "\ufeff" + CANONICAL_CSV.replace("\n", "\r\n"),
    "other headers": CANONICAL_CSV.replace(
        "path,start,end,label", " File ,Start Time (s),END,Activity"
    ),
    "a title": "Labels, second week\n\n" + CANONICAL_CSV,
    "blank rows": CANONICAL_CSV.replace("\n", "\n\n,,,\n \n"),
    "blank columns": CANONICAL_CSV.replace("\n", ",,\n"),
    "clock times": CANONICAL_CSV.replace("75.5", "00:01:15.5").replace(",3,", ",0:03,"),
    "milliseconds": "path,start_ms,end_ms,label\na/1.mp4,1500,75500,NA\nb/2.mp4,0,3000,007",
    "onset and offset": CANONICAL_CSV.replace("start,end", "onset,offset"),
    "a duration": "path,start,duration,label\na/1.mp4,1.5,74,NA\nb/2.mp4,0,3,007",
    "Windows paths": CANONICAL_CSV.replace("/", "\\"),
    "a repeated header": CANONICAL_CSV.replace("b/", "path,start,end,label\nb/"),
}


def write_table(text, name="table.csv"):
    Path(name).write_bytes(text.encode())
    return Path(name)


@pytest.mark.parametrize("variant", FORMAT_VARIANTS)
def test_format_variant_gives_the_canonical_spans(variant):
    assert read_spans(write_table(FORMAT_VARIANTS[variant])).to_numpy().tolist() == EXPECTED_SPANS


def test_excel_times_are_parsed_as_displayed():
    workbook = Workbook()
    for row in (
        ["Week 2"],
        ["Path", "Start", "End", "Label"],
        ["a.mp4", time(1, 30), time(0, 2, 5), 7],
    ):
        workbook.active.append(row)
    workbook.active["B3"].number_format = "h:mm"
    workbook.save("labels.xlsx")
    spans = read_spans(Path("labels.xlsx"))
    assert spans.to_numpy().tolist() == [["a.mp4", 90.0, 125.0, "7"]]
    assert spans.index.tolist() == [3]


def test_invalid_rows_are_reported_together_with_line_numbers():
    rows = ['a,0,1,"two\nlines"', "b,soon,1,x", "", "c,2,1,x", "d,0,1,", "e,0,1,5,x", "f,-1,1,x"]
    with pytest.raises(HomeactError) as error_info:
        read_spans(write_table("\n".join(["path,start,end,label", *rows])))
    assert str(error_info.value).splitlines() == [
        "table.csv has 5 invalid rows:",
        "  line 4: start 'soon' is not a time such as 75.5, 1:15.5 or 0:01:15.5",
        "  line 6: end '1.0' is not after the start",
        "  line 7: it has no label",
        "  line 8: it has more than 4 cells",
        "  line 9: start '-1.0' is negative",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"path,label\n", "no rows"),
        ("path,label\ncafé.mp4,x".encode("cp1252"), "not UTF-8"),
        (CANONICAL_CSV.encode("utf-16"), "not UTF-8"),
        (b"path,lable\na,b", "no label column"),
        (b"path,label,start_frame,end_frame\na,b,1,2", "cannot infer the spans"),
        (b"path,label,t0,t1\na,b,1,2", "cannot infer the spans"),
        (b"path,label,From (s),To (s)\na,b,1,2", "cannot infer the spans"),
        (b"path,label,first_frame,last_frame\na,b,1,2", "cannot infer the spans"),
        (b"path,label,offset,duration\na,b,1,2", "cannot infer the spans"),
        (b"path,label,time\na,b,1\na,b,9", "cannot infer the spans"),
        (b"path,label,start\na,b,1", "cannot infer the spans"),
        (b'path,label\na,"b\nc,d\n', "unclosed quote"),
        (b"path,label,start,end\na,b,n/a,4", "start 'n/a' is not a time"),
        (b"label,path\nx,a\nTotal,1", "line 3: it is a row of totals"),
        (b"path,label,label\na,b,c", "two columns"),
        (b'path,label,start,end\na,b,0.5,2.5\na,b,0.5,3.5\na,b,4,"1,234"', "ambiguous"),
    ],
)
def test_invalid_table_raises_with_the_reason(content, message):
    Path("table.csv").write_bytes(content)
    with pytest.raises(HomeactError, match=message):
        read_spans(Path("table.csv"))


def test_truncated_measurement_row_raises():
    with pytest.raises(HomeactError, match="line 4: it has fewer than 3 cells"):
        read_table(write_table("1 2 3.5\n4 5 6\n7 8 9\n1 2"))


@pytest.mark.parametrize(
    "cells",
    [
        ["1700000000.0", "1700000000.5"],
        ["1700000000000", "1700000000500"],
        ["1700000000000000000", "1700000000500000000"],
        ["2024-03-31T01:59:59.75+01:00", "2024-03-31T03:00:00.25+02:00"],
    ],
)
def test_unix_and_iso_timestamps_are_converted_to_seconds(cells):
    table = read_table(
        path := write_table("Timestamp,x\n" + "".join(f"{cell},1\n" for cell in cells))
    )
    assert np.diff(parse_timestamps(table, RowErrors(path))) == pytest.approx([0.5], abs=1e-5)


@pytest.mark.parametrize(
    "header", ["elapsed", "seconds_elapsed", "Elapsed Time (s)", "time_elapsed", "elapsed_ms"]
)
def test_time_column_synonyms_are_recognized(header):
    table = read_table(path := write_table(f"{header},x\n0,1\n2,1\n"))
    expected = [0, 0.002 if header.endswith("ms") else 2]
    assert parse_timestamps(table, RowErrors(path)).tolist() == expected


def test_sensor_channels_named_like_span_columns_keep_their_names():
    table = read_table(write_table("time,onset,offset\n0,1,2\n"))
    assert list(table) == ["time", "onset", "offset"]


def test_repeated_header_is_dropped_from_a_table_without_labels():
    table = read_table(path := write_table("time,x\n0,1\ntime,x\n1,2\n"))
    assert parse_timestamps(table, RowErrors(path)).tolist() == [0, 1]


def test_channel_with_units_in_its_cells_is_numeric_but_an_identifier_is_not():
    table = read_table(write_table("time,x,y,code\n0,1.5 g,(0.2),1a\n1,2 g,(0.3),2b\n"))
    assert [name for name in table if is_numeric(table[name])] == ["time", "x", "y"]


def test_spreadsheet_serial_dates_raise():
    table = read_table(path := write_table("time,x\n45352.416667,1\n45352.416678,1\n"))
    with pytest.raises(HomeactError, match="serial dates"):
        parse_timestamps(table, RowErrors(path))


def test_decimal_commas_are_parsed_beyond_the_format_sample():
    values = np.arange(40_000) / 8
    pd.DataFrame({"x": values, "label": "1,5"}).to_csv("a.csv", sep=";", decimal=",", index=False)
    table = read_table(Path("a.csv"))
    assert parse_numbers(table["x"], RowErrors(Path())).tolist() == values.tolist()
    assert set(table["label"]) == {"1,5"}


LABELS = st.text("aé<>=+-@'\",;|\t 10NA", min_size=1).map(str.strip).filter(bool)


@given(
    st.lists(st.tuples(LABELS, st.floats(-1e6, 1e6)), min_size=1, max_size=8),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
)
def test_cells_round_trip_with_any_separator_and_decimal_mark(rows, separator, decimal_mark):
    rows = [("x" + label, value) for label, value in rows]
    text = io.StringIO()
    cells = [(label, repr(value).replace(".", decimal_mark)) for label, value in rows]
    csv.writer(text, delimiter=separator).writerows([("label", "value"), *cells])
    table = read_table(path := write_table(text.getvalue()))
    assert table["label"].tolist() == [label for label, _ in rows]
    assert parse_numbers(table["value"], RowErrors(path)).tolist() == pytest.approx(
        [v for _, v in rows]
    )


@given(st.lists(LABELS, min_size=1, max_size=5))
def test_formula_escaped_labels_round_trip(labels):
    write_csv(Path("table.csv"), pd.DataFrame({"path": "a.mp4", "label": labels}))
    assert read_spans(Path("table.csv"))["label"].tolist() == labels


@given(st.text('pathlbe,;"\n\r\t 1.:', max_size=60))
def test_arbitrary_text_is_parsed_or_raises_with_the_filename(text):
    try:
        spans = read_spans(write_table("path,start,end,label\n" + text))
    except HomeactError as error:
        assert "table.csv" in str(error)
    else:
        assert (spans["label"] != "").all()


def test_wide_table_is_read_and_the_csv_field_limit_is_restored():
    values, field_size_limit = np.random.default_rng(0).random((2, 8000)), csv.field_size_limit()
    pd.DataFrame(values).add_prefix("c").assign(label="a").to_csv("wide.csv", index=False)
    np.testing.assert_allclose(read_table(Path("wide.csv")).drop(columns="label"), values)
    assert csv.field_size_limit() == field_size_limit
