"""AVA: headerless rows of video, second, normalized box, action ID and person ID."""

import numpy as np
import pandas as pd

from homeact.data.labels.lists.class_names import read_ava_classes
from homeact.data.labels.lists.label_list import LabelList
from homeact.errors import HomeactError
from homeact.io.annotations.box_tracks import encode_boxes
from homeact.io.table.parsing import parse_matrix
from homeact.io.video.reader import read_duration, read_frame_at

COLUMNS = ("path", "time", "left", "top", "right", "bottom", "label", "track")
KEYFRAME_STEP_SECONDS = 1.0
TRIM_OFFSET_SECONDS = 900.0
"""AVA labels minutes 15 to 30, and its usual preparation cuts the videos to that range."""


def is_ava_table(head: pd.DataFrame) -> bool:
    """Return whether `head`, the first rows of a table, has AVA's columns."""
    has_extra_values = head.iloc[:, len(COLUMNS) :].notna().any(axis=None)
    if f"column_{len(COLUMNS)}" not in head or has_extra_values:
        return False
    cells = head.astype(str).replace(",", ".", regex=True)
    is_fraction = cells.iloc[:, 2:6].apply(pd.to_numeric, errors="coerce").abs() <= 1
    return bool(is_fraction.all(axis=1).mean() > 0.5)


def read_ava(label_list: LabelList) -> pd.DataFrame:
    """Return a span with `boxes` for each run of one person's action in `label_list`."""
    column_mapping = {name: f"column_{index + 1}" for index, name in enumerate(COLUMNS)}
    table = label_list.select_existing_videos(label_list.read_columns(**column_mapping))
    row_errors, class_names = label_list.row_errors, read_ava_classes(label_list.path.parent)
    # A row with only a video and a time marks a keyframe without people.
    table = table[table[list(COLUMNS[2:6])].notna().any(axis=1)]
    table[list(COLUMNS[1:6])] = values = parse_matrix(table, COLUMNS[1:6], row_errors)
    row_errors.add(table.index[np.isnan(values).any(axis=1)], "its time or box is incomplete")
    table = row_errors.drop_invalid_rows(table).sort_values("time", kind="stable")
    spans = {}
    for _, rows in table.groupby("path", sort=False):
        file = rows["file"].iloc[0]
        try:
            duration, (height, width) = read_duration(file), read_frame_at(file, 0).shape[:2]
        except HomeactError as error:
            row_errors.add(rows.index[:1], f"its video is unreadable. {error}")
            continue
        is_trimmed = rows["time"].min() >= max(duration, TRIM_OFFSET_SECONDS)
        keyframes = rows[list(COLUMNS[1:6])].to_numpy(float) * [1, width, height, width, height]
        keyframes[:, 0] -= TRIM_OFFSET_SECONDS * is_trimmed
        for indices in rows.groupby(["track", "label"], dropna=False).indices.values():
            gaps = np.flatnonzero(np.diff(keyframes[indices, 0]) > KEYFRAME_STEP_SECONDS)
            label = rows["label"].iloc[indices[0]]
            for run in np.split(indices, gaps + 1):
                spans[rows.index[run[0]]] = (
                    rows["path"].iloc[0],
                    file,
                    class_names.get(label, label),
                    max(keyframes[run[0], 0] - KEYFRAME_STEP_SECONDS / 2, 0),
                    keyframes[run[-1], 0] + KEYFRAME_STEP_SECONDS / 2,
                    encode_boxes(keyframes[run]),
                )
    columns = ["path", "file", "label", "start", "end", "boxes"]
    return pd.DataFrame(list(spans.values()), list(spans), columns).sort_index()
