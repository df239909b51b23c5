"""Periodic checkpoints that let the extraction of a long video resume after an interruption."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from homeact.errors import HomeactError
from homeact.io.atomic import write_text
from homeact.io.recording_npz import load_recording, save_recording
from homeact.io.video.frame_sampler import FrameSampler
from homeact.perception.optional_streams import EncodedCrop
from homeact.perception.pose.blazepose import Pose, RotatedRoi
from homeact.perception.pose.one_euro import OneEuroFilter
from homeact.perception.scene_change import DetectionScheduler
from homeact.perception.tracking.adaptive import PoseKeyframe
from homeact.perception.tracking.config import TrackerConfig
from homeact.perception.tracking.track import Track
from homeact.resume.keys import compute_resume_key
from homeact.structures.recording import Objects, Recording
from homeact.structures.recording_buffer import RecordingBuffer

STATE_VERSION = 4
SAVE_INTERVAL_SECONDS = 20.0
TYPES_BY_TAG: dict[str, type] = {
    "track": Track,
    "tracker_config": TrackerConfig,
    "pose": Pose,
    "roi": RotatedRoi,
    "one_euro_filter": OneEuroFilter,
    "frame_sampler": FrameSampler,
    "detection_scheduler": DetectionScheduler,
    "pose_keyframe": PoseKeyframe,
    "encoded_crop": EncodedCrop,
    "objects": Objects,
}
TAGS_BY_TYPE = {value_type: tag for tag, value_type in TYPES_BY_TAG.items()}


class ExtractionCheckpoint:
    """The partial result and the state of one pass over a file.

    The state contains instance attributes, so it is loaded only if its version and its digest of
    the source code are the current ones. Otherwise the pass restarts.

    Args:
        path: The path without a suffix. Its name covers the video, the settings and the weights.

    Attributes:
        buffer: The frames extracted so far.
        resume_timestamp: The time in seconds of the last restored frame, or -inf.
        state: The restored state, or None.
    """

    def __init__(self, path: Path) -> None:
        self._buffer_path, self._state_path = path.with_suffix(".tape"), path.with_suffix(".json")
        self._started_at = self._saved_at = monotonic()
        self.buffer, self.resume_timestamp = RecordingBuffer(), -np.inf
        self.state: Any = None
        with suppress(OSError, HomeactError, ValueError, KeyError, TypeError):
            stored = json.loads(self._state_path.read_bytes(), object_hook=_decode_object)
            if (stored["version"], stored["key"]) != (STATE_VERSION, self._compute_key()):
                return
            recording = load_recording(self._buffer_path)
            if recording.seconds == stored["seconds"]:  # A run can be killed between the writes.
                self.buffer.append(recording)
                self.resume_timestamp, self.state = stored["seconds"], stored["state"]

    def append_frame(
        self, frame_recording: Recording, timestamp: float, get_state: Callable[[], Any]
    ) -> None:
        """Buffer one frame, and save a checkpoint if one is due.

        The interval grows with the elapsed time, which keeps the total written linear in it.

        Args:
            frame_recording: The frame's result.
            timestamp: Its time in seconds.
            get_state: Returns the state after this frame. With None, nothing is saved.
        """
        self.buffer.append(frame_recording)
        now = monotonic()
        if now - self._saved_at >= max(SAVE_INTERVAL_SECONDS, (now - self._started_at) / 10):
            self._saved_at = now
            if (state := get_state()) is not None:
                self._save_files(timestamp, state)

    def delete_files(self) -> None:
        """Delete the checkpoint, if there is one."""
        for path in (self._state_path, self._buffer_path):
            path.unlink(missing_ok=True)

    def _save_files(self, timestamp: float, state: Any) -> None:
        save_recording(self._buffer_path, replace(self.buffer.get_recording(), seconds=timestamp))
        header = {"version": STATE_VERSION, "key": self._compute_key()}
        stored = header | {"seconds": timestamp, "state": state}
        write_text(self._state_path, json.dumps(stored, default=_encode_object), private=True)

    def _compute_key(self) -> str:
        return compute_resume_key({}, self._state_path.name)


def _encode_object(value: Any) -> dict[str, Any]:
    if isinstance(value, np.ndarray):
        values = value.ravel().tolist()
        return {"kind": "array", "dtype": value.dtype.name, "shape": value.shape, "values": values}
    return {"kind": TAGS_BY_TYPE[type(value)], "fields": vars(value)}


def _decode_object(stored: dict[str, Any]) -> Any:
    if "kind" not in stored:
        return stored
    if stored["kind"] == "array":
        return np.array(stored["values"], stored["dtype"]).reshape(stored["shape"])
    value: Any = object.__new__(TYPES_BY_TAG[stored["kind"]])
    vars(value).update(stored["fields"])
    return value
