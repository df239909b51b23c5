"""The `homeact-ros` command, which takes standard ROS arguments."""

import sys

from homeact.errors import import_extra
from homeact.exit_status import run_program

USAGE = """usage: homeact-ros --ros-args -p bundle:=BUNDLE -p map:=map.yaml -p out:=DIR \\
    -r image:=TOPIC -r camera_info:=TOPIC

Recognizes actions in a camera's images, and keeps the area map in DIR up to date.
Without a bundle, pass -p actions:=paper or -p actions:=[reading,sleeping]."""


def main() -> int:
    """Run the node with the arguments in `sys.argv`, and return the exit status."""
    if not sys.argv[1:] or {"-h", "--help"} & set(sys.argv):
        print(USAGE)
        return 0
    return run_program("homeact-ros", _start_node)


def _start_node() -> None:
    import_extra("rclpy", "ros")
    from homeact.console import log_to_console
    from homeact.ros.node import run_node

    with log_to_console():
        run_node(sys.argv)
