"""Decodes video files with the orientation, aspect ratio and timestamps that a player uses."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from homeact.errors import HomeactError
from homeact.io.video.frame_conversion import FrameConverter
from homeact.io.video.frame_sampler import get_period_index

MAX_PIXEL_COUNT = 8192 * 8192
DURATION_TOLERANCE_SECONDS = 0.3  # The header of an intact file can overstate its duration.
DISCONTINUITY_SECONDS = 1.0
SEEK_MARGIN_SECONDS = 2.0
HEVC_LAYER_BYTE = 21


class VideoDecoder:
    """A context manager for one decoding pass over a file.

    Args:
        path: The video file.
        thread_count: The number of decoder threads. With 0, FFmpeg chooses.

    Attributes:
        duration_seconds: The end time of the latest decoded frame.
        warning: Describes truncation or corruption, set when `decode_frames` ends.
    """

    def __init__(self, path: Path, thread_count: int = 1) -> None:
        self.path = path
        self.duration_seconds = 0.0
        self.warning = ""
        self._container = _open_container(path)
        streams = [
            stream
            for stream in self._container.streams.video
            if Disposition.attached_pic not in stream.disposition
        ]
        if reason := _get_rejection_reason(streams):
            self._container.close()
            raise HomeactError(f"{path} {reason}")
        self._stream = streams[0]
        self._stream.codec_context.thread_type = "AUTO"
        self._stream.codec_context.thread_count = thread_count
        # MP4 and Matroska store each packet's presentation time, and an index of keyframes.
        self._is_indexed = self._container.format.name.startswith(("mov", "matroska"))
        self._is_avi = self._container.format.name == "avi"
        self._start_timestamp = (self._container.start_time or 0) / av.time_base
        self._frame_period = 1 / float(self._stream.guessed_rate or 25)
        self._error_count = 0
        self._packet_end_seconds = 0.0

    def __enter__(self) -> "VideoDecoder":
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()

    @property
    def header_duration_seconds(self) -> float:
        """The duration in the file's header, or 0 if it has none."""
        if self._is_avi:  # FFmpeg scales an AVI's `duration` by the file size.
            return self._convert_to_seconds(self._stream.frames)
        return (self._container.duration or 0) / av.time_base

    @property
    def start_timestamp(self) -> float:
        """The container's first timestamp in seconds, which `decode_frames` subtracts."""
        return self._start_timestamp

    @property
    def metadata(self) -> dict[str, str]:
        """The tags of the container and of the video stream."""
        return {**self._stream.metadata, **self._container.metadata}

    def seek(self, timestamp: float) -> None:
        """Move to a keyframe before `timestamp` (seconds), if the container has an index."""
        timestamp = min(timestamp, self.header_duration_seconds)
        if self._is_indexed and timestamp > SEEK_MARGIN_SECONDS:
            target = self._start_timestamp + timestamp - SEEK_MARGIN_SECONDS
            self._container.seek(int(target / self._convert_to_seconds(1)), stream=self._stream)
            if next(self._demux_packets()) is None:  # The file is truncated before `target`.
                target = self._start_timestamp
            self._container.seek(int(target / self._convert_to_seconds(1)), stream=self._stream)

    def decode_frames(self, rate_hz: float | None = None) -> Iterator[tuple[float, av.VideoFrame]]:
        """Yield (timestamp in seconds, frame) pairs with strictly increasing timestamps.

        Args:
            rate_hz: If given, non-reference frames that a `FrameSampler` at this rate would not
                select may be skipped.

        Raises:
            HomeactError: No frame can be decoded.
        """
        previous, offset = None, -self._start_timestamp
        for frame in self._decode_packets(rate_hz):
            # AVI stores no presentation times, and FFmpeg's estimates misorder its B-frames.
            ticks = frame.dts if self._is_avi else frame.pts
            expected = 0.0 if previous is None else previous + self._frame_period
            timestamp = expected if ticks is None else self._convert_to_seconds(ticks) + offset
            if previous is None:
                self._converter = FrameConverter(self._stream, frame)
                if timestamp < 0 or self._is_avi:
                    offset, timestamp = offset - timestamp, 0.0
            elif timestamp < previous - DISCONTINUITY_SECONDS:  # Concatenated files restart at 0.
                offset, timestamp = offset + expected - timestamp, expected
            elif timestamp <= previous:
                continue
            previous = timestamp
            frame_duration = self._convert_to_seconds(frame.duration) or self._frame_period
            self.duration_seconds = max(self.duration_seconds, timestamp + frame_duration)
            yield round(timestamp, 6), frame
        if previous is None:
            raise HomeactError(f"{self.path} has no decodable frame.")
        self.warning = self._format_warning()

    def convert_to_rgb(self, frame: av.VideoFrame) -> np.ndarray:
        """Return a `frame` from `decode_frames` as upright (height, width, 3) uint8 RGB."""
        return self._converter.convert_to_rgb(frame)

    def _decode_packets(self, rate_hz: float | None) -> Iterator[av.VideoFrame]:
        codec = self._stream.codec_context
        can_skip = self._is_indexed and _has_disposable_frames(codec.name, codec.extradata or b"")
        earliest_by_period: dict[int, float] = {}
        for packet in self._demux_packets():
            if rate_hz and can_skip and packet and packet.pts is not None and not packet.is_discard:
                # A frame that is not the first of its period is needed only as a reference frame.
                timestamp = round(self._convert_to_seconds(packet.pts) - self._start_timestamp, 6)
                period = get_period_index(timestamp, rate_hz)
                earliest = min(earliest_by_period.get(period, timestamp), timestamp)
                earliest_by_period[period] = earliest
                codec.skip_frame = "NONREF" if earliest < timestamp else "DEFAULT"
            try:
                yield from codec.decode(packet)
            except av.FFmpegError:
                self._error_count += 1

    def _demux_packets(self) -> Iterator[av.Packet | None]:
        """Yield video packets until the end or a demuxer error, then None to flush the decoder."""
        try:
            for packet in self._container.demux():
                if packet.size and packet.pts is not None:
                    end_seconds = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                    self._packet_end_seconds = max(self._packet_end_seconds, end_seconds)
                if packet.size and packet.stream_index == self._stream.index:
                    self._error_count += packet.is_corrupt
                    yield packet
        except av.FFmpegError:
            self._error_count += 1
        yield None

    def _format_warning(self) -> str:
        # These strings are stored in cached recordings and in the `status` of extraction.csv.
        expected_seconds = self.header_duration_seconds
        actual_seconds = max(self._packet_end_seconds, self.duration_seconds)
        tolerance_seconds = max(DURATION_TOLERANCE_SECONDS, 2 * self._frame_period)
        if actual_seconds < expected_seconds - tolerance_seconds:
            return (
                f"cut off: only the first {self.duration_seconds:.1f} s of "
                f"{expected_seconds:.1f} s can be read"
            )
        return "damaged or cut off: some frames cannot be decoded" if self._error_count else ""

    def _convert_to_seconds(self, ticks: int | None) -> float:
        return float((ticks or 0) * (self._stream.time_base or 0))


