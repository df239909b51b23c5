"""Scene generators for the eight simulated actions, with variants that overlap between classes.

In every scene the hips are above the origin, and the front of the furniture faces +x.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from homeact.simulation.body import SKELETON, Person, Posture, compute_landmarks
from homeact.simulation.scene import Scene, SceneObject

# Wrist offsets from the shoulder in meters: forward, lateral, up.
HANGING = np.array([0.03, 0.04, -0.53])
ON_LAP = np.array([0.24, -0.04, -0.4])
HOLDING = np.array([0.28, -0.08, -0.22])
ON_TABLE = np.array([0.38, -0.05, -0.22])
AT_MOUTH = np.array([0.17, -0.13, 0.05])
ABDUCTED = np.array([-0.03, 0.45, -0.15])
OVERHEAD = np.array([0.02, 0.15, 0.5])


@dataclass(frozen=True)
class MotionGenerator:
    """Samples the motion of one person in one clip.

    Attributes:
        person: The person's parameters.
        times: Seconds, of shape (frames,).
        rng: The random generator. The order of draws determines the data of a seed.
        seat: The seat to use if the action offers it, or "" to sample one.
    """

    person: Person
    times: np.ndarray
    rng: np.random.Generator
    seat: str = ""

    def sample_option(self, **weights: float) -> str:
        """Return `seat` if it is a key of `weights`, or else a key drawn by its relative weight."""
        if self.seat in weights:
            return self.seat
        edges = np.cumsum(list(weights.values()))
        return list(weights)[edges.searchsorted(self.rng.random() * edges[-1])]

    def sample_sinusoid(self, period: float) -> np.ndarray:
        """Return (frames,) values in [0, 1] with a random phase, and about `period` seconds."""
        cycles = self.times * self.person.tempo * self.rng.uniform(0.85, 1.15) / period
        return 0.5 - 0.5 * np.cos(2 * np.pi * (cycles + self.rng.random()))

    def sample_reach(
        self, rest: np.ndarray, target: np.ndarray, period: float, fraction: float
    ) -> np.ndarray:
        """Sample a wrist that moves periodically to a target.

        Args:
            rest: The (3,) resting offset from the shoulder.
            target: The (3,) offset that the wrist moves to.
            period: The approximate period in seconds.
            fraction: The upper fraction of the sinusoid's range in which the wrist leaves `rest`.

        Returns:
            Offsets of shape (frames, 3).
        """
        progress = (1.5 * (self.sample_sinusoid(period) - 1 + fraction) / fraction).clip(0, 1)
        return self.add_noise(rest) + progress[:, None] * (target - rest)

    def add_noise(self, wrist: np.ndarray, jitter_std: float = 0.0) -> np.ndarray:
        """Add a constant bias, a slow drift and per-frame jitter to a wrist offset.

        Args:
            wrist: The (3,) offset from the shoulder.
            jitter_std: The standard deviation of the jitter, in meters.

        Returns:
            Offsets of shape (frames, 3).
        """
        drift = self.sample_sinusoid(5)[:, None] * self.rng.normal(0, 0.025, 3)
        jitter = self.rng.normal(0, jitter_std, (len(self.times), 3))
        return wrist + self.rng.normal(0, 0.03, 3) + drift + jitter

    def build_scene(self, posture: Posture, *objects: SceneObject, held_object: str = "") -> Scene:
        """Build a scene, adding postural sway and any occlusion by a table.

        Args:
            posture: The body's posture.
            *objects: The static objects.
            held_object: The class of an object in the dominant hand, or "".
        """
        sway = self.rng.normal(0, 4) * self.sample_sinusoid(6)
        posture = replace(posture, torso_pitch=posture.torso_pitch + sway)
        body = compute_landmarks(posture, self.person, len(self.times))
        if held_object:
            joint_name = "left_index" if self.person.left_handed else "right_index"
            (joint_index,) = SKELETON.find_joints(joint_name)
            objects = (*objects, SceneObject.from_center(held_object, body[:, joint_index]))
        has_table = any(scene_object.kind == "dining table" for scene_object in objects)
        occlusion_height = self.rng.uniform(0.3, 0.7) if has_table else 0.0
        return Scene(self.times, body, objects, occlusion_height)

    def build_upright_scene(
        self, seat: str, posture: Posture, *objects: SceneObject, held_object: str = ""
    ) -> Scene:
        """Build a scene of a seated or standing person, with the seat's furniture.

        Args:
            seat: "chair", "couch", "table" or "standing".
            posture: The posture of the upper body.
            *objects: Additional static objects.
            held_object: The class of an object in the dominant hand, or "".
        """
        if seat == "standing":
            return self.build_scene(posture, *objects, held_object=held_object)
        seated_posture = replace(
            posture,
            hip_height=self.rng.uniform(0.47, 0.57),
            torso_pitch=posture.torso_pitch - (10 if seat == "couch" else 0),
            thigh_angle=self.rng.uniform(80, 95),
            shin_angle=self.rng.uniform(-15, 25),
            leg_abduction=self.rng.uniform(0, 16),
        )
        kind, y = ("couch", self.rng.uniform(-0.5, 0.5)) if seat == "couch" else ("chair", 0.0)
        furniture = [SceneObject.from_floor_position(kind, 0.05, y)]
        if seat == "table":
            furniture.append(SceneObject.from_floor_position("dining table", 0.65, 0))
        return self.build_scene(seated_posture, *furniture, *objects, held_object=held_object)

    def build_lying_scene(
        self, furniture: SceneObject, max_torso_pitch: float, max_thigh_angle: float
    ) -> Scene:
        """Build a scene of a person who lies supine or on one side.

        Args:
            furniture: The bed or couch.
            max_torso_pitch: The upper bound of the torso's elevation, in degrees.
            max_thigh_angle: The upper bound of hip flexion, in degrees.
        """
        thigh_angle = max_thigh_angle * self.rng.random()
        wrists = self.rng.choice(np.array([HANGING, HANGING, ON_LAP, HOLDING, AT_MOUTH]), 2)
        posture = Posture(
            self.add_noise(wrists[0]),
            self.add_noise(wrists[1]),
            hip_height=self.rng.uniform(0.52, 0.66),
            torso_pitch=max_torso_pitch * self.rng.random(),
            head_pitch=self.rng.uniform(0, 25),
            thigh_angle=thigh_angle,
            shin_angle=-thigh_angle,
            recline=90,
            roll=self.rng.choice([-80, 0, 0, 80]),
        )
        return self.build_scene(posture, furniture).transform(0, 0, self.rng.choice([-90, 90]))


def _generate_reading(motion: MotionGenerator) -> Scene:
    posture = Posture(
        motion.sample_reach(HOLDING, HOLDING + np.array([0.02, -0.15, 0.08]), 7, 0.15),
        motion.add_noise(HOLDING),
        torso_pitch=3,
        head_pitch=motion.rng.normal(25, 8),
    )
    seat = motion.sample_option(chair=5, couch=2, table=1, standing=1)
    return motion.build_upright_scene(seat, posture, held_object="book")


def _generate_using_laptop(motion: MotionGenerator) -> Scene:
    seat = motion.sample_option(table=4, couch=1)
    wrist, laptop_height = (ON_TABLE, 0.85) if seat == "table" else (ON_LAP, 0.7)
    posture = Posture(
        motion.add_noise(wrist, jitter_std=0.008),
        motion.add_noise(wrist, jitter_std=0.008),
        torso_pitch=10,
        head_pitch=motion.rng.normal(12, 8),
    )
    laptop = SceneObject.from_center("laptop", (0.5, 0, laptop_height))
    return motion.build_upright_scene(seat, posture, laptop)


def _generate_lying_on_sofa(motion: MotionGenerator) -> Scene:
    couch = SceneObject.from_floor_position("couch", 0.05, 0.1, yaw=90)
    return motion.build_lying_scene(couch, max_torso_pitch=40, max_thigh_angle=55)


def _generate_sitting_on_sofa(motion: MotionGenerator) -> Scene:
    wrists = motion.rng.choice(np.array([ON_LAP, ON_LAP, ABDUCTED]), 2)
    posture = Posture(
        motion.sample_reach(wrists[0], AT_MOUTH, 14, 0.1),
        motion.add_noise(wrists[1]),
        torso_pitch=-8,
        head_pitch=motion.rng.normal(3, 8),
    )
    held_object = motion.rng.choice(["", "", "", "", "remote", "cell phone"])
    return motion.build_upright_scene("couch", posture, held_object=held_object)


def _generate_lying_on_bed(motion: MotionGenerator) -> Scene:
    bed = SceneObject.from_floor_position("bed", 0.05, motion.rng.uniform(-0.35, 0.35))
    return motion.build_lying_scene(bed, max_torso_pitch=15, max_thigh_angle=30)


def _generate_drinking(motion: MotionGenerator) -> Scene:
    seat = motion.sample_option(table=6, standing=2, couch=1)
    posture = Posture(
        motion.sample_reach(HOLDING, AT_MOUTH, 5, 0.5),
        motion.add_noise({"table": ON_TABLE, "standing": HANGING, "couch": ON_LAP}[seat]),
        torso_pitch=4,
        head_pitch=motion.rng.normal(0, 8),
    )
    return motion.build_upright_scene(seat, posture, held_object="cup")


def _generate_working_out(motion: MotionGenerator) -> Scene:
    slow, fast = motion.sample_sinusoid(2.4), motion.sample_sinusoid(1.1)
    curl_wrist = motion.add_noise(HANGING) + slow[:, None] * (np.array([0.2, 0, -0.05]) - HANGING)
    arm_angle = np.pi * (0.05 + 0.85 * fast)
    jack_wrist = 0.53 * np.column_stack([0.05 * fast, np.sin(arm_angle), -np.cos(arm_angle)])
    squat_wrist = motion.add_noise(np.array([0.5, 0, 0]))
    stretch_wrist = motion.sample_reach(ABDUCTED, OVERHEAD, 4, 0.6)
    exercises = {
        "squats": Posture(
            squat_wrist,
            squat_wrist,
            torso_pitch=35 * slow,
            thigh_angle=80 * slow,
            shin_angle=-28 * slow,
        ),
        "jumping_jacks": Posture(jack_wrist, jack_wrist, leg_abduction=3 + 18 * fast),
        "curls": Posture(curl_wrist, curl_wrist),
        "stretches": Posture(stretch_wrist, stretch_wrist, leg_abduction=12),
        "sit_ups": Posture(
            AT_MOUTH,
            AT_MOUTH,
            hip_height=0.12,
            torso_pitch=65 * slow,
            thigh_angle=45,
            shin_angle=-45,
            recline=90,
        ),
    }
    return motion.build_scene(exercises[motion.sample_option(**dict.fromkeys(exercises, 1))])


def _generate_playing_console(motion: MotionGenerator) -> Scene:
    wrist = motion.add_noise(np.array([0.27, -0.11, -0.27]), jitter_std=0.018)
    posture = Posture(
        wrist,
        wrist,
        torso_pitch=10 + 12 * motion.sample_sinusoid(3),
        head_pitch=motion.rng.normal(-10, 8),
    )
    screen = SceneObject.from_center("tv", (1.4, motion.rng.normal(0, 0.3), 1.0))
    seat = motion.sample_option(chair=4, couch=4, standing=1)
    return motion.build_upright_scene(seat, posture, screen, held_object="remote")


ACTIONS: dict[str, Callable[[MotionGenerator], Scene]] = {
    "reading": _generate_reading,
    "using_laptop": _generate_using_laptop,
    "lying_on_sofa": _generate_lying_on_sofa,
    "sitting_on_sofa": _generate_sitting_on_sofa,
    "lying_on_bed": _generate_lying_on_bed,
    "drinking": _generate_drinking,
    "working_out": _generate_working_out,
    "playing_console": _generate_playing_console,
}
"""The scene generator of each class label."""
