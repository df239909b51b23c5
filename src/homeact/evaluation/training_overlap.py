"""Records which files a model was trained on, and finds them in the data that it is tested on."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.data.duplicates.value_match import hash_rows
from homeact.errors import HomeactError
from homeact.io.checksum import compute_sha256
from homeact.io.output.result_kinds import TRAINING_FILES_FILE
from homeact.resume.keys import compute_digest
from homeact.runtime.bundle import Bundle
from homeact.structures.windows import Windows

IDENTITY_COLUMNS = ("home", "person")
MAX_LISTED_NAMES = 5


@dataclass(frozen=True)
class TrainingOverlap:
    """What test data shares with a model's training data.

    Attributes:
        is_in_training: (items,) true for the items that are known to be training data.
        warnings: The findings, for the report. It is empty only if no overlap is suspected.
    """

    is_in_training: np.ndarray
    warnings: list[str]


def list_training_files(dataset: Dataset, item_indices: np.ndarray) -> pd.DataFrame:
    """Return the table of training_files.csv for the items of `dataset` at `item_indices`."""
    columns = ["path", *(name for name in IDENTITY_COLUMNS if name in dataset.items)]
    files = dataset.items.iloc[item_indices][columns].drop_duplicates()
    return files.assign(checksum=_compute_checksums(dataset, files["path"]))


def find_training_overlap(
    bundle: Bundle, dataset: Dataset, batches: Iterable[tuple[np.ndarray, Windows]]
) -> TrainingOverlap:
    """Compare a dataset with what a model stores about its training data.

    A run lists the checksum of every training file. A format 1 run has only the names of its
    held-out items, and a bundle has only the few training windows of its reference batch.

    Args:
        bundle: The model.
        dataset: The test data.
        batches: The (windows,) item indices and the windows of `dataset`. They are consumed only
            if there are no checksums.
    """
    items = dataset.items
    training_files = _read_training_files(bundle.folder)
    warnings = _describe_shared_groups(items, training_files)
    if has_checksums := "checksum" in training_files:
        checksums = _compute_checksums(dataset, items["path"])
        is_in_training = (checksums.isin(training_files["checksum"]) & (checksums != "")).to_numpy()
    else:
        reference_hashes = _hash_windows(bundle.reference_batch[0])
        is_match = np.zeros(len(items), bool)
        for item_indices, windows in batches:
            hashes = _hash_windows(windows)
            is_match[item_indices[np.isin(hashes, reference_hashes) & (hashes != 0)]] = True
        is_in_training = items["path"].isin(items["path"][is_match]).to_numpy()
        name_warnings = _describe_shared_names(items, training_files)
        if not name_warnings and not is_in_training.any():
            name_warnings = [
                f"{bundle.folder} stores no checksums of its training files, so an overlap with "
                "this data cannot be ruled out."
            ]
        warnings = [*name_warnings, *warnings]
    if is_in_training.any():
        warnings.insert(
            0,
            f"{'' if has_checksums else 'At least '}{is_in_training.sum()} of {len(items)} items, "
            f"such as {items['path'][is_in_training].iloc[0]}, come from the model's training "
            "set, so the scores are optimistically biased. Evaluate on other files.",
        )
    return TrainingOverlap(is_in_training, warnings)


def _read_training_files(directory: Path) -> pd.DataFrame:
    # Another command's predictions.csv may be beside a bundle, but only a run has config.yaml.
    names = [TRAINING_FILES_FILE, *["predictions.csv"] * (directory / "config.yaml").is_file()]
    for name in names:
        with suppress(OSError, ValueError):
            return pd.read_csv(directory / name, dtype=str, keep_default_na=False)
    return pd.DataFrame()


def _compute_checksums(dataset: Dataset, paths: pd.Series) -> pd.Series:
    """Hash the bytes of media files and the values of other recordings. No data gives ""."""
    if (table := dataset.feature_table) is not None:
        return paths.map(pd.Series(hash_rows(table.matrix), table.paths).map("{:016x}".format))
    checksums = {}
    for path in set(paths) & dataset.recordings.keys():
        recording = dataset.recordings[path]
        if path in dataset.media:
            with suppress(HomeactError):  # The file may have been deleted since its extraction.
                checksums[path] = compute_sha256(dataset.media[path])
        elif recording.people is not None and len(recording.people.times):
            checksums[path] = compute_digest(recording.people.keypoints)
        elif recording.channels is not None:
            checksums[path] = compute_digest(recording.channels.values)
    return paths.map(checksums).fillna("")


def _hash_windows(windows: Windows) -> np.ndarray:
    """Return (windows,) hashes. A constant window, which can recur by chance, gives 0."""
    values = windows.channels if windows.keypoints is None else windows.keypoints
    if values is None:
        return np.zeros(len(windows), np.uint64)
    rows = np.nan_to_num(values.reshape(len(values), -1))
    return hash_rows(rows) * (np.ptp(rows, axis=1) > 0)


def _describe_shared_names(items: pd.DataFrame, training_files: pd.DataFrame) -> list[str]:
    if not {"path", "label"} <= set(training_files):
        return []
    shared = items.merge(training_files[["path", "label"]].drop_duplicates())
    return [
        f"{len(shared)} of {len(items)} items, such as {path}, have the path and label of an item "
        "that the run was trained on. If they are the same files, the scores are optimistically "
        "biased."
        for path in shared["path"][:1]
    ]


def _describe_shared_groups(items: pd.DataFrame, training_files: pd.DataFrame) -> list[str]:
    for column in IDENTITY_COLUMNS:
        if names := sorted(set(items.get(column, ())) & set(training_files.get(column, ())) - {""}):
            listed = ", ".join(names[:MAX_LISTED_NAMES]) + ", ..." * (len(names) > MAX_LISTED_NAMES)
            return [
                f"These values of {column} are also in the training data: {listed}. If they "
                f"denote the same {column}, the scores do not estimate those for a new one."
            ]
    return []
