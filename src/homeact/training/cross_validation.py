"""Fits a model on each fold of a split and collects its predictions on the held-out items."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.data.feature_store import FeatureStore
from homeact.data.splits.strategies import Split
from homeact.data.timeline import Timeline
from homeact.data.timeline_windows import TimelineWindows, sample_timeline_windows
from homeact.data.windowing import WindowedDataset
from homeact.errors import HomeactError
from homeact.evaluation.metrics import NO_PREDICTION
from homeact.evaluation.results import CrossValidationResult
from homeact.io.table.columns import GROUP_COLUMNS
from homeact.models.classifier import Classifier, make_class_alignment_matrix, predict_aligned_proba
from homeact.models.prototypes import PrototypeSpace
from homeact.runtime.calibration import fit_inverse_temperature
from homeact.runtime.model_output import ClassScores, concatenate_scores
from homeact.runtime.open_set import compute_cosine_similarity, compute_known_class_score
from homeact.runtime.scored_steps import ScoredSteps, score_tracks
from homeact.structures.recording import slice_recording
from homeact.structures.windows import Windows, concatenate_windows
from homeact.training.calibration import calibrate_out_of_fold
from homeact.training.detection import DetectionSettings, DetectionValidation
from homeact.training.fold_result import FoldResult, load_fold_result, save_fold_result
from homeact.training.parallel import map_parallel

logger = logging.getLogger(__name__)

STEP_BATCH_SIZE = 512
SIZE_CURVE_FRACTIONS = (0.25, 0.5)
"""The fractions of the training groups at which the learning curve is measured."""


@dataclass(frozen=True)
class FittedModel:
    """A trained classifier.

    Attributes:
        model: The classifier.
        prototype_space: The embedding and class prototypes fitted on the same windows.
        window_indices: (windows,) indices of the training windows.
    """

    model: Classifier
    prototype_space: PrototypeSpace
    window_indices: np.ndarray


@dataclass(frozen=True)
class CrossValidation:
    """The cross-validation of one model configuration.

    Attributes:
        items: The dataset's item table.
        data: The windows of `items`.
        split: The folds, as indices into `items`.
        model_factory: Returns a new, unfitted classifier.
        valid_only: Whether to train only on windows that pass the feature set's validity filter.
        seed: The seed of the prototype space and of the learning curve's subsets.
        progress_directory: Where fold results and checkpoints are stored for resuming.
        explain: Whether to also measure stream ablations and accuracy by training set size.
        timeline: The spans of untrimmed data, or None for trimmed clips.
        detection: The settings of the detector.
    """

    items: pd.DataFrame
    data: WindowedDataset
    split: Split
    model_factory: Callable[[], Classifier]
    valid_only: bool = False
    seed: int = 0
    progress_directory: Path | None = None
    explain: bool = False
    timeline: Timeline | None = None
    detection: DetectionSettings = field(default_factory=DetectionSettings)

    def run(self, refit: bool = False) -> tuple[CrossValidationResult, FittedModel | None]:
        """Evaluate every fold that has test items.

        Args:
            refit: Whether to also fit a final model on `split.final_train`.

        Returns:
            The pooled held-out results, and the final model or None.
        """
        if not any(self._is_trainable(*fold) for fold in self.split.folds):
            raise HomeactError(
                "No fold has both a test item and two classes in its training set. "
                f"Add examples of each class from more than one {self.split.unit}."
            )

        timeline_windows = self._sample_timeline_windows()

        def run_task(fold_index: int | None) -> FittedModel | FoldResult:
            if fold_index is None:
                return self._fit_final_model(timeline_windows)
            return self._load_or_evaluate_fold(fold_index, timeline_windows)

        fold_indices = [index for index, (_, test) in enumerate(self.split.folds) if len(test)]
        tasks = [*[None] * refit, *fold_indices]
        results: dict[int, FoldResult] = {}
        final_model = None
        outputs = map_parallel(run_task, tasks, self.model_factory().thread_safe)
        for fold_index, output in zip(tasks, outputs, strict=True):
            if isinstance(output, FittedModel):
                final_model = output
            elif fold_index is not None:
                results[fold_index] = output
                accuracy = self._compute_fold_accuracy(output)
                logger.info("fold %d/%d: %.1f%%", fold_index + 1, len(fold_indices), 100 * accuracy)
        return self._pool_results(results), final_model

    def _get_training_windows(self, item_indices: np.ndarray) -> np.ndarray:
        return self.data.get_training_indices(item_indices, self.valid_only)

    def _is_trainable(self, train: np.ndarray, test: np.ndarray) -> bool:
        labels = self.data.labels[self._get_training_windows(train)]
        return len(test) > 0 and len(np.unique(labels)) > 1

    @property
    def _final_items(self) -> np.ndarray:
        train = self.split.final_train
        return np.arange(len(self.items)) if train is None else train

    @cached_property
    def _detection_validation(self) -> DetectionValidation:
        indices = self._get_training_windows(self._final_items)
        stream_seconds = float(np.median(self.data.windows.source.seconds[indices]))
        return DetectionValidation(
            self.items, self.data, self.split, self.timeline, self.detection, stream_seconds
        )

    def _sample_timeline_windows(self) -> TimelineWindows | None:
        if self.timeline is None:
            return None
        seconds = self._detection_validation.stream_seconds
        return sample_timeline_windows(self.timeline, self.data, seconds)

    def _get_class_indices(self, item_indices: np.ndarray) -> np.ndarray:
        labels = self.data.labels[self._get_training_windows(item_indices)]
        return self.data.classes.searchsorted(np.unique(labels))

    def _fit_final_model(self, timeline_windows: TimelineWindows | None) -> FittedModel:
        indices = self._get_training_windows(self._final_items)
        prototype_space = self._fit_prototype_space(self._final_items, timeline_windows)
        return FittedModel(self._fit_model(indices, "final"), prototype_space, indices)

    def _fit_prototype_space(
        self, item_indices: np.ndarray, timeline_windows: TimelineWindows | None
    ) -> PrototypeSpace:
        if (
            timeline_windows
            and (mask := np.isin(timeline_windows.item_indices, item_indices)).any()
        ):
            cells = np.ix_(mask, self._get_class_indices(item_indices))
            targets, weights = timeline_windows.targets[cells], timeline_windows.weights[cells]
            windows = timeline_windows.windows[np.flatnonzero(mask)]
            return PrototypeSpace.fit_multilabel(windows, targets, weights, self.seed)
        indices = self._get_training_windows(item_indices)
        return PrototypeSpace.fit(self.data.windows[indices], self.data.labels[indices], self.seed)

    def _fit_model(self, window_indices: np.ndarray, name: str) -> Classifier:
        model = self.model_factory()
        groups = self.split.groups[self.data.item_indices[window_indices]]
        directory = self.progress_directory and self.progress_directory / name
        purge = self.split.purge and self.split.purge[self.data.item_indices]
        windows = replace(self.data.windows, source_purge=purge)
        model.fit(windows[window_indices], self.data.labels[window_indices], groups, directory)
        return model

    def _load_or_evaluate_fold(
        self, fold_index: int, timeline_windows: TimelineWindows | None
    ) -> FoldResult:
        if self.progress_directory is None:
            return self._evaluate_fold(fold_index, timeline_windows)
        path = self.progress_directory / f"fold{fold_index}.npz"
        if not path.exists():
            save_fold_result(path, self._evaluate_fold(fold_index, timeline_windows))
        return load_fold_result(path)

    def _evaluate_fold(
        self, fold_index: int, timeline_windows: TimelineWindows | None
    ) -> FoldResult:
        train, test = self.split.folds[fold_index]
        train_indices = self._get_training_windows(train)
        if not self._is_trainable(train, test):
            return self._predict_constant_class(train_indices, test)
        start_time = time.perf_counter()
        model = self._fit_model(train_indices, f"fold{fold_index}")
        fit_seconds = time.perf_counter() - start_time

        classes, test_indices = self.data.classes, self.data.get_window_indices(test)
        windows = self.data.windows[test_indices]
        space = self._fit_prototype_space(train, timeline_windows)
        alignment = make_class_alignment_matrix(model.classes, classes)
        scores = _score_windows(model, space, windows)
        class_indices = classes.searchsorted(model.classes)
        ablations = {}
        if self.explain and hasattr(model, "predict_ablations"):
            ablations = {
                name: self._average_by_item(probabilities @ alignment, test)
                for name, probabilities in model.predict_ablations(windows).items()
            }
        has_data = self.data.has_data[self.data.item_indices[test_indices]]
        result = FoldResult(
            item_indices=test,
            is_predicted=self.data.has_data[test],
            item_scores=ClassScores(
                self._average_by_item(scores.probabilities @ alignment, test),
                self._average_by_item(scores.similarities @ alignment, test),
            ),
            class_indices=class_indices,
            window_indices=test_indices[has_data],
            window_scores=scores[has_data],
            steps=self._score_held_out_time(model, space, class_indices, test),
            ablations=ablations,
            fit_seconds=fit_seconds,
            epoch_curve=getattr(model, "curve", []),
        )
        if self.explain and fold_index == 0 and not result.epoch_curve:
            last_point = len(train_indices), self._compute_fold_accuracy(result)
            return replace(result, size_curve=[*self._measure_size_curve(train, test), last_point])
        return result

    def _score_held_out_time(
        self, model: Classifier, space: PrototypeSpace, class_indices: np.ndarray, test: np.ndarray
    ) -> list[ScoredSteps]:
        """Classify the runtime's windows, with enough context to center one on every time."""
        if self.timeline is None:
            return []

        def predict(windows: Windows) -> ClassScores:
            # Concatenating with an empty batch adds the streams that the model was trained on.
            batch = concatenate_windows([self.data.windows.source[:0], windows])
            return _score_windows(model, space, FeatureStore.from_windows(batch))

        manifest = self._detection_validation.make_manifest(class_indices)
        recordings, context = self.timeline.dataset.recordings, manifest.stream_seconds / 2
        excerpts = (
            slice_recording(recordings[path], start - context, end + context)
            for path, start, end, _ in self.timeline.get_intervals(test).itertuples(index=False)
        )
        return [score_tracks(manifest, excerpt, predict, STEP_BATCH_SIZE) for excerpt in excerpts]

    def _predict_constant_class(self, train_indices: np.ndarray, test: np.ndarray) -> FoldResult:
        """Score a fold with fewer than two training classes, so that its test items still count."""
        weights = np.isin(self.data.classes, self.data.labels[train_indices]) + 1e-3
        probabilities = np.tile(weights / weights.sum(), (len(test), 1))
        scores = ClassScores(probabilities, np.zeros_like(probabilities))
        is_predicted = self.data.has_data[test] & (len(train_indices) > 0)
        return FoldResult(
            test, is_predicted, scores, np.arange(len(weights)), np.arange(0), scores[:0]
        )

    def _measure_size_curve(self, train: np.ndarray, test: np.ndarray) -> list[tuple[int, float]]:
        groups = np.random.default_rng(self.seed).permutation(np.unique(self.split.groups[train]))
        points = []
        for count in sorted({round(fraction * len(groups)) for fraction in SIZE_CURVE_FRACTIONS}):
            subset = train[np.isin(self.split.groups[train], groups[:count])]
            if self._is_trainable(subset, test):
                train_indices = self._get_training_windows(subset)
                model = self._fit_model(train_indices, f"groups{count}")
                windows = self.data.windows[self.data.get_window_indices(test)]
                by_window = predict_aligned_proba(model, windows, self.data.classes)
                by_item = self._average_by_item(by_window, test)
                accuracy = self._compute_accuracy(by_item, test, self.data.has_data[test])
                points.append((len(train_indices), accuracy))
        return points

    def _average_by_item(self, window_values: np.ndarray, item_indices: np.ndarray) -> np.ndarray:
        window_items = self.data.item_indices[self.data.get_window_indices(item_indices)]
        return pd.DataFrame(window_values).groupby(window_items).mean().to_numpy()

    def _compute_accuracy(
        self, probabilities: np.ndarray, item_indices: np.ndarray, is_predicted: np.ndarray
    ) -> float:
        labels = self.items["label"].to_numpy()[item_indices]
        is_correct = self.data.classes[probabilities.argmax(axis=1)] == labels
        return float(np.mean(is_correct & is_predicted))

    def _compute_fold_accuracy(self, result: FoldResult) -> float:
        return self._compute_accuracy(
            result.item_scores.probabilities, result.item_indices, result.is_predicted
        )

    def _pool_results(self, results_by_fold: dict[int, FoldResult]) -> CrossValidationResult:
        results, classes = list(results_by_fold.values()), self.data.classes
        item_indices = np.concatenate([result.item_indices for result in results])
        is_predicted = np.concatenate([result.is_predicted for result in results])
        scores = concatenate_scores([result.item_scores for result in results])
        folds = np.repeat(list(results_by_fold), [len(result.item_indices) for result in results])
        items, groups = self.items.iloc[item_indices], self.split.groups[item_indices]

        # A single fold has no other fold to be calibrated on, so its groups are divided in two.
        fold_ids = folds if len(results) > 1 else np.unique(groups, return_inverse=True)[1] % 2
        targets = classes.searchsorted(items["label"].to_numpy(str))[is_predicted]
        uncalibrated = scores.probabilities[is_predicted]
        calibrated = np.full((len(items), len(classes)), 1 / len(classes))
        calibrated[is_predicted] = calibrate_out_of_fold(
            uncalibrated, targets, fold_ids[is_predicted]
        )
        predicted = classes[scores.probabilities.argmax(axis=1)]
        group_columns = [name for name in (*GROUP_COLUMNS, "room") if name in items]
        predictions = pd.DataFrame(
            {
                "path": items["path"],
                "label": items["label"],
                "predicted": np.where(is_predicted, predicted, NO_PREDICTION),
                "confidence": calibrated.max(axis=1) * is_predicted,
                "familiarity": compute_known_class_score(calibrated, scores.similarities),
                **items[["start", "end", *group_columns]],
                "fold": folds,
                "group": groups,
                **{f"p_{name}": calibrated[:, index] for index, name in enumerate(classes)},
            }
        )
        inverse_temperature = fit_inverse_temperature(uncalibrated, targets)
        ablations = {
            name: np.concatenate([result.ablations[name] for result in results])
            for name in results[0].ablations
            if all(name in result.ablations for result in results)
        }
        return CrossValidationResult(
            predictions=predictions.sort_index(kind="stable"),
            inverse_temperature=inverse_temperature,
            detection=self._detection_validation.run(
                results_by_fold, self._get_class_indices(self._final_items)
            ),
            fit_seconds=sum(result.fit_seconds for result in results),
            ablations={
                name: self._compute_accuracy(probabilities, item_indices, is_predicted)
                for name, probabilities in ablations.items()
            },
            epoch_curves=[result.epoch_curve for result in results if result.epoch_curve],
            size_curve=results[0].size_curve,
        )


def _score_windows(model: Classifier, space: PrototypeSpace, windows: FeatureStore) -> ClassScores:
    """Return (windows, trained classes) outputs, as the exported bundle computes them."""
    return ClassScores(
        predict_aligned_proba(model, windows, model.classes),
        compute_cosine_similarity(space.embed_windows(windows), space.prototypes),
    )
