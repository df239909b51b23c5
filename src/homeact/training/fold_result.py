"""The held-out outputs of one fold, and their `.npz` form for resuming."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.io.atomic import write_atomically
from homeact.runtime.model_output import ClassScores
from homeact.runtime.scored_steps import STEP_ARRAYS, ScoredSteps, concatenate_steps


@dataclass(frozen=True)
class FoldResult:
    """The uncalibrated outputs of a fold's model on its test items.

    Attributes:
        item_indices: (items,) indices of the test items in the dataset.
        is_predicted: (items,) false if the item has no data or the fold has no training data.
        item_scores: (items, classes) scores, averaged over each item's windows.
        class_indices: (trained classes,) the classes that the fold's model was trained on.
        window_indices: (windows,) the test windows that have data.
        window_scores: (windows, trained classes) their scores.
        steps: For untrimmed data, the runtime's windows in each held-out interval.
        ablations: (items, classes) probabilities for each named subset of the streams.
        fit_seconds: The duration of the fit.
        epoch_curve: A network's metrics by name, for each epoch.
        size_curve: (training window count, accuracy) pairs.
    """

    item_indices: np.ndarray
    is_predicted: np.ndarray
    item_scores: ClassScores
    class_indices: np.ndarray
    window_indices: np.ndarray
    window_scores: ClassScores
    steps: list[ScoredSteps] = field(default_factory=list)
    ablations: dict[str, np.ndarray] = field(default_factory=dict)
    fit_seconds: float = 0.0
    epoch_curve: list[dict[str, float]] = field(default_factory=list)
    size_curve: list[tuple[int, float]] = field(default_factory=list)


def save_fold_result(path: Path, result: FoldResult) -> None:
    """Write `result` atomically to the `.npz` file `path`."""
    epochs = pd.DataFrame(result.epoch_curve)
    with write_atomically(path) as temporary_path:
        np.savez(
            temporary_path,
            allow_pickle=False,
            item_indices=result.item_indices,
            is_predicted=result.is_predicted,
            item_probabilities=result.item_scores.probabilities,
            item_similarities=result.item_scores.similarities,
            class_indices=result.class_indices,
            window_indices=result.window_indices,
            window_probabilities=result.window_scores.probabilities,
            window_similarities=result.window_scores.similarities,
            step_offsets=np.cumsum([0, *map(len, result.steps)]),
            **_serialize_steps(result.steps),
            ablation_names=np.array(list(result.ablations), str),
            ablation_probabilities=np.array(list(result.ablations.values())),
            fit_seconds=result.fit_seconds,
            epoch_metric_names=np.array(list(epochs), str),
            epoch_metrics=epochs.to_numpy(float),
            size_curve=np.array(result.size_curve),
        )


def load_fold_result(path: Path) -> FoldResult:
    """Read the result that `save_fold_result` wrote to `path`."""
    with np.load(path) as arrays:
        ablation_names = arrays["ablation_names"].tolist()
        metric_names = arrays["epoch_metric_names"].tolist()
        return FoldResult(
            item_indices=arrays["item_indices"],
            is_predicted=arrays["is_predicted"],
            item_scores=ClassScores(arrays["item_probabilities"], arrays["item_similarities"]),
            class_indices=arrays["class_indices"],
            window_indices=arrays["window_indices"],
            steps=_parse_steps(arrays),
            window_scores=ClassScores(
                arrays["window_probabilities"], arrays["window_similarities"]
            ),
            ablations=dict(zip(ablation_names, arrays["ablation_probabilities"], strict=True)),
            fit_seconds=float(arrays["fit_seconds"]),
            epoch_curve=[
                dict(zip(metric_names, values, strict=True))
                for values in arrays["epoch_metrics"].tolist()
            ],
            size_curve=[(int(size), float(accuracy)) for size, accuracy in arrays["size_curve"]],
        )


def _serialize_steps(parts: list[ScoredSteps]) -> dict[str, np.ndarray]:
    if not parts:
        return {}
    steps = concatenate_steps(parts)
    return {
        **{f"step_{name}": getattr(steps, name) for name in STEP_ARRAYS},
        "step_probabilities": steps.scores.probabilities,
        "step_similarities": steps.scores.similarities,
    }


def _parse_steps(arrays: Mapping[str, np.ndarray]) -> list[ScoredSteps]:
    if len(offsets := arrays["step_offsets"]) == 1:
        return []
    steps = ScoredSteps(
        **{name: arrays[f"step_{name}"] for name in STEP_ARRAYS},
        scores=ClassScores(arrays["step_probabilities"], arrays["step_similarities"]),
    )
    return [steps[start:end] for start, end in pairwise(offsets)]
