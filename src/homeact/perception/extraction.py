"""Extracts recordings from many files concurrently, through the recording cache."""

import logging
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path

from rich.progress import Progress

from homeact.console import console, track_progress
from homeact.cpu import get_cpu_count
from homeact.errors import HomeactError
from homeact.io.checksum import compute_sha256
from homeact.io.video.reader import TimedFrame, VideoReader, is_image_file
from homeact.perception.backends import Backend, load_backend
from homeact.perception.cache import (
    THUMBNAILS_PART,
    TRACKS_PART,
    RecordingCache,
    merge_cache_parts,
    select_cache_part,
)
from homeact.perception.checkpoint import ExtractionCheckpoint
from homeact.perception.exposure import is_blank_frame
from homeact.perception.frame_signatures import cache_frame_signatures
from homeact.perception.optional_streams import OptionalStreamExtractor
from homeact.perception.perceiver import Perceiver
from homeact.perception.scene_change import compute_cell_means
from homeact.perception.settings import PerceptionSettings
from homeact.structures.recording import Recording, slice_by_time

logger = logging.getLogger(__name__)

MAX_WORKERS = 32

ExtractionResult = Recording | HomeactError


def extract_recordings(
    paths: Iterable[Path],
    settings: PerceptionSettings,
    cache_directory: Path,
    model_directory: Path | None = None,
) -> dict[Path, ExtractionResult]:
    """Load the recording of each file from the cache, or extract and cache it.

    Args:
        paths: Videos and images.
        settings: The perception settings.
        cache_directory: The root of the recording cache.
        model_directory: The output of `copy_models`, or None for the user's model cache.

    Returns:
        For each path, its Recording or the error that prevented reading it.

    Raises:
        HomeactError: The error is not specific to one file, such as a full disk or missing weights.
    """
    if not (paths := list(dict.fromkeys(paths))):
        return {}
    results: dict[Path, ExtractionResult] = {}
    for group_settings, group in _group_by_settings(paths, settings).items():
        results |= _extract_group(group, group_settings, cache_directory, model_directory)
    return {path: results[path] for path in paths}


def _group_by_settings(
    paths: list[Path], settings: PerceptionSettings
) -> dict[PerceptionSettings, list[Path]]:
    """Adaptive sampling does not affect an image, so it shares the entries of fixed rates."""
    fixed = replace(settings, pose_hz=settings.frame_rate_hz, objects_hz=settings.object_rate_hz)
    groups: dict[PerceptionSettings, list[Path]] = {}
    for path in paths:
        groups.setdefault(fixed if is_image_file(Path(path)) else settings, []).append(path)
    return groups


def _extract_group(
    paths: list[Path],
    settings: PerceptionSettings,
    cache_directory: Path,
    model_directory: Path | None,
) -> dict[Path, ExtractionResult]:
    cache = RecordingCache(cache_directory, settings, model_directory)
    results: dict[Path, ExtractionResult] = {}
    jobs: dict[str, _ExtractionJob] = {}
    for path in track_progress(paths, "Reading the cache"):
        try:
            file_stat, checksum = _get_size_and_mtime(path), compute_sha256(Path(path))
        except HomeactError as error:
            results[path] = error
            continue
        if checksum in jobs:
            jobs[checksum].file_stats[path] = file_stat
        elif len(parts := cache.load_parts(checksum)) == len(cache.parts):
            results[path] = merge_cache_parts(parts)
        else:
            jobs[checksum] = _ExtractionJob({path: file_stat}, checksum, parts)
    if jobs:
        backend = load_backend(settings, model_directory)
        results |= _JobRunner(settings, backend, cache, [*jobs.values()]).run_jobs()
    return results


@dataclass
class _ExtractionJob:
    """The extraction of one file content.

    Attributes:
        file_stats: The (size, mtime) of each path with this content, when it was hashed.
        checksum: The SHA-256 of the content.
        parts: The cache parts that are complete.
        fraction_done: The progress, from 0 to 1.
    """

    file_stats: dict[Path, tuple[int, int]]
    checksum: str
    parts: dict[str, Recording]
    fraction_done: float = 0.0


class _FileError(Exception):
    """Wraps a HomeactError that is specific to one file, and does not stop the other jobs."""


