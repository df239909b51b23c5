import inspect
import os
import sys
from pathlib import Path

import hydra
import pytest
import yaml
from hydra.core.config_store import ConfigStore

import homeact
from homeact import config
from homeact.cli.arguments import quote_argument
from homeact.cli.dispatch import dispatch_command
from homeact.cli.multirun_overrides import plan_sweep
from homeact.errors import HomeactError


@pytest.fixture
def resolve_arguments(monkeypatch):
    """Return the config that a command line would run."""

    def resolve(*arguments, name="train"):
        configs = []
        monkeypatch.setattr("homeact.cli.dispatch.run_command", lambda _, one: configs.append(one))
        dispatch_command(name, list(arguments))
        return configs[0]

    return resolve


@pytest.mark.parametrize("name", homeact.COMMANDS)
def test_config_file_has_the_defaults_of_the_signature(name):
    values = yaml.safe_load((config.CONFIG_DIRECTORY / f"{name}.yaml").read_text())
    for entry in values.pop("defaults", []):
        values |= entry if isinstance(entry, dict) else {}
    assert values == {
        key: "???" if parameter.default is parameter.empty else parameter.default
        for key, parameter in inspect.signature(getattr(homeact, name)).parameters.items()
    }


@pytest.mark.parametrize("path", ["my clips, [1] é", "a'b\"c", "${seed}", "x\\${y}", "007"])
def test_existing_path_is_literal(path):
    Path(path).mkdir()
    override = quote_argument(f"data.root={path}", homeact.extract, is_multirun=True)
    assert config.load_config("extract", [override])["data"]["root"] == path
    assert config.resolve_arguments("extract", {"data": path})["data"]["root"] == path


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("data.root=a b,é", "data.root='a b','é'"),
        ("data.root='a, b',c", "data.root='a, b','c'"),
        ("cache=${oc.env:A,b},c", "cache='${oc.env:A,b}','c'"),
        ("out=a,b", "out='a,b'"),
        ("folds=choice(all,first)", "folds=choice(all,first)"),
    ],
)
def test_comma_sweeps_under_multirun(argument, expected):
    assert quote_argument(argument, homeact.train, is_multirun=True) == expected


def test_paths_interpolate(resolve_arguments, monkeypatch):
    monkeypatch.setenv("CLIPS", "my clips")
    values = resolve_arguments(
        "data=clips", "data.root=${oc.env:CLIPS}/é", "model=knn", "out=runs/${model.name}"
    )
    assert (values["data"]["root"], values["out"]) == ("my clips/é", "runs/knn")


def test_cfg_prints_config_without_running(capsys):
    dispatch_command("train", ["model=svm", "seed=3", "--cfg", "job", "--resolve", "-p", "model"])
    model = yaml.safe_load(capsys.readouterr().out)
    assert (model["name"], model["seed"]) == ("svm", 3)
    assert not list(Path().iterdir())


def test_user_config_extends_built_in_files(resolve_arguments):
    Path("my conf/model").mkdir(parents=True)
    Path("my conf/model/rbf.yaml").write_text("defaults: [svm, _self_]\nestimator: {C: 7}")
    Path("my conf/lab.yaml").write_text("defaults: [train, override model: rbf, _self_]\nseed: 5")
    model = resolve_arguments("--config-dir", "my conf", "--config-name", "lab")["model"]
    assert (model["name"], model["estimator"]["C"], model["seed"]) == ("rbf", 7, 5)
    ensemble = resolve_arguments("-cd", "my conf", "model=voting", "model.members=[rbf]")["model"]
    assert list(ensemble["members"]) == ["0_rbf"]
    assert "HOMEACT_CONF" not in os.environ


@pytest.mark.parametrize(
    ("arguments", "key"),
    [
        (["model=svm", "trainer.max_epochs=3"], "trainer.max_epochs"),
        (["model=voting", "model.members=[knn]", "ckpt_path=a.ckpt"], "ckpt_path"),
        (["model=visual_words", "features.streams=[joints]"], "features.streams"),
        (["model=names", "tune=2"], "tune"),
    ],
)
def test_ignored_setting_raises(resolve_arguments, arguments, key):
    with pytest.raises(HomeactError, match=f"would ignore {key}"):
        resolve_arguments(*arguments)


def test_ignored_python_argument_raises():
    with pytest.raises(HomeactError, match=r"model=svm would ignore trainer\.max_epochs"):
        homeact.train(model="svm", trainer={"max_epochs": 3})


def test_setting_that_one_member_uses_is_accepted(resolve_arguments):
    values = resolve_arguments("model=voting", "model.members=[knn,mlp]", "trainer.max_epochs=3")
    assert values["model"]["members"]["1_mlp"]["trainer"]["max_epochs"] == 3


def test_search_space_of_network_composes():
    pytest.importorskip("optuna")
    loader = config.ConfigLoader("train")
    plan = plan_sweep(homeact.train, loader, ["model=mlp", "hydra/sweeper=optuna"])
    (key,) = (key for key in plan.swept_keys if key.endswith("optimizer.lr"))
    model = config.load_config("train", ["model=mlp", f"{key}=0.5"])["model"]
    assert model["optimizer"]["lr"] == 0.5
    assert config.apply_overrides(model, {"optimizer.lr": 0.1})["optimizer"]["lr"] == 0.1


def test_override_through_reference_names_the_group_key():
    with pytest.raises(HomeactError, match=r"Did you mean optimizer\.lr"):
        config.load_config("train", ["model=mlp", "model.optimizer.lr=1"])


def test_target_is_imported_from_working_directory(monkeypatch):
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    Path("user_targets.py").write_text("def collect(**values): return values")
    target = {"_target_": "user_targets.collect"}
    node = target | {"name": "outer", "root": "${1}", "child": target | {"name": "inner"}}
    assert config.instantiate(node) == {"root": "${1}", "child": {"name": "inner"}}
    with pytest.raises(HomeactError, match=r"Cannot import user_targets\.absent"):
        config.instantiate({"_target_": "user_targets.absent"})


def test_enclosing_hydra_application_is_unchanged():
    Path("app.yaml").write_text("value: 1")
    with hydra.initialize_config_dir(str(Path.cwd()), version_base="1.2"):
        config.load_config("train")
        assert hydra.compose("app").value == 1
        assert str(hydra.version.getbase()) == "1.2"
    assert "train.yaml" not in ConfigStore.instance().repo
