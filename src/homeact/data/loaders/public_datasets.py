"""File discovery and error handling shared by the loaders of public datasets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.data.dataset import DataIssue, Dataset, IssueKind
from homeact.errors import HomeactError
from homeact.structures.recording import Recording


def find_dataset_files(root: Path, title: str, *patterns: str) -> list[Path]:
    """Return the sorted files below `root` that match the first glob in `patterns` with a match.

    Raises:
        HomeactError: If there are none. The message names the dataset by `title`.
    """
    if not root.is_dir():
        raise HomeactError(f"{root} is not a directory. Unpack {title} and set data.root to it.")
    for pattern in patterns:
        if files := sorted(root.rglob(pattern)):
            return files
    raise HomeactError(f"{root} does not contain {title}: no file matches {' or '.join(patterns)}.")


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Re-raise an I/O or parsing error of the block as a HomeactError that names `path`."""
    try:
        yield
    except (OSError, ValueError, KeyError, IndexError, TypeError) as error:
        raise HomeactError(f"Cannot read {path}: {error}") from error


def load_file_dataset(
    name: str,
    root: Path,
    items: pd.DataFrame,
    read_recording: Callable[[Path], Recording],
    credit: str,
) -> Dataset:
    """Load a dataset with one file per item. An unreadable file becomes a DataIssue.

    Args:
        name: The dataset's name.
        root: The directory that the paths are relative to.
        items: A table with `path`, `label` and any group columns.
        read_recording: Reads one file.
        credit: The dataset's authors.
    """
    recordings, issues = {}, []
    for path in items["path"]:
        try:
            with translate_read_errors(root / path):
                recordings[path] = read_recording(root / path)
        except HomeactError as error:
            issues.append(DataIssue(path, str(error), IssueKind.UNREADABLE))
    items = items.assign(start=np.nan, end=np.nan)
    return Dataset(name, items, recordings, problems=tuple(issues), credit=credit)
