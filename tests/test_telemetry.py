"""Every command, traced at the system call level in a network namespace with no route."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import homeact
from tests.perception.fakes import requires_weights

ISOLATE = ["unshare", "--map-root-user", "--net"]
TRACE = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect,sendto,sendmsg,sendmmsg"]
SIMULATED = "data=simulated data.homes=2 data.clips_per_action=1 data.seconds=2"
ARGUMENTS_BY_COMMAND = {
    "doctor": "",
    "extract": "data.root=clips out=extracted overlay=true",
    "record": "label=swing source=clips/swing/clip.avi data.root=recorded",
    "check": f"{SIMULATED} out=checked",
    "convert": f"{SIMULATED} out=converted",
    "train": f"{SIMULATED} explain=false out=run",
    "compare": f"{SIMULATED} entries=[mlp,lightgbm] trainer.max_epochs=1 out=compared",
    "evaluate": f"run=run {SIMULATED} out=evaluated",
    "export": "run=run out=bundle",
    "predict": "bundle=bundle source=clips out=predicted",
    "teach": "bundle=bundle data.root=clips out=taught",
    "map": "bundle=bundle source=simulated out=mapped",
}
# This format imports torch's exporter and onnxscript. The sensor model's features trace quickly.
ONNX_EXPORT_COMMAND = "export run=sensor_bundle format=onnx out=onnx"
SENSOR_BUNDLE = Path(__file__).parent / "fixtures/v2/bundle"
CONTROL_PORT = 47001
SCRIPT = f"""
import socket, sys
from homeact.cli.main import main

for command_line in sys.argv[1:]:
    sys.argv[1:] = command_line.split()
    assert main() == 0, command_line

# Positive control: the trace must contain this connection of a socket to itself.
with socket.socket(type=socket.SOCK_DGRAM) as control:
    control.bind(("", {CONTROL_PORT}))
    control.connect_ex(("127.0.0.1", {CONTROL_PORT}))
"""
ALLOWED_HOME_DIRECTORIES = (
    ".cache/homeact",
    ".cache/matplotlib",
    ".cache/fontconfig",
    ".config/matplotlib",
)


def test_every_command_is_traced():
    assert ARGUMENTS_BY_COMMAND.keys() == homeact.COMMANDS.keys()


@requires_weights
def test_commands_open_no_connection_and_store_no_telemetry(real_data, tmp_path):
    if not (shutil.which("unshare") and shutil.which("strace")):
        pytest.skip("unshare and strace are not both installed")
    if subprocess.run([*ISOLATE, *TRACE, "true"], capture_output=True).returncode:
        pytest.skip("network namespaces or ptrace are not permitted")
    Path("clips/swing").mkdir(parents=True)
    shutil.copy(min((real_data / "jhmdb/golf").iterdir()), "clips/swing/clip.avi")
    shutil.copytree(SENSOR_BUNDLE, "sensor_bundle")
    (home := tmp_path / "home").mkdir()
    # Libraries suppress telemetry under CI and pytest, and this process has already opted out.
    inherited_names = ("PATH", "PYTHONPATH", "HOMEACT_WEIGHTS", "OMP_NUM_THREADS")
    environment = {name: os.environ[name] for name in inherited_names if name in os.environ}
    command_lines = [f"{name} {arguments}" for name, arguments in ARGUMENTS_BY_COMMAND.items()]
    command_lines.append(ONNX_EXPORT_COMMAND)

    process = subprocess.run(
        [*ISOLATE, *TRACE, "-o", "trace.log", sys.executable, "-c", SCRIPT, *command_lines],
        env=environment | {"HOME": str(home)},
        capture_output=True,
        text=True,
        timeout=900,
    )

    assert process.returncode == 0, process.stderr
    home_files = [str(path.relative_to(home)) for path in home.rglob("*") if path.is_file()]
    assert [name for name in home_files if not name.startswith(ALLOWED_HOME_DIRECTORIES)] == []
    # A DNS query goes to a name server or to systemd-resolved's Unix socket.
    system_calls = Path("trace.log").read_text().splitlines()
    network_calls = [call for call in system_calls if "AF_INET" in call or "Resolve" in call]
    assert len(network_calls) == 1, network_calls
    assert f"htons({CONTROL_PORT})" in network_calls[0]
