"""A two-room map, a person at a known position, and a fake recognizer that detects them."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from homeact.io.ros.occupancy_grid import OccupancyGrid
from homeact.mapping.geometry.camera import Camera, CameraIntrinsics
from homeact.mapping.observations import Observation
from homeact.perception.settings import PerceptionSettings
from homeact.runtime.stream import Activity, Update
from homeact.simulation.actions import ACTIONS, MotionGenerator
from homeact.simulation.body import Person
from homeact.simulation.sensor_model import IMAGE_SIZE, PinholeCamera, simulate_detections

NOW = 1_750_000_000.0
INTRINSICS = CameraIntrinsics.from_focal_length(IMAGE_SIZE, 500)
ADULT = Person(stature=1.7, breadth=1, tempo=1, slouch=0, left_handed=False)
AREA_TYPES = {"reading": "reading room", "lying_on_bed": "bedroom", "drinking": "dining room"}
BUNDLE = SimpleNamespace(
    folder=Path("b"),
    manifest=SimpleNamespace(simulated=False),
    classes=list(AREA_TYPES),
    areas=AREA_TYPES,
    perception=PerceptionSettings(),
    perception_models=None,
    check_image_support=lambda: None,
)
# The camera looks along y. The reader stands 3 m in front of it and 0.5 m to its right.
VIEWPOINT = PinholeCamera(np.array([2.0, 0.8, 1.2]), yaw=90, pitch=8, focal_length=500)
CAMERA_POSE = [2.0, 0.8, 1.2, 0.0, float(np.radians(8)), np.pi / 2]
READER_POSITION = (2.5, 3.8)


def make_two_room_grid(origin=(0.0, 0.0, 0.0)):
    """10 by 5 m. The wall at x = 5 has a door near y = 0, and a bed against its right side."""
    cells = np.full((100, 200), 100, np.int8)
    cells[2:-2, 2:-2] = 0
    cells[22:, 99:101] = 100
    cells[50:90, 101:131] = 100
    cells[51:89, 101:130] = -1
    return OccupancyGrid(cells, 0.05, origin)


def make_camera(viewpoint):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = viewpoint.axes, viewpoint.position
    return Camera(INTRINSICS, pose)


def make_scene(action, seat, x, y, yaw=-90, seed=0, person=ADULT):
    generator = MotionGenerator(person, np.zeros(1), np.random.default_rng(seed), seat)
    return ACTIONS[action](generator).transform(x, y, yaw)


def simulate_noise_free(scene, viewpoint=VIEWPOINT):
    return simulate_detections(scene, viewpoint, noise_scale=0, rng=np.random.default_rng(0))


def make_observation(x, y, area_type="reading room", seconds=30.0, timestamp=NOW, **overrides):
    observation = Observation(
        area_type, "reading", "people", "floor", x, y, x, y, 0.1, seconds, timestamp
    )
    return replace(observation, **overrides)


class FakeRecognizer:
    """A test double for both the Perceiver and the Stream."""

    def __init__(self, *settings):
        self.recording = replace(
            simulate_noise_free(make_scene("reading", "standing", *READER_POSITION)), objects=None
        )

    def warm_up(self):
        pass

    def process_frames(self, frames):
        return ((rgb, replace(self.recording, seconds=seconds)) for seconds, rgb in frames)

    def push(self, rgb, seconds):
        return self.push_recording(replace(self.recording, seconds=seconds))

    def push_recording(self, recording):
        return Update(
            recording.seconds, recording, (Activity(0, "reading", "reading room", 1.0),), ()
        )
