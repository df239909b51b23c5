"""Publishes a robot's messages to the node through rclpy, and prints its responses as JSON."""

import json
import sys
import time
from contextlib import ExitStack, nullcontext

import numpy as np
import rclpy
from geometry_msgs.msg import (
    PoseStamped,
    PoseWithCovarianceStamped,
    Quaternion,
    TransformStamped,
    Vector3,
)
from rclpy.executors import SingleThreadedExecutor
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header, String
from visualization_msgs.msg import MarkerArray

from benchmarks.bags import make_body_pose
from homeact.mapping import online
from homeact.mapping.geometry.camera_pose import OPTICAL_IN_BODY
from homeact.ros import node
from homeact.ros.messages import make_pose_message
from tests.mapping.factories import BUNDLE, CAMERA_POSE, INTRINSICS, FakeRecognizer


def make_header(frame_id, seconds):
    return Header(frame_id=frame_id, stamp=Time(seconds=100 + seconds).to_msg())


def make_tf_message(parent, child, seconds, pose):
    from tf2_msgs.msg import TFMessage

    stamped = TransformStamped(header=make_header(parent, seconds), child_frame_id=child)
    x, y, z, qx, qy, qz, qw = map(
        float, (*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_quat())
    )
    stamped.transform.translation = Vector3(x=x, y=y, z=z)
    stamped.transform.rotation = Quaternion(x=qx, y=qy, z=qz, w=qw)
    return TFMessage(transforms=[stamped])


def make_camera_info(frame_id):
    header = Header(frame_id=frame_id)
    return CameraInfo(header=header, width=640, height=480, k=INTRINSICS.matrix.ravel())


def main(pose_source, *arguments):
    online.Stream, node.open_bundle = FakeRecognizer, lambda *_: nullcontext(BUNDLE)
    rclpy.init(args=["--ros-args", *arguments])
    exit_stack, robot = ExitStack(), rclpy.create_node("robot")
    mount = make_body_pose(0.2, 0, 1.2, pitch=CAMERA_POSE[4]) @ OPTICAL_IN_BODY
    robot_pose = make_pose_message(2.0, 0.6, np.pi / 2)
    publishers = []

    def publish_latched(topic, message):
        robot.create_publisher(type(message), topic, node.LATCHED_QOS).publish(message)

    # These are published before the node exists.
    if pose_source == "tf":
        static = make_tf_message("base_link", "optical", -90, mount)
        static.transforms += make_tf_message("optical", "depth", -90, np.eye(4)).transforms
        publish_latched("/tf_static", static)
        publish_latched("depth_camera_info", make_camera_info("depth"))
        transforms = robot.create_publisher(type(static), "/tf", 100)
        depth_images = robot.create_publisher(Image, "depth", 10)
        publishers += [transforms, depth_images]
    elif pose_source == "amcl":
        message = PoseWithCovarianceStamped(header=make_header("map", -90))
        message.pose.pose = robot_pose
        publish_latched("amcl_pose", message)
    area_node = node.AreaNode(exit_stack)
    executor = SingleThreadedExecutor()
    executor.add_node(area_node)
    executor.add_node(robot)
    actions, markers, goals = [], [], []
    robot.create_subscription(String, "/homeact/actions", actions.append, 10)
    robot.create_subscription(MarkerArray, "/homeact/markers", markers.append, node.LATCHED_QOS)
    robot.create_subscription(PoseStamped, "/homeact/goal", goals.append, 10)
    topic_types = {
        "image": Image,
        "camera_info": CameraInfo,
        "robot_pose": PoseStamped,
        "/homeact/find": String,
    }
    images, infos, poses, finds = (
        robot.create_publisher(topic_types[name], name, 10) for name in topic_types
    )

    def spin_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            executor.spin_once(timeout_sec=0.02)

    publishers += [images, infos, poses, finds]
    spin_until(lambda: markers and all(p.get_subscription_count() for p in publishers))
    clock = robot.create_publisher(Clock, "/clock", 10)
    for count, seconds in enumerate(np.arange(0, 12, 0.5), start=1):
        infos.publish(make_camera_info("optical"))
        header = make_header("optical", seconds)
        if pose_source == "amcl":
            # This camera sets no stamps, so the node takes them from /clock.
            def has_clock_arrived(stamp=header.stamp):
                clock.publish(Clock(clock=stamp))
                return area_node.get_clock().now().to_msg() == stamp

            spin_until(has_clock_arrived)
            header = Header(frame_id="optical")
        elif pose_source == "tf":
            data = np.full((120, 160), 2900, np.uint16).tobytes()
            layout = {"width": 160, "height": 120, "encoding": "16UC1", "step": 320, "data": data}
            depth_images.publish(Image(header=make_header("depth", seconds), **layout))
        layout = {"width": 4, "height": 3, "encoding": "rgb8", "step": 12, "data": bytes(36)}
        images.publish(Image(header=header, **layout))
        # The robot's pose arrives 1 s after its image.
        if pose_source == "pose":
            poses.publish(PoseStamped(header=make_header("map", seconds - 1), pose=robot_pose))
        elif pose_source == "tf":
            pose = make_body_pose(2, 0.6, yaw=np.pi / 2)
            transforms.publish(make_tf_message("map", "base_link", seconds - 1, pose))
        spin_until(lambda count=count: len(actions) == count)
    marker_count = len(markers)
    spin_until(lambda: len(markers) > marker_count + 1)
    finds.publish(String(data="cellar"))
    if area_node.area_map.areas:
        finds.publish(String(data="reading area"))
        spin_until(lambda: goals)
    responses = {
        "actions": json.loads(actions[-1].data),
        "labels": [marker.text for marker in markers[-1].markers if marker.text],
        "goals": [(g.header.frame_id, g.pose.position.x, g.pose.position.y) for g in goals],
    }
    print(json.dumps(responses))
    rclpy.shutdown()


main(*sys.argv[1:])
