"""Discovery of media files and time series (keypoint and sensor) files in a directory tree."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from homeact.errors import HomeactError
from homeact.io.keypoints.ultralytics import collapse_frame_files
from homeact.io.output.file_list import read_file_list
from homeact.io.output.result_kinds import FEATURE_TABLE, STREAM_TABLES
from homeact.io.time_series.frame_sequences import join_frame_files
from homeact.io.time_series.reader import TIME_SERIES_SUFFIXES, add_path_to_errors
from homeact.io.time_series.to_recording import read_recordings
from homeact.io.video.reader import is_media_file
from homeact.structures.feature_table import FeatureTable
from homeact.structures.recording import Recording
from homeact.structures.skeleton import Skeleton

IGNORED_PREFIXES = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")
"""Name prefixes of hidden files and of the metadata directories of macOS, Synology and Windows."""

DATASET_RESULT_KINDS = (STREAM_TABLES.name, FEATURE_TABLE.name)
"""The results of `convert`, which are training data. Every other result is skipped."""


def find_files(directory: Path, predicate: Callable[[Path], bool]) -> list[Path]:
    """List files recursively, following symbolic links.

    Names with `IGNORED_PREFIXES` are skipped, and so are the files of homeact's own results, such
    as overlays, unless they are of `DATASET_RESULT_KINDS`.

    Args:
        directory: Root of the search.
        predicate: Returns True for the file paths to include.

    Returns:
        The sorted paths, each starting with `directory`.
    """
    result_files: set[Path] = set()

    def walk_directory(current: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
        if (resolved := current.resolve()) in ancestors:  # a symbolic link cycle
            return
        for kind, names in read_file_list(current).items():
            if kind not in DATASET_RESULT_KINDS:
                result_files.update(current / name for name in names)
        for entry in list(os.scandir(current)):
            if entry.name.startswith(IGNORED_PREFIXES):
                continue
            if entry.is_dir():
                yield from walk_directory(current / entry.name, ancestors | {resolved})
            elif predicate(path := current / entry.name) and path not in result_files:
                yield path

    try:
        return sorted(walk_directory(Path(directory), frozenset()))
    except OSError as error:
        raise HomeactError(
            f"Cannot list the directory {error.filename}: {error.strerror}."
        ) from error


def find_media(directory: Path) -> list[Path]:
    """Return the sorted paths of the videos and images at any depth below `directory`."""
    return find_files(directory, is_media_file)


def is_overlay_file(path: Path) -> bool:
    """Return whether `path` is named like a preview that `extract overlay=true` writes."""
    return ".overlay." in path.name


def is_time_series_file(path: Path) -> bool:
    """Return whether `path` has a keypoint or sensor suffix, and is no hidden or lock file."""
    return path.suffix.lower() in TIME_SERIES_SUFFIXES and not path.name.startswith((".", "~$"))


def find_time_series(directory: Path) -> list[Path]:
    """Return the sorted keypoint and sensor files at any depth below `directory`.

    README files are skipped. The per-frame Ultralytics text files of a video are returned as one
    pattern, such as `walk_*.txt`.
    """
    files = find_files(
        directory,
        lambda path: is_time_series_file(path) and not path.name.lower().startswith("readme"),
    )
    with add_path_to_errors(directory):
        return collapse_frame_files(files)


def find_media_by_name(source: Path) -> dict[str, Path]:
    """Find the videos and images in the file or directory `source`.

    Returns:
        The paths by output name, which is the path relative to a directory `source`, or a file
        `source` as given.
    """
    if not source.exists():
        raise HomeactError(f"{source} does not exist.")
    files = find_media(source) if source.is_dir() else filter(is_media_file, [source])
    return _index_by_output_name(source, files)


def find_time_series_by_name(
    source: Path, is_keypoints: bool = True, frame_files: bool | None = None
) -> dict[str, Path]:
    """Find keypoint and sensor files, and sequences of per-frame files.

    Args:
        source: A file or a directory.
        is_keypoints: Whether a (joints, values) array is a single frame.
        frame_files: Whether numbered single-frame files form sequences. None infers it.

    Returns:
        The paths by output name, as in `find_media_by_name`.
    """
    if not source.is_dir():
        return _index_by_output_name(source, filter(is_time_series_file, [source]))
    sequences = join_frame_files(source, find_time_series(source), is_keypoints, frame_files)
    return _index_by_output_name(source, sequences.values())


def read_named_recordings(
    name: str,
    path: Path,
    skeleton: Skeleton | None,
    channel_names: Sequence[str],
    reader_options: Mapping[str, Any],
) -> Mapping[str, Recording]:
    """Read one entry of `find_time_series_by_name`.

    Args:
        name: The output name.
        path: The file or frame sequence.
        skeleton: The skeleton that keypoints are mapped to. None infers it.
        channel_names: The sensor channels to read. If empty, the file is read as keypoints.
        reader_options: Keyword arguments of `ReaderOptions`.

    Returns:
        The recordings, keyed by `name`, or by `name:line` if the file has several.
    """
    recordings = read_recordings(path, skeleton, channel_names, **reader_options)
    names = [name + key.removeprefix(path.as_posix()) for key in recordings]
    if isinstance(recordings, FeatureTable):
        return FeatureTable(names, recordings.column_names, recordings.matrix)
    return dict(zip(names, recordings.values(), strict=True))


def _index_by_output_name(source: Path, files: Iterable[Path]) -> dict[str, Path]:
    return {
        (path if path == source else path.relative_to(source)).as_posix(): path for path in files
    }
