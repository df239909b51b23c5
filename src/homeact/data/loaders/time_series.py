"""Loaders of datasets without video: `data=keypoints` and `data=table`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.console import track_progress
from homeact.data.dataset import Dataset
from homeact.data.labels.annotations import list_top_level_tables, require_single_table
from homeact.data.labels.path_resolver import PathResolver
from homeact.data.labels.sources import (
    label_by_subdirectory,
    load_labeled_files,
    require_existing_path,
)
from homeact.data.loaders.time_series_builder import TimeSeriesDatasetBuilder
from homeact.errors import HomeactError
from homeact.io.discovery import find_time_series, is_time_series_file
from homeact.io.keypoints.table import find_joint_columns
from homeact.io.table.reader import TABLE_SUFFIXES, read_head
from homeact.io.time_series.frame_sequences import is_below_label_directory, join_frame_files
from homeact.io.time_series.options import ReaderOptions
from homeact.structures.skeleton import load_skeleton

logger = logging.getLogger(__name__)


def load_keypoints(
    root: str | Path,
    skeleton: str | Path | None = None,
    hz: float | None = None,
    up: str | None = None,
    image_size: Sequence[int] | None = None,
    label: str | None = None,
    overlaps: str = "keep",
    background: str | None = None,
    skip_bad_rows: bool = False,
    axes: Sequence[str] | None = None,
    third_value: str | None = None,
    flat_order: str | None = None,
    joint_order: str | None = None,
    frame_files: bool | None = None,
    home: str | None = None,
    person: str | None = None,
    source: str | None = None,
    ignore_columns: Sequence[str] | str = (),
    rows: bool | None = None,
) -> Dataset:
    """Load keypoint files. A layout option that is None is inferred from the data.

    Args:
        root: A table with a label column, a directory of files, or a table that labels files.
        skeleton: The name of a built-in skeleton, or a YAML file.
        hz: The frame rate of files without timestamps.
        up: The axis that points up, such as `-y`.
        image_size: (width, height) in pixels, which scales normalized coordinates.
        label: The name of the label column.
        overlaps: How time with several labels is resolved: `shortest`, `drop` or `keep`.
        background: The label for unlabeled time. None skips that time.
        skip_bad_rows: Whether invalid rows are reported and skipped instead of raising an error.
        axes: The axis order of an array, such as `[people, frames, joints, values]`.
        third_value: Whether an unnamed value after x and y is `confidence` or `depth`.
        flat_order: Whether an unnamed flat row is `interleaved` (x0, y0, x1, y1, ...) or `planar`
            (x0, x1, ..., y0, y1, ...).
        joint_order: Whether named joints map to the skeleton by `name` or by `position`.
        frame_files: Whether numbered single-frame files form sequences.
        home: The name of the column that identifies the home.
        person: The name of the column that identifies the person.
        source: The name of the column that identifies the session or recording.
        ignore_columns: The names of columns to drop.
        rows: Whether each row of a table is an independent pose. None means that it is if the
            `path` column names images.
    """
    options = ReaderOptions(
        hz=hz,
        up=up,
        image_size=image_size,
        label=label,
        rows=rows,
        axes=axes,
        third_value=third_value,
        flat_order=flat_order,
        joint_order=joint_order,
        frame_files=frame_files,
        home=home,
        person=person,
        source=source,
        ignore_columns=ignore_columns,
    )
    builder = TimeSeriesDatasetBuilder(
        "keypoints", options, overlaps, background, load_skeleton(skeleton) if skeleton else None
    )
    return _load_dataset(require_existing_path(root), builder, skip_bad_rows)


def load_table(
    root: str | Path,
    hz: float | None = None,
    rows: bool | None = None,
    label: str | None = None,
    overlaps: str = "keep",
    background: str | None = None,
    skip_bad_rows: bool = False,
    columns: Sequence[str] | str | None = None,
    frame_files: bool | None = None,
    home: str | None = None,
    person: str | None = None,
    source: str | None = None,
    ignore_columns: Sequence[str] | str = (),
) -> Dataset:
    """Load sensor channels, or precomputed features with one example per row.

    Args:
        root: A table with a label column, a directory of files, or a table that labels files.
        hz: The sample rate of files without timestamps.
        rows: Whether each row is an independent example. None means that it is, unless there is
            a time column or `hz`.
        label: The name of the label column.
        overlaps: How time with several labels is resolved: `shortest`, `drop` or `keep`.
        background: The label for unlabeled time. None skips that time.
        skip_bad_rows: Whether invalid rows are reported and skipped instead of raising an error.
        columns: The names of the feature columns. None selects them from the data.
        frame_files: Whether numbered single-frame files form sequences. None infers it.
        home: The name of the column that identifies the home.
        person: The name of the column that identifies the person.
        source: The name of the column that identifies the session or recording.
        ignore_columns: The names of columns to drop.
    """
    options = ReaderOptions(
        hz=hz,
        label=label,
        rows=rows,
        frame_files=frame_files,
        home=home,
        person=person,
        source=source,
        ignore_columns=ignore_columns,
    )
    names = tuple(map(str, [columns] if isinstance(columns, str) else columns or ()))
    builder = TimeSeriesDatasetBuilder("table", options, overlaps, background, channel_names=names)
    return _load_dataset(require_existing_path(root), builder, skip_bad_rows)


def _load_dataset(root: Path, builder: TimeSeriesDatasetBuilder, skip_bad_rows: bool) -> Dataset:
    tables = list_top_level_tables(root) if root.is_dir() else [root]
    label_tables = require_single_table(root, list(filter(_is_label_table, tables)))
    resolver = PathResolver(
        root if root.is_dir() else root.parent,
        lambda directory: [
            file for file in find_time_series(directory) if file not in label_tables
        ],
    )
    get_name = resolver.get_display_path
    options, is_keypoints = builder.options, builder.name == "keypoints"
    sequences = {root: root}
    if label_tables or root.is_dir():
        sequences = join_frame_files(
            resolver.root_directory, resolver.files, is_keypoints, options.frame_files
        )
    if label_tables:
        labeled_files = load_labeled_files(
            root, label_tables, resolver, skip_bad_rows, group_columns=options.group_columns
        )
        files, listed_files = labeled_files.files, set(labeled_files.files.values())
        # The frames of a listed sequence are labeled through it.
        used_names = {get_name(file) for file, path in sequences.items() if path in listed_files}
        builder.issues += [issue for issue in labeled_files.issues if issue.path not in used_names]
        labels = _group_listed_frames(labeled_files.items, files, sequences, resolver)
    else:
        files = {get_name(file): file for file in sequences.values()}
        labels = _infer_labels_from_paths(root, files)
        if sequence_names := [get_name(path) for file, path in sequences.items() if path != file]:
            logger.info(
                "%d single-frame files are read as %d sequences, such as %s. If they are "
                "independent, add data.frame_files=false",
                len(sequence_names),
                len(set(sequence_names)),
                sequence_names[0],
            )
    spans_by_path = dict(iter(labels.groupby("path", sort=False)))
    for path, file in track_progress(files.items(), "Reading", len(files)):
        builder.add_file(
            path,
            file,
            spans_by_path[path],
            is_listed=bool(label_tables),
            is_only_file=len(files) == 1,
        )
    dataset = builder.build_dataset(root, skip_bad_rows)
    if is_keypoints and not label_tables and root.is_dir() and options.frame_files is None:
        return _group_unnumbered_frames(dataset, root, files)
    return dataset


def _group_listed_frames(
    labels: pd.DataFrame,
    files: dict[str, Path],
    sequences: dict[Path, Path],
    resolver: PathResolver,
) -> pd.DataFrame:
    """Set `source` to the sequence for frames that a label table lists as separate items."""
    sources = {
        path: resolver.get_display_path(sequences.get(file, file)) for path, file in files.items()
    }
    if "source" in labels or len(set(sources.values())) == len(sources):
        return labels
    return labels.assign(source=labels["path"].map(sources))


def _group_unnumbered_frames(dataset: Dataset, root: Path, files: dict[str, Path]) -> Dataset:
    """Set `source` to the directory for single frames in `label/clip/` that have no order."""
    sources = {
        path: path.rpartition("/")[0]
        for path, recording in dataset.recordings.items()
        if recording.seconds == 0 and path in files and is_below_label_directory(root, files[path])
    }
    if not sources or "source" in dataset.items:
        return dataset
    paths = dataset.items["path"]
    return replace(dataset, items=dataset.items.assign(source=paths.map(sources).fillna(paths)))


def _is_label_table(path: Path) -> bool:
    """Return whether `path` is a table that labels other files and has no measurements itself."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return False
    try:
        head = read_head(path)
    except HomeactError:  # The error is reported when the file is read as measurements.
        return False
    if not {"path", "label"} <= set(head) or find_joint_columns(head.columns):
        return False
    return any(
        is_time_series_file(Path(name)) or (name and _contains_frame_files(path.parent / name))
        for name in head["path"]
    )


def _contains_frame_files(directory: Path) -> bool:
    try:
        return any(directory.glob("*.npy")) or any(directory.glob("*.json"))
    except OSError:
        return False


def _infer_labels_from_paths(root: Path, files: dict[str, Path]) -> pd.DataFrame:
    """Label each file by its subdirectory, or else by its name. A label column overrides this."""
    if not files:
        raise HomeactError(
            f"{root} contains no tables, NumPy arrays, C3D, JSON or .skeleton files."
        )
    file_table = pd.DataFrame({"path": list(files), "file": list(files.values())})
    if any("/" in path for path in files):
        labels = file_table.merge(label_by_subdirectory(root, list(files.values())), how="left")
    else:
        stems = [file.stem.replace("_*", "").replace("*", "") for file in files.values()]
        labels = file_table.assign(label=stems if len(files) > 1 else "", start=np.nan, end=np.nan)
    return labels.drop(columns="file").fillna({"label": ""})
