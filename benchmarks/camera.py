"""A simulated Motion JPEG network camera on loopback, for tests and benchmarks."""

import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2


@contextmanager
def serve_mjpeg_camera(connections, rate_hz):
    """Yield the camera's URL, and a list that receives the `perf_counter` of each sent frame.

    Args:
        connections: For each connection, the RGB frames to send before closing it.
        rate_hz: The frame rate.
    """
    pending_connections = [
        [cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes() for rgb in frames]
        for frames in connections
    ]
    send_times = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not pending_connections:
                self.send_error(503)
                return
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            start_time = time.perf_counter()
            with suppress(OSError):
                for index, jpeg in enumerate(pending_connections.pop(0)):
                    time.sleep(max(start_time + index / rate_hz - time.perf_counter(), 0))
                    header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}"
                    send_times.append(time.perf_counter())
                    self.wfile.write(header.encode() + b"\r\n\r\n" + jpeg + b"\r\n")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/video", send_times
        finally:
            server.shutdown()
