"""Canonical column names and their synonyms."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

GROUP_COLUMNS = ("home", "person", "source")
TEXT_COLUMNS = ("path", "label", *GROUP_COLUMNS, "fold", "split")

_UNIT_SUFFIXES = {
    "": ("", "_s", "_sec", "_secs", "_seconds", "_mm_ss", "_hh_mm_ss", "_utc"),
    "_ms": ("_ms", "_msec", "_millis", "_milliseconds"),
    "_us": ("_us", "_usec", "_micros", "_microseconds"),
    "_ns": ("_ns", "_nsec", "_nanos", "_nanoseconds"),
}
_TIME_SYNONYMS = {
    "start": ("start", "start_time", "starttime", "begin", "begin_time", "onset"),
    "end": ("end", "end_time", "endtime", "stop", "stop_time", "offset"),
    "time": ("time", "timestamp", "time_stamp", "timestamps", "seconds", "datetime", "date_time",
             "seconds_elapsed", "elapsed_seconds", "elapsed", "elapsed_time", "time_elapsed",
             "relative_time", "sample_time", "unix_time", "unix_timestamp", "epoch_time", "stamp",
             "ts", "t"),
}  # fmt: skip
_UNIT_ONLY_NAMES = {"time_ms": ("millis", "milliseconds"), "time_us": ("micros", "microseconds")}
_GROUP_SYNONYMS = {
    "person": ("person", "subject", "participant", "user", "actor", "performer", "volunteer",
               "patient", "resident"),
    "home": ("home", "house", "household", "apartment", "residence"),
    "source": ("session", "trial", "take", "recording"),
}  # fmt: skip
_ID_SUFFIXES = ("", "_id", "id", "_name", "_no", "_number", "_code")
SYNONYMS = {
    "path": ("file", "filename", "file_name", "filepath", "file_path", "video", "video_path",
             "video_name", "clip", "image", "image_path", "image_name"),
    "label": ("action", "activity", "class", "class_name", "labels", "activity_id", "target"),
    "frame": ("frame_id", "frame_index", "frame_idx", "frame_number", "frame_num"),
    "track": ("track_id",),
} | {
    name: tuple(
        alias + suffix for alias in aliases for suffix in _ID_SUFFIXES if alias + suffix != name
    )
    for name, aliases in _GROUP_SYNONYMS.items()
} | {
    name + unit: tuple(alias + suffix for alias in aliases for suffix in suffixes)
    + _UNIT_ONLY_NAMES.get(name + unit, ())
    for name, aliases in _TIME_SYNONYMS.items()
    for unit, suffixes in _UNIT_SUFFIXES.items()
}  # fmt: skip
KNOWN_COLUMN_NAMES = {
    *TEXT_COLUMNS,
    *SYNONYMS,
    *(alias for aliases in SYNONYMS.values() for alias in aliases),
}
_TIME_COLUMNS = {
    alias
    for name in ("frame", *(f"time{unit}" for unit in _UNIT_SUFFIXES))
    for alias in SYNONYMS[name]
} | {"frame", "date"}
_TIME_NAME_PATTERN = re.compile(r"(^|_)(timestamp|datetime|elapsed|epoch)(_|$)")


def normalize_column_name(header: str) -> str:
    """Convert the cell `header` to snake case: `Start Time (s)` becomes `start_time_s`."""
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


def is_time_column(name: str) -> bool:
    """Return whether the normalized `name` denotes a time, a date or a frame number."""
    return name.partition(".")[0] in _TIME_COLUMNS or bool(_TIME_NAME_PATTERN.search(name))


def canonicalize_column_names(
    header: Sequence[str], verbatim_names: Collection[str] = ()
) -> list[str]:
    """Normalize a header, and replace a synonym by its canonical name if that is absent.

    Args:
        header: The header's cells.
        verbatim_names: Normalized names that are never replaced by a canonical name.

    Returns:
        Unique names. A blank cell becomes `unnamed_INDEX`, and repeats become `NAME.2`, `NAME.3`.
    """
    names = [normalize_column_name(cell) or f"unnamed_{index}" for index, cell in enumerate(header)]
    for name, synonyms in SYNONYMS.items():
        # Only a table of files has spans. Elsewhere `onset` and `offset` are ordinary channels.
        if name.startswith(("start", "end")) and "path" not in names:
            continue
        has_start = any(f"start{unit}" in names for unit in _UNIT_SUFFIXES)
        matches = [
            alias
            for alias in synonyms
            if alias in names
            and alias not in verbatim_names
            and (has_start or "offset" not in alias)
        ]
        if matches and name not in names:
            names[names.index(matches[0])] = name
    name_counts: Counter[str] = Counter()
    for index, name in enumerate(names):
        name_counts[name] += 1
        if name_counts[name] > 1:
            names[index] = f"{name}.{name_counts[name]}"
    return names