def _open_container(path: Path) -> InputContainer:
    # An absolute path is never parsed as a URL, and the whitelist keeps playlists to local files.
    options = {"protocol_whitelist": "file"}
    try:
        return av.open(str(path.absolute()), container_options=options)
    except OSError as error:
        raise HomeactError(f"Cannot read {path}: {error.strerror}.") from error
    except av.FFmpegError as error:
        raise HomeactError(
            f"{path} is not a playable video: it is empty or corrupt, or its recording was "
            "not finalized."
        ) from error


def _has_disposable_frames(codec_name: str, extradata: bytes) -> bool:
    """Return whether no frame depends on those that FFmpeg's `NONREF` mode skips."""
    if codec_name == "hevc":
        # A higher temporal layer may refer to them. The `hvcC` record has the number of layers.
        is_record = len(extradata) > HEVC_LAYER_BYTE and extradata[0] == 1
        return is_record and extradata[HEVC_LAYER_BYTE] >> 3 & 0b111 == 1
    return codec_name == "h264"


def _get_rejection_reason(streams: list[av.VideoStream]) -> str:
    if not streams:
        return "has no video stream, only audio or data."
    if (codec := streams[0].codec_context) is None:
        return "uses a video codec that FFmpeg cannot decode."
    if codec.width * codec.height > MAX_PIXEL_COUNT:
        return (
            f"has frames of {codec.width}×{codec.height} pixels, and the limit is 8192×8192. "
            "Downscale it."
        )
    return ""
