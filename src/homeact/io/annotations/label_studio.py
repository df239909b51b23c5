"""Reads video timeline labels from a Label Studio JSON or JSON-MIN export."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import pandas as pd

from homeact.errors import HomeactError, format_suggestion
from homeact.io.annotations.label_studio_writer import SOURCE_PATH_FIELD
from homeact.io.limits import MAX_MARKUP_MB, check_file_size
from homeact.io.table.row_errors import RowErrors

DEFAULT_FPS = 24.0
_FRAME_RATE = re.compile(r"""<Video\b[^>]*\bframerate\s*=\s*["']([^"']+)""", re.IGNORECASE)


def read_label_studio(
    path: Path, row_errors: RowErrors, fps: float | None = None, control: str | None = None
) -> pd.DataFrame:
    """Read the timeline labels of an export.

    Label Studio's frame numbers use the project's frame rate, not the video's. Its ranges are
    one-based and include their end.

    Args:
        path: The JSON file.
        row_errors: Collects the invalid tasks, which are skipped.
        fps: The project's frame rate. The default is the rate in the export.
        control: The name of the <TimelineLabels> control. Required if there are several.

    Returns:
        The columns `path, start, end, label` in seconds, indexed by the task's one-based position.
    """
    try:
        check_file_size(path, MAX_MARKUP_MB)
        content = json.loads(path.read_bytes(), parse_constant=lambda _: None)
    except OSError as error:
        raise HomeactError(f"Cannot read {path}: {error.strerror}.") from error
    except RecursionError as error:
        raise HomeactError(f"{path} is nested too deeply to be a Label Studio export.") from error
    except ValueError as error:
        raise HomeactError(f"{path} is not valid JSON: {error}. Export it again.") from error
    rows = []
    for task_number, entry in enumerate(
        content if isinstance(content, list) else [content], start=1
    ):
        try:
            rows += [(task_number, *span) for span in _iterate_spans(entry, fps, path)]
        except (AttributeError, KeyError, TypeError, ValueError, ZeroDivisionError) as error:
            row_errors.add([task_number], f"it is not a video with timeline labels ({error})")
    columns = ["task", "control", "path", "start", "end", "label"]
    spans = pd.DataFrame(rows, columns=columns).set_index("task")
    if spans.empty and not row_errors.reasons:
        raise HomeactError(
            f"{path} has no timeline labels. Label with <TimelineLabels>, submit the tasks and "
            "export them. Predictions that nobody has submitted are not read."
        )
    controls = set(spans["control"])
    if control not in controls and (control is not None or len(controls) > 1):
        suggestion = format_suggestion(control or "", controls)
        raise HomeactError(
            f"{path}: set data.tier to the control that holds the actions. {suggestion}"
        )
    selected_spans = spans if control is None else spans[spans["control"] == control]
    return selected_spans.drop(columns="control")


def _iterate_spans(entry: Any, fps: float | None, path: Path) -> Iterator[tuple[Any, ...]]:
    task = entry["task"] if isinstance(entry.get("task"), dict) else entry
    fields = task.get("data", task)
    for control, value in _iterate_regions(entry):
        rate = fps or _get_frame_rate(entry, fields, path)
        for label in value["timelinelabels"] or [""]:
            for frames in value["ranges"]:
                start, end = (float(frames["start"]) - 1) / rate, float(frames["end"]) / rate
                yield control, _get_video_path(fields), start, end, str(label)


def _iterate_regions(entry: Any) -> Iterator[tuple[str, Any]]:
    """Yield (control, value) from a task, a single annotation, or a flat JSON-MIN entry."""
    annotations = entry.get("annotations") or [entry.get("annotation"), entry]
    for annotation in annotations:
        if isinstance(annotation, dict) and not annotation.get("was_cancelled"):
            for result in annotation.get("result", []):
                if "timelinelabels" in result.get("value", {}):
                    yield result.get("from_name", ""), result["value"]
    for control, values in entry.items():
        for value in values if isinstance(values, list) else []:
            if isinstance(value, dict) and "timelinelabels" in value:
                yield control, value


def _get_frame_rate(entry: Any, fields: Any, path: Path) -> float:
    """Return the rate in the project's config, which may be a `$field` of the task's data."""
    project = entry.get("project")
    if isinstance(project, dict) and "label_config" in project:
        match = _FRAME_RATE.search(project["label_config"])
        setting = match[1] if match else str(DEFAULT_FPS)
        return float(fields[setting[1:]] if setting.startswith("$") else setting)
    rates = [rate for key, rate in fields.items() if key.lower() in ("fps", "framerate")]
    if not rates:
        raise HomeactError(
            f"{path} does not specify the frame rate of its labels. Add data.fps= with the "
            f"frameRate of the project's <Video> tag, or data.fps={DEFAULT_FPS:g} if it has none."
        )
    return float(rates[0])


def _get_video_path(fields: Any) -> str:
    if SOURCE_PATH_FIELD in fields:
        return str(fields[SOURCE_PATH_FIELD])
    texts = {key: text for key, text in fields.items() if isinstance(text, str)}
    video_fields = [text for key, text in texts.items() if "video" in key.lower()]
    url = [*video_fields, *(text for text in texts.values() if "/" in text), ""][0]
    parts = urlsplit(url)
    # Local storage is served as /data/local-files/?d=PATH.
    return parse_qs(parts.query).get("d", [unquote(parts.path)])[0]
