"""`split=leaky_oversampled`: a published protocol that oversamples before splitting."""

from dataclasses import replace

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.errors import HomeactError
from homeact.models.preprocessing.transforms import SmoteOversampler
from homeact.structures.feature_table import FeatureTable

LEAK_WARNING = (
    "This split leaks in two ways: the training and test sets share people, and synthetic rows are "
    "split independently of the real rows that they interpolate. Use it only to reproduce the "
    "published protocol of experiment=phone_sensors."
)


def add_synthetic_rows(dataset: Dataset, seed: int) -> Dataset:
    """Balance the classes with SMOTE.

    Args:
        dataset: A dataset whose recordings are a FeatureTable.
        seed: The random seed of SMOTE.

    Returns:
        The dataset with additional items named `synthetic/N`.
    """
    if (table := dataset.feature_table) is None:
        raise HomeactError(
            "split=leaky_oversampled requires a table of precomputed features, such as UCI HAR."
        )
    classes, targets = np.unique(dataset.items["label"].to_numpy(str), return_inverse=True)
    real_features = table.matrix[table.paths.get_indexer(dataset.items["path"])]
    real_count = len(real_features)
    features, targets = SmoteOversampler().fit_transform(
        np.nan_to_num(real_features), targets, seed
    )
    paths = [f"synthetic/{index}" for index in range(len(features) - real_count)]
    synthetic_items = pd.DataFrame({"path": paths, "label": classes[targets[real_count:]]})
    items = pd.concat([dataset.items, synthetic_items], ignore_index=True)
    recordings = FeatureTable(items["path"], table.column_names, features)
    return replace(dataset, items=items, recordings=recordings)
