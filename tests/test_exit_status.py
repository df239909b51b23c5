import signal
import sys
from pathlib import Path

import pandas as pd
import pytest

from homeact.cli.main import main
from homeact.exit_status import run_program
from homeact.prediction import live_source
from tests.perception.fakes import FakeModels, make_walking_frames
from tests.runtime.factories import get_small_run

SIGNAL_STATUSES = [(signal.SIGINT, 130), (signal.SIGTERM, 143)]


@pytest.fixture(autouse=True)
def _default_sigint_handler():
    """A background job inherits an ignored SIGINT."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.parametrize(("signal_number", "expected_status"), SIGNAL_STATUSES)
@pytest.mark.parametrize("command", ["predict", "record"])
def test_live_command_keeps_results_and_reports_signal(
    monkeypatch, tmp_path_factory, command, signal_number, expected_status
):
    def generate_frames(*_, **__):
        yield from ((index / 10, rgb) for index, rgb in enumerate(make_walking_frames(30)))
        signal.raise_signal(signal_number)

    if command == "predict":
        arguments, table = f"bundle={get_small_run(tmp_path_factory)} out=out", "out/segments.csv"
    else:
        arguments, table = "label=walk data.root=out seconds=2 countdown=0", "out/*.csv"
    FakeModels(monkeypatch)
    monkeypatch.setattr(live_source, "read_live_frames", generate_frames)
    monkeypatch.setattr("homeact.commands.record.read_live_frames", generate_frames)
    monkeypatch.setattr(sys, "argv", ["homeact", command, "source=0", *arguments.split()])
    assert main() == expected_status
    assert len(pd.read_csv(next(Path().glob(table)))) == 1


def test_ignored_sigint_stays_ignored():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    assert run_program("homeact", lambda: signal.raise_signal(signal.SIGINT)) == 0
