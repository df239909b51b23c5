"""Reads live frames from a camera or a network stream."""

import errno
import logging
import re
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np

from homeact.errors import HomeactError
from homeact.io.video.frame_conversion import FrameConverter
from homeact.io.video.frame_sampler import FrameSampler
from homeact.io.video.hls import is_https_playlist, make_io_open
from homeact.io.video.tls import diagnose_certificate, resolve_ca_file
from homeact.redaction import is_url, redact_url

logger = logging.getLogger(__name__)

RETRY_INTERVAL_SECONDS = 0.5
READ_TIMEOUT_SECONDS = 5.0
CAMERA_PATTERN = re.compile(r"\d+|/dev/video\d+|/dev/v4l/.+")

LazyFrame = Callable[[], np.ndarray]
"""Converts a frame to RGB on demand, so that dropped frames are never converted."""


def is_live_source(source: object) -> bool:
    """Return whether `source` is a camera index, a V4L2 device or a URL, as opposed to a file."""
    has_scheme = re.match(r"[a-z][a-z0-9+]+://", str(source), re.IGNORECASE)
    return bool(has_scheme or CAMERA_PATTERN.fullmatch(str(source)))


def get_source_name(source: int | str) -> str:
    """Return a name for `source`, a camera or a URL, that is safe to print and store."""
    return redact_url(str(source)) if is_url(source) else f"camera {source}"


def read_live_frames(
    source: int | str,
    open_timeout_seconds: float = 10.0,
    reconnect_timeout_seconds: float = 30.0,
    rate_hz: float | None = None,
    ca_file: str | Path | None = None,
) -> Generator[tuple[float, np.ndarray], None, None]:
    """Yield the latest frame at each iteration. Frames that arrive in between are dropped.

    Start the iteration on the main thread, where alone macOS can ask for camera permission.

    Args:
        source: A camera index, a V4L2 device such as /dev/video0, or a stream URL.
        open_timeout_seconds: The maximum wait for the first frame.
        reconnect_timeout_seconds: A disconnected source is reopened, and the iteration ends after
            this long without a frame.
        rate_hz: If given, only the first frame of each period is converted and yielded.
        ca_file: PEM certificates to verify a TLS stream against, instead of the system's.

    Yields:
        (seconds since the first frame, (height, width, 3) uint8 RGB) pairs.

    Raises:
        HomeactError: No frame arrived within `open_timeout_seconds`.
    """
    receiver = _FrameReceiver(
        str(source), open_timeout_seconds, reconnect_timeout_seconds, resolve_ca_file(ca_file)
    )
    receiver.start()
    sampler = FrameSampler(rate_hz) if rate_hz else None
    try:
        while latest := receiver.wait_for_frame():
            timestamp, convert_to_rgb = latest
            if sampler is None or sampler.should_sample(timestamp):
                yield timestamp, convert_to_rgb()
    finally:
        receiver.stop_event.set()
        receiver.join(timeout=1)


