"""The frame source interface that bags, videos and simulated tours share."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from pathlib import Path

import numpy as np

from homeact.errors import HomeactError
from homeact.mapping.geometry.camera import Camera
from homeact.mapping.observations import SECONDS_PER_DAY
from homeact.structures.recording import Recording

MIN_UNIX_TIME = 946_684_800  # 2000-01-01. An earlier stamp is simulation time or an unset clock.
HASHED_BYTES = 2**20


@dataclass(frozen=True)
class PosedFrame:
    """A frame and its camera.

    Attributes:
        timestamp: Seconds from the start of the source.
        content: A (height, width, 3) RGB image, or the detections of one frame.
        camera: The camera at `timestamp`.
    """

    timestamp: float
    content: np.ndarray | Recording
    camera: Camera


class DropReason(Enum):
    """Why a frame was dropped. Checkpoints store the values."""

    NO_POSE = "no_pose"
    OUTSIDE_MAP = "outside_map"
    OUT_OF_ORDER = "out_of_order"
    UNREADABLE = "unreadable"


DROP_DESCRIPTIONS = {
    DropReason.NO_POSE: "without a camera pose",
    DropReason.OUTSIDE_MAP: "with the camera outside the map",
    DropReason.OUT_OF_ORDER: "out of order",
    DropReason.UNREADABLE: "unreadable",
}


@dataclass
class DroppedFrameCounter:
    """Statistics of the frames that could not be mapped.

    Attributes:
        counts: The number of frames per reason.
        examples: The details of the first frame per reason.
    """

    counts: Counter[DropReason] = field(default_factory=Counter)
    examples: dict[DropReason, str] = field(default_factory=dict)

    def count_frame(self, reason: DropReason, details: object) -> None:
        """Count one frame under `reason`, and keep its `details` if it is the first."""
        self.counts[reason] += 1
        self.examples.setdefault(reason, str(details))

    def __str__(self) -> str:
        return "; ".join(
            f"{count} {DROP_DESCRIPTIONS[reason]} ({self.examples[reason]})"
            for reason, count in self.counts.items()
        )


@dataclass(frozen=True)
class FrameSource:
    """A finite sequence of frames with camera poses.

    Attributes:
        name: Identifies the source in messages.
        key: Identifies its content, regardless of the file's path.
        start_time: Unix time of the first frame, in seconds.
        duration_seconds: Its length.
        read_frames: Called as `(rate_hz, start_seconds, dropped_frames)`, yields the frames
            sampled at `rate_hz` from `start_seconds` on, and counts those that it drops.
        has_detections: Whether the frames contain Recordings instead of images.
        files: Every file from which the frames and poses are read.
        replay_recording: For a video, which is `files[0]`. Called as `(recording, start_seconds,
            dropped_frames)`, yields the frames of its cached recording as `read_frames` would.
    """

    name: str
    key: str
    start_time: float
    duration_seconds: float
    read_frames: Callable[[float, float, DroppedFrameCounter], Iterator[PosedFrame]]
    has_detections: bool = False
    files: Sequence[Path] = ()
    replay_recording: (
        Callable[[Recording, float, DroppedFrameCounter], Iterator[PosedFrame]] | None
    ) = None


def compute_source_key(files: Sequence[Path]) -> str:
    """Hash the size and the first and last HASHED_BYTES of `files`. evidence.npz stores this."""
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(file.read(HASHED_BYTES))
            file.seek(max(0, (size := path.stat().st_size) - HASHED_BYTES))
            digest.update(file.read() + str(size).encode())
    return digest.hexdigest()[:16]


def resolve_start_time(
    recorded: str | None, stamp: float | None, path: Path, duration_seconds: float
) -> float:
    """Determine the Unix time, in seconds, at which a recording started.

    Args:
        recorded: The user's ISO 8601 start time, which takes precedence.
        stamp: The first header stamp in seconds, which is used if it is a plausible Unix time.
        path: The file whose modification time otherwise marks the end of the recording.
        duration_seconds: The length of the recording.
    """
    now = time.time()
    if recorded is None:
        if stamp is not None and MIN_UNIX_TIME < stamp < now + SECONDS_PER_DAY:
            return stamp
        modified_time = path.stat().st_mtime
        return (modified_time if MIN_UNIX_TIME < modified_time < now else now) - duration_seconds
    try:
        start_time = datetime.fromisoformat(str(recorded)).timestamp()
    except ValueError as error:
        raise HomeactError(f"recorded={recorded} is not a date such as 2026-03-14.") from error
    if start_time > now + SECONDS_PER_DAY:
        raise HomeactError(f"recorded={recorded} is in the future.")
    return start_time
