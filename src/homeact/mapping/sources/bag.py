"""A ROS bag as a frame source. All transforms are read first, so their latency is irrelevant."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from homeact.errors import HomeactError
from homeact.io.ros.bag import BagReader, get_frame_id, get_stamp, list_bag_files
from homeact.io.ros.images import decode_color
from homeact.io.video.frame_sampler import FrameSampler
from homeact.mapping.geometry.calibration import IntrinsicsLoader, parse_camera_info
from homeact.mapping.geometry.camera import Camera, CameraIntrinsics
from homeact.mapping.geometry.camera_pose import AMCL_ROBOT_FRAME, CameraPoseProvider
from homeact.mapping.geometry.tf_buffer import TransformLookupError
from homeact.mapping.sources.bag_topics import (
    TopicSettings,
    format_topic_list,
    select_depth_topic,
    select_image_topic,
    select_info_topic,
    select_pose_topic,
)
from homeact.mapping.sources.depth import (
    DepthSynchronizer,
    decode_calibrated_depth,
    decode_point_cloud,
)
from homeact.mapping.sources.frames import (
    MIN_UNIX_TIME,
    DroppedFrameCounter,
    DropReason,
    FrameSource,
    PosedFrame,
    compute_source_key,
    resolve_start_time,
)

logger = logging.getLogger(__name__)

PRUNE_INTERVAL_MESSAGES = 1000
STANDARD_TF_TOPICS = ("tf", "tf_static")


@dataclass(frozen=True)
class _DepthStream:
    topic: str
    frame_id: str
    intrinsics: CameraIntrinsics | None


def open_bag(
    path: Path,
    topics: TopicSettings,
    pose_provider: CameraPoseProvider,
    load_user_intrinsics: IntrinsicsLoader,
    recorded: str | None,
) -> FrameSource:
    """Select a bag's topics, read its poses and validate its calibration.

    Args:
        path: The bag file or directory.
        topics: The topics that the user selected.
        pose_provider: Receives the bag's transforms and poses.
        load_user_intrinsics: Supplies intrinsics that take precedence over the bag's.
        recorded: ISO 8601 start time; None uses the header stamps or the file's date.
    """
    bag = BagReader(path)
    image_topic = select_image_topic(bag, topics.image_topic)
    first_message, size = _read_first_image(bag, image_topic)
    color_frame, first_stamp = get_frame_id(first_message), get_stamp(first_message)
    intrinsics = load_user_intrinsics(size) or _read_intrinsics(bag, topics.info_topic, image_topic)
    intrinsics = intrinsics.scale_to(size)
    depth_stream = None
    with _tolerate_depth_errors(bag, topics.depth_topic):
        depth_stream = _open_depth_stream(bag, topics.depth_topic, color_frame, intrinsics)
    depth_frame = depth_stream.frame_id if depth_stream else color_frame
    _read_poses(bag, pose_provider, topics.pose_topic, color_frame, depth_frame)
    if not pose_provider.tf_buffer.is_connected(color_frame, depth_frame):
        depth_stream = None
        with _tolerate_depth_errors(bag, topics.depth_topic):
            raise HomeactError(f"there is no transform from {color_frame} to {depth_frame}")

    def load_point_cloud(depth: Any, stamp: float) -> np.ndarray:
        assert depth_stream
        try:
            return decode_point_cloud(
                depth, depth_stream.intrinsics, intrinsics, color_frame, pose_provider, stamp
            )
        except HomeactError:
            return np.empty((0, 3))  # Localization falls back to the monocular methods.

    def read_frames(
        rate_hz: float, start_seconds: float, dropped_frames: DroppedFrameCounter
    ) -> Iterator[PosedFrame]:
        sampler, latest_stamp = FrameSampler(rate_hz), np.nextafter(first_stamp, -np.inf)
        depth_images = DepthSynchronizer(
            bag.read_messages(depth_stream.topic) if depth_stream else iter(())
        )
        for message in bag.read_messages(image_topic):
            if (stamp := get_stamp(message)) <= latest_stamp:
                if max(latest_stamp - first_stamp, 0) >= start_seconds:
                    dropped_frames.count_frame(DropReason.OUT_OF_ORDER, f"first at {stamp:.1f} s")
                continue
            latest_stamp, timestamp = stamp, stamp - first_stamp
            if timestamp < start_seconds or not sampler.should_sample(timestamp):
                continue
            try:
                pose = pose_provider.lookup_camera_pose(color_frame, stamp)
                image = decode_color(message)
                scaled_intrinsics = intrinsics.scale_to((image.shape[1], image.shape[0]))
            except TransformLookupError as error:
                dropped_frames.count_frame(DropReason.NO_POSE, error)
            except HomeactError as error:
                dropped_frames.count_frame(DropReason.UNREADABLE, error)
            else:
                depth = depth_images.find_depth(stamp)
                get_point_cloud = depth and partial(load_point_cloud, depth, stamp)
                yield PosedFrame(timestamp, image, Camera(scaled_intrinsics, pose, get_point_cloud))

    files = list_bag_files(path)
    return FrameSource(
        name=str(path),
        key=compute_source_key(files),
        start_time=resolve_start_time(recorded, first_stamp, files[-1], bag.duration_seconds),
        duration_seconds=bag.duration_seconds,
        read_frames=read_frames,
        files=files,
    )


def _read_first_image(bag: BagReader, topic: str) -> tuple[Any, tuple[int, int]]:
    """Return the first decodable message among the first ten, and its width and height."""
    messages = list(islice(bag.read_messages(topic), 10))
    # Among Unix times, a stamp of 0 is unset, and is not the start of the recording.
    has_unix_time = get_stamp(messages[-1]) > MIN_UNIX_TIME
    for message in filter(get_stamp, messages) if has_unix_time else messages:
        try:
            height, width, _ = decode_color(message).shape
            return message, (width, height)
        except HomeactError as error:
            reason = error
    raise HomeactError(f"Cannot read {topic} in {bag.path}: {reason}.")


def _read_intrinsics(bag: BagReader, requested: str | None, image_topic: str) -> CameraIntrinsics:
    if (topic := select_info_topic(bag, requested, image_topic)) is None:
        raise HomeactError(
            f"{bag.path} has no camera_info for {image_topic}. Set info_topic=, calibration=FILE "
            f"or fov_degrees=. {format_topic_list(bag)}"
        )
    return parse_camera_info(bag.read_first_message(topic), image_topic, f"{topic} in {bag.path}")


def _open_depth_stream(
    bag: BagReader, requested: str | None, color_frame: str, color_intrinsics: CameraIntrinsics
) -> _DepthStream | None:
    if (topic := select_depth_topic(bag, requested, color_frame)) is None:
        return None
    first_message, intrinsics = bag.read_first_message(topic), None
    if info_topic := select_info_topic(bag, None, topic):
        intrinsics = parse_camera_info(bag.read_first_message(info_topic), topic, info_topic)
    decode_calibrated_depth(first_message, intrinsics, color_intrinsics, color_frame)
    return _DepthStream(topic, get_frame_id(first_message), intrinsics)


@contextmanager
def _tolerate_depth_errors(bag: BagReader, requested: str | None) -> Iterator[None]:
    """Depth is optional, so unusable depth is an error only if the user requested its topic."""
    try:
        yield
    except HomeactError as error:
        message = f"Cannot use the depth in {bag.path}: {str(error).rstrip('.')}."
        if requested is not None:
            raise HomeactError(f"{message} Set depth_topic=none to map without depth.") from error
        logger.warning("%s Mapping without depth.", message)


def _read_poses(
    bag: BagReader,
    pose_provider: CameraPoseProvider,
    requested_topic: str | None,
    color_frame: str,
    depth_frame: str,
) -> None:
    settings = pose_provider.settings
    robot_frames = settings.mount_frame, AMCL_ROBOT_FRAME
    required_frames = (color_frame, depth_frame, settings.map_frame, *robot_frames)
    tf_topics = sorted(
        bag.list_topics("TFMessage", "tfMessage"), key=lambda topic: "static" not in topic
    )
    standard_topics = [topic for topic in tf_topics if topic.lstrip("/") in STANDARD_TF_TOPICS]

    def read_transforms(topic: str) -> None:
        for count, message in enumerate(bag.read_messages(topic), start=1):
            pose_provider.add_transforms(message, static="static" in topic)
            should_prune = count % PRUNE_INTERVAL_MESSAGES == 0
            if should_prune and pose_provider.is_connected_to_map(color_frame):
                pose_provider.tf_buffer.retain_frames(required_frames)

    for topic in standard_topics:
        read_transforms(topic)
    # Other tf topics may belong to another robot with the same frame ids.
    if not pose_provider.tf_buffer.is_connected(settings.map_frame, color_frame):
        for topic in tf_topics:
            if topic not in standard_topics:
                read_transforms(topic)
    if requested_topic is not None and settings.pose is None:
        pose_provider.prefer_pose_topic = True
    elif pose_provider.is_connected_to_map(color_frame):
        return
    if pose_topic := select_pose_topic(bag, requested_topic, settings.map_frame):
        logger.info("Reading the robot pose from %s.", pose_topic)
        # A latched topic of a parked robot has one message. Unless requested, it may be a goal.
        is_latched = bool(requested_topic) and len([*islice(bag.read_messages(pose_topic), 2)]) == 1
        for message in bag.read_messages(pose_topic):
            pose_provider.add_pose(message, is_amcl="amcl" in pose_topic, is_latched=is_latched)
    if reason := pose_provider.diagnose_tf_chain(color_frame):
        raise HomeactError(f"{bag.path}: {reason} {format_topic_list(bag)}")
