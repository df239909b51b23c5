"""Writes predicted segments as draft labels, to be corrected in Label Studio or ELAN."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from homeact.errors import HomeactError
from homeact.io.annotations.elan_writer import write_elan
from homeact.io.annotations.label_studio_writer import write_labeling_config, write_tasks
from homeact.io.atomic import write_json
from homeact.io.checksum import compute_sha256
from homeact.io.output.directory import OutputDirectory
from homeact.io.output.result_kinds import DRAFT_CHECKSUMS_FILE, DRAFTS_DIRECTORY
from homeact.io.video.reader import is_image_file, is_media_file

SPAN_COLUMNS = ["start", "end", "label", "confidence"]


def write_drafts(
    output: OutputDirectory,
    segments: pd.DataFrame,
    files: Mapping[str, Path],
    source: Path,
    classes: Sequence[str],
) -> None:
    """Stage an ELAN file for each video, and one Label Studio project for all of them.

    Args:
        output: The output directory of `predict`.
        segments: The table of segments.csv.
        files: The readable files, by output name. Only videos get a draft.
        source: The file or directory that contains `files`.
        classes: The labels that the tools offer. Segments of other actions are omitted.
    """
    videos = {
        name: path
        for name, path in files.items()
        if is_media_file(path) and not is_image_file(path)
    }
    if not videos:
        return
    spans = segments[segments["action"].isin(classes) & (segments["end"] > segments["start"])]
    spans = spans.rename(columns={"action": "label"})
    spans_by_name = dict(iter(spans.groupby("path")))
    # Symbolic links are not resolved, so that every video stays below the document root.
    video_directory = Path(os.path.abspath(source if source.is_dir() else source.parent))  # noqa: PTH100
    staging_directory = output.staging_directory / DRAFTS_DIRECTORY
    spans_by_video = {}
    for name, path in videos.items():
        relative_path = path.relative_to(source) if source.is_dir() else Path(path.name)
        video_spans = spans_by_name.get(name, spans[:0])[SPAN_COLUMNS]
        spans_by_video[video_directory / relative_path] = video_spans
        elan_path = Path("elan", f"{relative_path}.eaf")
        link_directory = (output.path / DRAFTS_DIRECTORY / elan_path).parent
        write_elan(staging_directory / elan_path, video_spans, classes, path, link_directory)
    write_labeling_config(staging_directory / "label_studio/config.xml", classes)
    write_tasks(
        staging_directory / "label_studio/tasks.json", spans_by_video, video_directory.parent
    )
    checksums = {
        path.relative_to(staging_directory).as_posix(): compute_sha256(path)
        for path in sorted(staging_directory.rglob("*"))
        if path.is_file()
    }
    write_json(staging_directory / DRAFT_CHECKSUMS_FILE, checksums)


def check_drafts_unedited(output: OutputDirectory) -> None:
    """Raise if replacing the earlier result in `output` would discard corrections to a draft."""
    directory, checksums = output.path / DRAFTS_DIRECTORY, {}
    with suppress(OSError, ValueError, TypeError):
        checksums = dict(json.loads((directory / DRAFT_CHECKSUMS_FILE).read_bytes()))
    for name, checksum in checksums.items():
        is_replaced = f"{DRAFTS_DIRECTORY}/{name}" in output.owned_names
        if (
            is_replaced
            and (directory / name).is_file()
            and compute_sha256(directory / name) != checksum
        ):
            raise HomeactError(
                f"{directory / name} was edited, and out={output.path} would replace it. "
                f"Choose another out=, or move {directory} elsewhere."
            )
