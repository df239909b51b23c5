"""Discovers label files, and reads them as spans in seconds with resolved file paths."""

from pathlib import Path

import numpy as np
import pandas as pd

from homeact.data.labels.lists.loader import select_label_lists
from homeact.data.labels.path_resolver import PathResolver
from homeact.errors import HomeactError
from homeact.io.annotations.box_tracks import convert_frames_to_seconds
from homeact.io.annotations.cvat import read_cvat
from homeact.io.annotations.elan import read_elan
from homeact.io.annotations.label_studio import read_label_studio
from homeact.io.annotations.label_studio_writer import MODEL_VERSION
from homeact.io.output.result_kinds import DRAFT_CHECKSUMS_FILE, DRAFTS_DIRECTORY
from homeact.io.spans import check_labels, check_times, normalize_path_separators, read_spans
from homeact.io.table.group_columns import GroupColumns
from homeact.io.table.parsing import clean_text_column, map_unique
from homeact.io.table.reader import TABLE_SUFFIXES, read_head
from homeact.io.table.row_errors import RowErrors

EXPORT_SIGNATURES = {".xml": b"<track", ".json": b"timelinelabels", ".eaf": b"<ANNOTATION_DOCUMENT"}
EXPORT_ROW_UNITS = {".xml": "track", ".json": "task", ".eaf": "annotation"}
SIGNATURE_SEARCH_BYTES = 2**22


def find_video_label_files(directory: Path) -> list[Path]:
    """Find the label files of a video dataset.

    Args:
        directory: The dataset's root directory.

    Returns:
        The label table or the label lists at its top level, or else the annotation tool exports
        at any depth. The drafts of a prediction below `directory` are skipped, since nobody may
        have corrected them.
    """
    candidates = list_top_level_tables(directory)
    tables = [path for path in candidates if _is_label_table(path)]
    complete_tables = [path for path in tables if {"path", "label"} <= set(read_head(path))]
    if not complete_tables and (label_lists := select_label_lists(candidates)):
        return label_lists
    return require_single_table(directory, complete_tables or tables) or [
        path
        for path in sorted(directory.rglob("*"))
        if path.suffix.lower() in EXPORT_SIGNATURES
        and not path.name.startswith(".")
        and not _is_nested_draft(path, directory)
        and _has_export_signature(path)
    ]


def list_top_level_tables(directory: Path) -> list[Path]:
    """Return the sorted table files directly in `directory`, except hidden and lock files."""
    try:
        paths = sorted(directory.iterdir())
    except OSError as error:
        raise HomeactError(f"Cannot list the directory {directory}: {error.strerror}.") from error
    return [
        path
        for path in paths
        if not path.name.startswith((".", "~$"))
        and path.suffix.lower() in TABLE_SUFFIXES
        and path.is_file()
    ]


def require_single_table(directory: Path, tables: list[Path]) -> list[Path]:
    """Return `tables`, the label tables in `directory`. Raise HomeactError if there are several."""
    if len(tables) > 1:
        names = ", ".join(path.name for path in tables)
        raise HomeactError(
            f"{directory} contains several label tables: {names}. Set data.root to one of them."
        )
    return tables


def read_labels(
    path: Path,
    resolver: PathResolver,
    tier: str | None = None,
    fps: float | None = None,
    group_columns: GroupColumns | None = None,
) -> tuple[pd.DataFrame, RowErrors]:
    """Read one label file.

    Args:
        path: A label table, or a CVAT, Label Studio or ELAN export.
        resolver: Resolves the file names in it.
        tier: The CVAT attribute, Label Studio control or ELAN tier that holds the actions.
        fps: The frame rate of a Label Studio project.
        group_columns: The column settings for a table.

    Returns:
        The spans in seconds, with a `file` column of Paths instead of `path`, and the errors of
        the skipped rows.
    """
    suffix = path.suffix.lower()
    row_errors = RowErrors(path, EXPORT_ROW_UNITS.get(suffix, "line"))
    if suffix in TABLE_SUFFIXES:
        spans = read_spans(path, row_errors, group_columns)
    elif suffix in EXPORT_ROW_UNITS:
        spans = _read_export(path, row_errors, tier, fps)
    else:
        suffixes = ", ".join([*TABLE_SUFFIXES, *EXPORT_ROW_UNITS])
        raise HomeactError(f"{path} is not a label file ({suffixes}) or a directory.")
    files = {}
    for name in spans["path"].unique():
        try:
            files[name] = resolver.resolve(name, path.parent)
        except HomeactError as error:
            row_errors.add(set(spans.index[spans["path"] == name]), str(error))
    spans = row_errors.drop_invalid_rows(spans)
    spans = spans.assign(file=map_unique(spans["path"], files.__getitem__)).drop(columns="path")
    if suffix == ".xml":
        spans = _convert_spans_to_seconds(spans, row_errors)
    return row_errors.drop_invalid_rows(spans), row_errors


def _read_export(
    path: Path, row_errors: RowErrors, tier: str | None, fps: float | None
) -> pd.DataFrame:
    if path.suffix.lower() == ".xml":
        spans = read_cvat(path, row_errors, tier)
    elif path.suffix.lower() == ".json":
        spans = read_label_studio(path, row_errors, fps, tier)
    else:
        spans = read_elan(path, row_errors, tier)
    spans = spans.astype({"start": float, "end": float}).assign(
        label=clean_text_column(spans["label"]), path=normalize_path_separators(spans["path"])
    )
    check_labels(spans, row_errors)
    check_times(spans, row_errors)
    return row_errors.drop_invalid_rows(spans)


def _convert_spans_to_seconds(spans: pd.DataFrame, row_errors: RowErrors) -> pd.DataFrame:
    """Replace frame indices by presentation timestamps, which supports variable frame rates."""
    from homeact.io.video.reader import read_frame_times

    boundaries = spans[["start", "end"]].to_numpy(copy=True)
    for file in spans["file"].unique():
        mask = (spans["file"] == file).to_numpy()
        try:
            times = read_frame_times(file)
        except HomeactError as error:
            row_errors.add(set(spans.index[mask]), f"its frame timestamps are unreadable. {error}")
            continue
        if "boxes" in spans:
            spans.loc[mask, "boxes"] = [
                convert_frames_to_seconds(text, times) for text in spans.loc[mask, "boxes"]
            ]
        period = np.median(np.diff(times[-10:])) if len(times) > 1 else 0.0
        indices = np.minimum(boundaries[mask], len(times) - 1).astype(int)
        boundaries[mask] = times[indices] + (boundaries[mask] - indices) * period
    return spans.assign(start=boundaries[:, 0], end=boundaries[:, 1])


def _is_label_table(path: Path) -> bool:
    """Return whether the header at `path` names label columns.

    A malformed table raises, because falling back to subdirectory names could mislabel the data.
    A .txt file is exempt, since it may be free text.
    """
    if path.suffix.lower() != ".txt":
        return bool({"path", "label"} & set(read_head(path)))
    try:
        return {"path", "label"} <= set(read_head(path))
    except HomeactError:
        return False


def _is_nested_draft(path: Path, directory: Path) -> bool:
    return any(
        parent.name == DRAFTS_DIRECTORY and (directory / parent / DRAFT_CHECKSUMS_FILE).is_file()
        for parent in path.relative_to(directory).parents
    )


def _has_export_signature(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            head = file.read(SIGNATURE_SEARCH_BYTES)
    except OSError:
        return False
    is_import_file = MODEL_VERSION.encode() in head and b'"annotations"' not in head
    return EXPORT_SIGNATURES[path.suffix.lower()] in head and not is_import_file
