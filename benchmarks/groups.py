"""Pairwise precision and recall of the detected groups against JHMDB's source videos.

python -m benchmarks.groups JHMDB_DIRECTORY CACHE_DIRECTORY

The thresholds were chosen on folds 0 to 2. Detection always runs on all five.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics.cluster import pair_confusion_matrix

from homeact.data.dataset import Dataset
from homeact.data.prepare import add_media_groups
from homeact.data.splits.groups import encode_column, merge_groups
from homeact.io.video.reader import read_duration
from homeact.structures.recording import Recording


def detect_groups(files, paths, labels, cache_directory):
    items = pd.DataFrame({"path": paths, "label": labels, "start": np.nan, "end": np.nan})
    media = dict(zip(paths, files, strict=True))
    recordings = {path: Recording(read_duration(file)) for path, file in media.items()}
    items = add_media_groups(Dataset("jhmdb", items, recordings, media), 10, cache_directory).items
    groups = np.arange(len(items))
    for column in ("copy", "origin", "scene"):
        groups = merge_groups(groups, encode_column(items, column))
    return groups


def main(root, cache_directory):
    table = pd.read_csv(root / "clips.csv").sample(frac=1, random_state=0, ignore_index=True)
    files = [root / path for path in table["path"]]
    names = {"original": table["path"], "random": [f"{index}.mp4" for index in table.index]}
    print("| File names | Folds | Precision | Recall | Groups | Sources | Largest group |")
    print("| --- " * 7 + "|")
    for title, paths in names.items():
        groups = detect_groups(files, paths, table["label"], cache_directory)
        for folds, mask in {
            "0-2": table["fold"] < 3,
            "3-4": table["fold"] >= 3,
            "all": table["fold"] >= 0,
        }.items():
            sources = table["source"][mask]
            (_, false_pairs), (missed_pairs, pairs) = pair_confusion_matrix(sources, groups[mask])
            print(
                f"| {title} | {folds} | {pairs / (pairs + false_pairs):.1%} "
                f"| {pairs / (pairs + missed_pairs):.1%} | {len(set(groups[mask]))} "
                f"| {sources.nunique()} | {np.bincount(groups[mask]).max()} |"
            )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
