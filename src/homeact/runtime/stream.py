"""Online recognition. A file is replayed through the same steps as a camera."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from homeact.runtime.bundle import INFERENCE_BATCH_SIZE, Bundle
from homeact.runtime.detection_segmenter import DetectionSegmenter
from homeact.runtime.manifest import Manifest
from homeact.runtime.model_output import ZERO_SCORES, ClassScores
from homeact.runtime.segmenter import Segment, Segmenter
from homeact.runtime.step_planner import Step, StepPlanner, make_timestamp_error
from homeact.structures.recording import Recording
from homeact.structures.windows import Windows, concatenate_windows

if TYPE_CHECKING:
    from homeact.perception.perceiver import Perceiver


@dataclass(frozen=True)
class Activity:
    """The current action of one person.

    Attributes:
        person: The track ID.
        action: A class name, `unknown`, or None before the track's first prediction. Of
            concurrent actions, it is the most recent one, preferably with an area type.
        area: The action's area type, if it has one.
        confidence: The calibrated probability of the action.
        actions: The confidence of each current action, including `action`.
    """

    person: int
    action: str | None
    area: str | None
    confidence: float
    actions: dict[str, float] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Update:
    """The result of pushing a frame or a recording.

    Attributes:
        seconds: The timestamp of the most recent frame.
        seen: The poses and objects that were pushed or detected.
        activities: The activity of each person in the most recent frame.
        ended: The segments that became final.
    """

    seconds: float
    seen: Recording
    activities: tuple[Activity, ...]
    ended: tuple[Segment, ...]


class Stream:
    """Recognizes actions in frames that are pushed in time order. `finish` resets it for reuse.

    Attributes:
        bundle: The model.
    """

    _last_push_time: float

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._score_sum, self._window_count = ZERO_SCORES, 0
        self._reset_state()

    def warm_up(self) -> None:
        """Load the models now, which avoids that latency on the first frames."""
        self._perceiver.reset()
        self.bundle.predict(self.bundle.reference_batch[0][:1])

    def push(self, rgb: np.ndarray, seconds: float) -> Update | None:
        """Process the next frame.

        Args:
            rgb: A (height, width, 3) uint8 RGB image.
            seconds: Its timestamp, which must not precede the previous one.

        Returns:
            The update, or None if the frame was skipped to keep the perception rate.
        """
        if not math.isfinite(seconds) or seconds < self._last_push_time:
            raise make_timestamp_error(seconds, self._last_push_time)
        recording = self._perceiver.step(rgb, seconds)
        update = self.push_recording(recording) if recording else None
        self._planner.source_end = 2 * seconds - self._last_push_time
        self._last_push_time = seconds
        return update

    def push_recording(self, seen: Recording) -> Update:
        """Process `seen`, the keypoints or sensor readings of the next one or more frames."""
        ended = self._run_steps(self._planner.push_recording(seen))
        activities = tuple(map(self._get_activity, self._planner.current_track_ids))
        return Update(self._planner.current_time, seen, activities, tuple(ended))

    def finish(self) -> list[Segment]:
        """End and return every open segment, and reset the stream.

        An image, or a clip shorter than MIN_WINDOW_SECONDS, is classified now.
        """
        ended = self._run_steps(self._planner.finish())
        self._reset_state()
        return ended

    def get_mean_probabilities(self) -> np.ndarray:
        """Return (classes,) probabilities over all windows so far, or NaN if there were none."""
        if not self._window_count:
            return np.full(len(self.bundle.classes), np.nan)
        return self.bundle.calibrate(self._score_sum / self._window_count)

    def _reset_state(self) -> None:
        self._planner = StepPlanner(self.bundle.manifest)
        self._segmenters: dict[int, Segmenter | DetectionSegmenter] = {}
        self._last_push_time = -np.inf
        if "_perceiver" in vars(self):
            self._perceiver.reset()

    @cached_property
    def _perceiver(self) -> "Perceiver":
        from homeact.perception.perceiver import Perceiver

        self.bundle.check_image_support()
        return Perceiver(self.bundle.perception, self.bundle.perception_models)

    def _run_steps(self, steps: Iterable[Step]) -> list[Segment]:
        ended = []
        for step, scores in score_steps(steps, self.bundle.predict, INFERENCE_BATCH_SIZE):
            if scores is None:
                if segmenter := self._segmenters.pop(step.track_id, None):
                    ended += segmenter.finish(step.end)
                continue
            if step.track_id not in self._segmenters:
                self._segmenters[step.track_id] = make_segmenter(
                    self.bundle.manifest, step.track_id, step.track_start
                )
            ended += self._segmenters[step.track_id].add_window(step.start, step.end, scores)
            self._score_sum += scores
            self._window_count += 1
        return ended

    def _get_activity(self, track_id: int) -> Activity:
        if track_id not in self._segmenters:
            return Activity(track_id, None, None, 0.0)
        segments = self._segmenters[track_id].get_open_segments(self._planner.current_time)
        primary = max(segments, key=lambda segment: (segment.area is not None, segment.start))
        actions = {segment.action: segment.confidence for segment in segments}
        return Activity(track_id, primary.action, primary.area, primary.confidence, actions)


def make_segmenter(
    manifest: Manifest, track_id: int, track_start: float
) -> Segmenter | DetectionSegmenter:
    """Create the segmenter of one track.

    Args:
        manifest: A model with a detector gets independent classes, and any other exclusive ones.
        track_id: The `person` of the segments.
        track_start: The time of the track's first observation, in seconds.
    """
    segmenter_type = Segmenter if manifest.detector is None else DetectionSegmenter
    return segmenter_type(manifest, track_id, track_start)


def score_steps(
    steps: Iterable[Step], predict: Callable[[Windows], ClassScores], batch_size: int
) -> Iterator[tuple[Step, ClassScores | None]]:
    """Classify windows in batches.

    Args:
        steps: The windows and the track ends.
        predict: Returns the (windows, classes) scores of a batch.
        batch_size: The maximum number of windows in a batch.

    Yields:
        Each step in order, with its (classes,) scores, or with None if it ends a track.
    """
    steps = iter(steps)
    while batch := list(islice(steps, batch_size)):
        window_scores: Iterator[ClassScores] = iter(())
        if windows := [step.window for step in batch if step.window is not None]:
            batch_scores = predict(concatenate_windows(windows)).promote_dtype()
            window_scores = map(batch_scores.__getitem__, range(len(windows)))
        for step in batch:
            yield step, None if step.window is None else next(window_scores)
