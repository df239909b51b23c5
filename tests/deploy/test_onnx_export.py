"""Tracing all pose and object features is slow, so only HOMEACT_TEST_SLOW=1 tests it."""

import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest

import homeact
from homeact.deploy import onnx_export
from homeact.deploy.bundle_copy import copy_model_files
from homeact.errors import HomeactError
from homeact.features.raw_tensors import encode_windows
from homeact.runtime.bundle import describe_mismatch, load_bundle, write_manifest
from homeact.runtime.detector import FEATURE_COUNT, Detector
from homeact.runtime.few_shot import FewShotClass

SENSOR_BUNDLE = Path(__file__).parents[1] / "fixtures/v2/bundle"


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """The sensor fixture, with a temperature, a detector and a few-shot class."""
    source, directory = load_bundle(SENSOR_BUNDLE), tmp_path_factory.mktemp("bundle")
    copy_model_files(source, directory, include_perception=False)
    np.save(directory / "points.npy", np.vstack([source.prototypes, source.prototypes[:1]]))
    weights = np.random.default_rng(0).normal(0, 0.3, (3, FEATURE_COUNT))
    manifest = replace(
        source.manifest,
        classes=[*source.classes, "Tür öffnen"],
        inverse_temperature=0.3,
        unknown_threshold=0.0,
        few_shot_classes=[FewShotClass(0.2)],
        detector=Detector([0.4, 0.6, None], weights=weights.tolist()),
    )
    return write_manifest(directory, manifest)


@pytest.fixture(scope="module")
def directory(bundle, tmp_path_factory):
    return homeact.export(bundle.folder, tmp_path_factory.mktemp("onnx"), format="onnx").folder


def run_model(directory, tensors):
    session = onnxruntime.InferenceSession(directory / "model.onnx")
    outputs = session.run(None, {value.name: tensors[value.name] for value in session.get_inputs()})
    return dict(zip([value.name for value in session.get_outputs()], outputs, strict=True))


@pytest.mark.parametrize("batch_size", [1, 5])
def test_outputs_match_the_bundle_on_new_windows(bundle, directory, batch_size):
    windows = bundle.reference_batch[0][:batch_size]
    windows = replace(windows, channels=1.1 * windows.channels)
    windows.channels[:, 3:9] = np.nan
    tensors = encode_windows(windows)
    tensors["channels"][:, 3:9] = 1e6  # masked
    outputs, scores = run_model(directory, tensors), bundle.predict(windows)
    np.testing.assert_allclose(outputs["probabilities"], bundle.calibrate(scores), atol=1e-4)
    expected = bundle.compute_detection_scores(scores)
    np.testing.assert_allclose(outputs["detection_scores"], expected, atol=1e-4)


def test_example_has_exactly_the_inputs_and_outputs(directory):
    assert {path.name for path in directory.glob("[!.]*")} == {"model.onnx", "example.npz"}
    example = dict(np.load(directory / "example.npz"))
    outputs = run_model(directory, example)
    inputs = {"channels", "channels_mask", "channel_bands", "channel_bands_mask"}
    assert example.keys() == inputs | outputs.keys()
    assert all(np.isfinite(array).all() for array in example.values())
    np.testing.assert_allclose(outputs["probabilities"], example["probabilities"], atol=1e-6)


def test_model_is_valid_and_has_metadata_but_no_local_paths(bundle, directory):
    model = onnx.load(directory / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    metadata = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    assert metadata["classes"] == bundle.classes
    assert metadata["thresholds"] == [0.4, 0.6, None, 0.5]
    assert str(Path(homeact.__file__).parent).encode() not in model.SerializeToString()


def test_mismatch_raises_and_writes_nothing(bundle, directory, tmp_path, monkeypatch):
    copy_model_files(bundle, tmp_path, include_perception=False)
    write_manifest(tmp_path, replace(bundle.manifest, inverse_temperature=3.0))
    stale_model = onnx.load(directory / "model.onnx")
    monkeypatch.setattr(onnx_export, "_build_model", lambda *arguments: stale_model)
    with pytest.raises(HomeactError, match="disagree with the run"):
        homeact.export(tmp_path, tmp_path / "exported", format="onnx")
    assert not (tmp_path / "exported").exists()


def test_export_never_replaces_the_model_of_a_bundle(bundle):
    homeact.export(bundle.folder, "bundle")
    with pytest.raises(HomeactError, match=r"model\.onnx"):
        homeact.export(bundle.folder, "bundle", overwrite=True, format="onnx")
    load_bundle("bundle").verify_outputs()


def test_lightgbm_run_matches_its_bundle_with_missing_values():
    rng, targets = np.random.default_rng(0), np.resize([0, 1, 2], 120)
    values = rng.normal(size=(120, 3)) + 3 * np.eye(3)[targets]
    values[rng.random(values.shape) < 0.1] = np.nan
    table = pd.DataFrame(values, columns=list("uvw"))
    table.assign(label=np.array(["a", "b", "c"])[targets]).to_csv("rows.csv", index=False)
    data = {"name": "table", "root": "rows.csv"}
    run = load_bundle(homeact.train(data, "run", model="lightgbm", explain=False).folder)
    directory = homeact.export("run", "exported", format="onnx").folder
    windows = run.reference_batch[0]
    actual = run_model(directory, encode_windows(windows))["probabilities"]
    np.testing.assert_allclose(actual, run.calibrate(run.predict(windows)), atol=1e-4)


@pytest.mark.skipif("HOMEACT_TEST_SLOW" not in os.environ, reason="HOMEACT_TEST_SLOW is not set")
def test_format_1_bundle_exports_with_its_pose_and_object_features():
    source = load_bundle(SENSOR_BUNDLE.parents[1] / "v1/bundle")
    directory = homeact.export(source.folder, "exported", format="onnx").folder
    windows = source.reference_batch[0]
    actual = run_model(directory, encode_windows(windows))["probabilities"]
    assert describe_mismatch(actual, source.calibrate(source.predict(windows))) is None
