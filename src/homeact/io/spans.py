"""Reads label tables: `path,label`, with optional `start,end` and group columns."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.errors import HomeactError
from homeact.io.table.columns import TEXT_COLUMNS, is_time_column
from homeact.io.table.group_columns import GroupColumns, check_group_columns
from homeact.io.table.parsing import map_unique, parse_seconds
from homeact.io.table.reader import read_table, require_columns
from homeact.io.table.row_errors import RowErrors

SPAN_COLUMNS = ("path", "start", "end", "label")
PREDICTION_COLUMNS = {"area", "confidence"}
SPLIT_ALIASES = {
    "train": "train", "training": "train", "test": "test", "testing": "test",
    "val": "validation", "valid": "validation", "validation": "validation", "dev": "validation",
}  # fmt: skip
_BOUNDARY_COLUMN = re.compile(
    r"(^|_)(t|time|frame)?(start|end|begin|stop|finish|onset|offset)|"
    r"^((time|frame)_)?(from|to|in|out)(_(s|sec|ms|time|frame|point))?$|"
    r"^t_?[01]$|^(first|last)_frame$"
)


def read_spans(
    path: Path, row_errors: RowErrors | None = None, group_columns: GroupColumns | None = None
) -> pd.DataFrame:
    """Read a label table.

    Args:
        path: A delimited text file or an Excel workbook.
        row_errors: Collects the invalid rows, which are skipped. If None, an invalid row raises.
        group_columns: The column settings, if the table is read for training. A column that
            repeats like a group but is not mapped to one is then an error.

    Returns:
        The columns `path, start, end, label`, then any group, `fold` and `split` columns, indexed
        by line number. Times are in seconds, NaN where blank.
    """
    errors = row_errors or RowErrors(path)
    table = read_table(path, errors, group_columns=group_columns)
    require_columns(table, path, "path", "label")
    if group_columns is not None:
        group_columns.check_mapping(table.columns, path)
    if set(table.columns) >= PREDICTION_COLUMNS:
        # In the output of `predict`, `person` is a track ID within one file, not an identity.
        is_mapped = group_columns is not None and group_columns.person is not None
        table = table.drop(columns=["area"] if is_mapped else ["area", "person"], errors="ignore")
    spans = table[[name for name in TEXT_COLUMNS if name in table]].copy()
    spans["path"] = normalize_path_separators(spans["path"])
    spans["start"], spans["end"] = _parse_boundaries(table, errors)
    errors.add(spans.index[spans["path"] == ""], "it has no path")
    check_labels(spans, errors)
    check_times(spans, errors)
    if row_errors is None:
        errors.raise_if_errors()
    if group_columns is not None:
        check_group_columns(errors.drop_invalid_rows(table), table.columns, path)
    other_columns = [name for name in spans if name not in SPAN_COLUMNS]
    return errors.drop_invalid_rows(spans[[*SPAN_COLUMNS, *other_columns]])


def normalize_path_separators(paths: pd.Series) -> pd.Series:
    """Replace the backslashes in the strings `paths` by forward slashes."""
    return map_unique(paths, lambda path: path.replace("\\", "/"))


def check_labels(table: pd.DataFrame, row_errors: RowErrors) -> None:
    """Check that each row has a label, and a valid `fold` or `split` if any row has one.

    Args:
        table: Rows indexed by row number, with "" in blank text cells.
        row_errors: Collects the invalid rows.
    """
    for name in ("label", "fold", "split"):
        if name in table and (name == "label" or (table[name] != "").any()):
            row_errors.add(table.index[table[name] == ""], f"it has no {name}")
    if "split" in table:
        splits = table["split"]
        is_valid = map_unique(splits, lambda split: split.casefold() in ("", *SPLIT_ALIASES))
        row_errors.add_cells(splits[~is_valid.astype(bool)], "is not train, validation or test")


def check_times(spans: pd.DataFrame, row_errors: RowErrors) -> None:
    """Check that 0 <= start < end in each row.

    Args:
        spans: Rows with `path`, `start` and `end`, indexed by row number.
        row_errors: Collects the invalid rows.
    """
    row_errors.add_cells(spans["start"][spans["start"] < 0], "is negative")
    is_empty = spans["end"] <= spans["start"].fillna(0)
    # An image has no duration, so `predict` writes start = end = 0 for each person in it.
    is_zero = (spans["end"] == 0) & (spans["start"] == 0)
    is_image = is_zero & ~spans["path"].isin(spans["path"][~is_zero & is_zero.any()])
    row_errors.add_cells(spans["end"][is_empty & ~is_image], "is not after the start")


def _parse_boundaries(table: pd.DataFrame, row_errors: RowErrors) -> tuple[pd.Series, pd.Series]:
    start, end = parse_seconds(table, "start", row_errors), parse_seconds(table, "end", row_errors)
    if (
        start is not None
        and end is None
        and (duration := parse_seconds(table, "duration", row_errors)) is not None
    ):
        end = start + duration
    if start is None or end is None:
        time_columns = [name for name in table if _BOUNDARY_COLUMN.search(name)]
        if table["path"].duplicated().any():  # The rows may label single timestamps.
            time_columns += [name for name in table if is_time_column(name) and name != "date"]
        if time_columns:
            raise HomeactError(
                f"{row_errors.path}: cannot infer the spans from {', '.join(time_columns)}. "
                "Provide columns named start and end, in seconds or as mm:ss. If each label covers "
                "its whole file, remove those columns, or train with "
                f"'data.ignore_columns=[{','.join(time_columns)}]'."
            )
        start = end = pd.Series(np.nan, table.index)
    return start, end
