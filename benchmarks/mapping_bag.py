"""Maps a bag of real frames in which six people visit a table: python -m benchmarks.mapping_bag

The video is `speed/come_and_go_139s.mp4` of HOMEACT_TEST_DATA (Intel sample videos, CC BY 4.0).
Its camera is uncalibrated, so the pose and the field of view below are assumed. All actions map to
one area type, because this measures localization and not classification.
"""

import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.bags import BagEntry, MessageFactory, make_body_pose
from homeact.io.video.reader import read_duration, read_frames
from homeact.mapping.area_file import load_areas
from homeact.mapping.geometry.calibration import load_intrinsics
from homeact.mapping.geometry.camera import Camera
from homeact.mapping.geometry.camera_pose import OPTICAL_IN_BODY
from homeact.mapping.geometry.localization import localize_person
from homeact.perception.perceiver import Perceiver
from homeact.runtime.bundle import load_bundle, write_manifest

VIDEO, MAP = "speed/come_and_go_139s.mp4", "formats/house_map/map.yaml"
ROBOT_POSE = make_body_pose(3.0, -2.5, yaw=np.pi / 2)
MOUNT = make_body_pose(0, 0, 2.05, pitch=np.radians(30)) @ OPTICAL_IN_BODY
INTRINSICS = load_intrinsics(None, 70, (768, 432))
START_TIME = 1_750_000_000.0
MIN_VISIT_FRAMES = 50


def write_bag(video: Path, path: Path, repeat_count: int, max_frames: int | None = None) -> Path:
    factory, video_seconds = MessageFactory("mcap"), read_duration(video)

    def iterate_entries() -> Iterator[BagEntry]:
        yield (
            "/tf_static",
            START_TIME,
            factory.make_tf("base_link", "camera_optical", START_TIME, MOUNT),
        )
        for repeat_index in range(repeat_count):
            for seconds, rgb in islice(read_frames(video), max_frames):
                stamp = START_TIME + repeat_index * video_seconds + seconds
                yield "/tf", stamp, factory.make_tf("map", "base_link", stamp, ROBOT_POSE)
                yield (
                    "/camera/camera_info",
                    stamp,
                    factory.make_camera_info("camera_optical", stamp, INTRINSICS),
                )
                yield (
                    "/camera/image/compressed",
                    stamp,
                    factory.make_jpeg("camera_optical", stamp, rgb),
                )

    return factory.write_bag(path, iterate_entries())


def copy_for_real_video(run: Path, directory: Path) -> Path:
    """Copy the simulated `run` to `directory` without the flag by which `map` rejects it.

    Its labels are meaningless on real video, so it serves to measure only positions and speed.
    """
    manifest = replace(load_bundle(run).manifest, simulated=False)
    return write_manifest(shutil.copytree(run, directory), manifest).folder


def compute_visitor_positions(video: Path, bundle: Path) -> np.ndarray:
    """Return the (n, 2) median position in meters of each track that lasts five seconds."""
    positions, camera = defaultdict(list), Camera(INTRINSICS, ROBOT_POSE @ MOUNT)
    for _, recording in Perceiver(load_bundle(bundle).perception).observe(video):
        people = recording.people
        for track_id, *detection in zip(
            people.person, people.keypoints, people.confidence, people.boxes, strict=True
        ):
            if estimate := localize_person(camera, people.skeleton, *detection):
                positions[track_id].append(estimate.point)
    return np.array(
        [np.median(track, axis=0) for track in positions.values() if len(track) >= MIN_VISIT_FRAMES]
    )


def map_bag(
    bundle: Path, bag: Path, map_path: Path, output_directory: Path
) -> tuple[float, float, float]:
    """Run `homeact map`, and return its wall seconds, CPU seconds and peak megabytes."""
    area_overrides = [
        f"areas.{action}=table" for action in (*load_bundle(bundle).classes, "unknown")
    ]
    arguments = [
        f"bundle={bundle}",
        f"source={bag}",
        f"map={map_path}",
        f"out={output_directory}",
        *area_overrides,
    ]
    start_time = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "homeact", "map", *arguments], stdout=sys.stderr
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("homeact map failed")
    return time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    data = Path(os.environ["HOMEACT_TEST_DATA"])
    video = data / VIDEO
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        # Train in a subprocess, because a child inherits its parent's peak memory.
        train = ["train", f"out={directory}/run", "folds=first", "explain=false"]
        subprocess.run([sys.executable, "-m", "homeact", *train], check=True, stdout=sys.stderr)
        bundle = copy_for_real_video(directory / "run", directory / "bundle")
        costs = {
            repeat_count: map_bag(
                bundle,
                write_bag(video, directory / f"bag{repeat_count}", repeat_count),
                data / MAP,
                directory / str(repeat_count),
            )
            for repeat_count in (1, 3)
        }
        positions = compute_visitor_positions(video, bundle)
        spread = np.linalg.norm(positions - positions.mean(axis=0), axis=1).max()
        print("| Bag | Areas | Visitors inside_count | Spread | × real time | CPU | Peak memory |")
        print("| --- | --- | --- | --- | --- | --- | --- |")
        for repeat_count, (wall, cpu, megabytes) in costs.items():
            areas = [
                area
                for area in load_areas(directory / str(repeat_count)).areas
                if area.basis == "people"
            ]
            inside_count = sum(
                areas[0].compute_signed_distance(*position) <= 0 for position in positions
            )
            seconds = repeat_count * read_duration(video)
            print(
                f"| {seconds:.0f} s | {len(areas)} | {inside_count} of {len(positions)} "
                f"| {spread:.2f} m | {seconds / wall:.1f} | {cpu:.0f} s | {megabytes:.0f} MB |"
            )


if __name__ == "__main__":
    main()
