"""Inference on complete recordings."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from homeact.runtime.bundle import INFERENCE_BATCH_SIZE, Bundle
from homeact.runtime.model_output import ClassScores, concatenate_scores
from homeact.runtime.scored_steps import ScoredSteps, score_tracks, segment_tracks, tabulate_scores
from homeact.runtime.segmenter import Segment
from homeact.structures.presence import has_scene_streams
from homeact.structures.recording import Recording
from homeact.structures.window_extraction import extract_windows
from homeact.structures.window_planning import WindowPlan, plan_windows
from homeact.structures.windows import Windows, concatenate_windows


def predict_segments(bundle: Bundle, recording: Recording) -> list[Segment]:
    """Return the segments that `bundle` predicts in `recording`, sorted by start and person."""
    return segment_steps(bundle, score_recording(bundle, recording))


def score_recording(bundle: Bundle, recording: Recording) -> ScoredSteps:
    """Return the outputs of `bundle` for each window that a stream classifies in `recording`."""
    return score_tracks(bundle.manifest, recording, bundle.predict)


def segment_steps(bundle: Bundle, steps: ScoredSteps) -> list[Segment]:
    """Return the segments of `bundle` for the `steps` of one recording, sorted by start."""
    return segment_tracks(bundle.manifest, steps)


def build_score_table(bundle: Bundle, steps: ScoredSteps) -> pd.DataFrame:
    """Return `person`, `time` and the `p_CLASS` scores of `bundle` for each of `steps`."""
    return tabulate_scores(bundle.manifest, steps)


def predict_probabilities(bundle: Bundle, recordings: Iterable[Recording]) -> np.ndarray:
    """Classify whole recordings as in training, from the windows that contain the primary track.

    Args:
        bundle: The model.
        recordings: The recordings to classify.

    Returns:
        (recordings, classes) calibrated probabilities. The row of a recording without a person is
        NaN, except for an image, or a video that is predicted to be one of `scene_classes`.
    """
    recordings, window = list(recordings), bundle.manifest.window
    plans = [plan_windows(entry, 0, entry.seconds, window) for entry in recordings]
    return bundle.calibrate(score_clips(bundle, recordings, plans))


def score_clips(
    bundle: Bundle, recordings: Sequence[Recording], plans: Sequence[WindowPlan]
) -> ClassScores:
    """Average the model's outputs over the windows of each clip.

    Args:
        bundle: The model.
        recordings: The recording of each clip.
        plans: The windows of each clip.

    Returns:
        (clips, classes) uncalibrated scores, NaN where `predict_probabilities` describes.
    """
    manifest = bundle.manifest
    is_scene_only = np.array([not plan.has_subject for plan in plans], bool)
    is_image = np.array([entry.seconds == 0 for entry in recordings], bool)
    has_scene = np.array([has_scene_streams(entry) for entry in recordings], bool)
    is_scored = ~is_scene_only | (has_scene & (is_image | bool(manifest.scene_classes)))
    scored_indices = np.flatnonzero(is_scored)
    trained_count = len(bundle.classes) - len(manifest.few_shot_classes)
    probabilities = np.full((len(recordings), trained_count), np.nan)
    similarities = np.full((len(recordings), len(bundle.classes)), np.nan)
    batch_scores = []
    for batch in _iterate_batches(bundle, recordings, plans, scored_indices):
        output = bundle.predict(batch)
        batch_scores.append(ClassScores(output.probabilities, output.similarities))
    if not batch_scores:
        return ClassScores(probabilities, similarities)
    window_counts = np.array([len(plans[index]) for index in scored_indices.tolist()])
    mean_scores = _average_scores(concatenate_scores(batch_scores), window_counts)
    probabilities[is_scored] = mean_scores.probabilities
    similarities[is_scored] = mean_scores.similarities
    best_indices = bundle.calibrate(ClassScores(probabilities, similarities)).argmax(axis=1)
    needs_person = ~np.isin(bundle.classes, manifest.scene_classes)[best_indices]
    is_missing = is_scene_only & ~is_image & needs_person
    probabilities[is_missing] = similarities[is_missing] = np.nan
    return ClassScores(probabilities, similarities)


def _average_scores(scores: ClassScores, window_counts: np.ndarray) -> ClassScores:
    """Average consecutive runs of windows, whose lengths are `window_counts`."""
    offsets = window_counts.cumsum() - window_counts
    sums = ClassScores(
        np.add.reduceat(scores.probabilities.astype(float), offsets),
        np.add.reduceat(scores.similarities.astype(float), offsets),
    )
    return sums / window_counts[:, None]


def _iterate_batches(
    bundle: Bundle,
    recordings: Sequence[Recording],
    plans: Sequence[WindowPlan],
    indices: np.ndarray,
) -> Iterator[Windows]:
    """Yield the windows in order. Short recordings share a batch, and a long one spans several."""
    batch: list[Windows] = []
    for index in indices:
        for start in range(0, len(plans[index]), INFERENCE_BATCH_SIZE):
            plan = plans[index][start : start + INFERENCE_BATCH_SIZE]
            batch.append(extract_windows(recordings[index], plan, bundle.manifest.window))
            if sum(map(len, batch)) >= INFERENCE_BATCH_SIZE:
                yield concatenate_windows(batch)
                batch = []
    if batch:
        yield concatenate_windows(batch)
