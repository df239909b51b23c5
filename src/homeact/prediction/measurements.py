"""Reads keypoint and sensor files with the reader options of a bundle's training data."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from homeact.errors import HomeactError, format_suggestion
from homeact.io.discovery import find_time_series_by_name, read_named_recordings
from homeact.io.time_series.options import SQUARE_IMAGE_SIZE, LayoutError, ReaderOptions
from homeact.runtime.bundle import Bundle
from homeact.structures.recording import Recording


def find_measurement_files(
    bundle: Bundle, source: Path, reader_overrides: Mapping[str, Any]
) -> dict[str, Path]:
    """Find keypoint files, sensor files and frame sequences.

    Args:
        bundle: The model.
        source: A file or a directory.
        reader_overrides: Replacements for the reader options stored in `bundle`.

    Returns:
        The paths, by output name.
    """
    frame_files = _resolve_options(bundle, reader_overrides)["frame_files"]
    return find_time_series_by_name(source, not bundle.manifest.channel_names, frame_files)


def read_measurement_file(
    bundle: Bundle, name: str, path: Path, reader_overrides: Mapping[str, Any]
) -> Mapping[str, Recording]:
    """Read a file with the joints or channels of a model.

    Args:
        bundle: The model.
        name: The file's output name.
        path: The file or frame sequence.
        reader_overrides: Replacements for the reader options stored in `bundle`.

    Returns:
        The recordings, keyed by `name` or `name:line`.
    """
    manifest, options = bundle.manifest, _resolve_options(bundle, reader_overrides)
    try:
        recordings = read_named_recordings(
            name, path, manifest.skeleton, manifest.channel_names, options
        )
        if manifest.skeleton is not None and not options.get("image_size"):
            _check_aspect_ratio(bundle, path, recordings)
    except LayoutError as error:
        template = "hz={value}" if error.option == "hz" else "reading={{{option}:{value}}}"
        raise HomeactError(error.format_message(template)) from error
    return recordings


def _resolve_options(bundle: Bundle, reader_overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Merge the reader options. `rows` and `frame_files` default to the model's input type."""
    option_names = [field.name for field in fields(ReaderOptions)]
    for option in reader_overrides.keys() - set(option_names):
        raise HomeactError(
            f"reading= has no option {option}. {format_suggestion(option, option_names)}"
        )
    is_sequence_model = bundle.manifest.stream_seconds > 0
    defaults = {"frame_files": is_sequence_model, "rows": not is_sequence_model}
    options = {**defaults, **bundle.manifest.reader_options, **reader_overrides}
    try:
        ReaderOptions(**options)
    except HomeactError as error:
        raise HomeactError(str(error).removeprefix("data.")) from error
    return options


def _check_aspect_ratio(bundle: Bundle, path: Path, recordings: Mapping[str, Recording]) -> None:
    """Normalized coordinates stretch the body, which only a model trained on them expects."""
    is_normalized = any(
        recording.image_size == SQUARE_IMAGE_SIZE for recording in recordings.values()
    )
    if (
        is_normalized
        and not (bundle.reference_batch[0].image_size == SQUARE_IMAGE_SIZE).all(axis=1).any()
    ):
        raise LayoutError(
            f"{path}: x and y are normalized to an unknown image size, and the model was "
            "trained on pixel coordinates",
            "image_size",
            ["[WIDTH,HEIGHT]"],
        )
