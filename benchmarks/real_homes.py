"""Precision and recall of `actions=` on untrimmed home video, and on photos of other actions.

python -m benchmarks.real_homes videos [--charades DIRECTORY] [--cache datasets]
python -m benchmarks.real_homes photos [--cache datasets]

`videos` needs Charades (see benchmarks/charades.py). `photos` needs Stanford 40 Actions (Yao et al.
2011) in HOMEACT_TEST_DATA, and uses its test split. No setting was chosen on either.
"""

import argparse
import os
from pathlib import Path

import pandas as pd

from benchmarks import charades
from homeact.deploy.zero_shot_bundle import open_bundle
from homeact.errors import HomeactError
from homeact.perception.extraction import extract_recordings
from homeact.runtime.offline import predict_segments
from homeact.runtime.segmenter import UNKNOWN
from homeact.structures.window_planning import select_primary_track


def load_recordings(paths, bundle, cache_directory):
    recordings = extract_recordings(paths, bundle.perception, cache_directory)
    for recording in recordings.values():
        if isinstance(recording, HomeactError):
            raise recording
    return recordings


def print_table(title, table):
    print(f"\n{title}\n{table.round(2).to_string(na_rep='-')}", flush=True)


def benchmark_videos(options):
    videos = charades.load_videos(options.charades)
    paths = [video.path for video in videos]
    size = f"{len(videos)} videos, {sum(video.seconds for video in videos):.0f} s"
    for title, actions in ("paper", charades.PAPER_ACTIONS), ("thirteen", charades.ACTIONS):
        with open_bundle(None, actions) as bundle:
            recordings = load_recordings(paths, bundle, options.cache)
            segments = {path: predict_segments(bundle, recordings[path]) for path in paths}
        print_table(f"{title}: {size}", charades.score_segments(segments, videos, actions))


def predict_photo_actions(bundle, recording):
    """Return the actions of the photo's primary person."""
    track_id = select_primary_track(recording, 0, 0)
    segments = predict_segments(bundle, recording)
    return {segment.action for segment in segments if segment.person == track_id} - {UNKNOWN}


def benchmark_photos(options):
    root = Path(os.environ["HOMEACT_TEST_DATA"], "stanford40")
    known = pd.read_csv(root / "known.csv").query("split == 'test'")
    photos = pd.concat([known, pd.read_csv(root / "other.csv")], ignore_index=True)
    paths = [root / path for path in photos["path"]]
    with open_bundle(None, sorted(set(known["label"]))) as bundle:
        recordings = load_recordings(paths, bundle, options.cache)
        predictions = [predict_photo_actions(bundle, recordings[path]) for path in paths]
    pairs = list(zip(photos["label"], predictions, strict=True))
    photos["correct"] = [label in actions for label, actions in pairs]
    photos["wrong"] = [bool(actions) and label not in actions for label, actions in pairs]
    is_known = photos["label"].isin(known["label"])
    for title, rows in ("Requested actions", photos[is_known]), ("Others", photos[~is_known]):
        table = rows.groupby("label")[["correct", "wrong"]].mean()
        table.loc["all"] = rows[["correct", "wrong"]].mean()
        print_table(f"{title}: percent of {len(rows)} photos", 100 * table)


BENCHMARKS = {"videos": benchmark_videos, "photos": benchmark_photos}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=BENCHMARKS)
    parser.add_argument("--charades", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("datasets"))
    arguments = parser.parse_args()
    BENCHMARKS[arguments.benchmark](arguments)
