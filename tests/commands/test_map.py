import json
import os
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path

import av
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import homeact
from benchmarks import mapping_bag
from benchmarks.bags import MessageFactory, make_body_pose
from homeact import HomeactError
from homeact.cli.dispatch import dispatch_command
from homeact.deploy import zero_shot_bundle
from homeact.io.ros.occupancy_grid import write_occupancy_grid
from homeact.mapping import offline, store
from homeact.mapping.area_file import load_areas
from homeact.mapping.evidence_file import load_evidence
from homeact.mapping.geometry.camera_pose import OPTICAL_IN_BODY
from homeact.mapping.online import OnlineMapper
from homeact.mapping.sources.simulated import TourSettings
from homeact.runtime.bundle import load_bundle
from homeact.simulation.actions import ACTIONS
from homeact.structures.recording import Recording, concatenate_recordings
from tests.mapping.factories import (
    BUNDLE,
    CAMERA_POSE,
    INTRINSICS,
    NOW,
    READER_POSITION,
    VIEWPOINT,
    FakeRecognizer,
    make_two_room_grid,
)

BLACK_IMAGE = np.zeros((480, 640, 3), np.uint8)
ROBOT, MOUNT = (
    make_body_pose(2, 0.6, yaw=np.pi / 2),
    make_body_pose(0.2, 0, 1.2, pitch=CAMERA_POSE[4]),
)
ODOM = make_body_pose(1, -3, yaw=0.8)
STAMPS = NOW + np.arange(17) / 2
MCAP = MessageFactory()


def extract_fake_recordings(paths, *_):
    people = FakeRecognizer().recording.people
    frames = [
        Recording(time, (640, 480), replace(people, sampled=np.r_[time], times=np.r_[time]))
        for time in STAMPS - NOW
    ]
    return dict.fromkeys(paths, concatenate_recordings(frames))


@pytest.fixture
def fake_runtime(monkeypatch):
    monkeypatch.setattr(offline, "Stream", FakeRecognizer)
    monkeypatch.setattr(offline, "Perceiver", FakeRecognizer)
    monkeypatch.setattr(offline, "extract_recordings", extract_fake_recordings)
    monkeypatch.setattr(zero_shot_bundle, "load_bundle", lambda _: BUNDLE)
    monkeypatch.setattr(
        import_module("homeact.commands.map"), "get_model_fingerprint", lambda *_: "weights"
    )
    BUNDLE.folder.mkdir()
    (BUNDLE.folder / "manifest.json").write_text("{}")
    monkeypatch.setattr(store, "plot_area_map", lambda *_: None)
    write_occupancy_grid(Path("map.yaml"), make_two_room_grid())


def make_entry_groups(factory=MCAP, frame="camera_optical"):
    """Return named groups of bag entries, from which each test selects its bag's group_names."""

    def make_entries(topic, make_message, stamps=STAMPS, get_latency=lambda stamp: 0):
        return [(topic, stamp + get_latency(stamp), make_message(stamp)) for stamp in stamps]

    def make_odometry(stamp):
        return factory.make_tf("/odom", "base_link", stamp, np.linalg.inv(ODOM) @ ROBOT)

    def make_wall_depth(stamp):
        return factory.make_image(frame, stamp, np.full((120, 160), 2900, np.uint16), "16UC1")

    mounts = ("base_link", "camera", 0, MOUNT), ("camera", "camera_optical", 0, OPTICAL_IN_BODY)
    info, uncalibrated = (
        factory.make_camera_info(frame, NOW, replace(INTRINSICS, matrix=k * INTRINSICS.matrix))
        for k in (1, 0)
    )
    return {
        "jpeg": make_entries(
            "/camera/image/compressed", lambda t: factory.make_jpeg(frame, t, BLACK_IMAGE)
        ),
        "raw": make_entries("/camera/image", lambda t: factory.make_image(frame, t, BLACK_IMAGE)),
        "rear": make_entries(
            "/rear/image/compressed", lambda t: factory.make_jpeg("rear", t, BLACK_IMAGE)
        ),
        "depth": make_entries("/camera/aligned_depth/image", make_wall_depth),
        "info": [("/camera/camera_info", NOW + 3, info)],
        "uncalibrated": [("/camera/camera_info", NOW, uncalibrated)],
        "static": [("/tf_static", NOW + 20, factory.make_tf(*link)) for link in mounts],
        "odometry": make_entries("/tf", make_odometry, NOW + np.arange(-0.3, 9)),
        "localization": make_entries(
            "/tf",
            lambda t: factory.make_tf("map", "odom", t, ODOM),
            get_latency=lambda t: 3 * (NOW + 9 - t),
        ),
        "truncated_localization": make_entries(
            "/tf", lambda t: factory.make_tf("map", "odom", t, ODOM), STAMPS[:4]
        ),
        "pose": make_entries("/pose", lambda t: factory.make_pose("map", t, ROBOT)),
        "amcl": make_entries(
            "/amcl_pose", lambda t: factory.make_pose("map", t, ROBOT), STAMPS[:1]
        ),
        "goal": make_entries(
            "/goal_pose", lambda t: factory.make_pose("map", t, np.eye(4)), STAMPS[:1]
        ),
    }


