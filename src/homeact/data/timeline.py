"""Multi-label targets for any time in untrimmed recordings, with unlabeled time as negatives."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.data.labels.marked_people import keep_marked_person
from homeact.data.labels.overlaps import find_unlabeled_spans
from homeact.data.spans import clamp_span
from homeact.structures.presence import find_subject_frames
from homeact.structures.windows import MAX_GAP_SECONDS

MIN_UNLABELED_FRACTION = 0.1
BOUNDARY_TOLERANCE_SECONDS = 0.5
"""Time this near a span is neither a positive nor a negative of its class."""
MAX_UNLABELED_MARGIN_SECONDS = 60.0
"""Time further before a file's first span, or after its last, may not have been annotated."""
MIN_CONCURRENT_SECONDS = 1.0
MIN_CONCURRENT_FRACTION = 0.5
"""A smaller overlap, by both measures, is an imprecise boundary between consecutive spans."""
NO_SPAN = -1
MIN_DURATION_SECONDS = 1e-6  # gives an image an interval


@dataclass(frozen=True)
class WindowLabels:
    """The multi-label targets of n windows.

    Attributes:
        item_indices: (n,) the item whose fold each window belongs to.
        span_indices: (n, classes) the item that makes each class true, or NO_SPAN.
        is_known: (n, classes) False where a target must be ignored.
    """

    item_indices: np.ndarray
    span_indices: np.ndarray
    is_known: np.ndarray

    def __getitem__(self, index: slice | np.ndarray) -> "WindowLabels":
        return WindowLabels(
            self.item_indices[index], self.span_indices[index], self.is_known[index]
        )

    @property
    def targets(self) -> np.ndarray:
        """(n, classes) whether each class is true."""
        return self.span_indices != NO_SPAN


def concatenate_labels(parts: list[WindowLabels]) -> WindowLabels:
    """Concatenate `parts` along the window axis."""
    names = [field.name for field in fields(WindowLabels)]
    return WindowLabels(*(np.concatenate([vars(part)[name] for part in parts]) for name in names))


class Timeline:
    """The spans of a dataset, by recording.

    Every time in a recording belongs to one item, which decides its fold: the shortest span that
    contains it, or else the nearest one.

    Attributes:
        dataset: The dataset, with its recordings.
        classes: (classes,) the sorted class names.
        unlabeled_negatives: Whether time without a span is a negative of every class.
        spans: By item index, `path`, `class_index`, and finite `start` and `end` in seconds.
    """

    def __init__(self, dataset: Dataset, unlabeled_negatives: bool = True) -> None:
        self.dataset, self.unlabeled_negatives = dataset, unlabeled_negatives
        self.classes = np.unique(dataset.items["label"].to_numpy(str))
        self.spans = _clamp_items(dataset)
        self.spans["class_index"] = self.classes.searchsorted(self.spans["label"].to_numpy(str))
        self._spans_by_path = {str(path): spans for path, spans in self.spans.groupby("path")}
        self._partitions = {
            path: _partition_time(spans) for path, spans in self._spans_by_path.items()
        }
        self._subject_tracks: dict[int, np.ndarray] = {}

    def get_intervals(self, item_indices: np.ndarray) -> pd.DataFrame:
        """Return the time that belongs to the items at `item_indices`.

        Returns:
            The maximal intervals, as `path`, `start`, `end` and the index of their first `item`.
        """
        is_selected, rows = np.isin(np.arange(len(self.dataset.items)), item_indices), []
        for path, (edges, owners) in self._partitions.items():
            changes = np.flatnonzero(np.diff(is_selected[owners], prepend=False, append=False))
            rows += [(path, edges[i], edges[j], owners[i]) for i, j in changes.reshape(-1, 2)]
        return pd.DataFrame(rows, columns=["path", "start", "end", "item"])

    def label_windows(self, path: str, track_ids: np.ndarray, centers: np.ndarray) -> WindowLabels:
        """Label windows by the spans at their centers.

        Args:
            path: The recording.
            track_ids: (n,) the track of each window. A span applies to its main or marked person.
            centers: (n,) times in seconds.
        """
        spans, (edges, owners) = self._spans_by_path[path], self._partitions[path]
        span_indices = np.full((len(centers), len(self.classes)), NO_SPAN, np.int32)
        is_near, order = np.zeros(span_indices.shape, bool), np.argsort(centers)
        firsts = centers[order].searchsorted(spans["start"] - BOUNDARY_TOLERANCE_SECONDS)
        stops = centers[order].searchsorted(spans["end"] + BOUNDARY_TOLERANCE_SECONDS)
        columns = (spans[name] for name in ("class_index", "start", "end"))
        for item_index, class_index, start, end, first, stop in zip(
            spans.index, *columns, firsts, stops, strict=True
        ):
            if len(rows := order[first:stop]):
                is_near[rows, class_index] = True
                rows = rows[(centers[rows] >= start) & (centers[rows] < end)]
                is_subject = np.isin(track_ids[rows], self._get_subject_tracks(item_index))
                span_indices[rows[is_subject], class_index] = item_index
        targets = span_indices != NO_SPAN
        is_annotated = (
            self.unlabeled_negatives
            & (centers >= spans["start"].min() - MAX_UNLABELED_MARGIN_SECONDS)
            & (centers <= spans["end"].max() + MAX_UNLABELED_MARGIN_SECONDS)
        )
        is_known = (targets | ~is_near) & (targets.any(axis=1) | is_annotated)[:, None]
        return WindowLabels(
            owners[edges[1:-1].searchsorted(centers, "right")], span_indices, is_known
        )

    def _get_subject_tracks(self, item_index: int) -> np.ndarray:
        if item_index not in self._subject_tracks:
            path, start, end = (self.spans[name][item_index] for name in ("path", "start", "end"))
            items = self.dataset.items
            boxes = items["boxes"][item_index] if "boxes" in items else ""
            recording = keep_marked_person(self.dataset.recordings[path], start, end, boxes)
            _, frame_tracks = find_subject_frames(recording, start, end, MAX_GAP_SECONDS)
            self._subject_tracks[item_index] = np.unique(frame_tracks)
        return self._subject_tracks[item_index]


