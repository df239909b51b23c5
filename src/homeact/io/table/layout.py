"""Detection of a delimited table's separator, header row and row widths."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import numpy as np

from homeact.io.table.columns import KNOWN_COLUMN_NAMES, normalize_column_name
from homeact.io.table.parsing import is_number

SEPARATORS = ("\t", ";", "|", ",")
WHITESPACE_SEPARATOR = r"\s+"
HEAD_ROW_COUNT = 50
MAX_COLUMNS = 100_000


@dataclass(frozen=True)
class TableLayout:
    """The structure of a delimited table.

    Attributes:
        separator: One of SEPARATORS, or WHITESPACE_SEPARATOR.
        first_data_row: Zero-based index of the first row after any title rows and the header.
        header: The header's cells, or `column_1`, `column_2`, ... if the table has no header.
    """

    separator: str
    first_data_row: int
    header: list[str]


@contextmanager
def increase_field_size_limit() -> Iterator[None]:
    """Temporarily increase `csv.field_size_limit`: under a wrong separator, a row is one field."""
    previous_limit = csv.field_size_limit(max(csv.field_size_limit(), 32 * MAX_COLUMNS))
    try:
        yield
    finally:
        csv.field_size_limit(previous_limit)


def detect_layout(content: bytes) -> TableLayout:
    """Detect the separator and the header from the first HEAD_ROW_COUNT rows.

    Args:
        content: The table as UTF-8 text.

    Returns:
        The layout. Its header is empty if those rows are blank.
    """
    head_rows = {
        separator: [row for _, row in islice(iterate_rows(content, separator), HEAD_ROW_COUNT)]
        for separator in (*SEPARATORS, WHITESPACE_SEPARATOR)
    }
    separator = max(SEPARATORS, key=lambda separator: _score_separator(head_rows[separator]))
    if _score_separator(head_rows[separator]) < (False, 0.5):
        separator = WHITESPACE_SEPARATOR
    rows = head_rows[separator]
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(widths):
        return TableLayout(separator, 0, [])
    index = max(range(len(rows)), key=lambda index: _count_known_names(rows[index]))
    if (
        not _count_known_names(rows[index])
        or _is_data_row(rows[index])
        or widths[index] < max(widths) / 4
    ):
        index = next(index for index, width in enumerate(widths) if width > max(widths) / 2)
    if not _is_data_row(rows[index]):
        return TableLayout(separator, index + 1, rows[index])
    column_count = Counter(len(row) for row in rows[index:] if row).most_common(1)[0][0]
    return TableLayout(separator, index, [f"column_{n + 1}" for n in range(column_count)])


def iterate_rows(content: bytes, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Parse rows lazily.

    Args:
        content: The table as UTF-8 text.
        separator: One of SEPARATORS, or WHITESPACE_SEPARATOR.

    Returns:
        An iterator over each row's last line number (one-based) and its cells.
    """
    text = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig", newline="")
    if separator == WHITESPACE_SEPARATOR:
        return enumerate((line.split() for line in text), start=1)
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def measure_rows(content: bytes, separator: str, column_count: int) -> np.ndarray:
    """Compute the line number and the width of every row.

    Args:
        content: The table as UTF-8 text.
        separator: One of SEPARATORS, or WHITESPACE_SEPARATOR.
        column_count: The expected number of cells in a row.

    Returns:
        Integers of shape (3, rows): each row's last line number, its cell count, and 1 if it has
        a non-blank cell beyond `column_count`.
    """
    if separator != WHITESPACE_SEPARATOR and b'"' not in content:
        # Without quotes, counting separators is sufficient, and several times faster than parsing.
        delimiter, lines = separator.encode(), content.splitlines()
        widths = np.array([line.count(delimiter) + bool(line) for line in lines])
        overflows = np.zeros(len(lines), int)
        for index in np.flatnonzero(widths > column_count):
            overflows[index] = bool(b"".join(lines[index].split(delimiter)[column_count:]).strip())
        return np.array([np.arange(len(lines)) + 1, widths, overflows])
    measurements = (
        (line, len(row), len(row) > column_count and bool("".join(row[column_count:]).strip()))
        for line, row in iterate_rows(content, separator)
    )
    return np.fromiter(measurements, dtype=np.dtype((np.int64, 3))).T


def _score_separator(rows: list[list[str]]) -> tuple[bool, float]:
    """Return whether `rows` contain a header, and the fraction that have the modal width."""
    width_counts = Counter(len(row) for row in rows if len(row) > 1)
    fraction = max(width_counts.values(), default=0) / max(sum(map(bool, rows)), 1)
    return any(map(_count_known_names, rows)), fraction


def _count_known_names(row: list[str]) -> int:
    if len(row) < 2:
        return 0
    return sum(normalize_column_name(cell) in KNOWN_COLUMN_NAMES for cell in row)


def _is_data_row(row: list[str]) -> bool:
    """Return whether `row` is mostly numeric, and is not a header of column indices."""
    numbers = [cell.strip() for cell in row if is_number(cell)]
    is_range = any(numbers == [str(n + first) for n in range(len(numbers))] for first in (0, 1))
    return len(numbers) >= len(row) / 2 and not (is_range and len(numbers) > 2)
