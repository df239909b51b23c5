"""Loads labeled spans and matches their paths to the files that `predict` reads."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from homeact.data.labels.path_resolver import PathResolver
from homeact.errors import HomeactError
from homeact.io.spans import read_spans
from homeact.io.table.parsing import get_name_key, map_unique

logger = logging.getLogger(__name__)


def load_ground_truth(table_path: Path, source: Path, files: Mapping[str, Path]) -> pd.DataFrame:
    """Read the spans of the source's files, resolving their paths as `train` does.

    Args:
        table_path: A table of labeled spans.
        source: The file or directory that `predict` reads.
        files: The files of `source`, by output name.

    Returns:
        The spans of `files`, with output names in the `path` column.
    """
    spans = read_spans(table_path)
    label_directory = table_path.parent
    resolver = PathResolver(
        source if source.is_dir() else source.parent, lambda _: [*files.values()]
    )
    name_by_file = {file.resolve(): name for name, file in files.items()}
    names: dict[str, str] = {}
    paths = spans["path"].unique()
    for path in paths:
        try:
            file = resolver.resolve(path, label_directory)
        except HomeactError as error:
            raise HomeactError(f"{table_path}: {error}") from error
        if name := name_by_file.get(file.resolve(), path if path in files else None):
            names[path] = name
    # With source=person1, both person1/a.mp4 and person2/a.mp4 match a.mp4 by their suffix.
    match_counts = Counter(names.values())
    names = {
        path: name
        for path, name in names.items()
        if match_counts[name] == 1 or path == name or (label_directory / path).exists()
    }
    unmatched = [path for path in paths if path not in names]
    if not names:
        example = f", such as {unmatched[0]}," if unmatched else ""
        raise HomeactError(
            f"No path in {table_path}{example} identifies a file of source={source}."
        )
    if unmatched:
        logger.warning(
            "%s: %d of %d paths, such as %s, identify no file of the source and are not scored.",
            table_path,
            len(unmatched),
            len(paths),
            unmatched[0],
        )
    return spans.assign(path=spans["path"].map(names)).dropna(subset="path")


def match_class_names(labels: pd.Series, classes: Sequence[str]) -> pd.Series:
    """Respell `labels` as the model's `classes`, where they differ only as `train` would ignore."""
    classes_by_key = {get_name_key(name): name for name in classes}
    return map_unique(
        labels,
        lambda name: name if name in classes else classes_by_key.get(get_name_key(name), name),
    )
