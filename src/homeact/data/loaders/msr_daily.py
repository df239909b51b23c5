"""MSR DailyActivity3D: 16 activities in a living room. Even subjects are the test set."""

from pathlib import Path

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.data.loaders.kinect import convert_kinect_sdk_keypoints
from homeact.data.loaders.public_datasets import find_dataset_files, load_file_dataset
from homeact.structures.recording import Recording

CREDIT = "MSR DailyActivity3D, Wang et al. 2012"
ACTIONS = {
    f"a{number:02}": action
    for number, action in enumerate(
        ("drink", "eat", "read_book", "call_cellphone", "write_on_paper", "use_laptop",
         "use_vacuum_cleaner", "cheer_up", "sit_still", "toss_paper", "play_game",
         "lie_down_on_sofa", "walk", "play_guitar", "stand_up", "sit_down"),
        start=1,
    )
}  # fmt: skip
FILE_PATTERNS = ("a??_s[0-9][0-9]_e??_skeleton_proj.txt", "a??_s[0-9][0-9]_e??_skeleton.txt")
JOINT_COUNT = 20


def load_msr_daily(root: str | Path) -> Dataset:
    """Load the dataset that is unpacked in the directory `root`, with one item per file."""
    directory = Path(root).expanduser()
    rows = []
    for file in find_dataset_files(directory, "MSR DailyActivity3D", *FILE_PATTERNS):
        action, person, *_ = file.stem.split("_")
        split = "train" if int(person[1:]) % 2 else "test"
        rows.append(
            (file.relative_to(directory).as_posix(), ACTIONS.get(action, action), person, split)
        )
    items = pd.DataFrame(rows, columns=["path", "label", "person", "split"])
    return load_file_dataset("msr_daily", directory, items, _read_recording, CREDIT)


def _read_recording(path: Path) -> Recording:
    read_keypoints = _read_joint_rows if path.stem.endswith("_proj") else _read_frame_blocks
    return convert_kinect_sdk_keypoints(read_keypoints(path))


def _read_frame_blocks(path: Path) -> np.ndarray:
    """Read the first skeleton of each frame in the authors' format, as (frames, 20, 3) meters.

    The frame count and the joint count are followed by each frame's row count and its rows of
    four values. A joint has one row of world coordinates, then one of screen coordinates.
    """
    values = np.array(path.read_text("utf-8-sig").split(), float)
    if values[1] != JOINT_COUNT:
        raise ValueError(f"it declares {values[1]:g} joints instead of {JOINT_COUNT}")
    frames: list[np.ndarray] = []
    offset = 2
    for _ in range(int(values[0])):
        row_count = int(values[offset]) if offset < len(values) else -1
        rows = values[offset + 1 : offset + 1 + 4 * row_count]
        if row_count % (2 * JOINT_COUNT) or len(rows) != 4 * row_count:
            raise ValueError(f"frame {len(frames) + 1} is truncated")
        joints = rows.reshape(-1, 8)[:JOINT_COUNT, :3]
        frames.append(joints if row_count else np.full((JOINT_COUNT, 3), np.nan))
        offset += 1 + len(rows)
    return np.stack(frames)


def _read_joint_rows(path: Path) -> np.ndarray:
    """Read rows of `frame joint x y z`, with indices from 1 and coordinates in meters."""
    rows = np.loadtxt(path, ndmin=2)
    frame_indices, joint_indices = rows[:, :2].astype(int).T - 1
    if frame_indices.max() > len(rows):
        raise ValueError("the largest frame number exceeds the row count")
    keypoints = np.full((frame_indices.max() + 1, JOINT_COUNT, 3), np.nan)
    keypoints[frame_indices, joint_indices] = rows[:, 2:]
    return keypoints
