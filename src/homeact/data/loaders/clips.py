"""Loader of `data=clips`: labeled videos and images, and recordings that `record` stored."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from homeact.data.dataset import DataIssue, Dataset, IssueKind
from homeact.data.labels.annotations import find_video_label_files
from homeact.data.labels.overlaps import find_unlabeled_spans, resolve_overlaps
from homeact.data.labels.path_resolver import PathResolver
from homeact.data.labels.sources import (
    load_labeled_files,
    make_empty_dataset_error,
    require_existing_path,
)
from homeact.errors import HomeactError
from homeact.io.discovery import find_media
from homeact.io.recording_npz import load_recording
from homeact.io.table.group_columns import GroupColumns
from homeact.io.video.reader import read_duration


def load_clips(
    root: str | Path,
    videos: str | Path | None = None,
    overlaps: str = "keep",
    background: str | None = None,
    tier: str | None = None,
    fps: float | None = None,
    skip_bad_rows: bool = False,
    home: str | None = None,
    person: str | None = None,
    source: str | None = None,
    ignore_columns: Sequence[str] = (),
) -> Dataset:
    """Load the labels of videos and images. Perception extracts their recordings later.

    Args:
        root: A label file, a directory that contains one, or a directory with one subdirectory
            per label.
        videos: The directory of the media files, if it is not that of the label file.
        overlaps: How time with several labels is resolved: `shortest`, `drop` or `keep`.
        background: The label for unlabeled time. None skips that time.
        tier: The ELAN tier, CVAT attribute or Label Studio control that has the labels.
        fps: The frame rate of a Label Studio project.
        skip_bad_rows: Whether invalid rows are reported and skipped instead of raising an error.
        home: The name of the column that identifies the home.
        person: The name of the column that identifies the person.
        source: The name of the column that identifies the session or source video.
        ignore_columns: The names of columns whose values repeat but are not groups.
    """
    if fps is not None and not (isinstance(fps, int | float) and fps > 0):
        raise HomeactError(f"data.fps must be a number above 0, not {fps}.")
    root = require_existing_path(root)
    label_files = find_video_label_files(root) if root.is_dir() else [root]
    media_directory = root if root.is_dir() else root.parent
    if videos and label_files:
        media_directory = require_existing_path(videos)
    labeled_files = load_labeled_files(
        root,
        label_files,
        PathResolver(media_directory, find_media),
        skip_bad_rows,
        None if tier is None else str(tier),
        fps,
        GroupColumns(home, person, source, ignore_columns),
    )
    items, overlap_issues = resolve_overlaps(labeled_files.items, overlaps)
    recordings, issues = {}, labeled_files.issues + overlap_issues
    if items.empty:
        raise make_empty_dataset_error(f"{root} has no labeled items.", issues)
    files = {path: labeled_files.files[path] for path in items["path"].unique()}
    media = {path: file for path, file in files.items() if file.suffix != ".npz"}
    for path in sorted(files.keys() - media.keys()):
        try:
            recordings[path] = load_recording(files[path])
        except HomeactError as error:
            issues.append(DataIssue(path, str(error), IssueKind.UNREADABLE))
    if background is not None:
        durations = {path: _read_duration_or_zero(file) for path, file in media.items()}
        background_spans = find_unlabeled_spans(labeled_files.items, str(background), durations)
        items = pd.concat([items, background_spans], ignore_index=True)
    return Dataset("clips", items, recordings, media, tuple(issues))


def _read_duration_or_zero(file: Path) -> float:
    try:
        return read_duration(file)
    except HomeactError:  # Perception reports the files that it cannot read.
        return 0.0
