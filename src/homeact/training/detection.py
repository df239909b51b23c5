"""Fits a detector on the held-out windows of a cross-validation, and runs it on held-out time."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from homeact import config
from homeact.data.splits.strategies import Split
from homeact.data.timeline import (
    Timeline,
    concatenate_labels,
    find_concurrent_classes,
    label_clips,
)
from homeact.data.windowing import WindowedDataset
from homeact.evaluation.results import ClassEvidence, DetectionResult, HeldOutTimeline
from homeact.perception.settings import PerceptionSettings
from homeact.runtime.detector import Detector
from homeact.runtime.manifest import Manifest
from homeact.runtime.scored_steps import concatenate_steps, segment_tracks, tabulate_scores
from homeact.runtime.segmenter import SEGMENT_KEYS, UNKNOWN, serialize_segment
from homeact.training.calibration import MAX_CALIBRATION_FOLDS
from homeact.training.detection_calibration import fit_calibration
from homeact.training.detection_samples import DetectionSamples, build_samples, concatenate_samples
from homeact.training.detection_thresholds import ThresholdSelector
from homeact.training.fold_result import FoldResult
from homeact.training.run_config import RunConfig

DEFAULT_PRECISION = 0.6
MAX_CALIBRATION_WINDOWS = 20_000
SHARED_GROUP_WARNING = (
    "The test set is a single group, so its thresholds were set on it and its detection scores "
    "are optimistically biased. Add another group to the test set."
)


@dataclass(frozen=True)
class DetectionSettings:
    """The settings with which a detector is fitted and run.

    Attributes:
        precision: The fraction of a class's predicted time that should be correct.
        background_class: The class that `data.background` gave to unlabeled time.
        perception: The perception settings of the recordings.
    """

    precision: float = DEFAULT_PRECISION
    background_class: str | None = None
    perception: PerceptionSettings = field(default_factory=PerceptionSettings)

    @classmethod
    def from_run_config(cls, run_config: RunConfig) -> "DetectionSettings":
        """Return the settings that `run_config` selects."""
        background = run_config.data.get("background")
        return cls(
            run_config.precision,
            None if background is None else str(background),
            config.instantiate(run_config.perception),
        )


@dataclass(frozen=True)
class DetectionValidation:
    """Turns the results of all folds into a detector.

    Attributes:
        items: The dataset's item table.
        data: The windows of `items`.
        split: The folds.
        timeline: The spans of untrimmed data, or None for trimmed clips.
        settings: The target precision, and the runtime's settings.
        stream_seconds: The window length at inference.
    """

    items: pd.DataFrame
    data: WindowedDataset
    split: Split
    timeline: Timeline | None
    settings: DetectionSettings
    stream_seconds: float

    def make_manifest(
        self, class_indices: np.ndarray, detector: Detector | None = None
    ) -> Manifest:
        """Return the runtime settings of a model of `class_indices`, with its `detector`."""
        classes, perception = self.data.classes[class_indices].tolist(), self.settings.perception
        window = self.data.settings
        return Manifest(
            classes, {}, window, self.stream_seconds, perception, None, detector=detector
        )

    def run(self, results: Mapping[int, FoldResult], class_indices: np.ndarray) -> DetectionResult:
        """Fit the final detector, and segment each fold with one that was fitted on the others.

        Args:
            results: The results by fold index.
            class_indices: The classes of the final model, as indices into `data.classes`.
        """
        has_steps = any(len(steps) for result in results.values() for steps in result.steps)
        parts = [self._build_samples(result, has_steps, results) for result in results.values()]
        samples = concatenate_samples(parts)
        detector, evidence = self._fit_detector(samples)
        evidence = [evidence[index] for index in class_indices]
        # The runtime classifies people, so it has no evidence for a class that shows nobody.
        exempt = {UNKNOWN, self.settings.background_class, *self.data.scene_classes}
        warnings = [
            entry.message for entry in evidence if entry.message and entry.name not in exempt
        ]
        timeline = self._segment_folds(results, samples, warnings) if has_steps else None
        detector = _select_classes(detector, class_indices)
        return DetectionResult(detector, self.settings.precision, evidence, warnings, timeline)

    def _build_samples(
        self, result: FoldResult, use_steps: bool, results: Mapping[int, FoldResult]
    ) -> DetectionSamples:
        is_action = ~np.isin(self.data.classes, [UNKNOWN, self.settings.background_class or ""])
        if not (use_steps and result.steps):
            item_indices = self.data.item_indices[result.window_indices]
            labels = label_clips(self.items, self.data.classes, item_indices)
            stride = 1 + len(self.data.labels) // MAX_CALIBRATION_WINDOWS
            scores, labels = result.window_scores[::stride], labels[::stride]
            return build_samples(scores, result.class_indices, labels, is_action)
        assert self.timeline is not None
        step_count = sum(len(steps) for entry in results.values() for steps in entry.steps)
        paths = self.timeline.get_intervals(result.item_indices)["path"]
        labels = concatenate_labels(
            [
                self.timeline.label_windows(path, steps.track_ids, steps.centers)
                for path, steps in zip(paths, result.steps, strict=True)
            ]
        )
        steps = concatenate_steps(result.steps)
        # The runtime replaces a partial window by the next one, unless the track ends first.
        is_final = (steps.starts > steps.track_starts) | np.append(
            (np.diff(steps.track_ids) != 0) | (np.diff(steps.starts) != 0), True
        )[: len(steps)]
        is_held_out = np.isin(labels.item_indices, result.item_indices)
        rows = np.flatnonzero(is_final & is_held_out)[:: 1 + step_count // MAX_CALIBRATION_WINDOWS]
        return build_samples(steps.scores[rows], result.class_indices, labels[rows], is_action)

    def _fit_detector(self, samples: DetectionSamples) -> tuple[Detector, list[ClassEvidence]]:
        classes, split = self.data.classes.tolist(), self.split
        concurrent = [
            (classes.index(first), classes.index(second))
            for first, second in sorted(find_concurrent_classes(self.items))
        ]
        is_multilabel = self.timeline is not None or bool(concurrent)
        calibration = fit_calibration(samples, len(classes), is_multilabel)
        selector = ThresholdSelector(
            samples, calibration, split.groups, split.unit, self.settings.precision
        )
        evidence = [selector.evaluate_class(index, name) for index, name in enumerate(classes)]
        thresholds = [entry.threshold for entry in evidence]
        return Detector(thresholds, concurrent, calibration.weights.tolist()), evidence

    def _segment_folds(
        self, results: Mapping[int, FoldResult], samples: DetectionSamples, warnings: list[str]
    ) -> HeldOutTimeline:
        assert self.timeline is not None
        subset_ids = np.full(len(self.items), -1)
        for rank, result in enumerate(results.values()):
            groups = np.unique(self.split.groups[result.item_indices], return_inverse=True)[1]
            # A single fold has no other fold to be calibrated on, so its groups are divided in two.
            is_single = len(results) == 1
            subset_ids[result.item_indices] = (
                groups % 2 if is_single else rank % MAX_CALIBRATION_FOLDS
            )
        detectors = {}
        for subset_id in np.unique(subset_ids[subset_ids >= 0]).tolist():
            is_other = subset_ids[samples.item_indices] != subset_id
            if subset_ids.max() == 0:
                is_other[:] = True
                warnings.append(SHARED_GROUP_WARNING)
            detectors[subset_id] = self._fit_detector(samples[is_other])[0]
        interval_tables, segment_rows, score_tables = [], [], []
        for fold_index, result in results.items():
            intervals = self.timeline.get_intervals(result.item_indices)
            interval_tables.append(intervals.drop(columns="item").assign(fold=fold_index))
            for (path, start, end, item), steps in zip(
                intervals.values, result.steps, strict=False
            ):
                detector = _select_classes(detectors[subset_ids[item]], result.class_indices)
                manifest = self.make_manifest(result.class_indices, detector)
                for segment in segment_tracks(manifest, steps):
                    if segment.start < end and (segment.end > start or segment.end == 0):
                        bounds = {"start": max(segment.start, start), "end": min(segment.end, end)}
                        segment_rows.append({"path": path, **serialize_segment(segment), **bounds})
                table = tabulate_scores(manifest, steps).assign(path=path)
                score_tables.append(table[table["time"].between(start, end)])
        columns = ["path", "person", "time", *(f"p_{name}" for name in self.data.classes)]
        return HeldOutTimeline(
            pd.DataFrame(segment_rows, columns=["path", *SEGMENT_KEYS]),
            pd.concat(score_tables, ignore_index=True).reindex(columns=columns).fillna(0.0),
            pd.concat(interval_tables, ignore_index=True),
        )


def _select_classes(detector: Detector, class_indices: np.ndarray) -> Detector:
    assert detector.weights is not None
    positions = {index: position for position, index in enumerate(class_indices.tolist())}
    return Detector(
        [detector.thresholds[index] for index in positions],
        [
            (positions[first], positions[second])
            for first, second in detector.concurrent
            if first in positions and second in positions
        ],
        [detector.weights[index] for index in positions],
    )
