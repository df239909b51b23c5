"""Reads delimited text and Excel tables into DataFrames with canonical column names."""

import csv
import io
import re
import warnings
from codecs import BOM_UTF8
from collections.abc import Collection, Mapping
from itertools import chain, islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.errors import HomeactError
from homeact.io.limits import MAX_DATA_MB, check_file_size
from homeact.io.table.columns import TEXT_COLUMNS, canonicalize_column_names, normalize_column_name
from homeact.io.table.excel import read_sheets
from homeact.io.table.group_columns import GroupColumns
from homeact.io.table.layout import (
    MAX_COLUMNS,
    WHITESPACE_SEPARATOR,
    detect_layout,
    increase_field_size_limit,
    iterate_rows,
    measure_rows,
)
from homeact.io.table.number_formats import (
    AMBIGUOUS_NUMBER_PATTERN,
    NumberFormat,
    find_decimal_marks,
    resolve_ambiguous_numbers,
)
from homeact.io.table.parsing import clean_text_column
from homeact.io.table.row_errors import RowErrors

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
TOTALS_ROW_LABELS = ("Total", "TOTAL", "total", "Sum", "Average")
IGNORED_PREFIX = "_ignored_"
FORMAT_SAMPLE_CELL_COUNT = 20_000
HEAD_BYTES = 2**18


