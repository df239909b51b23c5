"""Runs a bundle on a camera or a stream, and prints events as JSON lines."""

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from homeact.io.table.writer import write_csv
from homeact.io.video.capture import get_source_name, read_live_frames
from homeact.prediction.files import format_caption
from homeact.prediction.results import (
    DECIMALS,
    PredictionResults,
    build_clip_table,
    build_segment_table,
)
from homeact.prediction.signals import ShutdownHandler
from homeact.runtime.bundle import Bundle
from homeact.runtime.events import Event, EventEmitter
from homeact.runtime.stream import Stream, Update
from homeact.structures.recording import Objects, Recording
from homeact.visualization.overlay import draw_overlay, write_preview_video

BACKUP_INTERVAL_SECONDS = 5.0

FrameUpdates = Iterator[tuple[np.ndarray, Update]]


def predict_live(
    bundle: Bundle,
    source: str,
    duration_seconds: float | None,
    reconnect_timeout_seconds: float,
    overlay_directory: Path | None,
    backup_path: Path,
    ca_file: str | Path | None = None,
) -> PredictionResults:
    """Run until the source ends, the duration elapses, a signal arrives or stdout is closed.

    Args:
        bundle: The model.
        source: A camera index, a camera device or a stream URL.
        duration_seconds: The maximum duration, or None for no limit.
        reconnect_timeout_seconds: How long to retry a disconnected source.
        overlay_directory: Where to write the annotated video, or None to write none.
        backup_path: A CSV file to which ended segments are saved periodically, in case of a crash.
        ca_file: PEM certificates to verify a TLS stream against, instead of the system's.
    """
    name, emitter = get_source_name(source), EventEmitter(Stream(bundle))
    emitter.stream.warm_up()

    def process_frames(frames: Iterator[tuple[float, np.ndarray]]) -> FrameUpdates:
        saved_count, last_save_time = 0, -np.inf
        for rgb, update, events in emitter.process_frames(frames, duration_seconds):
            is_stdout_open = _print_events(events)
            is_backup_due = time.monotonic() > last_save_time + BACKUP_INTERVAL_SECONDS
            if saved_count < len(emitter.segments) and is_backup_due:
                write_csv(backup_path, build_segment_table({name: emitter.segments}))
                saved_count, last_save_time = len(emitter.segments), time.monotonic()
            yield rgb, update
            if not is_stdout_open:
                return

    frames = read_live_frames(
        source,
        reconnect_timeout_seconds=reconnect_timeout_seconds,
        rate_hz=bundle.perception.frame_rate_hz,
        ca_file=ca_file,
    )
    with ShutdownHandler() as shutdown, closing(frames):
        updates = process_frames(shutdown.iterate_until_signal(frames))
        if overlay_directory:
            write_preview_video(_draw_overlays(updates), overlay_directory / "live.mp4")
        else:
            for _ in updates:
                pass
        _print_events(emitter.finish())
    clips = build_clip_table([name], bundle.classes, emitter.stream.get_mean_probabilities()[None])
    segments = build_segment_table({name: emitter.segments})
    return PredictionResults(segments, clips, {name: emitter.last_timestamp})


def _draw_overlays(updates: FrameUpdates) -> Iterator[tuple[float, np.ndarray]]:
    """Objects are detected at a lower rate than poses, so the most recent ones are redrawn."""
    objects: Objects | None = None
    for rgb, update in updates:
        objects = update.seen.objects or objects
        recording = Recording(0.0, update.seen.image_size, update.seen.people, objects)
        captions = {
            activity.person: format_caption(activity.actions)
            for activity in update.activities
            if activity.action
        }
        yield update.seconds, draw_overlay(rgb, recording, update.seconds, captions, show_time=True)


def _print_events(events: Iterable[Event]) -> bool:
    """Print `events` as JSON lines, and return whether stdout is still open."""
    try:
        for event in events:
            rounded = {key: round(event[key], DECIMALS[key]) for key in DECIMALS.keys() & event}
            print(json.dumps(event | rounded), flush=True)
    except BrokenPipeError:
        # Python flushes stdout again at exit, which would raise the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return False
    return True
