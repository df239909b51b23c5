"""The `homeact convert` command."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from homeact.config import ConfigOption, command, instantiate
from homeact.console import result_console, track_progress
from homeact.data.dataset import Dataset
from homeact.data.labels.marked_people import keep_marked_person
from homeact.data.prepare import extract_missing_recordings
from homeact.data.spans import clamp_span
from homeact.data.splits.groups import encode_column, group_items, merge_groups
from homeact.data.splits.strategies import DEFAULT_BLOCK_COUNT
from homeact.data.validity import compute_validity_mask
from homeact.errors import HomeactError, format_suggestion
from homeact.features import paper_baseline
from homeact.io.output.directory import stage_outputs
from homeact.io.output.result_kinds import FEATURE_TABLE, STREAM_DIRECTORIES, STREAM_TABLES
from homeact.io.recording_csv import build_channel_table, build_keypoint_table, build_object_table
from homeact.io.table.writer import write_csv
from homeact.io.time_series.segmentation import ITEM_COLUMNS
from homeact.structures.coco import COCO_CLASSES
from homeact.structures.recording import Recording, slice_by_time
from homeact.structures.window_extraction import extract_span_windows
from homeact.structures.windows import OBJECT_STEPS, WindowSettings, concatenate_windows

logger = logging.getLogger(__name__)

FORMATS = {"csv": STREAM_TABLES, "paper": FEATURE_TABLE}
PAPER_WINDOW = WindowSettings(seconds=6.0, steps=OBJECT_STEPS, overlap=0.0)


@command
def convert(
    data: ConfigOption = "clips",
    format: str = "csv",
    perception: ConfigOption = "fast",
    cache: str | Path = "datasets",
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a dataset's recordings as CSV tables.

    Args:
        data: The dataset.
        format: csv writes labels.csv, and one table per file in keypoints/, objects/ or channels/.
            paper writes rows.csv, with the 558 baseline features of each valid 6 s window.
        perception: The models that extract poses and objects from videos and images.
        cache: The directory of the recording cache.
        out: The output directory. The default is a new one in outputs/convert.
        overwrite: Whether to replace an earlier result in out.

    Returns:
        The path of the table that has the labels.
    """
    if format not in FORMATS:
        raise HomeactError(f"There is no format={format}. {format_suggestion(format, FORMATS)}")
    dataset = instantiate(data)
    kind = FORMATS[format] if dataset.feature_table is None else FEATURE_TABLE
    inputs = _list_input_paths(data, dataset)
    subdirectories = STREAM_DIRECTORIES if kind is STREAM_TABLES else ()
    with stage_outputs(kind, out, "outputs/convert", overwrite, inputs, subdirectories) as output:
        dataset = extract_missing_recordings(
            dataset, instantiate(perception), Path(cache).expanduser()
        )
        for issue in dataset.problems:
            logger.warning("%s: %s", issue.path, issue.reason)
        items = dataset.items[[path in dataset.recordings for path in dataset.items["path"]]]
        if (feature_table := dataset.feature_table) is not None:
            features = feature_table.matrix[feature_table.paths.get_indexer(items["path"])]
            table = _build_labeled_table(items, features, feature_table.column_names)
        elif format == "paper":
            table = _build_paper_table(dataset.recordings, items)
        else:
            table = _write_recording_tables(dataset.recordings, items, output.staging_directory)
        write_csv(output.staging_directory / kind.marker, table)
    result_console.print(f"{len(table)} rows in {output.path / kind.marker}")
    return output.path / kind.marker


def _list_input_paths(data: ConfigOption, dataset: Dataset) -> Iterator[Path]:
    """Yield `data.root` and the files read through it, which may be an earlier conversion's."""
    if data.get("root") is None:
        return
    yield (root := Path(str(data["root"])).expanduser())
    directory = root if root.is_dir() else root.parent
    # A file with several recordings or rows names each of them `file:line`.
    for path in dataset.items["path"].str.replace(r":\d+$", "", regex=True).unique():
        yield directory / path


def _write_recording_tables(
    recordings: Mapping[str, Recording], items: pd.DataFrame, output_directory: Path
) -> pd.DataFrame:
    """Write one CSV file per recording and modality.

    Args:
        recordings: The recordings by `path`.
        items: Dataset items that all have a recording.
        output_directory: Receives the subdirectories `keypoints`, `objects` and `channels`.

    Returns:
        The label table, with paths relative to `output_directory`.
    """
    items = _add_source_column(items, is_divided="boxes" in items)
    output_paths: dict[str, str] = {}
    used_names: set[str] = set()
    for path in track_progress(items["path"].unique().tolist(), "Writing"):
        recording, name = recordings[path], _make_unique_file_name(path, used_names)
        # The label table refers to the last of these that is present.
        tables = {
            "objects": recording.objects and build_object_table(recording.objects),
            "channels": recording.channels and build_channel_table(recording.channels),
            "keypoints": recording.people
            and build_keypoint_table(recording.people, recording.image_size),
        }
        for modality, table in tables.items():
            if table is not None:
                write_csv(output_directory / modality / name, table)
                output_paths[path] = f"{modality}/{name}"
    columns = [name for name in ("path", "start", "end", "label", *ITEM_COLUMNS) if name in items]
    labels = items[columns].assign(path=items["path"].map(output_paths))
    # A label table has no boxes, so a span that marks one person gets its own keypoint file.
    for index, boxes in items.get("boxes", pd.Series()).dropna().items():
        path, start, end = items.loc[index, ["path", "start", "end"]]
        recording = recordings[path]
        start, end = clamp_span(start, end, recording.seconds)
        if boxes and (people := keep_marked_person(recording, start, end, boxes).people):
            name = f"keypoints/{_make_unique_file_name(f'{path}.part{index}', used_names)}"
            table = build_keypoint_table(slice_by_time(people, start, end), recording.image_size)
            write_csv(output_directory / name, table)
            labels.loc[index, ["path", "start", "end"]] = name, np.nan, np.nan
    return labels


