"""Accuracy on held-out people and scenes, compared with simple baselines.

python -m benchmarks.accuracy table [--sets jhmdb ...] [--rows default ...] [--seeds 0 1 2]
python -m benchmarks.accuracy names | few_clips
"""

import argparse
import os
import tarfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from homeact import config
from homeact.data.sampling import sample_balanced
from homeact.evaluation.metrics import compute_calibration_error
from homeact.training.data_cache import DataCache
from homeact.training.run import build_cross_validation
from homeact.training.run_config import RunConfig

CLIP_DATASETS = {"jhmdb": "jhmdb/clips.csv", "stills": "stills"}
SKELETON_DATASETS = ("nw_ucla", "cad60", "msr_daily")
SIGLIP = "perception.encoders=[siglip2]"
PRESETS = {
    "default": [],
    "accurate": ["experiment=accurate"],
    "probe": [
        SIGLIP,
        "model=logistic",
        "features.streams=[appearance.siglip2]",
        "features.summary=scene",
    ],
    "extra_trees": ["model=extra_trees", "features.streams=[joints,bones,distances,motion]"],
}
CLIPS_PER_CLASS = 5


def get_data_overrides(name, cache):
    root = Path(os.environ["HOMEACT_TEST_DATA"])
    if name in CLIP_DATASETS:
        return ["data=clips", f"data.root='{root / CLIP_DATASETS[name]}'"]
    if not (cache / name).exists():
        with tarfile.open(root / f"{name}.tar.xz") as archive:
            archive.extractall(cache, filter="data")
    # NW-UCLA's published protocol trains on duplicates of its test files.
    protocol = ["split.keep_duplicates=true"] * (name == "nw_ucla")
    return [f"data={name}", f"data.root='{cache / name}'", *protocol]


def build_validation(data_cache, name, overrides, seed, cache):
    overrides = [*get_data_overrides(name, cache), *overrides, f"cache='{cache}'", f"seed={seed}"]
    settings = config.load_config("train", ["explain=false", *overrides])
    return build_cross_validation(RunConfig.from_mapping(settings), data_cache)


def score_validation(validation):
    table = validation.run()[0].predictions
    is_correct = (table["label"] == table["predicted"]).to_numpy()
    by_fold = table.assign(right=is_correct).groupby("fold")["right"].mean()
    return (
        is_correct.mean(),
        compute_calibration_error(is_correct, table["confidence"].to_numpy()),
        by_fold,
    )


def print_row(title, validations):
    start_time = time.perf_counter()
    accuracy, error, by_fold = zip(*map(score_validation, validations), strict=True)
    by_seed = ", ".join(f"{100 * fraction:.1f}" for fraction in accuracy)
    folds = ", ".join(f"{100 * fraction:.1f}" for fraction in np.mean(by_fold, axis=0))
    seconds = (time.perf_counter() - start_time) / len(accuracy)
    cells = [
        title,
        f"{np.mean(accuracy):.1%}",
        by_seed,
        folds,
        f"{np.mean(error):.3f}",
        f"{seconds:.0f}",
    ]
    print("|", " | ".join(cells), "|", flush=True)


def benchmark_models(options, data_cache):
    print(
        "| Case | Accuracy | By seed | By fold | Calibration error | Seconds |\n"
        + "| --- " * 6
        + "|"
    )
    for name in options.sets:
        for row in options.rows:
            if row == ("probe" if name in SKELETON_DATASETS else "extra_trees"):
                continue
            overrides = PRESETS[row] if row in PRESETS else row.split()
            validations = (
                build_validation(data_cache, name, overrides, seed, options.cache)
                for seed in options.seeds
            )
            print_row(f"{name}, {row}", validations)


def benchmark_zero_shot(options, data_cache):
    print_row(
        "jhmdb, zero-shot",
        [build_validation(data_cache, "jhmdb", [SIGLIP, "model=names"], 0, options.cache)],
    )


def benchmark_few_clips(options, data_cache):
    def subsample_folds(seed):
        full = build_validation(data_cache, "jhmdb", PRESETS["accurate"], seed, options.cache)
        labels, max_count = (
            full.items["label"].to_numpy(str),
            CLIPS_PER_CLASS * len(full.data.classes),
        )
        folds = [
            (train[sample_balanced(labels[train], max_count, seed)], test)
            for train, test in full.split.folds
        ]
        return replace(full, split=replace(full.split, folds=folds))

    print_row(f"jhmdb, {CLIPS_PER_CLASS} clips per class", map(subsample_folds, options.seeds))


if __name__ == "__main__":
    cases = {
        "table": benchmark_models,
        "names": benchmark_zero_shot,
        "few_clips": benchmark_few_clips,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--sets", nargs="+", default=[*CLIP_DATASETS, *SKELETON_DATASETS])
    parser.add_argument(
        "--rows", nargs="+", default=list(PRESETS), help="presets, or quoted overrides"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--cache", type=Path, default=Path("datasets"))
    options = parser.parse_args()
    cases[options.case](options, DataCache())
