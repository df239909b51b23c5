"""Runs the published systems, and times `pose_objects` against a plain scikit-learn loop.

python -m benchmarks.papers list               the name and command of each run
python -m benchmarks.papers run [NAME ...]     those runs, or all, into outputs/papers/
python -m benchmarks.papers speed              the timing; JHMDB is extracted first if not cached
"""

import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
import time
from argparse import ArgumentParser
from pathlib import Path

import pandas as pd

DATA_DIRECTORY = Path(os.environ.get("HOMEACT_TEST_DATA", "."))
OUTPUT_DIRECTORY = Path("outputs/papers")
JHMDB = ["data=clips", f"data.root={DATA_DIRECTORY / 'jhmdb/clips.csv'}"]
STILLS = ["data=clips", f"data.root={DATA_DIRECTORY / 'stills'}"]
CAD60 = ["data=cad60", f"data.root={OUTPUT_DIRECTORY / 'data/cad60'}"]
MSR = ["data=msr_daily", f"data.root={OUTPUT_DIRECTORY / 'data/msr_daily'}"]
UCI = ["data=uci_har", f"data.root={OUTPUT_DIRECTORY / 'data/uci_har'}"]
DEFAULT_MODEL = "entries=[kernel]"
RUNS = {
    "1-paper": ["experiment=pose_objects", *JHMDB, "split=paper"],
    "1-grouped": ["experiment=pose_objects", *JHMDB],
    "1-homeact": [DEFAULT_MODEL, *JHMDB],
    "2-paper": ["experiment=skeleton_ensemble", *CAD60, "data.by_room=true"],
    "2-grouped": ["experiment=skeleton_ensemble", *CAD60],
    "2-homeact-rooms": [DEFAULT_MODEL, *CAD60, "data.by_room=true"],
    "2-homeact": [DEFAULT_MODEL, *CAD60],
    "3-paper": ["experiment=still_images", *STILLS, "split=paper", "split.test_share=0.2"],
    "3-grouped": ["experiment=still_images", *STILLS, "folds=first"],
    "3-homeact": [DEFAULT_MODEL, *STILLS, "folds=first", "perception.encoders=[siglip2]"],
    "4-paper": ["experiment=phone_sensors", *UCI, "split=leaky_oversampled"],
    "4-grouped": ["experiment=phone_sensors", *UCI],
    "4-homeact": [DEFAULT_MODEL, *UCI],
    "5-paper": ["experiment=motion_capture", *CAD60, "split=random_folds"],
    "5-grouped": ["experiment=motion_capture", *CAD60, "split=leave_one_out"],
    "5-msr": ["experiment=motion_capture", *MSR],
}
FEATURES = {"objects": "paper_objects", "pose": "paper_pose", "both": "paper"}


def run_comparison(arguments, output_directory):
    subprocess.run(
        [sys.executable, "-m", "homeact", "compare", *arguments, f"out={output_directory}"],
        check=True,
    )


def run_experiments(names, cache):
    for name in ("cad60", "msr_daily", "uci_har"):
        if not (OUTPUT_DIRECTORY / "data" / name).exists():
            with tarfile.open(DATA_DIRECTORY / f"{name}.tar.xz") as archive:
                archive.extractall(OUTPUT_DIRECTORY / "data", filter="data")
    rows = []
    for name in names or RUNS:
        if not (leaderboard_path := OUTPUT_DIRECTORY / name / "leaderboard.csv").exists():
            run_comparison([*RUNS[name], f"cache={cache}"], leaderboard_path.parent)
        table = pd.read_csv(leaderboard_path).query("status == 'ok'")
        rows += [f"| {name} | {row.name} | {row.accuracy:.1%} |" for row in table.itertuples()]
    print("| Run | Entry | Accuracy |", "| --- | --- | --- |", *rows, sep="\n")


def make_baseline_estimators():
    """Return estimators with the paper's hyperparameters and library defaults otherwise."""
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.svm import SVC
    from xgboost import XGBClassifier

    return {
        "lightgbm": LGBMClassifier(random_state=0, verbose=-1),
        "gradient_boosting": GradientBoostingClassifier(random_state=0),
        "xgboost": XGBClassifier(n_estimators=100, random_state=0),
        "knn": KNeighborsClassifier(5),
        "svm": SVC(gamma=0.001, C=1.0),
    }


def run_baseline_loop(arguments):
    """Return seconds and accuracy by entry, excluding the time for loading and features."""
    import numpy as np
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    import homeact
    from homeact import config
    from homeact.cli.arguments import quote_argument
    from homeact.training.data_cache import DataCache
    from homeact.training.run_config import RunConfig

    overrides = [quote_argument(argument, homeact.train) for argument in arguments]
    run_config = RunConfig.from_mapping(config.load_config("train", overrides))
    data_cache = DataCache()
    data, folds = data_cache.get_windows(run_config), data_cache.get_split(run_config).folds
    targets, results = data.classes.searchsorted(data.labels), {}
    for feature_name, features in FEATURES.items():
        inputs = data.windows.get_input_names(
            config.load_group_option("features", features)["streams"], "vector"
        )
        matrix = data.windows.get_matrix(inputs)
        for name, estimator in make_baseline_estimators().items():
            model, item_accuracies = make_pipeline(SimpleImputer(), StandardScaler(), estimator), []
            start_time = time.perf_counter()
            for train_items, test_items in folds:
                train, test = (
                    data.get_training_indices(train_items, True),
                    data.get_window_indices(test_items),
                )
                model.fit(matrix[train], targets[train])
                is_correct = pd.Series(model.predict(matrix[test]) == targets[test])
                item_accuracies += list(is_correct.groupby(data.item_indices[test]).mean())
            results[f"{name}-{feature_name}"] = (
                time.perf_counter() - start_time,
                np.mean(item_accuracies),
            )
    return results


def benchmark_speed(cache, folds):
    arguments = ["experiment=pose_objects", *JHMDB, f"cache={cache}", f"folds={folds}"]
    baseline = run_baseline_loop(arguments)
    with tempfile.TemporaryDirectory() as output_directory:
        start_time = time.perf_counter()
        run_comparison(arguments, output_directory)
        total_seconds = time.perf_counter() - start_time
        leaderboard = pd.read_csv(Path(output_directory) / "leaderboard.csv", index_col="name")
    print("| Cell | Baseline loop, s | Accuracy | homeact's fit, s | Accuracy |")
    print("| --- | --- | --- | --- | --- |")
    for name, (seconds, accuracy) in baseline.items():
        fit_seconds, homeact_accuracy = leaderboard.loc[name, ["fit_seconds", "accuracy"]]
        baseline_cells = f"{seconds:.1f} | {accuracy:.1%}"
        print(f"| {name} | {baseline_cells} | {fit_seconds:.1f} | {homeact_accuracy:.1%} |")
    baseline_seconds = sum(seconds for seconds, _ in baseline.values())
    print(f"\nfolds={folds}: baseline loop {baseline_seconds:.0f} s")
    print(
        f"homeact compare, including start-up, final fits and reports: {total_seconds:.0f} s "
        f"({total_seconds / baseline_seconds:.2f} of the baseline)"
    )


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["list", "run", "speed"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--cache", default="datasets")
    parser.add_argument("--folds", default="first", choices=["first", "all"])
    options = parser.parse_args()
    if options.task == "list":
        for name, arguments in RUNS.items():
            print(f"{name}: homeact compare {shlex.join(arguments)}")
    elif options.task == "run":
        run_experiments(options.names, options.cache)
    else:
        benchmark_speed(options.cache, options.folds)
