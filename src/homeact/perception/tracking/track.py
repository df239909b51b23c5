"""The tracking state of one person."""

from dataclasses import dataclass, replace

import numpy as np

from homeact.perception.pose.blazepose import Pose, RotatedRoi
from homeact.perception.pose.one_euro import OneEuroFilter
from homeact.perception.tracking.config import TrackerConfig
from homeact.structures import boxes

OUTWARD_SIGNS = np.array([-1, -1, 1, 1])
NEVER = -np.inf


@dataclass(frozen=True)
class TrackedPerson:
    """A track's observation in one frame. Without a pose, the last three attributes are None.

    Attributes:
        track_id: The identifier, unique within a video.
        box: (4,) left, top, right, bottom in pixels.
        keypoints: (33, 3) in pixels.
        visibility: (33,) from 0 to 1.
        features: (features,) activations of the landmark model.
    """

    track_id: int
    box: np.ndarray
    keypoints: np.ndarray | None = None
    visibility: np.ndarray | None = None
    features: np.ndarray | None = None


class Track:
    """One person across frames. Timestamps are in seconds, and boxes are (4,) in pixels.

    Attributes:
        track_id: The identifier, unique within a video.
        box: The latest box.
        config: The thresholds.
        pose: The current pose, or None while it is lost.
        roi: The landmark model's input region for the next frame, once there has been a pose.
        is_visible: Whether the track is reported in the current frame.
        is_at_edge: Whether the last observed box touched the left, right or bottom image edge.
        started_at: The timestamp of the first observation.
        pose_initialized_at: The timestamp of the last `initialize_pose`.
        observed_at: The timestamp of the last observation.
        confirmed_at: The timestamp of the last matching detection.
        retry_at: The earliest timestamp for another pose search in the box.
        failure_count: The number of consecutive failed pose searches.
    """

    def __init__(
        self, track_id: int, box: np.ndarray, timestamp: float, config: TrackerConfig
    ) -> None:
        self.track_id, self.box, self.config = track_id, box, config
        self.pose: Pose | None = None
        self.is_visible = True
        self.is_at_edge = False
        self.started_at = self.observed_at = self.confirmed_at = timestamp
        self.pose_initialized_at = NEVER
        self.retry_at = self._pose_observed_at = self._in_interior_at = NEVER
        self.failure_count = 0
        # Offsets from the keypoints' bounding box to the person's, as fractions of its diagonal.
        self._box_margins = np.zeros(4)

    def initialize_pose(self, pose: Pose, timestamp: float) -> None:
        """Assign a `pose` detected at `timestamp`, and reset the filters and the backoff."""
        self.pose_initialized_at = timestamp
        self.pose, self.is_visible, self.failure_count, self.retry_at = pose, True, 0, NEVER
        # The filter parameters are MediaPipe's.
        self._keypoint_filter, self._axis_filter = OneEuroFilter(0.05, 80), OneEuroFilter(0.01, 10)

    def update_pose(self, pose: Pose, rgb: np.ndarray) -> None:
        """Assign the `pose` tracked into the frame `rgb`, and move the box with it."""
        corners = pose.box + self._box_margins * boxes.compute_diagonal(pose.box)
        self.pose = pose
        self.box = boxes.clip_to_image(boxes.compute_bounding_box(corners.reshape(2, 2)), rgb)

    def confirm_box(self, box: np.ndarray, timestamp: float) -> None:
        """Record that a detection of `box` matched this track at `timestamp`."""
        self.box, self.is_visible, self.confirmed_at = box, True, timestamp
        if self.pose:
            margins = (box - self.pose.box) / (boxes.compute_diagonal(self.pose.box) + 1)
            limits = self.config.min_box_margin, self.config.max_box_margin
            self._box_margins = OUTWARD_SIGNS * (OUTWARD_SIGNS * margins).clip(*limits)

    def emit_observation(self, rgb: np.ndarray, timestamp: float) -> TrackedPerson:
        """Finish the frame `rgb` at `timestamp`, and return the smoothed observation."""
        height, width = rgb.shape[:2]
        left, _, right, bottom = self.box.tolist()
        self.observed_at = timestamp
        low, high = self.config.edge_margin, 1 - self.config.edge_margin
        self.is_at_edge = left < low * width or right > high * width or bottom > high * height
        hip_x = self.pose.axis[0, 0] if self.pose else width / 2
        margin = self.config.interior_margin
        if margin < (left + right) / width / 2 < 1 - margin and 0 < hip_x < width:
            self._in_interior_at = timestamp
        if self.pose is None:
            return TrackedPerson(self.track_id, self.box)
        body_size = float((self.pose.box[2:] - self.pose.box[:2]).mean())
        self.roi = RotatedRoi.from_axis(self._axis_filter(self.pose.axis, timestamp, body_size))
        self._pose_observed_at, self._pose_box_center = timestamp, boxes.compute_center(self.box)
        keypoints = self._keypoint_filter(self.pose.keypoints, timestamp, body_size)
        return TrackedPerson(
            self.track_id, self.box, keypoints, self.pose.visibility, self.pose.features
        )

    def predict_roi(self, box: np.ndarray, timestamp: float) -> RotatedRoi | None:
        """Return the last pose's ROI translated to `box`, or None if it is stale at `timestamp`."""
        age_seconds = timestamp - self._pose_observed_at
        if self.is_exiting(timestamp) or age_seconds > self.config.roi_prior_timeout_seconds:
            return None
        dx, dy = (boxes.compute_center(box) - self._pose_box_center).tolist()
        return replace(self.roi, x=self.roi.x + dx, y=self.roi.y + dy)

    def is_exiting(self, timestamp: float) -> bool:
        """Return whether the track reached a side of the image shortly before `timestamp`.

        There the landmark model can keep reporting a pose after the person has left.
        """
        return (
            self._in_interior_at < self.observed_at
            and timestamp - self._in_interior_at < self.config.exit_duration_seconds
        )

    def is_alive(self, timestamp: float) -> bool:
        """Return whether the track is visible, or has not timed out at `timestamp`."""
        timeout_seconds = (
            self.config.edge_track_timeout_seconds
            if self.is_at_edge
            else self.config.interior_track_timeout_seconds
        )
        return self.is_visible or timestamp - self.observed_at <= timeout_seconds

    def compute_affinity(self, box: np.ndarray, timestamp: float) -> float:
        """Return the association score of `box` at `timestamp`, or 0 if it cannot match.

        Overlap ranks above containment, and containment above distance. Only a track without a
        pose can match by distance.
        """
        config = self.config
        iou = float(boxes.compute_iou(self.box, box))
        if iou >= config.association_iou:
            return 1 + iou + self.is_visible
        if boxes.compute_intersection_over_min(self.box, box) > config.association_containment:
            return config.association_iou + iou
        min_size, max_size = sorted(float(boxes.compute_diagonal(b)) for b in (self.box, box))
        if self.pose or min_size < config.min_association_size_ratio * max_size:
            return 0.0
        growth = config.association_growth_rate * (timestamp - self.observed_at)
        growth = min(growth, config.max_association_growth)
        max_distance = (1 if self.is_at_edge else 1 + growth) * max_size
        distance = float(np.linalg.norm(boxes.compute_center(self.box) - boxes.compute_center(box)))
        return config.association_iou * max(1 - distance / max_distance, 0.0)
