"""Decimal marks and thousands separators, inferred from a table's own cells.

`1,001` and `1.001` each have two interpretations. The other cells of the column and of the table
select one. Otherwise the cell becomes an AmbiguousNumber, which is an error if the column is used.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

MAX_MAGNITUDE_RATIO = 20
"""A value parsed with a thousands separator may exceed the rest of its column by this factor."""

AMBIGUOUS_NUMBER_PATTERN = re.compile(r"^[+−-]?[1-9]\d{0,2}[.,]\d{3}(?= ?s?$)", re.MULTILINE)
_INTEGER_COLUMN = re.compile(r".*_(ms|us|ns)|frame")
_GROUPED_NUMBER = re.compile(
    r"(?P<integer>[+-]?[1-9]\d{0,2}(?P<separator>[.,' \u00a0\u202f\u2009’])\d{3}"
    r"(?:(?P=separator)\d{3})*)(?:(?!(?P=separator))[.,](?P<fraction>\d*))?"
)
_DECIMAL_EVIDENCE = {
    mark: re.compile(
        rf"^(?![+−-]?[1-9]\d{{0,2}}[.,]\d{{3}} ?s?$)[+−-]?"
        rf"(?:(?:\d*|\d{{1,3}}(?:[{other}'’ \u00a0\u202f\u2009]\d{{3}})+)[{mark}]\d+"
        rf"(?:[eE][+-]?\d+)?|\d{{1,3}}(?:[{other}]\d{{3}}){{2,}}) ?s?$",
        re.MULTILINE,
    )
    for mark, other in (".,", ",.")
}


class AmbiguousNumber(str):
    """The text of a cell whose mark may be a decimal mark or a thousands separator."""

    __slots__ = ()


@dataclass(frozen=True)
class NumberFormat:
    """The number formatting of a table.

    Attributes:
        separator: The cell separator.
        decimal_marks: The decimal marks of its unambiguous numbers.
    """

    separator: str
    decimal_marks: frozenset[str]


def find_decimal_marks(cells: Iterable[str]) -> frozenset[str]:
    """Return the decimal marks that the stripped `cells` imply, as 0.5 and 1,234,567 do."""
    text = "\n".join(cells)
    return frozenset(mark for mark, pattern in _DECIMAL_EVIDENCE.items() if pattern.search(text))


def parse_number(cell: str) -> float | None:
    """Return the value of `cell`, or None if it is invalid. A lone point or comma is decimal."""
    try:
        return None if "_" in cell else float(cell.replace(",", "."))
    except ValueError:
        if "−" in cell:
            return parse_number(cell.replace("−", "-"))
        if match := _GROUPED_NUMBER.fullmatch(cell.strip()):
            integer = match["integer"].replace(match["separator"], "")
            return float(f"{integer}.{match['fraction'] or 0}")
        return None


def resolve_ambiguous_numbers(cells: pd.Series, number_format: NumberFormat) -> pd.Series:
    """Replace each cell such as `1,001` by a float or an AmbiguousNumber.

    Args:
        cells: One column with a non-numeric dtype.
        number_format: The format of its table.

    Returns:
        The column, with its other cells unchanged.
    """
    codes, unique_values = pd.factorize(cells, use_na_sentinel=False)
    values = np.array(unique_values, dtype=object)
    texts = {index: cell.strip() for index, cell in enumerate(values) if isinstance(cell, str)}
    matches = {
        index: match[0]
        for index, text in texts.items()
        if (match := AMBIGUOUS_NUMBER_PATTERN.match(text))
    }
    if not matches:
        return cells
    other_cells = [str(cell).strip() for index, cell in enumerate(values) if index not in matches]
    column_marks = find_decimal_marks(texts.values())
    magnitudes = np.abs(np.array([parse_number(text) for text in other_cells], dtype=float))
    max_other_value = float(magnitudes[np.isfinite(magnitudes)].max(initial=0))
    for mark in ".,":
        decimals = {
            index: float(text.replace("−", "-").replace(",", "."))
            for index, text in matches.items()
            if mark in text
        }
        if not decimals:
            continue
        min_value = min(map(abs, decimals.values()))
        scale = _infer_scale(
            str(cells.name), mark, min_value, max_other_value, column_marks, number_format
        )
        for index, value in decimals.items():
            is_ambiguous = scale is None
            values[index] = (
                AmbiguousNumber(texts[index]) if is_ambiguous else round(value * (scale or 1), 3)
            )
    return pd.Series(values[codes], cells.index, dtype=object, name=cells.name)


def _infer_scale(
    name: str,
    mark: str,
    min_value: float,
    max_other_value: float,
    column_marks: frozenset[str],
    number_format: NumberFormat,
) -> int | None:
    """Return 1 if `mark` is decimal in column `name`, 1000 if it separates thousands, else None.

    `min_value` is the minimum magnitude of the ambiguous cells when parsed as decimals, and
    `max_other_value` is the maximum magnitude of the column's other cells.
    """
    marks = column_marks or number_format.decimal_marks
    if marks == {mark}:
        return 1
    if len(marks) == 1:
        is_outlier = 0 < max_other_value * MAX_MAGNITUDE_RATIO < 1000 * min_value
        if _INTEGER_COLUMN.fullmatch(name) or (max_other_value and not is_outlier):
            return 1000
        # Nothing in the column confirms the table's format, so require the CSV convention.
        is_conventional = mark == "," and number_format.separator == ","
        return 1000 if is_conventional and not max_other_value else None
    if marks:
        return None
    if mark == "." and number_format.separator == ",":
        return 1
    if _INTEGER_COLUMN.fullmatch(name):
        return 1000 if mark == "," and number_format.separator == "," else None
    # Integers such as 950 beside 1.001 suggest thousands, whatever the convention is.
    if max_other_value >= max(100, min_value):
        return None
    return 1 if mark == "." or number_format.separator == ";" else None
