"""Parsing of one keypoint or sensor file, in any supported format, into a ParsedTable."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from homeact.errors import HomeactError, format_suggestion
from homeact.io.keypoints import ultralytics
from homeact.io.keypoints.arrays import (
    ARRAY_SUFFIXES,
    parse_keypoint_array,
    read_array,
    read_frame_arrays,
)
from homeact.io.keypoints.c3d import read_c3d
from homeact.io.keypoints.joint_mapping import (
    find_unmatched_joints,
    has_normalized_coordinates,
    infer_skeleton,
    map_to_skeleton,
    name_human36m_joints,
    rotate_upright,
    select_up_axis,
)
from homeact.io.keypoints.ntu import read_ntu_skeleton
from homeact.io.keypoints.openpose import is_openpose_file, read_openpose
from homeact.io.keypoints.raw_keypoints import RawKeypoints, make_frame_metadata
from homeact.io.keypoints.table import parse_image_size, parse_keypoint_table
from homeact.io.keypoints.unnamed_values import parse_unnamed_values
from homeact.io.keypoints.up_axis import compute_up_votes
from homeact.io.table.columns import SYNONYMS, TEXT_COLUMNS, is_time_column, normalize_column_name
from homeact.io.table.group_columns import find_group_candidates
from homeact.io.table.parsing import is_numeric, parse_matrix, parse_numbers
from homeact.io.table.reader import TABLE_SUFFIXES, read_table
from homeact.io.table.row_errors import RowErrors
from homeact.io.time_series.frame_files import is_frame_sequence, list_frame_files
from homeact.io.time_series.options import SQUARE_IMAGE_SIZE, LayoutError, ReaderOptions
from homeact.structures.skeleton import Skeleton

TIME_SERIES_SUFFIXES = (*TABLE_SUFFIXES, *ARRAY_SUFFIXES, ".c3d", ".json", ".skeleton")
ROW_INDEX_COLUMNS = ("id", "index", "row", "no", "unnamed_0")
"""Columns that number the rows. As features, they would leak the row order to the model."""

RESERVED_COLUMNS = frozenset({*TEXT_COLUMNS, *SYNONYMS, "other_label"}).union(
    *(SYNONYMS[name] for name in ("label", "home", "person", "source"))
)
"""Names of metadata columns, which are no features by default."""

MAX_EXACT_FLOAT32 = 2**16
"""Above this, float32 cannot represent the step of a 100 Hz time base in seconds."""

_UNNAMED_CHANNEL = re.compile(r"value_(\d+)(?:_of_(\d+))?")


@dataclass(frozen=True)
class ParsedTable:
    """The rows of one file, before they are split into recordings.

    Attributes:
        metadata: Each row's time, label, groups and so on, indexed by line number.
        values: (rows, channels), or (rows, joints, 4) with x, y, z and confidence.
        group_candidates: The columns that may contain identifiers, indexed by line number.
        channel_names: The name of each channel. Empty for keypoints.
        skeleton: The skeleton of the keypoints. None for channels.
        rate_hz: The sample rate in the file's header, if any.
        image_size: (width, height) in pixels, if known.
        notes: Messages to report once per dataset.
        exact_columns: float64 copies (rows,) of the channels with large values, by channel index.
        assumed_up_axis: The inferred up axis, or None if the option `up` was set.
        up_votes: The result of `compute_up_votes`.
        warning: A message to attach to each recording of the file.
        is_unnamed: Whether the channels have no header.
    """

    metadata: pd.DataFrame
    values: np.ndarray
    group_candidates: pd.DataFrame
    channel_names: tuple[str, ...] = ()
    skeleton: Skeleton | None = None
    rate_hz: float | None = None
    image_size: tuple[int, int] | None = None
    notes: tuple[str, ...] = ()
    exact_columns: Mapping[int, np.ndarray] = field(default_factory=dict)
    assumed_up_axis: str | None = None
    up_votes: Mapping[str, float] = field(default_factory=dict)
    warning: str = ""
    is_unnamed: bool = False


def read_keypoints(
    path: Path, row_errors: RowErrors, skeleton: Skeleton | None, options: ReaderOptions
) -> ParsedTable:
    """Read keypoints, map them to a skeleton and rotate them so that -y points up.

    Args:
        path: A file or a frame sequence.
        row_errors: Receives the invalid rows.
        skeleton: The target skeleton. None infers it from the joint names or the joint count.
        options: The layout options.
    """
    with add_path_to_errors(path):
        joint_count = len(skeleton.joints) if skeleton else None
        keypoints = _read_raw_keypoints(path, row_errors, joint_count, options)
        if keypoints.points.size == 0:
            raise HomeactError("the file has no frames or no joints")
        if options.joint_order != "position":
            keypoints = name_human36m_joints(keypoints)
        skeleton = skeleton or infer_skeleton(keypoints)
        points, confidence = map_to_skeleton(keypoints, skeleton, options.joint_order)
        up_axis = options.up or select_up_axis(keypoints, points, skeleton)
        image_size = (
            (options.image_size[0], options.image_size[1])
            if options.image_size
            else parse_image_size(keypoints.metadata, row_errors)
        )
        notes, is_normalized = [], has_normalized_coordinates(points)
        if image_size and is_normalized:
            points *= np.array([*image_size, image_size[0]], np.float32)
        elif is_normalized and up_axis == "-y" and skeleton.name in ("mediapipe33", "coco17"):
            image_size = SQUARE_IMAGE_SIZE
            notes.append(
                "x and y are fractions of an image of unknown size, so the model only fits images "
                "of the same aspect ratio. For any other, add 'data.image_size=[WIDTH,HEIGHT]'"
            )
        # Depth estimated from one image is too noisy to show the body's direction.
        axis_count = 2 if image_size or np.isnan(points[..., 2]).all() else 3
        up_votes = {} if options.up else compute_up_votes(points[..., :axis_count], skeleton.joints)
        points = rotate_upright(points, up_axis)
    warning = ""
    if options.joint_order != "position" and (names := find_unmatched_joints(keypoints, skeleton)):
        warning = f"no columns match the joints {', '.join(names)}, so they are missing"
    return ParsedTable(
        keypoints.metadata,
        np.concatenate([points, confidence[..., None]], axis=-1),
        keypoints.metadata[find_group_candidates(keypoints.metadata, include_constant=True)],
        skeleton=skeleton,
        rate_hz=keypoints.rate_hz,
        image_size=image_size,
        notes=tuple(notes),
        assumed_up_axis=None if options.up else up_axis,
        up_votes=up_votes,
        warning=warning,
    )


def read_channels(
    path: Path, row_errors: RowErrors, channel_names: Sequence[str], options: ReaderOptions
) -> ParsedTable:
    """Read sensor channels or precomputed features.

    Args:
        path: A file or a frame sequence.
        row_errors: Receives the invalid rows.
        channel_names: The columns to read. If empty, these are all numeric columns that are not
            named as a time, a group or a row index.
        options: The layout options.
    """
    with add_path_to_errors(path):
        files, frame_indices = _list_files(path)
        if files[0].suffix.lower() in ARRAY_SUFFIXES:
            table = _read_array_table(files, frame_indices)
        else:
            table = _read_tables(files, None, row_errors, options, channel_names)
        candidates = [
            name for name in table if name not in RESERVED_COLUMNS and not is_time_column(name)
        ]
        numeric_columns = [
            name for name in candidates if name not in ROW_INDEX_COLUMNS and is_numeric(table[name])
        ]
        is_unnamed = all(name.startswith("column_") for name in numeric_columns)
        columns = _select_columns(table, numeric_columns, channel_names, is_unnamed)
        values = parse_matrix(table, columns, row_errors)
    unused_columns = [name for name in candidates if name not in columns]
    note = f"these columns are not used as measurements: {', '.join(unused_columns)}"
    default_names = [f"value_{n + 1}" for n in range(len(columns))] if is_unnamed else columns
    large_indices = np.flatnonzero(np.fmax.reduce(values, initial=0) > MAX_EXACT_FLOAT32).tolist()
    return ParsedTable(
        table.drop(columns=candidates),
        values,
        table[find_group_candidates(table, include_constant=True)],
        tuple(channel_names or default_names),
        notes=(note,) if unused_columns and not is_unnamed else (),
        exact_columns={
            index: parse_numbers(table[columns[index]], RowErrors(path)).to_numpy()
            for index in large_indices
        },
        is_unnamed=is_unnamed,
    )


@contextmanager
def add_path_to_errors(path: Path) -> Iterator[None]:
    """Re-raise a HomeactError or OSError of the block as `Cannot read {path}: ...`."""
    try:
        yield
    except LayoutError as error:
        reason = f"Cannot read {path}: {error.reason}"
        raise LayoutError(reason, error.option, error.values) from error
    except HomeactError as error:
        if str(path) in str(error):
            raise
        raise HomeactError(f"Cannot read {path}: {str(error).rstrip('.')}.") from error
    except OSError as error:
        raise HomeactError(f"Cannot read {path}: {error.strerror or error}.") from error


def _list_files(path: Path) -> tuple[list[Path], np.ndarray | None]:
    """Return a sequence's files and frame indices, or a single file and None."""
    if is_frame_sequence(path):
        return list_frame_files(path, TIME_SERIES_SUFFIXES)
    return [path], None


