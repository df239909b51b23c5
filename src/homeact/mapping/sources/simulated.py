"""A simulated robot tour that stops repeatedly at each activity location of a simulated home."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from homeact.errors import HomeactError
from homeact.io.ros.occupancy_grid import OccupancyGrid
from homeact.mapping.geometry.camera import Camera, CameraIntrinsics
from homeact.mapping.geometry.floor_plan import FloorPlan
from homeact.mapping.sources.frames import DroppedFrameCounter, FrameSource, PosedFrame
from homeact.simulation.floor_plan import STANDING, UNOCCUPIED_BED, ActivityLocation, build_home
from homeact.simulation.home_profile import HomeProfile
from homeact.simulation.sensor_model import (
    HIP_INDICES,
    IMAGE_SIZE,
    PinholeCamera,
    make_frame_times,
    simulate_detections,
)
from homeact.structures.recording import Recording, slice_by_time

DRIVE_SECONDS = 18
CAMERA_PITCH_DEGREES = 8.0
# The ranges of `vary_conditions`. Lengths are meters.
CAMERA_HEIGHTS, STATURES, TORSO_RATIOS = (0.4, 2.4), (1.5, 1.95), (0.9, 1.1)
SEAT_HEIGHT_OFFSETS = (-0.1, 0.1)


@dataclass(frozen=True)
class TourSettings:
    """Parameters of a tour. The pose errors are Gaussian, and constant during a stop.

    Attributes:
        round_count: The number of stops at each location.
        stop_seconds: The duration of a stop.
        position_sigma: Standard deviation of the robot's x and y, in meters.
        heading_sigma: Standard deviation of the robot's heading, in degrees.
        pitch_sigma: Standard deviation of the camera mount's pitch in degrees; drawn once per tour.
        idle_round_count: Additional rounds in which people perform none of the actions. Half of
            these stops are at the locations, and half at random standing positions in their rooms.
        vary_conditions: Whether bodies, seat heights and the camera's height vary more widely
            than in the simulated training data.
    """

    round_count: int = 4
    stop_seconds: float = 12.0
    position_sigma: float = 0.05
    heading_sigma: float = 2.0
    pitch_sigma: float = 1.0
    idle_round_count: int = 0
    vary_conditions: bool = False


@dataclass(frozen=True)
class TourStop:
    """One stop of a tour.

    Attributes:
        location: The observed activity location.
        hip_position: (2,) ground-truth position in meters; None if nobody is present.
        recording: The simulated detections.
        camera: The camera, with its pose error.
        is_idle: Whether the person performs none of the actions. Only the posture is simulated.
    """

    location: ActivityLocation
    hip_position: np.ndarray | None
    recording: Recording
    camera: Camera
    is_idle: bool = False

    def iterate_frames(self, stride: int = 1) -> Iterator[PosedFrame]:
        """Yield the detections of every `stride`th sampled frame."""
        people, objects = self.recording.people, self.recording.objects
        assert people and objects
        for timestamp in people.sampled[::stride]:
            frame_people = slice_by_time(people, timestamp, timestamp)
            frame_objects = slice_by_time(objects, timestamp, timestamp)
            recording = Recording(0.0, IMAGE_SIZE, frame_people, frame_objects)
            yield PosedFrame(float(timestamp), recording, self.camera)


@dataclass(frozen=True)
class Tour:
    """A simulated tour.

    Attributes:
        seed: The seed that generated it.
        grid: The home's occupancy grid.
        stops: The stops in time order.
    """

    seed: int
    grid: OccupancyGrid
    stops: tuple[TourStop, ...]

    def make_source(self) -> FrameSource:
        """Create a frame source of the tour, which ends at the current time."""

        def read_frames(
            rate_hz: float, start_seconds: float, dropped_frames: DroppedFrameCounter
        ) -> Iterator[PosedFrame]:
            frames = (frame for stop in self.stops for frame in stop.iterate_frames())
            return (frame for frame in frames if frame.timestamp >= start_seconds)

        duration_seconds = self.stops[-1].recording.seconds
        return FrameSource(
            name="the simulated tour",
            key=f"simulated-{self.seed}",
            start_time=time.time() - duration_seconds,
            duration_seconds=duration_seconds,
            read_frames=read_frames,
            has_detections=True,
        )


def simulate_tour(seed: int, settings: TourSettings) -> Tour:
    """Generate a home from the non-negative `seed`, and tour it according to `settings`."""
    if type(seed) is not int or seed < 0:
        raise HomeactError(f"seed={seed} must be a non-negative integer.")
    # The extra entropy separates these homes from those of the simulated training data.
    rng = np.random.default_rng([seed, 0, 1])
    home, profile = build_home(rng), HomeProfile.sample(rng)
    floor_plan = FloorPlan(home.occupancy)
    drivable_points = floor_plan.grid.to_world(np.argwhere(floor_plan.clearance > 0.35)[:, ::-1])
    intrinsics = CameraIntrinsics.from_focal_length(IMAGE_SIZE, profile.focal_length)
    pitch = CAMERA_PITCH_DEGREES
    if settings.vary_conditions:
        profile = _vary_profile(profile, rng)
        pitch = np.degrees(np.arctan2(profile.camera_height - 0.85, 2.9))
    noisy_pitch = pitch + rng.normal(0, settings.pitch_sigma)
    rounds = [False] * settings.round_count + [True] * settings.idle_round_count
    stops: list[TourStop] = []
    for is_idle, location in product(rounds, home.locations):
        if is_idle and location.action == UNOCCUPIED_BED:
            continue
        start_seconds = len(stops) * (settings.stop_seconds + DRIVE_SECONDS)
        person = profile.people[rng.integers(len(profile.people))]
        frame_times = make_frame_times(settings.stop_seconds, start_seconds)
        if is_idle and rng.random() < 0.5:
            location = _sample_standing_location(location, drivable_points, rng)
        scene = location.generate_scene(person, frame_times, rng)
        if settings.vary_conditions and scene.body is not None:
            scene = replace(scene, body=_vary_seat_height(scene.body, rng))
        room_objects = (
            scene_object
            for other, furniture in zip(home.locations, home.furniture, strict=True)
            for scene_object in furniture
            if other.room == location.room and other != location
        )
        scene = replace(scene, objects=(*scene.objects, *room_objects))
        x, y = _sample_robot_position(location, drivable_points, rng)
        yaw = np.degrees(np.arctan2(location.y - y, location.x - x)) + rng.normal(0, 8)
        true_camera = PinholeCamera(
            np.array([x, y, profile.camera_height]), yaw, pitch, profile.focal_length
        )
        recording = simulate_detections(scene, true_camera, profile.noise_scale, rng)
        assert recording.people
        people = replace(recording.people, person=recording.people.person + len(stops))
        recording = replace(recording, people=people)

        pose = np.eye(4)
        noisy_yaw = yaw + rng.normal(0, settings.heading_sigma)
        pose[:3, :3] = replace(true_camera, yaw=noisy_yaw, pitch=noisy_pitch).axes
        pose[:3, 3] = true_camera.position + np.append(rng.normal(0, settings.position_sigma, 2), 0)
        hips = None if scene.body is None else scene.body[:, HIP_INDICES, :2].mean(axis=(0, 1))
        stops.append(TourStop(location, hips, recording, Camera(intrinsics, pose), is_idle))
    return Tour(seed, home.occupancy, tuple(stops))


def _vary_profile(profile: HomeProfile, rng: np.random.Generator) -> HomeProfile:
    people = tuple(
        replace(person, stature=rng.uniform(*STATURES), torso_ratio=rng.uniform(*TORSO_RATIOS))
        for person in profile.people
    )
    return replace(profile, people=people, camera_height=rng.uniform(*CAMERA_HEIGHTS))


def _vary_seat_height(body: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Shift a (frames, 33, 3) `body` that is on furniture vertically. Feet on the floor stay."""
    if not (abs(body[:, HIP_INDICES, 2] - 0.55) < 0.2).all():
        return body
    is_supported = body[..., 2:] > 0.3
    return body + is_supported * np.array([0, 0, rng.uniform(*SEAT_HEIGHT_OFFSETS)])


def _sample_standing_location(
    location: ActivityLocation, points: np.ndarray, rng: np.random.Generator
) -> ActivityLocation:
    """Sample one of (n, 2) `points` in the room of `location`, facing its farthest point."""
    points = points[((points > location.room[:2]) & (points < location.room[2:])).all(axis=1)]
    point = rng.choice(points)
    offset = points[np.linalg.norm(points - point, axis=1).argmax()] - point
    yaw = np.degrees(np.arctan2(*offset[::-1]))
    return ActivityLocation(STANDING, point[0], point[1], yaw, location.room)


def _sample_robot_position(
    location: ActivityLocation, points: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Sample one of (n, 2) `points` in the room of `location`, 1.8 to 4 m in front of it."""
    offsets = points - (location.x, location.y)
    distances = np.linalg.norm(offsets, axis=1)
    yaw = np.radians(location.yaw)
    is_in_front = offsets @ (np.cos(yaw), np.sin(yaw)) > 0.3 * distances
    is_in_room = ((points > location.room[:2]) & (points < location.room[2:])).all(axis=1)
    return rng.choice(points[is_in_room & is_in_front & (abs(distances - 2.9) < 1.1)])
