"""Identifies the data that a checkpoint was trained on, so that it is never tested on it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.data.splits.strategies import CLAUSE_SEPARATOR, Split
from homeact.evaluation.training_overlap import list_training_files
from homeact.resume.keys import compute_digest


def compute_recording_digests(dataset: Dataset) -> np.ndarray:
    """Return (items,) checksums of each item's file or table row in `dataset`, "" for no data."""
    files = list_training_files(dataset, np.arange(len(dataset.items))).drop_duplicates("path")
    return dataset.items["path"].map(files.set_index("path")["checksum"]).to_numpy(str)


def compute_training_digests(dataset: Dataset, item_indices: np.ndarray) -> list[str]:
    """Return the digests of the recordings and people of the `item_indices` of `dataset`."""
    digests = [compute_recording_digests(dataset), _compute_person_digests(dataset)]
    return sorted(set(np.stack(digests)[:, item_indices].ravel().tolist()) - {""})


def list_pretraining_data(model: Mapping[str, Any]) -> pd.DataFrame:
    """Return the `path` of each checkpoint that `model` fine-tunes, with each `checksum` in it."""
    rows = []
    for path in sorted(set(_find_checkpoint_paths(model))):
        from homeact.models.checkpoint_file import read_checkpoint

        rows += [(str(path), digest) for digest in read_checkpoint(path)["training_digests"]]
    return pd.DataFrame(rows, columns=["path", "checksum"], dtype=str)


def exclude_pretraining_data(split: Split, dataset: Dataset, model: Mapping[str, Any]) -> Split:
    """Remove from the test sets the groups whose recordings a fine-tuned checkpoint has seen.

    Args:
        split: The folds of `dataset`.
        dataset: The fine-tuning data.
        model: The `model` config. Without a `ckpt_path` at any depth, `split` is returned.

    Returns:
        The split. It leaks if no unseen group remains, or if a test person was seen by name.
    """
    if not (seen_digests := set(list_pretraining_data(model)["checksum"])):
        return split

    def mask_seen(digests: np.ndarray) -> np.ndarray:
        return np.array([digest in seen_digests for digest in digests.tolist()])

    is_seen = np.isin(split.groups, split.groups[mask_seen(compute_recording_digests(dataset))])
    test_indices = np.concatenate([test for _, test in split.folds])
    if is_seen[test_indices].all():
        return _mark_leak(
            split,
            f"ckpt_path was trained on recordings of every test {split.unit}",
            "Fine-tune on recordings that it has not seen.",
        )
    if seen_count := is_seen[test_indices].sum():
        clause = f"{seen_count} items are not tested, since ckpt_path was trained on their group"
        split = replace(
            split,
            folds=[(train, test[~is_seen[test]]) for train, test in split.folds],
            description=CLAUSE_SEPARATOR.join([split.description, clause]),
        )
    if mask_seen(_compute_person_digests(dataset)[test_indices[~is_seen[test_indices]]]).any():
        return _mark_leak(
            split,
            "ckpt_path was trained on a person with the name of a test person",
            "If they are different people, give them different names in the person column.",
        )
    return split


def _mark_leak(split: Split, reason: str, remedy: str) -> Split:
    clauses = split.description.split(CLAUSE_SEPARATOR)
    clauses = [clause for clause in clauses if not clause.startswith("no test person")]
    note = f"This split leaks: {reason}, so the score is optimistically biased. {remedy}"
    description = CLAUSE_SEPARATOR.join([*clauses, reason])
    return replace(split, description=description, leaks=True, notes=(note, *split.notes))


def _compute_person_digests(dataset: Dataset) -> np.ndarray:
    """Identify a person by name and home. An item without one has the empty digest."""
    items = dataset.items
    if "person" not in items or dataset.simulated:
        return np.full(len(items), "")
    people = items["person"].fillna("")
    names = items["home"].fillna("") + "/" + people if "home" in items else people
    digests = {name: compute_digest(["person", name]) for name in names.unique()}
    return np.where(people == "", "", names.map(digests).to_numpy(str))


def _find_checkpoint_paths(config: Mapping[str, Any]) -> Iterator[Path]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _find_checkpoint_paths(value)
        elif key == "ckpt_path" and value:
            yield Path(value)