def _read_raw_keypoints(
    path: Path, row_errors: RowErrors, joint_count: int | None, options: ReaderOptions
) -> RawKeypoints:
    try:
        if ultralytics.is_frame_pattern(path):
            return ultralytics.read_frame_files(path)
        files, frame_indices = _list_files(path)
        suffix = files[0].suffix.lower()
        if suffix in TABLE_SUFFIXES:
            table = _read_tables(files, frame_indices, row_errors, options)
            return parse_keypoint_table(table, row_errors, joint_count, options)
        if suffix in ARRAY_SUFFIXES:
            if frame_indices is None:
                return parse_keypoint_array(read_array(path), joint_count, options)
            metadata = make_frame_metadata(frame_indices)
            return parse_unnamed_values(metadata, read_frame_arrays(files), joint_count, options)
        if suffix == ".c3d":
            return read_c3d(path)
        if suffix == ".skeleton":
            return read_ntu_skeleton(path)
        if is_openpose_file(files[0]):
            return read_openpose(files, [0] if frame_indices is None else frame_indices)
        if suffix == ".json":
            if frame_indices is None:
                return ultralytics.read_json(path)
            return ultralytics.read_json_files(files, frame_indices)
    except (ValueError, LookupError, TypeError, EOFError, BadZipFile, RuntimeError) as error:
        raise HomeactError(f"the file is corrupt, or contains no keypoints ({error})") from error
    raise HomeactError(f"the suffix is none of {', '.join(TIME_SERIES_SUFFIXES)}")


