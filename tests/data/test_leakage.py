"""Labels drawn at random per source must score chance in every input layout.

All data is simulated. Each source has a signature that a model recognizes almost perfectly, so a
split with one source in both training and test scores near 100%. Chance is 33%.
"""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

import homeact
from homeact.errors import HomeactError
from homeact.structures.skeleton import load_skeleton
from tests.perception.fakes import FakeModels, write_clip

SOURCE_COUNT = 18
LABELS = np.random.default_rng(1).permutation(np.tile(["a", "b", "c"], SOURCE_COUNT // 3))
MAX_CHANCE_ACCURACY = 0.6  # the 99th percentile of guessing 18 sources
ROOT = Path("data")
FEATURES = {"streams": ["joints", "box", "appearance", "channels"]}  # a fast subset


def simulate_signal(source, row_count, channel_count=12, seed=0):
    signature = np.random.default_rng(source).normal(size=channel_count)
    noise = np.random.default_rng([source, seed, 1]).normal(0, 0.1, (row_count, channel_count))
    return signature + noise


def simulate_rows(source, row_count=None, seed=0):
    signal = simulate_signal(source, row_count or 14 + 5 * (source % 4), seed=seed)
    return pd.DataFrame(signal).add_prefix("sensor_")


def simulate_poses(source, frame_count, seed=0):
    joint_count = len(load_skeleton("coco17").flip_indices)
    signal = simulate_signal(source, frame_count, 2 * joint_count, seed)
    return 300 + 50 * signal.reshape(frame_count, joint_count, 2)


def simulate_frames(source, frame_count):
    """A bright block, which `FakeModels` detects as a person, drifts across a textured room."""
    rng = np.random.default_rng(source)
    texture = rng.integers(0, 110, (12, 16, 3), "u1")
    room = cv2.resize(texture, (160, 120), interpolation=cv2.INTER_NEAREST)
    left, top, width, height = rng.integers([5, 5, 12, 40], [70, 40, 30, 70]).tolist()
    return [
        cv2.rectangle(room.copy(), (left + index, top, width, height), (255, 255, 255), -1)
        for index in range(frame_count)
    ]


def create_path(*parts):
    path = ROOT.joinpath(*parts)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def concatenate_sources(order=range(SOURCE_COUNT)):
    tables = [simulate_rows(source).assign(label=LABELS[source]) for source in order]
    return pd.concat(tables, ignore_index=True)


def save_table(table):
    table.to_csv(path := create_path("table.csv"), index=False)
    return {"name": "table", "root": path}


def write_untimed_table():
    return save_table(concatenate_sources())


def write_table_sorted_by_label():
    return save_table(concatenate_sources(np.argsort(LABELS)))


def write_file_per_class():
    for label, rows in concatenate_sources().groupby("label"):
        rows.drop(columns="label").to_csv(create_path(f"{label}.csv"), index=False)
    return {"name": "table", "root": ROOT}


def write_table_segments():
    for source, label in enumerate(LABELS):
        for index in range(3):
            path = create_path(label, f"run{source}_part{index}.csv")
            simulate_rows(source, 6, seed=index).to_csv(path, index=False)
    return {"name": "table", "root": ROOT}


def write_timed_table(column):
    table = concatenate_sources()
    return save_table(table.assign(**{column: table.index / 10}))


def write_noise_with_label_id():
    table = concatenate_sources().assign(label_id=lambda rows: pd.factorize(rows["label"])[0])
    table["sensor_0"] = np.random.default_rng(0).normal(size=len(table))
    return save_table(table[["sensor_0", "label_id", "label"]])


def write_listed_clips(make_columns):
    rows = []
    for source, clip in np.ndindex(SOURCE_COUNT, 3):
        path = create_path(f"{np.random.default_rng([source, clip]).bytes(4).hex()}.npy")
        np.save(path, simulate_poses(source, 10, seed=clip))
        rows.append({"path": path.name, "label": LABELS[source], **make_columns(source, clip)})
    pd.DataFrame(rows).to_csv(create_path("labels.csv"), index=False)
    return {"name": "keypoints", "root": ROOT / "labels.csv"}


def write_half_blank_people():
    return write_listed_clips(lambda source, clip: {"person": f"p{source}" * ((source + clip) % 2)})


def write_people_in_two_homes():
    return write_listed_clips(
        lambda source, clip: {"person": f"p{source}", "home": f"h{source // 2}_{clip % 2}"}
    )


def write_frame_per_file():
    for source, label in enumerate(LABELS):
        for index, pose in enumerate(simulate_poses(source, 8)):
            np.save(create_path(label, f"take{source}", f"{index}.npy"), pose)
    return {"name": "keypoints", "root": ROOT}


def write_keypoint_segments():
    for source, label in enumerate(LABELS):
        for index, poses in enumerate(np.split(simulate_poses(source, 30), 3)):
            np.save(create_path(label, f"video{source}_part{index}.npy"), poses)
    return {"name": "keypoints", "root": ROOT}


def write_video_segments(make_name):
    for source, label in enumerate(LABELS):
        frames = simulate_frames(source, 30)
        for index in range(3):
            path = create_path(label, make_name(source, index))
            write_clip(path, frames[10 * index : 10 * index + 10], np.arange(10) / 10)
    return {"name": "clips", "root": ROOT}


def make_opaque_name(source, index):
    return f"{np.random.default_rng([source, index]).bytes(4).hex()}.mp4"


LAYOUTS = {
    "untimed_table": write_untimed_table,
    "table_sorted_by_label": write_table_sorted_by_label,
    "file_per_class": write_file_per_class,
    "table_segments": write_table_segments,
    "time_column": partial(write_timed_table, "time"),
    "elapsed_column": partial(write_timed_table, "elapsed"),
    "seconds_elapsed_column": partial(write_timed_table, "seconds_elapsed"),
    "label_id_column": write_noise_with_label_id,
    "actor_column": partial(write_listed_clips, lambda source, _: {"actor": f"p{source}"}),
    "half_blank_people": write_half_blank_people,
    "people_in_two_homes": write_people_in_two_homes,
    "frame_per_file": write_frame_per_file,
    "keypoint_segments": write_keypoint_segments,
    "named_video_segments": partial(write_video_segments, "video{}_part{}.mp4".format),
    "unnamed_video_segments": partial(write_video_segments, make_opaque_name),
}
REMEDIES = {"half_blank_people": ("split.blanks=skip", {"split": {"blanks": "skip"}})}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_labels_per_source_score_chance(layout, monkeypatch):
    FakeModels(monkeypatch)
    train = partial(homeact.train, LAYOUTS[layout](), features=FEATURES, explain=False)
    remedy, overrides = REMEDIES.get(layout, (None, {}))
    if remedy:
        with pytest.raises(HomeactError, match=remedy):
            train()
    metrics = train(**overrides).metrics
    assert metrics["accuracy"] < MAX_CHANCE_ACCURACY
    assert not metrics["leaks"]
