"""The clip index: the label table clips.csv in the directory that `record` writes to."""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from filelock import FileLock

from homeact.data.labels.annotations import find_video_label_files
from homeact.data.labels.sources import label_by_subdirectory
from homeact.errors import HomeactError
from homeact.io.discovery import find_media
from homeact.io.table.append import read_text_table
from homeact.io.table.reader import read_table
from homeact.io.table.writer import write_csv

TABLE_FILENAME = "clips.csv"


def lock_table(root: Path) -> FileLock:
    """Return the lock that serializes concurrent `record` processes in the directory `root`."""
    return FileLock(root / f".{TABLE_FILENAME}.lock")


def read_clip_table(root: Path) -> pd.DataFrame:
    """Read the clip index, or derive it from the label subdirectories if there is none.

    Args:
        root: The dataset directory, which need not exist.

    Returns:
        One row per existing clip, with at least `path` and `label`.

    Raises:
        HomeactError: `root` is a file, has another label file, or has a predefined split.
    """
    table, table_path = pd.DataFrame(columns=["path", "label"]), root / TABLE_FILENAME
    if not root.exists():
        return table
    if not root.is_dir():
        raise HomeactError(f"data.root={root} is a file. Set it to the directory to record into.")
    text_table = read_text_table(table_path) if table_path.exists() else None
    if text_table and not text_table.has_rows:
        table = pd.DataFrame(columns=text_table.columns)
    elif label_files := [file for file in find_video_label_files(root) if file != table_path]:
        raise HomeactError(
            f"{root} is labeled by {label_files[0].name}. Record into another directory."
        )
    elif text_table:
        table = read_table(table_path)
    elif clips := [file for file in find_media(root) if file.parent != root]:
        table = label_by_subdirectory(root, clips).drop(columns=["start", "end"])
        table.insert(0, "path", [file.relative_to(root).as_posix() for file in table.pop("file")])
    if {"fold", "split"} & set(table):
        raise HomeactError(f"{root} has a predefined split. Record into another directory.")
    return table


def has_source_column(root: Path) -> bool:
    """Return whether the clip index in `root` has a `source` column. A new index gets one."""
    table_path = root / TABLE_FILENAME
    return not table_path.exists() or "source" in read_text_table(table_path).columns


def check_row(root: Path, row: Mapping[str, str]) -> None:
    """Raise HomeactError unless a row can be appended to the clip index and read back.

    Args:
        root: The dataset directory.
        row: Cell values by column name.
    """
    if not (path := root / TABLE_FILENAME).exists():
        return
    if not os.access(path, os.W_OK):
        raise HomeactError(f"Cannot append to {path}: it is read-only. Grant write permission.")
    read_text_table(path).encode_row(row)
    expected_paths = [*read_clip_table(root)["path"], row["path"]]
    with TemporaryDirectory() as directory:
        (copy_path := Path(directory, TABLE_FILENAME)).write_bytes(path.read_bytes())
        read_text_table(copy_path).append_row(row)
        try:
            paths = list(read_table(copy_path).get("path", []))
        except HomeactError:
            paths = []
    if paths[:-1] != expected_paths[:-1] or len(paths) != len(expected_paths):
        raise HomeactError(
            f"A row appended to {path} would be parsed incorrectly. Save it as 'CSV UTF-8', or "
            "choose another data.root."
        )


def append_clip(root: Path, row: Mapping[str, str]) -> None:
    """Append a row to the clip index, creating the index if necessary.

    Args:
        root: The dataset directory. The caller holds `lock_table(root)`.
        row: Cell values by column name.
    """
    if (table_path := root / TABLE_FILENAME).exists():
        read_text_table(table_path).append_row(row)
    else:
        table = read_clip_table(root)
        write_csv(table_path, pd.concat([table[table["path"] != row["path"]], pd.DataFrame([row])]))
