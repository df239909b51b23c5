"""Maps errors and signals to a redacted message and a process exit status."""

import re
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from homeact.errors import HomeactError
from homeact.redaction import redact_text, redact_url

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
SIGNAL_STATUS_OFFSET = 128

_received_signals: list[int] = []


def record_signal(signal_number: int) -> None:
    """Make the exit status report `signal_number`, for a handler that shuts down gracefully."""
    _received_signals.append(signal_number)


def run_program(program_name: str, function: Callable[[], object]) -> int:
    """Run a program's body, and print any error to standard error.

    Args:
        program_name: The prefix of error messages.
        function: The body.

    Returns:
        0 on success, 2 for a `HomeactError`, 1 for another exception, and 128 plus the signal
        number after SIGINT or SIGTERM, even if `function` handled the signal and returned.
    """
    _received_signals.clear()
    status = 0
    try:
        with _interrupt_on_signal():
            function()
    except HomeactError as error:
        _print_error(f"{program_name}: {error}")
        status = 2
    except KeyboardInterrupt:
        record_signal(signal.SIGINT)
    except SystemExit:
        # Lightning turns an interrupt into a SystemExit whose code does not identify the signal.
        if not _received_signals:
            raise
    except Exception:
        _print_error(traceback.format_exc().rstrip())
        status = 1
    if not _received_signals:
        return status
    first_signal = signal.Signals(_received_signals[0])
    _print_error(f"{program_name}: stopped by {first_signal.name}.")
    return SIGNAL_STATUS_OFFSET + first_signal


@contextmanager
def _interrupt_on_signal() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGTERM too, so that both signals save progress and clean up."""

    def interrupt(signal_number: int, _frame: object) -> None:
        record_signal(signal_number)
        raise KeyboardInterrupt

    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        signal_number: signal.signal(signal_number, interrupt)
        for signal_number in STOP_SIGNALS
        # A shell starts its background jobs with SIGINT ignored.
        if is_main_thread and signal.getsignal(signal_number) is not signal.SIG_IGN
    }
    try:
        yield
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)


def _print_error(message: str) -> None:
    """The exact extent of a URL in `sys.argv` is known, so its path is always removed."""
    for argument in sys.argv[1:]:
        value = re.sub(r"^[^=:]*:?=", "", argument)
        message = message.replace(value, redact_url(value))
    print(redact_text(message), file=sys.stderr)
