"""Writes spans as Label Studio tasks with pre-annotations, and their labeling configuration."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement

import pandas as pd

from homeact.io.annotations.xml_writer import write_xml
from homeact.io.atomic import write_json

MODEL_VERSION = "homeact draft"
SOURCE_PATH_FIELD = "homeact_path"
"""The task field with the video's absolute path, which an export keeps."""
FRAME_RATE = 30
"""Label Studio counts frames at the project's rate, so this need not be the video's."""
CONTROL_NAME, VIDEO_NAME = "actions", "video"


def write_labeling_config(path: Path, classes: Sequence[str]) -> None:
    """Write the XML file `path`: the labeling interface of `write_tasks`, for `classes`."""
    view = Element("View")
    control = SubElement(view, "TimelineLabels", name=CONTROL_NAME, toName=VIDEO_NAME)
    for name in classes:
        SubElement(control, "Label", value=name)
    SubElement(
        view, "Video", name=VIDEO_NAME, value="$video", frameRate="$fps", timelineHeight="120"
    )
    write_xml(path, view, has_declaration=False)


def write_tasks(
    path: Path, spans_by_video: Mapping[Path, pd.DataFrame], document_root: Path
) -> None:
    """Write one task for each video. Its data holds all that is needed to read the export.

    Args:
        path: The JSON file.
        spans_by_video: By absolute path, the columns start and end in seconds, label and
            confidence.
        document_root: Label Studio's LOCAL_FILES_DOCUMENT_ROOT, which must contain the videos.
    """
    tasks = []
    for video, spans in spans_by_video.items():
        url = "/data/local-files/?d=" + quote(video.relative_to(document_root).as_posix())
        results = [_build_result(index, span) for index, span in enumerate(spans.itertuples())]
        tasks.append(
            {
                "data": {"video": url, "fps": FRAME_RATE, SOURCE_PATH_FIELD: video.as_posix()},
                "predictions": [{"model_version": MODEL_VERSION, "result": results}],
            }
        )
    write_json(path, tasks)


def _build_result(index: int, span: Any) -> dict[str, Any]:
    """Frame ranges are one-based and include their end."""
    start = round(span.start * FRAME_RATE) + 1
    frames = {"start": start, "end": max(round(span.end * FRAME_RATE), start)}
    return {
        "id": f"span{index + 1}",
        "type": "timelinelabels",
        "from_name": CONTROL_NAME,
        "to_name": VIDEO_NAME,
        "score": float(span.confidence),
        "value": {"ranges": [frames], "timelinelabels": [span.label]},
    }
