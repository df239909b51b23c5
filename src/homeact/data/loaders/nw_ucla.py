"""Northwestern-UCLA: 10 actions recorded by three Kinects. The third view is the test set."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset
from homeact.data.loaders.kinect import convert_kinect_sdk_keypoints
from homeact.data.loaders.public_datasets import find_dataset_files, load_file_dataset
from homeact.structures.recording import Recording

CREDIT = "Northwestern-UCLA Multiview Action 3D, Wang et al. 2014"
ACTIONS = {
    "a01": "pick_up_with_one_hand",
    "a02": "pick_up_with_two_hands",
    "a03": "drop_trash",
    "a04": "walk_around",
    "a05": "sit_down",
    "a06": "stand_up",
    "a08": "donning",
    "a09": "doffing",
    "a11": "throw",
    "a12": "carry",
}
FILE_PATTERNS = ("a??_s??_e??_v??.json", "view_[1-3]/a??_s??_e??")
JOINT_COUNT = 20


def load_nw_ucla(root: str | Path) -> Dataset:
    """Load the dataset that is unpacked in the directory `root`, with one item per sequence."""
    directory = Path(root).expanduser()
    rows = []
    for file in find_dataset_files(directory, "Northwestern-UCLA", *FILE_PATTERNS):
        action, person, *_ = file.stem.split("_")
        is_third_view = file.parent.name == "view_3" if file.is_dir() else file.stem.endswith("v03")
        split = "test" if is_third_view else "train"
        rows.append(
            (file.relative_to(directory).as_posix(), ACTIONS.get(action, action), person, split)
        )
    items = pd.DataFrame(rows, columns=["path", "label", "person", "split"])
    return load_file_dataset("nw_ucla", directory, items, _read_recording, CREDIT)


def _read_recording(path: Path) -> Recording:
    if path.is_dir():
        files = sorted(path.glob("[!.]*skeletons.txt"), key=_get_frame_number)
        if not files:
            raise ValueError("it contains no *skeletons.txt file")
        return convert_kinect_sdk_keypoints(np.stack([_read_frame(file) for file in files]))
    return convert_kinect_sdk_keypoints(
        np.array(json.loads(path.read_bytes())["skeletons"], np.float32)
    )


def _get_frame_number(path: Path) -> int:
    return int(re.findall(r"\d+", path.name)[0])


def _read_frame(path: Path) -> np.ndarray:
    """Read the first skeleton (20, 3) in meters: a count, then `x,y,z,state` for each joint."""
    lines = path.read_text("utf-8-sig").strip().splitlines()[1 : 1 + JOINT_COUNT]
    if len(lines) < JOINT_COUNT:  # a frame without a tracked person
        return np.full((JOINT_COUNT, 3), np.nan)
    return np.loadtxt(lines, delimiter=",", usecols=range(3))
