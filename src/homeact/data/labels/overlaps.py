"""Interval operations on labeled spans: overlap resolution, gaps, and clipping to durations."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from homeact.data.dataset import DataIssue, IssueKind
from homeact.data.labels.marked_people import group_spans_by_person
from homeact.errors import HomeactError, format_suggestion

OVERLAP_RULES = ("shortest", "drop", "keep")
MIN_FRAGMENT_SECONDS = 0.25
MIN_BACKGROUND_SECONDS = 1.0
END_TOLERANCE_SECONDS = 0.05
MAX_CONCURRENT_SPANS = 100

Fragment = tuple[int, float, float]
"""A part of a span: its row index, start and end."""


def resolve_overlaps(items: pd.DataFrame, rule: str) -> tuple[pd.DataFrame, list[DataIssue]]:
    """Join overlapping spans of one label, and apply `rule` to those of different labels.

    Overlapping spans with the same label count the shared interval once. Spans whose `boxes` mark
    different people do not conflict.

    Args:
        items: Rows with `path`, `label`, and `start` and `end` in seconds (NaN is unbounded).
        rule: For an interval with conflicting labels, `shortest` assigns it to the shortest span,
            or to none in a tie; `drop` assigns it to none; `keep` assigns it to every span.

    Returns:
        The resolved items, and an issue for each group of overlapping spans.
    """
    if rule not in OVERLAP_RULES:
        suggestion = format_suggestion(rule, OVERLAP_RULES)
        raise HomeactError(f"data.overlaps={rule} is not a valid option. {suggestion}")
    items = items.reset_index(drop=True)
    starts, ends = items["start"].fillna(0).to_numpy(), items["end"].fillna(np.inf).to_numpy()
    labels, paths = items["label"].to_numpy(), items["path"].to_numpy()
    fragments: list[Fragment] = []
    replaced_rows: list[int] = []
    issues = []
    for rows in _find_conflicts(items, starts, ends):
        subsets = [rows[labels[rows] == label] for label in dict.fromkeys(labels[rows])]
        group_fragments = [
            fragment
            for subset in (subsets if rule == "keep" else [rows])
            for fragment in _compute_fragments(subset, starts, ends, labels, rule)
        ]
        before = ", ".join(format_span(labels[row], starts[row], ends[row]) for row in rows[:8])
        after = ", ".join(
            format_span(labels[row], start, end) for row, start, end in group_fragments[:8]
        )
        is_unchanged = rule == "keep" and len(group_fragments) == len(rows)
        reason = f"spans overlap: {before}. Kept: {'all' if is_unchanged else after or 'none'}"
        issues.append(DataIssue(paths[rows[0]], reason, IssueKind.OVERLAP))
        if not is_unchanged:
            fragments += group_fragments
            replaced_rows += list(rows)
    if not replaced_rows:
        return items, issues
    row_indices, new_starts, new_ends = np.array(fragments).reshape(-1, 3).T
    new_items = items.iloc[row_indices.astype(int)].assign(start=new_starts, end=new_ends)
    new_items["end"] = new_items["end"].replace(np.inf, np.nan)
    items = pd.concat([items.drop(index=replaced_rows), new_items]).sort_index(kind="stable")
    return items.reset_index(drop=True), issues


def find_unlabeled_spans(
    items: pd.DataFrame, label: str, durations: Mapping[str, float]
) -> pd.DataFrame:
    """Create an item for each unlabeled interval of at least MIN_BACKGROUND_SECONDS.

    Args:
        items: Rows with `path`, and `start` and `end` in seconds.
        label: The label of the new items.
        durations: Seconds by `path`. Other recordings get no new items.

    Returns:
        The new items. Their other columns are copied from an adjacent span.
    """
    spans = items[items["path"].isin(list(durations))].fillna({"start": 0.0})
    spans = spans.sort_values(["path", "start"])
    duration = spans["path"].map(durations).astype(float)
    max_ends = spans["end"].fillna(duration).groupby(spans["path"]).cummax()
    leading_gaps = spans.assign(
        start=max_ends.groupby(spans["path"]).shift(fill_value=0.0),
        end=np.minimum(spans["start"], duration),
    )
    trailing_gaps = spans.assign(start=max_ends, end=duration).drop_duplicates("path", keep="last")
    gaps = pd.concat([leading_gaps, trailing_gaps]).assign(label=label)
    return gaps[gaps["end"] - gaps["start"] >= MIN_BACKGROUND_SECONDS]


def clip_spans_to_recordings(
    items: pd.DataFrame, durations: Mapping[str, float]
) -> tuple[pd.DataFrame, list[DataIssue]]:
    """Truncate spans at the end of their recording, and skip those that start after it.

    Args:
        items: Rows with `path`, `label`, and `start` and `end` in seconds.
        durations: Seconds by `path`.

    Returns:
        The remaining items, and an issue for each span that is skipped or is truncated by more
        than END_TOLERANCE_SECONDS.
    """
    duration = items["path"].map(durations).astype(float)
    is_outside = (items["start"] >= duration) & (items["start"] > 0)
    is_too_long = items["end"] > duration + END_TOLERANCE_SECONDS
    spans = items.assign(duration=duration, is_outside=is_outside)
    issues = []
    for span in spans[is_outside | is_too_long].itertuples():
        verb, outcome = ("starts", "skipped") if span.is_outside else ("ends", "truncated")
        reason = (
            f"{format_span(span.label, span.start, span.end)} {verb} after the file's end at "
            f"{span.duration:.2f} s, and is {outcome}"
        )
        issues.append(DataIssue(span.path, reason, IssueKind.SPAN_OUT_OF_RANGE))
    ends = items["end"].mask(items["end"] > duration, duration)
    return items.assign(end=ends)[~is_outside].reset_index(drop=True), issues


def format_span(label: str, start: float, end: float) -> str:
    """Format `label` with its `start` and `end` in seconds. A NaN boundary is unbounded."""
    start = np.nan_to_num(start)
    if np.isfinite(end):
        return f"{label} {start:g}–{end:g} s"
    return f"{label} from {start:g} s" if start else f"{label} (whole file)"


def _find_conflicts(
    items: pd.DataFrame, starts: np.ndarray, ends: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield each group of overlapping rows that apply to the same person, sorted by start."""
    paths = items["path"].to_numpy()
    for rows in _find_overlap_groups(paths, starts, ends):
        _check_overlap_limit(paths[rows[0]], starts[rows], ends[rows])
        if "boxes" not in items:
            yield rows
            continue
        groups = group_spans_by_person(items["boxes"].iloc[rows].tolist(), starts[rows], ends[rows])
        for group in np.flatnonzero(np.bincount(groups) > 1):
            yield rows[groups == group]


