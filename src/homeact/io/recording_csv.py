"""Conversion of a Recording's modalities to tables that `data=keypoints` and `data=table` read."""

import numpy as np
import pandas as pd

from homeact.io.keypoints.table import IMAGE_SIZE_COLUMNS
from homeact.structures.coco import COCO_CLASSES
from homeact.structures.recording import Channels, Objects, People

JOINT_COLUMN_SUFFIXES = ("x", "y", "z", "confidence")


def build_keypoint_table(people: People, image_size: tuple[int, int] | None) -> pd.DataFrame:
    """Build a table with one row per person and frame.

    Args:
        people: The poses. A sampled frame without a person becomes a row with only `time`.
        image_size: (width, height) in pixels, written as two constant columns if not None.
    """
    values = np.concatenate([people.keypoints, people.confidence[..., None]], axis=-1)
    columns = [
        f"{joint}_{suffix}" for joint in people.skeleton.joints for suffix in JOINT_COLUMN_SUFFIXES
    ]
    table = pd.concat(
        [
            pd.DataFrame({"time": people.times, "track": people.person}),
            pd.DataFrame(values.reshape(len(values), len(columns)), columns=columns),
        ],
        axis=1,
    )
    table = pd.DataFrame({"time": people.sampled}).merge(table, how="left")
    return table.assign(**dict(zip(IMAGE_SIZE_COLUMNS, image_size or (), strict=False)))


def build_object_table(objects: Objects) -> pd.DataFrame:
    """Build a table with the time, class name, score and box of each detection in `objects`."""
    class_names = np.array(COCO_CLASSES)[objects.classes]
    table = pd.DataFrame({"time": objects.times, "object": class_names, "score": objects.scores})
    return table.join(pd.DataFrame(objects.boxes, columns=["left", "top", "right", "bottom"]))


def build_channel_table(channels: Channels) -> pd.DataFrame:
    """Build a table with `time` in seconds and one column for each of `channels`."""
    values = pd.DataFrame(channels.values, columns=list(channels.names))
    return pd.concat([pd.DataFrame({"time": channels.times}), values], axis=1)
