"""A matrix of precomputed features, with lazy per-row `Recording` views."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from homeact.structures.recording import Channels, Recording
from homeact.structures.windows import Windows


class FeatureTable(Mapping[str, Recording]):
    """Maps each path to its feature row, as a `Recording` of 0 seconds.

    Args:
        paths: (rows,) unique identifiers.
        column_names: The name of each feature.
        matrix: (rows, features) values.
    """

    def __init__(
        self, paths: Sequence[str] | np.ndarray, column_names: Sequence[str], matrix: np.ndarray
    ) -> None:
        self.paths = pd.Index(paths, dtype=object)
        self.column_names = tuple(column_names)
        self.matrix = np.asarray(matrix, np.float32)

    def __getitem__(self, path: str) -> Recording:
        row = self.matrix[self.paths.get_loc(path)]
        return Recording(0.0, channels=Channels(self.column_names, np.zeros(1), row[None]))

    def __contains__(self, path: object) -> bool:
        return path in self.paths

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)

    def get_windows(self, paths: Sequence[str] | pd.Series) -> Windows:
        """Return one single-step window for each of `paths`, without building recordings."""
        rows = self.matrix[self.paths.get_indexer(paths)]
        return Windows(
            seconds=np.zeros(len(rows), np.float32),
            image_size=np.full((len(rows), 2), np.nan, np.float32),
            channel_names=self.column_names,
            channels=rows[:, None],
        )
