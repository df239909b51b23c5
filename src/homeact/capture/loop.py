"""The capture loop: records clips from one source and stores them in a session."""

import logging
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from homeact.capture.recorder import ClipRecorder, ClipRejectedError
from homeact.capture.session import RecordingSession
from homeact.io.atomic import write_atomically
from homeact.io.recording_npz import save_recording
from homeact.io.video.writer import write_video

logger = logging.getLogger(__name__)


@dataclass
class RecordResult:
    """The result of `record`.

    Attributes:
        files: The stored clips.
        dropped: The reason for each rejected clip.
    """

    files: list[Path] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)


def record_clips(
    recorder: ClipRecorder,
    session: RecordingSession,
    result: RecordResult,
    max_clip_count: int | None,
    countdown_seconds: float,
    is_live: bool,
) -> None:
    """Record and store clips until `max_clip_count` is reached or the source ends.

    Args:
        recorder: Supplies the clips.
        session: Stores the clips.
        result: Updated in place after each clip, so that it is current after a KeyboardInterrupt.
        max_clip_count: The number of clips to store, or None for no limit.
        countdown_seconds: How long a person must be visible before the first clip of a live
            source, and after a rejected one.
        is_live: Whether the source is a camera or a stream, rather than a file.
    """
    needs_countdown = is_live
    while len(result.files) != max_clip_count:
        if not recorder.wait_for_person(countdown_seconds if needs_countdown else 0):
            return
        path = session.get_clip_path(len(result.files) + 1)
        try:
            _record_and_store_clip(recorder, session, path, allow_short_source=not is_live)
        except ClipRejectedError as error:
            result.dropped.append(str(error))
            logger.warning("Dropped a clip: %s.", error)
            needs_countdown = is_live
        else:
            result.files.append(session.root / path)
            logger.info("Saved clip %d: %s", len(result.files), path)
            needs_countdown = False


def _record_and_store_clip(
    recorder: ClipRecorder, session: RecordingSession, path: str, allow_short_source: bool
) -> None:
    frames = recorder.record_clip(allow_short_source)
    if path in session.stored_paths:
        # Tracking depends on earlier frames, so a resumed file is read from its start.
        deque(frames, maxlen=0)
        return
    if session.staging_path.suffix == ".mp4":
        with write_atomically(session.staging_path) as temporary_path:
            write_video(temporary_path, frames)
    else:
        deque(frames, maxlen=0)
        assert recorder.recording
        save_recording(session.staging_path, recorder.recording)
    session.store_clip(path)
