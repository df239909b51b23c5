"""Sweeps through Hydra's real sweepers and launchers, and networks under DDP."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import homeact
from homeact.cli.dispatch import dispatch_command
from homeact.errors import HomeactError
from homeact.training import comparison, data_cache

TABLE_ARGUMENTS = ["data=table", "data.root=my rows, 2.csv"]
NETWORK_ARGUMENTS = [
    *TABLE_ARGUMENTS,
    "model=mlp",
    "trainer.max_epochs=3",
    "split.folds=2",
    "explain=false",
]


@pytest.fixture(autouse=True)
def _feature_table(tmp_path):
    rng, targets = np.random.default_rng(0), np.arange(150) % 3
    table = pd.DataFrame(rng.normal(size=(150, 4)) + 2 * np.eye(4)[targets], columns=list("uvwp"))
    table = table.assign(
        label=np.array(["sit", "walk", "lie"])[targets], person=np.arange(150) // 30
    )
    table.to_csv(tmp_path / "my rows, 2.csv", index=False)


def run_train_sweep(*arguments):
    dispatch_command("train", ["--multirun", *TABLE_ARGUMENTS, *arguments])


def run_isolated(*arguments):
    """Run `homeact ARGUMENTS` in a network namespace that has only the loopback interface."""
    unshare_command = ["unshare", "--map-root-user", "--net"]
    if not (shutil.which("unshare") and shutil.which("ip")):
        pytest.skip("unshare and ip are needed for a network namespace")
    if subprocess.run([*unshare_command, "true"], capture_output=True).returncode:
        pytest.skip("network namespaces are not allowed here")
    shell = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command = [*unshare_command, *shell, sys.executable, "-m", "homeact", *arguments]
    subprocess.run(command, env=os.environ | {"HOME": str(Path.cwd())}, check=True, timeout=600)


def read_statuses(directory):
    return pd.read_csv(Path(directory) / "leaderboard.csv", index_col="name")["status"].to_dict()


def test_sweep_loads_data_once_and_continues_after_failed_job(monkeypatch, capsys):
    loads, load_dataset = [], data_cache._load_dataset
    monkeypatch.setattr(
        data_cache, "_load_dataset", lambda run_config: loads.append(1) or load_dataset(run_config)
    )
    run_train_sweep("model=svm", "model.estimator.C=1,-1,10")
    statuses = read_statuses("checkpoints/sweep-1")
    assert statuses["C=1"] == statuses["C=10"] == "ok"
    assert statuses["C=-1"].startswith("failed")
    assert len(loads) == 1
    assert "homeact export run=checkpoints/sweep-1/C=1" in capsys.readouterr().out


def test_sweep_over_paths_and_seeds_reports_mean_and_std(capsys):
    shutil.copy("my rows, 2.csv", "é 1.csv")
    shutil.copy("my rows, 2.csv", "b.csv")
    arguments = ["data=table", "data.root=é 1.csv,b.csv", "model=naive_bayes", "split=paper"]
    dispatch_command("train", ["--multirun", *arguments, "seed=0,1", "out=out"])
    table = pd.read_csv("out/leaderboard.csv", index_col="name")
    first, second = table.loc[["root=é 1.csv,seed=0", "root=é 1.csv,seed=1"], "accuracy"]
    mean, std = (first + second) / 2, abs(first - second) / 2**0.5
    assert std > 0
    assert table.loc["root=é 1.csv,seed=0", "accuracy_std"] == pytest.approx(std)
    assert f"root=é 1.csv: {mean:.1%} ± {std:.1%} (2 seeds)" in capsys.readouterr().out


def test_resumed_search_repeats_no_trial_and_excludes_test_fold(monkeypatch):
    pytest.importorskip("optuna")
    started_names, run_training = [], comparison.run_training

    def run_or_interrupt(run_config, *arguments):
        started_names.append(run_config.out.name)
        if len(started_names) == 3:
            raise KeyboardInterrupt
        return run_training(run_config, *arguments)

    monkeypatch.setattr(comparison, "run_training", run_or_interrupt)
    arguments = ["model=svm", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=4"]
    with pytest.raises(KeyboardInterrupt):
        run_train_sweep(*arguments)
    run_train_sweep(*arguments)
    assert started_names.pop(2) == started_names[2]
    assert len(started_names) == len(set(started_names))
    predictions = {
        name: pd.read_csv(f"checkpoints/sweep-1/{name}/predictions.csv") for name in started_names
    }
    test_people = set(predictions.pop("tuned")["person"])
    assert all(test_people.isdisjoint(trial["person"]) for trial in predictions.values())
    assert set(predictions) == set(read_statuses("checkpoints/sweep-1"))


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["model=knn,lsmt"], "Did you mean lstm"),
        (["modle=knn,svm"], "Did you mean model"),
        (["model=voting", "hydra/sweeper=optuna"], "no hyperparameters|not installed"),
        (["model=knn,svm", "data.root=nowhere.csv"], "nowhere.csv"),
    ],
)
def test_invalid_arguments_raise_before_any_job(arguments, expected_message):
    with pytest.raises(HomeactError, match=expected_message):
        run_train_sweep(*arguments)
    assert not list(Path().glob("checkpoints/*"))


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local", "ray"])
def test_launcher_matches_single_process(launcher, capfd):
    pytest.importorskip(f"hydra_plugins.hydra_{launcher.removesuffix('_local')}_launcher")
    arguments = ["model=knn,naive_bayes", f"hydra/launcher={launcher}", "out=launched"]
    run_isolated("train", "--multirun", *TABLE_ARGUMENTS, *arguments)
    if launcher == "joblib":  # the other launchers redirect their workers' standard error
        assert "[job 2] model=naive_bayes" in capfd.readouterr().err
    expected = homeact.compare(
        {"name": "table", "root": Path("my rows, 2.csv")}, entries=["knn", "naive_bayes"]
    )
    leaderboard = pd.read_csv("launched/leaderboard.csv")
    assert leaderboard["auc"].tolist() == pytest.approx(expected.table["auc"].tolist())


def test_shards_share_output_directory(real_data):
    Path("images").mkdir()
    for image_path in sorted((real_data / "stills/working").iterdir())[:3]:
        shutil.copy(image_path, "images")
    dispatch_command(
        "extract", ["--multirun", "data.root=images", "shard=0,1", "shards=2", "out=out"]
    )
    tables = [pd.read_csv(f"out/shard-{shard}/extraction.csv") for shard in (0, 1)]
    assert sorted(pd.concat(tables)["path"]) == sorted(
        path.name for path in Path("images").iterdir()
    )
    assert pd.read_csv("out/jobs.csv")["status"].tolist() == ["ok", "ok"]


def test_ddp_matches_single_process_and_both_loggers_write():
    pytest.importorskip("tensorboard")
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    arguments = [*NETWORK_ARGUMENTS, "model.network.dropout=0", "trainer.accelerator=cpu"]
    dispatch_command("train", [*arguments, "out=single", "trainer.logger=csv"])
    ddp_arguments = ["trainer.devices=2", "trainer.strategy=ddp", "trainer.logger=tensorboard"]
    run_isolated("train", *arguments, "out=ddp", *ddp_arguments)
    single_probabilities, ddp_probabilities = (
        pd.read_csv(f"{out}/predictions.csv").filter(like="p_") for out in ("single", "ddp")
    )
    np.testing.assert_allclose(single_probabilities, ddp_probabilities, atol=1e-4)
    (table,) = Path("outputs/logs").glob("*/fold0/*/metrics.csv")
    (events,) = Path("outputs/logs").glob("*/fold0/*/events.*")
    losses = [event.value for event in EventAccumulator(str(events)).Reload().Scalars("train/loss")]
    assert losses == pytest.approx(pd.read_csv(table)["train/loss"].dropna().tolist(), abs=1e-4)
