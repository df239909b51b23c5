"""Parsers for the text, numbers and times in table cells."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
import pandas as pd

from homeact.errors import HomeactError
from homeact.io.table.dates import contains_dates, parse_elapsed_seconds
from homeact.io.table.number_formats import AmbiguousNumber, parse_number
from homeact.io.table.row_errors import RowErrors
from homeact.io.table.writer import FORMULA_START

MISSING_VALUES = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"})
TIME_UNIT_SCALES = {"": 1.0, "_ms": 1e-3, "_us": 1e-6, "_ns": 1e-9}
"""Seconds per unit, by column name suffix."""
SECONDS_PER_DAY = 86_400

_FORMULA_ESCAPE = re.compile(f"^'(?={FORMULA_START})")
_CLOCK_TIME = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d*)?)")
_FORMATTED_NUMBER = re.compile(
    r"\([\d.,]+\)|[\d.,]+-|[+-]?[\d.,]+ ?[%°]\w?|[+-]?\d+([.,]\d+ ?| )[^\W\d][\w/^]{0,5}"
)
_ZERO_WIDTH_CHARACTERS = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))


def clean_cell(text: str) -> str:
    """Strip `text` of outer whitespace, zero-width characters and a formula-escaping apostrophe."""
    return _FORMULA_ESCAPE.sub("", text.translate(_ZERO_WIDTH_CHARACTERS).strip())


def clean_text_column(cells: pd.Series) -> pd.Series:
    """Apply `clean_cell` to each of `cells`. Missing values become empty strings."""
    return map_unique(cells.fillna(""), clean_cell)


def normalize_unicode(text: str) -> str:
    """Return `text` in Unicode NFC form, stripped and with whitespace collapsed."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def get_name_key(text: str) -> str:
    """Return a comparison key for a name.

    Args:
        text: A label or a group name.

    Returns:
        A key that ignores case, extra whitespace, character width, a trailing period, and `.0`
        after an integer.
    """
    key = unicodedata.normalize("NFKC", normalize_unicode(text)).casefold().removesuffix(".")
    return re.sub(r"^(\d+)\.0+$", r"\1", key)


def map_unique(cells: pd.Series, convert: Callable[..., object]) -> pd.Series:
    """Map a function over a column, with one call per unique value.

    Args:
        cells: The column.
        convert: Converts one value, which may be NaN.

    Returns:
        An object Series with the index and name of `cells`.
    """
    codes, unique_values = pd.factorize(cells, use_na_sentinel=False)
    converted = np.array([convert(cell) for cell in unique_values], dtype=object)
    return pd.Series(converted[codes], cells.index, dtype=object, name=cells.name)


def is_number(cell: str) -> bool:
    """Return whether `cell` parses as a number."""
    return parse_number(cell) is not None


def parse_numbers(cells: pd.Series, row_errors: RowErrors) -> pd.Series:
    """Parse a column of numbers with a decimal point or comma.

    Args:
        cells: A column of the result of `read_table`.
        row_errors: Collects the invalid cells.

    Returns:
        Floats. Invalid cells and MISSING_VALUES are NaN.
    """
    return _parse_floats(cells, row_errors, _parse_number_cell, "is not a number")


def parse_seconds(table: pd.DataFrame, name: str, row_errors: RowErrors) -> pd.Series | None:
    """Parse a column of times such as 12.5, 0:12.5 or 0:00:12.5.

    Args:
        table: The result of `read_table`.
        name: The column name without a unit suffix. `NAME_ms`, `NAME_us` and `NAME_ns` also match.
        row_errors: Collects the invalid cells.

    Returns:
        Seconds, NaN where blank or invalid, or None if `table` has no such column.
    """
    for suffix, scale in TIME_UNIT_SCALES.items():
        if name + suffix in table:
            reason = "is not a time such as 75.5, 1:15.5 or 0:01:15.5"
            return _parse_floats(table[name + suffix], row_errors, _parse_time_cell, reason) * scale
    return None


