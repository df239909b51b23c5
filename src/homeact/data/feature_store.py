"""A row view of a window batch, with a feature cache that all subsets and folds share."""

import math
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from homeact.data.augmentation import AUGMENTED_ARRAYS, augment_windows
from homeact.errors import MissingFeaturesError
from homeact.features import registry
from homeact.structures.windows import Windows

if TYPE_CHECKING:
    from homeact.data.splits.purge import Purge

CHUNK_SIZE = 256
MAX_CACHE_BYTES = 700 << 20
MAX_SPILL_BYTES = 4 << 30
"""Features beyond MAX_CACHE_BYTES are mapped from temporary files, and beyond this recomputed."""

Allocator = Callable[[Sequence[tuple[int, ...]]], list[np.ndarray]]
"""Returns an uninitialized float32 array of each shape."""


def _allocate_in_memory(shapes: Sequence[tuple[int, ...]]) -> list[np.ndarray]:
    return [np.empty(shape, np.float32) for shape in shapes]


def _allocate_in_file(shapes: Sequence[tuple[int, ...]]) -> list[np.ndarray]:
    """The arrays share one unnamed file, and so one descriptor, which is freed with them."""
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    with tempfile.TemporaryFile() as file:
        values = np.asarray(np.memmap(file, np.float32, "w+", shape=int(ends[-1])))
    return list(map(np.reshape, np.split(values, ends[:-1]), shapes))


@dataclass(frozen=True)
class FeatureStore:
    """A subset of a window batch. Features are stateless, so the shared cache causes no leakage.

    Attributes:
        source: The full batch.
        indices: (rows,) indices into `source`.
        source_purge: The duplicate and neighbor relations, with one entry per window of `source`.
    """

    source: Windows
    indices: np.ndarray
    _cache: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)
    _lock: Lock = field(default_factory=Lock)
    source_purge: "Purge | None" = None
    _row_bytes: dict[str, int] = field(default_factory=dict)

    @classmethod
    def from_windows(cls, windows: Windows) -> "FeatureStore":
        """Return a view of all `windows`, with an empty cache."""
        return cls(windows, np.arange(len(windows)))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the cache, for DataLoader workers."""
        return partial(FeatureStore, source_purge=self.source_purge), (self.source, self.indices)

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: slice | np.ndarray) -> "FeatureStore":
        return replace(self, indices=self.indices[index])

    @property
    def purge(self) -> "Purge | None":
        """The duplicate and neighbor relations of these rows, for `make_inner_folds`."""
        return self.source_purge and self.source_purge[self.indices]

    def iterate_chunks(self, size: int = 4096) -> Iterator["FeatureStore"]:
        """Yield consecutive subsets of at most `size` rows."""
        return (self[start : start + size] for start in range(0, len(self), size))

    def get_input_names(self, streams: Iterable[str], form: str) -> list[str]:
        """Return the input name `STREAM/FORM` of each requested stream that the data supports.

        Args:
            streams: The requested feature streams.
            form: A key of `registry.FORMS`.

        Raises:
            MissingFeaturesError: The data supports none of `streams`.
        """
        if not (available := registry.list_available_streams(streams, self.source)):
            raise MissingFeaturesError(
                f"The data has none of the feature streams {', '.join(streams)}. "
                "Set features= or model= to another option."
            )
        return [f"{name}/{form}" for name in available]

    def get_features(self, inputs: Sequence[str], variant: int = 0) -> list[np.ndarray]:
        """Return a (rows, ...) float32 array per input.

        Args:
            inputs: Input names, as returned by `inputs`.
            variant: The index of the augmentation. 0 is the identity.
        """
        keys = {name: (name, variant if self._is_augmentable(name) else 0) for name in inputs}
        with self._lock:
            missing_inputs = [name for name, key in keys.items() if key not in self._cache]
            if missing_inputs and (allocate := self._select_allocator(missing_inputs)):
                all_rows = np.arange(len(self.source))
                arrays = self._compute_features(missing_inputs, all_rows, variant, allocate)
                self._cache.update(zip(map(keys.__getitem__, missing_inputs), arrays, strict=True))
                missing_inputs = []
        features = {
            name: self._cache[key][self.indices]
            for name, key in keys.items()
            if name not in missing_inputs
        }
        if missing_inputs:
            arrays = self._compute_features(missing_inputs, self.indices, variant)
            features.update(zip(missing_inputs, arrays, strict=True))
        return [features[name] for name in inputs]

    def get_matrix(self, inputs: Sequence[str], variant: int = 0) -> np.ndarray:
        """Return (rows, features): the vector `inputs` of augmentation `variant`, concatenated."""
        return np.hstack(self.get_features(inputs, variant))

    def count_distinct_variants(self, inputs: Sequence[str], variants: int) -> int:
        """Return the count `variants`, or 1 if augmentation changes none of `inputs`."""
        return variants if any(map(self._is_augmentable, inputs)) else 1

    def get_augmented_matrix(
        self, inputs: Sequence[str], targets: np.ndarray, variants: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Stack the feature matrices of several augmentations.

        Args:
            inputs: Names of vector inputs.
            targets: (rows,) class indices.
            variants: The number of augmentations, including the identity.

        Returns:
            The (n * rows, features) matrix and its (n * rows,) targets, where n is the result of
            `distinct_variants`.
        """
        variant_count = self.count_distinct_variants(inputs, variants)
        features = np.vstack([self.get_matrix(inputs, variant) for variant in range(variant_count)])
        return features, np.tile(targets, variant_count)

    def _select_allocator(self, inputs: Sequence[str]) -> Allocator | None:
        """Return the storage for `inputs` of all source windows, or None if they do not fit."""
        if new_inputs := [name for name in inputs if name not in self._row_bytes]:
            rows = self._compute_features(new_inputs, np.arange(1), 0)
            self._row_bytes.update(zip(new_inputs, (row.nbytes for row in rows), strict=True))
        byte_count = len(self.source) * sum(self._row_bytes[name] for name in inputs)
        total_bytes = byte_count + sum(array.nbytes for array in self._cache.values())
        if total_bytes <= MAX_CACHE_BYTES:
            return _allocate_in_memory
        # A write to a mapped file on a full disk kills the process, so most of it is left free.
        free_bytes = shutil.disk_usage(tempfile.gettempdir()).free
        if total_bytes <= MAX_CACHE_BYTES + min(MAX_SPILL_BYTES, free_bytes // 4):
            return _allocate_in_file
        return None

    def _compute_features(
        self,
        inputs: Sequence[str],
        rows: np.ndarray,
        variant: int,
        allocate: Allocator = _allocate_in_memory,
    ) -> list[np.ndarray]:
        arrays: list[np.ndarray] = []
        for start in range(0, len(rows), CHUNK_SIZE):
            chunk_rows = rows[start : start + CHUNK_SIZE]
            rng = np.random.default_rng([variant, chunk_rows[0]])
            windows = augment_windows(self.source[chunk_rows], variant, rng)
            chunks = registry.compute_training_features(inputs, windows).values()
            if not arrays:
                arrays = allocate([(len(rows), *chunk.shape[1:]) for chunk in chunks])
            for array, chunk in zip(arrays, chunks, strict=True):
                array[start : start + CHUNK_SIZE] = chunk
        return arrays

    def _is_augmentable(self, input_name: str) -> bool:
        array_name = registry.get_feature_stream(input_name).source
        return array_name in AUGMENTED_ARRAYS and array_name in self.source.arrays
