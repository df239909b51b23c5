"""Trained models on actions that they were not trained on, and on untrimmed video.

python -m benchmarks.open_set photos | new_classes | spans [--tuning] [--set KEY=VALUE ...]

`--tuning` scores only data on which settings may be chosen. `spans` needs `HOMEACT_CHARADES`.
"""

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import homeact
from benchmarks import charades
from homeact.perception.extraction import extract_recordings
from homeact.runtime.bundle import load_bundle
from homeact.runtime.offline import predict_segments
from homeact.runtime.open_set import compute_cosine_similarity
from homeact.structures.window_extraction import extract_span_windows
from homeact.structures.windows import concatenate_windows

PERCEPTION = {"name": "fast", "pose_hz": 10, "objects_hz": 1}
CLIPS_PER_CLASS = 5
CLASS_DRAW_COUNT = 4
CLIP_DRAW_COUNT = 2
PERSON_FOLD_COUNT = 3


def read_table(name):
    path = Path(os.environ["HOMEACT_TEST_DATA"]) / name
    table = pd.read_csv(path)
    return table.assign(path=[path.parent / relative_path for relative_path in table["path"]])


def write_table(table, options):
    """Return the `data=` setting of `table`, and an unused output directory."""
    directory = Path(tempfile.mkdtemp(dir=options.work_directory))
    table.to_csv(directory / "labels.csv", index=False)
    return {"name": "clips", "root": str(directory / "labels.csv")}, directory / "output"


def train_bundle(table, options):
    settings = {"perception": PERCEPTION, "explain": False, "cache": options.cache}
    settings |= {key: yaml.safe_load(value) for key, value in (s.split("=") for s in options.set)}
    return load_bundle(homeact.train(*write_table(table, options), **settings).folder)


def load_recordings(bundle, paths, options):
    recordings = extract_recordings(list(paths), bundle.perception, options.cache)
    return [recordings[path] for path in paths]


def predict_names(bundle, recordings):
    """Return the most confident named action of any person in each recording, or `unknown`."""
    names = []
    for recording in recordings:
        segments = predict_segments(bundle, recording)
        best = max(segments, key=lambda s: (s.action != "unknown", s.confidence), default=None)
        names.append(best.action if best else "unknown")
    return np.array(names)


def print_open_set_rates(labels, names, is_known):
    is_named, is_correct = names != "unknown", names == labels
    print(
        f"{is_known.sum()} of known actions: {is_correct[is_known].mean():.1%} named correctly, "
        f"{(is_named & ~is_correct)[is_known].mean():.1%} wrongly. "
        f"{(~is_known).sum()} of other actions: {is_named[~is_known].mean():.1%} named."
    )


def benchmark_photos(options):
    """Stanford 40. Thresholds are set by cross-validation on the training photos."""
    known = read_table("stanford40/known.csv")
    train, test = (
        known[known["split"] == name].drop(columns="split") for name in ("train", "test")
    )
    if options.tuning:
        is_test = train["label"].isin(train["label"].unique()[::4]) | (train.index % 4 == 0)
        train, test = train[~is_test], train[is_test]
    else:
        test = pd.concat([test, read_table("stanford40/other.csv")])
    bundle = train_bundle(train, options)
    names = predict_names(bundle, load_recordings(bundle, test["path"], options))
    labels = test["label"].to_numpy(str)
    print_open_set_rates(labels, names, np.isin(labels, bundle.classes))


def benchmark_new_classes(options):
    """JHMDB with a quarter of its classes held out: first rejected, then taught from five clips."""
    clips = read_table("jhmdb/clips.csv")
    train_folds, test_folds = ([0, 1], [2]) if options.tuning else ([0, 1, 2], [3, 4])
    train, test = clips[clips["fold"].isin(train_folds)], clips[clips["fold"].isin(test_folds)]
    labels, rng = test["label"].to_numpy(str), np.random.default_rng(0)
    detections, accuracies = [], []
    for new_classes in np.array_split(rng.permutation(np.unique(labels)), CLASS_DRAW_COUNT):
        bundle = train_bundle(train[~train["label"].isin(new_classes)], options)
        recordings = load_recordings(bundle, test["path"], options)
        is_known = ~np.isin(labels, new_classes)
        detections.append((labels, predict_names(bundle, recordings), is_known))
        # A clip is one window, and a taught bundle has the same model, so it runs only once.
        window = bundle.manifest.window
        windows = [
            extract_span_windows(entry, 0, entry.seconds, window)[:1] for entry in recordings
        ]
        output = bundle.predict(concatenate_windows(windows))
        was_correct = np.array(bundle.classes)[output.probabilities.argmax(axis=1)] == labels
        for name in new_classes.repeat(CLIP_DRAW_COUNT):
            examples = train[train["label"] == name].sample(CLIPS_PER_CLASS, random_state=rng)
            data, directory = write_table(examples[["path", "label"]], options)
            taught = homeact.teach(bundle.folder, data, directory, cache=options.cache)
            similarities = compute_cosine_similarity(output.embeddings, taught.prototypes)
            probabilities = taught.calibrate(replace(output, similarities=similarities))
            is_correct = np.array(taught.classes)[probabilities.argmax(axis=1)] == labels
            subsets = is_correct[labels == name], was_correct[is_known], is_correct[is_known]
            accuracies.append([subset.mean() for subset in subsets])
    print_open_set_rates(*map(np.concatenate, zip(*detections, strict=True)))
    print(
        "A taught class is recognized in {:.1%} of its clips. Trained classes: {:.1%} before, "
        "{:.1%} after.".format(*np.mean(accuracies, axis=0))
    )


def benchmark_spans(options):
    """Charades. Each third of the people is scored by a model of the other two thirds."""
    videos = charades.load_videos()
    rows = [
        (video.path, start, end, action, video.subject)
        for video in videos
        for action in charades.ACTIONS
        for start, end in charades.get_spans(video, action)
    ]
    spans = pd.DataFrame(rows, columns=["path", "start", "end", "label", "person"])
    subjects, segments = sorted({video.subject for video in videos}), {}
    for fold in range(PERSON_FOLD_COUNT):
        test_subjects = subjects[fold::PERSON_FOLD_COUNT]
        bundle = train_bundle(spans[~spans["person"].isin(test_subjects)], options)
        paths = [video.path for video in videos if video.subject in test_subjects]
        for path, recording in zip(paths, load_recordings(bundle, paths, options), strict=True):
            segments[path] = predict_segments(bundle, recording)
    seconds = sum(video.seconds for video in videos)
    print(f"{len(videos)} videos of {len(subjects)} people, {seconds:.0f} s, {len(spans)} spans")
    print(charades.score_segments(segments, videos).round(2).to_string())


if __name__ == "__main__":
    cases = {
        "photos": benchmark_photos,
        "new_classes": benchmark_new_classes,
        "spans": benchmark_spans,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--set", nargs="+", default=[], help="arguments of homeact.train")
    parser.add_argument("--cache", type=Path, default=Path("datasets"))
    options = parser.parse_args()
    if options.tuning and options.case == "spans":
        parser.error("spans has no tuning data.")
    with tempfile.TemporaryDirectory() as options.work_directory:
        cases[options.case](options)