def parse_timestamps(table: pd.DataFrame, row_errors: RowErrors) -> pd.Series | None:
    """Parse the `time` column: elapsed times, dates, times of day, or Unix time in s, ms, us or ns.

    Args:
        table: The result of `read_table`. A time of day is joined to its `date` column.
        row_errors: Collects the invalid and blank cells.

    Returns:
        Seconds from an arbitrary origin, or None if `table` has no time column.

    Raises:
        HomeactError: The values are spreadsheet serial dates, or the date order is ambiguous.
    """
    if "time" in table and contains_dates(table["time"]):
        return parse_elapsed_seconds(table["time"], row_errors)
    if "date" in table and contains_dates(table["date"]):
        dates = table["date"].astype(str).str.strip()
        if "time" in table and table["time"].head(20).astype(str).str.contains(":").any():
            datetimes = dates + " " + table["time"].astype(str).str.strip()
            return parse_elapsed_seconds(datetimes.rename("time"), row_errors)
        if "time" not in table and dates.head(20).str.contains(":").any():
            return parse_elapsed_seconds(dates, row_errors)
    if (times := parse_seconds(table, "time", row_errors)) is None:
        return None
    row_errors.add(set(times.index[times.isna()]) - set(row_errors.reasons), "it has no time")
    if "time" in table and table["time"].head(20).astype(str).str.count(":").eq(2).any():
        # A time of day without a date wraps at midnight.
        times = times + SECONDS_PER_DAY * (times.ffill().diff() < -0.95 * SECONDS_PER_DAY).cumsum()
    median = np.nan_to_num(times.median())
    if 30_000 < median < 60_000 and 0 < times.diff().abs().median() < 1e-4:
        raise HomeactError(
            f"{row_errors.path}: the time column appears to hold spreadsheet serial dates. Format "
            "it as yyyy-mm-dd hh:mm:ss.000, or convert it to seconds."
        )
    unix_time_scales = [scale for scale in TIME_UNIT_SCALES.values() if median * scale > 1e8]
    return times * min([1.0, *unix_time_scales])


def is_numeric(cells: pd.Series) -> bool:
    """Return whether most non-blank `cells` are numbers, including formatted ones like `1.5 g`."""
    if cells.dtype.kind in "fiub":
        return True
    texts = [str(cell).strip() for cell in cells.dropna().iloc[:: len(cells) // 1000 + 1]]
    values = [
        0.0 if _FORMATTED_NUMBER.fullmatch(text) else _parse_number_cell(text) for text in texts
    ]
    return np.isfinite(values).sum() >= np.isinf(values).sum()


def parse_matrix(table: pd.DataFrame, columns: Sequence[str], row_errors: RowErrors) -> np.ndarray:
    """Parse several numeric columns.

    Args:
        table: The result of `read_table`.
        columns: The names of the columns to parse.
        row_errors: Collects the cells that are invalid or overflow float32.

    Returns:
        A float32 array of shape (len(table), len(columns)), NaN where blank or invalid.
    """
    values = np.empty((len(table), len(columns)), np.float32, order="F")
    dtypes = table.dtypes.to_dict()
    numeric_indices = [index for index, name in enumerate(columns) if dtypes[name].kind in "fiub"]
    with np.errstate(over="ignore"):
        numeric_columns = [columns[index] for index in numeric_indices]
        values[:, numeric_indices] = table[numeric_columns].to_numpy(np.float32)
    is_parsed = np.isin(np.arange(len(columns)), numeric_indices) & ~np.isinf(values).any(axis=0)
    for index in np.flatnonzero(~is_parsed).tolist():
        name = columns[index]
        column = parse_numbers(table[name], row_errors)
        overflows = column.abs() > np.finfo(np.float32).max
        if overflows.any():
            row_errors.add_cells(table[name][overflows], "is too large")
        values[:, index] = column.mask(overflows) if overflows.any() else column
    return values


def _parse_floats(
    cells: pd.Series, row_errors: RowErrors, parse: Callable[[str], float], reason: str
) -> pd.Series:
    """Convert `cells` with `parse`, which returns infinity for an invalid cell."""
    if cells.dtype.kind in "fiub":
        values = cells.astype(float)
    else:
        is_ambiguous = np.array([isinstance(cell, AmbiguousNumber) for cell in cells], dtype=bool)
        for line, cell in cells[is_ambiguous].items():
            row_errors.add([cast(int, line)], _format_ambiguity(str(cells.name), cell))
        values = cells.astype(object).map(
            lambda cell: cell if isinstance(cell, float) else parse(str(cell)), na_action="ignore"
        )
        values = values.astype(float).mask(is_ambiguous)
    if (is_invalid := np.isinf(values.to_numpy())).any():
        row_errors.add_cells(cells[is_invalid], reason)
        return values.mask(is_invalid)
    return values


def _format_ambiguity(column: str, cell: str) -> str:
    integer, fraction = re.split("[.,]", cell.rstrip(" s"))
    return (
        f"{column} {str(cell)!r} is ambiguous; write {integer}{fraction} without a thousands "
        f"separator, or {integer}.{fraction}0 with a fourth decimal"
    )


def _parse_number_cell(cell: str) -> float:
    if (number := parse_number(cell)) is not None:
        return number
    return np.nan if cell.strip().lower() in MISSING_VALUES else np.inf


def _parse_time_cell(cell: str) -> float:
    if ":" in cell and (match := _CLOCK_TIME.fullmatch(cell.strip())):
        hours, minutes, seconds = match.groups()
        return int(hours or 0) * 3600 + int(minutes) * 60 + _parse_number_cell(seconds)
    number = _parse_number_cell(cell.strip().removesuffix("s"))
    return np.inf if math.isnan(number) and cell.strip() else number
