"""NTU RGB+D 60 and 120, with the cross-subject test."""

from pathlib import Path

import pandas as pd

from homeact.data.dataset import Dataset
from homeact.data.loaders.public_datasets import find_dataset_files, load_file_dataset
from homeact.io.time_series.to_recording import read_recordings
from homeact.structures.recording import Recording

CREDIT = "NTU RGB+D, Shahroudy et al. 2016 and Liu et al. 2019"
TRAINING_SUBJECTS = frozenset({
    1, 2, 4, 5, 8, 9, 13, 14, 15, 16, 17, 18, 19, 25, 27, 28, 31, 34, 35, 38, 45, 46, 47, 49, 50,
    52, 53, 54, 55, 56, 57, 58, 59, 70, 74, 78, 80, 81, 82, 83, 84, 85, 86, 89, 91, 92, 93, 94, 95,
    97, 98, 100, 103,
})  # fmt: skip
FILE_PATTERN = "S???C???P[0-9][0-9][0-9]R???A???.skeleton"


def load_ntu(root: str | Path) -> Dataset:
    """Load the `.skeleton` files below the directory `root`, labeled by action code, as `A001`."""
    directory = Path(root).expanduser()
    rows = []
    for file in find_dataset_files(directory, "NTU RGB+D", FILE_PATTERN):
        person, action = file.stem[8:12], file.stem[16:]
        split = "train" if int(person[1:]) in TRAINING_SUBJECTS else "test"
        rows.append((file.relative_to(directory).as_posix(), action, person, split))
    items = pd.DataFrame(rows, columns=["path", "label", "person", "split"])
    return load_file_dataset("ntu", directory, items, _read_recording, CREDIT)


def _read_recording(path: Path) -> Recording:
    return read_recordings(path)[path.as_posix()]
