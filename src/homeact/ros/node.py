"""The rclpy node, which connects an OnlineMapper to topics and timers."""

import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import rclpy
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rclpy.subscription import SubscriptionEventCallbacks
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Header, String
from visualization_msgs.msg import MarkerArray

from homeact.deploy.zero_shot_bundle import open_bundle
from homeact.errors import HomeactError
from homeact.exit_status import STOP_SIGNALS
from homeact.io.output.directory import open_outputs
from homeact.io.output.result_kinds import AREA_MAP
from homeact.io.ros.bag import get_stamp
from homeact.io.ros.occupancy_grid import read_occupancy_grid
from homeact.mapping.geometry.camera_pose import CameraPoseProvider
from homeact.mapping.online import OnlineMapper
from homeact.mapping.store import SemanticMapStore
from homeact.ros.messages import make_actions_message, make_markers_message, make_pose_message
from homeact.ros.parameters import read_parameters

TF_STATIC_QOS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
LOG_THROTTLE_SECONDS = 10.0


class AreaNode(Node):
    """Publishes actions, area markers and goals. `exit_stack` holds the output directory's lock.

    Attributes:
        mapper: Processes the camera's messages.
        area_map: The area map of the last update.
    """

    def __init__(self, exit_stack: ExitStack) -> None:
        super().__init__("homeact")
        parameters = read_parameters(self._declare_dynamic_parameter)
        inputs = [parameters.bundle_directory, parameters.map_path]
        output = exit_stack.enter_context(
            open_outputs(AREA_MAP, parameters.output_directory, "", overwrite=True, inputs=inputs)
        )
        grid = None if parameters.map_path is None else read_occupancy_grid(parameters.map_path)
        store = SemanticMapStore.open(
            output.path, grid, parameters.area_overrides, parameters.map_frame
        )
        pose_settings = replace(parameters.pose_settings, map_frame=store.evidence.frame_id)
        self.mapper = OnlineMapper(
            exit_stack.enter_context(open_bundle(parameters.bundle_directory, parameters.actions)),
            store,
            CameraPoseProvider(pose_settings),
            self.resolve_topic_name("image"),
        )
        self._actions_publisher = self.create_publisher(String, "~/actions", 10)
        self._markers_publisher = self.create_publisher(MarkerArray, "~/markers", LATCHED_QOS)
        self._goal_publisher = self.create_publisher(PoseStamped, "~/goal", 10)
        self._create_subscriptions(parameters.is_compressed)
        self._update_area_map()
        # With use_sim_time, the node's clock stops whenever /clock does.
        steady_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(
            parameters.update_seconds, self._catch_errors(self._on_timer), clock=steady_clock
        )

    def _declare_dynamic_parameter(self, name: str) -> Any:
        return self.declare_parameter(name, None, ParameterDescriptor(dynamic_typing=True)).value

    def _create_subscriptions(self, is_compressed: bool) -> None:
        mapper, poses, sensor_qos = self.mapper, self.mapper.pose_provider, qos_profile_sensor_data
        image_type = CompressedImage if is_compressed else Image
        add_amcl_pose = partial(poses.add_pose, is_amcl=True)
        subscriptions: list[tuple[Any, str, Callable[[Any], None], Any]] = [
            (image_type, "image", self._fill_zero_stamps(self._on_image), sensor_qos),
            (image_type, "depth", self._fill_zero_stamps(mapper.add_depth), sensor_qos),
            (CameraInfo, "camera_info", mapper.add_camera_info, sensor_qos),
            (CameraInfo, "depth_camera_info", mapper.add_depth_camera_info, sensor_qos),
            (PoseStamped, "robot_pose", self._fill_zero_stamps(poses.add_pose), sensor_qos),
            (PoseWithCovarianceStamped, "amcl_pose", add_amcl_pose, sensor_qos),
            (String, "~/find", self._on_find, 10),
        ]
        # Only a transient local subscription receives a message that was published before it
        # existed, and it does not match a volatile publisher, so these topics have both kinds.
        latched_subscriptions: list[tuple[Any, str, Callable[[Any], None]]] = [
            (CameraInfo, "camera_info", mapper.add_camera_info),
            (CameraInfo, "depth_camera_info", mapper.add_depth_camera_info),
            (PoseStamped, "robot_pose", partial(poses.add_pose, is_latched=True)),
            (PoseWithCovarianceStamped, "amcl_pose", add_amcl_pose),
        ]
        for message_type, topic, callback in latched_subscriptions:
            self.create_subscription(
                message_type,
                topic,
                self._catch_errors(callback),
                LATCHED_QOS,
                # The default callback warns about each volatile publisher.
                event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            )
        try:
            from tf2_msgs.msg import TFMessage
        except ModuleNotFoundError:
            self.get_logger().warning("tf2_msgs is not installed: set the mount or pose parameter.")
        else:
            add_static_transforms = partial(poses.add_transforms, static=True)
            subscriptions += [
                (TFMessage, "/tf", partial(poses.add_transforms, static=False), 100),
                (TFMessage, "/tf_static", add_static_transforms, TF_STATIC_QOS),
            ]
        for message_type, topic, callback, qos in subscriptions:
            self.create_subscription(message_type, topic, self._catch_errors(callback), qos)

    def _fill_zero_stamps(self, callback: Callable[[Any], None]) -> Callable[[Any], None]:
        """Wrap `callback` so that a message without a stamp gets its receive time."""

        def run_callback(message: Any) -> None:
            if get_stamp(message) == 0:
                message.header.stamp = self.get_clock().now().to_msg()
            callback(message)

        return run_callback

    def _catch_errors(self, callback: Callable[..., None]) -> Callable[..., None]:
        """Wrap `callback` so that invalid input is logged and does not stop the node."""

        def run_callback(message: Any = None) -> None:
            try:
                callback() if message is None else callback(message)
            except HomeactError as error:
                self.get_logger().error(str(error), throttle_duration_sec=LOG_THROTTLE_SECONDS)

        return run_callback

    def _on_image(self, message: Any) -> None:
        if update := self.mapper.add_image(message):
            try:
                self.mapper.map_pending_frames()
            finally:
                self._actions_publisher.publish(
                    make_actions_message(update, self.mapper.latest_stamp, self.mapper.positions)
                )

    def _on_find(self, message: String) -> None:
        try:
            area = self.area_map.where_is(message.data)
            if area.goal is None:
                raise HomeactError(f"There is no free floor near {area.name}.")
        except HomeactError as error:
            self.get_logger().error(str(error))
            return
        header = Header(frame_id=self.area_map.frame, stamp=self.get_clock().now().to_msg())
        self._goal_publisher.publish(PoseStamped(header=header, pose=make_pose_message(*area.goal)))

    def _on_timer(self) -> None:
        self._update_area_map()
        if not self.mapper.has_received_image:
            image_topics = [
                name
                for name, types in self.get_topic_names_and_types()
                if types[0].endswith("Image") and self.count_publishers(name)
            ]
            raise HomeactError(
                f"No image has arrived on {self.mapper.image_topic}. Published image topics: "
                f"{', '.join(image_topics) or 'none'}. Remap image to one of them, and set "
                "compressed:=true if its type is CompressedImage."
            )

    def _update_area_map(self) -> None:
        self.area_map = self.mapper.write_outputs()
        self._markers_publisher.publish(make_markers_message(self.area_map))


def run_node(arguments: Sequence[str]) -> None:
    """Spin the node with the command-line `arguments` until shutdown, then save the area map."""
    rclpy.init(args=list(arguments))
    try:
        with ExitStack() as exit_stack:
            node = AreaNode(exit_stack)
            try:
                with suppress(KeyboardInterrupt, ExternalShutdownException):
                    rclpy.spin(node)
            finally:
                # The terminal and ros2 launch each send a signal. The second must not abort saving.
                for signal_number in STOP_SIGNALS:
                    signal.signal(signal_number, signal.SIG_IGN)
                node.mapper.write_outputs(plot=True)
    finally:
        rclpy.try_shutdown()
