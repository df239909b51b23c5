"""Readers of serialized messages, one per bag file format. None parses message definitions."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from homeact.errors import import_extra

SerializedMessage = tuple[str, int, bytes]
"""The message type, the receive time in nanoseconds, and the payload."""


@dataclass(frozen=True)
class StorageIndex:
    """The contents of one file.

    Attributes:
        connections: The topic and the message type of each non-empty connection.
        start_nanoseconds: Receive time of the first message.
        end_nanoseconds: Receive time of the last message.
    """

    connections: list[tuple[str, str]]
    start_nanoseconds: int
    end_nanoseconds: int


class Storage(Protocol):
    """A bag file format. Each call opens the file, so iterators can be interleaved.

    Attributes:
        remedy: What to do about a damaged file, for an error message.
    """

    remedy: str

    def read_index(self, path: Path) -> StorageIndex:
        """Summarize the file at `path`."""

    def read_messages(self, path: Path, topic: str) -> Iterator[SerializedMessage]:
        """Yield the messages of `topic` in the file at `path`, in recording order."""


class Ros1Storage:
    """ROS 1 `.bag` files."""

    remedy = "repair it with `rosbag reindex FILE`"

    def read_index(self, path: Path) -> StorageIndex:
        """Summarize the file at `path`."""
        with import_extra("rosbags.rosbag1", "map").Reader(path) as reader:
            connections = [
                (item.topic, item.msgtype) for item in reader.connections if item.msgcount
            ]
            return StorageIndex(connections, reader.start_time, reader.end_time)

    def read_messages(self, path: Path, topic: str) -> Iterator[SerializedMessage]:
        """Yield the messages of `topic` in the file at `path`, in recording order."""
        with import_extra("rosbags.rosbag1", "map").Reader(path) as reader:
            connections = [item for item in reader.connections if item.topic == topic]
            for connection, nanoseconds, data in reader.messages(connections):
                yield connection.msgtype, nanoseconds, data


class McapStorage:
    """ROS 2 `.mcap` files."""

    remedy = "run `mcap recover FILE -o recovered.mcap`, and pass source=recovered.mcap"

    def read_index(self, path: Path) -> StorageIndex:
        """Summarize the file at `path`, by a scan if it has no summary section."""
        with path.open("rb") as file:
            reader = import_extra("mcap.reader", "map").make_reader(file)
            summary = reader.get_summary()
            if summary and summary.channels and (statistics := summary.statistics):
                connections = [
                    (channel.topic, summary.schemas[channel.schema_id].name)
                    for channel in summary.channels.values()
                    if channel.schema_id and statistics.channel_message_counts.get(channel.id)
                ]
                return StorageIndex(
                    connections, statistics.message_start_time, statistics.message_end_time
                )
            counts: Counter[tuple[str, str]] = Counter()
            start, end = 2**63, 0
            for schema, channel, message in reader.iter_messages(log_time_order=False):
                counts[channel.topic, schema.name if schema else ""] += 1
                start, end = min(start, message.log_time), max(end, message.log_time)
            return StorageIndex(list(counts), start, end)

    def read_messages(self, path: Path, topic: str) -> Iterator[SerializedMessage]:
        """Yield the messages of `topic` in the file at `path`, in recording order."""
        with path.open("rb") as file:
            reader = import_extra("mcap.reader", "map").make_reader(file)
            # Without a chunk index, sorting would load the whole topic into memory.
            is_indexed = bool((summary := reader.get_summary()) and summary.chunk_indexes)
            for schema, _, message in reader.iter_messages([topic], log_time_order=is_indexed):
                yield schema.name if schema else "", message.log_time, message.data


class SqliteStorage:
    """ROS 2 `.db3` files."""

    remedy = "run `sqlite3 FILE .recover | sqlite3 recovered.db3`, and pass source=recovered.db3"

    def read_index(self, path: Path) -> StorageIndex:
        """Summarize the file at `path`."""
        with closing(self._connect(path)) as database:
            connections = database.execute(
                "SELECT name, type FROM topics WHERE id IN (SELECT topic_id FROM messages)"
            ).fetchall()
            times = database.execute("SELECT MIN(timestamp), MAX(timestamp) FROM messages")
            return StorageIndex(connections, *times.fetchone())

    def read_messages(self, path: Path, topic: str) -> Iterator[SerializedMessage]:
        """Yield the messages of `topic` in the file at `path`, in recording order."""
        with closing(self._connect(path)) as database:
            # CROSS JOIN makes SQLite follow the timestamp index instead of sorting the payloads.
            for row in database.execute(  # noqa: UP028 (`yield from` would close the cursor late)
                "SELECT type, timestamp, data FROM messages CROSS JOIN topics "
                "ON topic_id = topics.id WHERE name = ? ORDER BY timestamp",
                [topic],
            ):
                yield row

    def _connect(self, path: Path) -> sqlite3.Connection:
        uri = f"{path.absolute().as_uri()}?immutable=1"
        return sqlite3.connect(uri, uri=True, check_same_thread=False)


STORAGE_BY_SUFFIX: dict[str, Storage] = {
    ".bag": Ros1Storage(),
    ".db3": SqliteStorage(),
    ".mcap": McapStorage(),
}
