"""Reads RGB frames from videos and images. An image is one frame at time 0 with duration 0."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from homeact.io.video.decoder import VideoDecoder
from homeact.io.video.frame_sampler import TOLERANCE_SECONDS, FrameSampler
from homeact.io.video.image import IMAGE_SUFFIXES, read_image

VIDEO_SUFFIXES = frozenset({
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts",
    ".wmv", ".asf", ".flv", ".3gp", ".ogv", ".vob", ".mxf", ".gif", ".h264", ".h265", ".mjpeg",
})  # fmt: skip

TimedFrame = tuple[float, np.ndarray]
"""A timestamp in seconds and a (height, width, 3) uint8 RGB frame."""


class VideoReader:
    """Iterates over the `TimedFrame`s of a video or image.

    Attributes:
        path: The media file.
        rate_hz: The sampling rate, or None for every frame.
        thread_count: The number of decoder threads.
        duration_seconds: The decoded duration, set when the iteration ends.
        warning: Describes truncation or corruption, set when the iteration ends.
        fraction_read: The progress of the iteration, from 0 to 1.
    """

    def __init__(self, path: Path, rate_hz: float | None = None, thread_count: int = 1) -> None:
        self.path, self.rate_hz, self.thread_count = Path(path), rate_hz, thread_count
        self.duration_seconds = 0.0
        self.warning = ""
        self.fraction_read = 0.0

    def __iter__(self) -> Iterator[TimedFrame]:
        if is_image_file(self.path):
            yield 0.0, read_image(self.path)
            return
        sampler = FrameSampler(self.rate_hz) if self.rate_hz else None
        with VideoDecoder(self.path, self.thread_count) as decoder:
            for timestamp, frame in decoder.decode_frames(self.rate_hz):
                if sampler is None or sampler.should_sample(timestamp):
                    total_seconds = max(decoder.header_duration_seconds, decoder.duration_seconds)
                    self.fraction_read = timestamp / total_seconds
                    yield timestamp, decoder.convert_to_rgb(frame)
            self.duration_seconds = round(decoder.duration_seconds, 6)
            self.warning = decoder.warning


def is_image_file(path: Path) -> bool:
    """Return whether `path` has an image suffix."""
    return path.suffix.lower() in IMAGE_SUFFIXES


def is_media_file(path: Path) -> bool:
    """Return whether `path` has a video or image suffix and is not hidden."""
    is_video = path.suffix.lower() in VIDEO_SUFFIXES
    return (is_video or is_image_file(path)) and not path.name.startswith(".")


def read_frames(path: Path, rate_hz: float | None = None) -> Iterator[TimedFrame]:
    """Yield the first frame of `path` in each 1 / `rate_hz` period, or every frame if None."""
    return iter(VideoReader(path, rate_hz))


def read_frame_at(path: Path, timestamp: float) -> np.ndarray:
    """Return the (height, width, 3) uint8 frame of `path` displayed at `timestamp` (seconds)."""
    if is_image_file(path):
        return read_image(path)
    with VideoDecoder(path) as decoder:
        decoder.seek(timestamp)
        frames = decoder.decode_frames()
        _, displayed_frame = next(frames)
        for frame_timestamp, frame in frames:
            if frame_timestamp > timestamp + TOLERANCE_SECONDS:
                break
            displayed_frame = frame
        return decoder.convert_to_rgb(displayed_frame)


def read_frame_times(path: Path) -> np.ndarray:
    """Return the (frames,) timestamps of `path` in seconds."""
    if is_image_file(path):
        return np.zeros(1)
    with VideoDecoder(path, thread_count=0) as decoder:
        return np.array([timestamp for timestamp, _ in decoder.decode_frames()])


def read_duration(path: Path) -> float:
    """Return the end time in seconds of the last decodable frame of `path`."""
    if is_image_file(path):
        return 0.0
    with VideoDecoder(path) as decoder:
        decoder.seek(float("inf"))
        for _ in decoder.decode_frames():
            pass
        return round(decoder.duration_seconds, 6)
