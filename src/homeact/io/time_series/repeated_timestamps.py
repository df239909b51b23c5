"""Handling of rows that share a timestamp because its resolution is below the sample rate."""

from dataclasses import replace

import numpy as np
import pandas as pd

from homeact.errors import HomeactError
from homeact.io.keypoints.raw_keypoints import compute_pose_distances
from homeact.io.time_series.reader import ParsedTable
from homeact.io.time_series.segmentation import SequenceIndex

MAX_SAME_PERSON_DISTANCE = 0.15  # in pose sizes
MAX_DISTANT_FRACTION = 0.1
MIN_INTERLEAVED_FRACTION = 0.9
SAMPLE_SIZE = 2000


def interpolate_repeated_timestamps(table: ParsedTable, sequence: SequenceIndex) -> SequenceIndex:
    """Space the rows that share a timestamp evenly up to the next timestamp.

    Rows that are different people in one frame keep their shared timestamp.

    Args:
        table: The parsed file.
        sequence: One recording in `table`.

    Raises:
        HomeactError: If the rows are interleaved samples of several sensors.
    """
    repeat_indices = np.flatnonzero(np.diff(sequence.times) == 0)
    if not len(repeat_indices) or not sequence.step_seconds:
        return sequence
    unique_times, first_indices, counts = np.unique(
        sequence.times, return_index=True, return_counts=True
    )
    if table.skeleton is None:
        _check_not_interleaved(table, sequence.row_indices[:SAMPLE_SIZE], int(np.median(counts)))
    elif not _is_single_person(table, sequence.row_indices, repeat_indices[:SAMPLE_SIZE]):
        return sequence
    intervals = np.minimum(np.diff(unique_times, append=np.inf), sequence.step_seconds) / counts
    ranks = np.arange(len(sequence.times)) - np.repeat(first_indices, counts)
    times = sequence.times + ranks * np.repeat(intervals, counts)
    return replace(sequence, times=times, step_seconds=float(np.median(np.diff(times))))


def _is_single_person(
    table: ParsedTable, row_indices: np.ndarray, repeat_indices: np.ndarray
) -> bool:
    first_rows, second_rows = row_indices[repeat_indices], row_indices[repeat_indices + 1]
    if "track" in table.metadata:
        track_ids = table.metadata["track"].to_numpy()
        if (track_ids[first_rows] != track_ids[second_rows]).any():
            return False
    if "frame" in table.metadata:
        frame_numbers = table.metadata["frame"].to_numpy()
        return bool((frame_numbers[first_rows] != frame_numbers[second_rows]).all())
    points = table.values[..., :2]
    distances = compute_pose_distances(points[first_rows], points[second_rows])
    return bool((distances > MAX_SAME_PERSON_DISTANCE).mean() < MAX_DISTANT_FRACTION)


def _check_not_interleaved(table: ParsedTable, row_indices: np.ndarray, period: int) -> None:
    """Raise if a text or integer column cycles through `period` values at every timestamp."""
    if period < 2 or len(row_indices) < 3 * period:
        return
    channels = pd.DataFrame(table.values[row_indices], columns=list(table.channel_names))
    columns = dict(channels.loc[:, (channels % 1 == 0).all()].items())
    columns |= dict(table.group_candidates.iloc[row_indices].items())
    for name, cells in columns.items():
        codes = pd.factorize(cells)[0]
        is_cyclic = (codes[period:] == codes[:-period]) & (codes[period:] != codes[period - 1 : -1])
        if is_cyclic.mean() > MIN_INTERLEAVED_FRACTION:
            raise HomeactError(
                f"each timestamp has a row for each of {period} values of column {name}. Save one "
                f"row per timestamp, or add data.source={name} if they are separate recordings, "
                f"or 'data.ignore_columns=[{name}]' if it numbers consecutive samples"
            )
