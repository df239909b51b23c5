"""Selection of a dataset's feature columns, and detection of unmapped group columns."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.data.dataset import DataIssue, Dataset
from homeact.data.loaders.feature_columns import CounterStatistics, find_label_columns
from homeact.errors import HomeactError
from homeact.io.table.group_columns import MIN_RUN_COUNT, check_group_columns
from homeact.io.time_series.reader import ParsedTable
from homeact.io.time_series.segmentation import ITEM_COLUMNS
from homeact.structures.feature_table import FeatureTable
from homeact.structures.recording import Recording, slice_by_time

logger = logging.getLogger(__name__)

FIXED_LAYOUT_WIDTH = 558
"""The width of `convert format=paper`. Its features are addressed by index, so none is removed."""

MAX_LOGGED_COLUMNS = 40
MAX_GROUP_ROWS = 2000


@dataclass
class ColumnAudit:
    """Column statistics over all files, since a label code can be constant within each file.

    Attributes:
        selected_names: The value of `data.columns`. If it is set, no column is excluded.
    """

    selected_names: Sequence[str] = ()
    _channel_names: tuple[str, ...] = ()
    _is_unnamed: bool = False
    _statistics: CounterStatistics | None = None
    _group_tables: list[pd.DataFrame] = field(default_factory=list)
    _group_candidates: list[str] | None = None

    def add_sequence(
        self, path: str, table: ParsedTable, row_indices: np.ndarray, items: pd.DataFrame
    ) -> None:
        """Accumulate the statistics of one recording or one file of feature rows.

        Args:
            path: Its name in the dataset.
            table: The parsed file.
            row_indices: (rows,) its rows in `table`, sorted by time.
            items: Its dataset items.
        """
        if not len(row_indices) or items.empty:
            return
        self._add_group_candidates(path, table, row_indices, items)
        if table.skeleton is not None:
            return
        self._channel_names, self._is_unnamed = table.channel_names, table.is_unnamed
        self._statistics = self._statistics or CounterStatistics(len(self._channel_names))
        exact_columns = {index: cells[row_indices] for index, cells in table.exact_columns.items()}
        is_whole_table = np.array_equal(row_indices, np.arange(len(table.values)))
        values = table.values if is_whole_table else table.values[row_indices]
        self._statistics.add_sequence(values, exact_columns)

    def select_features(self, dataset: Dataset, root: Path) -> Dataset:
        """Remove counters and label codes from `dataset`, and log the remaining columns.

        Raises:
            HomeactError: If a column looks like an unmapped group, or no feature column remains.
                The message names the dataset by `root`.
        """
        self._check_groups(root)
        if self._statistics is None:
            return dataset
        all_names, reasons = self._channel_names, {}
        if not self.selected_names and len(all_names) != FIXED_LAYOUT_WIDTH:
            reasons = self._statistics.find_counters()
            reasons |= find_label_columns(_iterate_labeled_values(dataset, all_names))
        excluded = "; ".join(f"{all_names[index]} ({reasons[index]})" for index in sorted(reasons))
        indices = [index for index in range(len(all_names)) if index not in reasons]
        if not indices:
            raise HomeactError(
                f"{root} has no feature column. Excluded: {excluded}. If these are measurements, "
                f"add 'data.columns=[{','.join(all_names)}]'."
            )
        suffix = f"_of_{len(all_names)}" if reasons and self._is_unnamed else ""
        names = tuple(all_names[index] + suffix for index in indices)
        ellipsis = ", ..." if len(names) > MAX_LOGGED_COLUMNS else ""
        logger.info(
            "Feature columns (%d): %s%s",
            len(names),
            ", ".join(names[:MAX_LOGGED_COLUMNS]),
            ellipsis,
        )
        if not reasons:
            return dataset
        reason = f"excluded from the features: {excluded}. data.columns= overrides this"
        issues = (DataIssue(str(root), reason), *dataset.problems)
        recordings: Mapping[str, Recording]
        if (table := dataset.feature_table) is not None:
            recordings = FeatureTable(table.paths.to_numpy(), names, table.matrix[:, indices])
        else:
            recordings = {
                path: self._select_channels(recording, indices, names)
                for path, recording in dataset.recordings.items()
            }
        return replace(dataset, recordings=recordings, problems=issues)

    def _select_channels(
        self, recording: Recording, indices: list[int], names: tuple[str, ...]
    ) -> Recording:
        if (channels := recording.channels) is None or channels.names != self._channel_names:
            return recording
        channels = replace(channels, names=names, values=channels.values[:, indices])
        return replace(recording, channels=channels)

    def _add_group_candidates(
        self, path: str, table: ParsedTable, row_indices: np.ndarray, items: pd.DataFrame
    ) -> None:
        candidates = table.group_candidates
        if len(table.channel_names) == FIXED_LAYOUT_WIDTH:
            candidates = candidates.select_dtypes(exclude="number")  # its integers count objects
        previous = candidates.columns if self._group_candidates is None else self._group_candidates
        self._group_candidates = [
            name for name in previous if name in candidates and name not in self.selected_names
        ]
        if not self._group_candidates:
            return
        sample_indices = row_indices[:: len(row_indices) // MAX_GROUP_ROWS + 1]
        sample = candidates[self._group_candidates].iloc[sample_indices].copy().assign(path=path)
        for name in ("path", "label", *ITEM_COLUMNS):
            if name in table.metadata:
                sample[name] = table.metadata[name].iloc[sample_indices]
            elif name in items and name != "path":
                sample[name] = items[name].iloc[0]
        self._group_tables.append(sample)

    def _check_groups(self, root: Path) -> None:
        if not self._group_candidates:
            return
        table = pd.concat(self._group_tables, ignore_index=True)
        # A numeric column with two values is a binary sensor.
        candidates = [
            name
            for name in self._group_candidates
            if table[name].dtype.kind not in "fiub" or table[name].nunique() >= MIN_RUN_COUNT
        ]
        check_group_columns(table, candidates, root)


def _iterate_labeled_values(
    dataset: Dataset, channel_names: tuple[str, ...]
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield pairs of a label and the values (rows, channels) that it covers."""
    if (table := dataset.feature_table) is not None:
        for label, indices in dataset.items.groupby("label").indices.items():
            yield label, table.matrix[indices]
        return
    spans = dataset.items[["path", "label", "start", "end"]].fillna({"start": 0, "end": np.inf})
    for path, label, start, end in spans.itertuples(index=False):
        channels = dataset.recordings[path].channels if path in dataset.recordings else None
        if channels is not None and channels.names == channel_names:
            yield label, slice_by_time(channels, start, end).values
