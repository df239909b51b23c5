"""Maps a table's columns to the groups that a split holds out, and detects unmapped ones."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from homeact.errors import HomeactError, format_suggestion
from homeact.io.table.columns import (
    GROUP_COLUMNS,
    SYNONYMS,
    TEXT_COLUMNS,
    is_time_column,
    normalize_column_name,
)
from homeact.io.table.parsing import is_numeric

MIN_REPEATED_FRACTION = 1 / 3
MAX_DISTINCT_FRACTION = 2 / 3
MIN_RUN_COUNT = 3
MIN_MEAN_RUN_LENGTH = 3

_NON_GROUP_NAME = re.compile(
    r"(start|end|duration)(_.*)?|(image_|frame_)?(width|height)|(num_|n_)?frames|frame_count|"
    r"frame|fps|hz|length|track|confidence|score|notes?|comments?|remarks?|other_label"
)


@dataclass(frozen=True)
class GroupColumns:
    """The settings `data.home`, `data.person`, `data.source` and `data.ignore_columns`.

    Attributes:
        home: The name of the column that identifies the home.
        person: The name of the column that identifies the person.
        source: The name of the column that identifies the recording session.
        ignore_columns: The columns to drop when the table is read.
    """

    home: str | None = None
    person: str | None = None
    source: str | None = None
    ignore_columns: Sequence[str] | str | None = ()

    def get_mapping(self) -> dict[str, str]:
        """Return the normalized column name of each group that has a setting."""
        columns = {group: getattr(self, group) for group in GROUP_COLUMNS}
        return {
            group: normalize_column_name(str(name))
            for group, name in columns.items()
            if name is not None
        }

    def get_ignored_names(self) -> list[str]:
        """Return the normalized names in `ignore_columns`."""
        names = self.ignore_columns or ()
        return [
            normalize_column_name(str(name))
            for name in ([names] if isinstance(names, str) else names)
        ]

    def check_mapping(self, columns: Iterable[str], origin: object) -> None:
        """Raise HomeactError if a setting matched no column.

        Args:
            columns: The column names after the settings were applied.
            origin: The file or directory that the error message names.
        """
        columns = list(columns)
        for group, name in self.get_mapping().items():
            if group not in columns:
                raise HomeactError(
                    f"data.{group}={name} is not a column of {origin}. "
                    f"{format_suggestion(name, columns)}"
                )


def find_group_candidates(table: pd.DataFrame, include_constant: bool = False) -> list[str]:
    """Find the columns of a measurement table that may hold identifiers.

    Args:
        table: One row per sample.
        include_constant: Also return integer columns that have a single value.

    Returns:
        The names of the text columns, and of the integer columns that are piecewise constant.
    """
    return [
        name
        for name in table
        if _may_be_group(name)
        and not is_time_column(name)
        and (not is_numeric(table[name]) or _is_sorted_identifier(table, name, include_constant))
    ]


def check_group_columns(table: pd.DataFrame, candidates: Iterable[str], origin: object) -> None:
    """Raise HomeactError if a column repeats like a group that the split would divide.

    Args:
        table: One row per item or per frame, with any of TEXT_COLUMNS.
        candidates: The names of the columns to examine.
        origin: The file or directory that the error message names.
    """
    if any(_count_values(table, name) > 1 for name in ("fold", "split")):
        return
    unmapped_columns = [
        name for name in candidates if _may_be_group(name) and _is_divided_group(table, name)
    ]
    if not unmapped_columns:
        return
    name = unmapped_columns[0]
    values = _get_filled_cells(table, name).unique()
    groups = [group for group in ("person", "home", "source") if _count_values(table, group) < 2]
    if "person" not in groups:
        # A split by person takes precedence over `source`.
        groups = ["person" if name in SYNONYMS["person"] else "home"]
    settings = " or ".join(f"data.{group}={name}" for group in groups)
    raise HomeactError(
        f"{origin}: column {name} has {len(values)} values that repeat like a group "
        f"({', '.join(map(str, values[:3]))}). A split that divides a group inflates the score. "
        f"To hold its values out, add {settings}. If it is not a group identifier, add "
        f"'data.ignore_columns=[{','.join(unmapped_columns)}]'."
    )


def _may_be_group(name: str) -> bool:
    return not (name in TEXT_COLUMNS or _NON_GROUP_NAME.fullmatch(name))


def _get_filled_cells(table: pd.DataFrame, name: str) -> pd.Series:
    cells = table[name].dropna()
    return cells if cells.dtype.kind in "fiub" else cells[cells != ""]


def _count_values(table: pd.DataFrame, name: str) -> int:
    return _get_filled_cells(table, name).nunique() if name in table else 0


def _is_sorted_identifier(table: pd.DataFrame, name: str, include_constant: bool) -> bool:
    """Return whether each integer value fills at most one run of rows per label."""
    if table[name].dtype.kind not in "fiu":
        return False
    values = table[name].to_numpy()
    run_count = 1 + int((values[1:] != values[:-1]).sum())
    if run_count * MIN_MEAN_RUN_LENGTH > len(values) or (values % 1 != 0).any():
        return False
    if run_count == 1:
        return include_constant
    pairs = table[[name, "label"] if "label" in table else [name]].drop_duplicates()
    return pairs[name].nunique() >= MIN_RUN_COUNT and run_count <= len(pairs)


def _is_divided_group(table: pd.DataFrame, name: str) -> bool:
    table = table.reset_index(drop=True)
    cells = _get_filled_cells(table, name)
    if cells.nunique() < 2 or (cells.dtype.kind == "f" and (cells % 1 != 0).any()):
        return False
    rows = table.loc[cells.index]
    # A function of the label, such as a class index, cannot be held out.
    if _has_functional_dependency(rows, "label", name) and rows["label"].duplicated().any():
        return False
    held_out_columns = [
        column for column in (*GROUP_COLUMNS, "path") if _count_values(table, column) > 1
    ]
    if any(_has_functional_dependency(rows, name, column) for column in held_out_columns):
        return False
    # A column that varies within a person, such as a camera, is a condition and not an identity.
    is_person_synonym = name in SYNONYMS["person"]
    if (
        "person" in held_out_columns
        and not is_person_synonym
        and not _has_functional_dependency(rows, "person", name)
    ):
        return False
    if "path" in held_out_columns:
        cells, unit_count = rows.drop_duplicates(["path", name])[name], table["path"].nunique()
    else:
        unit_count = len(table)
    return bool(
        cells.duplicated(keep=False).sum() >= MIN_REPEATED_FRACTION * unit_count
        and cells.nunique() <= MAX_DISTINCT_FRACTION * len(cells)
    )


def _has_functional_dependency(rows: pd.DataFrame, key: str, dependent: str) -> bool:
    """Return whether each value of column `key` occurs with one value of column `dependent`."""
    return key in rows and rows[[key, dependent]].drop_duplicates()[key].is_unique
