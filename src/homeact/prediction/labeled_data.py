"""Loads a labeled dataset in the form that a stored model reads."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from homeact.data.dataset import Dataset
from homeact.errors import HomeactError
from homeact.runtime.bundle import Bundle
from homeact.runtime.manifest import Manifest
from homeact.structures.skeleton import Skeleton, load_skeleton

MAX_LISTED_COLUMNS = 6
COLUMN_OPTIONS = ("label", "home", "person", "source", "ignore_columns")
"""Reader options that name columns of the training files, which other files need not have."""


def apply_model_options(data_config: Mapping[str, Any], manifest: Manifest) -> dict[str, Any]:
    """Return `data_config` with its null options set as in the training of `manifest`."""
    options = {
        key: value for key, value in manifest.reader_options.items() if key not in COLUMN_OPTIONS
    }
    options |= {"columns": manifest.channel_names or None, "background": manifest.background_class}
    if manifest.stream_seconds == 0:
        options.setdefault("rows", True)
    if manifest.skeleton is not None:
        with suppress(HomeactError):  # A custom skeleton needs its file in data.skeleton.
            if load_skeleton(manifest.skeleton.name) == manifest.skeleton:
                options["skeleton"] = manifest.skeleton.name
    return {key: options.get(key) if value is None else value for key, value in data_config.items()}


def select_test_set(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """Restrict `dataset` to its own test set if it has one, and return a warning that says so."""
    items = dataset.items
    if "split" not in items or not 0 < (is_test := items["split"] == "test").sum() < len(items):
        return dataset, []
    test_items = items[is_test].reset_index(drop=True)
    media = {path: dataset.media[path] for path in test_items["path"] if path in dataset.media}
    warning = f"Only the data's own test set is scored: {len(test_items)} of {len(items)} items."
    return replace(dataset, items=test_items, media=media), [warning]


def check_input_type(bundle: Bundle, dataset: Dataset) -> None:
    """Raise a HomeactError unless `bundle` reads the joints or channels of `dataset`."""
    manifest = bundle.manifest
    if dataset.media:
        bundle.check_image_support()
    layouts: set[tuple[Skeleton | None, tuple[str, ...]]]
    if (table := dataset.feature_table) is not None:
        layouts = {(None, tuple(table.column_names))}
    else:
        layouts = {
            (
                entry.people.skeleton if entry.people else None,
                entry.channels.names if entry.channels else (),
            )
            for entry in dataset.recordings.values()
            if entry.people or entry.channels
        }
    for skeleton, channel_names in layouts - {(manifest.skeleton, tuple(manifest.channel_names))}:
        expected, actual = (
            f"{entry.name} keypoints" if entry else f"the columns {_format_names(names)}"
            for entry, names in (
                (manifest.skeleton, manifest.channel_names),
                (skeleton, channel_names),
            )
        )
        raise HomeactError(
            f"{bundle.folder} reads {expected}, but data={dataset.name} has {actual}. Use data of "
            "the model's type, or set data.skeleton or data.columns as in training."
        )
    if table is not None and manifest.stream_seconds > 0:
        raise HomeactError(
            f"{bundle.folder} reads sequences, but data={dataset.name} has rows without "
            "timestamps. Set data.hz= to their sample rate."
        )


def _format_names(names: Sequence[str]) -> str:
    return ", ".join(names[:MAX_LISTED_COLUMNS]) + ", ..." * (len(names) > MAX_LISTED_COLUMNS)
