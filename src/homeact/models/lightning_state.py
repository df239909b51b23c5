"""Contains the changes that Lightning and torch make to the state of the process."""

import logging
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.utilities.exceptions import SIGTERMException
from pytorch_lightning.utilities.seed import isolate_rng

from homeact.exit_status import SIGNAL_STATUS_OFFSET

LIGHTNING_PACKAGES = ("pytorch_lightning", "lightning_fabric")


@contextmanager
def isolate_lightning(seed: int) -> Iterator[None]:
    """Seed torch with `seed`, and hide the notices that Lightning would repeat for every fold.

    The random states, log levels, warning filters and determinism flags are restored on exit.
    """
    levels = {logger: logger.level for logger in map(logging.getLogger, LIGHTNING_PACKAGES)}
    is_deterministic = torch.are_deterministic_algorithms_enabled()
    is_warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    is_benchmark = torch.backends.cudnn.benchmark
    try:
        for logger in levels:
            logger.setLevel(logging.ERROR)
        with warnings.catch_warnings(), isolate_rng():
            warnings.filterwarnings("ignore", module="|".join(LIGHTNING_PACKAGES))
            torch.manual_seed(seed)
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
        if torch.are_deterministic_algorithms_enabled() != is_deterministic:
            torch.use_deterministic_algorithms(is_deterministic, warn_only=is_warn_only)
        torch.backends.cudnn.benchmark = is_benchmark


@contextmanager
def limit_torch_threads(is_limited: bool = True) -> Iterator[None]:
    """Run torch on one thread if `is_limited`. `ThreadLimit` gives the reason."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1 if is_limited else thread_count)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


@contextmanager
def propagate_signals(trainer: Trainer) -> Iterator[None]:
    """Wrap a call of `trainer`, so that SIGINT raises KeyboardInterrupt and SIGTERM exits with 143.

    Lightning exits with 1 on SIGINT and leaves that signal ignored. On SIGTERM it exits with 0,
    or returns normally if the signal arrives after its last check.
    """
    sigint_handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SIGTERMException:
        raise SystemExit(SIGNAL_STATUS_OFFSET + signal.SIGTERM) from None
    except SystemExit as error:
        if not isinstance(error.__context__, KeyboardInterrupt):
            raise
        signal.signal(signal.SIGINT, sigint_handler)
        raise KeyboardInterrupt from None
    if trainer.received_sigterm:
        raise SystemExit(SIGNAL_STATUS_OFFSET + signal.SIGTERM)
