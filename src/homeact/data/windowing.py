"""Extracts the windows of every item of a dataset."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.data.feature_store import FeatureStore
from homeact.data.labels.marked_people import keep_marked_person
from homeact.data.labels.overlaps import format_span
from homeact.data.spans import clamp_span
from homeact.data.validity import compute_validity_mask
from homeact.errors import HomeactError
from homeact.io.annotations.box_tracks import decode_boxes
from homeact.structures.presence import has_scene_streams
from homeact.structures.recording import Recording, slice_by_time
from homeact.structures.window_extraction import extract_windows
from homeact.structures.window_planning import plan_windows
from homeact.structures.windows import MAX_GAP_SECONDS, WindowSettings, concatenate_windows

logger = logging.getLogger(__name__)

MAX_CLASSES = 1000
MIN_SAMPLES_PER_STEP = 1.5


@dataclass(frozen=True)
class WindowedDataset:
    """The windows of a dataset. An item without data has one placeholder window.

    Attributes:
        windows: All windows, ordered by item.
        item_indices: (windows,) the row of `Dataset.items` of each window, ascending.
        labels: (windows,) class names.
        trainable: (windows,) False for placeholder windows.
        settings: The window settings after adaptation to the data.
        scene_classes: The classes in which most items show no person.
    """

    windows: FeatureStore
    item_indices: np.ndarray
    labels: np.ndarray
    trainable: np.ndarray
    settings: WindowSettings
    scene_classes: tuple[str, ...] = ()

    @property
    def has_data(self) -> np.ndarray:
        """(items,) False for an item that cannot be recognized, because it contains no data."""
        return np.bincount(self.item_indices, self.trainable) > 0

    @property
    def classes(self) -> np.ndarray:
        """(classes,) the sorted class names."""
        return np.unique(self.labels)

    def get_window_indices(self, item_indices: np.ndarray) -> np.ndarray:
        """Return the ascending indices of the windows of the items at `item_indices`."""
        return np.flatnonzero(np.isin(self.item_indices, item_indices))

    def get_training_indices(self, item_indices: np.ndarray, valid_only: bool) -> np.ndarray:
        """Return the ascending indices of the trainable windows of some items.

        Args:
            item_indices: Rows of `Dataset.items`.
            valid_only: Whether to exclude windows that fail `compute_validity_mask`. A class
                without any valid window keeps all of its windows.
        """
        indices = self.get_window_indices(item_indices)
        indices = indices[self.trainable[indices]]
        if valid_only:
            is_valid = compute_validity_mask(self.windows.source)[indices]
            labels = self.labels[indices]
            indices = indices[is_valid | ~np.isin(labels, labels[is_valid])]
        return indices


class _Span(NamedTuple):
    """An item's bounds in seconds, clamped to its recording."""

    recording: Recording
    start: float
    end: float


def build_windowed_dataset(dataset: Dataset, settings: WindowSettings) -> WindowedDataset:
    """Extract the windows with data from each item.

    Args:
        dataset: Its recordings must be loaded.
        settings: The requested settings. Short items reduce the window duration.
    """
    items = dataset.items
    labels = items["label"].to_numpy(str)
    if (table := dataset.feature_table) is not None:
        return WindowedDataset(
            FeatureStore.from_windows(table.get_windows(items["path"])),
            np.arange(len(items)),
            labels,
            np.ones(len(items), bool),
            replace(settings, band_energies=False),
        )
    spans = []
    for path, start, end in zip(items["path"], items["start"], items["end"], strict=True):
        recording = dataset.recordings.get(path, Recording(0.0))
        spans.append(_Span(recording, *clamp_span(start, end, recording.seconds)))
    settings = _adapt_settings(settings, spans)
    plans = [
        plan_windows(keep_marked_person(*span, boxes), span.start, span.end, settings)
        for span, boxes in zip(spans, items.get("boxes", [""] * len(items)), strict=True)
    ]
    is_image = np.array([span.recording.seconds == 0 for span in spans])
    is_inside = is_image | np.array([span.end > span.start for span in spans])
    has_subject = is_inside & np.array([plan.has_subject for plan in plans])
    has_scene = is_inside & ~has_subject
    for index in np.flatnonzero(has_scene):
        has_scene[index] = _has_visible_scene(dataset, items.iloc[index], spans[index])
    scene_classes = _find_scene_classes(labels, has_subject, has_scene)
    has_data = has_subject | (has_scene & (is_image | np.isin(labels, scene_classes)))
    _report_missing_data(items[~has_data], len(items))
    plans = [plan if is_used else plan[:1] for plan, is_used in zip(plans, has_data, strict=True)]
    item_indices = np.repeat(np.arange(len(items)), [len(plan) for plan in plans])
    batches = (
        extract_windows(span.recording, plan, settings)
        for span, plan in zip(spans, plans, strict=True)
    )
    return WindowedDataset(
        FeatureStore.from_windows(concatenate_windows(batches, len(item_indices))),
        item_indices,
        labels[item_indices],
        has_data[item_indices],
        settings,
        scene_classes,
    )


