"""Draws people, skeletons and objects on frames, and writes overlay previews."""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from PIL import Image

from homeact.data.validity import VISIBILITY_THRESHOLD
from homeact.io.atomic import write_atomically
from homeact.io.video.frame_sampler import TOLERANCE_SECONDS
from homeact.io.video.reader import TimedFrame, is_image_file, read_frames
from homeact.io.video.writer import write_video
from homeact.structures.coco import COCO_CLASSES
from homeact.structures.recording import Objects, People, Recording, slice_by_time

Color = tuple[int, int, int]
SampledStream = TypeVar("SampledStream", People, Objects)
PERSON_COLORS = ((86, 180, 233), (230, 159, 0), (0, 200, 140), (240, 228, 66), (220, 130, 190))
OBJECT_COLOR = (220, 220, 220)
TIME_COLOR = (255, 255, 255)
FONT = cv2.FontFace("sans")
MIN_OBJECT_SCORE = 0.35
MAX_PREVIEW_SIDE = 1280


def draw_overlay(
    rgb: np.ndarray,
    recording: Recording,
    timestamp: float,
    captions: Mapping[int, str] | None = None,
    show_time: bool = False,
) -> np.ndarray:
    """Return a copy of a frame, annotated with the latest sampled people and objects.

    Args:
        rgb: The (height, width, 3) uint8 frame, at any scale of `recording.image_size`.
        recording: The source of boxes and keypoints.
        timestamp: The frame's time in seconds.
        captions: The label of each track ID, with one line per action. The default is `person ID`.
        show_time: Whether to draw `timestamp` in the bottom left corner.
    """
    canvas = rgb.copy()
    scale = rgb.shape[1] / recording.image_size[0] if recording.image_size else 1.0
    thickness = max(round(max(rgb.shape) / 500), 1)
    labels: list[tuple[str, np.ndarray, Color]] = []
    if recording.objects is not None:
        objects = _get_latest_sample(recording.objects, timestamp)
        for row in np.flatnonzero(objects.scores >= MIN_OBJECT_SCORE).tolist():
            class_name = COCO_CLASSES[objects.classes[row]]
            labels.append((class_name, objects.boxes[row] * scale, OBJECT_COLOR))
    if recording.people is not None:
        people = _get_latest_sample(recording.people, timestamp)
        for row, track_id in enumerate(people.person.tolist()):
            color = PERSON_COLORS[track_id % len(PERSON_COLORS)]
            _draw_skeleton(canvas, people, row, scale, color, thickness)
            if np.isfinite(box := people.boxes[row] * scale).all():
                labels.append(((captions or {}).get(track_id, f"person {track_id}"), box, color))
    for text, box, color in labels:
        left, top, right, bottom = box.round().astype(int).tolist()
        cv2.rectangle(canvas, (left, top), (right, bottom), color, thickness)
        _draw_label(canvas, text, (left, top), color, thickness)
    if show_time:
        _draw_label(
            canvas, format_timestamp(timestamp), (0, len(canvas)), TIME_COLOR, thickness + 1
        )
    return canvas


def write_overlay(
    source: Path,
    recording: Recording,
    output_path: Path,
    get_captions: Callable[[float], Mapping[int, str]] | None = None,
) -> Path:
    """Write an annotated H.264 MP4 for a video, or an annotated image for an image.

    Args:
        source: The media file.
        recording: Its recording.
        output_path: The output. `.mp4` or `.png` is appended if its suffix is unsuitable.
        get_captions: Maps a timestamp in seconds to the label of each track ID.

    Returns:
        The path that was written.
    """

    def annotate_frame(timestamp: float, rgb: np.ndarray) -> TimedFrame:
        captions = get_captions(timestamp) if get_captions else None
        rgb = _resize_for_preview(rgb)
        return timestamp, draw_overlay(rgb, recording, timestamp, captions, recording.seconds > 0)

    frames = (annotate_frame(*frame) for frame in read_frames(source))
    suffixes = (".png", ".jpg", ".jpeg") if is_image_file(source) else (".mp4",)
    if output_path.suffix.lower() not in suffixes:
        output_path = output_path.with_name(output_path.name + suffixes[0])
    if is_image_file(source):
        with write_atomically(output_path) as temporary_path:
            Image.fromarray(next(frames)[1]).save(temporary_path)
    else:
        write_preview_video(frames, output_path)
    return output_path


def write_preview_video(frames: Iterable[TimedFrame], output_path: Path) -> None:
    """Encode `frames` at preview size to `output_path`. Without frames, no file is written."""
    resized_frames = ((timestamp, _resize_for_preview(rgb)) for timestamp, rgb in frames)
    if first_frame := next(resized_frames, None):
        with write_atomically(output_path) as temporary_path:
            write_video(temporary_path, chain([first_frame], resized_frames))


def format_timestamp(seconds: float) -> str:
    """Return `seconds` as `m:ss.s` or `h:mm:ss.s`, which a label table accepts."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else str(minutes)
    return f"{hours}:{tenths / 10:04.1f}"


def _resize_for_preview(rgb: np.ndarray) -> np.ndarray:
    """Limit the size for fast encoding, and round to the even sides that browsers require."""
    scale = min(MAX_PREVIEW_SIDE / max(rgb.shape), 1.0)
    return cv2.resize(rgb, [max(2 * round(side * scale / 2), 2) for side in rgb.shape[1::-1]])


def _get_latest_sample(stream: SampledStream, timestamp: float) -> SampledStream:
    sample_count = stream.sampled.searchsorted(timestamp + TOLERANCE_SECONDS, "right")
    sample_time = stream.sampled[sample_count - 1] if sample_count else timestamp
    return slice_by_time(stream, sample_time, sample_time)


def _draw_skeleton(
    canvas: np.ndarray, people: People, row: int, scale: float, color: Color, thickness: int
) -> None:
    is_visible = people.confidence[row] >= VISIBILITY_THRESHOLD
    points = np.nan_to_num(people.keypoints[row, :, :2] * scale).round().astype(int).tolist()
    for start, end in people.skeleton.bones:
        if is_visible[start] and is_visible[end]:
            cv2.line(canvas, points[start], points[end], color, thickness, cv2.LINE_AA)
    for joint in np.flatnonzero(is_visible):
        cv2.circle(canvas, points[joint], thickness, (255, 255, 255), cv2.FILLED, cv2.LINE_AA)


def _draw_label(
    canvas: np.ndarray, text: str, bottom_left: tuple[int, int], color: Color, thickness: int
) -> None:
    """Draw the lines of `text` on a filled rectangle, which is shifted to stay on `canvas`."""
    lines, font_size = text.splitlines(), 7 + 5 * thickness
    line_height = round(1.3 * font_size)
    line_widths = [cv2.getTextSize((0, 0), line, (0, 0), FONT, font_size)[2] for line in lines]
    width, height = max(line_widths, default=0) + 6, line_height * len(lines)
    left = max(min(bottom_left[0], canvas.shape[1] - width), 0)
    top = max(min(bottom_left[1], len(canvas)) - height, 0)
    cv2.rectangle(canvas, (left, top), (left + width, top + height), color, cv2.FILLED)
    for index, line in enumerate(lines):
        origin = left + 3, top + line_height * index + font_size
        cv2.putText(canvas, line, origin, (0, 0, 0), FONT, font_size)
