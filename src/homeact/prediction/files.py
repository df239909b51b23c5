"""Runs a bundle on videos, images, keypoint files or sensor files."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from homeact.console import track_progress
from homeact.errors import HomeactError
from homeact.io.discovery import find_media_by_name
from homeact.io.video.reader import is_media_file
from homeact.perception.extraction import extract_recordings
from homeact.prediction.measurements import find_measurement_files, read_measurement_file
from homeact.prediction.results import (
    PredictionResults,
    build_clip_table,
    build_segment_table,
    concatenate_score_tables,
)
from homeact.runtime.bundle import Bundle
from homeact.runtime.offline import (
    build_score_table,
    predict_probabilities,
    score_recording,
    segment_steps,
)
from homeact.runtime.segmenter import UNKNOWN, Segment
from homeact.structures.feature_table import FeatureTable
from homeact.structures.recording import Recording

logger = logging.getLogger(__name__)

MAX_BATCH_FILES = 200
MAX_BATCH_BYTES = 200_000_000

RecordingBatch = Mapping[str, Recording | HomeactError]


def find_input_files(
    bundle: Bundle, source: Path, reader_overrides: Mapping[str, Any]
) -> dict[str, Path]:
    """Find the files that a model can read.

    Args:
        bundle: The model.
        source: A file or a directory.
        reader_overrides: Replacements for the reader options stored in `bundle`.

    Returns:
        The files, by the name that the outputs give them.
    """
    media_files = find_media_by_name(source)
    if media_files and bundle.supports_images:
        return media_files
    if measurement_files := find_measurement_files(bundle, source, reader_overrides):
        return measurement_files
    if media_files:
        bundle.check_image_support()
    raise HomeactError(f"source={source} has no video, image, keypoint or sensor file.")


def predict_files(
    bundle: Bundle,
    files: Mapping[str, Path],
    cache_directory: Path,
    overlay_directory: Path | None,
    reader_overrides: Mapping[str, Any],
    keep_window_scores: bool = False,
) -> PredictionResults:
    """Predict the segments and the class of each file.

    A file that is unreadable, which is logged, or has no data gets a blank row in `clips`.

    Args:
        bundle: The model.
        files: The files, by output name.
        cache_directory: The recording cache.
        overlay_directory: Where to write annotated media, or None to write none.
        reader_overrides: Replacements for the reader options stored in `bundle`.
        keep_window_scores: Whether the results include the scores of every window.

    Raises:
        HomeactError: If no file can be read.
    """
    segments: dict[str, list[Segment]] = {}
    durations: dict[str, float] = {}
    names_by_warning: dict[str, list[str]] = {}
    score_tables: dict[str, pd.DataFrame] = {}
    clip_tables, errors = [], []
    is_media = all(map(is_media_file, files.values()))
    if is_media:
        batches = _extract_media(bundle, files, cache_directory)
    else:
        batches = _read_measurements(bundle, files, reader_overrides)
    for batch in batches:
        if isinstance(batch, FeatureTable):
            clip_tables.append(_classify_feature_rows(bundle, batch))
            durations |= dict.fromkeys(batch, 0.0)
            continue
        errors += [value for value in batch.values() if isinstance(value, HomeactError)]
        recordings = {name: value for name, value in batch.items() if isinstance(value, Recording)}
        probabilities = predict_probabilities(bundle, recordings.values())
        for name, recording in recordings.items():
            steps = score_recording(bundle, recording)
            segments[name], durations[name] = segment_steps(bundle, steps), recording.seconds
            if keep_window_scores:
                score_tables[name] = build_score_table(bundle, steps)
        table = build_clip_table(list(recordings), bundle.classes, probabilities).set_index("path")
        clip_tables.append(table.reindex(pd.Index(batch, name="path")).reset_index())
        for name, recording in recordings.items():
            if recording.warning:
                names_by_warning.setdefault(recording.warning, []).append(name)
            if overlay_directory and is_media:
                path = files[name]
                overlay_path = overlay_directory / (path.name if Path(name) == path else name)
                _write_overlay(path, recording, segments[name], overlay_path)
    for warning, names in names_by_warning.items():
        suffix = f" and {len(names) - 1} more" if len(names) > 1 else ""
        logger.warning("%s%s: %s", names[0], suffix, warning)
    for error in errors[0 if durations else 1 :]:
        logger.warning("%s", error)
    if not durations:
        raise errors[0] if errors else HomeactError(f"{next(iter(files))} has no rows.")
    clips = pd.concat(clip_tables, ignore_index=True)
    return PredictionResults(
        build_segment_table(segments), clips, durations, concatenate_score_tables(score_tables)
    )


def format_caption(actions: Mapping[str, float]) -> str:
    """Return one line for each of a person's `actions`, with its confidence unless unknown."""
    return "\n".join(
        action if action == UNKNOWN else f"{action} {confidence:.0%}"
        for action, confidence in sorted(actions.items())
    )


def _classify_feature_rows(bundle: Bundle, table: FeatureTable) -> pd.DataFrame:
    probabilities = bundle.calibrate(bundle.predict(table.get_windows(list(table))))
    probabilities[np.isnan(table.matrix).all(axis=1)] = np.nan
    return build_clip_table(list(table), bundle.classes, probabilities)


def _extract_media(
    bundle: Bundle, files: Mapping[str, Path], cache_directory: Path
) -> Iterator[RecordingBatch]:
    for names in _batch_file_names(files):
        paths = [files[name] for name in names]
        recordings = extract_recordings(
            paths, bundle.perception, cache_directory, bundle.perception_models
        )
        yield {name: recordings[files[name]] for name in names}


def _batch_file_names(files: Mapping[str, Path]) -> Iterator[list[str]]:
    """Batch enough short clips to use every core, while bounding the memory of long videos."""
    names: list[str] = []
    byte_count = 0
    for name, path in files.items():
        names.append(name)
        byte_count += path.stat().st_size if path.exists() else 0
        if len(names) == MAX_BATCH_FILES or byte_count >= MAX_BATCH_BYTES:
            yield names
            names, byte_count = [], 0
    if names:
        yield names


def _read_measurements(
    bundle: Bundle, files: Mapping[str, Path], reader_overrides: Mapping[str, Any]
) -> Iterator[RecordingBatch]:
    for name, path in track_progress(list(files.items()), "Predicting"):
        try:
            yield read_measurement_file(bundle, name, path, reader_overrides)
        except HomeactError as error:
            yield {name: error}


def _write_overlay(
    media_path: Path, recording: Recording, segments: Sequence[Segment], output_path: Path
) -> None:
    from homeact.visualization.overlay import write_overlay

    starts, ends = np.array([(segment.start, segment.end) for segment in segments]).reshape(-1, 2).T

    def get_captions(timestamp: float) -> dict[int, str]:
        # Where one segment ends and the next begins, only the next is current.
        is_current = (starts <= timestamp) & ((timestamp < ends) | (starts == ends))
        actions: dict[int, dict[str, float]] = {}
        for segment in compress(segments, is_current):
            actions.setdefault(segment.person, {})[segment.action] = segment.confidence
        return {person: format_caption(confidences) for person, confidences in actions.items()}

    write_overlay(media_path, recording, output_path, get_captions)
