"""Resumable mapping of a recorded or simulated source."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from homeact.console import track_progress
from homeact.errors import HomeactError
from homeact.mapping.checkpoint import (
    CHECKPOINT_FILE,
    MappingCheckpoint,
    load_checkpoint,
    save_checkpoint,
)
from homeact.mapping.geometry.floor_plan import FloorPlan
from homeact.mapping.mapper import Mapper, Outcome
from homeact.mapping.observations import ObservationGrid
from homeact.mapping.sources.frames import DroppedFrameCounter, DropReason, FrameSource, PosedFrame
from homeact.mapping.store import SemanticMapStore
from homeact.perception.extraction import extract_recordings
from homeact.perception.perceiver import Perceiver
from homeact.perception.prefetch import prefetch
from homeact.runtime.bundle import Bundle
from homeact.runtime.stream import Stream
from homeact.structures.recording import Recording

logger = logging.getLogger(__name__)

CHECKPOINT_INTERVAL_SECONDS = 30
PREFETCH_FRAME_COUNT = 4


def map_source(
    source: FrameSource,
    bundle: Bundle,
    area_types: Mapping[str, str],
    store: SemanticMapStore,
    resume_key: str,
    cache_directory: Path,
) -> None:
    """Recognize and localize the actions in a source, and add the observations to a store.

    Args:
        source: The frames and their camera poses.
        bundle: The action model.
        area_types: The area type per action.
        store: Receives the observations. Its directory holds the checkpoint.
        resume_key: Identifies the job. A checkpoint with another key is ignored.
        cache_directory: The recording cache, which holds the detections of a video.

    Raises:
        HomeactError: If at least half of the frames are dropped, or most people are behind a wall.
    """
    checkpoint_path = store.directory / CHECKPOINT_FILE
    checkpoint = load_checkpoint(checkpoint_path, resume_key)
    timestamp, frame_count = checkpoint.timestamp, checkpoint.frame_count
    observations = ObservationGrid(store.evidence.settings.half_life_days, checkpoint.observations)
    mapper = Mapper(store.floor_plan, area_types, observations)
    mapper.outcome_counts.update(checkpoint.outcome_counts)
    for viewpoint in checkpoint.viewpoints:
        mapper.add_viewpoint(viewpoint)
    stream, last_save_time = Stream(bundle), time.monotonic()

    # The source is prefetched, and a resumed run counts the drops after `timestamp` again, so the
    # checkpoint stores the counter's snapshot from when the last mapped frame was read.
    dropped_frames = checkpoint.dropped_frames
    snapshot, pending_snapshots = deepcopy(dropped_frames), deque[DroppedFrameCounter]()

    def record_snapshots(frames: Iterator[PosedFrame]) -> Iterator[PosedFrame]:
        for frame in frames:
            pending_snapshots.append(deepcopy(dropped_frames))
            yield frame

    def save_progress() -> None:
        viewpoints = list(mapper.viewpoints.values())
        progress = MappingCheckpoint(
            timestamp, frame_count, list(observations), mapper.outcome_counts, snapshot, viewpoints
        )
        save_checkpoint(checkpoint_path, resume_key, progress)

    rate_hz = bundle.perception.frame_rate_hz
    if source.replay_recording is None:
        frames = source.read_frames(rate_hz, timestamp, dropped_frames)
    else:
        recording = _load_recording(source.files[0], bundle, cache_directory)
        frames = source.replay_recording(recording, timestamp, dropped_frames)
    frames = record_snapshots(_drop_frames_outside_map(frames, store.floor_plan, dropped_frames))
    if not source.has_detections and source.replay_recording is None:
        frames = _run_perception(frames, bundle)
    remaining_count = round((source.duration_seconds - timestamp) * rate_hz)
    try:
        for frame in track_progress(frames, "Mapping", total=remaining_count):
            assert isinstance(frame.content, Recording)
            update = stream.push_recording(frame.content)
            mapper.add_frame(update, frame.camera, source.start_time + frame.timestamp)
            frame_count += 1
            timestamp, snapshot = frame.timestamp, pending_snapshots.popleft()
            if time.monotonic() - last_save_time > CHECKPOINT_INTERVAL_SECONDS:
                save_progress()
                last_save_time = time.monotonic()
    except KeyboardInterrupt:
        save_progress()
        logger.warning("To resume, run the same command with out=%s", store.directory)
        raise
    checkpoint_path.unlink(missing_ok=True)
    _validate_mapping_result(source.name, frame_count, dropped_frames, mapper.outcome_counts)
    if source.key in store.evidence.sources:
        logger.info("%s was mapped before. This run replaces its observations.", source.name)
    store.set_observations(source.key, observations, mapper.viewpoints.values())


def _load_recording(path: Path, bundle: Bundle, cache_directory: Path) -> Recording:
    result = extract_recordings(
        [path], bundle.perception, cache_directory, bundle.perception_models
    )[path]
    if isinstance(result, HomeactError):
        raise result
    if result.warning:
        logger.warning("%s: %s", path, result.warning)
    return result


def _drop_frames_outside_map(
    frames: Iterator[PosedFrame], floor_plan: FloorPlan, dropped_frames: DroppedFrameCounter
) -> Iterator[PosedFrame]:
    for frame in frames:
        x, y, _ = frame.camera.position
        if floor_plan.contains_point(frame.camera.position[:2]):
            yield frame
        else:
            dropped_frames.count_frame(DropReason.OUTSIDE_MAP, f"first at x={x:.1f}, y={y:.1f}")


def _run_perception(frames: Iterator[PosedFrame], bundle: Bundle) -> Iterator[PosedFrame]:
    """Replace each image by its detections. Each pipeline stage runs in its own thread."""
    perceiver = Perceiver(bundle.perception, bundle.perception_models)
    pending_frames: deque[PosedFrame] = deque()

    def iterate_images() -> Iterator[tuple[float, Any]]:
        for frame in frames:
            pending_frames.append(frame)
            yield frame.timestamp, frame.content

    for _, recording in prefetch(perceiver.process_frames(iterate_images()), PREFETCH_FRAME_COUNT):
        yield replace(pending_frames.popleft(), content=recording)


def _validate_mapping_result(
    source_name: str,
    frame_count: int,
    dropped_frames: DroppedFrameCounter,
    outcome_counts: Counter[Outcome],
) -> None:
    """Log rejected data. Raise if it is the majority, since the remainder is then unreliable."""
    mapped_count, rejected_count = (
        outcome_counts[Outcome.MAPPED],
        outcome_counts[Outcome.BEHIND_WALL],
    )
    if dropped_frames.counts.total() >= frame_count:
        raise HomeactError(f"Too few frames of {source_name} can be mapped: {dropped_frames}.")
    if rejected_count > mapped_count:
        raise HomeactError(
            f"Most people in {source_name} are localized behind a wall or outside the map. Check "
            "that the camera poses and the calibration belong to this map."
        )
    if dropped_frames.counts:
        logger.warning("Dropped frames: %s.", dropped_frames)
    if rejected_count:
        logger.warning("Rejected %d observations behind a wall.", rejected_count)
    if untyped_count := outcome_counts[Outcome.WITHOUT_AREA_TYPE]:
        logger.info(
            "In %.0f%% of the observations, the action was unknown or has no area.",
            100 * untyped_count / (mapped_count + rejected_count),
        )
