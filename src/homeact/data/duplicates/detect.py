"""Adds the `copy` column, which keeps duplicates on one side of every split."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from homeact.data.dataset import DataIssue, Dataset, IssueKind
from homeact.data.duplicates.components import find_representatives
from homeact.data.duplicates.value_match import find_shared_values, hash_rows
from homeact.data.duplicates.video_match import find_duplicate_videos

MIN_DUPLICATE_FRACTION = 0.5
DUPLICATE_MESSAGE = "is a duplicate or near duplicate of"


def mark_duplicates(
    dataset: Dataset,
    signatures: Mapping[str, np.ndarray],
    crop_pairs: Iterable[tuple[int, int]] = (),
) -> Dataset:
    """Return `dataset` with a `copy` column and one `DataIssue`, if it contains duplicates.

    The column holds the first path of each set of duplicates. Videos and images are compared by
    their signatures, and all other recordings by their values.

    Args:
        dataset: Its recordings must be loaded.
        signatures: By path, (frames, 16, 16) gray levels of each video or image.
        crop_pairs: Additional duplicates, as indices into `signatures`.
    """
    if (table := dataset.feature_table) is not None:
        paths, codes = table.paths.to_numpy(), pd.factorize(hash_rows(table.matrix))[0]
        representatives = np.unique(codes, return_index=True)[1][codes]
    else:
        sequence_paths = [path for path in dataset.recordings if path not in dataset.media]
        sequences = [dataset.recordings[path] for path in sequence_paths]
        paths = np.array([*signatures, *sequence_paths], object)
        clips = list(signatures.values())
        pairs = [*find_duplicate_videos(clips), *crop_pairs] if clips else []
        pairs += [
            (len(clips) + first, len(clips) + second)
            for first, second in find_shared_values(sequences, MIN_DUPLICATE_FRACTION)
        ]
        representatives = find_representatives(pairs, len(paths))
    originals = paths[representatives]
    if not (is_duplicate := originals != paths).any():
        return dataset
    items = dataset.items
    column = items["path"].map(pd.Series(originals, paths)).fillna(items["path"])
    reason = f"{DUPLICATE_MESSAGE} {originals[is_duplicate][0]}"
    if (other_count := is_duplicate.sum() - 1) > 0:
        reason += f", and there are {other_count} more duplicates, which `homeact check` lists"
    issue = DataIssue(paths[is_duplicate][0], reason, IssueKind.DUPLICATE)
    return replace(dataset, items=items.assign(copy=column), problems=(*dataset.problems, issue))
