"""Builds the dataset, windows and split of a run, memoized across runs that share them."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from homeact import config
from homeact.data.dataset import Dataset
from homeact.data.prepare import extract_missing_recordings
from homeact.data.splits.strategies import Split, make_tuning_split, split_by_room
from homeact.data.windowing import WindowedDataset, build_windowed_dataset, check_class_count
from homeact.io.checksum import compute_sha256
from homeact.resume.keys import compute_resume_key, find_input_paths
from homeact.training.leaky_protocol import LEAK_WARNING, add_synthetic_rows
from homeact.training.run_config import RunConfig

logger = logging.getLogger(__name__)
T = TypeVar("T")

MAX_LOGGED_ISSUES = 5


@dataclass
class DataCache:
    """Holds the most recent dataset, windows and split, each keyed by the config it depends on."""

    _entries: dict[str, tuple[str, Any]] = field(default_factory=dict)

    def get_dataset(self, run_config: RunConfig) -> Dataset:
        """Return the dataset of `run_config`, with its recordings extracted."""
        return self._get_or_build("dataset", _load_dataset, run_config)

    def get_windows(self, run_config: RunConfig) -> WindowedDataset:
        """Return the labeled windows of the dataset of `run_config`."""
        return self._get_or_build("windows", self._build_windows, run_config, run_config.window)

    def get_split(self, run_config: RunConfig) -> Split:
        """Return the folds that the `split` and `folds` of `run_config` select."""
        return self._get_or_build("split", self._build_split, run_config, run_config.folds)

    def compute_run_key(self, run_config: RunConfig) -> str:
        """Return the resume key of `run_config`: a digest of its settings, data and code."""
        data, split = self.get_windows(run_config), self.get_split(run_config)
        model_files = [path for path in find_input_paths(run_config.model) if path.is_file()]
        return compute_resume_key(
            run_config.to_dict(),
            self.get_dataset(run_config).items,
            vars(data) | {"windows": data.windows.source},
            split.folds,
            split.groups,
            [compute_sha256(path) for path in model_files],
        )

    def _build_windows(self, run_config: RunConfig) -> WindowedDataset:
        return build_windowed_dataset(
            self.get_dataset(run_config), config.instantiate(run_config.window)
        )

    def _build_split(self, run_config: RunConfig) -> Split:
        items = self.get_dataset(run_config).items
        split = config.instantiate(run_config.split, items, run_config.seed)
        if _uses_leaky_protocol(run_config):
            split = replace(split, notes=(LEAK_WARNING,))
        if run_config.data.get("by_room"):
            split = split_by_room(split, items["room"])
        if run_config.folds == "tuning":
            return make_tuning_split(split, items["label"], run_config.seed)
        if run_config.folds == "first" and len(split.folds) > 1:
            description = f"the first of {split.description}"
            return replace(split, folds=split.folds[:1], description=description)
        return split

    def _get_or_build(
        self, name: str, build: Callable[[RunConfig], T], run_config: RunConfig, *extra_keys: Any
    ) -> T:
        dataset_keys = [run_config.data, run_config.perception, run_config.split, run_config.seed]
        key = json.dumps([*dataset_keys, *extra_keys], default=str)
        if name not in self._entries or self._entries[name][0] != key:
            self._entries.pop(name, None)  # frees the stale value before its replacement is built
            self._entries[name] = key, build(run_config)
        return self._entries[name][1]


def _uses_leaky_protocol(run_config: RunConfig) -> bool:
    return run_config.split["name"] == "leaky_oversampled"


def _load_dataset(run_config: RunConfig) -> Dataset:
    dataset = config.instantiate(run_config.data)
    check_class_count(dataset, run_config.data.get("root") or dataset.name)
    perception = config.instantiate(run_config.perception)
    dataset = extract_missing_recordings(dataset, perception, run_config.cache_directory)
    for issue in dataset.problems[:MAX_LOGGED_ISSUES]:
        logger.warning("%s: %s", issue.path, issue.reason)
    if len(dataset.problems) > MAX_LOGGED_ISSUES:
        logger.warning("The report lists all %d data issues.", len(dataset.problems))
    if _uses_leaky_protocol(run_config):
        return add_synthetic_rows(dataset, run_config.seed)
    return dataset
