"""Detection of the boundaries between recordings in a table of feature rows."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.data.duplicates.filenames import find_name_pairs

CONTEXT_ROWS = 5
MIN_JUMP_RATIO = 3.0
"""A discontinuity's squared distance, relative to the median between consecutive rows."""
CHUNK_ROWS = 4096


def mark_row_segments(dataset: Dataset) -> Dataset:
    """Add a `segment` column to a `dataset` of feature rows, which increments at discontinuities.

    At a discontinuity none of the preceding rows is near any of the following rows. Tables
    that are named as parts of one recording, such as `run1_part0.csv`, also get one `origin`.
    """
    dataset = replace(dataset, items=_add_origin_column(dataset.items))
    if (table := dataset.feature_table) is None or len(table) < 2 * CONTEXT_ROWS:
        return dataset
    sample = table.matrix[:: 1 + len(table) // CHUNK_ROWS]
    with warnings.catch_warnings(action="ignore"):  # a column may have no value
        mean, std = np.nanmean(sample, axis=0), np.nanstd(sample, axis=0)
    scale = 1 / np.where(std > 0, std, np.inf)

    def compute_distances(first_indices: np.ndarray, second_indices: np.ndarray) -> np.ndarray:
        distances = np.empty(len(first_indices))
        for start in range(0, len(first_indices), CHUNK_ROWS):
            chunk = slice(start, start + CHUNK_ROWS)
            first_rows, second_rows = (
                np.nan_to_num((table.matrix[indices[chunk]] - mean) * scale)
                for indices in (first_indices, second_indices)
            )
            distances[chunk] = np.square(first_rows - second_rows).sum(axis=1)
        return distances

    steps = compute_distances(np.arange(len(table) - 1), np.arange(1, len(table)))
    if not steps.any():
        return dataset
    threshold = MIN_JUMP_RATIO * np.median(steps[steps > 0])
    boundaries = np.flatnonzero(steps > threshold) + 1
    boundaries = boundaries[
        (boundaries >= CONTEXT_ROWS) & (boundaries <= len(table) - CONTEXT_ROWS)
    ]
    for before, after in np.ndindex(CONTEXT_ROWS, CONTEXT_ROWS):
        boundaries = boundaries[
            compute_distances(boundaries - 1 - before, boundaries + after) > threshold
        ]
    if not len(boundaries):
        return dataset
    segments = boundaries.searchsorted(table.paths.get_indexer(dataset.items["path"]), side="right")
    return replace(dataset, items=dataset.items.assign(segment=segments))


def _add_origin_column(items: pd.DataFrame) -> pd.DataFrame:
    codes, files = pd.factorize(items["path"].str.rpartition(":")[0])
    pairs, _ = find_name_pairs(files.tolist(), items["label"].unique().tolist())
    if not pairs:
        return items
    origins = np.arange(len(files))
    for first, second in pairs:  # the pairs of one recording form a chain, in order
        origins[second] = origins[first]
    return items.assign(origin=items["path"].groupby(origins[codes]).transform("first"))
