"""Networks as `homeact train` fits them."""

import logging
import re
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch

import homeact
from homeact import ActionModule, HomeactError, config
from homeact.cli.main import main
from homeact.data.feature_store import FeatureStore
from homeact.models.lightning_classifier import LightningClassifier
from homeact.runtime.bundle import load_bundle
from homeact.structures.feature_table import FeatureTable
from homeact.training.model_factory import build_model
from tests.test_docs import ROOT, extract_snippets

PAGE = ROOT / "docs/lightning.md"
NETWORK = {"name": "custom", "network": {"_target_": f"{__name__}.ChannelNetwork"}}
OVERRIDES = [
    "model=custom",
    f"model.network._target_={__name__}.ChannelNetwork",
    "trainer.max_epochs=4",
    "datamodule.batch_size=8",
    f"+callbacks.probe._target_={__name__}.Probe",
]


class ChannelNetwork(torch.nn.Module):
    def __init__(self, class_count):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Dropout(0.2), torch.nn.Linear(3, class_count))

    def forward(self, batch):
        return self.layers(batch["channels"][:, 0])


class Probe(pl.Callback):
    """Records (epoch, training windows, threads), and sends one of `signals` in epoch 2."""

    epochs = signals = None

    def on_train_epoch_start(self, trainer, module):
        window_count = len(trainer.train_dataloader.dataset)
        self.epochs.append((trainer.current_epoch, window_count, torch.get_num_threads()))
        if trainer.current_epoch == 2 and self.signals:
            signal.raise_signal(self.signals.pop())


@pytest.fixture(autouse=True)
def epochs(monkeypatch):
    monkeypatch.setattr(Probe, "epochs", [])
    monkeypatch.setattr(Probe, "signals", [])
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield Probe.epochs
    signal.signal(signal.SIGINT, previous_handler)


@pytest.fixture
def _skip_export(monkeypatch):
    def raise_unsupported(*_):
        raise RuntimeError("the exporter takes seconds")

    monkeypatch.setattr(LightningClassifier, "export", raise_unsupported)


def make_rows(people, labels=("sit", "walk")):
    """Return ten rows for each of `people`, which depend only on the person."""
    targets = np.arange(10 * len(people)) % len(labels)
    noise = np.vstack([np.random.default_rng(person).normal(size=(10, 3)) for person in people])
    table = pd.DataFrame(noise + 4 * np.eye(3)[targets], columns=list("uvw"))
    return table.assign(label=np.array(labels)[targets], person=np.repeat(people, 10))


def make_windows(rows):
    paths = list(map(str, rows.index))
    table = FeatureTable(paths, list("uvw"), rows[list("uvw")].to_numpy())
    return FeatureStore.from_windows(table.get_windows(paths))


def fit_rows(rows, overrides, directory=None):
    model = build_model(config.load_config("train", overrides)["model"])
    model.fit(make_windows(rows), rows["label"].to_numpy(str), rows["person"].to_numpy(), directory)
    return model


def fit_model(*overrides, directory=None):
    return fit_rows(make_rows(range(4)), [*OVERRIDES, *overrides], directory)


def train_rows(rows, **settings):
    rows.to_csv("rows.csv", index=False)
    settings = {"trainer": {"max_epochs": 1}, "split": {"folds": 2}, "explain": False} | settings
    return homeact.train({"name": "table", "root": "rows.csv"}, model=NETWORK, **settings)


def test_best_validated_epoch_count_is_refitted_on_all_windows(epochs):
    # The loss falls, so with mode=max the first validated epoch is the best.
    overrides = ["callbacks=early_stopping", "callbacks.early_stopping.mode=max"]
    overrides += ["callbacks.early_stopping.patience=1", "+trainer.check_val_every_n_epoch=2"]
    fit_model(*overrides, "trainer.max_epochs=9")
    assert [epoch[:2] for epoch in epochs] == [(0, 30), (1, 30), (2, 30), (3, 30), (0, 40), (1, 40)]
    model = fit_model(*overrides, "model.refit=false")
    assert model.get_checkpoints()[""]["epoch"] == 1 and len(model.curve) == 4


@pytest.mark.parametrize(
    ("signal_number", "expected_type", "expected_args"),
    [(signal.SIGINT, KeyboardInterrupt, ()), (signal.SIGTERM, SystemExit, (143,))],
)
def test_interrupted_fit_resumes_to_identical_weights(
    signal_number, expected_type, expected_args, epochs, tmp_path
):
    Probe.signals.append(signal_number)
    with pytest.raises((KeyboardInterrupt, SystemExit)) as caught:
        fit_model(directory=tmp_path)
    assert (caught.type, caught.value.args) == (expected_type, expected_args)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    resumed = fit_model(directory=tmp_path)
    assert [epoch[0] for epoch in epochs] == [0, 1, 2, 2, 3]
    expected = fit_model()
    torch.testing.assert_close(resumed.module.state_dict(), expected.module.state_dict())
    assert resumed.curve == expected.curve


@pytest.mark.usefixtures("_skip_export")
def test_sigterm_exits_143_and_command_resumes(monkeypatch, capsys, epochs):
    Probe.signals.append(signal.SIGTERM)
    make_rows(range(2)).to_csv("rows.csv", index=False)
    arguments = [*OVERRIDES, "data=table", "data.root=rows.csv", "folds=first", "out=run"]
    monkeypatch.setattr(sys, "argv", ["homeact", "train", *arguments])
    assert main() == 143
    assert capsys.readouterr().err.endswith("homeact: stopped by SIGTERM.\n")
    assert not Path("run/metrics.json").exists()
    assert main() == 0
    assert [epoch[0] for epoch in epochs[:5]] == [0, 1, 2, 2, 3]