def _find_overlap_groups(
    paths: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> list[np.ndarray]:
    """Return the overlap graph's connected components of two or more rows, sorted by start."""
    file_ids = pd.factorize(paths)[0]
    order = np.lexsort([starts, file_ids])
    max_ends = pd.Series(ends[order]).groupby(file_ids[order]).cummax().to_numpy()
    is_connected = (np.diff(file_ids[order]) == 0) & (starts[order][1:] < max_ends[:-1] - 1e-6)
    bounds = np.flatnonzero(np.concatenate([[True], ~is_connected, [True]]))
    return [order[bounds[i] : bounds[i + 1]] for i in np.flatnonzero(np.diff(bounds) > 1)]


def _check_overlap_limit(path: str, starts: np.ndarray, ends: np.ndarray) -> None:
    edges = np.unique([starts, ends])
    active_counts = starts.searchsorted(edges, "right") - np.sort(ends).searchsorted(edges, "right")
    if active_counts.sum() > MAX_CONCURRENT_SPANS * len(starts):
        raise HomeactError(
            f"{path} has {active_counts.max()} spans that overlap at once. "
            "Check their start and end."
        )


def _compute_fragments(
    rows: np.ndarray, starts: np.ndarray, ends: np.ndarray, labels: np.ndarray, rule: str
) -> Iterator[Fragment]:
    """Sweep over the boundaries of `rows`, and yield the intervals that `rule` assigns to a row."""
    fragments: list[Fragment] = []
    pending, active = list(rows[::-1]), []
    for start, end in pairwise(np.unique([starts[rows], ends[rows]])):
        while pending and starts[pending[-1]] <= start:
            active.append(pending.pop())
        active = [row for row in active if ends[row] > start]
        if not active:
            continue
        durations = (ends[active] - starts[active]).round(6)
        shortest_rows = list(np.array(active)[durations == durations.min()])
        candidates = shortest_rows if rule == "shortest" else active
        if len({labels[row] for row in candidates}) != 1:
            continue
        is_adjacent = fragments and fragments[-1][2] == start
        if is_adjacent and labels[fragments[-1][0]] == labels[candidates[0]]:
            fragments[-1] = (*fragments[-1][:2], end)
        else:
            fragments.append((candidates[0], start, end))
    for row, start, end in fragments:
        if end - start >= min(MIN_FRAGMENT_SECONDS, ends[row] - starts[row]):
            yield row, start, end
