import gc
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import zstandard
from mcap.writer import IndexType, Writer
from rosbags.typesys import get_types_from_msg

from benchmarks.bags import MessageFactory, make_body_pose
from homeact.errors import HomeactError
from homeact.io.ros.bag import BagReader, get_stamp, list_bag_files

STAMPS = [100.0, 100.5, 101.0]
MCAP = MessageFactory()


def write_pose_bag(factory, name="bag", stamps=STAMPS, receive_times=STAMPS):
    poses = [factory.make_pose("map", stamp, np.eye(4)) for stamp in stamps]
    entries = [("/pose", time, pose) for time, pose in zip(receive_times, poses, strict=True)]
    return factory.write_bag(Path(name), entries)


def read_stamps(bag):
    return [get_stamp(message) for message in bag.read_messages("/pose")]


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
@pytest.mark.parametrize("metadata", ["", "rosbag2_bagfile_information: {storage_identifier: ''}"])
def test_incomplete_metadata_is_ignored(storage, metadata):
    path = write_pose_bag(MessageFactory(storage))
    (file,) = list_bag_files(path)
    file.rename(file.with_stem("a #1?"))
    (path / "metadata.yaml").write_text(metadata)
    assert read_stamps(BagReader(path)) == STAMPS


@pytest.mark.parametrize("is_indexed", [True, False])
@pytest.mark.parametrize("encode", [bytes, zstandard.compress])
def test_mcap_with_unknown_definitions_and_compressed_messages(is_indexed, encode):
    unindexed = {"index_types": IndexType.NONE, "use_chunking": False, "use_statistics": False}
    with Path("a.mcap").open("wb") as file:
        writer = Writer(file, **({} if is_indexed else unindexed))
        writer.start("ros2")
        types = {
            "/pose": "geometry_msgs/msg/PoseStamped",
            "/add/_service_event": "example_interfaces/srv/AddTwoInts_Event",
            "/custom": "vendor_msgs/msg/Image",
        }
        for topic, name in types.items():
            schema = writer.register_schema(name, "unknown", b"\xff")
            channel = writer.register_channel(topic, "cdr", schema)
            for stamp in STAMPS:
                pose = MCAP.make_pose("map", stamp, np.eye(4))
                data = encode(bytes(MCAP.typestore.serialize_cdr(pose, pose.__msgtype__)))
                writer.add_message(channel, round(stamp * 1e9), data, 0)
        writer.finish()
    bag = BagReader(Path("a.mcap"))
    assert (read_stamps(bag), bag.list_topics("Image"), bag.duration_seconds) == (STAMPS, [], 1)


def test_sqlite_with_unknown_definitions():
    path = write_pose_bag(MessageFactory("sqlite3"))
    with closing(sqlite3.connect(path / "bag.db3")) as database, database:
        database.execute("UPDATE message_definitions SET encoding = 'unknown'")
    assert read_stamps(BagReader(path)) == STAMPS


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_compressed_file_is_decompressed_once_and_removed(storage, monkeypatch, tmp_path):
    (file,) = list_bag_files(write_pose_bag(MessageFactory(storage)))
    compressed = Path(f"{file}.zstd")
    compressed.write_bytes(zstandard.compress(file.read_bytes()))
    assert read_stamps(BagReader(file.parent)) == STAMPS
    file.unlink()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    bag = BagReader(file.parent)
    compressed.unlink()
    assert read_stamps(bag) == read_stamps(bag) == STAMPS
    assert list(tmp_path.glob("homeact-bag-*"))
    del bag
    gc.collect()
    assert not list(tmp_path.glob("homeact-bag-*"))


def test_split_files_are_read_in_time_order():
    Path("split").mkdir()
    for number, stamp in zip((2, 9, 10), STAMPS, strict=True):
        path = write_pose_bag(MCAP, f"bag_{number}", [stamp], [stamp])
        shutil.move(list_bag_files(path)[0], "split")
    assert read_stamps(BagReader(Path("split"))) == STAMPS


def test_mixed_tf_types_on_one_topic():
    factory = MessageFactory("ros1")
    definition = get_types_from_msg(
        "geometry_msgs/TransformStamped[] transforms", "tf/msg/tfMessage"
    )
    factory.typestore.register(definition)
    new, old = (factory.make_tf("map", "odom", 1, make_body_pose(x, 0)) for x in (1, 2))
    old = factory.typestore.types["tf/msg/tfMessage"](old.transforms)
    bag = BagReader(factory.write_bag(Path("a"), [("/tf", 1, new), ("/tf", 2, old)]))
    assert bag.list_topics("TFMessage", "tfMessage") == ["/tf"]
    assert [m.transforms[0].transform.translation.x for m in bag.read_messages("/tf")] == [1, 2]


@pytest.mark.parametrize(("stamps", "expected"), [([0, 0, 0], STAMPS), ([0, 1, 2], [0, 1, 2])])
def test_only_unstamped_topic_gets_receive_times(stamps, expected):
    assert read_stamps(BagReader(write_pose_bag(MCAP, stamps=stamps))) == expected


def test_damaged_file_is_named():
    Path("a.mcap").write_bytes(b"\x89MCAP0\r\n" + bytes(50))
    with pytest.raises(HomeactError, match=r"a\.mcap.*mcap recover"):
        BagReader(Path("a.mcap"))