class _FrameReceiver(threading.Thread):
    """Reads a source at its own frame rate, and buffers only the latest frame."""

    def __init__(
        self,
        source: str,
        open_timeout_seconds: float,
        reconnect_timeout_seconds: float,
        ca_file: str,
    ) -> None:
        super().__init__(daemon=True)
        self.source, self.source_name = source, get_source_name(source)
        self.open_timeout_seconds = open_timeout_seconds
        self.reconnect_timeout_seconds = reconnect_timeout_seconds
        self.ca_file = ca_file
        self.stop_event = threading.Event()
        # The first attempt runs in the caller's thread, so that macOS shows its permission prompt.
        self._camera = _open_camera(source) if CAMERA_PATTERN.fullmatch(source) else None
        self._condition = threading.Condition()
        self._latest: tuple[float, LazyFrame] | None = None
        self._first_frame_time: float | None = None
        self._last_frame_time = time.perf_counter()
        self._error: Exception | None = None

    def wait_for_frame(self) -> tuple[float, LazyFrame] | None:
        """Block until there is a new frame. Return None at the end of the source."""
        with self._condition:
            while self._latest is None and not self.stop_event.is_set():
                self._condition.wait(timeout=0.2)
            latest, self._latest = self._latest, None
        if latest is None and self._error:
            raise self._error
        return latest

    def run(self) -> None:
        try:
            self._receive_with_retries()
        except Exception as error:  # `wait_for_frame` re-raises it in the consumer's thread.
            self._error = error
        finally:
            with self._condition:
                self.stop_event.set()
                self._condition.notify()

    def _receive_with_retries(self) -> None:
        while not self.stop_event.is_set():
            previous_frame_time = self._last_frame_time
            if (reason := self._receive_frames()) is None:
                return
            idle_seconds = time.perf_counter() - self._last_frame_time
            has_connected = self._first_frame_time is not None
            if not has_connected and idle_seconds >= self.open_timeout_seconds:
                raise HomeactError(f"Cannot open {self.source_name}: {reason}.")
            if has_connected and idle_seconds >= self.reconnect_timeout_seconds:
                logger.warning("Cannot reconnect to %s: %s.", self.source_name, reason)
                return
            if self._last_frame_time > previous_frame_time:
                logger.warning("Disconnected from %s: %s. Reconnecting.", self.source_name, reason)
            self.stop_event.wait(RETRY_INTERVAL_SECONDS)

    def _receive_frames(self) -> str | None:
        """Read one connection. Return the reason for its failure, or None at a normal end."""
        if CAMERA_PATTERN.fullmatch(self.source):
            frames, self._camera = _read_camera(self._camera or _open_camera(self.source)), None
        else:
            frames = _read_stream(self.source, self.open_timeout_seconds, self.ca_file)
        try:
            with closing(frames):
                for frame in frames:
                    if self.stop_event.is_set():
                        break
                    self._publish_frame(frame)
        except (av.FFmpegError, OSError) as error:
            if error.errno == errno.EIO and self._first_frame_time is None:
                self._check_certificate()
            # `str(error)` would include the URL with its credentials.
            is_timeout = isinstance(error, av.ExitError)
            return "the connection timed out" if is_timeout else str(error.strerror)
        return None

    def _check_certificate(self) -> None:
        if reason := diagnose_certificate(self.source, self.ca_file, READ_TIMEOUT_SECONDS):
            raise HomeactError(f"Cannot open {self.source_name}: {reason}.") from None

    def _publish_frame(self, frame: LazyFrame) -> None:
        with self._condition:
            self._last_frame_time = time.perf_counter()
            if self._first_frame_time is None:
                self._first_frame_time = self._last_frame_time
            self._latest = (self._last_frame_time - self._first_frame_time, frame)
            self._condition.notify()


def _open_camera(source: str) -> cv2.VideoCapture:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    if source.isdigit():
        return cv2.VideoCapture(int(source))
    return cv2.VideoCapture(source, cv2.CAP_V4L2)


def _read_camera(capture: cv2.VideoCapture) -> Generator[LazyFrame, None, None]:
    try:
        while (result := capture.read())[0]:
            yield partial(cv2.cvtColor, result[1], cv2.COLOR_BGR2RGB)
    finally:
        capture.release()
    raise ConnectionError(0, "it is not connected, is in use, or access to it is denied")


def _read_stream(
    url: str, open_timeout_seconds: float, ca_file: str
) -> Generator[LazyFrame, None, None]:
    options = {"analyzeduration": "500000", "tls_verify": "1", "ca_file": ca_file}
    if url.lower().startswith("rtsp"):
        options["rtsp_flags"] = "prefer_tcp"
    io_open = None
    if is_https_playlist(url):
        io_open = make_io_open(ca_file, READ_TIMEOUT_SECONDS)
        options["http_persistent"] = options["http_multiple"] = "0"  # They need FFmpeg's own I/O.
    timeouts = (open_timeout_seconds, READ_TIMEOUT_SECONDS)
    # Any URL may redirect to HTTPS, so the TLS options are passed even where they stay unused.
    warnings.filterwarnings("ignore", "The demuxer did not use these options", module=__name__)
    with av.open(url, container_options=options, timeout=timeouts, io_open=io_open) as container:
        if not container.streams.video:
            raise ConnectionError(0, "it has no video stream")
        is_file = bool(container.duration)
        frames = _decode_frames(container)
        # A file or an HLS segment downloads faster than real time.
        if is_file or container.format.name == "hls":
            frames = _throttle_to_real_time(frames)
        converter = None
        for frame in frames:
            converter = converter or FrameConverter(container.streams.video[0], frame)
            yield partial(converter.convert_to_rgb, frame)
    if not is_file:
        raise ConnectionError(0, "the stream ended")


def _decode_frames(container: av.container.InputContainer) -> Iterator[av.VideoFrame]:
    for packet in container.demux(container.streams.video[0]):
        try:
            yield from packet.decode()
        except av.InvalidDataError:  # After packet loss, decoding recovers at the next keyframe.
            continue


def _throttle_to_real_time(frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    start_time = None
    for frame in frames:
        timestamp = frame.time or 0
        delay = 0.0 if start_time is None else start_time + timestamp - time.perf_counter()
        if start_time is None or abs(delay) > READ_TIMEOUT_SECONDS:
            start_time, delay = time.perf_counter() - timestamp, 0.0
        time.sleep(max(delay, 0))
        yield frame
