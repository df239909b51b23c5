from pathlib import Path

import numpy as np
import pytest

from homeact.errors import HomeactError
from homeact.io.table.parsing import parse_timestamps
from homeact.io.table.reader import read_table
from homeact.io.table.row_errors import RowErrors


def read_intervals(*rows, header="timestamp"):
    path = Path("table.csv")
    path.write_text(f"{header};x\n" + "".join(f"{row};1\n" for row in rows), encoding="utf-8")
    row_errors = RowErrors(path)
    times = parse_timestamps(read_table(path), row_errors)
    row_errors.raise_if_errors()
    return np.diff(times).tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ("2026/03/04 23:59:59", "2026/03/05 00:00:00.5"),
        ("2026.03.04 23:59:59", "2026.03.05 0:00:00,5"),
        ("04.03.2026 23:59:59", "05.03.2026 00:00:00,500"),
        ("12/03/2026 23:59:59", "13/03/2026 00:00:00.5"),
        ("3/12/26 11:59:59 PM", "3/13/26 12:00:00.5\u202fAM"),
        ("3/4/2026 11:59:59 AM", "3/4/2026 12:00:00.5 PM"),
        ("4 Mar 2026 23:59:59", "5 Mar 2026 00:00:00.5"),
        ("04-Mar-26 23:59:59", "05-Mar-26 00:00:00.5"),
        ("Wed, March 4, 2026 23:59:59 UTC", "Thu, March 5, 2026 01:00:00.5 +01:00"),
        ("2026-03-04 23:59:59,000", "2026-03-05 00:00:00,500"),
        ("23:59:59", "00:00:00.5"),
    ],
)
def test_timestamp_formats_give_the_same_interval(cells):
    assert read_intervals(*cells) == [1.5]


def test_date_column_is_joined_to_the_time_of_day():
    rows = "2026-03-04;10:00:00", "2026-03-05;10:00:01"
    assert read_intervals(*rows, header="Date;Time") == [86_401]


@pytest.mark.parametrize("dates", [("03/04/2026", "04/04/2026"), ("13/04/2026", "04/14/2026")])
def test_ambiguous_day_and_month_order_raises(dates):
    with pytest.raises(HomeactError, match=r"day and month.*line 3.*year first"):
        read_intervals(*(f"{date} 10:00:00" for date in dates))


@pytest.mark.parametrize("cell", ["2026/02/30 10:00:01", "2026/03/04 25:00:00", "later", ""])
def test_invalid_timestamp_is_reported_by_line(cell):
    with pytest.raises(HomeactError, match=r"has 1 invalid row:\n  line 3: time"):
        read_intervals("2026/03/04 10:00:00", cell)
