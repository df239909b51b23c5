"""Writes browser-compatible H.264 files with a variable frame rate."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

TIME_BASE = Fraction(1, 90_000)


def write_video(path: Path, frames: Iterable[tuple[float, np.ndarray]]) -> None:
    """Encode frames incrementally. An odd last row or column is cropped.

    Args:
        path: The output file.
        frames: (timestamp in seconds, (height, width, 3) uint8 RGB) pairs.
    """
    with av.open(str(path.absolute()), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", options={"preset": "veryfast", "crf": "23"})
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base = "yuv420p", TIME_BASE
        pts = -1
        for timestamp, rgb in frames:
            cropped = np.ascontiguousarray(rgb[: len(rgb) // 2 * 2, : rgb.shape[1] // 2 * 2])
            if pts < 0:
                codec.height, codec.width = cropped.shape[:2]
            pts = max(round(timestamp / TIME_BASE), pts + 1)
            frame = av.VideoFrame.from_ndarray(cropped, "rgb24")
            frame.pts, frame.time_base = pts, TIME_BASE
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
