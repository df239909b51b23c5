"""Reader of keypoint tables, with columns such as `x0,y0,z0`, `X1` or `left_wrist_x`."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
import pandas as pd

from homeact.errors import HomeactError
from homeact.io.keypoints.raw_keypoints import RawKeypoints
from homeact.io.keypoints.ultralytics import VALUE_COUNT_BY_ROW_WIDTH, parse_text_rows
from homeact.io.keypoints.unnamed_values import parse_unnamed_values
from homeact.io.table.parsing import parse_matrix
from homeact.io.table.row_errors import RowErrors
from homeact.io.time_series.options import ReaderOptions

_COMPONENT_NAMES = "x|y|z|v|c|vis|visibility|visible|conf|confidence|score|likelihood"
_JOINT_FIRST_COLUMN = re.compile(rf"(?P<joint>.+?)(?:_|(?<=\d))(?P<component>{_COMPONENT_NAMES})")
_COMPONENT_FIRST_COLUMN = re.compile(rf"(?P<component>{_COMPONENT_NAMES})(?:_|(?=\d))(?P<joint>.+)")
_NUMBERED_NAME = re.compile(r"(\D*)(\d+)")
_NON_JOINT_NAME = re.compile(r"box|cent[er]{2}")
MIN_JOINT_COUNT = 3
IMAGE_SIZE_COLUMNS = ("image_width", "image_height")


def find_joint_columns(columns: Iterable[str]) -> dict[str, dict[str, str]]:
    """Group the normalized column names `columns` by joint.

    Returns:
        For each joint name, its column names by component: `x`, `y`, `z`, and `c` for confidence.
        Empty if there are fewer than `MIN_JOINT_COUNT` joints.
    """
    joints: dict[str, dict[str, str]] = defaultdict(dict)
    for column in columns:
        if match := _JOINT_FIRST_COLUMN.fullmatch(column) or _COMPONENT_FIRST_COLUMN.fullmatch(
            column
        ):
            component = match["component"] if match["component"] in ("x", "y", "z") else "c"
            joints[match["joint"]].setdefault(component, column)
    names = [
        name
        for name, components in joints.items()
        if {"x", "y"} <= components.keys() and not _NON_JOINT_NAME.search(name)
    ]
    # If two naming schemes are mixed, the rarer one is no joint: for example, a box's x1 and y1.
    prefixes = {
        name: (match[1] if (match := _NUMBERED_NAME.fullmatch(name)) else None) for name in names
    }
    prefix, prefix_count = (Counter(prefixes.values()).most_common(1) or [(None, 0)])[0]
    if prefix is not None and prefix_count > len(names) / 2:
        numbered_names = [name for name in names if prefixes[name] == prefix]
        names = sorted(numbered_names, key=lambda name: int(name.removeprefix(prefix)))
    else:
        names = [name for name in names if not name.isdecimal()]
    return {name: joints[name] for name in names} if len(names) >= MIN_JOINT_COUNT else {}


def parse_keypoint_table(
    table: pd.DataFrame, row_errors: RowErrors, joint_count: int | None, options: ReaderOptions
) -> RawKeypoints:
    """Extract the keypoints of a table that has one row per person and frame.

    Args:
        table: A table from `read_table`.
        row_errors: Receives the rows that have invalid cells.
        joint_count: The expected number of joints, if known. Used only for unnamed columns.
        options: The layout options. Used only for unnamed columns.
    """
    if joint_columns := find_joint_columns(table.columns):
        return _parse_named_columns(table, joint_columns, row_errors)
    columns = [name for name in table if re.fullmatch(r"(column_)?\d+", name)]
    if not columns:
        raise HomeactError(
            "the table has no keypoint columns, such as x0,y0,z0 or nose_x,nose_y. For other "
            "measurements, use data=table"
        )
    metadata, values = table.drop(columns=columns), parse_matrix(table, columns, row_errors)
    if len(columns) in VALUE_COUNT_BY_ROW_WIDTH and joint_count in (None, 17):
        return parse_text_rows(metadata, values)
    return parse_unnamed_values(metadata, values, joint_count, options)


def parse_image_size(metadata: pd.DataFrame, row_errors: RowErrors) -> tuple[int, int] | None:
    """Return (width, height) in pixels from `IMAGE_SIZE_COLUMNS`, or None if it is not stated.

    Args:
        metadata: The non-keypoint columns. Only the first row is used.
        row_errors: Receives that row if a cell is invalid.
    """
    if metadata.empty or not set(IMAGE_SIZE_COLUMNS) <= set(metadata):
        return None
    width, height = parse_matrix(metadata.head(1), IMAGE_SIZE_COLUMNS, row_errors)[0]
    return (int(width), int(height)) if width >= 1 and height >= 1 else None


def _parse_named_columns(
    table: pd.DataFrame, joint_columns: dict[str, dict[str, str]], row_errors: RowErrors
) -> RawKeypoints:
    def parse_component(component: str, fill_value: float) -> np.ndarray:
        values = np.full((len(table), len(joint_columns)), fill_value, np.float32)
        is_present = [component in columns for columns in joint_columns.values()]
        names = [columns[component] for columns in joint_columns.values() if component in columns]
        values[:, is_present] = parse_matrix(table, names, row_errors)
        return values

    used_columns = [name for columns in joint_columns.values() for name in columns.values()]
    is_numbered = all(_NUMBERED_NAME.fullmatch(name) for name in joint_columns)
    has_single_prefix = len({name.rstrip("0123456789") for name in joint_columns}) == 1
    return RawKeypoints(
        table.drop(columns=used_columns),
        np.stack([parse_component(axis, fill_value=np.nan) for axis in "xyz"], axis=-1),
        parse_component("c", fill_value=1).clip(0, 1),
        joint_names=() if is_numbered and has_single_prefix else tuple(joint_columns),
    )
