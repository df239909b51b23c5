"""Conversion of a ParsedTable to Recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
import pandas as pd

from homeact.errors import HomeactError
from homeact.io.keypoints.pose_tracks import assign_track_ids
from homeact.io.keypoints.up_axis import check_not_inverted
from homeact.io.recording_npz import load_recording
from homeact.io.table.row_errors import RowErrors
from homeact.io.time_series.options import LayoutError, ReaderOptions
from homeact.io.time_series.reader import (
    ParsedTable,
    add_path_to_errors,
    read_channels,
    read_keypoints,
)
from homeact.io.time_series.repeated_timestamps import interpolate_repeated_timestamps
from homeact.io.time_series.segmentation import (
    DEFAULT_RATE_HZ,
    SequenceIndex,
    get_timestamps,
    has_timestamps,
    split_sequences,
)
from homeact.io.video.reader import is_image_file
from homeact.structures.feature_table import FeatureTable
from homeact.structures.recording import MAX_PEOPLE_PER_FRAME, Channels, People, Recording
from homeact.structures.skeleton import Skeleton

STORED_OPTION_KEYS = (
    "hz", "up", "image_size", "label", "rows", "axes", "third_value", "flat_order", "joint_order",
    "frame_files", "home", "person", "source", "ignore_columns",
)  # fmt: skip
"""The keys of `reading` in a bundle's manifest."""