def write_bag(group_names, factory=MCAP, frame="camera_optical", name="bag"):
    entry_groups = make_entry_groups(factory, frame)
    entries = [entry for group_name in group_names.split() for entry in entry_groups[group_name]]
    return factory.write_bag(Path(name), sorted(entries, key=lambda entry: entry[1]))


def write_video():
    with av.open("room.mp4", "w") as container:
        stream = container.add_stream("mpeg4", rate=2, width=640, height=480)
        for frame in [*(av.VideoFrame.from_ndarray(BLACK_IMAGE) for _ in STAMPS), None]:
            container.mux(stream.encode(frame))
    return Path("room.mp4")


def run_map(source, **settings):
    return homeact.map(
        **{"bundle": "b", "source": source, "map": "map.yaml", "out": "out"} | settings
    )


def assert_reader_found(area_map, seconds=8, method="floor"):
    (area,) = area_map.areas
    assert area.centre == pytest.approx(READER_POSITION, abs=0.1)
    assert area.placed_by == {method: pytest.approx(seconds, abs=0.6)}


TF_GROUPS = "static odometry localization"


@pytest.mark.parametrize("storage", ["ros1", "sqlite3", "mcap"])
@pytest.mark.parametrize("image_group", ["jpeg", "raw"])
def test_bag_with_late_reversed_transforms_is_mapped(fake_runtime, storage, image_group):
    assert_reader_found(
        run_map(write_bag(f"{image_group} info {TF_GROUPS}", MessageFactory(storage)))
    )


@pytest.mark.parametrize(
    ("group_names", "settings"),
    [
        (f"jpeg raw info {TF_GROUPS}", {}),
        (f"jpeg rear info {TF_GROUPS}", {"image_topic": "camera/image/compressed"}),
        ("jpeg info static pose goal", {}),
        ("jpeg info static odometry amcl", {}),
        ("jpeg info static odometry truncated_localization pose", {"pose_topic": "/pose"}),
        ("jpeg info pose", {"mount": [0.2, 0, 1.2, 0, CAMERA_POSE[4], 0]}),
        ("jpeg", {"pose": CAMERA_POSE, "fov_degrees": 65.24}),
    ],
)
def test_each_camera_pose_source_localizes_reader(fake_runtime, group_names, settings):
    assert_reader_found(run_map(write_bag(group_names), **settings))


def test_body_frame_axes_are_detected(fake_runtime):
    assert_reader_found(run_map(write_bag(f"jpeg info {TF_GROUPS}", frame="camera")))


def test_depth_is_used_unless_disabled(fake_runtime):
    source = write_bag(f"jpeg depth info {TF_GROUPS}")
    assert_reader_found(run_map(source), method="depth")
    assert_reader_found(run_map(source, depth_topic="none"))


