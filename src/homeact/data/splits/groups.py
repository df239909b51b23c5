"""Assigns items to groups by home, person, source, video, scene or block of a sequence."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from homeact.data.splits.purge import Purge
from homeact.io.table.columns import GROUP_COLUMNS

LINK_NAMES = {
    "path": "file",
    "origin": "video",
    "home": "home",
    "person": "person",
    "source": "source",
    "scene": "scene",
}
"""Columns whose equal values keep items together, by priority, with their display names."""

DEFAULT_GAP_ROWS = 25
MAX_GROUP_FRACTION = 0.8
MAX_RUN_FRACTION = 0.9
MIN_TESTABLE_FRACTION = 0.5
UNBOUNDED_SECONDS = 1e12


@dataclass(frozen=True)
class Grouping:
    """A partition of the items into groups that a fold holds out whole.

    Attributes:
        groups: (items,) consecutive integers from 0.
        unit: The display name of a group, such as `person` or `file`.
        links: The display names of the other columns that merged groups.
        purge: The duplicate and neighbor relations between the items.
        has_rows: Whether the items are table rows.
        is_blocks: Whether the groups are contiguous blocks of sequences.
        divided_classes: The classes whose blocks divide one uninterrupted run.
    """

    groups: np.ndarray
    unit: str
    links: tuple[str, ...]
    purge: Purge
    has_rows: bool
    is_blocks: bool = False
    divided_classes: tuple[str, ...] = ()


def group_items(
    items: pd.DataFrame,
    block_count: int,
    gap_seconds: float = 0.0,
    gap_rows: int = DEFAULT_GAP_ROWS,
    by: str | None = None,
) -> Grouping:
    """Group items so that a fold can hold out whole groups.

    The default groups are those of the first of `GROUP_COLUMNS` with two values, or else the
    recordings, merged by the columns of `LINK_NAMES`. Too few recordings are divided into blocks.

    Args:
        items: See `Dataset.items`.
        block_count: The number of contiguous blocks per class, if blocks are needed.
        gap_seconds: The purged margin around a test span.
        gap_rows: The purged margin around a test row, for tables without timestamps.
        by: A column whose values are the groups, without merging.
    """
    labels, paths = encode_column(items, "label"), encode_column(items, "path")
    row_positions = parse_row_positions(items)
    has_rows = row_positions is not None
    recordings = merge_groups(paths, encode_column(items, "origin"))
    sequence, start, end, gap = _build_timeline(
        items, recordings, row_positions, gap_seconds, gap_rows
    )
    duplicates = merge_groups(paths, encode_column(items, "copy"))

    def make_purge(groups: np.ndarray) -> Purge:
        # Rows of different people may interleave in one table without being neighbors.
        key = pd.factorize(sequence * (groups.max() + 1) + groups)[0]
        units = sequence if has_rows else recordings
        return Purge(labels, paths, duplicates, units, key, start, end, gap)

    if column := by or find_group_column(items):
        groups, unit = pd.factorize(encode_column(items, column))[0], column
    elif not has_rows and (
        compute_testable_fraction(recordings, labels) > 0 or len(items) == labels.max() + 1
    ):
        groups, unit = recordings, "file" if recordings.max() == paths.max() else "video"
    else:
        purge = make_purge(np.zeros(len(items), int))
        groups, is_divided = _assign_blocks(purge, encode_column(items, "segment"), block_count)
        unit = "block of rows" if has_rows else "block of time"
        divided_classes = tuple(sorted(items["label"][is_divided].unique()))
        return Grouping(
            groups, unit, (), purge, has_rows, is_blocks=True, divided_classes=divided_classes
        )
    links = {} if by else LINK_NAMES if column else {"copy": "duplicate", **LINK_NAMES}
    applied_links = []
    for link, name in links.items():
        merged = merge_groups(groups, encode_column(items, link))
        if merged.max() < groups.max() and _is_usable_merge(merged, groups, labels):
            groups = merged
            applied_links.append(name)
    return Grouping(groups, unit, tuple(applied_links), make_purge(groups), has_rows)


def find_group_column(items: pd.DataFrame) -> str | None:
    """Return the first of `GROUP_COLUMNS` by which `items` can be held out, if there is one."""
    for column in GROUP_COLUMNS:
        codes = encode_column(items, column)
        if codes.max() < 1:
            continue
        # Holding out the only source of every class would leave no class to test.
        if column != "source" or compute_testable_fraction(codes, encode_column(items, "label")):
            return column
    return None


def encode_column(items: pd.DataFrame, column: str) -> np.ndarray:
    """Return an integer per row of `items` for its value in `column`: -1 if blank or absent."""
    if column not in items:
        return np.full(len(items), -1)
    return pd.factorize(items[column].mask(items[column].isin([""])))[0]


def merge_groups(groups: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Join the `groups` whose items share one of `codes`, except -1. Both are `(items,)`."""
    if not (is_set := codes >= 0).any():
        return groups
    node_count = groups.max() + codes.max() + 2
    edges = groups[is_set], groups.max() + 1 + codes[is_set]
    graph = coo_array((np.ones(is_set.sum()), edges), shape=(node_count, node_count))
    return pd.factorize(connected_components(graph, directed=False)[1][groups])[0]


