"""Adds the `origin` and `scene` columns to a dataset's items."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.data.duplicates.components import find_representatives
from homeact.data.duplicates.continuity import (
    find_adjacent_images,
    find_adjacent_intervals,
    find_sequence_cuts,
    find_video_cuts,
)
from homeact.data.duplicates.filenames import find_name_pairs
from homeact.data.duplicates.keyframes import Keyframes
from homeact.data.duplicates.value_match import find_shared_values
from homeact.io.table.columns import GROUP_COLUMNS

Pairs = list[tuple[int, int]]

CREATION_TIME_TOLERANCE_SECONDS = 1.0  # the resolution of the tag
START_TIME_TOLERANCE_SECONDS = 0.1
MIN_ORIGINS_PER_LABEL = 2
MIN_ORIGINS = 3
MIN_OVERLAP_FRACTION = 0.1


def add_shared_groups(
    dataset: Dataset, keyframes: Mapping[str, Keyframes], scene_pairs: Pairs
) -> Dataset:
    """Return `dataset` with the columns `origin` and `scene`, where two paths share one.

    Args:
        dataset: Its recordings are loaded.
        keyframes: By path, for each readable video or image.
        scene_pairs: Indices into `keyframes` of files that show the same scene.
    """
    items = dataset.items
    media_paths = list(keyframes)
    # Media come first, so that their indices are the same in `media_paths` and in `paths`.
    paths = pd.Index([*media_paths, *items["path"].unique()], dtype=object).unique()
    path_indices = paths.get_indexer(items["path"])

    certain_pairs, name_pairs = find_name_pairs(list(paths), items["label"].unique())
    probable_pairs = [name_pairs]
    if media_paths:
        files = [keyframes[path] for path in media_paths]
        durations = np.array([dataset.recordings[path].seconds for path in media_paths])
        cuts, probable_cuts = _find_media_cuts(files, durations)
        scene_pairs = scene_pairs + cuts
        scenes = find_representatives(scene_pairs, len(files))
        certain_pairs += [*cuts, *_match_start_timestamps(files, durations, scenes)]
        probable_pairs += [
            probable_cuts,
            list(_match_equal_creation_times(files)),
            list(_match_adjacent_creation_times(files, durations, scenes)),
            list(_match_images(files, durations, scenes)),
        ]
    certain_pairs += _match_sequences(dataset, paths)
    for pairs in probable_pairs:
        origins = find_representatives(certain_pairs + pairs, len(paths))
        if pairs and _can_hold_out(items["label"], origins[path_indices]):
            certain_pairs += pairs

    columns = {}
    for name, pairs in (("origin", certain_pairs), ("scene", scene_pairs)):
        representatives = find_representatives(pairs, len(paths))[path_indices]
        if len(np.unique(representatives)) < len(np.unique(path_indices)):
            columns[name] = paths[representatives].tolist()
    return replace(dataset, items=items.assign(**columns))


def _can_hold_out(labels: pd.Series, origins: np.ndarray) -> bool:
    """Whether the median label still has several `origins`.

    Evidence that merges more than that describes the camera or the export, such as the prefix
    of `cam1_001.mp4` or a constant creation time, and not the source.
    """
    origin_counts = pd.Series(origins).groupby(labels.to_numpy()).nunique()
    return len(set(origins)) >= MIN_ORIGINS and origin_counts.median() >= MIN_ORIGINS_PER_LABEL


def _find_media_cuts(files: Sequence[Keyframes], durations: np.ndarray) -> tuple[Pairs, Pairs]:
    if len(indices := np.flatnonzero(durations > 0)) < 2:
        return [], []
    thumbnails = np.array([files[index].boundary_thumbnails for index in indices.tolist()])
    certain_pairs, probable_pairs = find_video_cuts(thumbnails)
    return _map_indices(certain_pairs, indices), _map_indices(probable_pairs, indices)


def _match_equal_creation_times(files: Sequence[Keyframes]) -> Iterator[tuple[int, int]]:
    """Editors that cut without re-encoding copy the source's creation time to each segment."""
    for indices in _group_indices(
        [file.device for file in files], [file.creation_timestamp for file in files]
    ):
        yield from pairwise(indices)


def _match_adjacent_creation_times(
    files: Sequence[Keyframes], durations: np.ndarray, scenes: np.ndarray
) -> Iterator[tuple[int, int]]:
    """Cameras that record in segments, or images in a burst, create each file as the last ends."""
    timestamps = np.array([file.creation_timestamp for file in files])
    for indices in _group_indices([file.device for file in files], scenes):
        indices = indices[np.argsort(timestamps[indices], kind="stable")]
        gaps = np.diff(timestamps[indices]) - durations[indices[:-1]]
        is_adjacent = abs(gaps) <= CREATION_TIME_TOLERANCE_SECONDS
        yield from zip(indices[:-1][is_adjacent], indices[1:][is_adjacent], strict=True)


def _match_start_timestamps(
    files: Sequence[Keyframes], durations: np.ndarray, scenes: np.ndarray
) -> Iterator[tuple[int, int]]:
    """Segmenters keep the source's presentation timestamps."""
    starts = np.array([file.start_timestamp for file in files])
    for indices in _group_indices([file.device for file in files], scenes):
        pairs = find_adjacent_intervals(
            starts[indices], durations[indices], START_TIME_TOLERANCE_SECONDS
        )
        yield from _map_indices(pairs, indices)


def _match_images(
    files: Sequence[Keyframes], durations: np.ndarray, scenes: np.ndarray
) -> Iterator[tuple[int, int]]:
    for indices in _group_indices(np.where(durations > 0, np.nan, scenes)):
        thumbnails = np.array([files[index].boundary_thumbnails[0] for index in indices])
        yield from _map_indices(find_adjacent_images(thumbnails), indices)


def _match_sequences(dataset: Dataset, paths: pd.Index) -> Iterator[tuple[int, int]]:
    """Match keypoint and sensor recordings by their timestamps, boundary rows and shared rows."""
    sequence_paths = [
        path for path in paths if path in dataset.recordings and path not in dataset.media
    ]
    recordings = [dataset.recordings[path] for path in sequence_paths]
    indices = paths.get_indexer(sequence_paths)
    starts = np.array([dataset.start_timestamps.get(path, np.nan) for path in sequence_paths])
    durations = np.array([recording.seconds for recording in recordings])
    pairs = [
        *find_adjacent_intervals(starts, durations, START_TIME_TOLERANCE_SECONDS),
        *find_sequence_cuts(recordings),
        *find_shared_values(recordings, MIN_OVERLAP_FRACTION),
    ]
    # These matches are statistical, so explicit group columns take precedence.
    first_items = dataset.items.drop_duplicates("path").set_index("path").reindex(paths)
    groups = first_items[[name for name in GROUP_COLUMNS if name in first_items]].fillna("")
    values = groups.to_numpy()
    for first, second in _map_indices(pairs, indices):
        if (values[first] == values[second]).all():
            yield first, second


def _group_indices(*keys: Sequence | np.ndarray) -> list[np.ndarray]:
    """Return the indices of each group of two or more entries with equal, non-NaN `keys`."""
    table = pd.DataFrame(dict(enumerate(keys))).dropna()
    groups = table.groupby(list(table)).indices.values()
    return [table.index.to_numpy()[rows] for rows in groups if len(rows) > 1]


def _map_indices(pairs: Pairs, indices: np.ndarray) -> Pairs:
    return [(indices[first], indices[second]) for first, second in pairs]
