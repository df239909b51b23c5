"""Kinetics: `label,youtube_id,time_start,time_end`, in seconds of the untrimmed video."""

import numpy as np
import pandas as pd

from homeact.data.labels.lists.label_list import LabelList, read_duration_or_nan
from homeact.io.table.parsing import map_unique, parse_numbers

TRIM_TOLERANCE_SECONDS = 1.0


def read_kinetics(label_list: LabelList) -> pd.DataFrame:
    """Return one span per row of `label_list`. A video that is already trimmed is used whole."""
    table = label_list.read_columns(path="youtube_id")
    start, end = (
        parse_numbers(table[name], label_list.row_errors) for name in ("time_start", "time_end")
    )
    label_list.row_errors.add(table.index[start.isna() | end.isna()], "it has no start or no end")
    clip_names = pd.Series(
        map("{}_{:06.0f}_{:06.0f}".format, table["path"], start, end), table.index, object
    )
    is_clip = map_unique(clip_names, label_list.find_video).notna()
    spans = label_list.select_existing_videos(
        table.assign(path=table["path"].mask(is_clip, clip_names), start=start, end=end)
    )
    is_trimmed = is_clip.loc[spans.index]
    durations = map_unique(spans["file"].mask(is_trimmed, ""), read_duration_or_nan).astype(float)
    is_trimmed |= durations <= spans["end"] - spans["start"] + TRIM_TOLERANCE_SECONDS
    spans.loc[is_trimmed, ["start", "end"]] = np.nan
    return spans
