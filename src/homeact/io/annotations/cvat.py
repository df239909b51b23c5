"""Reads tracks from a "CVAT for video 1.1" XML export of a task, a job or a project."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from homeact.errors import HomeactError, format_suggestion
from homeact.io.annotations.box_tracks import encode_boxes
from homeact.io.annotations.xml import read_xml
from homeact.io.table.row_errors import RowErrors

ACTION_ATTRIBUTES = ("action", "activity")
UNSET_VALUES = ("", "__undefined__")


@dataclass(frozen=True)
class _Task:
    video: str
    step: int
    offset: int  # A project numbers frames consecutively across the tasks of a subset.


def read_cvat(path: Path, row_errors: RowErrors, attribute: str | None = None) -> pd.DataFrame:
    """Read the labeled spans of a CVAT export.

    Args:
        path: The XML file.
        row_errors: Collects the invalid tracks, which are skipped.
        attribute: The shape attribute that holds the label, which may change along a track. The
            default is an attribute named `action` or `activity`, or else the track's label.

    Returns:
        The columns `path, start, end, label, boxes`, indexed by track ID. `start` and `end` are
        zero-based frame indices of the video, and `end` is exclusive. `boxes` holds the bounding
        box of each shape in the span, from `encode_boxes`.
    """
    root = read_xml(path, "annotations", "a CVAT export")
    if root.find("track") is None:
        raise HomeactError(f"{path} has no tracks. Export it as 'CVAT for video 1.1'.")
    names = {element.get("name", "") for element in root.iterfind("track/*/attribute")}
    if attribute is not None and attribute not in names:
        raise HomeactError(
            f"{path} has no attribute {attribute}. {format_suggestion(attribute, names)}"
        )
    attribute = attribute or min((n for n in names if n.lower() in ACTION_ATTRIBUTES), default=None)
    try:
        tasks = _read_tasks(root, default_video=path.stem)
    except ValueError as error:
        raise HomeactError(f"{path}: a task has a non-integer frame number: {error}.") from error
    rows = []
    for index, track in enumerate(root.iterfind("track")):
        track_id = int(name) if (name := track.get("id", "")).isdecimal() else index
        try:
            task = tasks[track.get("task_id", "")] if len(tasks) > 1 else next(iter(tasks.values()))
            rows += [
                (track_id, task.video, *span) for span in _iterate_spans(track, task, attribute)
            ]
        except (KeyError, ValueError) as error:
            row_errors.add(
                [track_id], f"its task, frame or a coordinate is missing or invalid ({error})"
            )
    columns = ["track", "path", "start", "end", "label", "boxes"]
    return pd.DataFrame(rows, columns=columns).set_index("track")


def _read_tasks(root: Element, default_video: str) -> dict[str, _Task]:
    project_tasks = root.findall("meta/project/tasks/task")
    tasks: dict[str, _Task] = {}
    offsets: Counter[str] = Counter()
    for task in project_tasks or [*root.findall("meta/task"), *root.findall("meta/job"), root][:1]:
        names = (task.findtext("source"), root.findtext("meta/source"), task.findtext("name"))
        video = next((name.strip() for name in names if name and name.strip()), default_video)
        step = int(task.findtext("frame_filter", "").partition("=")[2] or 1)
        subset = task.findtext("subset", "")
        tasks[task.findtext("id", "").strip()] = _Task(video, step, offsets[subset])
        offsets[subset] += int(task.findtext("start_frame") or 0)
        offsets[subset] += step * int(task.findtext("size") or 0)
    return tasks


def _iterate_spans(
    track: Element, task: _Task, attribute: str | None
) -> Iterator[tuple[int, int, str, str]]:
    """Yield each run of one label. Shape frames include the task's start frame and step."""
    start, current_label = 0, ""
    keyframes: list[list[float]] = []
    shapes = sorted(track, key=lambda shape: int(shape.attrib["frame"]))
    for shape in shapes:
        frame, label = (
            int(shape.attrib["frame"]) - task.offset,
            _get_shape_label(track, shape, attribute),
        )
        if label != current_label:
            if current_label:
                yield start, frame, current_label, encode_boxes(np.array(keyframes))
            start, current_label, keyframes = frame, label, []
        if label and (box := _compute_bounding_box(shape)):
            keyframes.append([frame, *box])
    if current_label:
        yield start, frame + task.step, current_label, encode_boxes(np.array(keyframes))


def _compute_bounding_box(shape: Element) -> list[float]:
    """Return left, top, right and bottom in pixels, or [] for a shape without coordinates."""
    attributes = shape.attrib
    if "xtl" in attributes:
        return [float(attributes[name]) for name in ("xtl", "ytl", "xbr", "ybr")]
    if "cx" in attributes:
        x, y, x_radius, y_radius = (float(attributes[name]) for name in ("cx", "cy", "rx", "ry"))
        return [x - x_radius, y - y_radius, x + x_radius, y + y_radius]
    if "rle" in attributes:
        x, y, width, height = (float(attributes[n]) for n in ("left", "top", "width", "height"))
        return [x, y, x + width, y + height]
    points = [
        [float(value) for value in pair.split(",")]
        for part in shape.findall("points") or [shape]
        if part.get("outside") != "1" and part.get("points")
        for pair in part.attrib["points"].split(";")
    ]
    # The padding gives a single point an area, so that it can lie within a person's box.
    return [*(np.min(points, axis=0) - 1), *(np.max(points, axis=0) + 1)] if points else []


def _get_shape_label(track: Element, shape: Element, attribute: str | None) -> str:
    """Return the label, or "" if it is unset or `shape` (every point of a skeleton) is outside."""
    if all(part.get("outside") == "1" for part in shape.findall("points") or [shape]):
        return ""
    if attribute is None:
        return track.attrib["label"]
    values = {item.get("name"): (item.text or "").strip() for item in shape.iterfind("attribute")}
    return "" if values.get(attribute, "") in UNSET_VALUES else values[attribute]
