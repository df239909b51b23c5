"""Draws segments on a timeline. It uses OpenCV, since matplotlib would double start-up time."""

import colorsys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from homeact.io.atomic import write_atomically
from homeact.runtime.segmenter import UNKNOWN
from homeact.structures.intervals import assign_lanes

WIDTH, LEFT_MARGIN, RIGHT_MARGIN, TOP_MARGIN, ROW_HEIGHT = 1200, 280, 40, 36, 26
MAX_ROWS = 60
LEGEND_COLUMNS, LEGEND_WIDTH = 4, 225
TEXT_COLOR, GRID_COLOR, GRAY = (28, 36, 48), (227, 231, 237), (201, 206, 214)
FONT = cv2.FontFace("sans"), 14


def write_timeline(path: Path, segments: pd.DataFrame, duration_seconds: float) -> None:
    """Write a timeline image with one row per track and concurrent action.

    Args:
        path: The output image file.
        segments: The columns path, person, start, end and action, with times in seconds.
        duration_seconds: The length of the time axis.
    """
    rows = _group_rows(segments)
    actions = sorted(set(segments["action"]))
    colors = {action: _get_color(index) for index, action in enumerate(actions)} | {UNKNOWN: GRAY}
    bottom = TOP_MARGIN + ROW_HEIGHT * max(min(len(rows), MAX_ROWS), 1)
    height = bottom + ROW_HEIGHT * (2 + -(-len(actions) // LEGEND_COLUMNS))
    canvas = np.full((height, WIDTH, 3), 255, np.uint8)

    def time_to_x(timestamp: float) -> int:
        return LEFT_MARGIN + round(
            timestamp * (WIDTH - LEFT_MARGIN - RIGHT_MARGIN) / (duration_seconds or 1)
        )

    for tick in compute_ticks(duration_seconds):
        cv2.line(canvas, (time_to_x(tick), TOP_MARGIN - 6), (time_to_x(tick), bottom), GRID_COLOR)
        tick_label = format_time(tick, duration_seconds)
        _draw_text(canvas, tick_label, time_to_x(tick) - _measure_text(tick_label) // 2, 2)
    for index, (title, row_segments) in enumerate(rows[:MAX_ROWS]):
        top, title = TOP_MARGIN + index * ROW_HEIGHT, _truncate_left(title, LEFT_MARGIN - 16)
        _draw_text(canvas, title, LEFT_MARGIN - 10 - _measure_text(title), top)
        for start, end, action in zip(
            row_segments["start"], row_segments["end"], row_segments["action"], strict=True
        ):
            left = time_to_x(start)
            right = max(time_to_x(end or duration_seconds or 1) - 2, left)  # an image fills its row
            cv2.rectangle(
                canvas, (left, top + 2), (right, top + ROW_HEIGHT - 3), colors[action], -1
            )
            if _measure_text(name := _replace_unprintable(action)) + 10 < right - left:
                _draw_text(canvas, name, left + 5, top)
    if not rows:
        _draw_text(canvas, "No segments.", LEFT_MARGIN + 8, TOP_MARGIN)
    if len(rows) > MAX_ROWS:
        _draw_text(
            canvas, f"segments.csv has {len(rows) - MAX_ROWS} more rows.", LEFT_MARGIN, bottom
        )
    for index, action in enumerate(actions):
        line, column = divmod(index, LEGEND_COLUMNS)
        left, top = LEFT_MARGIN + LEGEND_WIDTH * column, bottom + ROW_HEIGHT * (1 + line)
        cv2.rectangle(canvas, (left, top + 6), (left + 14, top + 20), colors[action], -1)
        _draw_text(canvas, _truncate_left(action, LEGEND_WIDTH - 30), left + 20, top)
    with write_atomically(path) as partial:
        Image.fromarray(canvas).save(partial)


def compute_ticks(duration_seconds: float) -> np.ndarray:
    """Return round times in seconds for the ticks of an axis of `duration_seconds`."""
    steps = (0.2, 0.5, 1, 2, 5, 10, 20, 60, 120, 300, 600, 1800, 3600, 7200, 21600)
    step = next(
        (step for step in steps if duration_seconds / step <= 12),
        3600 * (duration_seconds // 36000),
    )
    return np.arange(0, duration_seconds + 1e-9, step)


def format_time(tick: float, duration_seconds: float) -> str:
    """Format `tick`, in seconds, for an axis of `duration_seconds`."""
    if duration_seconds < 120:
        return f"{tick:g} s"
    return f"{tick // 3600:.0f}:{tick // 60 % 60:02.0f}:{tick % 60:02.0f}"


def _group_rows(segments: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Return (title, segments) rows. Beyond MAX_ROWS, a file's tracks share rows.

    Concurrent segments continue in untitled rows.
    """
    is_single_file = segments["path"].nunique() == 1
    tracks = segments.groupby(["path", "person"], sort=False)
    if tracks.ngroups <= MAX_ROWS:
        groups = [
            (f"person {person}" if is_single_file else f"{name}, person {person}", group)
            for (name, person), group in tracks
        ]
    else:
        groups = [(str(name), group) for name, group in segments.groupby("path", sort=False)]
    return [
        ("" if lane else title, row_segments)
        for title, group in groups
        for lane, row_segments in group.groupby(assign_lanes(group[["start", "end"]].to_numpy()))
    ]


def _get_color(index: int) -> tuple[int, ...]:
    rgb = colorsys.hls_to_rgb((0.58 + 0.382 * index) % 1, 0.76 - 0.1 * (index % 2), 0.62)
    return tuple(round(255 * channel) for channel in rgb)


def _draw_text(canvas: np.ndarray, text: str, left: int, top: int) -> None:
    cv2.putText(canvas, text, (left, top + 18), TEXT_COLOR, *FONT)


def _measure_text(text: str) -> int:
    return int(cv2.getTextSize((0, 0), text, (0, 0), *FONT)[2])


def _replace_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _truncate_left(text: str, width: int) -> str:
    """Fit `text` in `width` pixels, keeping its end, where paths differ."""
    text = _replace_unprintable(text[-80:])
    while _measure_text(text) > width:
        text = "…" + text[2:]
    return text
