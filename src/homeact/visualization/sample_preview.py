"""Renders a preview image of one dataset item for reports."""

from contextlib import suppress

import numpy as np
from PIL import Image, ImageDraw

from homeact.data.dataset import Dataset
from homeact.data.spans import clamp_span
from homeact.errors import HomeactError
from homeact.structures.coco import COCO_CLASSES
from homeact.structures.windows import Windows

CANVAS_SIZE = (320, 240)
MARGIN_PIXELS = 16
LINE_COLORS = ("#c5d3e6", "#7fa1cc", "#1d4f91")
MIN_OBJECT_SCORE = 0.25


def render_sample_preview(dataset: Dataset, item_index: int, window: Windows) -> np.ndarray:
    """Return an item's annotated middle frame or, without media, a plot of its window.

    Args:
        dataset: The dataset.
        item_index: The index label in `dataset.items`.
        window: One window of that item.

    Returns:
        A (height, width, 3) uint8 RGB image.
    """
    path, start, end = dataset.items.loc[item_index, ["path", "start", "end"]]
    if path in dataset.media and (recording := dataset.recordings.get(path)):
        from homeact.io.video.reader import read_frame_at
        from homeact.visualization.overlay import draw_overlay

        timestamp = sum(clamp_span(start, end, recording.seconds)) / 2
        with suppress(HomeactError):  # The file may have been deleted since its extraction.
            return draw_overlay(read_frame_at(dataset.media[path], timestamp), recording, timestamp)
    canvas = Image.new("RGB", CANVAS_SIZE, "#f4f6f9")
    if window.keypoints is not None and np.isfinite(window.keypoints[..., 0]).any():
        _draw_poses(ImageDraw.Draw(canvas), window)
    elif window.channels is not None and np.isfinite(window.channels).any():
        _draw_channels(ImageDraw.Draw(canvas), window.channels[0])
    return np.asarray(canvas)


def _draw_poses(draw: ImageDraw.ImageDraw, window: Windows) -> None:
    """Draw the objects, then the first, middle and last pose from light to dark."""
    assert window.keypoints is not None and window.skeleton is not None
    poses = window.keypoints[0, :, :, :2]
    poses = poses[np.isfinite(poses).any(axis=(1, 2))]
    low, high = np.nanmin(poses, axis=(0, 1)), np.nanmax(poses, axis=(0, 1))
    size = np.array(CANVAS_SIZE)
    scale = 0.8 * np.min((size - 2 * MARGIN_PIXELS) / np.maximum(high - low, 1e-6))

    def map_to_canvas(points: np.ndarray) -> list[float]:
        return ((points - (low + high) / 2) * scale + size / 2).ravel().tolist()

    for class_index, score, *box in window.objects[0, 3] if window.objects is not None else ():
        if score > MIN_OBJECT_SCORE:
            corners = map_to_canvas(np.reshape(box, (2, 2)))
            draw.rectangle(corners, outline="#c98a1b")
            draw.text((corners[0] + 2, corners[1]), COCO_CLASSES[int(class_index)], fill="#8a5a06")
    for pose, color in zip(poses[[0, len(poses) // 2, -1]], LINE_COLORS, strict=True):
        for bone in pose[np.array(window.skeleton.bones, int).reshape(-1, 2)]:
            if np.isfinite(bone).all():
                draw.line(map_to_canvas(bone), fill=color, width=2)
        for joint in pose[np.isfinite(pose).all(axis=1)]:
            draw.circle(map_to_canvas(joint), 2, fill=color)


def _draw_channels(draw: ImageDraw.ImageDraw, values: np.ndarray) -> None:
    """Plot the first channels of (steps, channels) `values`, or a single feature vector."""
    series = np.nan_to_num(values if len(values) == 1 else values.T[: len(LINE_COLORS)])
    normalized_series = (series - series.min()) / (np.ptp(series) + 1e-9)
    width, height = CANVAS_SIZE
    x = np.linspace(MARGIN_PIXELS, width - MARGIN_PIXELS, series.shape[1])
    for line, color in zip(normalized_series, reversed(LINE_COLORS), strict=False):
        y = height - MARGIN_PIXELS - line * (height - 2 * MARGIN_PIXELS)
        draw.line(np.column_stack([x, y]).ravel().tolist(), fill=color)
