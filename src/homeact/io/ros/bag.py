"""Reader for ROS 1 and ROS 2 bags.

Only standard message types are deserialized, from their standard definitions, and metadata.yaml is
not read. An unknown definition or incomplete metadata therefore cannot make a bag unreadable.
"""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from homeact.errors import HomeactError, import_extra
from homeact.io.ros.bag_storage import STORAGE_BY_SUFFIX, Storage, StorageIndex

BAG_SUFFIXES = frozenset(STORAGE_BY_SUFFIX)
TF_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
SUPPORTED_TYPES = (
    *TF_TYPES,
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
    "nav_msgs/msg/Odometry",
    "sensor_msgs/msg/CameraInfo",
    "sensor_msgs/msg/CompressedImage",
    "sensor_msgs/msg/Image",
)
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# Simulation time may start at 0, so one zero stamp does not show that a driver sets no stamps.
STAMP_PROBE_COUNT = 10


def is_bag(path: Path) -> bool:
    """Return whether `path` is a bag file or a directory that contains one."""
    return bool(list_bag_files(path))


def list_bag_files(path: Path) -> list[Path]:
    """List the storage files of the bag at `path`, a file or a directory, sorted by name."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [file for file in files if BAG_SUFFIXES & {*file.suffixes[-2:]} and file.is_file()]


def get_stamp(message: Any) -> float:
    """Return the header stamp of `message`, in seconds."""
    return float(message.header.stamp.sec + message.header.stamp.nanosec * 1e-9)


def get_frame_id(message: Any) -> str:
    """Return the header frame of `message` without ROS 1's leading slash, which tf ignores."""
    return str(message.header.frame_id).lstrip("/")


@dataclass(frozen=True)
class _BagFile:
    path: Path
    uncompressed_path: Path
    storage: Storage
    index: StorageIndex


