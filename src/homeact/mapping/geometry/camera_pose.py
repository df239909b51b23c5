"""Camera poses in the map frame, from tf, a pose topic or a fixed pose."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from homeact.errors import HomeactError, format_suggestion
from homeact.io.ros.bag import get_frame_id, get_stamp
from homeact.mapping.geometry.tf_buffer import (
    TfBuffer,
    TransformHistory,
    TransformLookupError,
    make_pose_matrix,
)

POSE_TYPES = ("PoseStamped", "PoseWithCovarianceStamped", "Odometry")
DEFAULT_ROBOT_FRAME = "base_link"
AMCL_ROBOT_FRAME = "base_footprint"
AXES_CONVENTIONS = ("auto", "optical", "body")
# The pose of an optical frame (x right, y down, z forward) in a body frame (x forward, z up).
OPTICAL_IN_BODY = make_pose_matrix([0, 0, 0, -0.5, 0.5, -0.5, 0.5])
MAX_EULER_ANGLES = np.array([np.pi, np.pi / 2, 2 * np.pi]) + 0.01
# Twice the motion after which Nav2's AMCL publishes again (`update_min_d`, `update_min_a`).
MAX_PARKED_METERS = 0.5
MAX_PARKED_RADIANS = 0.4


@dataclass(frozen=True)
class CameraPoseSettings:
    """How the camera pose is obtained.

    Attributes:
        pose: A fixed camera in the map frame: x, y, z, roll, pitch, yaw in meters and radians,
            with body axes.
        mount: The camera in `robot_frame`, in the same form. Excludes `pose`.
        map_frame: The frame id of the map.
        robot_frame: The frame id that robot poses and `mount` refer to. None means `base_link`,
            except for AMCL's poses, which refer to `base_footprint` if tf has that frame.
        axes: The convention of the images' frame: `optical`, `body` or `auto`.
        max_gap_seconds: The longest gap across which transforms are interpolated.
    """

    pose: Sequence[float] | None = None
    mount: Sequence[float] | None = None
    map_frame: str = "map"
    robot_frame: str | None = None
    axes: str = "auto"
    max_gap_seconds: float = 2.0

    def __post_init__(self) -> None:
        if self.axes not in AXES_CONVENTIONS:
            hint = format_suggestion(self.axes, AXES_CONVENTIONS)
            raise HomeactError(f"axes={self.axes} is invalid. {hint}")
        if not (isinstance(self.max_gap_seconds, int | float) and self.max_gap_seconds > 0):
            raise HomeactError(
                f"max_gap_seconds={self.max_gap_seconds} must be a number greater than 0."
            )
        if self.pose is not None and self.mount is not None:
            raise HomeactError("Set pose= for a fixed camera or mount= for a robot's, not both.")

    @property
    def mount_frame(self) -> str:
        """The frame id that `mount` refers to."""
        return self.robot_frame or DEFAULT_ROBOT_FRAME


class RobotPoseHistory(TransformHistory):
    """The poses of a pose topic. `child` is "" if the messages do not name the robot's frame.

    Attributes:
        is_latched: Whether the publisher sends another pose only once the robot has moved.
    """

    def __init__(self, parent: str, child: str) -> None:
        super().__init__(parent, child)
        self.is_latched = False
        # The stamp of a pose, the odometry frame, and the pose of that frame that follows.
        self._odometry_anchor: tuple[float, str, np.ndarray] | None = None

    def lookup_pose(
        self, buffer: TfBuffer, robot_frame: str, stamp: float, current_stamp: float
    ) -> np.ndarray:
        """Return the robot's (4, 4) pose in `parent`.

        In a gap, odometry propagates the last pose. Without odometry, a latched pose stays valid.

        Args:
            buffer: The transforms, which may include odometry.
            robot_frame: The frame id that the poses describe.
            stamp: Time in seconds.
            current_stamp: The time in seconds up to which poses have arrived.

        Raises:
            TransformLookupError: If the pose is unknown at `stamp`.
        """
        try:
            return self.interpolate_pose(stamp, buffer.max_gap_seconds)
        except TransformLookupError:
            last_stamp = self.get_latest_stamp(stamp)
        if last_stamp is not None:
            last_pose = self.interpolate_pose(last_stamp, buffer.max_gap_seconds)
            if chain := next(
                filter(buffer.list_dynamic_links, buffer.list_chains(robot_frame)), []
            ):
                anchor = self._compute_odometry_anchor(buffer, chain, last_stamp, last_pose)
                return anchor @ buffer.lookup_transform(chain[-1], robot_frame, stamp)
            # Within `max_gap_seconds`, a pose to interpolate towards may still arrive.
            is_gap_final = current_stamp - last_stamp > buffer.max_gap_seconds
            if self.is_latched and is_gap_final and self._is_parked(last_pose, stamp):
                return last_pose
        raise TransformLookupError(
            f"the pose topic has no pose of {robot_frame} in {self.parent} at {stamp:.1f} s"
        )

    def prune_after(self, stamp: float) -> None:
        """Discard the poses after `stamp` seconds, and their link to odometry."""
        super().prune_after(stamp)
        self._odometry_anchor = None

    def _compute_odometry_anchor(
        self, buffer: TfBuffer, chain: list[str], pose_stamp: float, pose: np.ndarray
    ) -> np.ndarray:
        """Return the pose of the root of `chain`, given the `pose` of its first frame."""
        if self._odometry_anchor is None or self._odometry_anchor[:2] != (pose_stamp, chain[-1]):
            stamp = pose_stamp
            # A latched pose can predate the odometry. Had the robot moved since, it would be newer.
            for link in buffer.list_dynamic_links(chain) if self.is_latched else ():
                if link.get_latest_stamp(stamp) is None:
                    stamp = link.get_next_stamp(stamp) or stamp
            odometry_in_robot = buffer.lookup_transform(chain[0], chain[-1], stamp)
            self._odometry_anchor = pose_stamp, chain[-1], pose @ odometry_in_robot
        return self._odometry_anchor[2]

    def _is_parked(self, last_pose: np.ndarray, stamp: float) -> bool:
        """A distant next pose shows that poses were lost, or that the robot was relocalized."""
        if (next_stamp := self.get_next_stamp(stamp)) is None:
            return True
        motion = np.linalg.inv(last_pose) @ self.interpolate_pose(next_stamp, 0)
        return bool(
            np.linalg.norm(motion[:3, 3]) <= MAX_PARKED_METERS
            and Rotation.from_matrix(motion[:3, :3]).magnitude() <= MAX_PARKED_RADIANS
        )


class CameraPoseProvider:
    """Collects transforms and robot poses, and looks up the camera's pose in the map frame.

    Attributes:
        settings: The user's settings.
        tf_buffer: The transforms.
        robot_poses: The poses from a pose topic, if any have arrived.
        prefer_pose_topic: Whether `robot_poses` are used even if tf connects to the map frame.
        current_stamp: The time in seconds up to which messages have arrived; infinite offline.
        axes: The axes convention in effect. A source that knows it may replace the setting.
    """

    def __init__(self, settings: CameraPoseSettings) -> None:
        self.settings = settings
        self.tf_buffer = TfBuffer(settings.max_gap_seconds)
        self.robot_poses: RobotPoseHistory | None = None
        self.prefer_pose_topic = False
        self.current_stamp = np.inf
        self.axes = settings.axes
        self._fixed_pose = _parse_optical_pose("pose", settings.pose)
        self._mount = _parse_optical_pose("mount", settings.mount)
        self._is_amcl = False

    def add_transforms(self, message: Any, static: bool) -> None:
        """Add the transforms of the `TFMessage` `message`; `static` ones are always valid."""
        for stamped in message.transforms:
            values = _flatten_pose(stamped.transform.translation, stamped.transform.rotation)
            parent, child = get_frame_id(stamped), stamped.child_frame_id.lstrip("/")
            self.tf_buffer.add_transform(parent, child, get_stamp(stamped), values, static)

    def add_pose(self, message: Any, is_amcl: bool = False, is_latched: bool = False) -> None:
        """Add a robot pose.

        Args:
            message: A message of one of the POSE_TYPES.
            is_amcl: Whether AMCL published it, which implies `is_latched`.
            is_latched: Whether the publisher sends another pose only once the robot has moved.
        """
        pose = getattr(message.pose, "pose", message.pose)
        child = getattr(message, "child_frame_id", "").lstrip("/")
        self.robot_poses = self.robot_poses or RobotPoseHistory(get_frame_id(message), child)
        self.robot_poses.is_latched |= is_amcl or is_latched
        self._is_amcl = is_amcl
        values = _flatten_pose(pose.position, pose.orientation)
        self.robot_poses.add_transform(get_stamp(message), values)

    def is_connected_to_map(self, frame_id: str) -> bool:
        """Return whether the camera `frame_id` can be localized without a pose topic."""
        return self._fixed_pose is not None or self.tf_buffer.is_connected(
            self.settings.map_frame, self._get_tracked_frame(frame_id)
        )

    def diagnose_tf_chain(self, frame_id: str) -> str:
        """Describe the missing link between the map and the camera `frame_id`; "" if none."""
        buffer, poses, map_frame = self.tf_buffer, self.robot_poses, self.settings.map_frame
        if self.is_connected_to_map(frame_id) and not (poses and self.prefer_pose_topic):
            return ""
        if poses is None:
            return (
                f"neither tf nor a pose topic connects the frame '{map_frame}' to '{frame_id}', "
                f"whose root is '{buffer.get_root(frame_id)}'. Record /tf and /tf_static "
                "while the robot is localized, or set map_frame=, mount= or pose=."
            )
        if not buffer.is_connected(map_frame, poses.parent):
            return f"the poses are in the frame '{poses.parent}', not in '{map_frame}'."
        tracked_frame = self._get_tracked_frame(frame_id)
        pose_frame = self._get_pose_frame(poses, tracked_frame)
        if not buffer.is_connected(pose_frame, tracked_frame):
            return (
                f"there is no transform from '{pose_frame}' to '{tracked_frame}'. Set the "
                "camera's mount=, or set robot_frame= to the frame that the poses describe."
            )
        return ""

    def lookup_camera_pose(self, frame_id: str, stamp: float) -> np.ndarray:
        """Look up the pose of a camera.

        Args:
            frame_id: The frame of the camera's images.
            stamp: The image's time, in seconds.

        Returns:
            (4, 4) pose of the optical frame in the map frame.

        Raises:
            TransformLookupError: If the pose is unknown at `stamp`.
        """
        if self._fixed_pose is not None:
            return self._fixed_pose
        if self._mount is not None:
            return self._lookup_map_pose(self.settings.mount_frame, stamp) @ self._mount
        pose = self._lookup_map_pose(frame_id, stamp)
        return pose @ OPTICAL_IN_BODY if self._has_body_axes(frame_id, pose) else pose

    def lookup_depth_pose(self, depth_frame: str, color_frame: str, stamp: float) -> np.ndarray:
        """Look up the (4, 4) map pose of a depth camera.

        Args:
            depth_frame: The frame of the depth images.
            color_frame: The frame of the color camera, which `pose` and `mount` refer to.
            stamp: The image's time, in seconds.
        """
        if self._fixed_pose is None and self._mount is None:
            return self.lookup_camera_pose(depth_frame, stamp)
        color_pose = self.lookup_camera_pose(color_frame, stamp)
        return color_pose @ self.tf_buffer.lookup_transform(color_frame, depth_frame, stamp)

    def prune_history(self, stamp: float) -> None:
        """Discard the transforms and poses that no lookup from `stamp` seconds on requires."""
        for by_parent in self.tf_buffer.histories.values():
            for history in by_parent.values():
                history.prune_before(stamp)
        if self.robot_poses:
            self.robot_poses.prune_before(stamp)

    def reset_history(self, stamp: float) -> None:
        """Discard the dynamic transforms, and the poses after `stamp` seconds, on a time jump."""
        self.tf_buffer.retain_frames([])
        if self.robot_poses:
            self.robot_poses.prune_after(stamp)

    def _get_tracked_frame(self, camera_frame: str) -> str:
        return camera_frame if self._mount is None else self.settings.mount_frame

    def _get_pose_frame(self, poses: RobotPoseHistory, tracked_frame: str) -> str:
        """Nav2's AMCL localizes `base_footprint` by default, and its messages do not say so."""
        if named_frame := poses.child or self.settings.robot_frame:
            return named_frame
        if self._is_amcl and self.tf_buffer.is_connected(AMCL_ROBOT_FRAME, tracked_frame):
            return AMCL_ROBOT_FRAME
        return DEFAULT_ROBOT_FRAME

    def _lookup_map_pose(self, frame_id: str, stamp: float) -> np.ndarray:
        buffer, poses, map_frame = self.tf_buffer, self.robot_poses, self.settings.map_frame
        if poses is None or (
            buffer.is_connected(map_frame, frame_id) and not self.prefer_pose_topic
        ):
            return buffer.lookup_transform(map_frame, frame_id, stamp)
        pose_frame = self._get_pose_frame(poses, frame_id)
        return (
            buffer.lookup_transform(map_frame, poses.parent, stamp)
            @ poses.lookup_pose(buffer, pose_frame, stamp, self.current_stamp)
            @ buffer.lookup_transform(pose_frame, frame_id, stamp)
        )

    def _has_body_axes(self, frame_id: str, pose: np.ndarray) -> bool:
        """Some drivers stamp images with a body frame, whose y is horizontal and whose z is up."""
        if self.axes != "auto":
            return self.axes == "body"
        return "optical" not in frame_id and abs(pose[2, 1]) < 0.25 < pose[2, 2]


