"""Converts frames to Recordings, by the same causal steps for a camera and a file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path
from typing import Any

import numpy as np

from homeact.cpu import get_cpu_count
from homeact.errors import HomeactError
from homeact.io.video.frame_sampler import FrameSampler
from homeact.io.video.reader import TimedFrame, VideoReader
from homeact.perception.backends import Backend, load_backend
from homeact.perception.detection.detections import PERSON_CLASS, Detections
from homeact.perception.exposure import is_blank_frame
from homeact.perception.optional_streams import OptionalStreamExtractor
from homeact.perception.pose.blazepose import JOINT_COUNT
from homeact.perception.prefetch import prefetch
from homeact.perception.scene_change import DetectionScheduler, compute_cell_means
from homeact.perception.settings import PerceptionSettings
from homeact.perception.tracking.track import TrackedPerson
from homeact.structures.recording import SCENE, Appearance, Objects, People, Recording
from homeact.structures.skeleton import load_skeleton

SKELETON = load_skeleton("mediapipe33")
PREFETCH_FRAME_COUNT = 12


class _FramePlan(Enum):
    """The work on one sampled frame."""

    SKIP_BLANK = auto()
    TRACK = auto()
    REPEAT_OBJECTS = auto()
    DETECT_OBJECTS = auto()


class Perceiver:
    """Runs detection, tracking and encoding on one video or camera, and holds its state.

    Args:
        settings: The perception settings.
        model_directory: The output of `copy_models`, or None for the user's model cache.
        backend: Models that are already loaded, to share them between perceivers.
    """

    def __init__(
        self,
        settings: PerceptionSettings,
        model_directory: Path | None = None,
        backend: Backend | None = None,
    ) -> None:
        self.settings = settings
        self.backend = backend or load_backend(settings, model_directory)
        self.reset()

    def reset(self) -> None:
        """Clear all tracks and sampling state, for another video."""
        self._tracker = self.backend.create_tracker()
        self._pose_sampler = FrameSampler(self.settings.frame_rate_hz)
        self._scheduler = DetectionScheduler(
            FrameSampler(self.settings.object_rate_hz, warmup=True), self.settings.is_adaptive
        )
        # By track ID, accumulated since the last frame that was sampled for objects.
        self._pose_features: dict[int, list[np.ndarray]] = {}
        # The results of the last detection, which are repeated until the next one.
        self._objects: Objects | None = None
        self._detector_features: dict[int, np.ndarray] = {}
        self._optional_extractor = OptionalStreamExtractor(self.settings, self.backend.encoders)

    def step(self, rgb: np.ndarray, seconds: float) -> Recording | None:
        """Process one frame.

        Args:
            rgb: The (height, width, 3) uint8 frame.
            seconds: Its timestamp.

        Returns:
            The frame's Recording, or None if the frame is not sampled at `pose_hz`.
        """
        if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or not rgb.size:
            raise HomeactError(
                f"rgb must be a (height, width, 3) uint8 RGB array, not {rgb.shape} {rgb.dtype}."
            )
        if not self._pose_sampler.should_sample(seconds):
            return None
        rgb = np.ascontiguousarray(rgb)
        plan = _plan_frame(self._scheduler, rgb, seconds)
        detections = self.backend.detector.detect(rgb) if plan is plan.DETECT_OBJECTS else None
        return self._process_frame(rgb, seconds, plan, detections)

    def observe(self, path: Path) -> Iterator[tuple[np.ndarray, Recording]]:
        """Yield (RGB frame, Recording) for each sampled frame of the video or image at `path`.

        The last Recording carries the file's warning.
        """
        reader = VideoReader(path, self.settings.frame_rate_hz, get_cpu_count())
        if self._pose_sampler.has_started:
            self.reset()
        previous = None
        for current in self.process_frames(reader):
            if previous:
                yield previous
            previous = current
        if previous:
            yield previous[0], replace(previous[1], warning=reader.warning)

    def process_frames(
        self, frames: Iterable[TimedFrame]
    ) -> Iterator[tuple[np.ndarray, Recording]]:
        """Yield (RGB frame, Recording) for `frames` that are already sampled at `pose_hz`.

        The results equal those of `step`, but decoding and detection run in background threads.
        """
        submit, detect = self.backend.detection_executor.submit, self.backend.detector.detect
        # The prefetch thread has its own scheduler, so that `get_state` matches the yielded frame.
        scheduler = deepcopy(self._scheduler)

        def submit_frames() -> Iterator[tuple[Any, ...]]:
            for timestamp, rgb in frames:
                plan = _plan_frame(scheduler, rgb, timestamp)
                future = submit(detect, rgb) if plan is plan.DETECT_OBJECTS else None
                snapshot = None if plan in (plan.TRACK, plan.SKIP_BLANK) else deepcopy(scheduler)
                yield timestamp, rgb, plan, future, snapshot

        for timestamp, rgb, plan, future, snapshot in prefetch(
            submit_frames(), PREFETCH_FRAME_COUNT
        ):
            self._pose_sampler.should_sample(timestamp)
            self._scheduler = snapshot or self._scheduler
            yield rgb, self._process_frame(rgb, timestamp, plan, future and future.result())

    def get_state(self) -> dict[str, Any] | None:
        """Return the input of `load_state`, or None if the tracker cannot be checkpointed."""
        if (tracker_state := self._tracker.get_state()) is None:
            return None
        return {
            "tracker": tracker_state,
            "scheduler": self._scheduler,
            "objects": self._objects,
            "detector_features": [*self._detector_features.items()],
            "pose_features": [*self._pose_features.items()],  # JSON has no integer keys.
        }

    def load_state(self, state: dict[str, Any]) -> None:
        """Resume tracking from a `state` that `get_state` returned."""
        self._tracker.load_state(state["tracker"])
        self._scheduler, self._objects = state["scheduler"], state["objects"]
        self._detector_features = dict(state["detector_features"])
        self._pose_features = dict(state["pose_features"])

    def _process_frame(
        self, rgb: np.ndarray, timestamp: float, plan: _FramePlan, detections: Detections | None
    ) -> Recording:
        image_size = rgb.shape[1], rgb.shape[0]
        if plan is plan.SKIP_BLANK:
            self._tracker.hide_tracks()
            return Recording(0.0, image_size, build_people_stream(timestamp, []))
        tracked_people = self._tracker.update(rgb, timestamp, detections)
        people = build_people_stream(timestamp, tracked_people)
        self._optional_extractor.add_frame(rgb, timestamp, people)
        recording = self._optional_extractor.flush_streams()
        for person in tracked_people:
            if person.features is not None:
                self._pose_features.setdefault(person.track_id, []).append(person.features)
        if plan is plan.TRACK:
            return replace(recording, image_size=image_size, people=people)
        objects, appearance = self._sample_objects(rgb, timestamp, tracked_people, detections)
        appearance = {**recording.appearance, **appearance}
        return replace(
            recording, image_size=image_size, people=people, objects=objects, appearance=appearance
        )

    def _sample_objects(
        self,
        rgb: np.ndarray,
        timestamp: float,
        tracked_people: list[TrackedPerson],
        detections: Detections | None,
    ) -> tuple[Objects, dict[str, Appearance]]:
        """Return the objects and the models' features. Without `detections`, repeat the last."""
        rois = {SCENE: np.array([0, 0, rgb.shape[1], rgb.shape[0]])}
        rois |= {person.track_id: person.box for person in tracked_people}
        if detections is None and not rois.keys() <= self._detector_features.keys():
            detections = self.backend.detector.detect(rgb)
        if detections:
            self._objects = _build_object_stream(timestamp, detections)
            self._detector_features = {
                track_id: detections.pool_roi_features(box) for track_id, box in rois.items()
            }
        assert self._objects
        times = np.full_like(self._objects.times, timestamp)
        objects = replace(self._objects, sampled=np.array([timestamp], float), times=times)
        features = {track_id: self._detector_features[track_id] for track_id in rois}
        appearance = {self.settings.detector: _build_appearance_stream(timestamp, features)}
        if self._pose_features:
            mean_features = {
                track_id: np.mean(vectors, axis=0)
                for track_id, vectors in self._pose_features.items()
            }
            appearance["pose"] = _build_appearance_stream(timestamp, mean_features)
            self._pose_features = {}
        return objects, appearance


