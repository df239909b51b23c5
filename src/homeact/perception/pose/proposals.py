"""Generates person proposals, and finds the initial pose in a proposal's box."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import cv2
import numpy as np

from homeact.perception.detection.detections import PERSON_CLASS, Detections, Detector
from homeact.perception.pose.blazepose import POSE_BOX_PADDING, Pose, PoseEstimator, RotatedRoi
from homeact.perception.tracking.config import TrackerConfig
from homeact.structures import boxes

HORIZONTAL_ANGLES = (math.pi / 2, -math.pi / 2)
HEAD_AND_SHOULDER_JOINTS = slice(0, 13)
ROTATED_FRAME_SIDE = 640
FALLBACK_ROI_SCALE = 1.3
SURROUNDINGS_RADIUS = 0.8  # of the longer side of the box


@dataclass(frozen=True)
class PersonProposal:
    """A box that may contain a person.

    Attributes:
        box: (4,) left, top, right, bottom in pixels.
        score: The detector's score.
        evidence: The score weighted by the reliability of its detection pass.
        is_high_confidence: Whether the box is accepted without a pose.
    """

    box: np.ndarray
    score: float
    evidence: float
    is_high_confidence: bool

    def apply_multi_person_threshold(self, config: TrackerConfig) -> "PersonProposal":
        """Return this proposal under the stricter thresholds of `config` for a second person.

        Coats and cushions are frequent false positives.
        """
        if self.score >= config.multi_person_high_confidence_score:
            return self
        evidence = config.multi_person_evidence_weight * self.score
        return replace(self, evidence=evidence, is_high_confidence=False)


def propose_from_detections(detections: Detections, config: TrackerConfig) -> list[PersonProposal]:
    """Return a proposal, weighted by `config`, for each person in upright `detections`."""
    is_person = detections.classes == PERSON_CLASS
    scores = detections.scores[is_person].tolist()
    return [
        PersonProposal(
            box,
            score,
            evidence=config.upright_evidence_weight * score,
            is_high_confidence=score >= config.high_confidence_score,
        )
        for box, score in zip(detections.boxes[is_person], scores, strict=True)
    ]


def propose_from_rotated_frames(
    rgb: np.ndarray, detector: Detector, config: TrackerConfig
) -> Iterator[PersonProposal]:
    """Yield the best person box of the frame rotated by each of ±90°, to find lying people.

    Args:
        rgb: The (height, width, 3) uint8 frame. Boxes are in its pixels.
        detector: Runs lazily, once for each rotation.
        config: The thresholds.
    """
    height, width = rgb.shape[:2]
    scale = max(max(height, width) // ROTATED_FRAME_SIDE, 1)
    downscaled = cv2.resize(rgb, (max(width // scale, 1), max(height // scale, 1)))
    for rotation in (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_90_COUNTERCLOCKWISE):
        detections = detector.detect(cv2.rotate(downscaled, rotation), coarse=True)
        for best in propose_from_detections(detections, config)[:1]:
            left, top, right, bottom = best.box * scale
            if rotation == cv2.ROTATE_90_CLOCKWISE:
                corners = [top, height - right, bottom, height - left]
            else:
                corners = [width - bottom, left, width - top, right]
            box = np.array(corners, np.float32)
            yield PersonProposal(box, best.score, best.score, is_high_confidence=False)


def propose_from_surroundings(
    rgb: np.ndarray, box: np.ndarray, detector: Detector, config: TrackerConfig
) -> Iterator[list[PersonProposal]]:
    """Yield the proposals of an upright and two rotated passes over the magnified area of a box.

    Args:
        rgb: The (height, width, 3) uint8 frame. Boxes are in its pixels.
        box: (4,) the last box of a person who was lost.
        detector: Runs lazily, once for each pass.
        config: The thresholds.
    """
    center, radius = boxes.compute_center(box), SURROUNDINGS_RADIUS * (box[2:] - box[:2]).max()
    corners = boxes.clip_to_image(np.concatenate([center - radius, center + radius]), rgb)
    left, top, right, bottom = corners.astype(int).tolist()
    if min(right - left, bottom - top) < 2:
        return
    crop, offset = rgb[top:bottom, left:right], np.array([left, top] * 2, np.float32)
    upright = propose_from_detections(detector.detect(crop, coarse=True), config)[:1]
    for proposal in chain(upright, propose_from_rotated_frames(crop, detector, config)):
        yield [replace(proposal, box=proposal.box + offset, is_high_confidence=False)]


def propose_from_pose_detector(
    rgb: np.ndarray, estimator: PoseEstimator, config: TrackerConfig
) -> list[PersonProposal]:
    """Return at most one proposal: the pose detector's best body in the whole frame.

    Args:
        rgb: The (height, width, 3) uint8 frame.
        estimator: The pose models.
        config: The thresholds.
    """
    frame_box = np.array([0, 0, rgb.shape[1], rgb.shape[0]], np.float32)
    bodies = islice(estimator.detect_bodies(rgb, frame_box, 0.0), 1)
    rois = [roi for roi, score in bodies if score >= config.high_body_score]
    pose_boxes = (
        boxes.clip_to_image(boxes.pad_box(pose.box, POSE_BOX_PADDING), rgb)
        for pose in estimator.estimate_poses(rgb, rois)
        if pose
    )
    return [PersonProposal(box, 0.0, 0.0, is_high_confidence=False) for box in pose_boxes]


def find_pose(
    estimator: PoseEstimator,
    rgb: np.ndarray,
    proposal: PersonProposal,
    existing_poses: Sequence[Pose],
    config: TrackerConfig,
    prior_roi: RotatedRoi | None = None,
    is_new_track: bool = False,
) -> Pose | None:
    """Return the first pose that matches a proposal's box, or None.

    Args:
        estimator: The pose models.
        rgb: The (height, width, 3) uint8 frame.
        proposal: The box to search.
        existing_poses: Poses of other tracks, whose duplicates are rejected.
        config: The thresholds.
        prior_roi: An ROI to try first.
        is_new_track: Whether an inverted pose needs a high body score.
    """
    priors = [(prior_roi, config.high_body_score)] if prior_roi else []
    for roi, body_score in chain(priors, _generate_rois(estimator, rgb, proposal.box, config)):
        evidence = proposal.evidence + body_score
        if not proposal.is_high_confidence and evidence < config.min_combined_evidence:
            continue
        [pose] = estimator.estimate_poses(rgb, [roi])
        if pose and not body_score:  # A pose from a fallback ROI must survive one tracking step.
            [pose] = estimator.estimate_poses(rgb, [RotatedRoi.from_axis(pose.axis)])
        must_be_upright = is_new_track and body_score < config.high_body_score
        if (
            pose
            and (proposal.is_high_confidence or pose.presence >= config.min_low_confidence_presence)
            and not (must_be_upright and _is_inverted(pose, config))
            and matches_box(pose, proposal.box, config)
            and not is_duplicate_pose(pose, existing_poses, config)
        ):
            return pose
    return None


def matches_box(pose: Pose, box: np.ndarray, config: TrackerConfig) -> bool:
    """Return whether the IoU of `pose` and the (4,) `box` reaches `config.min_pose_box_iou`."""
    return bool(boxes.compute_iou(pose.box, box) >= config.min_pose_box_iou)


def is_duplicate_pose(pose: Pose, other_poses: Sequence[Pose], config: TrackerConfig) -> bool:
    """Return whether `pose` is within `config.duplicate_pose_distance` of any of `other_poses`."""
    points = pose.keypoints[HEAD_AND_SHOULDER_JOINTS, :2]
    for other in other_poses:
        offsets = points - other.keypoints[HEAD_AND_SHOULDER_JOINTS, :2]
        min_size = min(boxes.compute_diagonal(pose.box), boxes.compute_diagonal(other.box))
        if np.linalg.norm(offsets, axis=1).mean() < config.duplicate_pose_distance * min_size:
            return True
    return False


def _is_inverted(pose: Pose, config: TrackerConfig) -> bool:
    return abs(RotatedRoi.from_axis(pose.axis).angle) > config.inverted_angle_radians


def _generate_rois(
    estimator: PoseEstimator, rgb: np.ndarray, box: np.ndarray, config: TrackerConfig
) -> Iterator[tuple[RotatedRoi, float]]:
    """Lazily yield (ROI, body score) pairs for `box`, best first. Fallback ROIs have score 0."""
    bodies = list(estimator.detect_bodies(rgb, box, 0.0))[:2]
    yield from (body for body in bodies if body[1] >= config.high_body_score)
    bodies = [body for body in bodies if body[1] < config.high_body_score]
    width, height = (box[2:] - box[:2]).tolist()
    angles = HORIZONTAL_ANGLES if height < config.max_aspect_ratio_for_rotation * width else ()
    for angle in angles:
        bodies += list(estimator.detect_bodies(rgb, box, angle))[:1]
    yield from sorted(bodies, key=lambda body: -body[1])[:3]
    x, y = boxes.compute_center(box).tolist()
    for angle in (0.0, *angles):
        yield RotatedRoi(x, y, FALLBACK_ROI_SCALE * max(width, height), angle), 0.0
