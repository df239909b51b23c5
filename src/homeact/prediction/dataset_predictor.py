"""Runs a stored model on the items and recordings of a labeled dataset."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from homeact.console import track_progress
from homeact.data.dataset import Dataset
from homeact.data.labels.marked_people import keep_marked_person
from homeact.data.spans import clamp_span
from homeact.evaluation.metrics import NO_PREDICTION
from homeact.io.table.columns import GROUP_COLUMNS
from homeact.prediction.results import build_segment_table, concatenate_score_tables
from homeact.runtime.bundle import INFERENCE_BATCH_SIZE, Bundle
from homeact.runtime.model_output import ClassScores
from homeact.runtime.offline import build_score_table, score_clips, score_recording, segment_steps
from homeact.runtime.open_set import compute_known_class_score
from homeact.structures.recording import Recording
from homeact.structures.window_extraction import extract_windows
from homeact.structures.window_planning import WindowPlan, plan_windows
from homeact.structures.windows import Windows


@dataclass(frozen=True)
class DatasetPredictor:
    """Predicts with the model's own window settings, whatever the length of the dataset's items.

    Attributes:
        bundle: The model.
        dataset: The data, with its recordings.
    """

    bundle: Bundle
    dataset: Dataset

    def predict_items(self, classes: list[str]) -> pd.DataFrame:
        """Return the table of predictions.csv, without `fold` and `group`.

        Args:
            classes: The classes that get a `p_CLASS` column. It is 0 for one that the model lacks.
        """
        items, scores = self.dataset.items, self._score_items()
        is_predicted = np.isfinite(scores.probabilities[:, 0])
        probabilities = np.full(scores.similarities.shape, 1 / len(self.bundle.classes))
        probabilities[is_predicted] = self.bundle.calibrate(scores[is_predicted])
        predicted = np.array(self.bundle.classes)[probabilities.argmax(axis=1)]
        columns = pd.DataFrame(probabilities, columns=self.bundle.classes)
        table = items[["path", "label"]].assign(
            predicted=np.where(is_predicted, predicted, NO_PREDICTION),
            confidence=probabilities.max(axis=1) * is_predicted,
            familiarity=compute_known_class_score(probabilities, scores.similarities),
        )
        group_columns = [name for name in (*GROUP_COLUMNS, "room") if name in items]
        class_columns = columns.reindex(columns=classes, fill_value=0.0).add_prefix("p_")
        return pd.concat([table, items[["start", "end", *group_columns]], class_columns], axis=1)

    def predict_recordings(self, paths: Iterable[str]) -> tuple[pd.DataFrame, pd.DataFrame | None]:
        """Run the runtime on the recordings `paths`, and return the segments and window scores."""
        segments, score_tables, recordings = {}, {}, self.dataset.recordings
        for path in track_progress([path for path in paths if path in recordings], "Predicting"):
            steps = score_recording(self.bundle, recordings[path])
            segments[path] = segment_steps(self.bundle, steps)
            score_tables[path] = build_score_table(self.bundle, steps)
        return build_segment_table(segments), concatenate_score_tables(score_tables)

    def get_window(self, item_index: int) -> Windows:
        """Return the middle window of the item at `item_index`."""
        if (table := self.dataset.feature_table) is not None:
            return table.get_windows([self.dataset.items["path"][item_index]])
        recording, plan = self._plans[item_index]
        return extract_windows(recording, plan[len(plan) // 2 :][:1], self.bundle.manifest.window)

    def iterate_windows(self) -> Iterator[tuple[np.ndarray, Windows]]:
        """Yield every window in batches, with the (windows,) index of each one's item."""
        if (table := self.dataset.feature_table) is not None:
            yield self.dataset.items.index.to_numpy(), table.get_windows(self.dataset.items["path"])
            return
        for item_index, (recording, plan) in enumerate(self._plans):
            for start in range(0, len(plan), INFERENCE_BATCH_SIZE):
                batch = plan[start : start + INFERENCE_BATCH_SIZE]
                windows = extract_windows(recording, batch, self.bundle.manifest.window)
                yield np.full(len(batch), item_index), windows

    @cached_property
    def _plans(self) -> list[tuple[Recording, WindowPlan]]:
        plans = []
        for item in self.dataset.items.itertuples():
            recording = self.dataset.recordings.get(item.path, Recording(0.0))
            start, end = clamp_span(item.start, item.end, recording.seconds)
            marked = keep_marked_person(recording, start, end, getattr(item, "boxes", ""))
            plans.append((recording, plan_windows(marked, start, end, self.bundle.manifest.window)))
        return plans

    def _score_items(self) -> ClassScores:
        if (table := self.dataset.feature_table) is not None:
            return self.bundle.predict(table.get_windows(self.dataset.items["path"]))
        recordings, plans = zip(*self._plans, strict=True)
        return score_clips(self.bundle, recordings, plans)
