import socket
import threading
import time
import traceback
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact.errors import HomeactError
from homeact.io.video import capture
from homeact.io.video.capture import get_source_name, is_live_source, read_live_frames
from homeact.io.video.frame_sampler import get_period_index
from homeact.io.video.reader import read_frame_at
from tests.perception.fakes import make_frame, write_clip


class CameraHandler(BaseHTTPRequestHandler):
    """Serves Motion JPEG whose red channel is 4 times the frame index."""

    def do_GET(self):
        server = self.server
        server.connection_count += 1
        if server.connection_count > server.max_connections:
            return self.send_error(401)
        self.send_response(200)
        if server.file_content:
            self.send_header("Content-Length", len(server.file_content))
            self.end_headers()
            return self.wfile.write(server.file_content)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        try:
            for _ in range(server.frames_per_connection):
                bgr = np.full((48, 64, 3), (0, 0, min(4 * server.sent_count, 255)), np.uint8)
                jpeg = cv2.imencode(".jpg", bgr)[1].tobytes()
                header = (
                    f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                )
                self.wfile.write(header.encode() + jpeg + b"\r\n")
                server.sent_count += 1
                time.sleep(0.02)
        except OSError:
            pass
        return None

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), CameraHandler) as server:
        server.sent_count = server.connection_count = 0
        server.frames_per_connection, server.max_connections, server.file_content = 60, 1, b""
        server.url = f"http://admin:hunter2@127.0.0.1:{server.server_port}/video?token=hunter2"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def decode_frame_index(rgb):
    return round(rgb[..., 0].mean() / 4)


def test_slow_consumer_gets_only_latest_frame(server):
    existing_threads = set(threading.enumerate())
    frames = read_live_frames(server.url, reconnect_timeout_seconds=0)
    next(frames)
    for receiver in set(threading.enumerate()) - existing_threads:
        receiver.join(timeout=30)
    assert [decode_frame_index(rgb) for _, rgb in frames] == [59]


def test_rate_limits_live_frames_to_one_per_period(server):
    server.frames_per_connection = 30
    frames = read_live_frames(server.url, reconnect_timeout_seconds=0, rate_hz=5)
    periods = [get_period_index(timestamp, 5) for timestamp, _ in frames]
    assert periods and len(periods) == len(set(periods))


def test_reconnection_keeps_timestamps_increasing(server, capfd, caplog):
    server.frames_per_connection, server.max_connections = 20, 2
    timestamps, frames = zip(
        *read_live_frames(server.url, reconnect_timeout_seconds=2), strict=True
    )
    assert decode_frame_index(frames[-1]) == 39
    assert (np.diff(timestamps) > 0).all()
    output = "".join([caplog.text, *capfd.readouterr()])
    assert "Reconnecting" in output and "Cannot reconnect" in output
    assert "hunter2" not in output


def test_http_error_is_reported_without_password(server, capfd):
    server.max_connections = 0
    with pytest.raises(HomeactError, match=r"Cannot open http://127.0.0.1:\d+: .*401") as caught:
        next(read_live_frames(server.url, open_timeout_seconds=1))
    output = "".join([*traceback.format_exception(caught.value), *capfd.readouterr()])
    assert "hunter2" not in output


def test_unresponsive_server_times_out(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        url = f"http://127.0.0.1:{unresponsive_server.getsockname()[1]}/"
        with pytest.raises(HomeactError, match="timed out"):
            next(read_live_frames(url, open_timeout_seconds=0.3))


def test_file_url_plays_once_in_real_time(server, tmp_path):
    with av.open(tmp_path / "clip.mp4", "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("mpeg4", rate=10, width=64, height=48)
        for _ in range(6):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), "u1"))))
        container.mux(stream.encode())
    server.file_content, server.max_connections = (tmp_path / "clip.mp4").read_bytes(), 10
    timestamps = [timestamp for timestamp, _ in read_live_frames(server.url)]
    assert timestamps[-1] > 0.3
    assert server.connection_count == 1


def test_stream_is_rotated_and_scaled_like_file(server, tmp_path):
    def set_geometry(stream):
        stream.set_display_rotation(90)
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    options = {"movflags": "faststart"}
    path = write_clip(tmp_path / "a.mp4", [make_frame(20)], prepare=set_geometry, options=options)
    server.file_content, server.max_connections = path.read_bytes(), 10
    ((_, rgb),) = read_live_frames(server.url)
    assert rgb.shape == (480, 120, 3)
    np.testing.assert_array_equal(rgb, read_frame_at(path, 0))


@pytest.mark.parametrize(
    ("source", "expected_arguments"), [("1", (1,)), ("/dev/video1", ("/dev/video1", cv2.CAP_V4L2))]
)
def test_camera_opens_in_calling_thread_and_is_released(monkeypatch, source, expected_arguments):
    released, opening_threads = threading.Event(), []

    class FakeCapture:
        def __init__(self, *arguments):
            opening_threads.append(threading.current_thread())
            self.is_connected, self.release = arguments == expected_arguments, released.set

        def read(self):
            time.sleep(0.005)
            return self.is_connected, np.full((4, 4, 3), (255, 0, 0), np.uint8)

    monkeypatch.setattr(capture.cv2, "VideoCapture", FakeCapture)
    frames = read_live_frames(source)
    assert [rgb[0, 0].tolist() for _, rgb in islice(frames, 2)] == [[0, 0, 255]] * 2
    frames.close()
    assert released.wait(30)
    assert opening_threads == [threading.current_thread()]
    with pytest.raises(HomeactError, match="Cannot open camera 0: it is not connected"):
        next(read_live_frames(0, open_timeout_seconds=0))


@given(
    st.text("Z@/:?#=&", min_size=1),
    st.sampled_from(["admin:{}@camera/live", "camera/live?password={}", "camera/password={}_1"]),
)
def test_source_name_contains_no_password_character(password, template):
    assert "Z" not in get_source_name("rtsp://" + template.format(password))


def test_indices_and_urls_are_live_sources():
    assert all(map(is_live_source, [0, "2", "rtsp://camera/a", "/dev/video0", "/dev/v4l/by-id/a"]))
    assert not any(map(is_live_source, ["1.mp4", r"C:\clips\a.mp4", "/dev/shm/a.mp4"]))
