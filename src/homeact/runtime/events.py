"""Converts the updates of a live stream to events. The keys written here are a public format."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from homeact.runtime.segmenter import Segment, serialize_segment
from homeact.runtime.stream import Activity, Stream, Update

Event = dict[str, Any]


def serialize_activity(activity: Activity) -> dict[str, Any]:
    """Return `activity` as the JSON fields of an `action` event."""
    return {
        "person": activity.person,
        "action": activity.action,
        "area": activity.area,
        "confidence": activity.confidence,
    }


@dataclass
class EventEmitter:
    """Emits an `action` event when a person starts an action, and a `segment` event when it ends.

    Attributes:
        stream: The recognizer that the frames are pushed to.
        segments: The segments that have ended so far.
        last_timestamp: The time of the most recent frame, in seconds.
    """

    stream: Stream
    segments: list[Segment] = field(default_factory=list)
    last_timestamp: float = 0.0
    _emitted_actions: dict[int, set[str]] = field(default_factory=dict)

    def process_frames(
        self, frames: Iterable[tuple[float, np.ndarray]], end_seconds: float | None
    ) -> Iterator[tuple[np.ndarray, Update, list[Event]]]:
        """Push frames to the stream.

        Args:
            frames: (timestamp in seconds, (height, width, 3) uint8 RGB image) pairs.
            end_seconds: The timestamp at which to stop, or None to process every frame.

        Yields:
            The image, update and events of each sampled frame.
        """
        for timestamp, rgb in frames:
            if end_seconds is not None and timestamp >= end_seconds:
                return
            self.last_timestamp = timestamp
            if update := self.stream.push(rgb, timestamp):
                yield rgb, update, [*self._emit_segments(update.ended), *self._emit_actions(update)]

    def finish(self) -> list[Event]:
        """End every open segment, and return their events."""
        return list(self._emit_segments(self.stream.finish()))

    def _emit_segments(self, segments: Iterable[Segment]) -> Iterator[Event]:
        for segment in segments:
            self.segments.append(segment)
            actions = self._emitted_actions.pop(segment.person, set()) - {segment.action}
            if actions:
                self._emitted_actions[segment.person] = actions
            yield {"event": "segment", **serialize_segment(segment)}

    def _emit_actions(self, update: Update) -> Iterator[Event]:
        for activity in update.activities:
            emitted_actions = self._emitted_actions.pop(activity.person, set())
            if activity.actions:
                self._emitted_actions[activity.person] = set(activity.actions)
            for action, confidence in activity.actions.items():
                if action not in emitted_actions:
                    area = self.stream.bundle.areas.get(action)
                    fields = serialize_activity(Activity(activity.person, action, area, confidence))
                    yield {"event": "action", "seconds": update.seconds, **fields}
