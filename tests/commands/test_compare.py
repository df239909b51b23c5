import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import homeact
from homeact import config
from homeact.commands import compare as compare_module
from homeact.config.commands import resolve_command_config
from homeact.errors import HomeactError
from homeact.training import comparison
from homeact.training.model_factory import build_model

ENTRY_COUNTS = {
    "pose_objects": 15,
    "skeleton_ensemble": 4,
    "still_images": 4,
    "phone_sensors": 14,
    "motion_capture": 10,
}


@pytest.fixture
def table_data(tmp_path):
    rng, targets = np.random.default_rng(0), np.resize([0, 0, 1, 2], 160)
    table = pd.DataFrame(rng.normal(size=(160, 6)) + 3 * np.eye(6)[targets], columns=list("uvwpqr"))
    table = table.assign(
        label=np.array(["sit", "walk", "lie"])[targets], person=np.arange(160) // 40
    )
    table.to_csv(path := tmp_path / "rows ${1}.csv", index=False)
    return {"name": "table", "root": path}


def test_entries_share_folds_and_each_writes_a_run(table_data):
    leaderboard = homeact.compare(table_data, "out", entries=["knn", "naive_bayes"])
    table = pd.read_csv("out/leaderboard.csv", index_col="name")
    for name in ("knn", "naive_bayes"):
        metrics = json.loads(Path("out", name, "metrics.json").read_text())
        assert table.loc[name, "accuracy"] == pytest.approx(metrics["accuracy"])
    assert leaderboard.winner.metrics["accuracy"] == pytest.approx(table["accuracy"].max())
    assert 0.8 < leaderboard.fair_accuracy <= leaderboard.winner.metrics["accuracy"]
    with pytest.raises(HomeactError, match="already holds a result"):
        homeact.compare(table_data, "out", entries=["knn"])


def test_default_entries_skip_missing_feature_streams(table_data, monkeypatch):
    default_entries = {
        name: compare_module.DEFAULT_ENTRIES[name] for name in ("kernel-appearance", "logistic")
    }
    monkeypatch.setattr(compare_module, "DEFAULT_ENTRIES", default_entries)
    assert set(homeact.compare(table_data, model="knn").table["name"]) == {"knn", "logistic"}


def test_no_entry_starts_after_the_budget(table_data):
    table = homeact.compare(table_data, budget_seconds=1e-6).table
    assert table["name"][table["status"] == "ok"].tolist() == ["kernel"]
    assert table["status"][1:].str.startswith("not run").all()


def test_failed_entry_does_not_stop_other_entries(table_data):
    entries = {"bad": {"model": {"name": "svm", "estimator": {"C": -1}}}, "good": {"model": "knn"}}
    table = homeact.compare(table_data, entries=entries).table.set_index("name")
    assert table.loc["good", "status"] == "ok"
    assert "'C' parameter" in table.loc["bad", "status"]


def test_interrupted_comparison_resumes_in_its_directory(table_data, monkeypatch):
    started_models, run = [], comparison.run_training

    def interrupt_second_run(run_config, *arguments):
        started_models.append(run_config.model["name"])
        if len(started_models) == 2:
            raise KeyboardInterrupt
        return run(run_config, *arguments)

    monkeypatch.setattr(comparison, "run_training", interrupt_second_run)
    with pytest.raises(KeyboardInterrupt):
        homeact.compare(table_data, entries=["knn", "naive_bayes"])
    homeact.compare(table_data, entries=["knn", "naive_bayes"])
    assert started_models == ["knn", "naive_bayes", "naive_bayes"]
    assert [path.name for path in Path("checkpoints").iterdir()] == ["table-compare-1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"entries": ["lsmt"]}, "Did you mean lstm"),
        ({"entries": {"a": "knn"}}, "should be settings"),
        ({"only": ["logistik"]}, "Did you mean logistic"),
        ({"budget_seconds": 0}, "above 0"),
        ({"entries": ["mlp"], "trainer": {"devices": 2}}, "single homeact train"),
    ],
)
def test_invalid_arguments_raise_and_write_nothing(table_data, arguments, message):
    with pytest.raises(HomeactError, match=message):
        homeact.compare(table_data, "out", **arguments)
    assert not Path("out").exists()


def test_run_directories_are_unique_and_inside_the_output():
    group = comparison.RunGroup(Path("out"), Path("state"))
    directories = [
        group.get_run_directory(name) for name in ("a/b", "a_b", "a b", "..", "../x", "x" * 300)
    ]
    assert len(set(directories)) == 6
    assert all(directory.resolve().parent == Path("out").resolve() for directory in directories)


@pytest.mark.parametrize(("name", "count"), ENTRY_COUNTS.items())
def test_every_experiment_entry_builds(name, count):
    loader = config.ConfigLoader("compare")
    settings = resolve_command_config(
        homeact.compare, loader, loader.compose([f"experiment={name}"])
    )
    models = [build_model(entry["model"]) for entry in (settings, *settings["entries"].values())]
    assert len(models) == count + 1
    assert not any(entry["split"]["name"] != "grouped" for entry in settings["entries"].values())


def test_only_leaky_protocol_tests_on_synthetic_rows_and_warns(table_data):
    def detect_leakage(**arguments):
        leaderboard = homeact.compare(
            table_data, experiment="phone_sensors", only=["svc"], **arguments
        )
        page = (leaderboard.winner.folder / "report.html").read_text("utf-8")
        return leaderboard.winner.predictions["path"].str.startswith(
            "synthetic"
        ).any(), "leaks" in page

    assert detect_leakage() == (False, False)
    assert detect_leakage(split="leaky_oversampled") == (True, True)
