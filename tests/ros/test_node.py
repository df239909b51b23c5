"""rclpy runs only in a private network namespace, so DDS discovery reaches no other host."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from homeact.io.ros.occupancy_grid import write_occupancy_grid
from homeact.mapping.area_file import load_areas
from tests.mapping.factories import CAMERA_POSE, READER_POSITION, make_two_room_grid

ROOT = Path(__file__).parents[2]
UNSHARE_COMMAND = [
    "unshare",
    "--map-root-user",
    "-n",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "sh",
]
PARAMETERS = ["-p", "bundle:=b", "-p", "map:=map.yaml", "-p", "out:=out"]
MOUNT = ["-p", f"mount:=[0.2,0.0,1.2,0.0,{CAMERA_POSE[4]},0.0]"]
TF2_PREFIX = os.environ.get("HOMEACT_TEST_TF2_PREFIX")
requires_tf2 = pytest.mark.skipif(
    not (TF2_PREFIX or find_spec("tf2_msgs")),
    reason="tf2_msgs is missing: run `.ci/build-tf2-msgs DIR` and set HOMEACT_TEST_TF2_PREFIX=DIR",
)


@pytest.fixture
def run_python(tmp_path):
    if find_spec("rclpy") is None:
        pytest.skip("rclpy is not installed")
    if subprocess.run(["env", *UNSHARE_COMMAND, "true"], capture_output=True).returncode:
        pytest.skip("a private network needs Linux's unshare and ip, and the right to use them")
    write_occupancy_grid(tmp_path / "map.yaml", make_two_room_grid())
    settings = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    env = os.environ | settings | {"ROS_LOG_DIR": str(tmp_path), "PYTHONPATH": paths}
    if TF2_PREFIX:
        for name, directory in {"PYTHONPATH": "python", "LD_LIBRARY_PATH": "lib"}.items():
            env[name] = os.pathsep.join(filter(None, [f"{TF2_PREFIX}/{directory}", env.get(name)]))

    def run_isolated(*arguments):
        command = [*UNSHARE_COMMAND, sys.executable, *arguments]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)

    return run_isolated


def run_fake_robot(run_python, pose_source, *parameters):
    arguments = [*PARAMETERS, "-p", "update_seconds:=1.5", *parameters]
    process = run_python("-m", "tests.ros.fake_robot", pose_source, *arguments)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout.splitlines()[-1]), process.stderr


@pytest.mark.parametrize(
    ("pose_source", "parameters"),
    [
        ("pose", MOUNT),
        ("amcl", [*MOUNT, "-p", "use_sim_time:=true"]),
        pytest.param("tf", [], marks=requires_tf2),
    ],
)
def test_node_publishes_actions_markers_and_goal(run_python, pose_source, parameters):
    responses, log = run_fake_robot(run_python, pose_source, *parameters)
    (person,) = responses["actions"]["people"]
    assert (person["action"], person["area"]) == ("reading", "reading room")
    assert person["position"] == pytest.approx(READER_POSITION, abs=0.1)
    assert [label.partition(" (")[0] for label in responses["labels"]] == ["reading room"]
    area = load_areas("out").where_is("reading room")
    assert list(area.placed_by) == ["depth" if pose_source == "tf" else "floor"]
    assert responses["goals"] == [["map", *area.goal[:2]]]
    assert "There is no area cellar" in log


def test_missing_transforms_publish_actions_without_positions(run_python):
    responses, log = run_fake_robot(run_python, "nothing")
    assert responses["actions"]["people"][0]["position"] is None
    assert responses["labels"] == []
    assert "neither tf nor a pose topic connects the frame 'map'" in log


def test_missing_bundle_exits_2_with_message(run_python):
    process = run_python("-m", "homeact.ros", "--ros-args", *PARAMETERS)
    assert process.returncode == 2
    assert process.stderr.splitlines()[-1].startswith("homeact-ros: b is not a homeact run")


SIGNAL_SCRIPT = """
import os, signal, sys
from homeact.deploy import zero_shot_bundle
from homeact.mapping import online
from homeact.ros import main, node
from tests.mapping.factories import BUNDLE, FakeRecognizer

online.Stream = FakeRecognizer
zero_shot_bundle.write_zero_shot_bundle = lambda names, _: {"reading": BUNDLE}[names[0]]
node.AreaNode._on_timer = lambda _: os.kill(os.getpid(), signal.SIGTERM)
sys.exit(main.main())
"""


def test_node_with_action_names_saves_area_map_on_sigterm_and_exits_143(run_python):
    parameters = ["-p", "actions:=[reading,drinking]", *PARAMETERS[2:]]
    process = run_python(
        "-c", SIGNAL_SCRIPT, "--ros-args", *parameters, "-p", "update_seconds:=0.1"
    )
    assert process.returncode == 143, process.stderr
    assert process.stderr.splitlines()[-1] == "homeact-ros: stopped by SIGTERM."
    assert Path("out/areas.png").is_file()
