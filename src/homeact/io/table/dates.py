"""Parses timestamps that consist of a date and a time of day."""

import re

import pandas as pd

from homeact.errors import HomeactError
from homeact.io.table.row_errors import RowErrors

_DATE = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}\.?[ -][a-z]{3,9}\.?,?[ -]\d{2,4}|"
    r"[a-z]{3,9}\.? \d{1,2},? \d{4}"
)
_TIMESTAMP = re.compile(
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>{_DATE})"
    r"(?:(?:t|_|,? +)(?P<hour>\d{1,2})(?P<minutes_seconds>:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r" ?(?P<meridiem>[ap]m)? ?(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?)?$"
)
_UNAMBIGUOUS_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_DAY_FIRST_FORMATS = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST_FORMATS = ("%m %d %Y", "%m %d %y")
_EXAMPLE = "2024-12-31 23:59:59.5"


def contains_dates(cells: pd.Series) -> bool:
    """Return whether any of the first 20 `cells` begins with a date."""
    pattern = rf"\s*(?:[a-z]+,? )?(?:{_DATE})(?![\d.])"
    return any(
        re.match(pattern, cell.lower()) and not re.fullmatch(r"\d+(\.\d{3})+", cell.strip())
        for cell in map(str, cells.head(20))
    )


def parse_elapsed_seconds(cells: pd.Series, row_errors: RowErrors) -> pd.Series:
    """Parse a column of dates with optional times of day.

    Args:
        cells: The column, indexed by line number.
        row_errors: Collects the invalid cells.

    Returns:
        Seconds since the earliest timestamp, NaN where invalid.

    Raises:
        HomeactError: Day-first and month-first order give different intervals, or neither order
            parses every date.
    """
    text = cells.astype(object).fillna("").astype(str).str.strip()
    if text.head(20).str.match(r"\d{4}-\d\d-\d\d[T ]\d\d:").all():
        dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        if dates.notna().all():
            return (dates - dates.min()).dt.total_seconds()
    normalized = text.str.lower().str.replace("[\u00a0\u202f]", " ", regex=True)
    parts = normalized.astype(object).str.extract(_TIMESTAMP)
    dates = _parse_dates(parts["date"], cells, row_errors) + _parse_times_of_day(parts)
    row_errors.add_cells(cells[dates.isna()], f"is not a time such as {_EXAMPLE}")
    return (dates - dates.min()).dt.total_seconds()


def _parse_dates(dates: pd.Series, cells: pd.Series, row_errors: RowErrors) -> pd.Series:
    codes, unique_dates = pd.factorize(dates.fillna(""))
    fields = pd.Series([" ".join(re.findall(r"[a-z]+|\d+", date)) for date in unique_dates])
    day_first = _parse_with_formats(fields, _UNAMBIGUOUS_FORMATS + _DAY_FIRST_FORMATS)
    month_first = _parse_with_formats(fields, _UNAMBIGUOUS_FORMATS + _MONTH_FIRST_FORMATS)
    days = day_first
    # A date with dots is day-first in every locale that writes one.
    if not any("." in date for date in unique_dates):
        is_valid = day_first.notna() | month_first.notna()
        orders = [order for order in (day_first, month_first) if order[is_valid].notna().all()]
        offsets = [order - order.min() for order in orders]
        if not orders or not offsets[0].equals(offsets[-1]):
            row_index = int((codes == is_valid[::-1].idxmax()).argmax())
            raise HomeactError(
                f"{row_errors.path}: the order of day and month in column {cells.name} is "
                f"ambiguous (line {cells.index[row_index]}: {cells.iloc[row_index]!r}). "
                f"Write the year first, as in {_EXAMPLE}."
            )
        days = orders[0]
    return pd.Series(days.to_numpy()[codes], dates.index)


def _parse_with_formats(fields: pd.Series, formats: tuple[str, ...]) -> pd.Series:
    """Parse each of `fields` with the first of `formats` that matches it."""
    dates = pd.Series(pd.NaT, fields.index, dtype="datetime64[us]")
    for date_format in formats:
        parsed = pd.to_datetime(fields, format=date_format, errors="coerce")
        dates = dates.fillna(parsed.where(parsed.dt.year.between(1900, 2200)))
    return dates


def _parse_times_of_day(parts: pd.DataFrame) -> pd.Series:
    """Return each row's time since midnight UTC of its date."""
    hours = parts["hour"].fillna("0").astype(int)
    hours = hours.where(parts["meridiem"].isna(), hours % 12 + 12 * (parts["meridiem"] == "pm"))
    zones = parts["zone"].fillna("").replace(["z", "utc", "gmt"], "")
    minutes_seconds = parts["minutes_seconds"].fillna(":00").str.replace(",", ".")
    text = "1970-01-01T" + hours.astype(str).str.zfill(2).astype(object) + minutes_seconds + zones
    times = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
    return times - pd.Timestamp(0, tz="UTC")
