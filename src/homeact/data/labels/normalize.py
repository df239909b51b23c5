"""Normalizes the labels and groups of dataset items, and reports each change."""

import re
from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from homeact.data.dataset import DataIssue, IssueKind
from homeact.errors import HomeactError
from homeact.io.spans import SPLIT_ALIASES
from homeact.io.table.columns import GROUP_COLUMNS
from homeact.io.table.parsing import MISSING_VALUES, get_name_key, map_unique, normalize_unicode
from homeact.io.table.row_errors import RowErrors


def handle_row_errors(file_errors: Sequence[RowErrors], skip_bad_rows: bool) -> list[DataIssue]:
    """Raise one error for the invalid rows of all files, or convert them to issues.

    Args:
        file_errors: The row errors of each file.
        skip_bad_rows: Return the invalid rows as issues instead of raising HomeactError.

    Returns:
        One issue per skipped row.
    """
    if not skip_bad_rows and (
        reports := [errors.format_report() for errors in file_errors if errors.reasons]
    ):
        remedy = "Correct these rows, or add data.skip_bad_rows=true to skip them."
        raise HomeactError("\n".join([*reports, remedy]))
    return [
        DataIssue(str(errors.path), f"skipped {message}", IssueKind.SKIPPED)
        for errors in file_errors
        for message in errors.format_messages()
    ]


def normalize_labels(items: pd.DataFrame, origin: str) -> tuple[pd.DataFrame, list[DataIssue]]:
    """Merge spelling variants, drop blank columns, and reduce `split` to `train` and `test`.

    Args:
        items: Rows with a `label` column, and optional group, `fold` and `split` columns.
        origin: The file or directory that the issues name.

    Returns:
        A normalized copy of `items`, and an issue for each merge and each partly blank column.
    """
    items, reasons = items.copy(), []
    for column in [name for name in ("label", *GROUP_COLUMNS, "fold", "split") if name in items]:
        cells = items[column].fillna("")
        if column in GROUP_COLUMNS:
            cells = cells.mask(map_unique(cells, _is_placeholder).astype(bool), "")
        blank_count = int((cells == "").sum())
        if column != "label" and blank_count == len(cells):
            del items[column]
            continue
        if blank_count and column not in GROUP_COLUMNS:  # The split handles blank groups.
            reasons.append(f"{blank_count} rows have no {column}, so they count as one {column}")
        canonical_names, merge_messages = _find_canonical_names(cells, column)
        items[column] = map_unique(cells, canonical_names.__getitem__)
        if column != "split":
            reasons += merge_messages
    if "split" in items:
        splits = map_unique(
            items["split"], lambda split: SPLIT_ALIASES.get(split.casefold(), "train")
        )
        has_test_split = (splits == "test").any()
        items["split"] = splits.replace("validation", "train" if has_test_split else "test")
    return items, [DataIssue(origin, reason) for reason in reasons]


def _is_placeholder(name: str) -> bool:
    """Return whether a group cell denotes a missing value. `Na` and `Nan` are first names."""
    return name not in ("Na", "Nan") and get_name_key(name) in (*MISSING_VALUES, "unknown")


def _get_group_key(name: str) -> str:
    """Return a comparison key without leading zeros, since spreadsheets save `007` as `7`."""
    return re.sub(r"^0+(?=\d+$)", "", get_name_key(name))


def _find_canonical_names(cells: pd.Series, column: str) -> tuple[dict[str, str], list[str]]:
    """Map each name to its most frequent spelling variant, with a message for each merge."""
    variants = defaultdict(list)
    get_key = _get_group_key if column in GROUP_COLUMNS else get_name_key
    for name in cells.value_counts(sort=False).sort_values(ascending=False, kind="stable").index:
        variants[get_key(name)].append(name)
    canonical_names = {
        name: normalize_unicode(names[0]) for names in variants.values() for name in names
    }
    messages = [
        f"{' and '.join(map(repr, names))} are merged into one {column}, "
        f"{canonical_names[names[0]]!r}"
        for names in variants.values()
        if len(names) > 1
    ]
    return canonical_names, messages