def _build_paper_table(recordings: Mapping[str, Recording], items: pd.DataFrame) -> pd.DataFrame:
    """Build a table with the 558 baseline features of each valid `PAPER_WINDOW`.

    Args:
        recordings: The recordings by `path`, with poses and objects.
        items: Dataset items that all have a recording.
    """
    items = _add_source_column(items, is_divided=True)
    batches = []
    spans = items.reindex(columns=["path", "start", "end", "boxes"])
    for path, start, end, boxes in spans.itertuples(index=False):
        start, end = clamp_span(start, end, recordings[path].seconds)
        recording = keep_marked_person(recordings[path], start, end, boxes)
        batches.append(extract_span_windows(recording, start, end, PAPER_WINDOW))
    window_counts = [len(batch) for batch in batches]
    windows = concatenate_windows(batches, sum(window_counts))
    window_items = items.loc[items.index.repeat(window_counts)]
    if windows.keypoints is None or windows.objects is None:
        raise HomeactError("format=paper requires poses and objects, which come from video.")
    pose_features = paper_baseline.compute_paper_pose_features(windows)
    object_features = paper_baseline.compute_paper_object_features(windows)
    features = np.hstack(
        [block.reshape(len(windows), -1) for block in (pose_features, object_features)]
    )
    is_valid, labels = compute_validity_mask(windows), window_items["label"]
    # A class that never shows a person, such as an empty room, keeps the rows with any value.
    is_scene_class = ~labels.isin(labels[is_valid]).to_numpy()
    is_included = is_valid | (is_scene_class & np.nan_to_num(features).any(axis=1))
    logger.info(
        "Skipped %d of %d windows with too few detected joints.", (~is_included).sum(), len(windows)
    )
    return _build_labeled_table(
        window_items[is_included], features[is_included], _make_paper_column_names()
    )


def _build_labeled_table(
    items: pd.DataFrame, features: np.ndarray, column_names: Sequence[str]
) -> pd.DataFrame:
    """Join the path, label and groups of `items` to `features` (items, len(`column_names`))."""
    columns = [name for name in ("path", "label", *ITEM_COLUMNS) if name in items]
    feature_table = pd.DataFrame(features, columns=list(column_names))
    return items[columns].reset_index(drop=True).join(feature_table)


def _add_source_column(items: pd.DataFrame, is_divided: bool) -> pd.DataFrame:
    """Record as `source` which `items` share a video or scene, since the tables cannot show it.

    `is_divided` is whether one recording becomes several rows or files.
    """
    link_columns = [column for column in ("origin", "scene", "copy") if column in items]
    if encode_column(items, "source").max() >= 0 or not (link_columns or is_divided):
        return items
    items = items.reset_index(drop=True)
    groups = encode_column(items, "path")
    for column in {"origin", "copy"} & set(link_columns):
        groups = merge_groups(groups, encode_column(items, column))
    # The split decides whether enough scenes exist to hold one out.
    if "scene" in (grouping := group_items(items, DEFAULT_BLOCK_COUNT)).links:
        groups = grouping.groups
    return items.assign(source=items["path"].groupby(groups).transform("first"))


def _make_unique_file_name(path: str, used_names: set[str]) -> str:
    """Return `path` as a relative CSV path without `..`, and add it to `used_names`."""
    parts = [part for part in path.replace(":", "-").split("/") if part.strip(".")]
    name = "/".join(parts).removesuffix(".csv").replace("*", "")
    while name.casefold() in used_names:
        name += "_"
    used_names.add(name.casefold())
    return f"{name}.csv"


def _make_paper_column_names() -> list[str]:
    pose_names = [f"{joint}_{suffix}" for joint in paper_baseline.JOINT_NAMES for suffix in "xyzv"]
    object_names = [
        COCO_CLASSES[index].replace(" ", "_") for index in paper_baseline.HOUSEHOLD_CLASS_INDICES
    ]
    return [
        f"{name}_{step + 1}"
        for names in (pose_names, object_names)
        for step in range(OBJECT_STEPS)
        for name in names
    ]
