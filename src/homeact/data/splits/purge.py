"""Removes duplicates and temporal neighbors of test items from training folds."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

Fold = tuple[np.ndarray, np.ndarray]
"""Indices to train on, and indices to test on."""


@dataclass(frozen=True)
class Purge:
    """Duplicate and neighbor relations between items. Every array has the shape (items,).

    Attributes:
        label: The class code.
        path: The file code.
        copy: A code that is equal for duplicates.
        recording: A code that is equal for the spans and segments of one video.
        sequence: A code that is equal for items on one time base.
        start: The start, in the unit of the item's sequence: seconds, rows or segments.
        end: The end, in the same unit.
        gap: The margin around a test item that is removed from training, in the same unit.
    """

    label: np.ndarray
    path: np.ndarray
    copy: np.ndarray
    recording: np.ndarray
    sequence: np.ndarray
    start: np.ndarray
    end: np.ndarray
    gap: np.ndarray

    def __getitem__(self, indices: np.ndarray) -> "Purge":
        return Purge(*(getattr(self, field.name)[indices] for field in fields(self)))

    def remove_duplicates(self, train: np.ndarray, test: np.ndarray) -> Fold:
        """Return the fold without the `train` indices that duplicate another file in `test`."""
        is_duplicate = np.isin(self.copy[train], self.copy[test])
        return train[~is_duplicate | np.isin(self.path[train], self.path[test])], test

    def apply(self, train: np.ndarray, test: np.ndarray) -> Fold:
        """Return the fold without the `train` indices that duplicate or adjoin a `test` item."""
        train, _ = self.remove_duplicates(train, test)
        same_class = self.sequence * (self.label.max(initial=0) + 1) + self.label
        train = train[~self._find_neighbors(train, test, same_class)]
        is_neighbor = self._find_neighbors(train, test, self.sequence)
        # A neighbor of another class cannot reveal a test label, so a class keeps its last items.
        has_other_items = np.isin(self.label[train], self.label[train[~is_neighbor]])
        return train[~(is_neighbor & has_other_items)], test

    def _find_neighbors(self, train: np.ndarray, test: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Mask the `train` items that are within the gap of a `test` item with the same key."""
        is_neighbor = np.zeros(len(train), bool)
        candidates = np.flatnonzero(np.isin(keys[train], keys[test]))
        if not len(candidates):
            return is_neighbor
        start, end = self.start[test], self.end[test]
        # Limiting the gap to half a test block leaves training data in short sequences.
        blocks = [keys[test], self.label[test]]
        extent = pd.Series(end).groupby(blocks).transform("max")
        extent -= pd.Series(start).groupby(blocks).transform("min")
        gap = np.minimum(self.gap[test], extent.to_numpy() / 2)
        zones = pd.DataFrame({"key": keys[test], "low": start - gap, "high": end + gap})
        zones = zones.sort_values("low")
        zones["high"] = zones.groupby("key")["high"].cummax()
        candidates = candidates[np.argsort(self.end[train[candidates]])]
        indices = train[candidates]
        spans = pd.DataFrame({"key": keys[indices], "end": self.end[indices]})
        preceding = pd.merge_asof(
            spans, zones, left_on="end", right_on="low", by="key", allow_exact_matches=False
        )
        is_neighbor[candidates] = preceding["high"].to_numpy() > self.start[indices]
        return is_neighbor
