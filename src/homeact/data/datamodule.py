"""The Lightning datamodule over windows that are already extracted."""

from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from homeact.data.batches import Batch, InputSchema
from homeact.data.window_dataset import AugmentingSampler, WindowDataset
from homeact.errors import HomeactError

CONTEXT_ARRAYS = ("keypoints", "objects")
"""The raw arrays that callbacks find in a batch even if the network does not read them."""


class WindowDataModule(LightningDataModule):
    """Serves the `WindowDataset` of each stage, which the owner assigns.

    Under a Trainer with an `ActionModule`, a batch has the inputs that its network reads and
    `CONTEXT_ARRAYS`. Otherwise it has every raw array.

    Args:
        batch_size: The number of windows in a batch, summed over all DDP processes.
        augmentation_count: The number of versions of each training window, including the original.
        validation_fraction: The approximate fraction of the training windows that is held out for
            validation, in whole groups. 0 disables validation.
        num_workers: The number of worker processes of each DataLoader.
        pin_memory: Whether batches are placed in page-locked memory, for faster GPU transfers.
        seed: The random seed of the validation split, the order and the augmentation.

    Attributes:
        metadata: Plain values that describe the data, which `ActionModule` stores in checkpoints.
        digests: By stage (`fit` or `test`), the content digests of the recordings that it uses.
    """

    def __init__(
        self,
        batch_size: int = 32,
        augmentation_count: int = 8,
        validation_fraction: float = 0.2,
        num_workers: int = 0,
        pin_memory: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__()
        for name, value, minimum in (
            ("batch_size", batch_size, 1),
            ("augmentation_count", augmentation_count, 1),
            ("num_workers", num_workers, 0),
        ):
            if not isinstance(value, int | np.integer) or value < minimum:
                raise HomeactError(f"datamodule.{name}={value} must be an integer >= {minimum}.")
        if not isinstance(validation_fraction, int | float) or not 0 <= validation_fraction <= 0.5:
            raise HomeactError(
                f"datamodule.validation_fraction={validation_fraction} must be from 0 to 0.5."
            )
        self.batch_size, self.augmentation_count = batch_size, augmentation_count
        self.validation_fraction, self.seed = validation_fraction, seed
        self.num_workers, self.pin_memory = num_workers, pin_memory
        self.train_dataset: WindowDataset | None = None
        self.val_dataset: WindowDataset | None = None
        self.test_dataset: WindowDataset | None = None
        self.metadata: dict[str, Any] = {}
        self.digests: dict[str, list[str]] = {}

    def set_training_data(self, dataset: WindowDataset, validate: bool = True) -> None:
        """Assign `dataset` to training, and hold out its validation groups if `validate` is set."""
        fraction = self.validation_fraction if validate else 0
        train_dataset, self.val_dataset = dataset.split_validation(fraction, self.seed)
        self.train_dataset = replace(train_dataset, augmentation_count=self.augmentation_count)

    def get_dataset(self, stage: str) -> WindowDataset:
        """Return the dataset of `stage`: `fit`, `validate`, `test` or `predict`."""
        dataset = {"fit": self.train_dataset, "validate": self.val_dataset}.get(
            stage, self.test_dataset
        )
        if dataset is None:
            raise HomeactError(
                f"The datamodule has no windows for stage={stage}. Validation and testing each "
                "need a group (a home, person or file) that training does not use."
            )
        return dataset

    def train_dataloader(self) -> DataLoader[Batch]:
        """Return shuffled and augmented batches of the training set."""
        dataset = self._get_loader_dataset("fit")
        trainer = self.trainer
        rank, world_size = (trainer.global_rank, trainer.world_size) if trainer else (0, 1)
        batch_size = max(1, self.batch_size // world_size)
        sampler = AugmentingSampler(dataset, batch_size, self.seed, rank, world_size)
        # Batch normalization cannot train on a single window.
        drop_last = len(sampler) > batch_size and len(sampler) % batch_size == 1
        return self._make_loader(dataset, batch_size, sampler=sampler, drop_last=drop_last)

    def val_dataloader(self) -> DataLoader[Batch] | list[DataLoader[Batch]]:
        """Return the validation batches in order, or no loader if there is no validation set."""
        self.get_dataset("fit")
        return [] if self.val_dataset is None else self._make_evaluation_loader("validate")

    def test_dataloader(self) -> DataLoader[Batch]:
        """Return the test batches in order."""
        return self._make_evaluation_loader("test")

    def predict_dataloader(self) -> DataLoader[Batch]:
        """Return the test batches in order."""
        return self._make_evaluation_loader("predict")

    def _make_evaluation_loader(self, stage: str) -> DataLoader[Batch]:
        return self._make_loader(self._get_loader_dataset(stage), self.batch_size)

    def _get_loader_dataset(self, stage: str) -> WindowDataset:
        dataset = self.get_dataset(stage)
        module: Any = self.trainer and self.trainer.lightning_module
        if not isinstance(getattr(module, "schema", None), InputSchema):
            return dataset
        input_names = module.get_input_names(is_training=stage == "fit")
        arrays = dataset.windows.source.arrays.keys() - input_names
        context_names = [name for name in CONTEXT_ARRAYS if name in arrays]
        return replace(dataset, input_names=input_names, context_names=context_names)

    def _make_loader(
        self, dataset: WindowDataset, batch_size: int, **options: Any
    ) -> DataLoader[Batch]:
        return DataLoader(
            dataset,
            batch_size=batch_size,
            collate_fn=attrgetter("batch"),
            num_workers=self.num_workers,
            persistent_workers=self.num_workers > 0,
            pin_memory=self.pin_memory,
            generator=torch.Generator().manual_seed(self.seed),  # leaves the global one unchanged
            **options,
        )