def test_fit_uses_one_thread_and_leaves_no_global_state(epochs, monkeypatch):
    def get_state():
        level = logging.getLogger("pytorch_lightning").level
        is_deterministic = torch.are_deterministic_algorithms_enabled()
        return level, torch.get_rng_state().tolist(), torch.get_num_threads(), is_deterministic

    monkeypatch.setenv("SLURM_NTASKS", "4")
    thread_count = torch.get_num_threads()
    torch.set_num_threads(2)
    expected = get_state()
    fit_model()
    actual = get_state()
    torch.set_num_threads(thread_count)
    assert actual == expected and {epoch[2] for epoch in epochs} == {1}


@pytest.mark.parametrize(
    "overrides",
    [
        "optimizer.lr=1e-3 scheduler=cosine loss=focal callbacks=default logger=csv trainer=cpu "
        "trainer.precision=bf16-mixed +trainer.gradient_clip_val=1",
        "optimizer=sgd scheduler=plateau trainer.logger=csv",
        "optimizer=adam scheduler=step callbacks=none logger=csv",
    ],
)
def test_config_groups_train_and_log(overrides):
    fit_model(*overrides.split(), "trainer.max_epochs=1")
    (path,) = Path("outputs/logs").glob("*/fit/*/metrics.csv")
    assert pd.read_csv(path)[["train/loss", "val/loss", "val/f1"]].notna().any().all()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("optimizer.lr=-1", "Invalid learning rate"),
        ("optimizer.lr=1e30", "diverged"),
        ("datamodule.batch_size=0", "batch_size=0"),
        ("trainer.precision=7", "Precision 7 is invalid"),
        ("+model.network.width=3", "unexpected keyword argument 'width'"),
    ],
)
def test_invalid_setting_is_explained(override, message):
    with pytest.raises(HomeactError, match=message):
        fit_model(override)


def test_fast_dev_run_saves_no_run():
    assert train_rows(make_rows(range(2)), trainer={"fast_dev_run": True}, out="run") is None
    assert not Path("run").exists()


@pytest.mark.usefixtures("_skip_export")
def test_fine_tuning_never_reports_pretraining_data_as_held_out():
    checkpoint_path = train_rows(make_rows([0, 1])).folder / "model.ckpt"
    settings = {"ckpt_path": checkpoint_path, "optimizer": {"lr": 0.0}, "folds": "all"}
    run = train_rows(make_rows([2, 3], labels=("lie", "run", "sit")), **settings)
    old, new = map(ActionModule.load_from_checkpoint, (checkpoint_path, run.folder / "model.ckpt"))
    assert new.classes == ["lie", "run", "sit"] and not run.metrics["leaks"]
    assert torch.equal(new.network.layers[1].weight[2], old.network.layers[1].weight[0])

    settings["ckpt_path"] = run.folder / "model.ckpt"
    run = train_rows(make_rows([1, 4, 5]), **settings)
    assert set(run.predictions["person"]) == {"4", "5"} and not run.metrics["leaks"]
    for rows in (make_rows([0, 1]), make_rows([6, 7]).replace({"person": {6: 0}})):
        metrics = train_rows(rows, **settings).metrics
        assert metrics["leaks"] and "no test person" not in metrics["split"]


def test_fine_tuned_fusion_network_predicts_a_new_class():
    overrides, labels = ["model=fusion", "trainer.max_epochs=1"], ("sit", "walk", "lie")
    torch.save(fit_rows(make_rows(range(4)), overrides).get_checkpoints()[""], "old.ckpt")
    model = fit_rows(make_rows([4, 5], labels), [*overrides, "ckpt_path=old.ckpt"])
    rows = make_rows([6, 7, 8], labels)
    is_correct = model.classes[model.predict_proba(make_windows(rows)).argmax(1)] == rows["label"]
    assert is_correct.groupby(rows["label"]).mean().min() >= 0.8


def test_documented_user_classes_train_export_and_fine_tune(monkeypatch, capsys):
    fine_tuning_code, user_code = extract_snippets(PAGE, r"python title=\S+")
    Path("mine.py").write_text(user_code)
    command = re.search(r"homeact train model=custom.*?(?=```)", PAGE.read_text("utf-8"), re.DOTALL)
    arguments = command[0].replace("\\", "").split()
    arguments += ["data.homes=3", "data.clips_per_action=1", "data.seconds=2", "folds=first"]
    monkeypatch.setattr(sys, "argv", [*arguments, "trainer.max_epochs=1", "out=run"])
    monkeypatch.setattr(sys, "path", list(sys.path))
    try:
        assert main() == 0
        assert "tensor(" in capsys.readouterr().out
        load_bundle("run").verify_outputs()
        new_home = {"name": "simulated", "homes": 3, "clips_per_action": 1, "seconds": 2, "seed": 1}
        exec(fine_tuning_code.replace('"new_home"', repr(new_home)), namespace := {})
        assert "test/f1" in namespace["trainer"].callback_metrics
    finally:
        sys.modules.pop("mine", None)


@pytest.mark.parametrize("override", ["model.network._target_=absent.Net", "trainer.accelerator=x"])
def test_unusable_setting_fails_before_data_is_loaded(override):
    with pytest.raises(HomeactError, match=r"absent\.Net|invalid accelerator"):
        build_model(config.load_config("train", [*OVERRIDES, override])["model"])
