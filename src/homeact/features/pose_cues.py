"""Rule-based posture and gesture cues from image keypoints, which need no training data."""

import math

from homeact.features.arrays import Array, clip_min, compute_norm, get_namespace, take
from homeact.features.missing_values import fill_nan, nanmean
from homeact.structures.windows import Windows

POSE_CUES = ("lying", "upright", "standing", "seated", "hand_at_face")
MIN_CONFIDENCE = 0.5
GESTURE_SATURATION_FRACTION = 0.3
"""A gesture's cue is 1 once it lasts this fraction of the window, because a sip is short."""


def compute_pose_cues(windows: Windows) -> Array:
    """Score each of `POSE_CUES` from 0 to 1. A cue is 0 while its joints are not visible.

    Args:
        windows: Batch of `n` windows with keypoints from an upright camera.

    Returns:
        Array `(n, 1, len(POSE_CUES))`, averaged over each window's time steps.
    """
    keypoints, skeleton = windows.keypoints, windows.skeleton
    assert keypoints is not None and skeleton is not None
    xp = get_namespace(keypoints)

    def get_joints(name: str, min_confidence: float = MIN_CONFIDENCE) -> Array:
        if not (indices := skeleton.find_joints(f"left_{name}", f"right_{name}")):
            return keypoints[:, :, :1, :2] * math.nan
        joints = take(keypoints, indices, axis=2)
        return xp.where(joints[..., 3:] >= min_confidence, joints[..., :2], math.nan)

    shoulder, hip = nanmean(get_joints("shoulder"), axis=2), nanmean(get_joints("hip"), axis=2)
    torso_length = clip_min(compute_norm(hip - shoulder), 1e-6)
    torso_cosine = (hip - shoulder)[..., 1] / torso_length
    knee_drop = (nanmean(get_joints("knee"), axis=2) - hip)[..., 1] / torso_length
    is_upright = _apply_ramp(torso_cosine, 0.75, 0.9)
    has_vertical_thighs = _apply_ramp(knee_drop, 0.45, 0.65)
    # A person who bends over also has a horizontal torso, but above vertical thighs.
    is_lying = _apply_ramp(torso_cosine, 0.75, 0.5) * (1 - has_vertical_thighs)
    is_seated = _apply_ramp(torso_cosine, 0.5, 0.75) * _apply_ramp(knee_drop, 0.55, 0.35)

    # Hips outside the image are extrapolated, which is accurate enough for a scale.
    scale = clip_min(compute_norm(nanmean(get_joints("hip", 0.0), axis=2) - shoulder), 1e-6)
    mouth = nanmean(get_joints("mouth"), axis=2)[:, :, None]
    hand_distances = compute_norm(get_joints("index", 0.2) - mouth) / scale[..., None]
    is_hand_at_face = xp.max(_apply_ramp(hand_distances, 0.45, 0.25), axis=2)

    postures = [is_lying, is_upright, is_upright * has_vertical_thighs, is_seated]
    cues = [xp.mean(posture, axis=1) for posture in postures]
    cues.append(_apply_ramp(xp.mean(is_hand_at_face, axis=1), 0.0, GESTURE_SATURATION_FRACTION))
    return xp.stack(cues, axis=-1)[:, None]


def _apply_ramp(values: Array, zero_at: float, one_at: float) -> Array:
    """Map `values` linearly from `zero_at`..`one_at` to 0..1, with clipping. NaN becomes 0."""
    fractions = clip_min(fill_nan((values - zero_at) / (one_at - zero_at)), 0.0)
    return 1 - clip_min(1 - fractions, 0.0)