@pytest.mark.parametrize(
    ("group_names", "settings", "message"),
    [
        (f"info {TF_GROUPS}", {}, "no color image topic.*camera_info"),
        (
            f"jpeg rear info {TF_GROUPS}",
            {},
            "/camera/image/compressed, /rear/image/compressed with",
        ),
        (
            f"jpeg info {TF_GROUPS}",
            {"image_topic": "/front"},
            "no Image or CompressedImage on /front",
        ),
        (f"jpeg {TF_GROUPS}", {}, "no camera_info"),
        (f"jpeg uncalibrated {TF_GROUPS}", {}, "no valid calibration"),
        ("jpeg info static odometry goal", {}, "whose root is 'odom'"),
        ("jpeg info odometry localization", {}, "whose root is 'camera_optical'"),
        ("jpeg info pose", {}, "from 'base_link' to 'camera_optical'"),
        ("jpeg info static pose amcl", {}, "with pose_topic="),
        (
            "jpeg info static odometry truncated_localization",
            {},
            "13 without a camera pose.*from map to odom",
        ),
        ("jpeg info", {"pose": [40, *CAMERA_POSE[1:]]}, "camera outside the map"),
        ("jpeg info", {"pose": [4.5, 2, 1.2, 0, CAMERA_POSE[4], 0]}, "behind a wall"),
        ("jpeg info", {"pose": [2, 1, 1.2, 0, 8, 90]}, "radians"),
        (f"jpeg info {TF_GROUPS}", {"map": None}, "Set map="),
        (f"jpeg info {TF_GROUPS}", {"half_life_days": 0}, "greater than 0"),
        (f"jpeg info {TF_GROUPS}", {"speed": {"bedroom": 0.3}}, "percentage"),
    ],
)
def test_invalid_input_raises_and_writes_no_output(fake_runtime, group_names, settings, message):
    with pytest.raises(HomeactError, match=message):
        run_map(write_bag(group_names), **settings)
    assert not Path("out").exists()


