"""Causal multi-person pose tracking.

Each pose defines the ROI of the same person in the next frame. Detections start tracks, confirm
them, and recover those whose pose is lost.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from homeact.perception.detection.detections import Detections, Detector
from homeact.perception.pose.blazepose import Pose, PoseEstimator
from homeact.perception.pose.proposals import (
    PersonProposal,
    find_pose,
    is_duplicate_pose,
    matches_box,
    propose_from_detections,
    propose_from_pose_detector,
    propose_from_rotated_frames,
)
from homeact.perception.tracking.config import DEFAULT_TRACKER_CONFIG, TrackerConfig
from homeact.perception.tracking.track import NEVER, Track, TrackedPerson
from homeact.structures import boxes

MIN_AFFINITY = 1e-6


class Tracker(Protocol):
    """Assigns track IDs and poses to the people in consecutive frames."""

    def update(
        self, rgb: np.ndarray, timestamp: float, detections: Detections | None
    ) -> list[TrackedPerson]:
        """Advance by one frame, and return its visible people.

        Args:
            rgb: The (height, width, 3) uint8 frame.
            timestamp: Its time in seconds.
            detections: Its detections, or None if it is not sampled for objects.
        """

    def hide_tracks(self) -> None:
        """Mark every person as occluded, for a frame that shows nothing."""

    def get_state(self) -> dict[str, Any] | None:
        """Return the input of `load_state`, or None if this tracker cannot be checkpointed."""

    def load_state(self, state: dict[str, Any]) -> None:
        """Resume from a `state` that `get_state` returned."""


class PoseTracker:
    """A `Tracker` that runs the landmark model on every frame.

    Attributes:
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
        config: TrackerConfig = DEFAULT_TRACKER_CONFIG,
    ) -> None:
        self.detector, self.estimator = detector, estimator
        self.max_people, self.config = max_people, config
        self._tracks: list[Track] = []
        self._next_track_id = 0
        self._last_search_at = self._last_full_search_at = self._fast_search_until = NEVER

    def update(
        self, rgb: np.ndarray, timestamp: float, detections: Detections | None
    ) -> list[TrackedPerson]:
        """Return the people in `rgb` at `timestamp`, given its optional `detections`."""
        self._tracks = [track for track in self._tracks if track.is_alive(timestamp)]
        has_lost_pose = self._propagate_poses(rgb, timestamp)
        if has_lost_pose or self._last_search_at == NEVER:
            self._fast_search_until = timestamp + self.config.fast_search_duration_seconds
        if detections is not None or has_lost_pose or self._should_search(timestamp):
            self._last_search_at = timestamp
            self._search_frame(rgb, timestamp, detections)
        return [track.emit_observation(rgb, timestamp) for track in self._get_visible_tracks()]

    def hide_tracks(self) -> None:
        """Mark every person as occluded, and search the next frame like the first one."""
        for track in self._tracks:
            track.pose, track.is_visible = None, False
        self._last_search_at = self._last_full_search_at = NEVER

    def get_state(self) -> dict[str, Any]:
        """Return the input of `load_state`. It shares its tracks with this tracker."""
        return {
            "tracks": self._tracks,
            "next_track_id": self._next_track_id,
            "last_search_at": self._last_search_at,
            "last_full_search_at": self._last_full_search_at,
            "fast_search_until": self._fast_search_until,
        }

    def load_state(self, state: dict[str, Any]) -> None:
        """Resume from a `state` that `get_state` returned."""
        self._tracks, self._next_track_id = state["tracks"], state["next_track_id"]
        self._last_search_at = state["last_search_at"]
        self._last_full_search_at = state["last_full_search_at"]
        self._fast_search_until = state["fast_search_until"]

    def _propagate_poses(self, rgb: np.ndarray, timestamp: float) -> bool:
        """Estimate each tracked pose in the new frame. Return whether any was lost."""
        tracks = [track for track in self._tracks if track.pose]
        poses = self._estimate_poses(rgb, timestamp, tracks)
        accepted_poses: list[Pose] = []
        for track, pose in zip(tracks, poses, strict=True):
            if (
                pose
                and boxes.compute_area(pose.box) > 0
                and not is_duplicate_pose(pose, accepted_poses, self.config)
            ):
                accepted_poses.append(pose)
                track.update_pose(pose, rgb)
            else:
                track.pose = None
        return len(accepted_poses) < len(tracks)

    def _estimate_poses(
        self, rgb: np.ndarray, timestamp: float, tracks: list[Track]
    ) -> list[Pose | None]:
        return self.estimator.estimate_poses(rgb, [track.roi for track in tracks])

    def _should_search(self, timestamp: float) -> bool:
        """Return whether a track is exiting, or a search for the largest person's pose is due."""
        if any(track.is_exiting(timestamp) for track in self._get_visible_tracks()):
            return True
        tracks = [track for track in self._tracks if track.is_visible or not track.is_at_edge]
        largest = max(tracks, key=lambda track: float(boxes.compute_area(track.box)), default=None)
        if largest and largest.pose:
            return False
        interval_seconds = (
            self.config.fast_search_interval_seconds
            if timestamp < self._fast_search_until
            else self.config.search_interval_seconds
        )
        return timestamp - self._last_search_at >= interval_seconds

    def _search_frame(
        self, rgb: np.ndarray, timestamp: float, detections: Detections | None
    ) -> None:
        """Run detection passes in order of cost until every track with a pose is confirmed."""
        config = self.config
        is_full = timestamp - self._last_full_search_at >= config.full_search_interval_seconds
        if is_full:
            self._last_full_search_at = timestamp
        for proposals in self._generate_proposals(rgb, timestamp, detections, is_full):
            confident = [proposal for proposal in proposals if proposal.is_high_confidence]
            self._associate_proposals(rgb, timestamp, confident, self.max_people)
            uncertain = [proposal for proposal in proposals if not proposal.is_high_confidence]
            self._associate_proposals(rgb, timestamp, uncertain, int(not self._get_poses()))
            is_confirmed = [track.confirmed_at == timestamp for track in self._tracks if track.pose]
            if is_confirmed and all(is_confirmed):
                break
        for track in self._tracks:
            if track.confirmed_at < timestamp and track.is_exiting(timestamp):
                track.pose, track.is_visible = None, False
            elif track.confirmed_at < timestamp and track.pose is None:
                self._recover_track(rgb, timestamp, track)
            elif is_full and timestamp - track.confirmed_at > config.confirmation_timeout_seconds:
                self._verify_track(rgb, timestamp, track)

    def _generate_proposals(
        self, rgb: np.ndarray, timestamp: float, detections: Detections | None, is_full: bool
    ) -> Iterator[list[PersonProposal]]:
        if detections is not None:
            yield propose_from_detections(detections, self.config)
        if detections is None or is_full:
            # Low resolution also detects large, blurred people that full resolution misses.
            yield propose_from_detections(self.detector.detect(rgb, coarse=True), self.config)
        is_fast_search = timestamp < self._fast_search_until
        if detections is None and is_fast_search and not self._get_poses():
            yield propose_from_detections(self.detector.detect(rgb), self.config)
        if is_full:
            for proposal in propose_from_rotated_frames(rgb, self.detector, self.config):
                yield [proposal]
        if (is_full or is_fast_search) and not self._get_poses():
            yield propose_from_pose_detector(rgb, self.estimator, self.config)

    def _associate_proposals(
        self,
        rgb: np.ndarray,
        timestamp: float,
        proposals: list[PersonProposal],
        max_new_tracks: int,
    ) -> None:
        """Match `proposals` to unconfirmed tracks. Unmatched proposals may start tracks."""
        tracks = [track for track in self._tracks if track.confirmed_at < timestamp]
        affinities = np.reshape(
            [[track.compute_affinity(p.box, timestamp) for track in tracks] for p in proposals],
            (len(proposals), len(tracks)),
        )
        matches = dict(boxes.match_greedy(affinities, MIN_AFFINITY))
        for proposal_index, track_index in matches.items():
            self._update_track(rgb, timestamp, tracks[track_index], proposals[proposal_index])
        unmatched = [proposal for index, proposal in enumerate(proposals) if index not in matches]
        unmatched.sort(key=lambda p: -p.evidence * float(boxes.compute_diagonal(p.box)))
        for proposal in unmatched[:max_new_tracks]:
            if self._can_accept(proposal):
                self._start_track(rgb, timestamp, proposal)

    def _update_track(
        self, rgb: np.ndarray, timestamp: float, track: Track, proposal: PersonProposal
    ) -> None:
        config = self.config
        # The shadow of a person who has left produces low-confidence boxes.
        if track.is_exiting(timestamp) and not proposal.is_high_confidence:
            return
        if track.pose and matches_box(track.pose, proposal.box, config):
            track.confirm_box(proposal.box if proposal.is_high_confidence else track.box, timestamp)
            return
        if not track.is_visible and not self._can_accept(proposal):
            return
        other_poses = self._get_poses(exclude=track)
        is_continuous = track.is_visible and boxes.compute_iou(track.box, proposal.box) > 0
        if other_poses and (not is_continuous or self._is_duplicate_box(proposal, other_poses)):
            proposal, is_continuous = proposal.apply_multi_person_threshold(config), False
        pose = None
        if timestamp >= track.retry_at:
            query = replace(proposal, is_high_confidence=True) if is_continuous else proposal
            prior_roi = track.predict_roi(proposal.box, timestamp)
            if pose := find_pose(self.estimator, rgb, query, other_poses, config, prior_roi):
                track.initialize_pose(pose, timestamp)
            elif proposal.is_high_confidence or other_poses:
                backoff_seconds = (
                    config.multi_person_retry_backoff_seconds
                    if other_poses
                    else config.retry_backoff_seconds
                )
                track.failure_count += 1
                track.retry_at = timestamp + min(
                    backoff_seconds * track.failure_count, config.full_search_interval_seconds
                )
        if pose or (
            proposal.is_high_confidence and not self._is_duplicate_box(proposal, other_poses)
        ):
            track.confirm_box(proposal.box, timestamp)

    def _start_track(self, rgb: np.ndarray, timestamp: float, proposal: PersonProposal) -> None:
        config = self.config
        if other_poses := self._get_poses():
            proposal = proposal.apply_multi_person_threshold(config)
            if timestamp > self._last_full_search_at and (
                not proposal.is_high_confidence or self._is_duplicate_box(proposal, other_poses)
            ):
                return
        pose = find_pose(self.estimator, rgb, proposal, other_poses, config, is_new_track=True)
        overlapping_tracks = [
            track
            for track in self._get_visible_tracks()
            if boxes.compute_intersection_over_min(track.box, proposal.box)
            > config.track_reuse_containment
        ]
        if pose is None and (
            overlapping_tracks
            or not proposal.is_high_confidence
            or proposal.score < config.min_new_track_score
        ):
            return
        # The proposal may be a better box for an existing track whose own box yielded no pose.
        track = next((track for track in overlapping_tracks if track.pose is None), None)
        if track is None:
            track = Track(self._next_track_id, proposal.box, timestamp, config)
            self._tracks.append(track)
            self._next_track_id += 1
        if pose:
            track.initialize_pose(pose, timestamp)
        track.confirm_box(proposal.box, timestamp)

    def _recover_track(self, rgb: np.ndarray, timestamp: float, track: Track) -> None:
        """Search the last box of a `track` that has neither a pose nor a detection."""
        config = self.config
        track.is_visible = False
        proposal = PersonProposal(
            track.box, 0.0, config.recovery_evidence, is_high_confidence=False
        )
        poses = self._get_poses()
        if (
            (prior_roi := track.predict_roi(track.box, timestamp))
            and (timestamp - track.observed_at < config.search_interval_seconds or not poses)
            and timestamp - track.confirmed_at <= config.confirmation_timeout_seconds
            and self._can_accept(proposal)
            and (pose := find_pose(self.estimator, rgb, proposal, poses, config, prior_roi))
        ):
            track.initialize_pose(pose, timestamp)

    def _verify_track(self, rgb: np.ndarray, timestamp: float, track: Track) -> None:
        """Drop the pose of an unconfirmed `track` unless the pose detector finds a body there."""
        bodies = self.estimator.detect_bodies(rgb, track.box, track.roi.angle)
        if any(score >= self.config.min_verification_body_score for _, score in bodies):
            track.confirm_box(track.box, timestamp)
        else:
            track.pose, track.is_visible = None, False

    def _can_accept(self, proposal: PersonProposal) -> bool:
        """Return whether `proposal` may become an additional visible track."""
        tracks = self._get_visible_tracks()
        max_size = max((float(boxes.compute_diagonal(track.box)) for track in tracks), default=0)
        if boxes.compute_diagonal(proposal.box) < self.config.min_relative_size * max_size:
            return False
        if not proposal.is_high_confidence and self._is_duplicate_box(proposal, self._get_poses()):
            return False
        return len(tracks) < self.max_people

    def _is_duplicate_box(self, proposal: PersonProposal, poses: list[Pose]) -> bool:
        """Detectors often output a second box for part of a person."""
        return any(
            boxes.compute_intersection_over_min(pose.box, proposal.box)
            > self.config.duplicate_box_containment
            for pose in poses
        )

    def _get_visible_tracks(self) -> list[Track]:
        return [track for track in self._tracks if track.is_visible]

    def _get_poses(self, exclude: Track | None = None) -> list[Pose]:
        return [track.pose for track in self._tracks if track.pose and track is not exclude]
