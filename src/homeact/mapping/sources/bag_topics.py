"""Selection of a bag's topics by message type. An ambiguous selection is an error."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from homeact.errors import HomeactError
from homeact.io.ros.bag import BagReader, get_frame_id
from homeact.io.ros.images import get_encoding, is_depth
from homeact.mapping.geometry.camera_pose import POSE_TYPES

IMAGE_TYPES = ("Image", "CompressedImage")
TRANSPORT_SUFFIXES = ("/compressed", "/compressedDepth")
MONO_ENCODINGS = ("mono8", "8UC1")
COMMAND_TOPIC_KEYWORDS = ("goal", "initialpose")


@dataclass(frozen=True)
class TopicSettings:
    """The topics that the user requested. None selects a topic by its type.

    Attributes:
        image_topic: Color images.
        info_topic: The color camera's `CameraInfo`.
        depth_topic: Depth images; `none` disables depth.
        pose_topic: Robot poses, which then take precedence over tf.
    """

    image_topic: str | None = None
    info_topic: str | None = None
    depth_topic: str | None = None
    pose_topic: str | None = None


def select_image_topic(bag: BagReader, requested: str | None) -> str:
    """Return the `requested` color image topic of `bag`, or else its only one.

    Monochrome topics, such as a depth camera's infrared ones, count only if there is no other.
    """
    topics = _list_image_topics(bag, depth=False)
    candidates = [
        name for name in topics if get_encoding(bag.read_first_message(name)) not in MONO_ENCODINGS
    ] or topics
    topic = _select_topic(bag, "image_topic", requested, IMAGE_TYPES, candidates)
    if topic is None:
        for name in bag.list_topics(*IMAGE_TYPES):
            bag.read_first_message(name)  # Raises the cause if a topic is unreadable.
    if topic is None or is_depth(bag.read_first_message(topic)):
        raise HomeactError(f"{bag.path} has no color image topic. {format_topic_list(bag)}")
    return topic


def select_depth_topic(bag: BagReader, requested: str | None, color_frame: str) -> str | None:
    """Select a depth topic, or return None if there is no candidate.

    Args:
        bag: The bag.
        requested: The user's topic, if any; `none` disables depth.
        color_frame: Depth that is aligned to this frame takes precedence.
    """
    if requested == "none":
        return None
    topics = _list_image_topics(bag, depth=True)
    candidates = [
        name for name in topics if get_frame_id(bag.read_first_message(name)) == color_frame
    ] or topics
    return _select_topic(bag, "depth_topic", requested, IMAGE_TYPES, candidates)


def select_info_topic(bag: BagReader, requested: str | None, image_topic: str) -> str | None:
    """Select a `CameraInfo` topic, or return None if there is no candidate.

    Args:
        bag: The bag.
        requested: The user's topic, if any.
        image_topic: Candidates are in the namespace of this topic, or else in its frame.
    """
    topics = bag.list_topics("CameraInfo")
    namespace = _get_namespace(_strip_transport(image_topic))
    frame_id = get_frame_id(bag.read_first_message(image_topic))
    candidates = [topic for topic in topics if _get_namespace(topic) == namespace] or [
        topic
        for topic, message in _read_first_messages(bag, "CameraInfo").items()
        if get_frame_id(message) in (frame_id, "")
    ]
    return _select_topic(bag, "info_topic", requested, ("CameraInfo",), candidates)


def select_pose_topic(bag: BagReader, requested: str | None, map_frame: str) -> str | None:
    """Select a robot pose topic, or return None if there is no candidate.

    Args:
        bag: The bag.
        requested: The user's topic, if any.
        map_frame: Candidates are in this frame. Goals and initial poses are excluded.
    """
    candidates = [
        topic
        for topic, message in _read_first_messages(bag, *POSE_TYPES).items()
        if get_frame_id(message) == map_frame
        and not any(keyword in topic for keyword in COMMAND_TOPIC_KEYWORDS)
    ]
    return _select_topic(bag, "pose_topic", requested, POSE_TYPES, candidates)


def format_topic_list(bag: BagReader) -> str:
    """List the topics of `bag` and their types, for an error message."""
    topics = ", ".join(f"{name} ({type_name})" for name, type_name in bag.topic_types.items())
    return f"Topics: {topics or 'none'}."


def _read_first_messages(bag: BagReader, *message_types: str) -> dict[str, Any]:
    """An unreadable topic is no candidate. Requesting it by name reports its error."""
    messages = {}
    for topic in bag.list_topics(*message_types):
        with suppress(HomeactError):
            messages[topic] = bag.read_first_message(topic)
    return messages


def _list_image_topics(bag: BagReader, depth: bool) -> list[str]:
    """Omit a compressed topic whose raw topic was recorded too."""
    topics = [
        topic
        for topic, message in _read_first_messages(bag, *IMAGE_TYPES).items()
        if is_depth(message) == depth
    ]
    return [
        topic
        for topic in topics
        if not topic.endswith(TRANSPORT_SUFFIXES) or _strip_transport(topic) not in topics
    ]


def _select_topic(
    bag: BagReader,
    option_name: str,
    requested: str | None,
    message_types: Sequence[str],
    candidates: Sequence[str],
) -> str | None:
    if requested is not None:
        for topic in bag.list_topics(*message_types):
            if topic.lstrip("/") == requested.lstrip("/"):
                return topic
        raise HomeactError(
            f"{bag.path} has no {' or '.join(message_types)} on {requested}. "
            f"{format_topic_list(bag)}"
        )
    if len(candidates) > 1:
        raise HomeactError(
            f"{bag.path}: select one of {', '.join(candidates)} with {option_name}=."
        )
    return next(iter(candidates), None)


def _strip_transport(topic: str) -> str:
    return _get_namespace(topic) if topic.endswith(TRANSPORT_SUFFIXES) else topic


def _get_namespace(topic: str) -> str:
    return topic.rpartition("/")[0]
