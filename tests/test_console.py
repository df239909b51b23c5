import logging
import subprocess
import sys

import pytest

from homeact.console import log_to_console, package_logger

logger = logging.getLogger("homeact.example")


@log_to_console()
def log_messages(seed: int = 0):
    logger.debug("debug")
    logger.info("[red] %d", seed)
    logger.warning("Lost %s.", "rtsp://admin:secret@127.0.0.1/live")


@pytest.fixture(autouse=True)
def _restore_level():
    yield
    package_logger.setLevel(logging.NOTSET)


def test_nested_command_prints_each_record_once_and_redacted(capsys, caplog):
    with log_to_console():
        log_messages(seed=7)
    assert capsys.readouterr() == ("", "[red] 7\nLost rtsp://127.0.0.1.\n")
    assert caplog.records == []


def test_logger_is_restored_after_error():
    with pytest.raises(ZeroDivisionError), log_to_console():
        package_logger.setLevel(logging.CRITICAL)
        raise ZeroDivisionError
    assert (package_logger.handlers, package_logger.level) == ([], logging.NOTSET)
    assert package_logger.propagate


def test_level_of_package_logger_silences_command(capsys):
    package_logger.setLevel(logging.ERROR)
    log_messages()
    assert capsys.readouterr().err == ""


def test_application_handler_replaces_console(monkeypatch, capsys, caplog):
    monkeypatch.setattr(package_logger, "handlers", [logging.NullHandler()])
    log_messages()
    assert capsys.readouterr().err == ""
    assert [record.levelname for record in caplog.records] == ["WARNING"]


def test_import_does_not_configure_logging():
    script = """
import logging, homeact.cli.dispatch
logger = logging.getLogger("homeact")
assert not (logger.handlers or logger.level or logging.root.handlers) and logger.propagate
"""
    subprocess.run([sys.executable, "-c", script], check=True)
