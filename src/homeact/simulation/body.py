"""An articulated body with MediaPipe's 33 landmarks.

Units are meters and degrees. The axes are x forward, y left and z up.
"""

from dataclasses import dataclass

import numpy as np

from homeact.structures.skeleton import load_skeleton

SKELETON = load_skeleton("mediapipe33")
SIDE_SIGNS = {"left": np.array([1.0, 1.0, 1.0]), "right": np.array([1.0, -1.0, 1.0])}

# The lengths and offsets below are those of a person of REFERENCE_STATURE.
REFERENCE_STATURE = 1.7
TORSO_LENGTH = 0.5
UPPER_ARM_LENGTH = 0.29
FOREARM_LENGTH = 0.25
THIGH_LENGTH = 0.42
SHIN_LENGTH = 0.41
ANKLE_HEIGHT = 0.07
FACE_OFFSETS = {  # relative to the neck
    "eye_inner": (0.085, 0.015, 0.19),
    "eye": (0.082, 0.03, 0.19),
    "eye_outer": (0.075, 0.045, 0.19),
    "ear": (0.0, 0.075, 0.17),
    "mouth": (0.085, 0.025, 0.12),
}
NOSE_OFFSET = (0.105, 0.0, 0.155)

Angle = float | np.ndarray
"""Degrees: a constant, or an array of shape (frames,)."""


@dataclass(frozen=True)
class Person:
    """The parameters of one simulated person.

    Attributes:
        stature: Standing height in meters.
        breadth: The multiplier of shoulder and hip width.
        tempo: The multiplier of movement frequency.
        slouch: Degrees added to the torso's pitch.
        left_handed: Whether the left hand is dominant.
        torso_ratio: The multiplier of torso length.
    """

    stature: float
    breadth: float
    tempo: float
    slouch: float
    left_handed: bool
    torso_ratio: float = 1.0

    @classmethod
    def sample(cls, rng: np.random.Generator) -> "Person":
        """Draw a random person from `rng`."""
        return cls(
            stature=float(rng.normal(REFERENCE_STATURE, 0.09)),
            breadth=rng.uniform(0.85, 1.15),
            tempo=rng.uniform(0.75, 1.3),
            slouch=rng.normal(0, 6),
            left_handed=rng.random() < 0.2,
        )


@dataclass(frozen=True)
class Posture:
    """Wrist targets and joint angles, constant or per frame.

    Attributes:
        dominant_wrist: Offset from the shoulder (forward, lateral, up) in the torso's frame, of
            shape (3,) or (frames, 3).
        other_wrist: The same for the nondominant hand.
        hip_height: Meters above the floor. None puts the lowest landmark on the floor.
        torso_pitch: Positive leans forward.
        head_pitch: Relative to the torso; positive looks down.
        thigh_angle: Forward from the downward vertical.
        shin_angle: Forward from the downward vertical.
        leg_abduction: Lateral angle of each leg.
        recline: Backward pitch of the whole body; 90 is supine.
        roll: Rotation about the body's long axis; with `recline=90`, 90 is lying on one side.
    """

    dominant_wrist: np.ndarray
    other_wrist: np.ndarray
    hip_height: float | None = None
    torso_pitch: Angle = 0.0
    head_pitch: Angle = 0.0
    thigh_angle: Angle = 0.0
    shin_angle: Angle = 0.0
    leg_abduction: Angle = 3.0
    recline: float = 0.0
    roll: float = 0.0


