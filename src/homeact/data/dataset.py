"""The dataset type: labeled items, their recordings, and the issues found while loading them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import pandas as pd

from homeact.structures.feature_table import FeatureTable
from homeact.structures.recording import Recording


class IssueKind(StrEnum):
    """Category of a `DataIssue`. The values appear in the `kind` column of `problems.csv`."""

    NOTE = "note"
    UNREADABLE = "unreadable"
    SKIPPED = "left out"
    OVERLAP = "overlap"
    SPAN_OUT_OF_RANGE = "span outside its file"
    DUPLICATE = "copy"


@dataclass(frozen=True)
class DataIssue:
    """A non-fatal defect in the input data. Reports list every issue.

    Attributes:
        path: The affected file, directory or table row.
        reason: The message for the user. No code parses it.
        kind: The category under which `homeact check` lists the issue.
    """

    path: str
    reason: str
    kind: IssueKind = IssueKind.NOTE


@dataclass(frozen=True)
class Dataset:
    """The return type of every `data=` option.

    `items` has one row per clip, span or table row, a `RangeIndex`, and these columns:

    - `path` (str): identifies a recording, including its directories, as outputs show it
    - `label` (str)
    - `start`, `end` (seconds): NaN means the start or the end of the recording
    - optionally `home`, `person`, `source`, and `fold` or `split` (`train` or `test`), as str
    - optionally `copy`: equal for duplicates
    - optionally `origin`: equal for segments of one video or sequence
    - optionally `scene`: equal for items with the same camera view
    - optionally `segment`: equal for consecutive feature rows between two discontinuities

    The value of `copy`, `origin` and `scene` is the first `path` of the group. Each of them is
    absent if no two paths share a value, and otherwise has no missing values.

    Attributes:
        name: The name that reports show.
        items: The table described above.
        recordings: Recordings by `path`. An unreadable file has no entry, and has a `DataIssue`.
        media: Video and image files by `path`. Perception adds their `recordings`.
        problems: The issues found while loading.
        credit: The authors of a public dataset.
        simulated: Whether the simulator generated the data.
        start_timestamps: By `path`, the first timestamp in seconds of a keypoint or sensor
            recording on the time base of its file.
    """

    name: str
    items: pd.DataFrame
    recordings: Mapping[str, Recording] = field(default_factory=dict)
    media: Mapping[str, Path] = field(default_factory=dict)
    problems: tuple[DataIssue, ...] = ()
    credit: str = ""
    simulated: bool = False
    start_timestamps: Mapping[str, float] = field(default_factory=dict)

    @property
    def feature_table(self) -> FeatureTable | None:
        """The precomputed features, or None if the items refer to time series or media."""
        return self.recordings if isinstance(self.recordings, FeatureTable) else None