def serialize_reader_options(data_config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the reader options that are set in `data_config` (the `data` group) as JSON values."""
    return {
        key: data_config[key]
        for key in STORED_OPTION_KEYS
        if data_config.get(key) not in (None, [])
    }


def read_recordings(
    path: Path,
    skeleton: Skeleton | None = None,
    channel_names: Sequence[str] = (),
    **reader_options: Any,
) -> Mapping[str, Recording]:
    """Read every recording in a file, ignoring its labels.

    Args:
        path: A keypoint or sensor file, a frame sequence, or a stored recording.
        skeleton: The skeleton that keypoints are mapped to. None infers it.
        channel_names: The sensor channels or precomputed features to read. If empty, the file is
            read as keypoints.
        **reader_options: Keyword arguments of `ReaderOptions`.

    Returns:
        The recordings, keyed by `path`, or by `path:line` if the file has several.
    """
    name = path.as_posix()
    if is_stored_recording(path):
        return {name: load_recording(path)}
    options, row_errors = ReaderOptions(**reader_options), RowErrors(path)
    if channel_names:
        table = read_channels(path, row_errors, channel_names, options)
    else:
        table = read_keypoints(path, row_errors, skeleton, options)
        has_depth = np.isfinite(table.values[..., 2]).any()
        if table.assumed_up_axis and not table.image_size and has_depth:
            check_not_inverted(str(path), table.assumed_up_axis, table.up_votes)
    if has_example_rows(table, options):
        row_errors.raise_if_errors()
        return FeatureTable(make_row_names(name, table.metadata), channel_names, table.values)
    table, sequences = index_sequences(name, table, options, row_errors)
    row_errors.raise_if_errors()
    recordings = {key: build_recording(table, sequence) for key, sequence in sequences.items()}
    if rate_hz := get_assumed_rate(table, options):
        warning = f"no timestamps, so it is read at {rate_hz:g} Hz. For another rate, add hz="
        warning = f"{table.warning}; {warning}".removeprefix("; ")
        return {key: replace(recording, warning=warning) for key, recording in recordings.items()}
    return recordings


def is_stored_recording(path: Path) -> bool:
    """Return whether `path` is a Recording in homeact's own `.npz` format."""
    if path.suffix != ".npz" or not is_zipfile(path):
        return False
    with ZipFile(path) as archive:
        return "header.npy" in archive.namelist()


def has_example_rows(table: ParsedTable, options: ReaderOptions) -> bool:
    """Return whether each row of `table` is an independent example and not a time step.

    `options.rows` decides if it is set. Otherwise channels without a time base are examples.
    """
    is_untimed = not (_has_time_base(table.metadata) or options.hz)
    return table.skeleton is None and (is_untimed if options.rows is None else options.rows)


def has_pose_rows(table: ParsedTable, options: ReaderOptions) -> bool:
    """Return whether each row of `table` is an independent pose and not a frame.

    `options.rows` decides if it is set. Otherwise rows whose `path` is an image are independent.
    """
    if table.skeleton is None or options.rows is not None:
        return table.skeleton is not None and bool(options.rows)
    names = set(table.metadata.get("path", ())) - {""}
    return bool(names) and all(is_image_file(Path(name)) for name in names)


def get_assumed_rate(table: ParsedTable, options: ReaderOptions) -> float | None:
    """Return the rate in Hz that `options` give `table`, or None if the file has its own times."""
    if table.rate_hz or has_timestamps(table.metadata) or len(table.metadata) < 2:
        return None
    return None if has_pose_rows(table, options) else options.hz or DEFAULT_RATE_HZ


def make_row_names(name: str, metadata: pd.DataFrame) -> list[str]:
    """Return `name:line` for each line number in the index of `metadata`."""
    return [f"{name}:{line}" for line in metadata.index.tolist()]


def drop_invalid_rows(table: ParsedTable, row_errors: RowErrors) -> tuple[ParsedTable, np.ndarray]:
    """Return `table` without the lines in `row_errors`, and the mask (rows,) of the valid rows."""
    is_valid = ~table.metadata.index.isin(list(row_errors.reasons))
    if not row_errors.reasons:
        return table, is_valid
    valid_table = replace(
        table,
        metadata=table.metadata[is_valid],
        values=table.values[is_valid],
        group_candidates=table.group_candidates[is_valid],
        exact_columns={index: column[is_valid] for index, column in table.exact_columns.items()},
    )
    return valid_table, is_valid


def index_sequences(
    name: str, table: ParsedTable, options: ReaderOptions, row_errors: RowErrors
) -> tuple[ParsedTable, dict[str, SequenceIndex]]:
    """Find the recordings in a parsed file.

    Args:
        name: The file's output name.
        table: The parsed file.
        options: Provides the sample rate of a file without timestamps.
        row_errors: The invalid rows so far. Rows with an invalid time are added.

    Returns:
        The valid rows of `table`, and the recordings in them. These are keyed by `name`, or by
        `name:line` with their first line if there are several.
    """
    if table.skeleton is None and not (_has_time_base(table.metadata) or options.hz):
        reason = (
            f"{row_errors.path} is read as a time series, but has no time column and no sample rate"
        )
        raise LayoutError(reason, "hz", ["RATE"])
    if has_pose_rows(table, options):
        table, _ = drop_invalid_rows(table, row_errors)
        names = make_row_names(name, table.metadata) if len(table.metadata) != 1 else [name]
        return table, {
            row_name: SequenceIndex(np.array([index]), np.zeros(1), 0.0, 0.0)
            for index, row_name in enumerate(names)
        }
    times = get_timestamps(table.metadata, table.rate_hz or options.hz, row_errors)
    table, is_valid = drop_invalid_rows(table, row_errors)
    if not is_valid.any():
        return table, {}
    with add_path_to_errors(row_errors.path):
        sequences = [
            interpolate_repeated_timestamps(table, sequence)
            for sequence in split_sequences(table.metadata, times[is_valid])
        ]
        _check_rows_per_timestamp(table, sequences)
    first_lines = [table.metadata.index[sequence.row_indices.min()] for sequence in sequences]
    names = [f"{name}:{line}" for line in first_lines] if len(sequences) > 1 else [name]
    return table, dict(zip(names, sequences, strict=True))


def build_recording(table: ParsedTable, sequence: SequenceIndex) -> Recording:
    """Build a Recording from the rows of `table` that `sequence` selects."""
    values = table.values[sequence.row_indices]
    if table.skeleton is None:
        channels = Channels(table.channel_names, sequence.times, values)
        return Recording(sequence.duration_seconds, channels=channels)
    if "track" in table.metadata:
        file_track_ids = np.asarray(table.metadata["track"].iloc[sequence.row_indices])
    else:
        file_track_ids = np.full(len(values), -1)
    people = _build_people(table.skeleton, sequence.times, file_track_ids, values)
    return Recording(sequence.duration_seconds, table.image_size, people, warning=table.warning)


def _has_time_base(metadata: pd.DataFrame) -> bool:
    return "frame" in metadata or has_timestamps(metadata)


def _check_rows_per_timestamp(table: ParsedTable, sequences: Sequence[SequenceIndex]) -> None:
    for sequence in sequences:
        row_count = np.unique(sequence.times, return_counts=True)[1].max()
        if table.skeleton is None and row_count > 1:
            raise HomeactError(
                f"{row_count} rows of one recording all have the same time. Correct the time "
                "column, or add data.rows=true if each row is an independent example"
            )
        if row_count > MAX_PEOPLE_PER_FRAME:
            raise HomeactError(
                f"one frame has {row_count} people, and the limit is {MAX_PEOPLE_PER_FRAME}"
            )


def _build_people(
    skeleton: Skeleton, times: np.ndarray, file_track_ids: np.ndarray, values: np.ndarray
) -> People:
    indices = np.flatnonzero(np.isfinite(values[..., 0]).any(axis=1))
    track_ids = assign_track_ids(times[indices], file_track_ids[indices], values[indices, :, :2])
    order = np.lexsort([track_ids, times[indices]])
    indices, track_ids = indices[order], track_ids[order]
    keypoints, confidence = values[indices, :, :3], values[indices, :, 3]
    # With several tracks, the bounding box area selects the primary one.
    corners = [function.reduce(keypoints[..., :2], axis=1) for function in (np.fmin, np.fmax)]
    boxes = np.hstack(corners) if track_ids.any() else np.full((len(indices), 4), np.nan, "f4")
    return People(
        skeleton, np.unique(times), times[indices], track_ids, boxes, keypoints, confidence
    )
