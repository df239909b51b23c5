"""Writes ROS 1 and ROS 2 bags for the mapping benchmark and tests."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

from homeact.mapping.geometry.camera import CameraIntrinsics

BagEntry = tuple[str, float, Any]
"""A topic, the receive time in seconds, and a message."""


class MessageFactory:
    """Builds and writes messages for one `storage` format: `ros1`, `sqlite3` or `mcap`."""

    def __init__(self, storage: str = "mcap") -> None:
        self.storage, self.is_ros1 = storage, storage == "ros1"
        self.typestore = get_typestore(Stores.ROS1_NOETIC if self.is_ros1 else Stores.ROS2_HUMBLE)
        if "tf2_msgs/msg/TFMessage" not in self.typestore.types:
            definition = "geometry_msgs/TransformStamped[] transforms"
            self.typestore.register(get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))

    def write_bag(self, path: Path, entries: Iterable[BagEntry]) -> Path:
        writer: Any
        if self.is_ros1:
            path = path.with_suffix(".bag")
            writer, serialize = rosbag1.Writer(path), self.typestore.serialize_ros1
        else:
            plugin = rosbag2.StoragePlugin[self.storage.upper()]
            writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
            serialize = self.typestore.serialize_cdr
        connections = {}
        with writer:
            for topic, time, message in entries:
                message_type = message.__msgtype__
                if (key := (topic, message_type)) not in connections:
                    connections[key] = writer.add_connection(
                        topic, message_type, typestore=self.typestore
                    )
                writer.write(connections[key], round(time * 1e9), serialize(message, message_type))
        return path

    def make_image(
        self, frame_id: str, stamp: float, pixels: np.ndarray, encoding: str = "rgb8"
    ) -> Any:
        data = np.ascontiguousarray(pixels).view(np.uint8)
        layout = (*pixels.shape[:2], encoding, 0, data[0].size)
        return self._make_message(
            "sensor_msgs/Image", self._make_header(frame_id, stamp), *layout, data.ravel()
        )

    def make_jpeg(self, frame_id: str, stamp: float, rgb: np.ndarray) -> Any:
        _, data = cv2.imencode(".jpg", rgb[..., ::-1])
        header, image_format = self._make_header(frame_id, stamp), "rgb8; jpeg compressed bgr8"
        return self._make_message("sensor_msgs/CompressedImage", header, image_format, data)

    def make_camera_info(self, frame_id: str, stamp: float, intrinsics: CameraIntrinsics) -> Any:
        projection = np.column_stack([intrinsics.matrix, np.zeros(3)])
        matrices = (
            np.ravel(matrix).astype(float) for matrix in (intrinsics.matrix, np.eye(3), projection)
        )
        model = intrinsics.model, np.array(intrinsics.distortion, float)
        roi = self._make_message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        fields = *intrinsics.size[::-1], *model, *matrices, 0, 0, roi
        return self._make_message(
            "sensor_msgs/CameraInfo", self._make_header(frame_id, stamp), *fields
        )

    def make_tf(self, parent: str, child: str, stamp: float, pose: np.ndarray) -> Any:
        transform = self._make_message(
            "geometry_msgs/Transform", *self._split_pose("Vector3", pose)
        )
        fields = self._make_header(parent, stamp), child, transform
        stamped = self._make_message("geometry_msgs/TransformStamped", *fields)
        return self._make_message("tf2_msgs/TFMessage", [stamped])

    def make_pose(self, frame_id: str, stamp: float, pose: np.ndarray) -> Any:
        pose_message = self._make_message("geometry_msgs/Pose", *self._split_pose("Point", pose))
        return self._make_message(
            "geometry_msgs/PoseStamped", self._make_header(frame_id, stamp), pose_message
        )

    def _split_pose(self, message_type: str, pose: np.ndarray) -> Sequence[Any]:
        quaternion = self._make_message(
            "geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat()
        )
        return self._make_message(f"geometry_msgs/{message_type}", *pose[:3, 3]), quaternion

    def _make_header(self, frame_id: str, stamp: float) -> Any:
        time = self._make_message("builtin_interfaces/Time", *divmod(round(stamp * 1e9), 10**9))
        return self._make_message("std_msgs/Header", *[0] * self.is_ros1, time, frame_id)

    def _make_message(self, message_type: str, *fields: Any) -> Any:
        return self.typestore.types[message_type.replace("/", "/msg/")](*fields)


def make_body_pose(
    x: float, y: float, z: float = 0, pitch: float = 0, yaw: float = 0
) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("xyz", [0, pitch, yaw]).as_matrix(), (x, y, z)
    return pose