class BagReader:
    """Reads a bag by topic. Several iterators can be interleaved.

    Files that are compressed as a whole are decompressed once, to a temporary directory that lasts
    as long as the reader.

    Attributes:
        path: The bag file or directory.
        duration_seconds: Time from the first message to the last.
        topic_types: The message type of each non-empty topic: a short name such as `Image` for
            the SUPPORTED_TYPES, and otherwise the full name.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        paths = list_bag_files(path)
        # `ros2 bag play` leaves a decompressed copy beside each compressed file.
        files = [self._open_file(file) for file in paths if file.with_suffix("") not in paths]
        self._files = sorted(
            (file for file in files if file.index.connections),
            key=lambda file: file.index.start_nanoseconds,
        )
        start = min((file.index.start_nanoseconds for file in self._files), default=0)
        end = max((file.index.end_nanoseconds for file in self._files), default=0)
        self.duration_seconds = (end - start) * 1e-9
        connections = sorted(pair for file in self._files for pair in file.index.connections)
        self.topic_types = dict(connections) | {
            topic: name.rpartition("/")[2] for topic, name in connections if name in SUPPORTED_TYPES
        }
        self._first_messages: dict[str, Any] = {}

    def list_topics(self, *message_types: str) -> list[str]:
        """List the non-empty topics whose type name is one of `message_types`."""
        return [name for name, type_name in self.topic_types.items() if type_name in message_types]

    def read_messages(self, topic: str) -> Iterator[Any]:
        """Yield the messages of `topic` in recording order.

        If the publisher leaves the header stamps at 0, they are set to the receive times.
        """
        probe = islice(self._deserialize_messages(topic), STAMP_PROBE_COUNT)
        is_unstamped = not any(
            get_stamp(part) for _, message in probe for part in _list_stamped_parts(message)
        )
        for nanoseconds, message in self._deserialize_messages(topic):
            for part in _list_stamped_parts(message) if is_unstamped else ():
                if get_stamp(part) == 0:
                    part.header.stamp.sec, part.header.stamp.nanosec = divmod(nanoseconds, 10**9)
            yield message

    def read_first_message(self, topic: str) -> Any:
        """Return the first message of `topic` as recorded, or raise HomeactError if it has none."""
        if topic not in self._first_messages:
            messages: Any = self._deserialize_messages(topic)
            with closing(messages):
                if (first := next(messages, None)) is None:
                    raise HomeactError(f"{self.path} contains no messages on {topic}.")
            self._first_messages[topic] = first[1]
        return self._first_messages[topic]

    def _deserialize_messages(self, topic: str) -> Iterator[tuple[int, Any]]:
        """Yield the receive time in nanoseconds and the message."""
        for file in self._files:
            if all(name != topic for name, _ in file.index.connections):
                continue
            is_ros1 = file.storage is STORAGE_BY_SUFFIX[".bag"]
            typestore = _load_typestore(is_ros1)
            deserialize = typestore.deserialize_ros1 if is_ros1 else typestore.deserialize_cdr
            messages = file.storage.read_messages(file.uncompressed_path, topic)
            with _translate_errors(file.path, file.storage):
                for message_type, nanoseconds, data in messages:
                    if message_type not in SUPPORTED_TYPES:
                        continue
                    # rosbag2 can compress each message. A CDR payload starts with a zero byte.
                    if not is_ros1 and data.startswith(ZSTD_MAGIC):
                        data = _make_decompressor().decompressobj().decompress(data)
                    yield nanoseconds, deserialize(data, message_type)

    def _open_file(self, path: Path) -> _BagFile:
        suffix = next(suffix for suffix in reversed(path.suffixes) if suffix in BAG_SUFFIXES)
        storage = STORAGE_BY_SUFFIX[suffix]
        uncompressed_path = self._decompress_file(path) if path.suffix == ".zstd" else path
        with _translate_errors(path, storage):
            return _BagFile(path, uncompressed_path, storage, storage.read_index(uncompressed_path))

    def _decompress_file(self, path: Path) -> Path:
        directory = Path(tempfile.mkdtemp(prefix="homeact-bag-"))
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        with path.open("rb") as source:
            try:
                with (directory / path.stem).open("wb") as destination:
                    _make_decompressor().copy_stream(source, destination)
            except OSError as error:
                raise HomeactError(
                    f"Cannot decompress {path} to {directory.parent}: {error.strerror}. Set the "
                    "environment variable TMPDIR to a directory with enough free space."
                ) from error
            except import_extra("zstandard", "map").ZstdError as error:
                raise HomeactError(f"Cannot read the bag {path}: {error}.") from error
        return directory / path.stem


def _make_decompressor() -> Any:
    return import_extra("zstandard", "map").ZstdDecompressor()


def _list_stamped_parts(message: Any) -> list[Any]:
    return getattr(message, "transforms", [message])


@cache
def _load_typestore(is_ros1: bool) -> Any:
    """The SUPPORTED_TYPES have the same definitions in every distribution of a ROS version."""
    typesys = import_extra("rosbags.typesys", "map")
    stores = typesys.Stores
    typestore = typesys.get_typestore(stores.ROS1_NOETIC if is_ros1 else stores.ROS2_HUMBLE)
    for name in set(TF_TYPES) - set(typestore.types):
        definition = "geometry_msgs/TransformStamped[] transforms"
        typestore.register(typesys.get_types_from_msg(definition, name))
    return typestore


@contextmanager
def _translate_errors(path: Path, storage: Storage) -> Iterator[None]:
    try:
        yield
    except HomeactError:
        raise
    except Exception as error:  # Each storage and compression library has its own exceptions.
        reason = str(error).rstrip(".") or type(error).__name__
        decompress_step = "decompress it with `zstd -d`, then " if path.suffix == ".zstd" else ""
        raise HomeactError(
            f"Cannot read the bag {path}: {reason}. If the recording was interrupted, "
            f"{decompress_step}{storage.remedy}."
        ) from error
