"""Labels and the scoring rule for untrimmed Charades videos (Sigurdsson et al. 2016).

Charades allows evaluation but no redistribution. The directory, from an argument or from
`HOMEACT_CHARADES`, holds `ID.mp4` files and the official `Charades_v1_{train,test}.csv`.

Time is scored per action, in steps of 0.5 s. A named step is correct within 1 s of a label of the
action, ignored within 1 s of only a related label, and wrong otherwise. Recall counts the named
steps inside labels.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.errors import HomeactError
from homeact.runtime.segmenter import Segment

DIRECTORY_VARIABLE = "HOMEACT_CHARADES"
STEP_SECONDS = 0.5
TOLERANCE_SECONDS = 1.0

CLASS_IDS: dict[str, tuple[Sequence[int], Sequence[int]]] = {
    "reading": ([32], [*range(25, 32), 115, 116, 117, 145]),
    "using_laptop": ([51, 52], [14, *range(46, 51)]),
    "using_phone": ([16, 19], [15, 17, 18, 87]),
    "drinking": ([106], [*range(107, 112), 129]),
    "eating": ([65, 156], [*range(61, 70), 129]),
    "cooking": ([147], [66, *range(118, 122)]),
    "watching_tv": ([131, 132], []),
    "sitting_on_sofa": ([123], [59, 135]),
    "cleaning": (
        [12, 13, 38, 91, 95, 102, 127],
        [4, 37, 75, 82, *range(98, 102), 114, 136, 137, 138],
    ),
    "lying_on_bed": ([134], [122, 133, 135, 146]),
    "lying_on_sofa": ([122], [134]),
    "working_out": ([], [150]),
    "playing_console": ([], [132]),
}
"""The Charades class ids that are labels of each action, and those that are related to it."""

ACTIONS = tuple(CLASS_IDS)
PAPER_ACTIONS = tuple(
    action
    for action in ACTIONS
    if action not in ("using_phone", "eating", "cooking", "watching_tv", "cleaning")
)


@dataclass(frozen=True)
class Video:
    """A video and its official labels.

    Attributes:
        path: The video file.
        subject: The id of the person who recorded it.
        seconds: Its duration.
        labels: The class id, start and end in seconds of each label.
    """

    path: Path
    subject: str
    seconds: float
    labels: tuple[tuple[int, float, float], ...]


def load_videos(directory: str | Path | None = None) -> list[Video]:
    """Return the labeled videos in `directory`, or in `HOMEACT_CHARADES`, sorted by id."""
    if not (directory := directory or os.environ.get(DIRECTORY_VARIABLE)):
        raise HomeactError(f"Pass the Charades directory, or set {DIRECTORY_VARIABLE}.")
    paths = {path.stem: path for path in Path(directory).glob("*.mp4")}
    label_paths = list(Path(directory).glob("Charades_v1_t*.csv"))
    if not paths or not label_paths:
        raise HomeactError(f"{directory} needs ID.mp4 files and Charades_v1_train.csv.")
    table = pd.concat(pd.read_csv(path, keep_default_na=False) for path in label_paths)
    return [
        Video(paths[row.id], row.subject, float(row.length), _parse_labels(row.actions))
        for row in table[table["id"].isin(paths)].sort_values("id").itertuples()
    ]


def get_spans(video: Video, action: str, related: bool = False) -> list[tuple[float, float]]:
    """Return the (start, end) seconds of `action` in `video`, or of its `related` labels."""
    class_ids = CLASS_IDS[action][related]
    return [
        (start, min(end, video.seconds))
        for class_id, start, end in video.labels
        if class_id in class_ids and start < min(end, video.seconds)
    ]


def score_segments(
    segments: Mapping[Path, Sequence[Segment]],
    videos: Iterable[Video],
    actions: Sequence[str] = ACTIONS,
) -> pd.DataFrame:
    """Score predicted segments. The segments of all people in a video are merged.

    Args:
        segments: The segments of each of `videos`, by path.
        videos: The videos to score.
        actions: The actions to score, from `ACTIONS`.

    Returns:
        A row per action and the row `all`. The columns `correct`, `wrong`, `ignored`, `labeled`
        and `found` are in seconds. `precision`, `recall` and `f1` are NaN where undefined.
    """
    step_counts = np.zeros((len(actions), 5))
    for video in videos:
        times = np.arange(STEP_SECONDS / 2, video.seconds, STEP_SECONDS)
        for index, action in enumerate(actions):
            named_spans = [(s.start, s.end) for s in segments[video.path] if s.action == action]
            spans, related_spans = get_spans(video, action), get_spans(video, action, related=True)
            is_named, is_labeled = _mask_spans(times, named_spans), _mask_spans(times, spans)
            is_near_label = _mask_spans(times, spans, TOLERANCE_SECONDS)
            is_related = _mask_spans(times, related_spans, TOLERANCE_SECONDS) & ~is_near_label
            masks = [
                is_named & is_near_label,
                is_named & ~is_near_label & ~is_related,
                is_named & is_related,
                is_labeled,
                is_named & is_labeled,
            ]
            step_counts[index] += np.sum(masks, axis=1)
    columns = ["correct", "wrong", "ignored", "labeled", "found"]
    table = pd.DataFrame(step_counts * STEP_SECONDS, list(actions), columns)
    table.loc["all"] = table.sum()
    precision = table["correct"] / (table["correct"] + table["wrong"])
    recall = table["found"] / table["labeled"]
    f1 = (2 * precision * recall / (precision + recall)).mask(recall == 0, 0.0)
    return table.assign(precision=precision, recall=recall, f1=f1)


def _parse_labels(text: str) -> tuple[tuple[int, float, float], ...]:
    """Parse the `actions` cell, such as `c092 11.90 21.20;c147 0.00 12.60`."""
    fields = (entry.split() for entry in text.split(";") if entry)
    return tuple((int(name[1:]), float(start), float(end)) for name, start, end in fields)


def _mask_spans(
    times: np.ndarray, spans: Sequence[tuple[float, float]], margin_seconds: float = 0.0
) -> np.ndarray:
    starts, ends = np.reshape(spans, (-1, 2)).T[:, :, None]
    return ((starts - margin_seconds <= times) & (times < ends + margin_seconds)).any(axis=0)