def compute_testable_fraction(groups: np.ndarray, labels: np.ndarray) -> float:
    """Return the fraction of items whose class in `labels` occurs in two or more `groups`."""
    return float((pd.Series(groups).groupby(labels).transform("nunique") > 1).mean())


def parse_row_positions(items: pd.DataFrame) -> tuple[np.ndarray, np.ndarray] | None:
    """Return a file code and a line number per row of `items`, if every path is `file:line`."""
    if items["start"].notna().any() or not items["path"].iloc[0].rpartition(":")[2].isdecimal():
        return None
    parts = items["path"].str.rpartition(":")
    if not parts[2].str.isdecimal().all():
        return None
    return pd.factorize(parts[0])[0], parts[2].to_numpy(float)


def _is_usable_merge(merged: np.ndarray, groups: np.ndarray, labels: np.ndarray) -> bool:
    """Whether `merged` still leaves data to train on, and classes to test, in most folds."""
    max_group_size = max(MAX_GROUP_FRACTION * len(groups), np.bincount(groups).max())
    min_fraction = MIN_TESTABLE_FRACTION * compute_testable_fraction(groups, labels)
    testable_fraction = compute_testable_fraction(merged, labels)
    return bool(np.bincount(merged).max() <= max_group_size and testable_fraction >= min_fraction)


def _build_timeline(
    items: pd.DataFrame,
    recordings: np.ndarray,
    row_positions: tuple[np.ndarray, np.ndarray] | None,
    gap_seconds: float,
    gap_rows: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the `sequence`, `start`, `end` and `gap` of `Purge`."""
    if row_positions is not None:
        files, lines = row_positions
        return files, lines, lines + 1, np.full(len(items), float(gap_rows))
    start = items["start"].fillna(0).to_numpy(float, copy=True)
    end = items["end"].fillna(UNBOUNDED_SECONDS).to_numpy(float, copy=True)
    gap = np.full(len(items), float(gap_seconds))
    is_segment = (items["path"].groupby(recordings).transform("nunique") > 1).to_numpy()
    if is_segment.any():
        # Zero padding puts part2 before part10.
        names = items["path"][is_segment].str.replace(r"\d+", lambda m: m[0].zfill(20), regex=True)
        order = pd.Series(pd.factorize(names, sort=True)[0]).groupby(recordings[is_segment])
        start[is_segment] = order.rank(method="dense")
        end[is_segment], gap[is_segment] = start[is_segment] + 1, 1
    return recordings, start, end, gap


def _assign_blocks(
    purge: Purge, segments: np.ndarray, block_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each item's block index, and a mask of the classes whose only run is divided.

    Blocks end between runs of the class, else between its `segments`, else between any items.
    """
    order = np.lexsort([purge.start, purge.sequence])
    labels = purge.label[order]

    def find_changes(codes: np.ndarray) -> np.ndarray:
        return np.diff(codes[order], prepend=-2) != 0

    is_run_start = find_changes(purge.sequence) | find_changes(purge.label)
    parts = np.arange(len(order))
    is_divided = np.ones(len(order), bool)
    for is_start in (is_run_start | find_changes(segments), is_run_start):
        runs = is_start.cumsum()
        run_lengths = pd.Series(np.bincount(runs)[runs])
        max_run_lengths = run_lengths.groupby(labels).transform("max").to_numpy()
        has_runs = max_run_lengths <= MAX_RUN_FRACTION * np.bincount(labels)[labels]
        parts, is_divided = np.where(has_runs, runs, parts), is_divided & ~has_runs
    by_class = pd.Series(parts).groupby(labels)
    blocks = (by_class.rank(method="dense") - 1) * block_count // by_class.transform("nunique")
    inverse = np.argsort(order)
    return pd.factorize(blocks.to_numpy()[inverse], sort=True)[0], is_divided[inverse]
