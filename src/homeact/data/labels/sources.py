"""Builds dataset items from label files or subdirectory names, for videos and keypoint files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.data.dataset import DataIssue, IssueKind
from homeact.data.labels.annotations import read_labels
from homeact.data.labels.lists.loader import detect_list_reader, load_label_lists
from homeact.data.labels.normalize import handle_row_errors, normalize_labels
from homeact.data.labels.path_resolver import PathResolver
from homeact.errors import HomeactError
from homeact.io.spans import SPLIT_ALIASES
from homeact.io.table.group_columns import GroupColumns
from homeact.io.table.parsing import map_unique

MAX_LISTED_ISSUES = 20


@dataclass(frozen=True)
class LabeledFiles:
    """The labels of a dataset whose files have not been read yet.

    Attributes:
        items: One row per span, with `path`, `start`, `end`, `label` and any group columns.
        files: The file for each `path` in `items`.
        issues: Skipped rows, unlabeled files and merged names.
    """

    items: pd.DataFrame
    files: dict[str, Path]
    issues: list[DataIssue]


def require_existing_path(root: str | Path) -> Path:
    """Return `root` with `~` expanded. Raise HomeactError if it does not exist."""
    if not (path := Path(str(root)).expanduser()).exists():
        raise HomeactError(f"There is no directory or file {path}.")
    return path


def load_labeled_files(
    root: Path,
    label_files: Sequence[Path],
    resolver: PathResolver,
    skip_bad_rows: bool,
    tier: str | None = None,
    fps: float | None = None,
    group_columns: GroupColumns | None = None,
) -> LabeledFiles:
    """Read and normalize the labels of a dataset.

    Args:
        root: The value of `data.root`: a directory or a label file.
        label_files: The files to read. If empty, the subdirectory names of `root` are the labels.
        resolver: Lists the data files and resolves the paths in `label_files`.
        skip_bad_rows: Report invalid rows as issues instead of raising HomeactError.
        tier: The CVAT attribute, Label Studio control or ELAN tier that holds the actions.
        fps: The frame rate of a Label Studio project.
        group_columns: The column settings for label tables.

    Returns:
        At least one item, with its file.
    """
    if readers := {file: reader for file in label_files if (reader := detect_list_reader(file))}:
        items, issues = load_label_lists(
            readers, resolver, group_columns or GroupColumns(), skip_bad_rows
        )
    elif label_files:
        results = [read_labels(file, resolver, tier, fps, group_columns) for file in label_files]
        tables, file_errors = zip(*results, strict=True)
        items = pd.concat(tables, ignore_index=True)
        issues = handle_row_errors(file_errors, skip_bad_rows)
    else:
        items = _add_directory_sources(label_by_subdirectory(root, resolver.files), root)
        issues = []
    if group_columns is not None:
        group_columns.check_mapping(items.columns.drop("file"), root)
    display_paths = {file: resolver.get_display_path(file) for file in items["file"].unique()}
    files = {path: file for file, path in display_paths.items()}
    items.insert(0, "path", map_unique(items.pop("file"), display_paths.__getitem__))
    if root.is_dir():
        reason = "it has no label" if label_files else "it is not in a label subdirectory"
        issues += [
            DataIssue(path, f"skipped: {reason}", IssueKind.SKIPPED)
            for path in map(resolver.get_display_path, resolver.files)
            if path not in files
        ]
    items, label_issues = normalize_labels(items, str(root))
    if items.empty:
        raise make_empty_dataset_error(f"{root} has no labeled items.", issues)
    return LabeledFiles(items, files, issues + label_issues)


def label_by_subdirectory(root: Path, files: Sequence[Path]) -> pd.DataFrame:
    """Label files by the layout `root/LABEL/file` or `root/SPLIT/LABEL/file`.

    Args:
        root: The dataset's root directory.
        files: The data files below `root`. Those directly in it are omitted.

    Returns:
        The columns `file`, `start` and `end` (NaN), `label`, and `split` for the second layout.
    """
    parents = {file: file.relative_to(root).parts[:-1] for file in files if file.parent != root}
    if not parents:
        contents = f"{len(files)} files but no labels" if files else "no files of a supported type"
        raise HomeactError(
            f"{root} contains {contents}. Put each action's files in a subdirectory named after "
            "it, or add a table with the columns path and label."
        )
    splits = {
        file: SPLIT_ALIASES.get(parts[0].casefold()) if len(parts) > 1 else None
        for file, parts in parents.items()
    }
    is_split = all(splits.values())
    if not is_split and len(set(splits.values()) - {None}) > 1:
        outlier = next(file for file, split in splits.items() if split is None)
        raise HomeactError(
            f"{root} is divided into train and test directories, but {outlier} is not in "
            f"train/LABEL, val/LABEL or test/LABEL. Move it there, or out of {root}."
        )
    labels = [parts[1 if is_split else 0] for parts in parents.values()]
    items = pd.DataFrame({"file": list(parents), "start": np.nan, "end": np.nan, "label": labels})
    return items.assign(split=[parts[0] for parts in parents.values()]) if is_split else items


def make_empty_dataset_error(message: str, issues: Sequence[DataIssue]) -> HomeactError:
    """Return an error of `message`, followed by the first MAX_LISTED_ISSUES of `issues`."""
    lines = [f"{issue.path}: {issue.reason}" for issue in issues[:MAX_LISTED_ISSUES]]
    return HomeactError("\n  ".join([message, *lines]))


def _add_directory_sources(items: pd.DataFrame, root: Path) -> pd.DataFrame:
    """Use the directories below the labels, as in `reading/anna/a.mp4`, as the `source` column.

    The first level with two or more names is used. A file above that level is its own source.
    """
    first_level = 2 if "split" in items else 1
    paths = [file.relative_to(root) for file in items["file"]]
    for level in range(first_level, max(len(path.parent.parts) for path in paths)):
        names = [path.parent.parts[level : level + 1] for path in paths]
        if len(set(names) - {()}) > 1:
            pairs = zip(names, paths, strict=True)
            return items.assign(source=[name[0] if name else str(path) for name, path in pairs])
    return items
