"""Ranks suspected label errors by the margin of their out-of-fold misclassification."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.data.splits.strategies import Split
from homeact.data.windowing import build_windowed_dataset, check_class_count
from homeact.errors import HomeactError
from homeact.evaluation.metrics import NO_PREDICTION
from homeact.models.classifier import Classifier
from homeact.structures.windows import WindowSettings
from homeact.training.cross_validation import CrossValidation

MAX_ITEMS = 20_000
CSV_COLUMNS = ["path", "start", "end", "label", "predicted", "confidence"]


@dataclass(frozen=True)
class SuspectedLabelErrors:
    """Items whose out-of-fold prediction differs from their label.

    Attributes:
        items: `CSV_COLUMNS` with the index of `Dataset.items`, by descending margin.
        description: How they were found, or why the search could not run.
    """

    items: pd.DataFrame
    description: str


def find_label_errors(
    dataset: Dataset,
    window_settings: WindowSettings,
    make_split: Callable[[pd.DataFrame], Split],
    model_factory: Callable[[], Classifier],
) -> SuspectedLabelErrors:
    """Cross-validate a model on up to `MAX_ITEMS` items, and rank its misclassifications.

    Args:
        dataset: Its recordings must be loaded.
        window_settings: How windows are extracted from the items.
        make_split: Returns the folds for a table of items.
        model_factory: Returns an unfitted classifier.
    """
    # A `split` column would leave its training items without a prediction.
    items = dataset.items.drop(columns="split", errors="ignore")
    items = items.sample(min(len(items), MAX_ITEMS), random_state=0).sort_index()
    items = items[[path in dataset.recordings for path in items["path"]]]
    subset = replace(dataset, items=items.reset_index(drop=True))
    try:
        check_class_count(dataset, "The data")
        windows, split = build_windowed_dataset(subset, window_settings), make_split(subset.items)
        validation = CrossValidation(subset.items, windows, split, model_factory)
        predictions = validation.run()[0].predictions
    except HomeactError as error:
        return SuspectedLabelErrors(
            pd.DataFrame(columns=CSV_COLUMNS), f"Labels were not checked. {error}"
        )
    labels = subset.items["label"].to_numpy()
    # A class that is absent from the training fold is misclassified even if its label is correct.
    is_trained_class = np.zeros(len(labels), bool)
    for train, test in split.folds:
        is_trained_class[test] = pd.Index(labels[test]).isin(labels[train])
    predictions = predictions[predictions["predicted"] != NO_PREDICTION]
    is_misclassified = predictions["predicted"] != predictions["label"]
    errors = predictions[is_misclassified & is_trained_class[predictions.index]]
    label_probabilities = [errors.at[row, f"p_{label}"] for row, label in errors["label"].items()]
    margins = errors["confidence"].to_numpy() - label_probabilities
    errors = errors.iloc[np.argsort(-margins, kind="stable")][CSV_COLUMNS]
    description = (
        f"Out-of-fold predictions agree with {1 - is_misclassified.mean():.0%} of "
        f"{len(predictions)} labels ({split.description}). The lower the agreement, the more of "
        "the entries below are model errors."
    )
    return SuspectedLabelErrors(errors.set_axis(items.index[errors.index]), description)
