"""The thresholds of person tracking."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class TrackerConfig:
    """Thresholds for `PoseTracker`, its tracks and its proposals.

    The recording cache key does not cover these values, so changing a default requires a new
    `CACHE_VERSION`. A containment is the intersection of two boxes over the smaller area. A body
    score comes from the pose detector, and a presence from the landmark model.

    Attributes:
        search_interval_seconds: The interval between detection passes while a pose is missing.
        fast_search_interval_seconds: The same interval at the start and after a lost pose.
        fast_search_duration_seconds: How long the shorter interval applies.
        full_search_interval_seconds: The interval between searches that include rotated frames.
            It is also the maximum retry backoff.
        retry_backoff_seconds: The backoff added each time that a box yields no pose.
        multi_person_retry_backoff_seconds: The same backoff while another track has a pose.
        high_confidence_score: The score at which an upright box needs no pose.
        multi_person_high_confidence_score: The same score while another track has a pose.
        upright_evidence_weight: The evidence per unit of score of an upright box. Detectors have
            many more false positives in rotated frames, where the weight is 1.
        multi_person_evidence_weight: The weight of a low-confidence box while another track has a
            pose.
        min_combined_evidence: The minimum sum of evidence and body score of a low-confidence box.
        min_low_confidence_presence: The minimum presence of a pose in a low-confidence box.
        high_body_score: The body score at which an ROI is tried first.
        max_aspect_ratio_for_rotation: Rotated ROIs are tried in boxes whose height / width is
            below this.
        min_pose_box_iou: The minimum IoU between a pose's bounding box and its detection.
        inverted_angle_radians: A new pose rotated further needs `high_body_score`, because
            hanging clothes are often detected as an inverted person.
        duplicate_pose_distance: Two poses are duplicates below this mean distance of their head
            and shoulder keypoints, as a fraction of the smaller box diagonal.
        duplicate_box_containment: A box is a duplicate of a pose above this containment.
        min_new_track_score: The score at which a box starts a track without a pose.
        track_reuse_containment: Above this containment, a new pose goes to an existing track that
            has none.
        min_relative_size: The minimum box diagonal, as a fraction of the largest visible one.
        association_iou: The IoU at which a box matches a track directly.
        association_containment: The containment above which it matches with a lower affinity.
        min_association_size_ratio: The minimum ratio of diagonals for a match by distance.
        association_growth_rate: The distance gate is one box diagonal, and grows by this many per
            second of absence.
        max_association_growth: The limit of that growth, in box diagonals.
        confirmation_timeout_seconds: A pose without a matching box is verified after this long,
            because the landmark model can lock onto furniture.
        min_verification_body_score: The body score that passes this verification.
        recovery_evidence: The evidence assigned to the last box of a track that was just lost.
        roi_prior_timeout_seconds: How long the ROI of a lost pose is reused.
        exit_duration_seconds: How long a track counts as exiting after it reaches a side.
        edge_track_timeout_seconds: How long a track that was lost at an image edge keeps its ID.
        interior_track_timeout_seconds: The same for a track lost elsewhere, probably by occlusion.
        edge_margin: A box is at an edge within this fraction of the image size.
        interior_margin: A track is at a side if its box center is within this fraction of the
            image width.
        min_box_margin: The minimum outward margin from the keypoints' bounding box to the person's
            box, as a fraction of the diagonal.
        max_box_margin: The maximum of that margin.
        warmup_seconds: In adaptive tracking, every frame of a track is a keyframe for this long,
            because its first prediction has no other frames.
        max_keyframe_age_seconds: The maximum interval between keyframes.
        max_pose_change: A keyframe is due when the product of the pose's deformation, the summed
            flow residual and the seconds since the last keyframe exceeds this.
        max_flow_residual: It is also due when one frame's residual exceeds this, in gray levels.
        min_scene_change: The changed fraction of the frame that allows detection passes.
        settling_seconds: How long they continue after the last change. It spans a full search.
        min_search_interval_seconds: Their minimum interval after the warm-up of a video.
        entry_interval_seconds: Their interval while something moves outside all tracks.
        recovery_seconds: How long they continue in any scene after a pose is lost away from the
            sides. Full searches then also magnify the last box.
    """

    search_interval_seconds: float = 0.29
    fast_search_interval_seconds: float = 0.09
    fast_search_duration_seconds: float = 1.0
    full_search_interval_seconds: float = 0.95
    retry_backoff_seconds: float = 0.025
    multi_person_retry_backoff_seconds: float = 0.25

    high_confidence_score: float = 0.35
    multi_person_high_confidence_score: float = 0.7
    upright_evidence_weight: float = 3.0
    multi_person_evidence_weight: float = 0.5
    min_combined_evidence: float = 0.7
    min_low_confidence_presence: float = 0.9
    high_body_score: float = 0.6
    max_aspect_ratio_for_rotation: float = 1.5
    min_pose_box_iou: float = 0.25
    inverted_angle_radians: float = math.radians(135)
    duplicate_pose_distance: float = 0.1
    duplicate_box_containment: float = 0.6

    min_new_track_score: float = 0.5
    track_reuse_containment: float = 0.7
    min_relative_size: float = 0.3
    association_iou: float = 0.3
    association_containment: float = 0.6
    min_association_size_ratio: float = 0.4
    association_growth_rate: float = 1.0
    max_association_growth: float = 2.0

    confirmation_timeout_seconds: float = 1.5
    min_verification_body_score: float = 0.4
    recovery_evidence: float = 0.4
    roi_prior_timeout_seconds: float = 1.0
    exit_duration_seconds: float = 2.0
    edge_track_timeout_seconds: float = 2.0
    interior_track_timeout_seconds: float = 10.0

    edge_margin: float = 0.02
    interior_margin: float = 0.05
    min_box_margin: float = -0.03
    max_box_margin: float = 0.15

    warmup_seconds: float = 1.05
    max_keyframe_age_seconds: float = 0.95
    max_pose_change: float = 0.05
    max_flow_residual: float = 20.0
    min_scene_change: float = 0.0015
    settling_seconds: float = 1.3
    recovery_seconds: float = 8.0
    entry_interval_seconds: float = 0.95
    min_search_interval_seconds: float = 0.19


DEFAULT_TRACKER_CONFIG = TrackerConfig()
ADAPTIVE_TRACKER_CONFIG = TrackerConfig(
    confirmation_timeout_seconds=2.5, association_growth_rate=1.5
)
"""Detection passes are sparser, so confirmations and last observations are older."""
