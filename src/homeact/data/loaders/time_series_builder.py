"""Incremental construction of one Dataset from keypoint or sensor files."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.data.dataset import DataIssue, Dataset, IssueKind
from homeact.data.labels.normalize import handle_row_errors, normalize_labels
from homeact.data.labels.overlaps import find_unlabeled_spans, resolve_overlaps
from homeact.data.labels.sources import make_empty_dataset_error
from homeact.data.loaders.column_audit import ColumnAudit
from homeact.errors import HomeactError
from homeact.io.keypoints.up_axis import UpAxisVotes
from homeact.io.recording_npz import load_recording
from homeact.io.spans import check_labels
from homeact.io.table.row_errors import RowErrors
from homeact.io.time_series.options import LayoutError, ReaderOptions
from homeact.io.time_series.reader import ParsedTable, read_channels, read_keypoints
from homeact.io.time_series.segmentation import (
    DEFAULT_RATE_HZ,
    ITEM_COLUMNS,
    extract_label_spans,
    has_timestamps,
)
from homeact.io.time_series.to_recording import (
    build_recording,
    drop_invalid_rows,
    get_assumed_rate,
    has_example_rows,
    index_sequences,
    is_stored_recording,
    make_row_names,
)
from homeact.structures.feature_table import FeatureTable
from homeact.structures.recording import Recording
from homeact.structures.skeleton import Skeleton

logger = logging.getLogger(__name__)

MIN_SPANS_PER_LABEL = 10
"""A dataset of one recording needs several spans per label, so that blocks can be held out."""


@dataclass
class TimeSeriesDatasetBuilder:
    """Accumulates files. The first file sets the skeleton or channels that the others must have.

    Attributes:
        name: `keypoints` or `table`, which selects the reader and names the dataset.
        options: The layout options.
        overlaps: How time with several labels is resolved: `shortest`, `drop` or `keep`.
        background: The label for unlabeled time. None skips that time.
        skeleton: The skeleton of the keypoints. None infers it.
        channel_names: The channels to read. If empty, they are inferred.
        issues: The non-fatal issues found so far.
    """

    name: str
    options: ReaderOptions
    overlaps: str
    background: str | None
    skeleton: Skeleton | None = None
    channel_names: tuple[str, ...] = ()
    issues: list[DataIssue] = field(default_factory=list)
    _item_tables: list[pd.DataFrame] = field(default_factory=list)
    _recordings: dict[str, Recording] = field(default_factory=dict)
    _feature_matrices: list[np.ndarray] = field(default_factory=list)
    _row_errors: list[RowErrors] = field(default_factory=list)
    _first_path_by_note: dict[str, str] = field(default_factory=dict)
    _start_timestamps: dict[str, float] = field(default_factory=dict)
    _untimed_file_count: int = 0
    _up_votes: UpAxisVotes = field(default_factory=UpAxisVotes)
    _column_audit: ColumnAudit = field(init=False)

    def __post_init__(self) -> None:
        self._column_audit = ColumnAudit(selected_names=self.channel_names)

    def add_file(
        self, path: str, file: Path, file_spans: pd.DataFrame, is_listed: bool, is_only_file: bool
    ) -> None:
        """Read one file. A read error becomes a DataIssue, except for a LayoutError.

        Args:
            path: The file's name in the dataset.
            file: The file or frame sequence.
            file_spans: Its labels from a label table or from its path.
            is_listed: Whether a label table lists it. If not, its own label column is preferred.
            is_only_file: Whether the dataset has no other file. If so, every error is raised.
        """
        try:
            if is_stored_recording(file):
                self._recordings[path] = recording = load_recording(file)
                self._item_tables.append(self._align_spans(file_spans, 0.0, recording.seconds))
                return
            self._row_errors.append(row_errors := RowErrors(file))
            table = self._read_file(file, row_errors)
            use_label_column = "label" in table.metadata and not is_listed
            if not use_label_column and (file_spans["label"] == "").all():
                raise HomeactError(
                    f"{file} has no labels. Add a label column or name it with data.label=, or "
                    "put each action's files in a subdirectory."
                )
            self._first_path_by_note = dict.fromkeys(table.notes, path) | self._first_path_by_note
            if has_example_rows(table, self.options):
                self._add_feature_rows(path, table, file_spans, use_label_column, row_errors)
            else:
                self._add_recordings(
                    path, table, file_spans, use_label_column, is_only_file, row_errors
                )
        except HomeactError as error:
            if is_only_file or isinstance(error, LayoutError):
                raise
            self.issues.append(DataIssue(path, str(error), IssueKind.UNREADABLE))
            if is_listed:
                self._item_tables.append(file_spans)

    def build_dataset(self, root: Path, skip_bad_rows: bool) -> Dataset:
        """Run the checks that need every file, and return the dataset.

        Args:
            root: The value of `data.root`, for messages.
            skip_bad_rows: Whether invalid rows are reported instead of raising an error.
        """
        issues = [*self.issues, *handle_row_errors(self._row_errors, skip_bad_rows)]
        if not (self._recordings or sum(map(len, self._feature_matrices))):
            raise make_empty_dataset_error(f"Nothing in {root} could be read.", issues)
        if self._recordings and self._feature_matrices:
            raise HomeactError(
                f"Only some files in {root} have a time column. Add it to all files, or load the "
                "two kinds as separate datasets."
            )
        items = pd.concat(self._item_tables, ignore_index=True)
        items, label_issues = normalize_labels(items, str(root))
        if items.empty:
            raise make_empty_dataset_error(f"{root} has no labeled items.", issues)
        issues += label_issues
        issues += [DataIssue(path, note) for note, path in self._first_path_by_note.items()]
        self.options.group_columns.check_mapping(items.columns, root)
        self._up_votes.check_assumed_axis(str(root))
        if self._untimed_file_count and self.options.hz is None:
            logger.warning(
                "%d files have no timestamps, and are read at an assumed %g Hz. For another rate, "
                "add data.hz=",
                self._untimed_file_count,
                DEFAULT_RATE_HZ,
            )
        if not self._feature_matrices:
            dataset = Dataset(
                self.name,
                items,
                self._recordings,
                problems=tuple(issues),
                start_timestamps=self._start_timestamps,
            )
            return self._column_audit.select_features(dataset, root)
        items = items[items["file"].notna()].reset_index(drop=True)
        files = items.pop("file")
        # With one file per class, holding out a file would remove its class from training.
        if "source" not in items and files.groupby(items["label"]).nunique().median() > 1:
            items["source"] = files
        feature_table = FeatureTable(
            items["path"].to_numpy(), self.channel_names, np.vstack(self._feature_matrices)
        )
        dataset = Dataset(self.name, items, feature_table, problems=tuple(issues))
        return self._column_audit.select_features(dataset, root)

    def _read_file(self, file: Path, row_errors: RowErrors) -> ParsedTable:
        if self.name == "keypoints":
            table = read_keypoints(file, row_errors, self.skeleton, self.options)
        else:
            table = read_channels(file, row_errors, self.channel_names, self.options)
        if table.assumed_up_axis:
            self._up_votes.add_file(table.assumed_up_axis, table.up_votes)
        self.skeleton, self.channel_names = table.skeleton, table.channel_names
        return table

    def _add_feature_rows(
        self,
        path: str,
        table: ParsedTable,
        file_spans: pd.DataFrame,
        use_label_column: bool,
        row_errors: RowErrors,
    ) -> None:
        if _has_time_bounds(file_spans):
            raise HomeactError(
                f"{row_errors.path} has labeled spans but no timestamps. Set data.hz= to its "
                "sample rate."
            )
        if use_label_column:
            check_labels(table.metadata, row_errors)
        empty_lines = table.metadata.index[np.isnan(table.values).all(axis=1)]
        row_errors.add(empty_lines, "the row has no values")
        table, _ = drop_invalid_rows(table, row_errors)
        items = table.metadata[[name for name in ITEM_COLUMNS if name in table.metadata]]
        items = items.assign(
            **{
                name: file_spans[name].iloc[0]
                for name in file_spans
                if name not in (*items, "path")
            },
            path=pd.Series(make_row_names(path, items), items.index, object),
            file=table.metadata.get("path", path),
        )
        if use_label_column:
            items = items.assign(label=table.metadata["label"])
        self._item_tables.append(items)
        self._feature_matrices.append(table.values)
        self._column_audit.add_sequence(path, table, np.arange(len(items)), items)

    def _add_recordings(
        self,
        path: str,
        table: ParsedTable,
        file_spans: pd.DataFrame,
        use_label_column: bool,
        is_only_file: bool,
        row_errors: RowErrors,
    ) -> None:
        if use_label_column:
            check_labels(table.metadata[table.metadata["label"] != ""], row_errors)
        table, sequences = index_sequences(path, table, self.options, row_errors)
        if _has_time_bounds(file_spans) and len(sequences) > 1:
            raise HomeactError(
                f"{row_errors.path} contains {len(sequences)} recordings, so spans are ambiguous."
            )
        self._untimed_file_count += get_assumed_rate(table, self.options) is not None
        min_span_count = MIN_SPANS_PER_LABEL if is_only_file and len(sequences) == 1 else 1
        for name, sequence in sequences.items():
            self._recordings[name] = build_recording(table, sequence)
            if has_timestamps(table.metadata):
                self._start_timestamps[name] = sequence.start_timestamp
            first_row = table.metadata.iloc[sequence.row_indices[:1]]
            if use_label_column:
                spans = extract_label_spans(table.metadata, sequence, min_span_count)
                spans = self._resolve_blank_labels(name, spans)
            else:
                spans = self._align_spans(
                    file_spans.assign(path=name),
                    sequence.start_timestamp,
                    sequence.duration_seconds,
                )
            # Group columns that the spans lack come from the other source of metadata.
            fallback = file_spans if use_label_column else first_row
            group_names = set(ITEM_COLUMNS) & set(fallback) - set(spans)
            groups = {column: fallback[column].iloc[0] for column in group_names}
            if "path" in first_row and "source" not in {*spans, *groups}:
                groups["source"] = first_row["path"].iloc[0]
            self._item_tables.append(items := spans.assign(path=name, **groups))
            self._column_audit.add_sequence(name, table, sequence.row_indices, items)

    def _resolve_blank_labels(self, name: str, spans: pd.DataFrame) -> pd.DataFrame:
        """Label blank spans as `background`, or skip and report them if it is None."""
        is_blank = spans["label"] == ""
        if self.background is not None:
            return spans.assign(label=spans["label"].mask(is_blank, str(self.background)))
        if is_blank.any():
            lines = ", ".join(map(str, spans.index[is_blank][:10]))
            reason = f"skipped {is_blank.sum()} spans without a label, from line {lines}"
            self.issues.append(DataIssue(name, reason, IssueKind.SKIPPED))
        return spans[~is_blank]

    def _align_spans(
        self, spans: pd.DataFrame, start_timestamp: float, duration_seconds: float
    ) -> pd.DataFrame:
        """Make `spans` relative to the recording's start, resolve overlaps and add background.

        The spans are on the file's time base, unless they all end before `start_timestamp`.
        """
        if len(spans) == 1 and not _has_time_bounds(spans):
            return spans
        offset = start_timestamp if spans["end"].max() > start_timestamp else 0.0
        spans = spans.assign(start=(spans["start"] - offset).clip(0), end=spans["end"] - offset)
        is_before_start = spans["end"] <= 0
        for span in spans[is_before_start].itertuples():
            reason = f"a span of {span.label} ends before the first row, and is skipped"
            self.issues.append(DataIssue(span.path, reason, IssueKind.SPAN_OUT_OF_RANGE))
        spans = spans[~is_before_start]
        resolved_spans, overlap_issues = resolve_overlaps(spans, self.overlaps)
        self.issues += overlap_issues
        if self.background is None:
            return resolved_spans
        durations = dict.fromkeys(spans["path"], duration_seconds)
        background_spans = find_unlabeled_spans(spans, str(self.background), durations)
        return pd.concat([resolved_spans, background_spans])


def _has_time_bounds(spans: pd.DataFrame) -> bool:
    return bool(spans[["start", "end"]].notna().any(axis=None))
