"""Runs the command line in a forked process, with resource limits or an injected SIGKILL."""

import io
import multiprocessing
import os
import resource
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

from homeact.cli.main import main

OUTPUT_BUFFER_BYTES = 4000

context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload(["homeact.training.comparison", "homeact.commands.map"])


@dataclass(frozen=True)
class ProcessResult:
    exit_code: int
    write_count: int  # files opened for writing, plus renames
    last_stderr_line: str


def run_in_process(arguments, kill_at_write=None, **resource_limits):
    """Run `homeact ARGUMENTS`.

    Args:
        arguments: The command and its arguments.
        kill_at_write: The write, counted from 1, just before which the process gets SIGKILL.
        **resource_limits: Limits by name, such as `RLIMIT_CPU=5`.
    """
    write_count, last_line = context.RawValue("i"), context.RawArray("c", OUTPUT_BUFFER_BYTES)
    child_arguments = arguments, Path.cwd(), kill_at_write, resource_limits, write_count, last_line
    process = context.Process(target=_run_main, args=child_arguments, daemon=False)
    process.start()
    process.join()
    return ProcessResult(process.exitcode, write_count.value, last_line.value.decode())


def _run_main(arguments, directory, kill_at_write, resource_limits, write_count, last_line):
    def count_writes(event, event_arguments):
        is_write = event == "open" and event_arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (is_write or event == "os.rename") and "__pycache__" not in str(event_arguments[0]):
            write_count.value += 1
            if write_count.value == kill_at_write:
                os.kill(os.getpid(), signal.SIGKILL)

    os.chdir(directory)
    sys.dont_write_bytecode = True
    sys.argv[1:], sys.stderr = arguments, io.StringIO("\n")
    for name, limit in resource_limits.items():
        resource.setrlimit(getattr(resource, name), (limit, limit))
    sys.addaudithook(count_writes)
    try:
        sys.exit(main())
    finally:
        last_line.value = sys.stderr.getvalue().splitlines()[-1].encode()[: OUTPUT_BUFFER_BYTES - 1]
        sys.stderr = sys.__stderr__
