"""Segmentation of a table's rows into recordings, and of its label column into spans."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.errors import HomeactError
from homeact.io.table.columns import GROUP_COLUMNS
from homeact.io.table.parsing import TIME_UNIT_SCALES, parse_numbers, parse_timestamps
from homeact.io.table.row_errors import RowErrors

DEFAULT_RATE_HZ = 30.0
MAX_STEP_SECONDS = 2.0
MAX_JITTER_STEPS = 3
"""A timestamp that decreases by more sample periods than this starts a new recording."""

ITEM_COLUMNS = (*GROUP_COLUMNS, "fold", "split")
"""The optional columns that a dataset item inherits from its rows."""


@dataclass(frozen=True)
class SequenceIndex:
    """The rows of one recording in a table, sorted by time.

    Attributes:
        row_indices: (rows,) positional indices into the table.
        times: (rows,) seconds since the start of the recording.
        step_seconds: The median interval between distinct timestamps, or 0 if there is only one.
        start_timestamp: The start of the recording in seconds, on the file's time base.
    """

    row_indices: np.ndarray
    times: np.ndarray
    step_seconds: float
    start_timestamp: float

    @property
    def duration_seconds(self) -> float:
        """The time from the first sample to one step after the last."""
        return float(self.times[-1] + self.step_seconds)


def has_timestamps(metadata: pd.DataFrame) -> bool:
    """Return whether `metadata` has a time column, or a date column with times of day."""
    if any(f"time{unit}" in metadata for unit in TIME_UNIT_SCALES):
        return True
    return "date" in metadata and parse_timestamps(metadata.head(20), RowErrors(Path())) is not None


def get_timestamps(
    metadata: pd.DataFrame, rate_hz: float | None, row_errors: RowErrors
) -> np.ndarray:
    """Return each row's time (rows,) in seconds.

    Args:
        metadata: A table. Its time column is used, else its `frame` column, else the row index.
        rate_hz: Converts frame numbers and row indices to seconds. None is `DEFAULT_RATE_HZ`.
        row_errors: Receives the rows whose time or frame number is invalid.
    """
    if (times := parse_timestamps(metadata, row_errors)) is not None:
        return times.to_numpy()
    if "frame" not in metadata:
        return np.arange(len(metadata)) / (rate_hz or DEFAULT_RATE_HZ)
    frame_numbers = parse_numbers(metadata["frame"], row_errors)
    blank_lines = set(metadata.index[frame_numbers.isna()]) - set(row_errors.reasons)
    row_errors.add(blank_lines, "the frame number is missing")
    return frame_numbers.to_numpy() / (rate_hz or DEFAULT_RATE_HZ)


def split_sequences(metadata: pd.DataFrame, times: np.ndarray) -> list[SequenceIndex]:
    """Split rows into recordings where `path` or a group changes, or the timestamps restart.

    Args:
        metadata: Each row's `path` and `ITEM_COLUMNS`, all optional.
        times: (rows,) timestamps in seconds.
    """
    keys = [name for name in ("path", *ITEM_COLUMNS) if name in metadata]
    groups = (
        metadata.groupby(keys, sort=False).indices.values() if keys else [np.arange(len(metadata))]
    )
    sequences = []
    for group_indices in sorted(groups, key=lambda indices: indices[0]):
        for indices in _split_at_restarts(group_indices, times[group_indices]):
            indices = indices[np.argsort(times[indices], kind="stable")]
            steps = np.diff(np.unique(times[indices]))
            step_seconds = float(np.median(steps)) if len(steps) else 0.0
            if step_seconds > MAX_STEP_SECONDS:
                raise HomeactError(
                    f"the rows are {step_seconds:g} s apart. If the time is in milliseconds, name "
                    "its column time_ms. If each row is an independent example, add data.rows=true"
                )
            start_timestamp = float(times[indices[0]])
            relative_times = (times[indices] - start_timestamp).round(6)
            sequences.append(SequenceIndex(indices, relative_times, step_seconds, start_timestamp))
    return sequences


def extract_label_spans(
    metadata: pd.DataFrame, sequence: SequenceIndex, min_spans_per_label: int = 1
) -> pd.DataFrame:
    """Run-length encode the label column of one recording.

    Args:
        metadata: A table with `label`, and optionally `ITEM_COLUMNS`.
        sequence: The recording's rows in `metadata`.
        min_spans_per_label: Runs are subdivided if a label would have fewer spans than this.

    Returns:
        One row per span, indexed by its first line. `start` and `end` are the times in seconds of
        its first and last row.
    """
    rows = metadata.iloc[sequence.row_indices]
    codes = pd.factorize(rows["label"])[0]
    is_boundary = (np.diff(codes) != 0) | (np.diff(sequence.times) > MAX_STEP_SECONDS)
    run_starts = np.flatnonzero(np.append(True, is_boundary))
    run_lengths = np.diff(run_starts, append=len(codes))
    label_run_counts = np.bincount(codes[run_starts])[codes[run_starts]]
    part_counts = np.minimum(-(-min_spans_per_label // label_run_counts), run_lengths)
    run_indices = np.repeat(np.arange(len(run_starts)), part_counts)
    first_parts = np.repeat(part_counts.cumsum() - part_counts, part_counts)
    part_indices = np.arange(len(run_indices)) - first_parts
    offsets = part_indices * run_lengths[run_indices] // part_counts[run_indices]
    first_indices = run_starts[run_indices] + offsets
    last_indices = np.append(first_indices[1:], len(codes)) - 1
    spans = rows.iloc[first_indices][[name for name in ("label", *ITEM_COLUMNS) if name in rows]]
    return spans.assign(start=sequence.times[first_indices], end=sequence.times[last_indices])


def _split_at_restarts(row_indices: np.ndarray, times: np.ndarray) -> list[np.ndarray]:
    steps = np.diff(times)
    nonzero_steps = steps[steps != 0]
    if not len(nonzero_steps) or (nonzero_steps < 0).mean() > 1 / 3 or _is_evenly_spaced(times):
        return [row_indices]  # The rows may be shuffled, or in descending order.
    is_restart = steps < -MAX_JITTER_STEPS * np.median(nonzero_steps[nonzero_steps > 0])
    return np.split(row_indices, np.flatnonzero(is_restart) + 1)


def _is_evenly_spaced(times: np.ndarray) -> bool:
    """Return whether the sorted `times` are evenly spaced. Two recordings would interleave."""
    steps = np.diff(np.sort(times))
    return bool(steps.min() > 0.9 * np.median(steps))
