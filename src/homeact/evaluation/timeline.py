"""Predicted segments and labeled spans of the same files, on one time axis."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.runtime.segmenter import UNKNOWN
from homeact.runtime.step_planner import MAX_OCCLUSION_SECONDS
from homeact.structures.intervals import find_intersections, merge_intervals
from homeact.structures.recording import Recording

TICKS_PER_SECOND = 1000
"""The resolution of the time axis, which is that of segments.csv."""
IMAGE_TICKS = 100
"""The duration that an image is given."""
NO_INTERVALS = np.zeros((0, 2), int)


@dataclass(frozen=True)
class LabeledTimeline:
    """The runtime's output and the ground truth. Times are in seconds from the start of a file.

    Attributes:
        segments: The columns path, start, end and action, and person if there are `window_scores`.
        spans: The columns path, start, end and label. A NaN time is unbounded.
        intervals: The columns path, start and end: the time that is scored.
        window_scores: The columns path, person, time and `p_CLASS`: the runtime's scores before
            thresholding. None if they are not available.
        background_class: The class that denotes the absence of an action, if any.
    """

    segments: pd.DataFrame
    spans: pd.DataFrame
    intervals: pd.DataFrame
    window_scores: pd.DataFrame | None = None
    background_class: str | None = None

    @cached_property
    def file_bounds(self) -> pd.DataFrame:
        """By path, the `offset` and `length` in ticks of each file on the shared axis."""
        lengths = _convert_to_ticks(self.intervals.groupby("path", sort=False)["end"].max())
        lengths = np.where(lengths > 0, lengths, IMAGE_TICKS)
        # The gap of one tick keeps intervals of adjacent files from being merged.
        offsets = (lengths + 1).cumsum() - (lengths + 1)
        return pd.DataFrame({"offset": offsets, "length": lengths}, self.intervals["path"].unique())

    @cached_property
    def scored_intervals(self) -> np.ndarray:
        """(n, 2) the merged `intervals`, in ticks."""
        return merge_intervals(self.map_intervals(self.intervals))

    @cached_property
    def predicted_intervals(self) -> dict[str, np.ndarray]:
        """By action, the (n, 2) merged ticks in which any person is predicted to perform it."""
        actions = self.segments["action"]
        actions = actions.mask(actions == self.background_class, UNKNOWN)
        return self._merge_by_class(self.segments, actions)

    @cached_property
    def labeled_intervals(self) -> dict[str, np.ndarray]:
        """By label, the (n, 2) merged ticks that have it. Background counts as unlabeled time."""
        spans = self.spans[self.spans["label"] != self.background_class]
        return self._merge_by_class(spans, spans["label"])

    @property
    def actions(self) -> list[str]:
        """The sorted classes that are predicted or labeled in the scored time, except `unknown`."""
        return sorted({*self.predicted_intervals, *self.labeled_intervals} - {UNKNOWN})

    def map_times(self, paths: pd.Series, seconds: pd.Series) -> np.ndarray:
        """Return the ticks of `seconds`, clamped to the files `paths`. An unscored file gives 0."""
        offsets, lengths = self.file_bounds.reindex(paths, fill_value=0).to_numpy().T
        return offsets + _convert_to_ticks(np.clip(seconds, 0, lengths / TICKS_PER_SECOND))

    def map_intervals(self, table: pd.DataFrame) -> np.ndarray:
        """Return (rows, 2) ticks for the columns path, start and end of `table`."""
        starts, ends = (table[column].astype(float) for column in ("start", "end"))
        ends = ends.fillna(np.inf).mask(ends == 0, IMAGE_TICKS / TICKS_PER_SECOND)
        return np.column_stack(
            [self.map_times(table["path"], times) for times in (starts.fillna(0), ends)]
        )

    def _merge_by_class(self, table: pd.DataFrame, classes: pd.Series) -> dict[str, np.ndarray]:
        ticks = self.map_intervals(table)
        intervals_by_class = {
            str(name): find_intersections(merge_intervals(ticks[rows]), self.scored_intervals)[0]
            for name, rows in classes.groupby(classes.to_numpy()).indices.items()
        }
        return {name: intervals for name, intervals in intervals_by_class.items() if len(intervals)}


def build_file_intervals(durations: Mapping[str, float]) -> pd.DataFrame:
    """Return the `LabeledTimeline.intervals` of whole files, given their `durations` by path."""
    return pd.DataFrame({"path": list(durations), "start": 0.0, "end": list(durations.values())})


def build_labeled_file_intervals(
    spans: pd.DataFrame, durations: Mapping[str, float]
) -> pd.DataFrame:
    """Return the intervals of the files in `spans`, given the `durations` of the readable ones.

    An unreadable file lasts until its last span ends, so that its spans count as missed. If `spans`
    has a `fold` column, a file gets the fold of its first span.
    """
    files = spans.groupby("path", sort=False)
    last_ends = files["end"].max().fillna(0)
    intervals = build_file_intervals(
        {str(path): durations.get(str(path), end) for path, end in last_ends.items()}
    )
    return intervals.assign(fold=files["fold"].first().to_numpy()) if "fold" in spans else intervals


def close_sample_gaps(dataset: Dataset) -> pd.DataFrame:
    """Return the spans of `dataset`, each extended to one of its label at the next sample.

    A run of a label column is loaded as several items, each from its first to its last sample.
    """
    spans = dataset.items[["path", "start", "end", "label"]].sort_values("start", ignore_index=True)
    next_starts = spans.groupby(["path", "label"])["start"].shift(-1)
    is_sampled = ~spans["path"].isin(list(dataset.media))
    has_gap = is_sampled & (next_starts > spans["end"])
    for path, gaps in spans[has_gap].groupby("path"):
        recording = dataset.recordings.get(str(path), Recording(0.0))
        people, channels = recording.people, recording.channels
        times = people.sampled if people else channels.times if channels else np.zeros(0)
        first = times.searchsorted(gaps["end"] - 1 / TICKS_PER_SECOND)
        stop = times.searchsorted(next_starts[gaps.index] + 1 / TICKS_PER_SECOND)
        # Two samples bound the gap. An interruption of the recording is not closed.
        is_short = next_starts[gaps.index] - gaps["end"] <= MAX_OCCLUSION_SECONDS
        spans.loc[gaps.index[(stop - first == 2) & is_short], "end"] = next_starts
    return spans


def _convert_to_ticks(seconds: pd.Series | np.ndarray) -> np.ndarray:
    return np.rint(np.asarray(seconds, float) * TICKS_PER_SECOND).astype(np.int64)
