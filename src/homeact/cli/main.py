"""The `homeact` entry point. Heavy libraries are imported only after a command is selected."""

import gc
import sys

import homeact
from homeact import COMMANDS
from homeact.errors import HomeactError, format_suggestion
from homeact.exit_status import run_program
from homeact.redaction import redact_url

USAGE = """usage: homeact COMMAND [key=value ...]

{commands}

homeact COMMAND --help lists a command's settings. Example:
  homeact train data=clips data.root=DIRECTORY_WITH_ONE_SUBDIRECTORY_PER_ACTION"""


def main() -> int:
    """Run the command in `sys.argv`, and return the process exit status."""
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("--help", "-h", "help"):
        print(
            USAGE.format(
                commands="\n".join(
                    f"  {command:9}{summary}" for command, summary in COMMANDS.items()
                )
            )
        )
        return 0
    return run_program("homeact", lambda: _run_command(name, arguments))


def _run_command(name: str, arguments: list[str]) -> None:
    if name not in COMMANDS:
        name = redact_url(name)
        raise HomeactError(f"There is no command {name}. {format_suggestion(name, COMMANDS)}")
    # Imported modules are never freed, so garbage collection during imports only costs time.
    gc.disable()
    from homeact.cli.dispatch import dispatch_command

    getattr(homeact, name)
    gc.freeze()
    gc.enable()
    dispatch_command(name, arguments)
