"""A `Tracker` that runs the MediaPipe library, as the reference for the OpenVINO port."""

import weakref
from pathlib import Path
from typing import Any

import numpy as np
from packaging.version import Version

from homeact.errors import HomeactError
from homeact.perception.detection.detections import Detections
from homeact.perception.pose.blazepose import POSE_BOX_PADDING
from homeact.perception.tracking.config import DEFAULT_TRACKER_CONFIG
from homeact.perception.tracking.track import TrackedPerson
from homeact.structures import boxes

INSTALL_COMMAND = "pip install absl-py flatbuffers && pip install --no-deps mediapipe==0.10.33"
MIN_ASSOCIATION_IOU = 0.1
TRACK_TIMEOUT_SECONDS = DEFAULT_TRACKER_CONFIG.edge_track_timeout_seconds


class MediaPipeTracker:
    """Runs PoseLandmarker in video mode. It outputs no IDs, so they are assigned by box IoU.

    Args:
        weights_path: The `.task` file.
        max_people: The maximum number of poses per frame.
    """

    def __init__(self, weights_path: Path, max_people: int) -> None:
        self._mediapipe = import_mediapipe()
        vision = self._mediapipe.tasks.vision
        options = vision.PoseLandmarkerOptions(
            self._mediapipe.tasks.BaseOptions(model_asset_buffer=weights_path.read_bytes()),
            running_mode=vision.RunningMode.VIDEO,
            num_poses=max_people,
        )
        try:
            self._landmarker = vision.PoseLandmarker.create_from_options(options)
        except OSError as error:
            raise HomeactError(
                f"MediaPipe cannot start: {error}. On Debian, install libegl1 and libgles2."
            ) from error
        weakref.finalize(self, self._landmarker.close)
        self._last_observations: dict[int, tuple[float, np.ndarray]] = {}
        self._next_track_id = 0
        self._timestamp_ms = -1

    def update(
        self, rgb: np.ndarray, timestamp: float, detections: Detections | None
    ) -> list[TrackedPerson]:
        """Return the people in the frame `rgb` at `timestamp` (seconds). Ignores `detections`."""
        image = self._mediapipe.Image(self._mediapipe.ImageFormat.SRGB, np.ascontiguousarray(rgb))
        self._timestamp_ms = max(round(timestamp * 1000), self._timestamp_ms + 1)
        result = self._landmarker.detect_for_video(image, self._timestamp_ms)
        height, width = rgb.shape[:2]
        poses = [
            np.array([(p.x * width, p.y * height, p.z * width, p.visibility) for p in landmarks])
            for landmarks in result.pose_landmarks
        ]
        keypoint_boxes = (boxes.compute_bounding_box(pose[:, :2]) for pose in poses)
        person_boxes = [
            boxes.clip_to_image(boxes.pad_box(box, POSE_BOX_PADDING), rgb) for box in keypoint_boxes
        ]
        track_ids = self._assign_track_ids(person_boxes, timestamp)
        return [
            TrackedPerson(track_id, box, pose[:, :3], pose[:, 3])
            for track_id, box, pose in zip(track_ids, person_boxes, poses, strict=True)
        ]

    def hide_tracks(self) -> None:
        """Do nothing, because MediaPipe validates its tracked poses in each frame."""

    def get_state(self) -> None:
        """Return None, because MediaPipe does not expose its tracking state."""

    def load_state(self, state: dict[str, Any]) -> None:
        """Reject any `state`, because `get_state` never returns one."""
        raise TypeError("MediaPipeTracker cannot resume from a checkpoint.")

    def _assign_track_ids(self, person_boxes: list[np.ndarray], timestamp: float) -> list[int]:
        self._last_observations = {
            track_id: (observed_at, box)
            for track_id, (observed_at, box) in self._last_observations.items()
            if timestamp - observed_at <= TRACK_TIMEOUT_SECONDS
        }
        active_ids = list(self._last_observations)
        last_boxes = np.reshape([box for _, box in self._last_observations.values()], (1, -1, 4))
        ious = boxes.compute_iou(np.reshape(person_boxes, (-1, 1, 4)), last_boxes)
        matches = boxes.match_greedy(ious, MIN_ASSOCIATION_IOU)
        track_ids = {row: active_ids[column] for row, column in matches}
        for row, box in enumerate(person_boxes):
            if row not in track_ids:
                track_ids[row] = self._next_track_id
                self._next_track_id += 1
            self._last_observations[track_ids[row]] = timestamp, box
        return [track_ids[row] for row in range(len(person_boxes))]


def import_mediapipe() -> Any:
    """Return the `mediapipe` module.

    Raises:
        HomeactError: It is not installed, or its version sends usage metrics.
    """
    try:
        import mediapipe
    except ModuleNotFoundError as error:
        raise HomeactError(f"{error.name} is not installed. Run: {INSTALL_COMMAND}") from error
    if Version(mediapipe.__version__) >= Version("0.10.35"):
        raise HomeactError(
            f"mediapipe {mediapipe.__version__} is not supported, because it sends usage metrics. "
            f"Run: {INSTALL_COMMAND}"
        )
    return mediapipe
