"""Factories of synthetic keypoints and keypoint files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.structures.skeleton import load_skeleton

COCO = load_skeleton("coco17")
STANDING_POSE = np.array(
    [
        *[(300, 150), (305, 145), (295, 145), (310, 148), (290, 148), (335, 195), (265, 195)],
        *[(340, 250), (260, 250), (345, 300), (255, 300), (320, 300), (280, 300), (320, 380)],
        *[(280, 380), (315, 465), (285, 465)],
    ],
    np.float32,
)


def make_poses(frame_count=20, seed=0):
    """Return a person who walks to the right, as (frames, 17, 2) pixels."""
    noise = np.random.default_rng(seed).normal(0, 0.5, (frame_count, 17, 2))
    return (STANDING_POSE + noise + np.arange(frame_count)[:, None, None] * [3, 0]).astype(
        np.float32
    )


def make_upright_3d(up):
    """Return the same person in meters, with the floor at 0 and `up` (y or z) pointing up."""
    poses = make_poses()
    x, height = poses[..., 0] / 200, (480 - poses[..., 1]) / 200
    depth = np.random.default_rng(0).normal(-2, 0.03, x.shape)
    return np.stack([x, height, depth] if up == "y" else [x, depth, height], axis=-1)


def save_array(name, values):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    np.save(name, values)
    return Path(name)


def make_table(poses, names=COCO.joints):
    columns = [f"{name}_{axis}" for name in names for axis in "xyz"[: poses.shape[-1]]]
    return pd.DataFrame(poses.reshape(len(poses), -1), columns=columns)


def write_frame(stem, suffix, pose):
    stem.parent.mkdir(parents=True, exist_ok=True)
    if suffix == ".npy":
        np.save(f"{stem}.npy", pose.ravel())
    elif suffix == ".csv":
        make_table(pose[None]).to_csv(f"{stem}.csv", index=False)
    else:
        person = {"keypoints": {"x": pose[:, 0].tolist(), "y": pose[:, 1].tolist()}}
        Path(f"{stem}.json").write_text(json.dumps([person]))
