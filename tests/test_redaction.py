import sys
import traceback
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import homeact
from homeact.cli.main import main
from homeact.console import console, print_table
from homeact.io.table.writer import write_csv
from homeact.io.video.capture import get_source_name

SECRET = "hunter2"
# These URLs are rejected or only printed: no test here opens one.
URL = f"rtsp://admin:{SECRET}@127.0.0.1:8554/{SECRET}?token={SECRET}"
ORIGIN = "rtsp://127.0.0.1:8554"
PATH_TOKEN_URL = f"http://127.0.0.1/{SECRET}/video"


@pytest.fixture
def run_cli(monkeypatch, capfd):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["homeact", *arguments])
        return main(), "".join(capfd.readouterr())

    return run


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (URL, ORIGIN),
        ("rtsp://camera.local:554/live@token", "rtsp://camera.local:554"),
        ("rtsp://admin:p@ss@10.0.0.2/user@token", "rtsp://10.0.0.2"),
        ("http://camera/live@token", "http://camera"),
        ("rtsp://admin:secret@[::1]:554/live", "rtsp://[::1]:554"),
        ("rtsp://admin:12/34@camera/live", "rtsp://***"),
    ],
)
def test_source_name_is_scheme_host_and_port(url, expected):
    assert get_source_name(url) == expected


@given(
    st.text("Z@/:?#=&'\" ,)", min_size=1, max_size=12),
    st.sampled_from(["rtsp", "http", "HTTPS"]),
    st.sampled_from([str, Path]),
)
def test_error_message_contains_no_part_of_password(password, scheme, convert):
    url = convert(f"{scheme}://admin:{password}@camera.local/live")
    assert "Z" not in str(homeact.HomeactError(f"Cannot read {url}: not found."))


@pytest.mark.parametrize(
    "message",
    [
        "Get it from https://example.org/v1/model.pt.",
        r"Cannot read C:/clips/a@b.mp4 or C:\clips.",
        f"Cannot open {ORIGIN}: the stream ended. Check user@host.",
    ],
)
def test_message_without_credentials_is_unchanged(message):
    assert str(homeact.HomeactError(message)) == message


@pytest.mark.parametrize("url", [URL, PATH_TOKEN_URL, f"rtsp://admin:my {SECRET}@127.0.0.1"])
@pytest.mark.parametrize(
    ("template", "expected_status"),
    [
        ("doctor source={}", 2),
        ("extract data.root={}", 2),
        ("convert data=simulated out={}", 2),
        ("map bundle=b source={}", 2),
        ("predict {}", 2),
        ("predict src={}", 2),
        ("predict --multirun source={} bundle=b seconds=1,2", 2),
        ("predict --help source={}", 0),
        ("{}", 2),
    ],
)
def test_cli_neither_prints_nor_stores_credentials(run_cli, template, expected_status, url):
    status, output = run_cli(*(argument.format(url) for argument in template.split()))
    assert status == expected_status
    assert SECRET not in output
    assert not list(Path().iterdir())


def test_api_traceback_contains_no_credentials():
    with pytest.raises(homeact.HomeactError, match=f"data.root={ORIGIN} is a URL") as caught:
        homeact.extract(URL)
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_cli_traceback_is_redacted(run_cli, monkeypatch):
    def raise_library_error(*_):
        raise RuntimeError("decoder failed") from OSError(2, "No such file", URL)

    monkeypatch.setattr("homeact.cli.dispatch.dispatch_command", raise_library_error)
    status, output = run_cli("predict")
    assert status == 1
    assert "Traceback" in output and ORIGIN in output and SECRET not in output


def test_console_and_tables_are_redacted(capfd):
    console.print(f"Lost {URL}.")
    print_table(["source"], [[URL]])
    output = "".join(capfd.readouterr())
    assert output.count(ORIGIN) == 2 and SECRET not in output


def test_csv_is_redacted_and_keeps_iri_labels():
    label = "http://example.org/actions#reading"
    write_csv(Path("out.csv"), pd.DataFrame({"path": [URL], "label": [label]}))
    assert pd.read_csv("out.csv").to_numpy().tolist() == [[ORIGIN, label]]


def test_run_directory_contains_no_credentials():
    data = {"name": "simulated", "homes": 2, "clips_per_action": 1, "seconds": 2}
    areas = {"absent_action": URL}
    homeact.train(data, model="knn", areas=areas, explain=False, out="run")
    assert ORIGIN in Path("run/config.yaml").read_text()
    files = filter(Path.is_file, Path().rglob("*"))
    assert not [path for path in files if SECRET.encode() in path.read_bytes()]