def convert_euler_to_quaternion(angles: np.ndarray, source_name: str) -> np.ndarray:
    """Convert Euler angles to (..., 4) xyzw quaternions.

    Args:
        angles: (..., 3) roll, pitch and yaw in radians. Values that must be degrees are rejected.
        source_name: Identifies the angles in errors.
    """
    if (abs(angles) > MAX_EULER_ANGLES).any():
        raise HomeactError(
            f"{source_name}: roll, pitch and yaw must be radians, at most π, π/2 and 2π "
            "in magnitude."
        )
    return Rotation.from_euler("xyz", angles).as_quat()


def _parse_optical_pose(option_name: str, values: Sequence[float] | None) -> np.ndarray | None:
    if values is None:
        return None
    try:
        x, y, z, *angles = np.asarray_chkfinite(values, float).reshape(6)
    except (TypeError, ValueError) as error:
        raise HomeactError(
            f"{option_name}={values} must be [x,y,z,roll,pitch,yaw], in meters and radians."
        ) from error
    quaternion = convert_euler_to_quaternion(np.array(angles), option_name)
    return make_pose_matrix([x, y, z, *quaternion]) @ OPTICAL_IN_BODY


def _flatten_pose(position: Any, rotation: Any) -> list[float]:
    return [position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w]