@pytest.mark.parametrize("storage", ["ros1", "sqlite3", "mcap"])
def test_truncated_bag_raises(fake_runtime, storage):
    source = write_bag(f"jpeg info {TF_GROUPS}", MessageFactory(storage))
    file = source if source.is_file() else next(source.glob("bag*"))
    os.truncate(file, file.stat().st_size // 2)
    with pytest.raises(HomeactError, match="Cannot read the bag"):
        run_map(source)


def write_pose_table(header, *values):
    rows = (",".join(map(str, (second, *values))) for second in (8, 0, 2, 4, 6))
    Path("poses.csv").write_text("\n".join([header, *rows]))
    return "poses.csv"


def get_quaternion(pose):
    return Rotation.from_matrix(pose[:3, :3]).as_quat()


@pytest.mark.parametrize(
    ("header", "values", "settings"),
    [
        ("time,x,y,z,roll,pitch,yaw", CAMERA_POSE, {}),
        ("Time (s),X (m),Y (m),Z (m),Pitch (deg),Yaw (degrees)", [*CAMERA_POSE[:3], 8, 450], {}),
        ("t,x,y,z,qx,qy,qz,qw", [*CAMERA_POSE[:3], *get_quaternion(ROBOT @ MOUNT)], {}),
        (
            "t,tx,ty,tz,qx,qy,qz,qw",
            [*CAMERA_POSE[:3], *get_quaternion(ROBOT @ MOUNT @ OPTICAL_IN_BODY)],
            {},
        ),
        ("time,x,y,theta", [2, 0.6, np.pi / 2], {"mount": [0.2, 0, 1.2, 0, CAMERA_POSE[4], 0]}),
    ],
)
def test_video_with_pose_table_is_mapped(fake_runtime, header, values, settings):
    assert_reader_found(
        run_map(
            write_video(), poses=write_pose_table(header, *values), fov_degrees=65.24, **settings
        )
    )


@pytest.mark.parametrize(
    ("header", "values", "message"),
    [
        ("time,x,y,yaw", [2, 1, 0], "no z or pitch column"),
        ("time,x,y,z,pitch,yaw", [2, 1, 1, 8, 90], "radians"),
        ("time,x,y,z,pitch,yaw", [2, "", 1, 0, 0], "line 2: a value is missing"),
        ("time,x,y,z,qx,qy,qz,qw", [2, 1, 1, 0, 0, 0, 0], "norm is not 1"),
    ],
)
def test_invalid_pose_table_raises(fake_runtime, header, values, message):
    with pytest.raises(HomeactError, match=message):
        run_map(write_video(), poses=write_pose_table(header, *values), fov_degrees=65)


@pytest.mark.parametrize("write_source", [write_video, partial(write_bag, "jpeg")])
def test_floor_points_replace_pose(fake_runtime, capsys, write_source):
    positions = np.array([(1, 3.5, 0), (3, 3.5, 0), (3.5, 4.8, 0), (0.5, 4.8, 0)])
    points = np.hstack([VIEWPOINT.project_points(positions)[0].round(), positions[:, :2]]).tolist()
    arguments = ["bundle=b", f"source={write_source()}", "map=map.yaml", "out=out"]
    dispatch_command("map", [*arguments, "fov_degrees=65.24", f"floor_points={points}"])
    assert_reader_found(load_areas("out"))
    assert "residual of 0." in capsys.readouterr().out
    ((viewpoint,),) = load_evidence(Path("out/evidence.npz")).viewpoints.values()
    assert viewpoint == pytest.approx((2, 0.8, np.pi / 2, np.radians(65.24)), abs=0.03)


def test_actions_replace_bundle(fake_runtime, monkeypatch):
    requests = []
    monkeypatch.setattr(
        zero_shot_bundle,
        "write_zero_shot_bundle",
        lambda actions, _: requests.append(actions) or BUNDLE,
    )
    arguments = [f"source={write_video()}", "map=map.yaml", "out=out", "fov_degrees=65.24"]
    dispatch_command("map", ["actions=[reading,drinking]", f"pose={CAMERA_POSE}", *arguments])
    assert requests == [["reading", "drinking"]]
    assert_reader_found(load_areas("out"))
    with pytest.raises(HomeactError, match="either bundle=DIRECTORY or"):
        run_map("room.mp4", actions="paper", pose=CAMERA_POSE, fov_degrees=65.24)
    with pytest.raises(HomeactError, match="has no images"):
        homeact.map(actions="paper", source="simulated")


def test_cli_accumulates_runs_and_sets_masks(fake_runtime):
    arguments = ["bundle=b", "map=map.yaml", "out=a map, 1", "recorded=2025-06-15"]
    dispatch_command("map", [*arguments, f"source={write_bag(f'jpeg info {TF_GROUPS}')}"])
    dispatch_command(
        "map", [*arguments, f"source={write_video()}", f"pose={CAMERA_POSE}", "fov_degrees=65.24"]
    )
    dispatch_command("map", ["out=a map, 1", "keep_out=[reading room]", "speed={reading room:30}"])
    area_map = load_areas("a map, 1")
    assert_reader_found(area_map, seconds=16)
    assert (area_map.areas[0].keep_out, area_map.areas[0].speed_percent) == (True, 30)
    dispatch_command("map", [*arguments, "source=bag", "overwrite=true", "areas.reading=library"])
    assert [area.name for area in load_areas("a map, 1").areas] == ["library"]


def test_interrupted_run_resumes(fake_runtime, monkeypatch, capsys):
    timestamps = []

    class InterruptedStream(FakeRecognizer):
        def push_recording(self, recording):
            timestamps.append(recording.seconds)
            if len(timestamps) == 10:
                raise KeyboardInterrupt
            return super().push_recording(recording)

    monkeypatch.setattr(offline, "Stream", InterruptedStream)
    source = write_bag(f"jpeg depth info {TF_GROUPS}", MessageFactory("sqlite3"))
    with pytest.raises(KeyboardInterrupt):
        run_map(source)
    assert_reader_found(run_map(source), method="depth")
    assert "Resuming an interrupted run from 4 s" in capsys.readouterr().err
    assert timestamps[10] == 4.0
    assert not Path("out/unfinished.json").exists()


def interrupt_mapping(monkeypatch, source, frame_count, **settings):
    frame_numbers = count(1)

    class InterruptedStream(FakeRecognizer):
        def push_recording(self, recording):
            if next(frame_numbers) == frame_count:
                raise KeyboardInterrupt
            return super().push_recording(recording)

    monkeypatch.setattr(offline, "Stream", InterruptedStream)
    with pytest.raises(KeyboardInterrupt):
        run_map(source, **settings)


def write_calibration(focal_length):
    matrix = [focal_length, 0, 320, 0, focal_length, 240, 0, 0, 1]
    content = {"image_width": 640, "image_height": 480, "camera_matrix": {"data": matrix}}
    content |= {"distortion_model": "plumb_bob", "distortion_coefficients": {"data": [0] * 5}}
    Path("camera.yaml").write_text(json.dumps(content))
    return "camera.yaml"


@pytest.mark.parametrize("changed_input", ["poses", "calibration", "map", "bundle"])
def test_changed_input_restarts_interrupted_mapping(
    fake_runtime, monkeypatch, capsys, changed_input
):
    header, source = "time,x,y,z,roll,pitch,yaw", write_video()
    settings = {
        "poses": write_pose_table(
            header, 1.0 if changed_input == "poses" else CAMERA_POSE[0], *CAMERA_POSE[1:]
        ),
        "calibration": write_calibration(400 if changed_input == "calibration" else 500),
    }
    interrupt_mapping(monkeypatch, source, 15, **settings)
    write_pose_table(header, *CAMERA_POSE)
    write_calibration(500)
    if changed_input == "map":
        write_occupancy_grid(Path("map.yaml"), make_two_room_grid(origin=(0.1, 0.0, 0.0)))
    if changed_input == "bundle":
        (BUNDLE.folder / "manifest.json").write_text('{"retrained": true}')
    assert_reader_found(run_map(source, **settings))
    assert "Starting from 0 s" in capsys.readouterr().err


def test_resumed_mapping_counts_frames_dropped_before_interruption(fake_runtime, monkeypatch):
    rows = (",".join(map(str, (second, *CAMERA_POSE))) for second in (6, 7, 8))
    Path("poses.csv").write_text("\n".join(["time,x,y,z,roll,pitch,yaw", *rows]))
    source, settings = write_video(), {"poses": "poses.csv", "fov_degrees": 65.24}
    with pytest.raises(HomeactError, match="Too few frames") as uninterrupted:
        run_map(source, **settings)
    interrupt_mapping(monkeypatch, source, 3, **settings)
    with pytest.raises(HomeactError) as resumed:
        run_map(source, **settings)
    assert str(resumed.value) == str(uninterrupted.value)


@pytest.mark.parametrize("overwrite", [False, True])
def test_map_preserves_user_keepout_mask(fake_runtime, overwrite):
    Path("maps").mkdir()
    Path("maps/keepout_mask.pgm").write_text("user mask")
    with pytest.raises(HomeactError, match=r"keepout_mask\.pgm exists"):
        run_map(write_video(), pose=CAMERA_POSE, fov_degrees=65.24, out="maps", overwrite=overwrite)
    assert [path.read_text() for path in Path("maps").iterdir()] == ["user mask"]


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run_directory") / "run"
    homeact.train(out=directory, folds="first", explain=False)
    return directory


def test_simulated_model_is_rejected_for_video_and_live_camera(run_directory):
    write_occupancy_grid(Path("map.yaml"), make_two_room_grid())
    with pytest.raises(HomeactError, match="trained on simulated data"):
        run_map(write_video(), bundle=run_directory, pose=CAMERA_POSE, fov_degrees=65.24)
    assert not Path("out").exists()
    with pytest.raises(HomeactError, match="trained on simulated data"):
        OnlineMapper(load_bundle(run_directory), None, None, "/image")


def test_simulated_tour_is_mapped_with_trained_model(run_directory, monkeypatch):
    two_rounds = partial(TourSettings, round_count=2)
    monkeypatch.setattr(import_module("homeact.commands.map"), "TourSettings", two_rounds)
    area_map = homeact.map(bundle=run_directory, source="simulated")
    assert area_map.simulated
    assert len({area.use for area in area_map.areas if area.basis == "people"}) >= 5
    assert Path("outputs/map-1/areas.png").stat().st_size > 10_000


@pytest.mark.skipif("HOMEACT_WEIGHTS" not in os.environ, reason="HOMEACT_WEIGHTS is not set")
def test_real_visitors_form_one_area(run_directory, real_data):
    source = mapping_bag.write_bag(
        real_data / mapping_bag.VIDEO, Path("bag"), repeat_count=1, max_frames=350
    )
    area_overrides = dict.fromkeys([*ACTIONS, "unknown"], "table")
    bundle = mapping_bag.copy_for_real_video(run_directory, Path("bundle"))
    area_map = homeact.map(bundle, source, real_data / mapping_bag.MAP, areas=area_overrides)
    (area,) = area_map.areas
    # The assumed camera unprojects the visitors' heels, near pixel (470, 385), to this point.
    assert area.centre == pytest.approx((3.42, -0.6), abs=0.3)
    assert sum(area.evidence.values()) > 7
