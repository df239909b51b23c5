"""The speed and memory of training: python -m benchmarks.training CASE [--cache DIR]"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from homeact import config

NETWORKS = ("mlp", "lstm", "cnn1d", "tcn", "graph")
EPOCHS = 2


def time_train_command(*arguments):
    with tempfile.TemporaryDirectory() as output_directory:
        start_time = time.perf_counter()
        command = [sys.executable, "-m", "homeact", "train", f"out={output_directory}", *arguments]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start_time


def benchmark_jhmdb(cache):
    """Time `train` with the default model: five folds, the final fit and the report."""
    arguments = ["data=clips", f"data.root={os.environ['HOMEACT_TEST_DATA']}/jhmdb/clips.csv"]
    for attempt in ("first", "second, all cached"):
        print(
            f"| JHMDB, {attempt} | {time_train_command(*arguments, f'cache={cache}'):.0f} s |",
            flush=True,
        )


def benchmark_simulated(cache):
    for model in ("kernel", "lstm", "lightgbm"):
        seconds = time_train_command(f"model={model}", f"cache={cache}")
        print(f"| simulated, {model} | {seconds:.0f} s |", flush=True)


def benchmark_epochs(cache):
    """Time one epoch of each network with three data loaders over the same windows."""
    import torch
    from torch.utils.data import DataLoader

    from homeact.data.augmentation import augment_windows
    from homeact.data.window_dataset import WindowDataset
    from homeact.features.registry import compute_features
    from homeact.models.lightning_module import ActionModule
    from homeact.training.data_cache import DataCache
    from homeact.training.run_config import RunConfig

    data_cache, rng = DataCache(), np.random.default_rng(0)
    print("| Network | homeact | Per sample, augmented on the fly | Per sample, precomputed |")
    for name in NETWORKS:
        settings = config.load_config("train", [f"model={name}", f"cache='{cache}'"])
        data, model = (
            data_cache.get_windows(RunConfig.from_mapping(settings)),
            config.instantiate(settings["model"]),
        )
        windows, targets = data.windows, data.classes.searchsorted(data.labels)
        weights, groups = np.ones(len(targets), np.float32), np.zeros(len(targets))
        dataset = WindowDataset(windows, data.classes, targets, weights, groups)
        module = ActionModule(model.network, streams=model.streams, forms=model.forms)
        module.adapt_to_dataset(dataset)
        network, inputs = module.network, list(module.schema.input_names)
        optimizer = torch.optim.AdamW(network.parameters(), fused=True)
        datamodule = config.instantiate(settings["datamodule"])
        datamodule.set_training_data(replace(dataset, input_names=inputs), validate=False)
        for augmentation_index in range(datamodule.augmentation_count):
            windows.get_features(inputs, augmentation_index)

        def augment_and_collate(indices, windows=windows, inputs=inputs, targets=targets):
            samples = [
                compute_features(inputs, augment_windows(windows.source[[index]], 2, rng))
                for index in indices
            ]
            batch = {name: np.concatenate([sample[name] for sample in samples]) for name in inputs}
            batch["label"] = targets[indices]
            return {name: torch.from_numpy(array) for name, array in batch.items()}

        precomputed_samples = list(replace(dataset, input_names=inputs))
        loaders = [
            datamodule.train_dataloader(),
            DataLoader(
                range(len(targets)),
                datamodule.batch_size,
                shuffle=True,
                collate_fn=augment_and_collate,
            ),
            DataLoader(precomputed_samples, datamodule.batch_size, shuffle=True),
        ]
        homeact_seconds, *baseline_seconds = (
            time_epoch(network, optimizer, loader) for loader in loaders
        )
        cells = " | ".join(
            f"{seconds:.2f} s ({seconds / homeact_seconds:.1f}×)" for seconds in baseline_seconds
        )
        print(f"| {name} | {homeact_seconds:.2f} s | {cells} |", flush=True)


def time_epoch(network, optimizer, loader):
    from torch.nn.functional import cross_entropy

    durations = []
    for _ in range(EPOCHS):
        start_time = time.perf_counter()
        for batch in loader:
            optimizer.zero_grad()
            cross_entropy(network(batch), batch["label"]).backward()
            optimizer.step()
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def benchmark_large_dataset(cache):
    """Time 10,000 and 100,000 simulated windows: one fold, the final fit and the report."""
    for clip_count in (25, 250):
        arguments = [f"data.clips_per_action={clip_count}", "data.seconds=10", "window.seconds=1"]
        seconds = time_train_command(
            *arguments, "window.overlap=0", "folds=first", "explain=false", f"cache={cache}"
        )
        peak_rss_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
        print(
            f"| {400 * clip_count:,} windows | {seconds:.0f} s | {peak_rss_gb:.1f} GB |", flush=True
        )


if __name__ == "__main__":
    cases = {
        "jhmdb": benchmark_jhmdb,
        "simulated": benchmark_simulated,
        "epochs": benchmark_epochs,
        "large": benchmark_large_dataset,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    parser.add_argument("--cache", type=Path, default=Path("datasets"))
    options = parser.parse_args()
    cases[options.case](options.cache)
