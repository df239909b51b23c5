"""Segments a frame stream into clips in which a person is continuously visible."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from homeact.data.validity import MIN_VISIBLE_JOINTS, VISIBILITY_THRESHOLD, compute_validity_mask
from homeact.structures.recording import Modality, Recording, concatenate_recordings, get_arrays
from homeact.structures.window_extraction import extract_span_windows
from homeact.structures.windows import OBJECT_STEPS, WindowSettings

MAX_ABSENCE_SECONDS = 0.5
MAX_FRAME_GAP_SECONDS = 1.0
MIN_CLIP_SECONDS = 0.5

Frame = tuple[float, np.ndarray]
"""A timestamp in seconds and an RGB image of shape (height, width, 3)."""


class ClipRejectedError(Exception):
    """The current clip is unusable. The message is the reason."""


@dataclass
class ClipRecorder:
    """Records consecutive clips from one source.

    Attributes:
        frames: The source's frames, in time order.
        perceive: Maps an image and its timestamp to detections, or None for an unsampled frame.
        report_status: Called with a state and a progress text for each sampled frame.
        clip_seconds: The duration of a clip.
        recording: The keypoints and objects of the last completed clip.
    """

    frames: Iterator[Frame]
    perceive: Callable[[np.ndarray, float], Recording | None]
    report_status: Callable[[str, str], None]
    clip_seconds: float
    recording: Recording | None = field(default=None, init=False)
    _pending_frame: Frame | None = field(default=None, init=False)
    _frame_recording: Recording | None = field(default=None, init=False)
    _is_visible: bool = field(default=False, init=False)
    _is_exhausted: bool = field(default=False, init=False)
    _is_first_clip: bool = field(default=True, init=False)

    def wait_for_person(self, countdown_seconds: float) -> bool:
        """Consume frames until a person has been continuously visible for a given time.

        Args:
            countdown_seconds: The required time.

        Returns:
            False if the source ends first.
        """
        visible_since = None
        while frame := self._pending_frame or self._read_frame():
            timestamp = frame[0]
            if self._frame_recording and not self._is_visible:
                visible_since = None
                self.report_status("Waiting: no person is visible", "")
            elif self._frame_recording:
                visible_since = timestamp if visible_since is None else visible_since
                if timestamp - visible_since >= countdown_seconds:
                    return True
                remaining_seconds = np.ceil(visible_since + countdown_seconds - timestamp)
                self.report_status(f"Starting in {remaining_seconds:.0f}", "")
            self._pending_frame = None
        return False

    def record_clip(self, allow_short_source: bool) -> Iterator[Frame]:
        """Yield the frames of one clip, then set `recording`. Call `wait_for_person` first.

        Args:
            allow_short_source: Accept a source that is shorter than `clip_seconds` as one clip.

        Yields:
            Frames with timestamps relative to the start of the clip.

        Raises:
            ClipRejectedError: The person is not visible enough, or the source stalls or ends.
        """
        assert self._pending_frame
        start = last_visible_time = last_frame_time = self._pending_frame[0]
        is_first_clip, self._is_first_clip = self._is_first_clip, False
        frame_recordings = []
        while frame := self._pending_frame or self._read_frame():
            timestamp, rgb = frame
            if timestamp - last_frame_time > MAX_FRAME_GAP_SECONDS:
                raise ClipRejectedError(f"no frame for more than {MAX_FRAME_GAP_SECONDS:g} s")
            if timestamp - start >= self.clip_seconds - 1e-6:
                break
            self._pending_frame, last_frame_time = None, timestamp
            if self._frame_recording:
                frame_recordings.append(self._frame_recording)
                last_visible_time = timestamp if self._is_visible else last_visible_time
                if timestamp - last_visible_time > MAX_ABSENCE_SECONDS:
                    raise ClipRejectedError(
                        f"no person was visible for more than {MAX_ABSENCE_SECONDS:g} s"
                    )
                state = "person visible" if self._is_visible else "NO PERSON VISIBLE"
                progress = f"{timestamp - start:.1f} of {self.clip_seconds:g} s"
                self.report_status(f"Recording: {state}", progress)
            yield timestamp - start, rgb
        duration = last_frame_time - start if self._is_exhausted else self.clip_seconds
        is_short_source = allow_short_source and is_first_clip and duration >= MIN_CLIP_SECONDS
        if duration < self.clip_seconds - MAX_ABSENCE_SECONDS and not is_short_source:
            raise ClipRejectedError(f"the source ended {duration:.1f} s into the clip")
        self.recording = _build_clip_recording(frame_recordings, start, duration)
        window_settings = WindowSettings(duration, OBJECT_STEPS)
        windows = extract_span_windows(self.recording, 0, duration, window_settings)
        if not compute_validity_mask(windows).all():
            raise ClipRejectedError("too few joints were visible")

    def _read_frame(self) -> Frame | None:
        frame = self._pending_frame = next(self.frames, None)
        self._is_exhausted = frame is None
        self._frame_recording = None if frame is None else self.perceive(frame[1], frame[0])
        if self._frame_recording and (people := self._frame_recording.people) is not None:
            visible_joint_counts = (people.confidence >= VISIBILITY_THRESHOLD).sum(axis=1)
            self._is_visible = bool((visible_joint_counts >= MIN_VISIBLE_JOINTS).any())
        return frame


def _build_clip_recording(
    frame_recordings: list[Recording], start: float, duration_seconds: float
) -> Recording:
    """Concatenate keypoints and objects, timed from `start`.

    Appearance embeddings are omitted, because they encode image content.
    """
    recording = concatenate_recordings(frame_recordings)
    people = recording.people and _shift_timestamps(recording.people, start)
    objects = recording.objects and _shift_timestamps(recording.objects, start)
    return Recording(duration_seconds, recording.image_size, people, objects)


def _shift_timestamps(modality: Modality, start: float) -> Modality:
    arrays = get_arrays(modality)
    times: dict = {name: arrays[name] - start for name in ("times", "sampled") if name in arrays}
    return replace(modality, **times)