def _read_tables(
    files: Sequence[Path],
    frame_indices: np.ndarray | None,
    row_errors: RowErrors,
    options: ReaderOptions,
    channel_names: Sequence[str] = (),
) -> pd.DataFrame:
    """Read one table, or concatenate a sequence's tables with `frame_indices` as `frame`."""
    if len(files) == 1:
        return _read_labeled_table(files[0], row_errors, options, channel_names)
    frame_tables = []
    for file in files:
        frame_errors = RowErrors(file)
        frame_tables.append(_read_labeled_table(file, frame_errors, options, channel_names))
        frame_errors.raise_if_errors()
    table = pd.concat(frame_tables, ignore_index=True)
    if frame_indices is not None:
        table = table.assign(frame=np.repeat(frame_indices, list(map(len, frame_tables))))
    return table.set_axis(range(1, len(table) + 1))


def _read_labeled_table(
    path: Path, row_errors: RowErrors, options: ReaderOptions, channel_names: Sequence[str]
) -> pd.DataFrame:
    """Read a table. Without a header, a non-numeric last or first column is the label."""
    group_columns = options.group_columns
    # A requested channel such as `elapsed` or `actor` must not be renamed to `time` or `person`.
    verbatim_names = {normalize_column_name(name) for name in channel_names}
    table = read_table(
        path,
        row_errors,
        label=options.label,
        group_columns=group_columns,
        verbatim_names=verbatim_names,
    )
    if "label" not in table and "column_1" in table:
        text_columns = [name for name in table.columns[[0, -1]] if not is_numeric(table[name])]
        if text_columns:
            row_errors.reasons.clear()
            return read_table(path, row_errors, label=text_columns[-1], group_columns=group_columns)
    return table


def _read_array_table(files: Sequence[Path], frame_indices: np.ndarray | None) -> pd.DataFrame:
    try:
        values = read_array(files[0]) if frame_indices is None else read_frame_arrays(files)
    except (EOFError, BadZipFile) as error:
        raise HomeactError("the file is corrupt") from error
    if values.ndim != 2:
        raise HomeactError(f"the shape is {values.shape}, not (rows, channels)")
    columns = [f"column_{index + 1}" for index in range(values.shape[1])]
    return pd.DataFrame(values, range(1, len(values) + 1), columns)


def _select_columns(
    table: pd.DataFrame, numeric_columns: list[str], channel_names: Sequence[str], is_unnamed: bool
) -> Sequence[str]:
    """Return the column of each of `channel_names`, or `numeric_columns` if there are none."""
    columns = [name if name in table else normalize_column_name(name) for name in channel_names]
    if columns and all(name in table and name not in TEXT_COLUMNS for name in columns):
        return columns
    if not numeric_columns:
        raise HomeactError("the table has no numeric measurement column")
    if not channel_names or (is_unnamed and len(numeric_columns) == len(channel_names)):
        return numeric_columns
    # `value_2_of_5` is the second column of a headerless file from which some were excluded.
    matches = [match for name in channel_names if (match := _UNNAMED_CHANNEL.fullmatch(name))]
    if is_unnamed and matches and all(match[2] == str(len(numeric_columns)) for match in matches):
        return [numeric_columns[int(match[1]) - 1] for match in matches]
    missing_names = [name for name in columns if name not in numeric_columns]
    suggestion = format_suggestion(missing_names[0], numeric_columns[:20])
    raise HomeactError(
        f"the table lacks {len(missing_names)} of the channels, such as {missing_names[0]}. "
        f"{suggestion}"
    )
