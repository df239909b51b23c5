"""The output tables of `predict`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.runtime.segmenter import SEGMENT_KEYS, UNKNOWN, Segment, serialize_segment

DECIMALS = {"start": 3, "end": 3, "seconds": 3, "confidence": 4}


@dataclass(frozen=True)
class PredictionResults:
    """The predictions for all files of a source.

    Attributes:
        segments: The columns path, person, start, end, action, area and confidence.
        clips: The columns path, predicted and confidence.
        durations: The duration in seconds of each readable file, by output name.
        window_scores: The columns path, person, time and `p_CLASS`, if they were requested.
    """

    segments: pd.DataFrame
    clips: pd.DataFrame
    durations: dict[str, float]
    window_scores: pd.DataFrame | None = None


def build_segment_table(segments: Mapping[str, Iterable[Segment]]) -> pd.DataFrame:
    """Return the table of segments.csv for `segments`, which are keyed by output name."""
    rows = [
        {"path": name, **serialize_segment(segment)}
        for name, source_segments in segments.items()
        for segment in sorted(source_segments, key=lambda segment: (segment.start, segment.person))
    ]
    return pd.DataFrame(rows, columns=["path", *SEGMENT_KEYS]).round(DECIMALS)


def concatenate_score_tables(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame | None:
    """Join the window score `tables`, whose keys become the `path` column. None if it is empty."""
    return pd.concat(tables, names=["path", None]).reset_index("path") if tables else None


def build_clip_table(
    names: Sequence[str], classes: Sequence[str], probabilities: np.ndarray
) -> pd.DataFrame:
    """Return the table of clips.csv.

    Args:
        names: The output name of each file.
        classes: The class names.
        probabilities: (files, classes) probabilities. A NaN row produces a blank prediction.
    """
    confidence = probabilities.max(axis=1).astype(float)
    predicted = pd.Series(np.array(classes)[probabilities.argmax(axis=1)]).mask(
        np.isnan(confidence)
    )
    table = pd.DataFrame({"path": names, "predicted": predicted, "confidence": confidence})
    return table.round(DECIMALS)


def build_span_table(
    segments: pd.DataFrame, files: Mapping[str, Path], output_directory: Path
) -> pd.DataFrame:
    """Convert segments of known actions to a table of labeled spans that `train` reads.

    An image gets one label, that of its first person.

    Args:
        segments: The table of segments.csv.
        files: The source's files, by output name.
        output_directory: The directory that the table's paths are relative to.
    """
    segments = segments[(segments["end"] > 0) | ~segments["path"].duplicated()]
    known_segments = segments[segments["path"].isin(list(files)) & (segments["action"] != UNKNOWN)]
    base_directory = output_directory.resolve()
    paths = [
        Path(os.path.relpath(files[name].resolve(), base_directory))
        for name in known_segments["path"]
    ]
    spans = known_segments.assign(
        path=[path.as_posix() for path in paths], label=known_segments["action"]
    )
    return spans[["path", "start", "end", "label", "confidence"]]
