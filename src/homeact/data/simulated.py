"""The simulated dataset, which is generated in memory and needs no files."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.errors import HomeactError
from homeact.simulation.actions import ACTIONS, MotionGenerator
from homeact.simulation.home_profile import PEOPLE_PER_HOME, HomeProfile
from homeact.simulation.scene import OBJECT_CLASSES, SceneObject
from homeact.simulation.sensor_model import PinholeCamera, make_frame_times, simulate_detections
from homeact.structures.recording import Recording

MAX_TOTAL_HOURS = 48


def simulate(
    homes: int = 5, clips_per_action: int = 6, seconds: float = 8.0, seed: int = 0
) -> Dataset:
    """Generate keypoint and object recordings of the eight simulated actions.

    Args:
        homes: The number of homes. Each has its own people, clutter, camera and noise level.
        clips_per_action: The number of clips of each action in each home.
        seconds: The duration of a clip.
        seed: The random seed.

    Returns:
        A dataset with `home` and `person` columns.
    """
    _check_arguments(homes, clips_per_action, seconds, seed)
    rows, recordings = [], {}
    for home_number in range(1, homes + 1):
        rng = np.random.default_rng([seed, home_number])
        home, home_name = HomeProfile.sample(rng), f"home{home_number}"
        for action, clip_index in product(ACTIONS, range(clips_per_action)):
            path = f"{home_name}/{action}/{clip_index + 1}"
            person_index = clip_index % PEOPLE_PER_HOME
            motion = MotionGenerator(home.people[person_index], make_frame_times(seconds), rng)
            recordings[path] = _simulate_clip(home, action, motion)
            person_name = f"{home_name}_person{person_index + 1}"
            rows.append((path, action, np.nan, np.nan, home_name, person_name))
    items = pd.DataFrame(rows, columns=["path", "label", "start", "end", "home", "person"])
    return Dataset("simulated", items, recordings, simulated=True)


def _simulate_clip(home: HomeProfile, action: str, motion: MotionGenerator) -> Recording:
    """Simulate a camera that faces along +x, with the person at the origin and clutter behind."""
    rng = motion.rng
    scene = ACTIONS[action](motion).transform(0, 0, yaw=180 + rng.normal(0, 55))
    clutter = [_sample_clutter_object(kind, rng) for kind in home.clutter if rng.random() < 0.3]
    distance = rng.uniform(2.2, 4.2)
    position = np.array([-distance, 0, home.camera_height])
    pitch = np.degrees(np.arctan2(home.camera_height - 0.85, distance)) + rng.normal(0, 3)
    camera = PinholeCamera(position, rng.normal(0, 8), pitch, home.focal_length)
    scene = replace(scene, objects=(*scene.objects, *clutter))
    return simulate_detections(scene, camera, home.noise_scale, rng)


def _sample_clutter_object(kind: str, rng: np.random.Generator) -> SceneObject:
    x, y, yaw = rng.uniform(0.8, 2.5), rng.uniform(-2.5, 2.5), rng.uniform(0, 180)
    if OBJECT_CLASSES[kind].size[2] >= 0.5 and kind != "tv":
        return SceneObject.from_floor_position(kind, x, y, yaw)
    return SceneObject.from_center(kind, (x, y, 0.9), yaw)


def _check_arguments(homes: int, clips_per_action: int, seconds: float, seed: int) -> None:
    integers = (("homes", homes, 1), ("clips_per_action", clips_per_action, 1), ("seed", seed, 0))
    for name, value, minimum in integers:
        if not isinstance(value, int) or value < minimum:
            raise HomeactError(f"data.{name}={value} must be an integer of at least {minimum}.")
    if not isinstance(seconds, int | float) or not seconds >= 1:
        raise HomeactError(f"data.seconds={seconds} must be a number of at least 1.")
    if homes * clips_per_action * len(ACTIONS) * seconds > MAX_TOTAL_HOURS * 3600:
        raise HomeactError(
            f"data.homes={homes}, data.clips_per_action={clips_per_action} and "
            f"data.seconds={seconds} exceed the limit of {MAX_TOTAL_HOURS} simulated hours."
        )
