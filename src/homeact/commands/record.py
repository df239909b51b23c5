"""The `homeact record` command."""

from collections.abc import Callable
from contextlib import closing, nullcontext, suppress
from dataclasses import asdict, replace
from pathlib import Path

from rich.status import Status

from homeact.capture.loop import RecordResult, record_clips
from homeact.capture.recorder import MIN_CLIP_SECONDS, ClipRecorder
from homeact.capture.session import open_session
from homeact.config import ConfigOption, command, instantiate
from homeact.console import console, result_console
from homeact.errors import HomeactError
from homeact.io.video.capture import get_source_name, is_live_source, read_live_frames
from homeact.io.video.reader import is_image_file, read_frames
from homeact.perception.perceiver import Perceiver

DEFAULT_LIVE_CLIP_COUNT = 10


@command
def record(
    label: str,
    source: str | int | Path = 0,
    data: ConfigOption = "clips",
    person: str | None = None,
    home: str | None = None,
    takes: int | None = None,
    seconds: float = 6.0,
    countdown: float = 3.0,
    keypoints_only: bool = False,
    perception: ConfigOption = "fast",
    ca_file: str | Path | None = None,
) -> RecordResult:
    """Record labeled clips of one action into the directory data.root, for `train`.

    Args:
        label: The action's class name.
        source: A camera index or device, a stream URL or a video file.
        data: The dataset whose data.root receives the clips.
        person: A group name, so that `train` can test on held-out people.
        home: A group name, so that `train` can test on held-out homes.
        takes: The number of clips. By default, 10 from a live source, or all of a file.
        seconds: The duration of a clip.
        countdown: Seconds that a person must be visible to a live source before recording starts.
        keypoints_only: Whether to store keypoints and object boxes, and no frames.
        perception: The perception settings.
        ca_file: PEM certificates to verify an HTTPS or RTSPS source against. By default, the
            system's.
    """
    label, root = str(label).strip(), Path(data["root"]).expanduser()
    _check_arguments(label, takes, seconds, countdown)
    is_live = is_live_source(source)
    file = None if is_live else Path(str(source)).expanduser()
    if file and is_image_file(file):
        raise HomeactError(f"{file} is an image. Put it in its label's subdirectory instead.")
    cells = {"label": label, "person": person, "home": home}
    row = {column: str(value) for column, value in cells.items() if value is not None}
    suffix, settings = ".npz" if keypoints_only else ".mp4", instantiate(perception)
    segmentation_settings = {"seconds": seconds, "perception": asdict(settings)}
    max_clip_count = takes or (DEFAULT_LIVE_CLIP_COUNT if is_live else None)
    result = RecordResult()
    with (
        open_session(root, file, row, suffix, segmentation_settings) as session,
        # Ctrl-C ends a live session normally. A file's session stays resumable.
        suppress(KeyboardInterrupt) if is_live else nullcontext(),
    ):
        perceiver = Perceiver(replace(settings, encoders=(), thumbnail_size=0))
        frames = (
            (frame for frame in read_frames(file))
            if file
            else read_live_frames(str(source), ca_file=ca_file)
        )
        with closing(frames), console.status("Opening the source") as status:
            recorder = ClipRecorder(frames, perceiver.step, _make_status_callback(status), seconds)
            record_clips(recorder, session, result, max_clip_count, countdown, is_live)
    if not result.files:
        source_name = get_source_name(str(source)) if is_live else source
        raise HomeactError(
            f"No clip was saved: no person was visible in {source_name} for {seconds:g} s."
        )
    result_console.print(
        f"{label}: {len(result.files)} clips saved in {root}, {len(result.dropped)} dropped."
    )
    result_console.print(
        f"Next: record another action, or homeact train data=clips data.root={root}"
    )
    return result


def _check_arguments(label: str, takes: int | None, seconds: float, countdown: float) -> None:
    if not label:
        raise HomeactError("label must not be empty.")
    if takes is not None and takes < 1:
        raise HomeactError(f"takes={takes} must be at least 1.")
    if seconds < MIN_CLIP_SECONDS:
        raise HomeactError(f"seconds={seconds} must be at least {MIN_CLIP_SECONDS}.")
    if countdown < 0:
        raise HomeactError(f"countdown={countdown} must not be negative.")


def _make_status_callback(status: Status) -> Callable[[str, str], None]:
    """Return a callback that updates `status` on a terminal, or else prints each state change."""
    previous_state = ""

    def report_status(state: str, progress: str) -> None:
        nonlocal previous_state
        if console.is_terminal:
            status.update(f"{state}  {progress}")
        elif state != previous_state:
            console.print(state)
        previous_state = state

    return report_status