class _JobRunner:
    """Runs jobs in threads that share the models. FFmpeg, OpenCV and OpenVINO release the GIL."""

    def __init__(
        self,
        settings: PerceptionSettings,
        backend: Backend,
        cache: RecordingCache,
        jobs: list[_ExtractionJob],
    ) -> None:
        self.settings, self.backend, self.cache = settings, backend, cache
        # Starting with the largest files avoids a long single-threaded tail.
        self.jobs = sorted(jobs, key=lambda job: max(job.file_stats.values()), reverse=True)
        self._decoder_thread_count = max(get_cpu_count() // len(jobs), 1)
        self._encoder_batch_size = max(backend.batch_size // len(jobs), 1)
        self._stop_event = threading.Event()
        self._progress = Progress(console=console, transient=True, disable=not console.is_terminal)
        self._progress_task = self._progress.add_task("Extracting", total=len(jobs))

    def run_jobs(self) -> dict[Path, ExtractionResult]:
        results: dict[Path, ExtractionResult] = {}
        with self._progress, ThreadPoolExecutor(min(get_cpu_count() + 1, MAX_WORKERS)) as pool:
            try:
                for future in as_completed([pool.submit(self._run_job, job) for job in self.jobs]):
                    results |= future.result()
            finally:
                self._stop_event.set()
                pool.shutdown(cancel_futures=True)
        return results

    def _run_job(self, job: _ExtractionJob) -> dict[Path, ExtractionResult]:
        results: dict[Path, ExtractionResult] = {}
        for path in job.file_stats:
            try:
                self._extract_missing_parts(job, path)
                results[path] = merge_cache_parts(job.parts)
            except _FileError as error:
                results[path] = error.args[0]
        self._update_progress(job, 1.0)
        return results

    def _extract_missing_parts(self, job: _ExtractionJob, path: Path) -> None:
        if TRACKS_PART not in job.parts:
            checkpoint = self._load_checkpoint(job, path, [TRACKS_PART])
            recording = self._extract_tracks(job, path, checkpoint)
            self._save_parts(job, path, checkpoint, {TRACKS_PART: recording})
        if missing_parts := sorted(self.cache.parts.keys() - job.parts.keys()):
            checkpoint = self._load_checkpoint(job, path, missing_parts)
            recording = self._extract_optional_streams(job, path, checkpoint, missing_parts)
            parts = {part: select_cache_part(recording, part) for part in missing_parts}
            self._save_parts(job, path, checkpoint, parts)

    def _load_checkpoint(
        self, job: _ExtractionJob, path: Path, parts: list[str]
    ) -> ExtractionCheckpoint:
        checkpoint = ExtractionCheckpoint(self.cache.get_checkpoint_path(job.checksum, parts))
        if checkpoint.state is not None:
            logger.info(
                "Resuming the extraction of %s from %.0f s.", path, checkpoint.resume_timestamp
            )
        return checkpoint

    def _save_parts(
        self,
        job: _ExtractionJob,
        path: Path,
        checkpoint: ExtractionCheckpoint,
        parts: dict[str, Recording],
    ) -> None:
        if _get_size_and_mtime(path) != job.file_stats[path]:
            checkpoint.delete_files()
            raise _FileError(HomeactError(f"{path} changed while it was being read. Run again."))
        for part, recording in parts.items():
            self.cache.save_part(job.checksum, part, recording)
        job.parts |= parts
        checkpoint.delete_files()

    def _extract_tracks(
        self, job: _ExtractionJob, path: Path, checkpoint: ExtractionCheckpoint
    ) -> Recording:
        settings = replace(self.settings, thumbnail_size=0)
        perceiver = Perceiver(settings, backend=replace(self.backend, encoders={}))
        if checkpoint.state:
            perceiver.load_state(checkpoint.state)
        rate_hz = settings.frame_rate_hz
        reader = VideoReader(path, rate_hz, self._decoder_thread_count)
        frames = cache_frame_signatures(
            self._read_frames(job, reader), job.checksum, rate_hz, self.cache.directory
        )
        remaining_frames = (frame for frame in frames if frame[0] > checkpoint.resume_timestamp)
        for _, frame_recording in perceiver.process_frames(remaining_frames):
            assert frame_recording.people
            timestamp = float(frame_recording.people.sampled[0])
            checkpoint.append_frame(frame_recording, timestamp, perceiver.get_state)
        recording = checkpoint.buffer.get_recording()
        return replace(recording, seconds=reader.duration_seconds, warning=reader.warning)

    def _extract_optional_streams(
        self, job: _ExtractionJob, path: Path, checkpoint: ExtractionCheckpoint, parts: list[str]
    ) -> Recording:
        people = job.parts[TRACKS_PART].people
        assert people
        thumbnail_size = self.settings.thumbnail_size if THUMBNAILS_PART in parts else 0
        extractor = OptionalStreamExtractor(
            replace(self.settings, thumbnail_size=thumbnail_size),
            {name: encoder for name, encoder in self.backend.encoders.items() if name in parts},
        )
        if checkpoint.state:
            extractor.load_state(checkpoint.state)
        reader = VideoReader(path, self.settings.frame_rate_hz, self._decoder_thread_count)
        for timestamp, rgb in self._read_frames(job, reader):
            if timestamp <= checkpoint.resume_timestamp or is_blank_frame(compute_cell_means(rgb)):
                continue
            extractor.add_frame(rgb, timestamp, slice_by_time(people, timestamp, timestamp))
            if extractor.pending_image_count >= self._encoder_batch_size:
                checkpoint.append_frame(extractor.flush_streams(), timestamp, extractor.get_state)
        checkpoint.buffer.append(extractor.flush_streams())
        return checkpoint.buffer.get_recording()

    def _read_frames(self, job: _ExtractionJob, reader: VideoReader) -> Iterator[TimedFrame]:
        pass_count = min(len(self.cache.parts), 2)
        try:
            for frame in reader:
                if self._stop_event.is_set():
                    raise KeyboardInterrupt
                passes_done = (TRACKS_PART in job.parts) + reader.fraction_read
                self._update_progress(job, passes_done / pass_count)
                yield frame
        except HomeactError as error:
            raise _FileError(error) from error

    def _update_progress(self, job: _ExtractionJob, fraction_done: float) -> None:
        self._progress.advance(self._progress_task, fraction_done - job.fraction_done)
        job.fraction_done = fraction_done


def _get_size_and_mtime(path: Path) -> tuple[int, int]:
    """Return the size in bytes and the mtime in nanoseconds, or zeros for a missing file."""
    try:
        stat = Path(path).stat()
    except OSError:
        return 0, 0
    return stat.st_size, stat.st_mtime_ns
