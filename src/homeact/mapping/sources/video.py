"""A video file as a frame source, with a fixed camera pose or a table of poses."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.errors import HomeactError
from homeact.io.table.parsing import parse_numbers, parse_seconds
from homeact.io.table.reader import read_table, require_columns
from homeact.io.table.row_errors import RowErrors
from homeact.io.video.reader import VideoReader, is_image_file, read_duration, read_frame_at
from homeact.mapping.geometry.calibration import IntrinsicsLoader
from homeact.mapping.geometry.camera import Camera
from homeact.mapping.geometry.camera_pose import CameraPoseProvider, convert_euler_to_quaternion
from homeact.mapping.geometry.tf_buffer import TransformLookupError
from homeact.mapping.sources.frames import (
    DroppedFrameCounter,
    DropReason,
    FrameSource,
    PosedFrame,
    compute_source_key,
    resolve_start_time,
)
from homeact.structures.recording import Recording, slice_recording

QUATERNION_COLUMNS = ("qx", "qy", "qz", "qw")
EULER_COLUMNS = ("roll", "pitch", "yaw")
COLUMN_ALIASES = {"tx": "x", "ty": "y", "tz": "z", "theta": "yaw"}
CAMERA_FRAME = "the camera"  # Lookup errors show this frame id.


def open_video(
    path: Path,
    poses_path: Path | None,
    pose_provider: CameraPoseProvider,
    load_user_intrinsics: IntrinsicsLoader,
    recorded: str | None,
) -> FrameSource:
    """Read a video's camera poses and validate its calibration.

    Args:
        path: The video file.
        poses_path: A table of camera or robot poses. Required unless the camera has a fixed pose.
        pose_provider: Receives the table's poses.
        load_user_intrinsics: Supplies the intrinsics.
        recorded: ISO 8601 start time; None uses the file's date.
    """
    if path.is_dir() or is_image_file(path):
        raise HomeactError(f"{path} is neither a bag nor a video.")
    if (poses_path is None) == (pose_provider.settings.pose is None):
        raise HomeactError(
            f"{path} requires the camera pose: set exactly one of poses=TABLE, "
            "'pose=[x,y,z,roll,pitch,yaw]' and 'floor_points=[[column,row,x,y],...]'."
        )
    height, width, _ = read_frame_at(path, 0).shape
    if (intrinsics := load_user_intrinsics((width, height))) is None:
        raise HomeactError(f"{path} requires a calibration. Set calibration=FILE or fov_degrees=.")
    duration_seconds = read_duration(path)
    if poses_path is not None:
        _read_poses(poses_path, pose_provider, duration_seconds)

    def attach_poses(
        frames: Iterable[tuple[float, np.ndarray | Recording]],
        start_seconds: float,
        dropped_frames: DroppedFrameCounter,
    ) -> Iterator[PosedFrame]:
        for timestamp, content in frames:
            if timestamp < start_seconds:
                continue
            try:
                pose = pose_provider.lookup_camera_pose(CAMERA_FRAME, timestamp)
            except TransformLookupError as error:
                dropped_frames.count_frame(DropReason.NO_POSE, error)
            else:
                size = content.image_size if isinstance(content, Recording) else None
                camera = Camera(intrinsics.scale_to(size or (width, height)), pose)
                yield PosedFrame(timestamp, content, camera)

    def read_frames(
        rate_hz: float, start_seconds: float, dropped_frames: DroppedFrameCounter
    ) -> Iterator[PosedFrame]:
        return attach_poses(VideoReader(path, rate_hz), start_seconds, dropped_frames)

    def replay_recording(
        recording: Recording, start_seconds: float, dropped_frames: DroppedFrameCounter
    ) -> Iterator[PosedFrame]:
        return attach_poses(_split_recording(recording), start_seconds, dropped_frames)

    return FrameSource(
        name=str(path),
        key=compute_source_key([path]),
        start_time=resolve_start_time(recorded, None, path, duration_seconds),
        duration_seconds=duration_seconds,
        read_frames=read_frames,
        files=[path] if poses_path is None else [path, poses_path],
        replay_recording=replay_recording,
    )


def _split_recording(recording: Recording) -> Iterator[tuple[float, Recording]]:
    """Yield each frame's timestamp, and the rows of all streams since the previous frame."""
    assert recording.people is not None
    start = -np.inf
    for timestamp in recording.people.sampled.tolist():
        yield timestamp, replace(slice_recording(recording, start, timestamp), seconds=timestamp)
        start = np.nextafter(timestamp, np.inf)


