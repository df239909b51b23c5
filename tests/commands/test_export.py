import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import homeact
from homeact.errors import HomeactError
from homeact.models import zero_shot_detector
from homeact.perception.engines import model_cache
from homeact.perception.settings import PerceptionSettings
from homeact.runtime.bundle import load_bundle, write_manifest, write_reference_batch
from tests.models.fake_text import embed_fake_texts
from tests.runtime.factories import ACTIONS, copy_small_run


@pytest.fixture
def run(tmp_path_factory, tmp_path):
    return copy_small_run(tmp_path_factory, tmp_path)


@pytest.fixture
def copied_settings(monkeypatch):
    """The settings of each call to a fake `copy_models`."""
    calls = []

    def copy_models(settings, directory):
        calls.append(settings)
        (directory / "pose").mkdir(parents=True)
        (directory / "pose/model.bin").write_bytes(b"weights")

    monkeypatch.setattr(model_cache, "copy_models", copy_models)
    return calls


def rewrite_manifest(run, **changes):
    write_manifest(run, replace(load_bundle(run).manifest, **changes))


def test_export_defaults_to_newest_run_and_is_self_contained(run):
    shutil.move(run, "checkpoints/first")
    directory = homeact.export().folder
    shutil.rmtree("checkpoints/first")
    expected_names = {"manifest.json", "model.onnx", "golden.npz", "points.npy", "requirements.txt"}
    assert {path.name for path in directory.glob("[!.]*")} == expected_names
    bundle = load_bundle(directory)
    bundle.verify_outputs()
    assert bundle.classes == ACTIONS


def test_requirements_are_pinned_and_exclude_training_libraries(run):
    lines = (homeact.export(run, "bundle").folder / "requirements.txt").read_text().split()
    packages = {name for name, _ in (line.split("==") for line in lines)}
    assert packages >= {"onnxruntime", "openvino", "omegaconf"}
    assert not packages & {"torch", "pytorch-lightning", "scikit-learn", "scipy", "matplotlib"}


def test_output_mismatch_raises_and_writes_nothing(run):
    bundle = load_bundle(run)
    windows, expected = bundle.reference_batch
    write_reference_batch(run, windows, expected[:, ::-1])
    write_manifest(run, bundle.manifest)
    with pytest.raises(HomeactError, match="disagrees"):
        homeact.export(run, "bundle")
    assert not Path("bundle").exists()


def test_video_model_includes_checksummed_perception_models(run, copied_settings):
    rewrite_manifest(run, from_images=True, perception=PerceptionSettings(name="mediapipe"))
    homeact.export(run, "bundle")
    assert [settings.name for settings in copied_settings] == ["fast"]
    assert load_bundle("bundle").perception.name == "fast"
    reexported = homeact.export("bundle", "again")
    assert len(copied_settings) == 1
    (reexported.perception_models / "pose/model.bin").write_bytes(b"weighty")
    with pytest.raises(HomeactError, match=r"model\.bin is missing or corrupt"):
        load_bundle("again")


def test_recorded_keypoints_export_with_perception_models(run, copied_settings):
    # A format 1 run on clips of `record keypoints_only=true` has these values, and object boxes.
    rewrite_manifest(run, simulated=False, from_images=False)
    assert homeact.export(run, "bundle").perception_models is not None


def test_overwrite_is_required_and_removes_stale_models(run, copied_settings):
    homeact.export(run, "bundle", perception_models=True)
    with pytest.raises(HomeactError, match="overwrite=true"):
        homeact.export(run, "bundle")
    homeact.export(run, "bundle", overwrite=True)
    assert load_bundle("bundle").perception_models is None


def test_export_without_run_raises():
    with pytest.raises(HomeactError, match="needs run="):
        homeact.export()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"format": "onxx"}, "format=onxx is not supported.*onnx"),
        ({"run": "run", "actions": "paper"}, "either run= or actions="),
        ({"format": "onnx", "perception_models": True}, "cannot include perception models"),
        ({"run": "absent.ckpt"}, r"absent\.ckpt is not a file"),
    ],
)
def test_invalid_arguments_raise_and_write_nothing(arguments, message):
    with pytest.raises(HomeactError, match=message):
        homeact.export(out="exported", **arguments)
    assert not Path("exported").exists()


@pytest.mark.parametrize(("actions", "class_count"), [("paper", 8), (["reading", "yoga"], 2)])
def test_action_names_export_with_the_encoder(actions, class_count, copied_settings, monkeypatch):
    monkeypatch.setattr(zero_shot_detector, "load_text_embeddings", embed_fake_texts)
    homeact.export(actions=actions, out="bundle")
    bundle = load_bundle("bundle")
    bundle.verify_outputs()
    assert len(bundle.classes) == class_count
    assert [list(settings.encoders) for settings in copied_settings] == [["siglip2"]]
