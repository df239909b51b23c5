"""Interpretation of keypoint values that have no column names."""

import numpy as np
import pandas as pd

from homeact.errors import HomeactError
from homeact.io.keypoints.flat_order import reshape_flat_rows
from homeact.io.keypoints.raw_keypoints import RawKeypoints
from homeact.io.time_series.options import LayoutError, ReaderOptions

DEFAULT_JOINT_COUNTS = (33, 17)
"""The joint counts of MediaPipe and COCO, which are tried for a flat row without a skeleton."""

HOLISTIC_WIDTHS = (1662, 258)
"""MediaPipe Holistic's flat rows: 33 pose landmarks of 4 values, the face if any, and the hands."""

MIN_PIXEL_COORDINATE = 20.0
MAX_SCORE = 1.5  # heatmap peaks can exceed 1
MAX_AMBIGUOUS_THIRD_VALUE = 10.0  # beside pixels, this is a depth in meters or an unbounded score


def parse_unnamed_values(
    metadata: pd.DataFrame, values: np.ndarray, joint_count: int | None, options: ReaderOptions
) -> RawKeypoints:
    """Split unnamed values into coordinates and confidence.

    Args:
        metadata: Each row's other columns.
        values: (rows, joints, 2 to 4), or flat rows (rows, joints × 2 to 4).
        joint_count: The number of joints in a flat row, if known.
        options: The layout options. Those that are None are inferred from `values`.

    Raises:
        LayoutError: If the layout is ambiguous.
    """
    if values.ndim == 2:
        values = _unflatten_rows(values, joint_count, options.flat_order)
    points = np.full((*values.shape[:2], 3), np.nan, np.float32)
    points[..., :2] = values[..., :2]
    if values.shape[2] == 2:
        return RawKeypoints(metadata, points)
    if values.shape[2] == 3:
        # 2D poses are often padded with a zero, which is neither a depth nor a confidence.
        if options.third_value is None and not np.nan_to_num(values[..., 2]).any():
            return RawKeypoints(metadata, points)
        if (options.third_value or _infer_third_value(values)) == "confidence":
            return RawKeypoints(metadata, points, values[..., 2].clip(0, 1))
    points[..., 2] = values[..., 2]
    confidence = values[..., 3].clip(0, 1) if values.shape[2] == 4 else None
    return RawKeypoints(metadata, points, confidence)


def _unflatten_rows(
    values: np.ndarray, joint_count: int | None, flat_order: str | None
) -> np.ndarray:
    if values.shape[1] in HOLISTIC_WIDTHS and joint_count in (None, 33):
        poses = values[:, : 33 * 4].reshape(len(values), 33, 4)
        if ((poses[..., 3] < 0) | (poses[..., 3] > 1)).any():
            raise HomeactError(
                f"a row has MediaPipe Holistic's {values.shape[1]} values, but the first 132 are "
                "not the pose's x, y, z and visibility. Save the pose first"
            )
        return poses
    width = values.shape[1]
    candidates = [joint_count] if joint_count else DEFAULT_JOINT_COUNTS
    matching_counts = [count for count in candidates if width in (2 * count, 3 * count, 4 * count)]
    if not matching_counts:
        raise HomeactError(
            f"a row has {width} values, which is not 2 to 4 for each joint of a known skeleton. "
            "Name the columns x0,y0,z0,x1,... or set data.skeleton="
        )
    return reshape_flat_rows(values, matching_counts[0], flat_order)


def _infer_third_value(values: np.ndarray) -> str:
    third_values = np.nan_to_num(values[..., 2])
    minimum, maximum = third_values.min(), third_values.max()
    if minimum < 0:
        return "depth"
    max_coordinate = np.abs(np.nan_to_num(values[..., :2])).max()
    is_pixel_scale = max_coordinate > MIN_PIXEL_COORDINATE
    # COCO's visibility flag is 0, 1 or 2.
    is_score = ((third_values <= 1) | (third_values == 2)).all()
    if is_pixel_scale and (is_score or maximum <= MAX_SCORE):
        return "confidence"
    if is_score and values.shape[1] == 17:
        return "confidence"
    if is_score or (is_pixel_scale and maximum <= MAX_AMBIGUOUS_THIRD_VALUE):
        raise LayoutError(
            f"each joint's third value is from {minimum:.2g} to {maximum:.2g}, with x and y up to "
            f"{max_coordinate:.3g}, so it could be a confidence or a depth",
            "third_value",
            ["confidence", "depth"],
        )
    return "depth"
