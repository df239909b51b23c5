import hashlib
import json
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact.perception import cache, checkpoint
from homeact.perception.settings import PerceptionSettings
from homeact.resume import keys, source_code
from homeact.resume.keys import compute_digest, compute_resume_key
from homeact.structures.recording import Recording

NETWORK_SOURCE = """
class Network:
    def forward(self, mode):
        from .layers.blocks import WIDTH
        return mode in {"mean", "max", "sum"}
"""


def write_package(name):
    Path(name, "layers").mkdir(parents=True)
    Path(name, "network.py").write_text(NETWORK_SOURCE)
    Path(name, "layers/blocks.py").write_text("WIDTH = 8")
    return {"model": {"_target_": f"{name}.network.Network"}}


def test_key_covers_imported_modules_and_no_others(tmp_path, monkeypatch):
    settings = write_package("user_networks")
    monkeypatch.syspath_prepend(tmp_path)
    original_key = compute_resume_key(settings)
    Path("user_networks/plot.py").write_text("unrelated = True")
    assert compute_resume_key(settings) == original_key
    Path("user_networks/layers/blocks.py").write_text("WIDTH = 9")
    assert compute_resume_key(settings) != original_key


def test_key_does_not_follow_imports_into_another_environment(tmp_path, monkeypatch):
    (library_directory := tmp_path / "other/site-packages").mkdir(parents=True)
    (library_directory / "large_library.py").write_text("VERSION = 1")
    Path("library_user.py").write_text("def build(): import large_library")
    monkeypatch.syspath_prepend(library_directory)
    monkeypatch.syspath_prepend(tmp_path)
    file_digests, _ = source_code.describe_target("library_user.build")
    assert file_digests == [hashlib.sha256(Path("library_user.py").read_bytes()).hexdigest()]


def test_key_is_equal_in_another_process(tmp_path, monkeypatch):
    settings = write_package("shared_networks")
    monkeypatch.syspath_prepend(tmp_path)
    script = f"from homeact.resume.keys import *; print(compute_resume_key({settings}))"
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.strip() == compute_resume_key(settings)


def test_key_covers_code_without_source_file(monkeypatch):
    monkeypatch.setitem(sys.modules, "notebook", notebook := ModuleType("notebook"))
    resume_keys = set()
    for cell in ("width = 1\ndef build(): return width", "width = 2", "def build(): return -width"):
        exec(cell, vars(notebook))
        resume_keys.add(compute_resume_key({"_target_": "notebook.build"}))
    assert len(resume_keys) == 3


def test_key_covers_homeact_source(tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "describe_homeact", source_code.describe_homeact.__wrapped__)
    resume_keys = set()
    for version in ("old", "new"):
        (tmp_path / version / "nets").mkdir(parents=True)
        (tmp_path / version / "nets/mlp.py").write_text(version)
        monkeypatch.setattr(source_code, "PACKAGE_DIRECTORY", tmp_path / version)
        resume_keys.add(compute_resume_key({}))
    assert len(resume_keys) == 2


def test_key_covers_step_order_but_not_output_location():
    key = compute_resume_key({"steps": {"scale": 1, "pca": 1}, "out": "a"})
    assert key == compute_resume_key({"steps": {"scale": 1, "pca": 1}, "out": "b"})
    assert key != compute_resume_key({"steps": {"pca": 1, "scale": 1}, "out": "a"})


@given(st.integers(0, 5999))
def test_digest_covers_every_array_element_and_shape(index):
    array = np.zeros(6000, np.float32)
    digests = {compute_digest(array), compute_digest(array.reshape(2, -1))}
    array[index] = 1
    assert len(digests | {compute_digest(array)}) == 3


def test_recording_cache_key_is_that_of_release_0_1(monkeypatch):
    monkeypatch.setattr(cache, "get_model_fingerprint", lambda name, _: name)
    settings = PerceptionSettings(pose_hz=10, objects_hz=1)  # the defaults of that release
    names = ("name", "pose_hz", "objects_hz", "max_people", "device", "precision", "detector")
    key_values = [2, *(getattr(settings, name) for name in names), "pose"]
    expected = hashlib.sha256(json.dumps(key_values).encode()).hexdigest()[:16]
    assert cache.RecordingCache(Path(), settings, None).parts["tracks"] == f"tracks-{expected}"


@pytest.mark.parametrize("changed", ["version", "code"])
def test_extraction_state_is_discarded_after_upgrade(monkeypatch, changed):
    monkeypatch.setattr(checkpoint, "SAVE_INTERVAL_SECONDS", 0)
    checkpoint.ExtractionCheckpoint(Path("video")).append_frame(
        Recording(1.0), 1.0, lambda: ["state"]
    )
    assert checkpoint.ExtractionCheckpoint(Path("video")).state == ["state"]
    if changed == "version":
        monkeypatch.setattr(checkpoint, "STATE_VERSION", checkpoint.STATE_VERSION + 1)
    else:
        monkeypatch.setattr(keys, "describe_homeact", lambda: {"source": "edited"})
    assert checkpoint.ExtractionCheckpoint(Path("video")).state is None
