"""The window scores of a complete recording, which can be segmented again without the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, groupby

import numpy as np
import pandas as pd

from homeact.runtime.bundle import INFERENCE_BATCH_SIZE
from homeact.runtime.manifest import Manifest
from homeact.runtime.model_output import ClassScores, concatenate_scores
from homeact.runtime.scoring import compute_detection_scores
from homeact.runtime.segmenter import Segment
from homeact.runtime.step_planner import StepPlanner
from homeact.runtime.stream import make_segmenter, score_steps
from homeact.structures.recording import Recording
from homeact.structures.windows import Windows

STEP_ARRAYS = ("track_ids", "track_starts", "track_ends", "starts", "ends")


@dataclass(frozen=True)
class ScoredSteps:
    """The n sliding windows of a recording, ordered by track and time. Times are in seconds.

    Attributes:
        track_ids: (n,) the track of each window.
        track_starts: (n,) the start time of that track.
        track_ends: (n,) the end time of that track.
        starts: (n,) the start time of each window.
        ends: (n,) the end time of each window.
        scores: (n, classes) uncalibrated model outputs.
    """

    track_ids: np.ndarray
    track_starts: np.ndarray
    track_ends: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    scores: ClassScores

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: slice | np.ndarray) -> "ScoredSteps":
        arrays = {name: getattr(self, name)[index] for name in STEP_ARRAYS}
        return ScoredSteps(**arrays, scores=self.scores[index])

    @property
    def centers(self) -> np.ndarray:
        """(n,) the time that each window's scores describe."""
        return (self.starts + self.ends) / 2


def concatenate_steps(parts: Sequence[ScoredSteps]) -> ScoredSteps:
    """Concatenate `parts`, of which there is at least one."""
    arrays = {name: np.concatenate([vars(part)[name] for part in parts]) for name in STEP_ARRAYS}
    return ScoredSteps(**arrays, scores=concatenate_scores([part.scores for part in parts]))


def score_tracks(
    manifest: Manifest,
    recording: Recording,
    predict: Callable[[Windows], ClassScores],
    batch_size: int = INFERENCE_BATCH_SIZE,
) -> ScoredSteps:
    """Classify the windows that a stream would classify.

    Args:
        manifest: Provides the classes, and the window and perception settings.
        recording: The complete recording.
        predict: Returns the (windows, classes) scores of a batch.
        batch_size: The maximum number of windows in a batch.
    """
    planner = StepPlanner(manifest)
    steps = chain(planner.push_recording(recording), planner.finish())
    rows, window_scores, track_ends = [], [], {}
    for step, scores in score_steps(steps, predict, batch_size):
        if scores is None:
            track_ends[step.track_id, step.track_start] = step.end
        else:
            rows.append((step.track_id, step.track_start, step.start, step.end))
            window_scores.append(scores)
    track_ids, track_starts, starts, ends = np.array(rows).reshape(-1, 4).T
    order = np.lexsort([ends, track_ids])
    class_count = len(manifest.classes)
    trained_count = class_count - len(manifest.few_shot_classes)
    all_scores = ClassScores(
        np.array([scores.probabilities for scores in window_scores]).reshape(-1, trained_count),
        np.array([scores.similarities for scores in window_scores]).reshape(-1, class_count),
    )
    row_ends = np.array([track_ends[row[:2]] for row in rows])
    return ScoredSteps(track_ids.astype(int), track_starts, row_ends, starts, ends, all_scores)[
        order
    ]


def segment_tracks(manifest: Manifest, steps: ScoredSteps) -> list[Segment]:
    """Return the segments that `manifest` gives for `steps`, sorted by start and person."""
    columns = steps.track_ids, steps.track_starts, steps.track_ends
    tracks = list(zip(*(column.tolist() for column in columns), strict=True))
    starts, ends, segments = steps.starts.tolist(), steps.ends.tolist(), []
    for (track_id, track_start, track_end), rows in groupby(range(len(steps)), tracks.__getitem__):
        segmenter = make_segmenter(manifest, track_id, track_start)
        for row in rows:
            segments += segmenter.add_window(starts[row], ends[row], steps.scores[row])
        segments += segmenter.finish(track_end)
    return sorted(segments, key=lambda segment: (segment.start, segment.person))


def tabulate_scores(manifest: Manifest, steps: ScoredSteps) -> pd.DataFrame:
    """Return `person`, `time` and the `p_CLASS` scores of `manifest` for each of `steps`."""
    scores = compute_detection_scores(manifest, steps.scores)
    columns = {f"p_{name}": scores[:, index] for index, name in enumerate(manifest.classes)}
    return pd.DataFrame({"person": steps.track_ids, "time": steps.centers, **columns})
