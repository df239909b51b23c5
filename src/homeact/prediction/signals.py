"""Graceful shutdown of a live source on SIGINT or SIGTERM."""

import signal
import threading
from collections.abc import Iterator
from typing import Any, TypeVar

from homeact.exit_status import STOP_SIGNALS, record_signal

T = TypeVar("T")


class ShutdownHandler:
    """A context manager in which the first signal ends `iterate_until_signal`.

    A second signal goes to the previous handler.

    Attributes:
        is_requested: Whether a signal has been received.
    """

    def __init__(self) -> None:
        self.is_requested = False
        self._is_waiting = False
        self._previous_handlers: dict[signal.Signals, Any] = {}

    def __enter__(self) -> "ShutdownHandler":
        if threading.current_thread() is threading.main_thread():
            self._previous_handlers = {
                signal_number: signal.signal(signal_number, self._on_signal)
                for signal_number in STOP_SIGNALS
            }
        return self

    def __exit__(self, *_: object) -> None:
        self._restore_handlers()

    def iterate_until_signal(self, iterator: Iterator[T]) -> Iterator[T]:
        """Yield from `iterator`. A signal interrupts the wait for an item, never its processing."""
        while True:
            try:
                self._is_waiting = True
                item = None if self.is_requested else next(iterator, None)
                self._is_waiting = False
            except KeyboardInterrupt:
                return
            if item is None:
                return
            yield item

    def _on_signal(self, signal_number: int, _frame: object) -> None:
        record_signal(signal_number)
        self.is_requested = True
        self._restore_handlers()
        if self._is_waiting:
            raise KeyboardInterrupt

    def _restore_handlers(self) -> None:
        for signal_number, handler in self._previous_handlers.items():
            signal.signal(signal_number, handler)
