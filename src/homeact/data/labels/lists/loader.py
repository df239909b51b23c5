"""Detects the format of label lists, and combines the lists of one dataset."""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from homeact.data.dataset import DataIssue, IssueKind
from homeact.data.labels.lists.ava import is_ava_table, read_ava
from homeact.data.labels.lists.boris import MEDIA_COLUMNS, read_boris
from homeact.data.labels.lists.charades import read_charades
from homeact.data.labels.lists.kinetics import read_kinetics
from homeact.data.labels.lists.label_list import LabelList
from homeact.data.labels.lists.video_list import is_video_list, read_video_list
from homeact.data.labels.normalize import handle_row_errors
from homeact.data.labels.path_resolver import PathResolver
from homeact.errors import HomeactError
from homeact.io.spans import SPLIT_ALIASES, check_labels, check_times
from homeact.io.table.columns import GROUP_COLUMNS
from homeact.io.table.group_columns import GroupColumns
from homeact.io.table.reader import TABLE_SUFFIXES, read_head
from homeact.io.table.row_errors import RowErrors

logger = logging.getLogger(__name__)

ListReader = Callable[[LabelList], pd.DataFrame]
ITEM_COLUMNS = ("file", "start", "end", "label", *GROUP_COLUMNS, "boxes", "fold", "split")
_SPLIT_WORD = re.compile(r"(?<![a-z])(train|test|val)(ing|id|idate|idation)?(?=list|[^a-z]|$)")


def detect_list_reader(path: Path) -> ListReader | None:
    """Return the reader of the label list `path`, or None if it is in no such format."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return None
    try:
        if is_video_list(path):
            return read_video_list
        head = read_head(path)
    except (HomeactError, OSError):  # The error is reported if the file is read as a table.
        return None
    columns = set(head)
    if {"path", "label"} <= columns:
        return None
    if {"label", "youtube_id", "time_start", "time_end"} <= columns:
        return read_kinetics
    if {"id", "actions"} <= columns:
        return read_charades
    if "behavior" in columns and columns & set(MEDIA_COLUMNS):
        return read_boris
    return read_ava if is_ava_table(head) else None


def select_label_lists(tables: Sequence[Path]) -> list[Path]:
    """Select the lists of one dataset from `tables`, the sorted table files of a directory.

    These are the first lists whose names differ only in `train`, `val` or `test`, or else all the
    lists. A plain list of videos needs such a name, since it may be only an inventory.
    """
    readers = {path: reader for path in tables if (reader := detect_list_reader(path))}
    groups: dict[str, list[Path]] = {}
    for path in filter(_get_split, readers):
        groups.setdefault(_SPLIT_WORD.sub("", path.stem.casefold()), []).append(path)
    if not groups:
        return [path for path, reader in readers.items() if reader is not read_video_list]
    selected = max(groups.values(), key=len)
    if ignored_names := [path.name for path in readers if path not in selected]:
        logger.warning(
            "The labels are read from %s, and not from %s. To use other lists, move them to a "
            "directory of their own, and set data.root to it",
            " and ".join(path.name for path in selected),
            ", ".join(ignored_names),
        )
    return selected


def load_label_lists(
    readers: dict[Path, ListReader],
    resolver: PathResolver,
    group_columns: GroupColumns,
    skip_bad_rows: bool,
) -> tuple[pd.DataFrame, list[DataIssue]]:
    """Read the items of the listed videos that exist.

    Args:
        readers: The result of `detect_list_reader` for each list.
        resolver: Resolves the video names.
        group_columns: The user's column settings.
        skip_bad_rows: Report invalid rows as issues instead of raising HomeactError.

    Returns:
        The items, with a `file` column and, if they span several splits, `split`; and the issues.
    """
    tables, issues, file_errors, missing_names = [], [], [], []
    for path, read_list in readers.items():
        label_list = LabelList(path, resolver, group_columns, row_errors := RowErrors(path))
        spans = read_list(label_list).astype({"start": float, "end": float})
        if split := _get_split(path):
            spans = spans.assign(split=split) if len(readers) > 1 or "split" not in spans else spans
        if "split" in spans:
            spans = spans.assign(split=spans["split"].map(_normalize_split))
        check_labels(spans, row_errors)
        check_times(spans, row_errors)
        tables.append(row_errors.drop_invalid_rows(spans).filter(ITEM_COLUMNS))
        file_errors.append(row_errors)
        issues += label_list.issues
        # Public lists name thousands of videos, of which most users have a subset.
        if names := sorted(label_list.missing_names):
            reason = f"skipped {len(names)} listed videos that do not exist, such as {names[0]}"
            issues.append(DataIssue(str(path), reason, IssueKind.SKIPPED))
            missing_names += names
    issues += handle_row_errors(file_errors, skip_bad_rows)
    items = pd.concat(tables, ignore_index=True)
    if items.empty and missing_names:
        raise HomeactError(
            f"None of the videos in {next(iter(readers))}, such as {missing_names[0]}, is below "
            f"{resolver.root_directory}. Set data.videos= to their directory."
        )
    if "split" in items and items["split"].nunique() < 2:
        del items["split"]
    return items, issues


def _normalize_split(name: str) -> str:
    return SPLIT_ALIASES.get(name.casefold().replace("validate", "validation"), name)


def _get_split(path: Path) -> str | None:
    """Return the split that the name of `path` states, as `trainlist01.txt` does."""
    match = _SPLIT_WORD.search(path.stem.casefold())
    return SPLIT_ALIASES[match[1]] if match else None
