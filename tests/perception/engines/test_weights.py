import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from homeact.errors import HomeactError
from homeact.perception.engines import weights
from homeact.perception.engines.model_cache import get_converted_model

CONTENT = b"some weights"


@pytest.fixture(autouse=True)
def _isolate_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("HOMEACT_MODEL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HOMEACT_WEIGHTS", str(tmp_path / "supplied"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Path("supplied").mkdir()


@pytest.fixture
def weights_file(tmp_path):
    Path("served.bin").write_bytes(CONTENT)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/served.bin"
    yield weights.WeightsFile("model.bin", url, hashlib.sha256(CONTENT).hexdigest())
    server.shutdown()
    server.server_close()


def test_weights_are_downloaded_once(weights_file):
    weights.fetch_weights(weights_file)
    Path("served.bin").unlink()
    assert weights.fetch_weights(weights_file).read_bytes() == CONTENT


def test_user_weights_take_precedence(weights_file):
    Path("supplied/model.bin").write_bytes(b"mine")
    assert weights.fetch_weights(weights_file).read_bytes() == b"mine"


def test_download_with_wrong_checksum_is_discarded(weights_file):
    with pytest.raises(HomeactError, match="checksum"):
        weights.fetch_weights(replace(weights_file, sha256="0" * 64))
    assert weights.find_weights(weights_file) is None


def test_failed_download_names_file_and_destination(weights_file):
    Path("served.bin").unlink()
    with pytest.raises(HomeactError, match=r"Download model\.bin from http.*HOMEACT_WEIGHTS"):
        weights.fetch_weights(weights_file)


def test_invalid_pose_model_raises_with_its_path():
    Path("supplied", weights.POSE.filename).write_bytes(CONTENT)
    with pytest.raises(HomeactError, match=r"pose_landmarker_full\.task is not a pose model"):
        get_converted_model("pose")


def test_missing_bundled_model_raises():
    with pytest.raises(HomeactError, match="does not contain the model yolo"):
        get_converted_model("yolo", Path("supplied"))
