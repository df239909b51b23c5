"""UCI HAR: 561 precomputed features of a phone's sensors, in the official split by person."""

from pathlib import Path

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.data.loaders.public_datasets import find_dataset_files, translate_read_errors
from homeact.errors import HomeactError
from homeact.io.table.columns import canonicalize_column_names
from homeact.structures.feature_table import FeatureTable

CREDIT = "UCI HAR, Anguita et al. 2013 (non-commercial use)"


def load_uci_har(root: str | Path) -> Dataset:
    """Load the dataset that is unpacked in the directory `root`, with one item per row."""
    label_files = find_dataset_files(Path(root).expanduser(), "UCI HAR", "activity_labels.txt")
    directory = label_files[0].parent
    activities = dict(_read_text_array(directory / "activity_labels.txt", str))
    column_names = canonicalize_column_names(
        list(_read_text_array(directory / "features.txt", str)[:, 1])
    )
    item_tables, matrices = [], []
    for split in ("train", "test"):
        matrix = _read_text_array(directory / split / f"X_{split}.txt", np.float32)
        labels, people = (
            _read_text_array(directory / split / f"{prefix}_{split}.txt", str)
            for prefix in ("y", "subject")
        )
        if not len(matrix) == len(labels) == len(people) or matrix.shape[1] != len(column_names):
            raise HomeactError(
                f"The files in {directory / split} differ in size. Unpack the dataset again."
            )
        columns = {
            "path": [f"{split}/X_{split}.txt:{line + 1}" for line in range(len(matrix))],
            "label": [str(activities.get(code, code)).lower() for code in labels[:, 0]],
            "person": people[:, 0],
        }
        item_tables.append(pd.DataFrame(columns).assign(split=split, start=np.nan, end=np.nan))
        matrices.append(matrix)
    items = pd.concat(item_tables, ignore_index=True)
    feature_table = FeatureTable(list(items["path"]), column_names, np.vstack(matrices))
    return Dataset("uci_har", items, feature_table, credit=CREDIT)


def _read_text_array(path: Path, dtype: type) -> np.ndarray:
    with translate_read_errors(path):
        return np.loadtxt(path, dtype=dtype, ndmin=2)
