"""Streams from real servers on loopback: mediamtx for RTSP, and Python's for HTTPS."""

import json
import re
import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import numpy as np
import pytest

from homeact.errors import HomeactError
from homeact.io.video.capture import read_live_frames

COLOR = (200, 100, 30)
FRAME = np.full((48, 64, 3), COLOR, np.uint8)


def write_frames(container, should_continue):
    options = {"preset": "ultrafast", "tune": "zerolatency", "g": "2"}
    stream = container.add_stream("libx264", rate=20, width=64, height=48, options=options)
    while should_continue():
        container.mux(stream.encode(av.VideoFrame.from_ndarray(FRAME)))


def assert_color_is_received(url, **settings):
    with closing(read_live_frames(url, **settings)) as frames:
        assert next(frames)[1].mean(axis=(0, 1)) == pytest.approx(COLOR, abs=6)


def run_suggested_command(error):
    command = re.search(r"`(openssl .*?)`", str(error))[1]
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout


@pytest.fixture(autouse=True)
def disable_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@pytest.fixture(scope="module")
def server_directory(tmp_path_factory):
    """Holds a self-signed certificate for `localhost`, and its key."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    directory = tmp_path_factory.mktemp("server")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -keyout key.pem -out cert.pem "
        "-subj /CN=localhost -addext subjectAltName=DNS:localhost"
    )
    subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
    return directory


@pytest.fixture(scope="module")
def https_port(server_directory):
    for name, options in {"clip.mp4": {"movflags": "faststart"}, "live.m3u8": {}}.items():
        with av.open(str(server_directory / name), "w", options=options) as container:
            write_frames(container, partial(next, iter(range(10, -1, -1))))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server_directory / "cert.pem", server_directory / "key.pem")
    handler = partial(SimpleHTTPRequestHandler, directory=server_directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture(scope="module")
def rtsp_ports(server_directory):
    """The RTSP and RTSPS ports of a server whose path `live` needs a password to read."""
    if not shutil.which("mediamtx"):
        pytest.skip("mediamtx is not on PATH; conda-forge has it")
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = a.getsockname()[1], b.getsockname()[1]
    config = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "rtspTransports": ["tcp"],
        "rtspEncryption": "optional",
        "rtspAddress": f"127.0.0.1:{ports[0]}",
        "rtspsAddress": f"127.0.0.1:{ports[1]}",
        "rtspServerKey": "key.pem",
        "rtspServerCert": "cert.pem",
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "admin", "pass": "hunter2", "permissions": [{"action": "read"}]},
        ],
        "paths": {"live": {}},
    }
    (server_directory / "mediamtx.yml").write_text(json.dumps(config))
    stop_event = threading.Event()

    def publish_frames():
        url, options = f"rtsp://127.0.0.1:{ports[0]}/live", {"rtsp_transport": "tcp"}
        with av.open(url, "w", format="rtsp", options=options) as container:
            write_frames(container, lambda: not stop_event.wait(0.05))

    with ExitStack() as stack:
        server = stack.enter_context(
            subprocess.Popen(["mediamtx"], cwd=server_directory, stdout=subprocess.PIPE, text=True)
        )
        stack.callback(server.terminate)
        assert any("[RTSPS]" in line for line in server.stdout), "mediamtx did not start"
        publisher = threading.Thread(target=publish_frames, daemon=True)
        publisher.start()
        stack.callback(publisher.join, 10)
        stack.callback(stop_event.set)
        yield ports


@pytest.fixture(params=["clip.mp4", "live.m3u8", "rtsps"])
def tls_url(request):
    if request.param == "rtsps":
        return f"rtsps://admin:hunter2@localhost:{request.getfixturevalue('rtsp_ports')[1]}/live"
    return f"https://localhost:{request.getfixturevalue('https_port')}/{request.param}"


def test_rtsp_stream_is_read_with_password(rtsp_ports):
    assert_color_is_received(f"rtsp://admin:hunter2@127.0.0.1:{rtsp_ports[0]}/live")
    with pytest.raises(HomeactError, match="401"):
        next(read_live_frames(f"rtsp://127.0.0.1:{rtsp_ports[0]}/live", open_timeout_seconds=0.4))


def test_system_certificates_are_trusted(tls_url, server_directory, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(server_directory / "cert.pem"))
    assert_color_is_received(tls_url)


def test_self_signed_certificate_is_rejected_until_remedy_is_followed(tls_url):
    with pytest.raises(HomeactError, match=r"not trusted.*ca_file=camera\.pem") as caught:
        next(read_live_frames(tls_url))
    assert "hunter2" not in str(caught.value)
    run_suggested_command(caught.value)
    assert_color_is_received(tls_url, ca_file="camera.pem")


def test_certificate_of_other_host_is_rejected_with_remedy(tls_url, server_directory):
    url = tls_url.replace("localhost", "127.0.0.1")
    with pytest.raises(HomeactError, match=r"not valid for 127\.0\.0\.1") as caught:
        next(read_live_frames(url, ca_file=server_directory / "cert.pem"))
    assert "DNS:localhost" in run_suggested_command(caught.value)


def test_playlist_plays_to_its_end(https_port, server_directory):
    url = f"https://localhost:{https_port}/live.m3u8"
    timestamps = [time for time, _ in read_live_frames(url, ca_file=server_directory / "cert.pem")]
    assert len(timestamps) > 1


def test_der_certificate_is_rejected_until_converted(https_port, server_directory):
    url = f"https://localhost:{https_port}/clip.mp4"
    with pytest.raises(HomeactError, match="Cannot read ca_file=FILE"):
        next(read_live_frames(url, ca_file="FILE"))
    Path("FILE").write_bytes(ssl.PEM_cert_to_DER_cert((server_directory / "cert.pem").read_text()))
    with pytest.raises(HomeactError, match="no PEM certificate") as caught:
        next(read_live_frames(url, ca_file="FILE"))
    run_suggested_command(caught.value)
    assert_color_is_received(url, ca_file="camera.pem")
