"""The Lightning datamodule over any `data=` option."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from homeact import config
from homeact.config import ConfigOption
from homeact.data.datamodule import WindowDataModule
from homeact.data.dataset import Dataset
from homeact.data.sampling import compute_sample_weights
from homeact.data.splits.strategies import Split
from homeact.data.timeline import build_timeline, label_clips
from homeact.data.timeline_windows import sample_timeline_windows
from homeact.data.window_dataset import WindowDataset
from homeact.data.windowing import WindowedDataset
from homeact.errors import HomeactError
from homeact.runtime.manifest import serialize_manifest
from homeact.training.data_cache import DataCache
from homeact.training.model_export import build_data_manifest
from homeact.training.provenance import compute_recording_digests, compute_training_digests
from homeact.training.run_config import RunConfig


class ActionDataModule(WindowDataModule):
    """Loads a dataset, and serves its windows as batches of keypoint and object tensors.

    The test set is one fold of `split`, as in `homeact.train`. The validation set is whole groups
    of the remainder. Neither has duplicates or temporal neighbors in the training set.

    A batch is a dict. Each float array is finite, with 0 for a missing value, and `NAME_mask` has
    the same shape and is True where the value was observed. Arrays that the data lacks are absent.

    - `keypoints` (batch, steps, joints, 4): x, y, z and confidence
    - `objects` (batch, 6, 16, 6): COCO class index, score, left, top, right and bottom
    - the other arrays of `Windows`, such as `boxes`, `image_size` and `channels`
    - `label` (batch,) indices into `classes`, or (batch, classes) floats if `multilabel`
    - `weight`, with the shape of `label`: the loss weight, which is 0 for an unknown label
    - `index` (batch,): the row in the stage's dataset
    - `variant` (batch,): the augmented version, where 0 is the original

    Args:
        data: As in `homeact.train`: a path of clips, a name, or a dict of settings.
        batch_size: The number of windows in a batch, summed over all DDP processes.
        cache: The directory of extracted recordings.
        window: As in `homeact.train`.
        perception: As in `homeact.train`.
        split: As in `homeact.train`.
        fold: The index of the fold that is the test set, or None to train on all data.
        multilabel: Whether each class has an independent target. Untrimmed recordings are then
            sampled over their whole length.
        augmentation_count: The number of versions of each training window, including the original.
        validation_fraction: The approximate fraction of the training windows that is held out.
        num_workers: The number of worker processes of each DataLoader.
        pin_memory: Whether batches are placed in page-locked memory.
        seed: The random seed of the splits, the order and the augmentation.

    Attributes:
        classes: The sorted class names, after `setup`.
        test_items: For each test window, the `path`, `label` and groups of its item, after `setup`.
    """

    classes: list[str]
    test_items: pd.DataFrame

    def __init__(
        self,
        data: ConfigOption = "simulated",
        batch_size: int = 32,
        cache: str | Path = "datasets",
        *,
        window: ConfigOption = "default",
        perception: ConfigOption = "fast",
        split: ConfigOption = "grouped",
        fold: int | None = 0,
        multilabel: bool = False,
        augmentation_count: int = 8,
        validation_fraction: float = 0.2,
        num_workers: int = 0,
        pin_memory: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__(
            batch_size, augmentation_count, validation_fraction, num_workers, pin_memory, seed
        )
        self.fold, self.multilabel = fold, multilabel
        arguments = {"data": data, "window": window, "perception": perception, "split": split}
        self._run_config = RunConfig.from_mapping(
            config.resolve_arguments("train", arguments | {"cache": cache, "seed": seed})
        )
        self._data_cache = DataCache()

    def prepare_data(self) -> None:
        """Extract and cache the recordings. Under DDP, one process per node does this."""
        self._data_cache.get_dataset(self._run_config)

    def setup(self, stage: str | None = None) -> None:
        """Build the datasets of all stages once, whatever the `stage`."""
        if self.train_dataset is not None:
            return
        run_config, cache = self._run_config, self._data_cache
        dataset, data = cache.get_dataset(run_config), cache.get_windows(run_config)
        split = cache.get_split(run_config)
        if self.fold is None:
            train_items, test_items = np.arange(len(dataset.items)), np.arange(0)
        elif self.fold in range(len(split.folds)):
            train_items, test_items = split.folds[self.fold]
        else:
            raise HomeactError(f"fold={self.fold} must be None or 0 to {len(split.folds) - 1}.")
        all_windows, item_indices = _label_windows(dataset, data, split, self.multilabel)
        train_rows = np.flatnonzero(np.isin(item_indices, train_items))
        test_rows = np.flatnonzero(np.isin(item_indices, test_items))
        if not len(train_rows):
            raise HomeactError(f"fold={self.fold} has no training windows. Add another group.")
        training = all_windows.select_rows(train_rows)
        if not self.multilabel:
            training = replace(training, weights=compute_sample_weights(training.targets))
        self.set_training_data(training)
        self.test_dataset = all_windows.select_rows(test_rows) if len(test_rows) else None
        self.classes = data.classes.tolist()
        self.test_items = dataset.items.iloc[item_indices[test_rows]].reset_index(drop=True)
        manifest = build_data_manifest(
            run_config, dataset, data, self.classes, data.get_window_indices(train_items)
        )
        self.metadata = serialize_manifest(manifest)
        self.digests = {
            "fit": compute_training_digests(dataset, np.unique(item_indices[train_rows])),
            "test": np.unique(compute_recording_digests(dataset)[item_indices[test_rows]]).tolist(),
        }

    def get_dataset(self, stage: str) -> WindowDataset:
        """Return the dataset of `stage`: `fit`, `validate`, `test` or `predict`."""
        self.setup(stage)
        return super().get_dataset(stage)


def _label_windows(
    dataset: Dataset, data: WindowedDataset, split: Split, multilabel: bool
) -> tuple[WindowDataset, np.ndarray]:
    """Return all windows that have data, and the item index of each."""
    rows = np.flatnonzero(data.trainable)
    windows, item_indices = data.windows[rows], data.item_indices[rows]
    timeline = build_timeline(dataset) if multilabel else None
    sampled = timeline and sample_timeline_windows(timeline, data, data.settings.seconds)
    if sampled:
        windows, item_indices = sampled.windows, sampled.item_indices
        targets, weights = sampled.targets, sampled.weights
    else:
        targets = (
            label_clips(dataset.items, data.classes, item_indices).targets.astype(np.float32)
            if multilabel
            else data.classes.searchsorted(data.labels[rows])
        )
        weights = np.ones(targets.shape, np.float32)
    if split.purge:
        source_items = item_indices if sampled else data.item_indices
        windows = replace(windows, source_purge=split.purge[source_items])
    groups = split.groups[item_indices]
    return WindowDataset(windows, data.classes, targets, weights, groups), item_indices