def read_table(
    path: Path,
    row_errors: RowErrors | None = None,
    label: str | None = None,
    max_bytes: int = -1,
    group_columns: GroupColumns | None = None,
    verbatim_names: Collection[str] = (),
    column_mapping: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read a table, detecting its separator, title rows, header and decimal mark.

    Args:
        path: A file with one of TABLE_SUFFIXES.
        row_errors: Collects the rows with a wrong cell count, which are skipped. If None, such a
            row raises.
        label: The name of the label column, if it is not `label` or a synonym.
        max_bytes: Read a text file up to the end of the line at this offset; -1 reads all of it.
        group_columns: Columns to rename to a group, or to drop.
        verbatim_names: Normalized names that are never replaced by a canonical name.
        column_mapping: The normalized name of the column to rename, by its new name.

    Returns:
        The table, indexed by line number, with canonical column names (`column_1`, ... without a
        header). TEXT_COLUMNS hold cleaned strings, "" where blank. Convert the other columns with
        `parse_numbers` or `parse_seconds`.

    Raises:
        HomeactError: The file is unreadable, empty, not UTF-8 or malformed.
    """
    errors = row_errors or RowErrors(path)
    renames = dict(column_mapping or {})
    if label is not None:
        renames["label"] = normalize_column_name(str(label))
    try:
        with increase_field_size_limit():
            content = _read_content(path, max_bytes)
            table = _parse_table(
                content, errors, renames, group_columns or GroupColumns(), verbatim_names
            )
    except OSError as error:
        raise HomeactError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise HomeactError(
            f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as xlsx."
        ) from error
    except (csv.Error, pd.errors.ParserError) as error:
        raise HomeactError(
            f"{path} is not a table; check for an unclosed quote. {error}"
        ) from error
    if row_errors is None:
        errors.raise_if_errors()
    return table


def read_head(path: Path) -> pd.DataFrame:
    """Read the rows in the first HEAD_BYTES of a table, skipping invalid rows.

    Args:
        path: A file with one of TABLE_SUFFIXES.

    Returns:
        The rows, as `read_table` returns them.
    """
    return read_table(path, RowErrors(path), max_bytes=HEAD_BYTES)


def require_columns(table: pd.DataFrame, path: Path, *columns: str) -> None:
    """Raise HomeactError if a required column is missing.

    Args:
        table: The result of `read_table`.
        path: The file that the error message names.
        *columns: The required canonical column names.
    """
    if missing_columns := [name for name in columns if name not in table]:
        actual_columns = ", ".join(table.columns[:12]) + (", ..." if table.shape[1] > 12 else "")
        raise HomeactError(
            f"{path} has no {' or '.join(missing_columns)} column. Its first row must be a "
            f"header. Columns found: {actual_columns}."
        )


def _read_content(path: Path, max_bytes: int) -> bytes:
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        check_file_size(path, MAX_DATA_MB)
        with path.open("rb") as file:
            return file.read(max_bytes) + file.readline()
    sheets = read_sheets(path)
    labeled_sheets = {
        title: content
        for title, content in sheets.items()
        if "label" in canonicalize_column_names(detect_layout(content).header)
    }
    if len(tables := labeled_sheets or sheets) > 1:
        raise HomeactError(f"{path} has several sheets of data: {', '.join(tables)}. Keep one.")
    return next(iter(tables.values()), b"")


def _parse_table(
    content: bytes,
    row_errors: RowErrors,
    column_mapping: Mapping[str, str],
    group_columns: GroupColumns,
    verbatim_names: Collection[str],
) -> pd.DataFrame:
    path, layout = row_errors.path, detect_layout(content)
    names = _map_columns(layout.header, column_mapping, group_columns, verbatim_names)
    if not names or b"\0" in content:
        raise HomeactError(f"{path} is empty, or is not UTF-8 text.")
    if len(names) > MAX_COLUMNS:
        raise HomeactError(f"{path} has more than {MAX_COLUMNS} columns.")
    if duplicates := [name for name in (*TEXT_COLUMNS, "start", "end") if f"{name}.2" in names]:
        raise HomeactError(f"{path} has two columns named {duplicates[0]}. Rename one.")
    last_lines, widths, overflows = measure_rows(content, layout.separator, len(names))
    lines = np.append(0, last_lines[:-1])[layout.first_data_row :] + 1
    widths, overflows = widths[layout.first_data_row :], overflows[layout.first_data_row :]
    if not widths.any():
        raise HomeactError(f"{path} has a header but no rows.")
    table = _read_body(content, layout.separator, names, first_line=lines[0])
    if len(table) != len(lines):
        raise csv.Error("The row boundaries are ambiguous.")
    table.index = pd.Index(lines, name="line")
    has_values = table.notna().any(axis=1).to_numpy()
    row_errors.add(lines[overflows > 0], f"it has more than {len(names)} cells")
    if "path" not in names or "x0" in names:
        # A short row of measurements is truncated or shifted. A list of files may omit last cells.
        min_width = min(int(np.median(widths[has_values])) if has_values.any() else 0, len(names))
        is_short = has_values & (widths < min_width)
        row_errors.add(lines[is_short], f"it has fewer than {min_width} cells")
    table = table if has_values.all() else table[has_values]
    if "label" in table and (is_total := table["label"].isin(TOTALS_ROW_LABELS)).sum() == 1:
        row_errors.add(table.index[-1:][is_total.iloc[-1:]], "it is a row of totals")
    table = _clean_table(row_errors.drop_invalid_rows(table), layout.header)
    return table.drop(columns=[name for name in names if name.startswith(IGNORED_PREFIX)])


def _map_columns(
    header: list[str],
    column_mapping: Mapping[str, str],
    group_columns: GroupColumns,
    verbatim_names: Collection[str],
) -> list[str]:
    """Apply the column settings, which may use a column's original or canonical name."""
    names = canonicalize_column_names(header, verbatim_names)
    original_names = [normalize_column_name(cell) for cell in header]
    indices = {name: index for group in (names, original_names) for index, name in enumerate(group)}
    for target, column in {**column_mapping, **group_columns.get_mapping()}.items():
        if column in indices:
            if target in names:
                index = names.index(target)
                names[index] = "other_label" if target == "label" else f"{IGNORED_PREFIX}{index}"
            names[indices[column]] = target
    for column in indices.keys() & group_columns.get_ignored_names():
        names[indices[column]] = f"{IGNORED_PREFIX}{indices[column]}"
    return names


def _read_body(content: bytes, separator: str, names: list[str], first_line: int) -> pd.DataFrame:
    offset = len(content) - len(content.removeprefix(BOM_UTF8))
    for line_end in islice(re.finditer(rb"\r\n?|\n", content), first_line - 1):
        offset = line_end.end()
    header = (" " if separator == WHITESPACE_SEPARATOR else separator).join(names) + "\n"
    # Unquoted comma-separated cells contain no comma, so their decimal mark is the point.
    is_unquoted_csv = separator == "," and content.find(b'"', offset) < 0
    samples = {} if is_unquoted_csv else _sample_columns(content, separator, names, first_line)
    decimal_marks = find_decimal_marks(chain.from_iterable(samples.values()))
    decimal_mark = "," if decimal_marks == {","} and separator != "," else "."
    ambiguous_columns = [
        name
        for name, cells in samples.items()
        if decimal_marks != {decimal_mark} and AMBIGUOUS_NUMBER_PATTERN.search("\n".join(cells))
    ]
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        table = pd.read_csv(
            io.BytesIO(header.encode() + memoryview(content)[offset:]),
            sep=separator,
            decimal=decimal_mark,
            usecols=range(len(names)),
            index_col=False,
            dtype=dict.fromkeys([*TEXT_COLUMNS, *ambiguous_columns], object),
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    number_format = NumberFormat(separator, decimal_marks)
    for name, dtype in table.dtypes.items():
        if not is_unquoted_csv and dtype.kind not in "fiub" and name not in TEXT_COLUMNS:
            table[name] = resolve_ambiguous_numbers(table[name], number_format)
    return table


def _sample_columns(
    content: bytes, separator: str, names: list[str], first_line: int
) -> dict[str, list[str]]:
    """Return the first cells of each column that may be numeric."""
    body = (row for line, row in iterate_rows(content, separator) if line >= first_line)
    rows = islice(body, FORMAT_SAMPLE_CELL_COUNT // len(names) + 2)
    columns = zip_longest(*(row[: len(names)] for row in rows), fillvalue="")
    return {
        name: [cell.strip() for cell in cells]
        for name, cells in zip(names, columns, strict=False)
        if name not in TEXT_COLUMNS
    }


def _clean_table(table: pd.DataFrame, header: list[str]) -> pd.DataFrame:
    """Clean the text columns, and drop repeated headers, blank rows and blank unnamed columns."""
    text_columns = {name: clean_text_column(table[name]) for name in TEXT_COLUMNS if name in table}
    table = table.assign(**text_columns)
    # Concatenated files repeat their header.
    key = "label" if "label" in table else table.columns[0]
    if table[key].dtype.kind not in "fiub":
        names = [normalize_column_name(cell) for cell in header]
        markers = ("", names[list(table.columns).index(key)])
        values = table[key].dropna().unique()
        if candidates := [cell for cell in values if normalize_column_name(str(cell)) in markers]:
            rows = table[table[key].isin(candidates)].head(10_000)
            cells = rows.astype(object).fillna("").astype(str)
            lines = [line for line, *row in cells.itertuples() if _is_blank_or_header(row, names)]
            table = table.drop(index=lines) if lines else table
    unnamed_columns = [name for name in table if name.startswith("unnamed_")]
    return table.drop(columns=[name for name in unnamed_columns if table[name].isna().all()])


def _is_blank_or_header(row: list[str], names: list[str]) -> bool:
    return not "".join(row).strip() or [normalize_column_name(cell) for cell in row] == names