def compute_landmarks(posture: Posture, person: Person, frame_count: int) -> np.ndarray:
    """Compute the landmark positions of a posture.

    Args:
        posture: The wrist targets and joint angles.
        person: The body proportions and handedness.
        frame_count: The length of any per-frame arrays in `posture`.

    Returns:
        Meters, of shape (frame_count, 33, 3), with the hips above the origin.
    """
    torso = make_axis_rotation(1, np.broadcast_to(posture.torso_pitch + person.slouch, frame_count))
    head = torso @ make_axis_rotation(1, posture.head_pitch)
    torso_length = TORSO_LENGTH * person.torso_ratio
    neck = torso @ (0, 0, torso_length)
    wrists = [posture.dominant_wrist, posture.other_wrist][:: 1 if person.left_handed else -1]
    joints = {"nose": neck + head @ NOSE_OFFSET}
    for (side, signs), wrist in zip(SIDE_SIGNS.items(), wrists, strict=True):
        shoulder = np.array([0, 0.18 * person.breadth, torso_length])
        for name, face_offset in FACE_OFFSETS.items():
            joints[f"{side}_{name}"] = neck + head @ (face_offset * signs)
        for name, offset in _solve_arm(np.broadcast_to(wrist, (frame_count, 3))).items():
            joints[f"{side}_{name}"] = np.einsum("fij,fj->fi", torso, (shoulder + offset) * signs)
        for name, position in _compute_leg(posture, person, frame_count).items():
            joints[f"{side}_{name}"] = position * signs
    points = np.stack([joints[name] for name in SKELETON.joints], axis=1)
    body_rotation = make_axis_rotation(1, -posture.recline) @ make_axis_rotation(2, posture.roll)
    points = points @ body_rotation.T * person.stature / REFERENCE_STATURE
    z_offset = posture.hip_height or -points[..., 2].min(axis=1, keepdims=True)
    points[..., 2] += z_offset
    return points


def make_axis_rotation(axis: int, degrees: Angle) -> np.ndarray:
    """Build right-handed rotation matrices for column vectors.

    Args:
        axis: 0, 1 or 2 for x, y or z.
        degrees: A scalar or an array of any shape.

    Returns:
        A float64 array of shape (*degrees.shape, 3, 3).
    """
    radians = np.radians(degrees)
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.zeros((*np.shape(radians), 3, 3))
    matrix[..., axis, axis] = 1
    matrix[..., first, first] = matrix[..., second, second] = np.cos(radians)
    matrix[..., second, first] = np.sin(radians)
    matrix[..., first, second] = -np.sin(radians)
    return matrix


def _solve_arm(target: np.ndarray) -> dict[str, np.ndarray]:
    """Solve two-link inverse kinematics for a (frames, 3) wrist `target` from the shoulder."""
    direction = _l2_normalize(target)
    max_distance = UPPER_ARM_LENGTH + FOREARM_LENGTH - 1e-3
    distance = np.linalg.norm(target, axis=1, keepdims=True).clip(0.1, max_distance)
    axial_offset = (UPPER_ARM_LENGTH**2 - FOREARM_LENGTH**2 + distance**2) / (2 * distance)
    pole_vector = np.array([-0.4, 0.4, -0.8])  # The elbow points down, back and outward.
    normal = _l2_normalize(pole_vector - (direction @ pole_vector)[:, None] * direction)
    elbow = axial_offset * direction + np.sqrt(UPPER_ARM_LENGTH**2 - axial_offset**2) * normal
    wrist = distance * direction
    hand_direction = (wrist - elbow) / FOREARM_LENGTH
    return {
        "shoulder": np.zeros_like(wrist),
        "elbow": elbow,
        "wrist": wrist,
        "pinky": wrist + 0.08 * hand_direction + 0.025 * normal,
        "index": wrist + 0.09 * hand_direction - 0.015 * normal,
        "thumb": wrist + 0.04 * hand_direction - 0.03 * normal,
    }


def _compute_leg(posture: Posture, person: Person, frame_count: int) -> dict[str, np.ndarray]:
    lateral = np.sin(np.radians(np.broadcast_to(posture.leg_abduction, frame_count)))

    def compute_bone(angle: Angle, length: float) -> np.ndarray:
        radians, sagittal = np.radians(angle), np.sqrt(1 - lateral**2)
        direction = [np.sin(radians) * sagittal, lateral, -np.cos(radians) * sagittal]
        return length * np.column_stack(direction)

    hip = np.full((frame_count, 3), (0, 0.1 * person.breadth, 0))
    knee = hip + compute_bone(posture.thigh_angle, THIGH_LENGTH)
    ankle = knee + compute_bone(posture.shin_angle, SHIN_LENGTH)
    heel, toe = np.array([(-0.05, 0, -ANKLE_HEIGHT), (0.15, 0.02, -ANKLE_HEIGHT)])
    return {"hip": hip, "knee": knee, "ankle": ankle, "heel": ankle + heel, "toe": ankle + toe}


def _l2_normalize(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
