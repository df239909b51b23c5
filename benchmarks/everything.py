"""Times commands, stages and models on a small and a ten times larger input, with baselines.

python -m benchmarks.everything [commands stages models]

Nothing was tuned on these inputs: simulated homes with seed 7, and one looped home video.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import homeact
from benchmarks.mapping_bag import copy_for_real_video
from benchmarks.peer import time_reference_pipeline
from benchmarks.perception import get_data_path, write_looped_video
from benchmarks.runtime import time_command
from homeact import config
from homeact.cli.dispatch import dispatch_command
from homeact.console import console, result_console
from homeact.features.registry import compute_features
from homeact.reporting.run_report import Report, write_report
from homeact.training.cross_validation import CrossValidation
from homeact.training.data_cache import DataCache
from homeact.training.model_factory import build_model
from homeact.training.run_config import RunConfig

SIZES = (1, 10)
VIDEO, VIDEO_SECONDS = "homes/person1/adl_16.mp4", 8
CAMERA_ARGUMENTS = ["pose=[3,-2.5,1.3,0,0.1,1.57]", "fov_degrees=70"]
MODELS = (
    *("kernel", "logistic", "discriminant", "naive_bayes", "knn", "svm", "nu_svm", "linear_svm"),
    *("extra_trees", "random_forest", "adaboost", "lightgbm", "gradient_boosting", "xgboost"),
    *("mlp", "lstm", "bilstm", "encoder_decoder", "cnn1d", "tcn", "graph"),
)


def make_data_arguments(size):
    """Return the overrides for a simulated dataset of `size` times 160 clips."""
    return ["data=simulated", "data.homes=5", f"data.clips_per_action={4 * size}", "data.seed=7"]


def measure_seconds(function):
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def print_row(*cells):
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def print_header(*titles):
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def make_run_config(size, *overrides):
    settings = config.load_config("train", [*make_data_arguments(size), *overrides])
    return RunConfig.from_mapping(settings)


def build_forest():
    from sklearn.ensemble import RandomForestClassifier

    return RandomForestClassifier(n_jobs=-1, random_state=0)


def compute_default_features(run_config, data_cache):
    data = data_cache.get_windows(run_config)
    inputs = data.windows.get_input_names(run_config.features["streams"], "vector")
    return data.windows.get_matrix(inputs), data.labels


def cross_validate_forest():
    """The baseline of `train` and `check`: simulation, features and five-fold predictions."""
    from sklearn.model_selection import cross_val_predict

    features, labels = compute_default_features(make_run_config(SIZES[-1]), DataCache())
    cross_val_predict(build_forest(), features, labels, cv=5)


def benchmark_commands(directory):
    source = get_data_path(VIDEO)
    videos = {
        size: write_looped_video(source, size * VIDEO_SECONDS, directory / f"{size}.mp4")
        for size in SIZES
    }
    reference = time_reference_pipeline([videos[SIZES[-1]]]), "the reference pipeline's perception"
    forest = measure_seconds(cross_validate_forest), "a forest on five folds"
    map_arguments = [
        f"bundle={directory}/map-bundle",
        f"map={get_data_path('formats/house_map/map.yaml')}",
        *CAMERA_ARGUMENTS,
    ]
    run_prefix = f"{directory}/train-cli"
    cases = {
        "train": (make_data_arguments, forest),
        "check": (make_data_arguments, forest),
        "export": (lambda size: [f"run={run_prefix}{size}", "perception_models=true"], None),
        "extract": (lambda size: [f"data.root={videos[size]}"], reference),
        "predict": (lambda size: [f"bundle={run_prefix}1", f"source={videos[size]}"], reference),
        "map": (lambda size: [f"source={videos[size]}", *map_arguments], reference),
    }

    def make_arguments(name, size, interface):
        out = directory / f"{name}-{interface}{size}"
        cache_arguments = [] if name in ("export", "map") else [f"cache={out}-cache"]
        return [*cases[name][0](size), f"out={out}", *cache_arguments]

    print_header("Seconds", "Command", "×10", "Python", "×10", "Peak MB", "×10", "Baseline, ×10")
    startup_seconds = measure_seconds(partial(subprocess.run, [sys.executable, "-c", ""]))
    print_row(
        "--help", time_command("--help")[0], *[""] * 5, f"{startup_seconds:.2f}: Python alone"
    )
    for name, (_, baseline) in cases.items():
        if name == "map":
            copy_for_real_video(directory / "train-cli1", directory / "map-bundle")
        dispatch_command(name, make_arguments(name, 1, "warmup"))
        measurements = [time_command(name, *make_arguments(name, size, "cli")) for size in SIZES]
        cli_seconds, peak_mb = zip(*measurements, strict=True)
        python_seconds = [
            measure_seconds(partial(dispatch_command, name, make_arguments(name, size, "python")))
            for size in SIZES
        ]
        baseline_text = "{:.2f}: {}".format(*baseline) if baseline else ""
        print_row(name, *cli_seconds, *python_seconds, *map(round, peak_mb), baseline_text)


def benchmark_stages(directory):
    from sklearn.metrics import ConfusionMatrixDisplay, classification_report

    from homeact.evaluation.run_metrics import compute_run_metrics

    def time_features(size):
        run_config = make_run_config(size)
        windows = DataCache().get_windows(run_config).windows
        inputs = windows.get_input_names(run_config.features["streams"], "vector")
        unbatched_seconds = measure_seconds(
            lambda: [
                compute_features(inputs, windows.source[[index]]) for index in range(len(windows))
            ]
        )
        batched_seconds = measure_seconds(lambda: windows.get_matrix(inputs))
        return batched_seconds, f"{unbatched_seconds:.2f}: one window at a time"

    def time_report(size):
        run_config, data_cache = make_run_config(size), DataCache()
        dataset, data = data_cache.get_dataset(run_config), data_cache.get_windows(run_config)
        metrics = homeact.train(run_config.data, directory / f"run{size}", cache=directory).metrics
        model_factory = partial(build_model, run_config.model)
        split = data_cache.get_split(run_config)
        validation = CrossValidation(dataset.items, data, split, model_factory).run()[0]
        y_true, y_pred = validation.predictions["label"], validation.predictions["predicted"]

        def get_window(item_index):
            return data.windows.source[data.get_window_indices([item_index])[:1]]

        def write_homeact_report():
            predictions, classes = validation.predictions, data.classes.tolist()
            scores = metrics | compute_run_metrics(predictions, classes, 0, split.unit, None)
            write_report(directory, Report(dataset, predictions, scores, {}, get_window))

        def write_sklearn_report():
            classification_report(y_true, y_pred)
            display = ConfusionMatrixDisplay.from_predictions(y_true, y_pred)
            display.figure_.savefig(directory / "matrix.png")

        report_seconds = measure_seconds(write_homeact_report)
        baseline_seconds = measure_seconds(write_sklearn_report)
        return report_seconds, f"{baseline_seconds:.2f}: scikit-learn's scores and one plot"

    print_header("Seconds", "Python", "×10", "Baseline, ×10")
    for name, time_stage in {"features": time_features, "report": time_report}.items():
        (small_seconds, _), (large_seconds, baseline) = map(time_stage, SIZES)
        print_row(name, small_seconds, large_seconds, baseline)


def benchmark_models(_directory):
    """Time fit and predict on cached features, after imports. Networks train for three epochs."""
    data_caches = {size: DataCache() for size in SIZES}

    def time_model(name, size):
        run_config = make_run_config(size, f"model={name}", "trainer.max_epochs=3")
        data, model = data_caches[size].get_windows(run_config), build_model(run_config.model)
        groups = data_caches[size].get_split(run_config).groups[data.item_indices]
        fit_seconds = measure_seconds(lambda: model.fit(data.windows, data.labels, groups))
        return fit_seconds, measure_seconds(lambda: model.predict_proba(data.windows))

    def time_baseline(size):
        features, labels = compute_default_features(make_run_config(size), data_caches[size])
        model = build_forest()
        fit_seconds = measure_seconds(lambda: model.fit(features, labels))
        return fit_seconds, measure_seconds(lambda: model.predict_proba(features))

    print_header("Seconds", "Fit", "×10", "Predict", "×10")
    timers = {"baseline: scikit-learn's forest": time_baseline}
    timers |= {name: partial(time_model, name) for name in MODELS}
    for title, timer in timers.items():
        for size in SIZES if title in ("kernel", "mlp") else SIZES[:1]:
            timer(size)  # warms up imports and the feature cache
        fit_seconds, predict_seconds = zip(*map(timer, SIZES), strict=True)
        print_row(title, *fit_seconds, *predict_seconds)


BENCHMARKS = {
    "commands": benchmark_commands,
    "stages": benchmark_stages,
    "models": benchmark_models,
}

if __name__ == "__main__":
    console.quiet = result_console.quiet = True
    for benchmark_name in sys.argv[1:] or BENCHMARKS:
        with tempfile.TemporaryDirectory() as temporary_directory:
            BENCHMARKS[benchmark_name](Path(temporary_directory))
