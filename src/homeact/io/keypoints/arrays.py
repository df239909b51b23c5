"""Reader of keypoints in NumPy's `.npy` and `.npz` files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from homeact.errors import HomeactError
from homeact.io.keypoints.raw_keypoints import (
    RawKeypoints,
    compute_pose_distances,
    make_frame_metadata,
)
from homeact.io.keypoints.unnamed_values import parse_unnamed_values
from homeact.io.limits import MAX_DATA_MB, check_file_size
from homeact.io.time_series.options import AXIS_NAMES, LayoutError, ReaderOptions

ARRAY_SUFFIXES = (".npy", ".npz")
KEYPOINT_ARRAY_NAMES = ("keypoints", "landmarks", "poses", "skeleton")
COMMON_JOINT_COUNTS = (15, 17, 18, 20, 25, 26, 33, 133)
MAX_INFERRED_PEOPLE = 10
MAX_FRAME_STEP = 0.5  # in pose sizes: poses further apart are different people
MIN_STEP_RATIO = 2.0
SAMPLE_LENGTH = 200


def read_array(path: Path) -> np.ndarray:
    """Read a float32 array, with NaN in place of infinite values.

    Args:
        path: A `.npy` file, or a `.npz` file with one array or one of `KEYPOINT_ARRAY_NAMES`.
    """
    check_file_size(path, MAX_DATA_MB)
    try:
        stored = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(stored, np.lib.npyio.NpzFile):
            with stored as archive:
                names = [name for name in KEYPOINT_ARRAY_NAMES if name in archive] or archive.files
                if len(names) != 1:
                    raise HomeactError(
                        f"the archive has the arrays {', '.join(names)}. Name exactly one of them "
                        "keypoints"
                    )
                stored = archive[names[0]]
        values = np.array(stored, np.float32)
    except ValueError as error:
        raise HomeactError(
            "the file is truncated, or contains Python objects instead of numbers"
        ) from error
    return np.where(np.isinf(values), np.nan, values)


def read_frame_arrays(files: Sequence[Path]) -> np.ndarray:
    """Stack `files` of one frame each into (frames, values) or (frames, joints, values)."""
    arrays = []
    for file in files:
        try:
            arrays.append(read_array(file).squeeze())
        except HomeactError as error:
            raise HomeactError(f"in {file.name}, {error}") from error
    frame_shape = next((array.shape for array in arrays if array.size), (0,))
    for file, array in zip(files, arrays, strict=True):
        if array.size and (array.shape != frame_shape or array.ndim not in (1, 2)):
            raise HomeactError(
                f"{file.name} has the shape {array.shape}, but a frame has {frame_shape}. If the "
                "files are separate items, add data.frame_files=false"
            )
    # An empty array is a frame without a detection.
    missing_frame = np.full(frame_shape, np.nan, np.float32)
    return np.stack([array if array.size else missing_frame for array in arrays])


def parse_keypoint_array(
    values: np.ndarray, joint_count: int | None, options: ReaderOptions
) -> RawKeypoints:
    """Convert an array to one row per person and frame.

    Args:
        values: An array in the order `options.axes`. Without that option, the supported layouts
            are (frames, joints, 2 to 4), the same with a people axis before or after the frames,
            a single frame, and one flat row per frame.
        joint_count: The expected number of joints, if known.
        options: The layout options.

    Raises:
        LayoutError: If the layout is ambiguous.
    """
    if options.axes is None and values.ndim in (1, 2) and values.shape[-1] > 4:
        values = np.atleast_2d(values)
        metadata = make_frame_metadata(np.arange(len(values)))
        return parse_unnamed_values(metadata, values, joint_count, options)
    axes = list(options.axes or _infer_axes(values))
    if len(axes) != values.ndim or not 2 <= values.shape[axes.index("values")] <= 4:
        raise HomeactError(
            f"the shape {values.shape} does not match the axes [{','.join(axes)}] with 2 to 4 "
            "values per joint"
        )
    missing_axes = [axis for axis in AXIS_NAMES if axis not in axes]
    values = values.reshape(*values.shape, *[1] * len(missing_axes))
    values = values.transpose([[*axes, *missing_axes].index(axis) for axis in AXIS_NAMES])
    frame_count, people_count = values.shape[:2]
    metadata = make_frame_metadata(np.repeat(np.arange(frame_count), people_count))
    if "people" in axes:
        metadata["track"] = np.tile(np.arange(people_count), frame_count)
    values = values.reshape(len(metadata), *values.shape[2:])
    return parse_unnamed_values(metadata, values, joint_count, options)


def _infer_axes(values: np.ndarray) -> tuple[str, ...]:
    if values.ndim not in (2, 3, 4) or not 2 <= values.shape[-1] <= 4:
        raise HomeactError(
            f"the shape is {values.shape}, not (frames, joints, 2 to 4 values). For another axis "
            "order, add a setting such as 'data.axes=[values,frames,joints,people]'"
        )
    if values.ndim == 2:
        return ("joints", "values")
    points = values[:SAMPLE_LENGTH, :SAMPLE_LENGTH, ..., :2]
    points = np.where((points == 0).all(axis=-1, keepdims=True), np.nan, points)
    candidates: list[tuple[str, ...]]
    if values.ndim == 3:
        candidates = [("frames", "joints", "values"), ("joints", "frames", "values")]
        index = None if _may_be_joints_first(points, values.shape) else 0
    else:
        candidates = [AXIS_NAMES, ("people", "frames", "joints", "values")]
        index = _find_frame_axis(points, values.shape)
    if index is None:
        reason = f"the frame axis of the shape {values.shape} cannot be inferred from the values"
        raise LayoutError(reason, "axes", [f"[{','.join(axes)}]" for axes in candidates])
    return candidates[index]


def _may_be_joints_first(points: np.ndarray, shape: tuple[int, ...]) -> bool:
    """Return whether axis 0 has a common joint count and axis 1 changes more smoothly."""
    if shape[0] not in COMMON_JOINT_COUNTS:
        return False
    first_step, second_step = (
        _compute_median(np.abs(np.diff(points, axis=axis))) for axis in (0, 1)
    )
    return first_step > MIN_STEP_RATIO * second_step


def _find_frame_axis(points: np.ndarray, shape: tuple[int, ...]) -> int | None:
    """Return 0 or 1 by axis length and pose continuity, or None if they conflict or both fail."""
    if shape[1] == 1 or not points.size:
        return 0
    steps = [
        _compute_median(compute_pose_distances(poses[1:], poses[:-1]))
        for poses in (points, points.swapaxes(0, 1))
    ]
    candidates = set()
    for axis, other_axis in ((0, 1), (1, 0)):
        is_longer = shape[axis] > MAX_INFERRED_PEOPLE >= shape[other_axis]
        if is_longer and not steps[axis] > MAX_FRAME_STEP:
            candidates.add(axis)
        if MIN_STEP_RATIO * steps[axis] < steps[other_axis]:
            candidates.add(axis)
        if shape[axis] == 1 and shape[other_axis] <= MAX_INFERRED_PEOPLE:
            candidates |= {axis} if steps[other_axis] > MAX_FRAME_STEP else set()
        elif np.isnan(steps[other_axis]) and steps[axis] <= MAX_FRAME_STEP:
            candidates.add(axis)  # the other people are padding
    return candidates.pop() if len(candidates) == 1 else None


def _compute_median(values: np.ndarray) -> float:
    finite_values = values[np.isfinite(values)]
    return float(np.median(finite_values)) if len(finite_values) else np.nan
