"""Interrupted, repeated and unexportable runs of train, compare and sweeps."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import BaggingClassifier
from sklearn.tree import DecisionTreeClassifier

import homeact
from homeact.cli import multirun
from homeact.cli.dispatch import dispatch_command
from homeact.errors import HomeactError
from homeact.models.estimators import fit_estimator
from homeact.models.lightning_classifier import LightningClassifier
from homeact.models.tabular import Tabular
from homeact.training import comparison

DATA = {"name": "table", "root": "rows.csv"}
SETTINGS = {"split": {"folds": 2}, "explain": False}
NETWORK = {"model": "mlp", "trainer": {"max_epochs": 1}, **SETTINGS}
ESTIMATOR_SOURCE = """
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from user_constants import CLASS_INDEX

def build_exportable():
    return LogisticRegression(C=1e-9, class_weight={CLASS_INDEX: 1000})

class ConstantClassifier(BaseEstimator):
    def fit(self, features, targets):
        self.n_features_in_ = features.shape[1]

    def predict_proba(self, features):
        return np.eye(2)[np.full(len(features), CLASS_INDEX)]
"""
USER_MODEL = {"name": "knn", "estimator": {"_target_": "user_model.ConstantClassifier"}}


def write_rows(separation=4.0):
    rng, targets = np.random.default_rng(0), np.resize([0, 0, 0, 1], 80)
    features = rng.normal(size=(80, 3)) + separation * np.eye(3)[targets]
    table = pd.DataFrame(features, columns=list("uvw"))
    table = table.assign(label=np.array(["sit", "walk"])[targets], person=np.arange(80) // 20)
    table.to_csv("rows.csv", index=False)


@pytest.fixture(autouse=True)
def _feature_table():
    write_rows()


@pytest.fixture
def write_user_model(tmp_path, monkeypatch):
    """Write estimators that always predict `class_index`, with and without an ONNX converter."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write_modules(class_index):
        Path("user_constants.py").write_text(f"CLASS_INDEX = {class_index}")
        Path("user_model.py").write_text(ESTIMATOR_SOURCE)
        unload_modules()

    def unload_modules():
        for name in ("user_model", "user_constants"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    yield write_modules
    unload_modules()


def raise_interrupt(*_):
    raise KeyboardInterrupt


def interrupt_after_folds(monkeypatch, **settings):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("homeact.training.run.write_report", raise_interrupt)
        homeact.train(DATA, **SETTINGS, **settings)


def interrupt_second_run(monkeypatch):
    started_names, run = [], comparison.run_training

    def run_or_interrupt(run_config, *arguments):
        started_names.append(run_config.out.name)
        return raise_interrupt() if len(started_names) == 2 else run(run_config, *arguments)

    monkeypatch.setattr(comparison, "run_training", run_or_interrupt)
    return started_names


def test_resumed_train_is_announced(monkeypatch, capsys):
    interrupt_after_folds(monkeypatch, model="knn")
    assert "Resuming" not in capsys.readouterr().err
    homeact.train(DATA, model="knn", **SETTINGS)
    assert "Completed folds: 2" in capsys.readouterr().err


@pytest.mark.parametrize("overwrite", [False, True])
def test_edited_user_code_invalidates_folds(monkeypatch, write_user_model, overwrite):
    model = {"name": "knn", "estimator": {"_target_": "user_model.build_exportable"}}
    write_user_model(class_index=0)
    interrupt_after_folds(monkeypatch, model=model)
    write_user_model(class_index=1)
    run = homeact.train(DATA, model=model, overwrite=overwrite, **SETTINGS)
    assert run.metrics["accuracy"] == 0.25


def test_failed_export_keeps_evaluation_and_checkpoint(monkeypatch, capsys):
    def raise_unsupported(*_):
        raise RuntimeError("aten::fft_rfft is not supported")

    monkeypatch.setattr(LightningClassifier, "export", raise_unsupported)
    run = homeact.train(DATA, **NETWORK)
    assert {path.name for path in run.folder.glob("[!.]*")} == {
        "metrics.json",
        "predictions.csv",
        "report.html",
        "config.yaml",
        "model.ckpt",
        "report_files",
        "training_files.csv",
    }
    for text in (capsys.readouterr().out, (run.folder / "report.html").read_text("utf-8")):
        assert "RuntimeError: aten::fft_rfft is not supported" in text


def test_incorrect_onnx_model_is_not_stored(monkeypatch):
    export = Tabular.export
    monkeypatch.setattr(
        Tabular, "export", lambda model, graph: graph.add_node("Neg", export(model, graph))
    )
    run = homeact.train(DATA, model="knn", **SETTINGS)
    assert run.metrics["export_error"].startswith("model.onnx disagrees with the trained model")
    assert "train again" not in run.metrics["export_error"]
    assert not (run.folder / "model.onnx").exists()


def test_unexportable_winner_is_ranked_but_not_recommended(write_user_model, capsys):
    write_user_model(class_index=0)
    write_rows(separation=0.0)
    knn = {"name": "knn", "estimator": {"n_neighbors": 1}}
    entries = {"constant": {"model": USER_MODEL}, "knn": {"model": knn}}
    assert homeact.compare(DATA, "out", entries, **SETTINGS).winner.name == "constant"
    assert "homeact export run=out/knn" in capsys.readouterr().out


def test_explicit_random_state_is_kept_and_unset_one_is_seeded():
    estimator = BaggingClassifier(DecisionTreeClassifier(), n_estimators=1, random_state=7)
    fit_estimator(estimator, np.eye(4), np.array([0, 1, 0, 1]), seed=3)
    assert (estimator.random_state, estimator.estimator.random_state) == (7, 3)


def test_overwrite_leaves_no_stale_checkpoint():
    homeact.train(DATA, "run", **NETWORK)
    assert Path("run/model.ckpt").exists()
    Path("run/notes.txt").write_text("user notes")
    homeact.train(DATA, "run", model="knn", overwrite=True, **SETTINGS)
    assert not Path("run/model.ckpt").exists()
    assert Path("run/notes.txt").read_text() == "user notes"


def test_compare_preserves_separate_run():
    report = homeact.train(DATA, "out/knn", model="knn", **SETTINGS).folder / "report.html"
    expected = report.read_bytes()
    for out in ("out/knn", "out"):
        for overwrite in (False, True):
            with pytest.raises(HomeactError, match="Choose another out="):
                homeact.compare(DATA, out, ["knn"], overwrite=overwrite, **SETTINGS)
    assert report.read_bytes() == expected


def test_resumed_comparison_refits_entry_whose_data_changed(monkeypatch, capsys):
    started_names = interrupt_second_run(monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        homeact.compare(DATA, entries=["knn", "naive_bayes"], **SETTINGS)
    write_rows(separation=0.0)
    table = homeact.compare(DATA, entries=["knn", "naive_bayes"], **SETTINGS).table
    assert started_names == ["knn", "naive_bayes"] * 2
    assert (table["accuracy"] < 0.9).all()
    assert "Resuming the interrupted comparison" in capsys.readouterr().err


def test_overwritten_comparison_resumes_and_leaves_no_stale_file(monkeypatch):
    homeact.compare(DATA, "out", ["logistic"], **SETTINGS)
    started_names = interrupt_second_run(monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        homeact.compare(DATA, "out", ["knn", "naive_bayes"], overwrite=True, **SETTINGS)
    assert not Path("out/leaderboard.csv").exists()
    homeact.compare(DATA, "out", ["knn", "naive_bayes"], overwrite=True, **SETTINGS)
    assert started_names == ["knn", "naive_bayes", "naive_bayes"]
    assert {path.name for path in Path("out").glob("*/")} == {"knn", "naive_bayes"}


def test_leaky_comparison_prints_no_expected_accuracy(capsys):
    homeact.compare(DATA, entries=["knn", "naive_bayes"], split="paper")
    assert "Expect " not in capsys.readouterr().out


def test_resumed_sweep_repeats_only_jobs_whose_input_changed(monkeypatch):
    for name in ("a", "b", "c"):
        Path(name).mkdir()
        Path(name, "weights").write_text("first")
    started_names = []

    def call_or_interrupt(function, settings):
        started_names.append(settings["run"])
        if started_names == ["a", "b", "c"]:
            raise KeyboardInterrupt
        settings["out"].mkdir(exist_ok=True)

    monkeypatch.setattr(multirun.config, "run_command", call_or_interrupt)
    with pytest.raises(KeyboardInterrupt):
        dispatch_command("export", ["--multirun", "run=a,b,c"])
    Path("b/weights").write_text("second")
    dispatch_command("export", ["--multirun", "run=a,b,c"])
    assert started_names[3:] == ["b", "c"]


def test_resumed_sweep_ranks_only_trials_of_current_attempt(monkeypatch):
    arguments = ["--multirun", "data=table", "data.root=rows.csv", "model=knn,naive_bayes", "out=o"]
    interrupt_second_run(monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        dispatch_command("train", arguments)
    # A search whose scores changed proposes other trials, and leaves such a stale record.
    (record_path,) = Path("o").glob(".unfinished-*/*.json")
    stale_record = json.loads(record_path.read_text()) | {
        "name": "stale",
        "status": "failed: stale",
    }
    record_path.with_name("stale.json").write_text(json.dumps(stale_record))
    dispatch_command("train", arguments)
    assert set(pd.read_csv("o/leaderboard.csv")["name"]) == {"model=knn", "model=naive_bayes"}