def is_untrimmed(dataset: Dataset) -> bool:
    """Return whether labels change within a recording of `dataset`, or much time has no label."""
    if dataset.feature_table is not None:
        return False
    spans = _clamp_items(dataset)
    distinct_counts = spans.groupby("path")[["label", "start", "end"]].nunique()
    if ((distinct_counts["label"] > 1) & (distinct_counts[["start", "end"]].max(axis=1) > 1)).any():
        return True
    durations = dict(zip(spans["path"], spans["duration"], strict=True))
    gaps = find_unlabeled_spans(spans, "", durations)
    return (gaps["end"] - gaps["start"]).sum() > MIN_UNLABELED_FRACTION * sum(durations.values())


def build_timeline(dataset: Dataset, unlabeled_negatives: bool = True) -> Timeline | None:
    """Return the timeline of `dataset` with `unlabeled_negatives`, or None for trimmed clips."""
    return Timeline(dataset, unlabeled_negatives) if is_untrimmed(dataset) else None


def label_clips(items: pd.DataFrame, classes: np.ndarray, item_indices: np.ndarray) -> WindowLabels:
    """Label the windows of trimmed clips. A clip that is listed with several labels has them all.

    Args:
        items: The dataset's item table.
        classes: (classes,) the sorted class names.
        item_indices: (n,) the item of each window.
    """
    clip_ids = items.groupby(["path", "start", "end"], dropna=False).ngroup().to_numpy()
    clip_spans = np.full((len(items), len(classes)), NO_SPAN, np.int32)
    clip_spans[clip_ids, classes.searchsorted(items["label"].to_numpy(str))] = np.arange(len(items))
    span_indices = clip_spans[clip_ids[item_indices]]
    return WindowLabels(item_indices, span_indices, np.ones(span_indices.shape, bool))


def find_concurrent_classes(items: pd.DataFrame) -> set[tuple[str, str]]:
    """Return the sorted pairs of labels whose spans in `items` overlap."""
    spans = items[items.duplicated("path", keep=False)].fillna({"start": 0.0, "end": np.inf})
    pairs: set[tuple[str, str]] = set()
    active: list[tuple[str, str, float, float]] = []
    rows = spans.sort_values(["path", "start"])[["path", "label", "start", "end"]]
    for path, label, start, end in rows.itertuples(index=False):
        active = [span for span in active if span[0] == path and span[3] > start]
        for _, other_label, other_start, other_end in active:
            shorter_seconds = min(end - start, other_end - other_start)
            min_seconds = min(MIN_CONCURRENT_SECONDS, MIN_CONCURRENT_FRACTION * shorter_seconds)
            if label != other_label and min(end, other_end) - start >= min_seconds:
                pairs.add((min(label, other_label), max(label, other_label)))
        active.append((path, label, start, end))
    return pairs


def _clamp_items(dataset: Dataset) -> pd.DataFrame:
    """Return the items that have a recording, with finite bounds and its `duration`."""
    items = dataset.items[dataset.items["path"].isin(list(dataset.recordings))]
    durations = np.array([dataset.recordings[path].seconds for path in items["path"]], float)
    durations = np.maximum(durations, MIN_DURATION_SECONDS)
    starts, ends = clamp_span(
        items["start"].to_numpy(float), items["end"].to_numpy(float), durations
    )
    ends = np.maximum(ends, starts + MIN_DURATION_SECONDS)
    return items[["path", "label"]].assign(start=starts, end=ends, duration=durations)


def _partition_time(spans: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Divide a recording into intervals: their (m + 1,) edges, and the (m,) item of each."""
    starts, ends = spans["start"].to_numpy(), spans["end"].to_numpy()
    edges = np.unique([0.0, *starts, *ends, spans["duration"].iloc[0]])
    # Halving every interval lets the two neighbors of a gap share it.
    edges = np.unique([*edges, *(edges[1:] + edges[:-1]) / 2])
    owners = np.full(len(edges) - 1, np.nan)
    for row in np.argsort(starts - ends, kind="stable"):
        owners[edges.searchsorted(starts[row]) : edges.searchsorted(ends[row])] = spans.index[row]
    filled = pd.Series(owners).ffill(limit=1).bfill().ffill()
    return edges, filled.to_numpy(int)
