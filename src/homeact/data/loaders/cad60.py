"""CAD-60: 12 activities of four people, split into windows. Each person is one fold."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.data.loaders.kinect import build_kinect_recording
from homeact.data.loaders.public_datasets import (
    find_dataset_files,
    load_file_dataset,
    translate_read_errors,
)
from homeact.errors import HomeactError
from homeact.io.table.columns import normalize_column_name
from homeact.structures.recording import Recording
from homeact.structures.skeleton import load_skeleton

CREDIT = "CAD-60, Sung et al. 2011"
LABELS_BY_ROOM = {
    "bathroom": ("brushing_teeth", "rinsing_mouth_with_water", "wearing_contact_lenses"),
    "bedroom": ("talking_on_the_phone", "drinking_water", "opening_pill_container"),
    "kitchen": ("cooking_chopping", "cooking_stirring", "drinking_water", "opening_pill_container"),
    "living_room": (
        "talking_on_the_phone", "drinking_water", "talking_on_couch", "relaxing_on_couch",
    ),
    "office": (
        "talking_on_the_phone", "drinking_water", "working_on_computer", "writing_on_whiteboard",
    ),
}  # fmt: skip

# After the frame number, 11 joints have 10 values of orientation before their x, y, z and
# confidence, and the hands and feet have only those four.
_JOINT_OFFSETS = [11 + 14 * joint for joint in range(11)] + [155 + 4 * limb for limb in range(4)]
_COLUMN_INDICES = [start + offset for start in _JOINT_OFFSETS for offset in range(4)]


def load_cad60(root: str | Path, seconds: float = 4.0, by_room: bool = False) -> Dataset:
    """Load CAD-60 with consecutive windows as items.

    Args:
        root: The directory of the unpacked dataset.
        seconds: The window length.
        by_room: Whether to add a `room` column, repeating each item for every room of its label.
    """
    if seconds <= 0:
        raise HomeactError(f"data.seconds must be above 0, not {seconds}.")
    directory = Path(root).expanduser()
    rooms = pd.DataFrame(
        [(room, label) for room, labels in LABELS_BY_ROOM.items() for label in labels],
        columns=["room", "label"],
    )
    files = _read_label_files(directory)
    files = files[files["label"].isin(rooms["label"])]
    dataset = load_file_dataset("cad60", directory, files, _read_recording, CREDIT)
    windows = [
        (path, start, min(start + seconds, recording.seconds))
        for path, recording in dataset.recordings.items()
        for start in np.arange(max(recording.seconds // seconds, 1)) * seconds
    ]
    items = dataset.items.drop(columns=["start", "end"]).merge(
        pd.DataFrame(windows, columns=["path", "start", "end"]), how="left"
    )
    return replace(dataset, items=items.merge(rooms) if by_room else items)


def _read_label_files(directory: Path) -> pd.DataFrame:
    rows = []
    for label_file in find_dataset_files(directory, "CAD-60", "activityLabel.txt"):
        with translate_read_errors(label_file):
            entries = [line.split(",") for line in label_file.read_text("utf-8").splitlines()]
        person = label_file.resolve().parent.name
        for name, label, *_ in (entry for entry in entries if len(entry) > 1):
            path = (label_file.parent / f"{name}.txt").relative_to(directory).as_posix()
            rows.append((path, normalize_column_name(label), person, person))
    return pd.DataFrame(rows, columns=["path", "label", "person", "fold"])


def _read_recording(path: Path) -> Recording:
    values = np.loadtxt(path, delimiter=",", usecols=_COLUMN_INDICES, comments="END", ndmin=2)
    # The files name each limb after its side of the image, which is the person's opposite side.
    joints = values.reshape(-1, 15, 4)[:, load_skeleton("openni15").flip_indices]
    return build_kinect_recording(
        "openni15", joints[..., :3] * [0.001, -0.001, 0.001], joints[..., 3]
    )
