"""Out-of-fold predictions within a training set, for ensembles and hyperparameter search."""

import copy
from pathlib import Path

import numpy as np

from homeact.data.feature_store import FeatureStore
from homeact.data.splits.purge import Fold
from homeact.data.splits.strategies import make_inner_folds
from homeact.models.classifier import Classifier, predict_aligned_proba

HOLDOUT_FOLD_COUNT = 5


def make_validation_folds(
    windows: FeatureStore, labels: np.ndarray, groups: np.ndarray, fold_count: int, seed: int
) -> list[Fold]:
    """Make group-disjoint inner folds, skipping those that would train on a single class.

    Args:
        windows: The `n` training windows, which define duplicates and temporal neighbors.
        labels: Class labels `(n,)`.
        groups: Group ids `(n,)`.
        fold_count: Maximum number of folds. 1 selects one of `HOLDOUT_FOLD_COUNT` folds.
        seed: Random seed of the split.

    Returns:
        The training and test indices of each fold.
    """
    split_count = HOLDOUT_FOLD_COUNT if fold_count == 1 else fold_count
    folds = make_inner_folds(labels, groups, windows.purge, split_count, seed)
    return [fold for fold in folds if len(np.unique(labels[fold[0]])) > 1][:fold_count]


def concatenate_test_indices(folds: list[Fold]) -> np.ndarray:
    """Return the test indices of all `folds` in fold order, empty if there are no folds."""
    return np.concatenate([np.arange(0), *(test for _, test in folds)])


def predict_held_out(
    template: Classifier,
    windows: FeatureStore,
    labels: np.ndarray,
    groups: np.ndarray,
    folds: list[Fold],
    checkpoint_directory: Path | None,
) -> np.ndarray:
    """Fit a copy of a model on each fold, and predict that fold's test windows.

    Args:
        template: An unfitted classifier, which is not modified.
        windows: The `n` windows that `folds` index.
        labels: Class labels `(n,)`.
        groups: Group ids `(n,)`.
        folds: The training and test indices of each fold.
        checkpoint_directory: Parent of the folds' checkpoint directories, or None.

    Returns:
        Probabilities `(test_count, classes)` in the order of `concatenate_test_indices(folds)`.
    """
    classes = np.unique(labels)
    probabilities = [np.zeros((0, len(classes)), np.float32)]
    for index, (train, test) in enumerate(folds):
        model = copy.deepcopy(template)
        fold_directory = checkpoint_directory and checkpoint_directory / f"fold{index}"
        model.fit(windows[train], labels[train], groups[train], fold_directory)
        probabilities.append(predict_aligned_proba(model, windows[test], classes))
    return np.vstack(probabilities)
