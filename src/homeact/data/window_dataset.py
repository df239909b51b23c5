"""A PyTorch dataset of labeled windows that slices whole batches, and its training sampler."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset, DistributedSampler

from homeact.data.batches import Batch, make_batch
from homeact.data.feature_store import FeatureStore
from homeact.data.splits.strategies import make_inner_folds


@dataclass(frozen=True)
class BatchRows(Sequence[Batch]):
    """A collated `batch` as a sequence of samples, which any `collate_fn` accepts."""

    batch: Batch

    def __len__(self) -> int:
        return len(self.batch["label"])

    def __getitem__(self, index: Any) -> Any:
        return {name: tensor[index] for name, tensor in self.batch.items()}


@dataclass(frozen=True, eq=False)
class WindowDataset(Dataset[Batch]):
    """`n` labeled windows. The index `variant * n + row` selects an augmented version of a row.

    Attributes:
        windows: The windows.
        classes: (classes,) names.
        targets: (n,) int64 class indices, or (n, classes) float32 multi-label targets in 0..1.
        weights: Float32 loss weights with the shape of `targets`. 0 marks an unknown label.
        groups: (n,) group ids, which validation holds out whole.
        augmentation_count: The number of versions of each window, including the original.
        input_names: The batch keys to include, or None for every raw array.
        context_names: Further raw arrays to include, which are not augmented.
    """

    windows: FeatureStore
    classes: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    augmentation_count: int = 1
    input_names: Sequence[str] | None = None
    context_names: Sequence[str] = ()

    @property
    def multilabel(self) -> bool:
        """Whether each class has an independent target."""
        return self.targets.ndim == 2

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> Batch:
        if not -len(self) <= index < len(self):
            raise IndexError(f"index={index} is out of range for {len(self)} windows.")
        return BatchRows(self.get_batch(np.array([index % len(self)])))[0]

    def __getitems__(self, indices: Sequence[int]) -> "BatchRows":
        variants, rows = np.divmod(indices, len(self))
        return BatchRows(self.get_batch(rows, int(variants[0])))

    def get_batch(self, indices: np.ndarray, variant: int = 0) -> Batch:
        """Return the batch of the rows `indices`, in the augmented version `variant`."""
        windows = self.windows[indices]
        names = windows.source.arrays.keys() if self.input_names is None else self.input_names
        return {
            **make_batch(windows, self.context_names),
            **make_batch(windows, names, variant),
            "label": torch.from_numpy(self.targets[indices]),
            "weight": torch.from_numpy(self.weights[indices]),
            "index": torch.as_tensor(indices),
            "variant": torch.full((len(indices),), variant),
        }

    def select_rows(self, indices: np.ndarray) -> "WindowDataset":
        """Return the dataset of the rows `indices`."""
        return replace(
            self,
            windows=self.windows[indices],
            targets=self.targets[indices],
            weights=self.weights[indices],
            groups=self.groups[indices],
        )

    def split_validation(
        self, fraction: float, seed: int
    ) -> tuple["WindowDataset", "WindowDataset | None"]:
        """Hold out whole groups, and remove their duplicates and neighbors from training.

        Of the candidate folds, the one that leaves the most classes in training is used, and
        among those the one that is closest to `fraction`.

        Args:
            fraction: The requested fraction of the windows in the validation set.
            seed: The random seed of the assignment of groups.

        Returns:
            The training set, and the validation set or None if no group can be held out.
        """
        labels = self.targets
        if self.multilabel:
            labels = np.where(labels.any(axis=1), labels.argmax(axis=1), -1)
        fold_count = max(2, round(1 / fraction)) if fraction else 0
        folds = make_inner_folds(labels, self.groups, self.windows.purge, fold_count, seed)
        if not folds:
            return self, None
        train, validation = min(
            folds,
            key=lambda fold: (
                -len(np.unique(labels[fold[0]])),
                abs(len(fold[1]) - fraction * len(self)),
            ),
        )
        return self.select_rows(train), self.select_rows(validation)


class AugmentingSampler(DistributedSampler[int]):
    """Shuffles a `WindowDataset`, and draws one augmented version for each batch.

    The order depends only on the seed and the epoch, so a resumed fit repeats it. Under DDP the
    processes divide each batch. As a `DistributedSampler`, it is not wrapped by Lightning.

    Args:
        dataset: The training set.
        batch_size: The number of windows in a batch of one process.
        seed: The random seed.
        rank: The index of this process.
        world_size: The number of processes.
    """

    def __init__(
        self, dataset: WindowDataset, batch_size: int, seed: int, rank: int, world_size: int
    ) -> None:
        super().__init__(dataset, world_size, rank, seed=seed)
        self.batch_size, self.window_count = batch_size, len(dataset)
        self.augmentation_count = dataset.augmentation_count

    def __iter__(self) -> Iterator[int]:
        rng = np.random.default_rng([self.seed, self.epoch])
        self.epoch += 1  # A loop without a Trainer does not call `set_epoch`.
        order = np.resize(rng.permutation(self.window_count), self.total_size)
        rows = order[self.rank :: self.num_replicas]
        batch_indices = np.arange(len(rows)) // self.batch_size
        variants = rng.integers(self.augmentation_count, size=batch_indices[-1] + 1)
        yield from (rows + self.window_count * variants[batch_indices]).tolist()
