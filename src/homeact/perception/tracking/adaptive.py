"""A tracker that runs the models only where the image has changed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from homeact.perception.detection.detections import Detections, Detector
from homeact.perception.pose.blazepose import Pose, PoseEstimator
from homeact.perception.pose.optical_flow import (
    compute_deformation,
    make_flow_image,
    propagate_pose,
)
from homeact.perception.pose.proposals import PersonProposal, propose_from_surroundings
from homeact.perception.scene_change import (
    compute_cell_means,
    compute_changed_fraction,
    has_untracked_motion,
)
from homeact.perception.tracking.config import ADAPTIVE_TRACKER_CONFIG, TrackerConfig
from homeact.perception.tracking.track import NEVER, Track, TrackedPerson
from homeact.perception.tracking.tracker import PoseTracker


@dataclass(frozen=True)
class PoseKeyframe:
    """The landmark model's last output for a track.

    Attributes:
        pose: The output.
        timestamp: Its time in seconds.
        residual: The sum of the residuals of `propagate_pose` since then.
    """

    pose: Pose
    timestamp: float
    residual: float = 0.0


class AdaptivePoseTracker(PoseTracker):
    """Follows poses by optical flow between keyframes, and does not search an unchanged scene.

    Args:
        detector: Runs additional detection passes.
        estimator: Detects bodies and estimates their poses.
        max_people: The maximum number of visible tracks.
        config: The thresholds.
    """

    def __init__(
        self,
        detector: Detector,
        estimator: PoseEstimator,
        max_people: int,
        config: TrackerConfig = ADAPTIVE_TRACKER_CONFIG,
    ) -> None:
        super().__init__(detector, estimator, max_people, config)
        self._keyframes: dict[int, PoseKeyframe] = {}
        self._image = self._previous_image = np.zeros((0, 0), np.uint8)
        self._scene_reference: np.ndarray | None = None
        self._scene_changed_at, self._started_at = NEVER, np.inf
        self._has_untracked_motion = False
        self._recovery_until, self._recovery_box = NEVER, np.zeros(4)

    def update(
        self, rgb: np.ndarray, timestamp: float, detections: Detections | None
    ) -> list[TrackedPerson]:
        """Return the people in `rgb` at `timestamp`, given its optional `detections`."""
        self._started_at = min(self._started_at, timestamp)
        self._previous_image, self._image = self._image, make_flow_image(rgb)
        cells = compute_cell_means(self._image)
        regions = np.reshape([track.box for track in self._get_visible_tracks()], (-1, 4))
        self._has_untracked_motion = self._scene_reference is not None and has_untracked_motion(
            cells, self._scene_reference, regions / (rgb.shape[1::-1] * 2)
        )
        if compute_changed_fraction(cells, self._scene_reference) >= self.config.min_scene_change:
            self._scene_reference, self._scene_changed_at = cells, timestamp
        if self._previous_image.shape != self._image.shape:
            self._keyframes = {}
        posed_tracks = [track for track in self._tracks if track.pose]
        people = super().update(rgb, timestamp, detections)
        if self._get_poses():
            self._recovery_until = NEVER
        # A person who falls is often lost away from the sides, and then lies still.
        for track in posed_tracks:
            if track.pose is None and not track.is_exiting(timestamp):
                self._recovery_until = timestamp + self.config.recovery_seconds
                self._recovery_box = track.box
        return people

    def hide_tracks(self) -> None:
        """Mark every person as occluded, and treat the next frame as a new scene."""
        super().hide_tracks()
        self._scene_reference = None

    def get_state(self) -> dict[str, Any]:
        """Return the input of `load_state`. It shares its tracks with this tracker."""
        return super().get_state() | {
            "keyframes": [*self._keyframes.items()],
            "image": self._image,
            "scene_reference": self._scene_reference,
            "scene_changed_at": self._scene_changed_at,
            "started_at": self._started_at,
            "recovery": (self._recovery_until, self._recovery_box),
        }

    def load_state(self, state: dict[str, Any]) -> None:
        """Resume from a `state` that `get_state` returned."""
        super().load_state(state)
        self._keyframes, self._image = dict(state["keyframes"]), state["image"]
        self._scene_reference = state["scene_reference"]
        self._scene_changed_at, self._started_at = state["scene_changed_at"], state["started_at"]
        self._recovery_until, self._recovery_box = state["recovery"]

    def _estimate_poses(
        self, rgb: np.ndarray, timestamp: float, tracks: list[Track]
    ) -> list[Pose | None]:
        poses = {track.track_id: self._follow_flow(rgb, timestamp, track) for track in tracks}
        self._keyframes = {key: value for key, value in self._keyframes.items() if poses.get(key)}
        due_tracks = [track for track in tracks if poses[track.track_id] is None]
        estimates = super()._estimate_poses(rgb, timestamp, due_tracks)
        for track, pose in zip(due_tracks, estimates, strict=True):
            poses[track.track_id] = pose
            if pose:
                self._keyframes[track.track_id] = PoseKeyframe(pose, timestamp)
        return list(poses.values())

    def _follow_flow(self, rgb: np.ndarray, timestamp: float, track: Track) -> Pose | None:
        """Return the pose of `track` moved by optical flow, or None if a keyframe is due."""
        config, keyframe = self.config, self._keyframes.get(track.track_id)
        if (
            keyframe is None
            or track.pose is None
            or keyframe.timestamp <= track.pose_initialized_at
            or timestamp - track.started_at < config.warmup_seconds
            or (age_seconds := timestamp - keyframe.timestamp) > config.max_keyframe_age_seconds
            or not (result := propagate_pose(track.pose, self._previous_image, self._image, rgb))
        ):
            return None
        pose, residual = result
        keyframe = replace(keyframe, residual=keyframe.residual + residual)
        change = compute_deformation(pose, keyframe.pose) * keyframe.residual * age_seconds
        if change > config.max_pose_change or residual > config.max_flow_residual:
            return None
        self._keyframes[track.track_id] = keyframe
        return pose

    def _should_search(self, timestamp: float) -> bool:
        config = self.config
        # The next scheduled detection may be too late to verify a pose that the last one missed.
        if timestamp - self._last_full_search_at >= config.full_search_interval_seconds and any(
            track.confirmed_at
            < min(self._last_search_at, timestamp - config.confirmation_timeout_seconds)
            for track in self._tracks
            if track.pose
        ):
            return True
        seconds_since_search = timestamp - self._last_search_at
        if self._has_untracked_motion and seconds_since_search >= config.entry_interval_seconds:
            return True
        if timestamp < max(self._recovery_until, self._started_at + config.warmup_seconds):
            return super()._should_search(timestamp)
        return (
            timestamp - self._scene_changed_at <= config.settling_seconds
            and seconds_since_search >= config.min_search_interval_seconds
            and super()._should_search(timestamp)
        )

    def _generate_proposals(
        self, rgb: np.ndarray, timestamp: float, detections: Detections | None, is_full: bool
    ) -> Iterator[list[PersonProposal]]:
        yield from super()._generate_proposals(rgb, timestamp, detections, is_full)
        if is_full and timestamp < self._recovery_until and not self._get_poses():
            yield from propose_from_surroundings(
                rgb, self._recovery_box, self.detector, self.config
            )