def check_class_count(dataset: Dataset, source_name: object) -> None:
    """Raise HomeactError, naming `source_name`, unless `dataset` has 2 to MAX_CLASSES classes."""
    classes = dataset.items["label"].unique()
    if len(classes) < 2:
        raise HomeactError(
            f"{source_name} has only one class, {classes[0]}. Training requires at least two: "
            "add a subdirectory, or a label in the table, for each class."
        )
    if len(classes) > MAX_CLASSES:
        raise HomeactError(
            f"{source_name} has {len(classes)} classes, and the limit is {MAX_CLASSES}. "
            "Check that the label column contains the class names."
        )


def _adapt_settings(settings: WindowSettings, spans: list[_Span]) -> WindowSettings:
    # Inference windows must match the training windows, so short clips reduce the duration.
    duration_seconds = float(np.quantile([span.end - span.start for span in spans], 0.95))
    settings = replace(settings, seconds=min(settings.seconds, round(duration_seconds, 3)))
    if not any(span.end > span.start for span in spans):
        settings = replace(settings, steps=2)  # Still images have no motion to sample.
    recordings = {id(span.recording): span.recording for span in spans}.values()
    samples_per_step = _estimate_rate_hz(recordings) * settings.seconds / settings.steps
    # Poses from video are smoothed by the tracker, which leaves no fast movement to alias.
    is_aliased = samples_per_step >= MIN_SAMPLES_PER_STEP and not any(
        map(has_scene_streams, recordings)
    )
    return replace(settings, band_energies=settings.band_energies and is_aliased)


def _estimate_rate_hz(recordings: Iterable[Recording]) -> float:
    rates_hz = []
    for recording in recordings:
        people, channels = recording.people, recording.channels
        times = people.sampled if people else channels.times if channels else np.zeros(0)
        if len(times) > 1:
            rates_hz.append(1 / np.median(np.diff(times)))
    return float(np.median(rates_hz)) if rates_hz else 0.0


def _has_visible_scene(dataset: Dataset, item: pd.Series, span: _Span) -> bool:
    """Whether an item without a detected person has a non-blank frame and no annotated box."""
    if not has_scene_streams(span.recording) or len(decode_boxes(item.get("boxes"))):
        return False
    if item["path"] not in dataset.media:
        return True
    # Perception samples no objects in a blank frame.
    objects, margin = span.recording.objects, MAX_GAP_SECONDS
    return (
        objects is not None
        and len(slice_by_time(objects, span.start - margin, span.end + margin).sampled) > 0
    )


def _find_scene_classes(
    labels: np.ndarray, has_subject: np.ndarray, has_scene: np.ndarray
) -> tuple[str, ...]:
    """Require two items without a person, because a single one may be a missed detection."""
    classes, counts = np.unique(labels[has_scene], return_counts=True)
    return tuple(
        str(name)
        for name, count in zip(classes, counts, strict=True)
        if count > max(1, has_subject[labels == name].sum())
    )


def _report_missing_data(skipped_items: pd.DataFrame, item_count: int) -> None:
    if len(skipped_items):
        path, label, start, end = skipped_items.iloc[0][["path", "label", "start", "end"]]
        logger.warning(
            "%d of %d items contain no person or sensor reading and are not trained on, "
            "such as %s: %s.",
            len(skipped_items),
            item_count,
            path,
            format_span(label, start, end),
        )
