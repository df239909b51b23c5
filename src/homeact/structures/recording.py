"""`Recording`: the streams that were observed in one file or live source.

Every stream is a table of rows, sorted by `times` in seconds. Missing values are NaN.
Coordinates use camera axes: x right, y down, z forward. Their unit is pixels of the upright image
if the recording has an `image_size`, and otherwise the sensor's own unit, equal on every axis.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from homeact.structures.skeleton import Skeleton

SCENE = -1
"""The value of `Appearance.person` for an embedding of the whole image."""

MAX_PEOPLE_PER_FRAME = 100


@dataclass(frozen=True)
class People:
    """One row per tracked person per sampled frame.

    Attributes:
        skeleton: The joints of `keypoints`.
        sampled: (frames,) timestamps of all processed frames, including those without a person.
        times: (rows,) timestamps in seconds.
        person: (rows,) track ids, from 0.
        boxes: (rows, 4) left, top, right, bottom. NaN if the source has no images.
        keypoints: (rows, joints, 3) coordinates. z is NaN for 2D poses.
        confidence: (rows, joints) keypoint confidences from 0 to 1.
    """

    skeleton: Skeleton
    sampled: np.ndarray
    times: np.ndarray
    person: np.ndarray
    boxes: np.ndarray
    keypoints: np.ndarray
    confidence: np.ndarray

    @classmethod
    def single(
        cls,
        skeleton: Skeleton,
        times: np.ndarray,
        keypoints: np.ndarray,
        confidence: np.ndarray | None = None,
    ) -> "People":
        """Build the stream of a single track, with id 0.

        Args:
            skeleton: The joints of `keypoints`.
            times: (frames,) timestamps in seconds.
            keypoints: (frames, joints, 3) coordinates. A frame that is all NaN gets no row.
            confidence: (frames, joints) values from 0 to 1. The default is 1.
        """
        is_finite = np.isfinite(keypoints[..., 0])
        has_pose = is_finite.any(axis=1)
        confidence = np.where(is_finite, 1.0 if confidence is None else confidence, np.nan)
        return cls(
            skeleton,
            sampled=times,
            times=times[has_pose],
            person=np.zeros(has_pose.sum(), np.int32),
            boxes=np.full((has_pose.sum(), 4), np.nan, np.float32),
            keypoints=keypoints[has_pose].astype(np.float32),
            confidence=confidence[has_pose].astype(np.float32),
        )


@dataclass(frozen=True)
class Objects:
    """One row per detected object, other than a person, per sampled frame.

    Attributes:
        sampled: (frames,) timestamps of all processed frames, including those without an object.
        times: (rows,) timestamps in seconds.
        classes: (rows,) indices into `COCO_CLASSES`.
        scores: (rows,) detection confidences from 0 to 1.
        boxes: (rows, 4) left, top, right, bottom.
    """

    sampled: np.ndarray
    times: np.ndarray
    classes: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray


@dataclass(frozen=True)
class Appearance:
    """An image encoder's embeddings of the scene and of each person, per sampled frame.

    Attributes:
        times: (rows,) timestamps in seconds.
        person: (rows,) track ids, or `SCENE`.
        vectors: (rows, size) float16 embeddings.
    """

    times: np.ndarray
    person: np.ndarray
    vectors: np.ndarray


@dataclass(frozen=True)
class Channels:
    """Sensor readings, or a single row of precomputed features.

    Attributes:
        names: The name of each channel.
        times: (rows,) timestamps in seconds.
        values: (rows, channels) values.
    """

    names: tuple[str, ...]
    times: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Thumbnails:
    """Downscaled frames, for models that take pixels as input.

    Attributes:
        times: (rows,) timestamps in seconds.
        pixels: (rows, size, size, 3) uint8 RGB images.
    """

    times: np.ndarray
    pixels: np.ndarray


Modality = TypeVar("Modality", People, Objects, Appearance, Channels, Thumbnails)

SINGLE_STREAMS = ("people", "objects", "channels", "thumbnails")
"""The fields of `Recording` that hold at most one stream."""


@dataclass(frozen=True)
class Recording:
    """Streams with a common time base. A stream that the source lacks is None.

    Attributes:
        seconds: The duration. It is 0 for a still image and for a single live frame.
        image_size: The frames' width and height in pixels.
        people: Tracked people and their poses.
        objects: Object detections.
        appearance: Embeddings, by the name of the image encoder.
        channels: Sensor readings or precomputed features.
        thumbnails: Downscaled frames.
        warning: A non-fatal problem with the source, such as a truncated file.
    """

    seconds: float
    image_size: tuple[int, int] | None = None
    people: People | None = None
    objects: Objects | None = None
    appearance: Mapping[str, Appearance] = field(default_factory=dict)
    channels: Channels | None = None
    thumbnails: Thumbnails | None = None
    warning: str = ""


def slice_by_time(stream: Modality, start: float, end: float) -> Modality:
    """Return a view of the rows of `stream` from `start` to `end` seconds, both inclusive."""

    def find_range(times: np.ndarray) -> slice:
        return slice(times.searchsorted(start), times.searchsorted(end, side="right"))

    row_range = find_range(stream.times)
    arrays: dict[str, Any] = {
        name: array[find_range(array) if name == "sampled" else row_range]
        for name, array in get_arrays(stream).items()
    }
    return replace(stream, **arrays)


def find_nearest(times: np.ndarray, query_times: np.ndarray) -> np.ndarray:
    """Return the index in sorted `times` that is nearest to each of `query_times`."""
    after = times.searchsorted(query_times).clip(max=len(times) - 1)
    before = (after - 1).clip(min=0)
    return np.where(query_times - times[before] <= times[after] - query_times, before, after)


def slice_recording(recording: Recording, start: float, end: float) -> Recording:
    """Slice every stream of `recording` from `start` to `end` seconds, keeping the timestamps."""
    streams: dict[str, Any] = {
        name: slice_by_time(stream, start, end)
        for name in SINGLE_STREAMS
        if (stream := getattr(recording, name)) is not None
    }
    appearance = {
        name: slice_by_time(embeddings, start, end)
        for name, embeddings in recording.appearance.items()
    }
    return replace(recording, appearance=appearance, **streams)


def concatenate_recordings(parts: Sequence[Recording]) -> Recording:
    """Concatenate consecutive `parts` of one source, such as frames, keeping the timestamps."""
    streams: dict[str, Any] = {
        name: _concatenate_streams(present)
        for name in SINGLE_STREAMS
        if (present := [getattr(part, name) for part in parts if getattr(part, name) is not None])
    }
    appearance = {
        name: _concatenate_streams(
            [part.appearance[name] for part in parts if name in part.appearance]
        )
        for name in sorted({name for part in parts for name in part.appearance})
    }
    return replace(parts[-1], appearance=appearance, **streams)


def get_arrays(stream: Modality) -> dict[str, np.ndarray]:
    """Return the array fields of `stream`, by field name."""
    return {name: value for name, value in vars(stream).items() if isinstance(value, np.ndarray)}


def _concatenate_streams(streams: Sequence[Modality]) -> Modality:
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(stream, name) for stream in streams])
        for name in get_arrays(streams[0])
    }
    return replace(streams[0], **arrays)
