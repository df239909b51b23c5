"""Keyframed person boxes, serialized as JSON in the `boxes` column of an item."""

import json

import numpy as np


def encode_boxes(keyframes: np.ndarray) -> str:
    """Serialize `keyframes`, shape (n, 5): time, then left, top, right and bottom in pixels."""
    return json.dumps(keyframes.round(4).tolist()) if len(keyframes) else ""


def decode_boxes(text: object) -> np.ndarray:
    """Return the (n, 5) keyframes in `text`. A blank or NaN cell has none."""
    rows = json.loads(text) if isinstance(text, str) and text else []
    return np.array(rows, float).reshape(-1, 5)


def convert_frames_to_seconds(text: object, frame_times: np.ndarray) -> str:
    """Replace the frame indices in `text` by their `frame_times`, shape (frames,), in seconds."""
    keyframes = decode_boxes(text)
    keyframes[:, 0] = frame_times[keyframes[:, 0].astype(int).clip(0, len(frame_times) - 1)]
    return encode_boxes(keyframes)


def interpolate_boxes(keyframes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return (len(times), 4) boxes from (n, 5) `keyframes`, held constant outside their range."""
    return np.column_stack([np.interp(times, keyframes[:, 0], edge) for edge in keyframes.T[1:]])
