"""Converts decoded video frames to upright RGB arrays with square pixels."""

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

MAX_PIXEL_ASPECT_RATIO = 8


class FrameConverter:
    """Applies the pixel aspect ratio of `stream` and the display matrix of `first_frame`."""

    def __init__(self, stream: av.VideoStream, first_frame: av.VideoFrame) -> None:
        aspect_ratio = float(stream.sample_aspect_ratio or 1)
        if not 1 / MAX_PIXEL_ASPECT_RATIO <= aspect_ratio <= MAX_PIXEL_ASPECT_RATIO:
            aspect_ratio = 1
        self._size = (round(first_frame.width * aspect_ratio), first_frame.height)
        self._axes: np.ndarray = np.eye(2)
        if (matrix := first_frame.side_data.get("DISPLAYMATRIX")) is not None:
            self._axes = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2]
        self._reformatter = VideoReformatter()

    def convert_to_rgb(self, frame: av.VideoFrame) -> np.ndarray:
        """Return `frame` as a (height, width, 3) uint8 array, scaled like the first frame."""
        width, height = self._size
        pixels = self._reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
        (a, b), (c, d) = self._axes
        if abs(b) > abs(a) and (b < 0) != (c < 0):  # One pass, for a phone that is held upright.
            return cv2.rotate(
                pixels, cv2.ROTATE_90_CLOCKWISE if c < 0 else cv2.ROTATE_90_COUNTERCLOCKWISE
            )
        if abs(b) > abs(a):
            pixels, a, d = cv2.transpose(pixels), c, b
        if a < 0 or d < 0:
            pixels = cv2.flip(pixels, -1 if a < 0 and d < 0 else int(a < 0))
        return pixels
