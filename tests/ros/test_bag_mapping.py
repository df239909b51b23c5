"""Camera poses and depth from bags that are recorded as real robots record them."""

from pathlib import Path

import numpy as np
import pytest

from benchmarks.bags import MessageFactory, make_body_pose
from homeact.errors import HomeactError
from homeact.mapping.geometry.camera_pose import (
    OPTICAL_IN_BODY,
    CameraPoseProvider,
    CameraPoseSettings,
)
from homeact.mapping.sources.bag import open_bag
from homeact.mapping.sources.bag_topics import TopicSettings
from homeact.mapping.sources.frames import DroppedFrameCounter
from tests.mapping.factories import INTRINSICS, NOW

FACTORY = MessageFactory()
STAMPS = NOW + np.arange(10.0)
IMAGE, DEPTH = np.zeros((3, 4, 3), np.uint8), np.full((120, 160), 2000, np.uint16)


def make_tf_entries(parent, child, get_pose, stamps=STAMPS, topic="/tf"):
    return [(topic, t, FACTORY.make_tf(parent, child, t, get_pose(t - NOW))) for t in stamps]


def make_static_entries(parent, child, pose):
    return make_tf_entries(parent, child, lambda _: pose, [NOW], "/tf_static")


def make_pose_entries(x_by_seconds, topic="/amcl_pose"):
    return [
        (topic, NOW, FACTORY.make_pose("map", NOW + seconds, make_body_pose(x, 0)))
        for seconds, x in x_by_seconds.items()
    ]


def make_image_entries(topic, frame_id, pixels, encoding):
    return [(topic, t, FACTORY.make_image(frame_id, t, pixels, encoding)) for t in STAMPS]


def read_cameras(entries, image_stamps=STAMPS, name="bag", robot_frame=None, **topics):
    entries = [
        *entries,
        *make_static_entries("base_link", "optical", make_body_pose(0, 0, 1) @ OPTICAL_IN_BODY),
        *(
            ("/color/image", time, FACTORY.make_image("optical", stamp, IMAGE))
            for time, stamp in zip(STAMPS, image_stamps, strict=True)
        ),
    ]
    path = FACTORY.write_bag(Path(name), sorted(entries, key=lambda entry: entry[1]))
    provider = CameraPoseProvider(CameraPoseSettings(robot_frame=robot_frame))
    source = open_bag(path, TopicSettings(**topics), provider, lambda _: INTRINSICS, None)
    return {f.timestamp: f.camera for f in source.read_frames(1, 0, DroppedFrameCounter())}


def get_x_positions(cameras):
    return [round(camera.pose[0, 3], 6) for camera in cameras.values()]


LOCALIZED = make_tf_entries("map", "base_link", lambda seconds: make_body_pose(seconds, 0))


@pytest.mark.parametrize(("robot_frame", "expected_height"), [(None, 1.3), ("base_link", 1.0)])
def test_amcl_pose_refers_to_base_footprint(robot_frame, expected_height):
    footprint = make_static_entries("base_footprint", "base_link", make_body_pose(0, 0, 0.3))
    cameras = read_cameras(footprint + make_pose_entries({0: 2}), robot_frame=robot_frame)
    assert cameras[0].pose[2, 3] == pytest.approx(expected_height)


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (make_pose_entries({-600: 2}), [2] * 10),
        (make_pose_entries({0: 2, 8: 2.25}), [2] * 8 + [2.25] * 2),
        (make_pose_entries({0: 2, 8: 5}), [2, 5, 5]),
        (make_pose_entries({0: 2, 1: 2}, "/pose"), [2, 2]),
    ],
    ids=["parked", "parked then moving", "poses lost", "periodic publisher stopped"],
)
def test_pose_without_odometry_is_held_only_while_parked(entries, expected):
    assert get_x_positions(read_cameras(entries)) == expected


def test_odometry_propagates_pose_latched_before_recording():
    odometry = make_tf_entries("odom", "base_link", lambda t: make_body_pose(7 + t / 100, 0))
    cameras = read_cameras(odometry + make_pose_entries({-600: 2}))
    assert get_x_positions(cameras) == pytest.approx(2 + np.arange(10) / 100)


@pytest.mark.parametrize(
    "entries",
    [
        LOCALIZED + make_static_entries("base_footprint", "base_link", np.eye(4)),
        LOCALIZED + make_tf_entries("odom", "base_link", lambda _: np.eye(4)),
        LOCALIZED[:5]
        + make_static_entries("map", "dock", make_body_pose(5, 0))
        + make_tf_entries("dock", "base_link", lambda t: make_body_pose(t - 5, 0), STAMPS[5:]),
        LOCALIZED
        + make_tf_entries("map", "base_link", lambda _: np.eye(4), STAMPS - 0.001, "/b/tf"),
    ],
    ids=["static second parent", "dynamic second parent", "changed parent", "other robot"],
)
def test_tf_path_that_reaches_map_is_used(entries):
    assert get_x_positions(read_cameras(entries)) == list(range(10))


@pytest.mark.parametrize(
    ("stamps", "expected"), [(STAMPS * 0, range(10)), ([0, *STAMPS[1:]], range(1, 10))]
)
def test_images_with_zero_stamps(stamps, expected):
    cameras = read_cameras(LOCALIZED, stamps)
    assert (get_x_positions(cameras), min(cameras)) == (list(expected), 0)


def test_realsense_topics_select_color_and_aligned_depth():
    entries = [
        *make_image_entries("/infra1/image_rect_raw", "infra1", IMAGE[..., 0], "mono8"),
        *make_image_entries("/depth/image_rect_raw", "depth", DEPTH * 2, "16UC1"),
        *make_image_entries("/aligned_depth_to_color/image_raw", "optical", DEPTH, "16UC1"),
    ]
    assert read_cameras(LOCALIZED + entries)[0].get_point_cloud()[:, 0] == pytest.approx(2)


@pytest.mark.parametrize("has_info", [False, True])
def test_unusable_depth_stops_only_if_requested(has_info, caplog):
    entries = LOCALIZED + make_image_entries("/depth/image", "depth", DEPTH, "16UC1")
    entries += [("/depth/info", NOW, FACTORY.make_camera_info("depth", NOW, INTRINSICS))] * has_info
    assert read_cameras(entries)[0].get_point_cloud is None
    assert "Mapping without depth" in caplog.text
    with pytest.raises(HomeactError, match="depth_topic=none"):
        read_cameras(entries, name="requested", depth_topic="/depth/image")
    assert len(read_cameras(entries, name="disabled", depth_topic="none")) == 10