def _read_poses(path: Path, pose_provider: CameraPoseProvider, duration_seconds: float) -> None:
    """Add the table's rows to `pose_provider`: robot poses if it has a mount, else camera poses."""
    settings, row_errors = pose_provider.settings, RowErrors(path)
    table = _normalize_columns(read_table(path, row_errors))
    has_robot_poses = settings.mount is not None
    has_quaternions = any(name in table for name in QUATERNION_COLUMNS)
    if (timestamps := parse_seconds(table, "time", row_errors)) is None:
        raise HomeactError(f"{path} has no time column, in seconds from the video's start.")
    optional_columns = ("z", "roll", "pitch") if has_robot_poses else ("roll",)
    table = table.assign(**{name: 0.0 for name in optional_columns if name not in table})
    columns = ("x", "y", "z", *(QUATERNION_COLUMNS if has_quaternions else EULER_COLUMNS))
    degree_columns = [name for name in EULER_COLUMNS if f"{name}_deg" in table]
    table = table.assign(**{name: table[f"{name}_deg"] for name in degree_columns})
    require_columns(table, path, *columns)
    values = np.column_stack(
        [timestamps, *(parse_numbers(table[name], row_errors) for name in columns)]
    )
    incomplete_rows = table.index[np.isnan(values).any(axis=1)]
    row_errors.add(incomplete_rows.difference(list(row_errors.reasons)), "a value is missing")
    rotations = values[:, 4:]
    if has_quaternions:
        norms = np.linalg.norm(rotations, axis=1)
        row_errors.add(table.index[abs(norms - 1) > 0.05], "the quaternion's norm is not 1")
    row_errors.raise_if_errors()
    min_time, max_time = values[:, 0].min(), values[:, 0].max()
    if not (min_time <= duration_seconds and max_time >= 0):
        raise HomeactError(
            f"{path}: time must be seconds from the video's start, up to {duration_seconds:.1f}, "
            f"but ranges from {min_time:.1f} to {max_time:.1f}."
        )
    if not has_quaternions:
        radians = np.radians((rotations + 180) % 360 - 180)
        angles = np.where(np.isin(EULER_COLUMNS, degree_columns), radians, rotations)
        rotations = convert_euler_to_quaternion(angles, str(path))
        # Euler angles always describe a body frame. Quaternions may describe an optical frame.
        pose_provider.axes = "body"
    child_frame = settings.mount_frame if has_robot_poses else CAMERA_FRAME
    rows = np.column_stack([values[:, :4], rotations])
    for timestamp, *pose in rows[rows[:, 0].argsort(kind="stable")].tolist():
        pose_provider.tf_buffer.add_transform(settings.map_frame, child_frame, timestamp, pose)


def _normalize_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Resolve aliases and units: `x (m)` becomes `x`, and `yaw (degrees)` becomes `yaw_deg`."""
    names = table.columns.str.replace(r"_(m|rad|radians)$", "", regex=True)
    names = names.str.replace(r"_degrees$", "_deg", regex=True)
    aliases = {alias: name for alias, name in COLUMN_ALIASES.items() if name not in names}
    table = table.set_axis([aliases.get(name, name) for name in names], axis="columns")
    return table.loc[:, ~table.columns.duplicated()]
