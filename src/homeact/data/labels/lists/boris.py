"""BORIS's aggregated events. An observation's clock runs through all of its media files."""

import numpy as np
import pandas as pd

from homeact.data.labels.lists.label_list import LabelList, read_duration_or_nan
from homeact.errors import HomeactError
from homeact.io.table.number_formats import parse_number
from homeact.io.table.parsing import parse_seconds
from homeact.io.table.reader import read_head

MEDIA_COLUMNS = ("media_file", "media_file_name", "media_file_path")
DURATION_TOLERANCE_SECONDS = 1.0


def read_boris(label_list: LabelList) -> pd.DataFrame:
    """Return the state events of `label_list` as spans on the clock of each media file."""
    header = read_head(label_list.path).columns
    table = label_list.read_columns(
        path=next(name for name in MEDIA_COLUMNS if name in header),
        label="behavior",
        start="start_s",
        end="stop_s",
        playlist="source",
    )
    start, end, offset = (
        parse_seconds(table, name, label_list.row_errors)
        for name in ("start", "end", "time_offset_s")
    )
    if start is None or end is None:
        raise HomeactError(
            f"{label_list.path} has no Start (s) and Stop (s) columns. In BORIS, export the "
            "observations as aggregated events."
        )
    shift = 0.0 if offset is None else offset.fillna(0)
    table = table.assign(start=start - shift, end=end - shift)
    label_list.row_errors.add(table.index[start.isna() | end.isna()], "it has no start or no stop")
    label_list.row_errors.add_cells(end[end < start], "is before the start")
    table = label_list.row_errors.drop_invalid_rows(table)
    if "person" in table:
        table = table.assign(person=table["person"].replace("No focal subject", ""))
    key = "observation_id" if "observation_id" in table else "path"
    parts = [table[:0]]
    for observation, events in table.groupby(key, sort=False, dropna=False):
        names, durations = _get_playlist(label_list, events)
        if len(names) > 1 and "source" not in events:
            events = events.assign(source=str(observation))
        for name, duration, first in zip(
            names, durations, np.cumsum([0, *durations]), strict=False
        ):
            times = (events[["start", "end"]] - first).round(6).clip(0, duration)
            part = events.assign(path=name, start=times["start"], end=times["end"])
            parts.append(part[part["end"] > part["start"]])
    label_list.skip_rows(table, table["start"] == table["end"], "point events")
    return label_list.select_existing_videos(pd.concat(parts))


def _get_playlist(label_list: LabelList, events: pd.DataFrame) -> tuple[list[str], list[float]]:
    """Return the first player's media files and their durations, or nothing if unknown."""
    first_event = events.iloc[0]
    if str(first_event.get("playlist")).startswith("player #") and "media_duration_s" in events:
        names = first_event["playlist"].split("|")[0].partition(":")[2].strip().split(";")
        cells = str(first_event["media_duration_s"]).split("|")[0].split(";")
        durations = [parse_number(cell) or np.nan for cell in cells]
        is_complete = len(names) == len(durations)
    else:  # BORIS 7 names only the file of each event, and the total length.
        names = events.sort_values("start")["path"].unique().tolist()
        durations = [read_duration_or_nan(label_list.find_video(name)) for name in names]
        total_seconds = parse_number(str(first_event.get("total_length"))) or np.nan
        is_complete = not abs(total_seconds - sum(durations)) > DURATION_TOLERANCE_SECONDS
    if is_complete and not np.isnan(durations[:-1]).any():
        return names, [*durations[:-1], np.inf]
    reason = (
        "its observation's times run through media files whose durations are unknown. Export it "
        "with BORIS 8 or later"
    )
    label_list.row_errors.add(events.index, reason)
    return [], []