def _plan_frame(scheduler: DetectionScheduler, rgb: np.ndarray, timestamp: float) -> _FramePlan:
    cells = compute_cell_means(rgb)
    if is_blank_frame(cells):
        return _FramePlan.SKIP_BLANK
    is_sampled, should_detect = scheduler.plan_frame(timestamp, cells)
    if not is_sampled:
        return _FramePlan.TRACK
    return _FramePlan.DETECT_OBJECTS if should_detect else _FramePlan.REPEAT_OBJECTS


def build_people_stream(timestamp: float, tracked_people: Sequence[TrackedPerson]) -> People:
    """Return the `tracked_people` of the frame at `timestamp` (seconds). A missing pose is NaN."""
    keypoints = np.full((len(tracked_people), JOINT_COUNT, 3), np.nan, np.float32)
    confidence = np.full((len(tracked_people), JOINT_COUNT), np.nan, np.float32)
    for row, person in enumerate(tracked_people):
        if person.keypoints is not None:
            keypoints[row], confidence[row] = person.keypoints, person.visibility
    return People(
        SKELETON,
        sampled=np.array([timestamp], float),
        times=np.full(len(tracked_people), timestamp, float),
        person=np.array([person.track_id for person in tracked_people], np.int32),
        boxes=np.array([person.box for person in tracked_people], np.float32).reshape(-1, 4),
        keypoints=keypoints,
        confidence=confidence,
    )


def _build_object_stream(timestamp: float, detections: Detections) -> Objects:
    is_object = detections.classes != PERSON_CLASS
    return Objects(
        sampled=np.array([timestamp], float),
        times=np.full(is_object.sum(), timestamp, float),
        classes=detections.classes[is_object].astype(np.int32),
        scores=detections.scores[is_object].astype(np.float32),
        boxes=detections.boxes[is_object].astype(np.float32),
    )


def _build_appearance_stream(timestamp: float, vectors: Mapping[int, np.ndarray]) -> Appearance:
    return Appearance(
        times=np.full(len(vectors), timestamp, float),
        person=np.array(list(vectors), np.int32),
        vectors=np.array(list(vectors.values()), np.float16),
    )
