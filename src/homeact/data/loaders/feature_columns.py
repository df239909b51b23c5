"""Detection of numeric columns that leak a row's position or label."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

MIN_ROWS = 12
MIN_COUNTER_STEPS = 3
MIN_MONOTONIC_FRACTION = 0.95
MIN_UNIT_STEP_FRACTION = 0.7  # lower, since a counter that wraps or restarts steps back
MIN_LABEL_AGREEMENT = 0.95
MIN_IDENTIFIER_SEQUENCES = 4
MAX_INDEX_SPARSITY = 1.25
MAX_SAMPLED_ROWS = 20_000


class CounterStatistics:
    """Statistics of each column's row-to-row differences over the sequences of a dataset."""

    def __init__(self, column_count: int) -> None:
        """Start with zero counts for sequences that have `column_count` columns."""
        self.row_count = 0
        self.step_count = 0
        self.increase_counts = np.zeros(column_count, int)
        self.decrease_counts = np.zeros(column_count, int)
        self.unit_step_counts = np.zeros(column_count, int)
        self.max_change_counts = np.zeros(column_count, int)  # within one sequence
        self.index_row_counts = np.zeros(column_count, int)  # rows that the column numbers
        self.constant_values: list[np.ndarray] = []

    def add_sequence(self, values: np.ndarray, exact_columns: Mapping[int, np.ndarray]) -> None:
        """Accumulate the statistics of one sequence.

        Args:
            values: (rows, columns), sorted by time.
            exact_columns: float64 copies (rows,), by column index, of columns such as Unix time
                whose differences float32 cannot represent.
        """
        if len(values) < 2:
            return
        block_size = max(1, 2_000_000 // len(values))
        constants = []
        for start in range(0, values.shape[1], block_size):
            columns = slice(start, start + block_size)
            block = values[:, columns].astype(float)
            for index, column in exact_columns.items():
                if start <= index < start + block_size:
                    block[:, index - start] = column
            constants.append(self._add_block(block, columns))
        self.constant_values.append(np.concatenate(constants))
        self.row_count += len(values)
        self.step_count += len(values) - 1

    def find_counters(self) -> dict[int, str]:
        """Return, by column index, the reason to exclude each counter, timestamp or identifier."""
        if self.row_count < MIN_ROWS:
            return {}
        dominant_steps = np.maximum(self.increase_counts, self.decrease_counts)
        is_monotonic = dominant_steps >= MIN_MONOTONIC_FRACTION * (
            self.increase_counts + self.decrease_counts
        )
        is_counter = (is_monotonic & (self.max_change_counts >= MIN_COUNTER_STEPS)) | (
            self.unit_step_counts >= MIN_UNIT_STEP_FRACTION * self.step_count
        )
        constants = np.sort(self.constant_values, axis=0)
        is_identifier = (constants == constants.round()).all(axis=0)
        is_identifier &= np.diff(constants, axis=0).all(axis=0)
        masks = {
            "sequence identifier": is_identifier & (len(constants) >= MIN_IDENTIFIER_SEQUENCES),
            "row index": self.index_row_counts > self.row_count / 2,
            "counter or timestamp": is_counter,
        }
        return {
            int(index): reason for reason, mask in masks.items() for index in np.flatnonzero(mask)
        }

    def _add_block(self, values: np.ndarray, columns: slice) -> np.ndarray:
        """Accumulate `columns`, and return each one's value if it is constant, and else NaN."""
        # Forward filling gives steps to a sparse column, such as a time written once a second.
        filled = pd.DataFrame(values).ffill().to_numpy() if np.isnan(values).any() else values
        steps = np.diff(filled, axis=0)
        increase_counts, decrease_counts = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
        self.increase_counts[columns] += increase_counts
        self.decrease_counts[columns] += decrease_counts
        self.max_change_counts[columns] = np.maximum(
            self.max_change_counts[columns], increase_counts + decrease_counts
        )
        is_integer = (values == values.round()).all(axis=0)
        self.unit_step_counts[columns] += is_integer * (steps == 1).sum(axis=0)
        minimum, maximum = np.fmin.reduce(values), np.fmax.reduce(values)
        # A shuffled table's saved index is not monotonic, but its integers are dense and unique.
        is_dense = is_integer & (maximum - minimum < MAX_INDEX_SPARSITY * len(values))
        for index in np.flatnonzero(is_dense & (len(values) >= MIN_ROWS)):
            is_unique = len(pd.unique(values[:, index])) == len(values)
            self.index_row_counts[columns.start + index] += is_unique * len(values)
        return np.where(minimum == maximum, minimum, np.nan)


def find_label_columns(labeled_values: Iterable[tuple[str, np.ndarray]]) -> dict[int, str]:
    """Find the columns that map one-to-one to the label.

    A few rows may disagree, as they do at the edge of a span or after a label was corrected.

    Args:
        labeled_values: Pairs of a label and the values (rows, columns) that it covers.

    Returns:
        The reason to exclude each such column, by column index.
    """
    blocks = defaultdict(list)
    for label, values in labeled_values:
        if len(values):
            blocks[label].append(values[:: len(values) // MAX_SAMPLED_ROWS + 1])
    medians, agreeing_counts, finite_counts, row_count = [], 0, 0, 0
    for label_blocks in blocks.values():
        values = np.vstack(label_blocks)
        values = values[:: len(values) // MAX_SAMPLED_ROWS + 1]
        counts = np.isfinite(values).sum(axis=0)
        # A value that fills most of a column is its median. Sorting puts NaN last.
        medians.append(np.sort(values, axis=0)[counts // 2, np.arange(values.shape[1])])
        agreeing_counts += (values == medians[-1]).sum(axis=0)
        finite_counts += counts
        row_count += len(values)
    if len(blocks) < 2 or row_count < max(MIN_ROWS, 2 * len(blocks)):
        return {}
    is_distinct = (np.diff(np.sort(medians, axis=0), axis=0) > 0).all(axis=0)
    is_label = is_distinct & (agreeing_counts >= MIN_LABEL_AGREEMENT * finite_counts)
    return dict.fromkeys(np.flatnonzero(is_label).tolist(), "maps one-to-one to the label")
