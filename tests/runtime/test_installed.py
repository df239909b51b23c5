"""Tests the installed wheel: it trains on real clips, and its bundle runs without torch."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest

from homeact.deploy.requirements import LIBRARIES
from tests.perception.fakes import requires_weights

pytestmark = requires_weights
REPOSITORY_ROOT = Path(__file__).parents[2]
CLASSES = ["golf", "pullup"]
API_SCRIPT = """
import json, sys
from dataclasses import asdict
from importlib.metadata import packages_distributions
from importlib.util import find_spec

import av
import homeact
from homeact.runtime.bundle import load_bundle
from homeact.runtime.stream import Stream

assert not any(map(find_spec, ["torch", "pytorch_lightning", "ultralytics", "sklearn", "scipy"]))
bundle, video = sys.argv[1:]
homeact.predict(video, bundle, out="api")
stream, segments = Stream(load_bundle(bundle)), []
for frame in av.open(video).decode(video=0):
    if update := stream.push(frame.to_ndarray(format="rgb24"), frame.time):
        segments += update.ended
distributions = packages_distributions()
used = [name.lower() for module in list(sys.modules) for name in distributions.get(module, [])]
print(json.dumps({"segments": list(map(asdict, segments + stream.finish())), "used": used}))
"""


def run_process(*arguments, cwd=None, **variables):
    environment = {
        key: value for key, value in os.environ.items() if key != "PYTHONPATH"
    } | variables
    process = subprocess.run(
        list(map(str, arguments)),
        cwd=cwd,
        env=environment,
        text=True,
        capture_output=True,
        timeout=900,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def create_venv(directory, *arguments):
    venv.create(directory, symlinks=True)
    pip = sys.executable, "-m", "pip", "--python", directory / "bin/python"
    run_process(*pip, "install", "--quiet", "--no-compile", "--no-deps", *arguments)
    return directory / "bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run_process(
        sys.executable,
        "-m",
        "pip",
        "wheel",
        "--quiet",
        "--no-deps",
        "-w",
        directory,
        REPOSITORY_ROOT,
    )
    return next(directory.glob("*.whl"))


@pytest.fixture(scope="module")
def work_directory(wheel, real_data, tmp_path_factory):
    """A directory with a run and a bundle from the wheel, using this environment's libraries."""
    directory = tmp_path_factory.mktemp("work")
    for label in CLASSES:
        (directory / "clips" / label).mkdir(parents=True)
        for clip in sorted((real_data / "jhmdb" / label).iterdir())[::8][:5]:
            shutil.copy(clip, directory / "clips" / label)
    bin_directory = create_venv(directory / "venv", wheel)
    (packages,) = directory.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    module_path = run_process(
        bin_directory / "python", "-c", "import homeact; print(homeact.__file__)", cwd=directory
    )
    assert module_path.startswith(str(packages))
    arguments = "data=clips", "data.root=clips", "explain=false"
    run_process(bin_directory / "homeact", "train", *arguments, "out=run", cwd=directory)
    run_process(bin_directory / "homeact", "export", "run=run", "out=bundle", cwd=directory)
    return directory


def test_wheel_trains_on_a_directory_of_clips(work_directory):
    assert json.loads((work_directory / "run/metrics.json").read_text())["accuracy"] >= 0.8


def test_bundle_runs_without_torch_weights_or_model_cache(
    wheel, work_directory, real_data, tmp_path
):
    bundle, video = work_directory / "bundle", real_data / "homes/person1/fall_14.mp4"
    bin_directory = create_venv(tmp_path / "robot", wheel, "-r", bundle / "requirements.txt")
    environment = {"HOMEACT_WEIGHTS": "", "HOMEACT_MODEL_CACHE": str(tmp_path / "models")}
    arguments = (
        f"bundle={bundle}",
        f"source={work_directory / 'clips'}",
        f"cache={work_directory / 'datasets'}",
    )
    Path("spans.csv").write_text(f"path,label\n{next(work_directory.glob('clips/golf/*'))},golf\n")
    arguments += "out=cli", "overlay=true", "labels=spans.csv"
    run_process(bin_directory / "homeact", "predict", *arguments, **environment)
    clips = pd.read_csv("cli/clips.csv")
    assert clips["predicted"].tolist() == [path.split("/")[0] for path in clips["path"]]
    assert len(list(Path("cli/overlay").rglob("*.mp4"))) == len(clips) == 10

    output = json.loads(
        run_process(
            bin_directory / "python", "-c", API_SCRIPT, bundle, video, **environment
        ).splitlines()[-1]
    )
    columns = ["person", "start", "end", "action", "confidence"]
    streamed, expected = pd.DataFrame(output["segments"]), pd.read_csv("api/segments.csv")
    assert len(expected)
    streamed = streamed.sort_values(["start", "person"], ignore_index=True)
    pd.testing.assert_frame_equal(
        streamed[columns], expected[columns], check_dtype=False, atol=1e-3
    )
    assert set(LIBRARIES) <= set(output["used"])
    assert {path.name for path in (tmp_path / "models").iterdir()} == {"compiled"}
