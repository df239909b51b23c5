"""Commands under SIGKILL, a full disk, and a locked or read-only output directory."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import homeact
from homeact.cli.main import main
from homeact.io.atomic import lock_directory
from homeact.io.output.staging import JOURNAL
from tests.processes import run_in_process
from tests.runtime.factories import get_small_run

SIMULATED = "data=simulated data.homes=2 data.clips_per_action=1 data.seconds=2"
KEYPOINTS = "data=keypoints data.root={input_directory}/new"
COMMANDS = {
    "train": (f"{SIMULATED} explain=false", "metrics.json", "predictions.csv"),
    "compare": (f"{SIMULATED} entries=[kernel,knn]", "leaderboard.csv", "knn/predictions.csv"),
    "check": (SIMULATED, "report.html", "doubtful_labels.csv"),
    "convert": (SIMULATED, "labels.csv", "labels.csv"),
    "export": ("run={run}", "manifest.json", "model.onnx"),
    "predict": ("bundle={run} source={input_directory}/new", "segments.csv", "clips.csv"),
    "teach": (f"bundle={{run}} {KEYPOINTS}", "manifest.json", "points.npy"),
    "map": ("bundle={run} source=simulated", "areas.yaml", "keepout_mask.pgm"),
}
"""Each command's arguments, the marker of a complete result, and a deterministic output file."""
KILL_COUNT = int(os.environ.get("HOMEACT_TEST_KILLS", 1))


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    input_directory = tmp_path_factory.mktemp("input_directory")
    data = {"name": "simulated", "homes": 1, "clips_per_action": 2, "seconds": 3}
    homeact.convert(data, out=input_directory / "tables")
    shutil.copytree(
        input_directory / "tables/keypoints/home1/reading", input_directory / "new/reading"
    )
    return {"input_directory": input_directory, "run": get_small_run(tmp_path_factory)}


@pytest.mark.parametrize("name", COMMANDS)
def test_kill_or_full_disk_leaves_no_partial_result_and_rerun_completes(name, paths):
    arguments, marker, result_name = COMMANDS[name]
    arguments = [name, *arguments.format(**paths).split()]
    reference = run_in_process([*arguments, "out=reference"])
    assert reference.exit_code == 0
    write_indices = random.Random(name).sample(range(1, reference.write_count + 1), KILL_COUNT)
    for fault in [*({"kill_at_write": index} for index in write_indices), {"RLIMIT_FSIZE": 500}]:
        out = Path(f"out{next(iter(fault.values()))}")
        assert run_in_process([*arguments, f"out={out}"], **fault).exit_code == (
            -9 if "kill_at_write" in fault else 2
        )
        is_complete = (out / marker).exists()
        if not is_complete or name not in ("compare", "map"):
            # A rerun finishes a committed swap and cleans up, then declines to overwrite it.
            is_committed = is_complete or (out / JOURNAL).exists()
            rerun = run_in_process([*arguments, f"out={out}"])
            assert rerun.exit_code == (2 if is_committed else 0)
            assert ("already holds a result" in rerun.last_stderr_line) == is_committed
        assert (out / result_name).read_bytes() == Path("reference", result_name).read_bytes()
        assert sorted(os.listdir(out)) == sorted(os.listdir("reference"))  # noqa: PTH208


@pytest.mark.parametrize("name", COMMANDS)
def test_locked_directory_raises_and_is_unchanged(name, paths, monkeypatch, capsys):
    arguments = COMMANDS[name][0].format(**paths).split()
    monkeypatch.setattr(sys, "argv", ["homeact", name, *arguments, "out=out"])
    Path("out").mkdir()
    with lock_directory(Path("out")):
        assert main() == 2
    assert "Another homeact command is working in out" in capsys.readouterr().err
    assert not any(Path("out").iterdir())


@pytest.mark.parametrize("name", ["train", "compare", "predict", "map"])
def test_read_only_directory_is_named_in_error(name, paths):
    # A user namespace removes root's ability to ignore permissions.
    unshare_command = ["unshare", "--user"] if os.geteuid() == 0 else []
    if unshare_command and subprocess.run([*unshare_command, "true"]).returncode:
        pytest.skip("user namespaces are not allowed here")
    Path("out").mkdir(0o555)
    arguments = COMMANDS[name][0].format(**paths).split()
    command = [*unshare_command, sys.executable, "-m", "homeact", name, *arguments, "out=out"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 2
    assert process.stderr.splitlines()[-1] == "homeact: Cannot write in out: Permission denied."
