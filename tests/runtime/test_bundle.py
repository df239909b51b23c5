import json
import shutil

import numpy as np
import pytest

from homeact.errors import HomeactError
from homeact.runtime.bundle import load_bundle, write_manifest, write_reference_batch
from tests.runtime.factories import ACTIONS, copy_small_run


@pytest.fixture
def run(tmp_path_factory, tmp_path):
    return copy_small_run(tmp_path_factory, tmp_path)


def edit_manifest(run, **changes):
    path = run / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("name", ["model.onnx", "golden.npz", "points.npy"])
@pytest.mark.parametrize("corruption", ["bit_flip", "truncated", "deleted"])
def test_corrupt_file_raises_with_its_name(run, name, corruption):
    content = bytearray((run / name).read_bytes())
    content[len(content) // 2] ^= 1
    (run / name).write_bytes(content[:100] if corruption == "truncated" else content)
    if corruption == "deleted":
        (run / name).unlink()
    with pytest.raises(HomeactError, match=f"{name} is missing or corrupt"):
        load_bundle(run)


@pytest.mark.parametrize("text", ["", '{"homeact_format": 1, "cla', "[]", '{"homeact_format": 1}'])
def test_corrupt_manifest_raises_with_its_name(run, text):
    (run / "manifest.json").write_text(text)
    with pytest.raises(HomeactError, match=r"manifest\.json is corrupt"):
        load_bundle(run)


@pytest.mark.parametrize(
    "change",
    [{"classes": ACTIONS[:2]}, {"sharpness": "high"}, {"areas": []}, {"sha256": {}}],
)
def test_invalid_manifest_value_is_rejected(run, change):
    edit_manifest(run, **change)
    with pytest.raises(HomeactError, match="corrupt"):
        load_bundle(run)


def test_directory_without_bundle_is_rejected(tmp_path):
    with pytest.raises(HomeactError, match="is not a homeact run or bundle"):
        load_bundle(tmp_path)
    (tmp_path / "manifest.json").write_text('{"name": "a web app"}')
    with pytest.raises(HomeactError, match="is not a homeact bundle"):
        load_bundle(tmp_path)


def test_newer_format_requests_an_upgrade(run):
    edit_manifest(run, homeact_format=99, novelty=True)
    with pytest.raises(HomeactError, match=r"format 99.*Upgrade homeact"):
        load_bundle(run)


def test_areas_and_threshold_can_be_edited(run):
    edit_manifest(run, areas={"working_out": "gym"}, unknown_below=None)
    bundle = load_bundle(run)
    assert (bundle.areas, bundle.manifest.unknown_threshold) == ({"working_out": "gym"}, None)


def test_target_in_manifest_is_not_instantiated(run, tmp_path):
    edit_manifest(run, perception={"_target_": "os.mkdir", "path": str(tmp_path / "ran")})
    with pytest.raises(HomeactError, match="corrupt"):
        load_bundle(run)
    assert not (tmp_path / "ran").exists()


def test_pickle_is_not_loaded_despite_valid_checksum(run):
    manifest = load_bundle(run).manifest
    np.save(run / "points.npy", np.array([{}, {}, {}]), allow_pickle=True)
    write_manifest(run, manifest)
    with pytest.raises(HomeactError, match=r"points\.npy is corrupt"):
        load_bundle(run)


def test_invalid_onnx_model_raises_with_its_name(run):
    manifest = load_bundle(run).manifest
    shutil.copyfile(run / "points.npy", run / "model.onnx")
    with pytest.raises(HomeactError, match=r"model\.onnx cannot be run"):
        write_manifest(run, manifest).verify_outputs()


@pytest.mark.parametrize(
    ("row_count", "error", "is_valid"), [(1, 0.5, True), (2, 0.03, False), (1, np.nan, False)]
)
def test_verify_outputs_tolerates_only_one_mismatch(run, row_count, error, is_valid):
    bundle = load_bundle(run)
    windows, expected = bundle.reference_batch
    assert np.isnan(windows.keypoints).all(axis=(1, 2, 3)).any()
    expected[:row_count, 0] += error
    write_reference_batch(run, windows, expected)
    changed = write_manifest(run, bundle.manifest)
    if is_valid:
        changed.verify_outputs()
    else:
        with pytest.raises(
            HomeactError, match=f"disagrees with the trained model on {row_count} of"
        ):
            changed.verify_outputs()
