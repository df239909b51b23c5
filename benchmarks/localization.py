"""Single-frame position error, simulated and against motion capture.

python -m benchmarks.localization [POSE2SIM_DIRECTORY]

The directory holds the Pose2Sim demo: cam01.mp4 to cam04.mp4, Calib_qualisys.toml and
keypoints_3d.trc. It shows one standing person, so it is a check and not data to tune on.
"""

import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from homeact.mapping.geometry.camera import Camera, CameraIntrinsics
from homeact.mapping.geometry.floor_plan import FloorPlan
from homeact.mapping.geometry.localization import localize_person
from homeact.mapping.sources.simulated import TourSettings, simulate_tour
from homeact.perception.extraction import extract_recordings
from homeact.perception.settings import PerceptionSettings
from homeact.simulation.floor_plan import STANDING
from homeact.structures.recording import Recording

SEEDS = range(1000, 1020)
FRAME_STRIDE = 40
FOOT_PARTS = ("ankle", "heel", "toe")
MOCAP_RATE_HZ = 60

# Per case, rows of the position error, the signed range error and the stated sigma, in meters.
Errors = dict[str, list[tuple[float, float, float]]]


def compute_error_row(
    point: np.ndarray, sigma: float, camera: Camera, expected: np.ndarray
) -> tuple[float, float, float]:
    distance, expected_distance = np.linalg.norm([point, expected] - camera.position[:2], axis=1)
    return float(np.linalg.norm(point - expected)), float(distance - expected_distance), sigma


def measure_simulated(seeds: Iterable[int]) -> Errors:
    errors: Errors = defaultdict(list)
    settings = TourSettings(round_count=2, idle_round_count=1, vary_conditions=True)
    for seed in seeds:
        tour = simulate_tour(seed, settings)
        floor_plan = FloorPlan(tour.grid)
        for stop in tour.stops:
            people, action = stop.recording.people, stop.location.action
            if people is None or stop.hip_position is None:
                continue
            postures = {STANDING: "standing", "working_out": "exercising"}
            posture = postures.get(action, "lying" if action.startswith("lying") else "sitting")
            for index in range(0, len(people.times), FRAME_STRIDE):
                pose = people.keypoints[index], people.confidence[index], people.boxes[index]
                estimate = localize_person(stop.camera, people.skeleton, *pose)
                row = np.inf, np.nan, 0.0
                if estimate and (position := floor_plan.find_visible_position(estimate)):
                    row = compute_error_row(
                        position.point, estimate.sigma, stop.camera, stop.hip_position
                    )
                errors[f"Simulated, {posture}"].append(row)
    return errors


def measure_pose2sim(directory: Path, cache_directory: Path = Path("datasets")) -> Errors:
    calibrations = tomllib.loads((directory / "Calib_qualisys.toml").read_text())
    markers = np.genfromtxt(directory / "keypoints_3d.trc", skip_header=5)[:, 2:]
    # Markers 0 and 6 are the hips. The columns X, Y and Z are the world's y, z and x.
    hips = markers.reshape(len(markers), -1, 3)[:, [0, 6]].mean(axis=1)[:, [2, 0]]
    paths = sorted(directory.glob("cam*.mp4"))
    settings = PerceptionSettings(pose_hz=10, objects_hz=1)
    errors: Errors = defaultdict(list)
    for path, recording in extract_recordings(paths, settings, cache_directory).items():
        assert isinstance(recording, Recording) and recording.people and recording.image_size
        people, calibration = recording.people, calibrations[f"cam_{path.stem[-2:]}"]
        rotation, _ = cv2.Rodrigues(np.array(calibration["rotation"]))
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = rotation.T, -rotation.T @ calibration["translation"]
        matrix, distortion = np.array(calibration["matrix"]), tuple(calibration["distortions"])
        intrinsics = CameraIntrinsics((1088, 1920), matrix, distortion)
        camera = Camera(intrinsics.scale_to(recording.image_size), pose)
        feet = people.skeleton.find_joints(
            *(f"{side}_{part}" for side in ("left", "right") for part in FOOT_PARTS)
        )
        # Bystanders are smaller in the image than the subject.
        heights = people.boxes[:, 3] - people.boxes[:, 1]
        for timestamp in np.unique(people.times):
            index = (heights * (people.times == timestamp)).argmax()
            expected = hips[min(round(timestamp * MOCAP_RATE_HZ), len(hips) - 1)]
            for case in ("visible", "hidden"):
                confidences = people.confidence[index].copy()
                confidences[feet] *= case == "visible"
                detection = people.keypoints[index], confidences, people.boxes[index]
                row = np.inf, np.nan, 0.0
                if estimate := localize_person(camera, people.skeleton, *detection):
                    row = compute_error_row(estimate.point, estimate.sigma, camera, expected)
                errors[f"Pose2Sim, feet {case}"].append(row)
    return errors


def print_errors(errors: Errors) -> None:
    print("| Case | Frames | Median error | 90th percentile | Range bias | Within 2 deviations |")
    print("| --- | --- | --- | --- | --- | --- |")
    for case, rows in sorted(errors.items()):
        position_errors, range_errors, sigmas = np.transpose(rows)
        median, percentile_90 = np.percentile(position_errors, [50, 90], method="higher")
        print(
            f"| {case} | {len(rows)} | {median:.2f} m | {percentile_90:.2f} m "
            f"| {np.nanmedian(range_errors):+.2f} m | {np.mean(position_errors < 2 * sigmas):.0%} |"
        )


def main() -> None:
    errors = measure_simulated(SEEDS)
    if len(sys.argv) > 1:
        errors |= measure_pose2sim(Path(sys.argv[1]))
    print_errors(errors)


if __name__ == "__main__":
    main()
