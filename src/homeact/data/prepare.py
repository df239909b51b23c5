"""Runs perception on the media of a dataset, validates its spans and detects related files."""

from dataclasses import replace
from pathlib import Path

from homeact.data.dataset import DataIssue, Dataset, IssueKind
from homeact.data.duplicates.detect import mark_duplicates
from homeact.data.duplicates.grouping import add_shared_groups
from homeact.data.duplicates.keyframes import load_keyframes
from homeact.data.duplicates.view_matches import load_view_matches
from homeact.data.labels.overlaps import clip_spans_to_recordings
from homeact.data.labels.sources import make_empty_dataset_error
from homeact.data.loaders.row_segments import mark_row_segments
from homeact.errors import HomeactError
from homeact.perception.frame_signatures import load_frame_signatures
from homeact.perception.settings import PerceptionSettings


def extract_missing_recordings(
    dataset: Dataset,
    settings: PerceptionSettings,
    cache_directory: Path,
    model_directory: Path | None = None,
) -> Dataset:
    """Return `dataset` with a recording for each readable file, and with its group columns.

    Spans are clipped to their recording. Each unreadable file and clipped span adds a `DataIssue`.

    Args:
        dataset: The output of a loader.
        settings: The perception settings for `dataset.media`.
        cache_directory: Where recordings, signatures and keyframes are cached.
        model_directory: The directory of the perception models, or None for the model cache.

    Raises:
        HomeactError: No file is readable, or no span lies within its recording.
    """
    if dataset.feature_table is not None:
        return mark_row_segments(mark_duplicates(dataset, {}))
    if dataset.media:
        dataset = _run_perception(dataset, settings, cache_directory, model_directory)
    recordings = dataset.recordings
    if not recordings:
        raise make_empty_dataset_error(
            "None of the labeled files could be read.", dataset.problems[-10:]
        )
    durations = {path: recording.seconds for path, recording in recordings.items()}
    items, span_issues = clip_spans_to_recordings(dataset.items, durations)
    if items.empty:
        raise make_empty_dataset_error(
            "Every span lies outside its file. Check that start and end are in seconds.",
            span_issues,
        )
    warnings = [
        DataIssue(path, recording.warning)
        for path, recording in recordings.items()
        if recording.warning
    ]
    dataset = replace(dataset, items=items, problems=(*dataset.problems, *warnings, *span_issues))
    if dataset.simulated:
        return dataset
    if dataset.media.keys() & recordings.keys():
        return add_media_groups(dataset, settings.frame_rate_hz, cache_directory)
    return add_shared_groups(mark_duplicates(dataset, {}), {}, [])


def add_media_groups(dataset: Dataset, rate_hz: float, cache_directory: Path) -> Dataset:
    """Return `dataset` with the `copy`, `origin` and `scene` columns, where files share one.

    Args:
        dataset: It must have the recordings of its readable videos and images.
        rate_hz: The sampling rate of the frame signatures.
        cache_directory: Where signatures and keyframes are cached.
    """
    paths = {path: file for path, file in dataset.media.items() if path in dataset.recordings}
    signatures = load_frame_signatures(paths, rate_hz, cache_directory)
    keyframes = load_keyframes({path: paths[path] for path in signatures}, cache_directory)
    signatures = {path: signatures[path] for path in keyframes}
    matches = load_view_matches(
        list(keyframes.values()), list(signatures.values()), cache_directory
    )
    dataset = mark_duplicates(dataset, signatures, matches.crop_pairs)
    return add_shared_groups(dataset, keyframes, matches.scene_pairs)


def _run_perception(
    dataset: Dataset,
    settings: PerceptionSettings,
    cache_directory: Path,
    model_directory: Path | None,
) -> Dataset:
    from homeact.perception.extraction import extract_recordings

    files = list(dataset.media.values())
    results = extract_recordings(files, settings, Path(cache_directory), model_directory)
    recordings, issues = dict(dataset.recordings), list(dataset.problems)
    for path, file in dataset.media.items():
        if isinstance(result := results[file], HomeactError):
            issues.append(DataIssue(path, str(result), IssueKind.UNREADABLE))
        else:
            recordings[path] = result
    return replace(dataset, recordings=recordings, problems=tuple(issues))
