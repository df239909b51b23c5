"""The `homeact extract` command: runs perception and fills the recording cache."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from homeact import config
from homeact.config import ConfigOption, command
from homeact.console import result_console, track_progress
from homeact.errors import HomeactError
from homeact.io.discovery import find_media, is_overlay_file
from homeact.io.output.directory import stage_outputs
from homeact.io.output.result_kinds import EXTRACTION
from homeact.io.table.writer import write_csv
from homeact.io.video.reader import is_media_file
from homeact.perception.extraction import ExtractionResult, extract_recordings
from homeact.structures.recording import Recording
from homeact.visualization.overlay import write_overlay

logger = logging.getLogger(__name__)

COLUMNS = ("path", "status", "seconds", "frames", "frames_with_pose", "people")
MAX_LOGGED_WARNINGS = 20
OVERLAY_DIRECTORY = "overlays"


@command
def extract(
    data: ConfigOption = "clips",
    perception: ConfigOption = "fast",
    cache: str | Path = "datasets",
    out: str | Path | None = None,
    overlay: bool = False,
    shard: int = 0,
    shards: int = 1,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Detect people, poses and objects in videos and images, and cache the recordings.

    Args:
        data: The clips. `data.root` is a directory, with or without labels, a table or one file.
        perception: The backend and its settings.
        cache: The directory of extracted recordings.
        out: The directory of extraction.csv. By default, a new one in outputs/.
        overlay: Whether to also write previews to overlays/ in `out`.
        shard: The index of this job's first file, below `shards`.
        shards: The number of jobs that fill one cache. Each processes every `shards`-th file, and
            with several, writes to the subdirectory shard-INDEX of `out`.
        overwrite: Whether to replace an earlier result in `out`.

    Returns:
        The content of extraction.csv: one row per file.
    """
    if not (type(shard) is type(shards) is int and 0 <= shard < shards):
        raise HomeactError(
            f"shard={shard} and shards={shards} must be integers with 0 <= shard < shards."
        )
    settings = config.instantiate(perception)
    media = dict(sorted(_list_media(data).items())[shard::shards])
    if out is not None and shards > 1:
        out = Path(str(out)) / f"shard-{shard}"
    subdirectories = [OVERLAY_DIRECTORY] if overlay else []
    with stage_outputs(
        EXTRACTION, out, "outputs/extract", overwrite, media.values(), subdirectories
    ) as output:
        results_by_path = extract_recordings(media.values(), settings, Path(cache).expanduser())
        results = {name: results_by_path[path] for name, path in media.items()}
        recordings = {
            name: result for name, result in results.items() if isinstance(result, Recording)
        }
        if overlay:
            for name in track_progress(recordings, "Drawing overlays"):
                overlay_path = output.staging_directory / _get_overlay_path(name)
                write_overlay(media[name], recordings[name], overlay_path)
        rows = [_build_row(name, result) for name, result in results.items()]
        table = pd.DataFrame(rows, columns=COLUMNS)
        write_csv(output.staging_directory / EXTRACTION.marker, table)
    table_path = output.path / EXTRACTION.marker
    _print_summary(table, table_path)
    if media and not recordings:
        raise HomeactError(f"No file could be read. The reasons are in {table_path}.")
    return table


def _list_media(data: ConfigOption) -> dict[str, Path]:
    """Return the media files of the `data` config, by their names in the outputs."""
    root = Path(str(data.get("root"))).expanduser()
    if data["name"] == "clips" and is_media_file(root):
        return {root.name: root}
    if data["name"] == "clips" and root.is_dir() and not data["videos"]:
        if paths := [path for path in find_media(root) if not is_overlay_file(path)]:
            return {path.relative_to(root).as_posix(): path for path in paths}
        if not any(root.glob("*.csv")):
            raise _make_no_media_error(str(root))
    dataset = config.instantiate(data)
    for issue in dataset.problems[:MAX_LOGGED_WARNINGS]:
        logger.warning("%s: %s", issue.path, issue.reason)
    if not dataset.media:
        raise _make_no_media_error(f"data={data['name']}")
    return dict(dataset.media)


def _make_no_media_error(location: str) -> HomeactError:
    return HomeactError(f"There are no videos or images to extract in {location}.")


def _get_overlay_path(name: str) -> Path:
    """Return a path inside OVERLAY_DIRECTORY, even if `name` is absolute or contains `..`."""
    path = Path(name)
    parts = ["_up_" if part == ".." else part for part in path.parts if part != path.anchor]
    return Path(OVERLAY_DIRECTORY, *parts[:-1], f"{parts[-1]}.overlay")


def _build_row(name: str, result: ExtractionResult) -> tuple[object, ...]:
    if isinstance(result, HomeactError):
        return name, f"failed: {result}", 0.0, 0, 0, 0
    people = result.people
    assert people
    pose_times = np.unique(people.times[np.isfinite(people.keypoints[:, 0, 0])])
    counts = len(people.sampled), len(pose_times), len(np.unique(people.person))
    return name, result.warning or "ok", result.seconds, *counts


def _print_summary(table: pd.DataFrame, table_path: Path) -> None:
    issues = table[table["status"] != "ok"]
    for name, status in issues[["path", "status"]].to_numpy()[:MAX_LOGGED_WARNINGS]:
        logger.warning("%s", status if status.startswith("failed") else f"{name}: {status}")
    pose_fraction = table["frames_with_pose"].sum() / max(table["frames"].sum(), 1)
    result_console.print(
        f"Read {(table['frames'] > 0).sum()} of {len(table)} files "
        f"({table['seconds'].sum():.0f} s of video), with a pose in {pose_fraction:.1%} of "
        f"{table['frames'].sum()} sampled frames.\nWrote {table_path}"
    )
