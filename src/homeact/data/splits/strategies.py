"""The `split=` options, and the per-room and inner folds that derive from a split."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

from homeact.data.splits.groups import (
    DEFAULT_GAP_ROWS,
    Grouping,
    compute_testable_fraction,
    encode_column,
    find_group_column,
    group_items,
)
from homeact.data.splits.overlap import describe_overlap
from homeact.data.splits.purge import Fold, Purge
from homeact.errors import HomeactError

BLANK_POLICIES = ("error", "skip", "group")
DEFAULT_BLOCK_COUNT = 5
TUNING_FOLD_COUNT = 3
MAX_STRATIFIED_GROUPS = 400
MAX_PURGED_CLASS_FRACTION = 0.25
CLAUSE_SEPARATOR = "; "


@dataclass(frozen=True)
class Split:
    """The folds of a dataset.

    Attributes:
        description: What is held out, followed by what the test sets share with training.
        folds: (train, test) item indices.
        groups: (items,) the index of each item's home, person, source, file or block.
        unit: The display name of a group.
        leaks: Whether the score is optimistically biased by overlap between training and test.
        notes: Warnings for the report.
        purge: The duplicate and neighbor relations, for the inner folds of models.
        final_train: The item indices that the saved model trains on, or None for all.
    """

    description: str
    folds: list[Fold]
    groups: np.ndarray
    unit: str
    leaks: bool = False
    notes: tuple[str, ...] = ()
    purge: Purge | None = None
    final_train: np.ndarray | None = None


def split_by_group(
    items: pd.DataFrame,
    seed: int,
    folds: int,
    gap_seconds: float,
    gap_rows: int = DEFAULT_GAP_ROWS,
    blanks: str = "error",
    train_on_test: bool = False,
    keep_duplicates: bool = False,
) -> Split:
    """Use the data's `split` or `fold` column, or else make group-disjoint folds.

    Args:
        items: See `Dataset.items`.
        seed: The random seed of the assignment of groups to folds.
        folds: The maximum number of folds.
        gap_seconds: The margin around a test span that is removed from training.
        gap_rows: The same in rows, for tables without timestamps.
        blanks: One of `BLANK_POLICIES`, for items with a blank group.
        train_on_test: Whether the saved model also trains on the test set of a `split` column.
        keep_duplicates: Whether a `split` or `fold` column may train on duplicates of test items.
    """
    grouping = group_items(items, folds, gap_seconds, gap_rows)
    if "split" in items and (items["split"] == "test").any():
        given_folds = _convert_masks_to_folds([(items["split"] == "test").to_numpy()])
        note = (
            "The saved model was also trained on the test set, so it cannot be tested on it again."
            if train_on_test
            else "The saved model excludes the test set. split.train_on_test=true includes it."
        )
        split = _make_given_split(
            "the data's own test set", items, given_folds, grouping, keep_duplicates
        )
        split = replace(split, notes=(note, *split.notes))
        return split if train_on_test else replace(split, final_train=split.folds[0][0])
    if "fold" in items and items["fold"].nunique() > 1:
        test_masks = [
            (items["fold"] == fold).to_numpy() for fold in np.unique(items["fold"].dropna())
        ]
        description = f"the data's own {len(test_masks)} folds"
        return _make_given_split(
            description, items, _convert_masks_to_folds(test_masks), grouping, keep_duplicates
        )
    is_used, notes = _resolve_blanks(items, find_group_column(items), blanks)
    groups = grouping.groups[is_used]
    fold_count = min(folds, len(np.unique(groups)))
    test_masks = [
        np.isin(grouping.groups, groups[test])
        for _, test in make_group_folds(items["label"][is_used], groups, fold_count, seed)
    ]
    if fold_count < folds:
        notes += (f"There are only {fold_count} groups by {grouping.unit}, so {fold_count} folds.",)
    held_out = (
        f"one contiguous {grouping.unit} per class, with a gap around it"
        if grouping.is_blocks
        else f"whole groups by {' and '.join([grouping.unit, *grouping.links])}"
    )
    description = f"{len(test_masks)} folds, each holding out {held_out}"
    return _make_split(
        description, items, _purge_folds(test_masks, is_used, grouping), grouping, notes
    )


def split_leave_one_out(
    items: pd.DataFrame,
    seed: int,
    by: str | None,
    gap_seconds: float,
    gap_rows: int = DEFAULT_GAP_ROWS,
    blanks: str = "error",
) -> Split:
    """Make one fold per group.

    Args:
        items: See `Dataset.items`.
        seed: Unused; every split function takes it.
        by: The group column, or None for the groups of `split_by_group`.
        gap_seconds: The margin around a test span that is removed from training.
        gap_rows: The same in rows, for tables without timestamps.
        blanks: One of `BLANK_POLICIES`, for items with a blank group.
    """
    if by is not None and encode_column(items, by).max() < 1:
        raise HomeactError(f"split.by={by} requires a column {by} with at least two values.")
    grouping = group_items(items, DEFAULT_BLOCK_COUNT, gap_seconds, gap_rows, by)
    is_used, notes = _resolve_blanks(items, by or find_group_column(items), blanks)
    test_masks = [grouping.groups == group for group in np.unique(grouping.groups[is_used])]
    description = f"{len(test_masks)} folds, each leaving out one {grouping.unit}"
    if grouping.links:
        description += f" with those that share a {' or '.join(grouping.links)} with it"
    return _make_split(
        description, items, _purge_folds(test_masks, is_used, grouping), grouping, notes
    )


def split_randomly(items: pd.DataFrame, seed: int, test_share: float, folds: int | None) -> Split:
    """Make a stratified random split that ignores groups, and is therefore marked as leaking.

    Args:
        items: See `Dataset.items`.
        seed: The random seed.
        test_share: The fraction of each class in the test set, if `folds` is None.
        folds: The number of folds, or None for a single test set.
    """
    by_label = items.sample(frac=1, random_state=seed).groupby("label")
    rank = by_label.cumcount().sort_index().to_numpy()
    class_sizes = items.groupby("label")["label"].transform("size").to_numpy()
    if folds:
        test_masks = [rank % folds == fold for fold in range(min(folds, class_sizes.max()))]
        description = f"{len(test_masks)} random folds"
    else:
        test_masks = [rank < np.minimum(np.round(class_sizes * test_share), class_sizes - 1)]
        description = f"a random {100 - 100 * test_share:.0f}/{100 * test_share:.0f} split"
    grouping = group_items(items, DEFAULT_BLOCK_COUNT)
    purged_folds = [
        grouping.purge.remove_duplicates(*fold) for fold in _convert_masks_to_folds(test_masks)
    ]
    note = (
        "This split leaks: it ignores homes, people and recordings, so the score is optimistically "
        "biased. split=grouped holds them out."
    )
    return replace(
        _make_split(description, items, purged_folds, grouping), leaks=True, notes=(note,)
    )


def split_by_room(split: Split, rooms: pd.Series) -> Split:
    """Repeat each fold once per room, restricted to the items of that room.

    Args:
        split: The folds over all rooms.
        rooms: (items,) the room of each item.
    """
    folds = [
        (train[is_in_room[train]], test[is_in_room[test]])
        for is_in_room in ((rooms == room).to_numpy() for room in rooms.unique())
        for train, test in split.folds
    ]
    held_out, *overlap = split.description.split(CLAUSE_SEPARATOR)
    description = CLAUSE_SEPARATOR.join([f"{held_out}, room by room", *overlap])
    return replace(split, description=description, folds=folds)


def make_tuning_split(split: Split, labels: pd.Series, seed: int) -> Split:
    """Make inner folds for hyperparameter tuning from the training set of the first fold.

    Args:
        split: The outer folds.
        labels: (items,) class names.
        seed: The random seed.
    """
    train = split.folds[0][0]
    purge = split.purge and split.purge[train]
    inner_folds = make_inner_folds(
        labels.to_numpy()[train], split.groups[train], purge, TUNING_FOLD_COUNT, seed
    )
    description = f"{len(inner_folds)} inner folds by {split.unit}, for tuning"
    folds = [(train[inner_train], train[inner_test]) for inner_train, inner_test in inner_folds]
    return replace(split, description=description, folds=folds)


def make_inner_folds(
    labels: np.ndarray, groups: np.ndarray, purge: Purge | None, fold_count: int, seed: int
) -> list[Fold]:
    """Make stratified, group-disjoint folds that are purged like the outer folds.

    Args:
        labels: (samples,) classes.
        groups: (samples,) group codes.
        purge: Removes duplicates and neighbors from each training set. One entry per sample.
        fold_count: The maximum number of folds.
        seed: The random seed.
    """
    if purge is None:
        return make_group_folds(labels, groups, fold_count, seed)
    if len(np.unique(groups)) < 2 and compute_testable_fraction(purge.recording, purge.label):
        groups = purge.recording
    folds = [purge.apply(*fold) for fold in make_group_folds(labels, groups, fold_count, seed)]
    return [(train, test) for train, test in folds if len(train)]


def make_group_folds(
    labels: np.ndarray | pd.Series, groups: np.ndarray, fold_count: int, seed: int
) -> list[Fold]:
    """Make stratified, group-disjoint folds. A single group is divided into consecutive blocks.

    Args:
        labels: (samples,) classes.
        groups: (samples,) group codes.
        fold_count: The maximum number of folds.
        seed: The random seed.
    """
    if len(np.unique(groups)) < 2:
        groups = pd.Series(groups).groupby(np.asarray(labels)).rank("first", pct=True).to_numpy()
        groups = np.ceil(groups * fold_count)
    _, classes, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    codes = np.unique(groups, return_inverse=True)[1]
    fold_count = min(fold_count, codes.max() + 1)
    if fold_count < 2:
        return []
    if codes.max() < fold_count or class_sizes.max() < fold_count:
        return _convert_masks_to_folds([codes % fold_count == fold for fold in range(fold_count)])
    # StratifiedGroupKFold is slow for thousands of groups, so they are merged at random.
    buckets = (
        np.random.default_rng(seed).permutation(codes.max() + 1)[codes] % MAX_STRATIFIED_GROUPS
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        folds = StratifiedGroupKFold(fold_count).split(classes, classes, buckets)
        return [(train, test) for train, test in folds if len(train) and len(test)]


def _convert_masks_to_folds(test_masks: list[np.ndarray]) -> list[Fold]:
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in test_masks]


def _purge_folds(
    test_masks: list[np.ndarray], is_used: np.ndarray, grouping: Grouping
) -> list[Fold]:
    return [
        grouping.purge.apply(train[is_used[train]], test[is_used[test]])
        for train, test in _convert_masks_to_folds(test_masks)
    ]


def _resolve_blanks(
    items: pd.DataFrame, column: str | None, policy: str
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return a mask of the items that the folds use, and notes, given the group `column`."""
    if policy not in BLANK_POLICIES:
        raise HomeactError(f"split.blanks={policy} is not one of {', '.join(BLANK_POLICIES)}.")
    is_used = np.ones(len(items), bool)
    if column is None or not (is_blank := encode_column(items, column) < 0).any():
        return is_used, ()
    reason = f"{is_blank.sum()} of {len(items)} items have no {column}"
    if policy == "skip":
        return ~is_blank, (f"{reason}, so they are in no fold. The saved model trains on them.",)
    if policy == "group":
        return is_used, (f"{reason}, and count as one more {column}.",)
    raise HomeactError(
        f"{reason}, such as {items['path'][is_blank].iloc[0]}, so one {column} could be in both "
        f"training and test. Fill in the {column} column, or add split.blanks=skip to score only "
        f"the other items, or split.blanks=group if no blank stands for a {column} that is named."
    )


def _make_given_split(
    description: str,
    items: pd.DataFrame,
    folds: list[Fold],
    grouping: Grouping,
    keep_duplicates: bool,
) -> Split:
    """Describe folds that the data defines, which need not follow the blocks of `grouping`."""
    grouping = replace(grouping, is_blocks=False, divided_classes=())
    purged_folds = [grouping.purge.remove_duplicates(*fold) for fold in folds]
    duplicate_count = sum(len(items) - len(train) - len(test) for train, test in purged_folds)
    if not duplicate_count:
        return _make_split(description, items, folds, grouping)
    if keep_duplicates:
        note = f"This split leaks: it trains on duplicates of test items ({duplicate_count})."
        return replace(_make_split(description, items, folds, grouping, (note,)), leaks=True)
    removal_note = f"Duplicates of test items were removed from training ({duplicate_count})."
    if len(folds) == 1:
        (train, test), labels = folds[0], items["label"]
        is_removed = pd.Series(~np.isin(train, purged_folds[0][0]), labels.index[train])
        unique_test, _ = grouping.purge.remove_duplicates(test, train)
        # A class that loses much of its training data would score far below the model's ability.
        if is_removed.groupby(labels).mean().max() > MAX_PURGED_CLASS_FRACTION and len(unique_test):
            purged_folds = [(train, unique_test)]
            description += " without its duplicates of training items"
            removal_note = (
                f"Duplicates of training items were not tested ({len(test) - len(unique_test)})."
            )
    note = (
        f"{removal_note} `homeact check` lists them, and split.keep_duplicates=true follows "
        "the data's own split exactly."
    )
    return _make_split(description, items, purged_folds, grouping, (note,))


def _make_split(
    description: str,
    items: pd.DataFrame,
    folds: list[Fold],
    grouping: Grouping,
    notes: tuple[str, ...] = (),
) -> Split:
    overlap = describe_overlap(items, folds, grouping)
    return Split(
        CLAUSE_SEPARATOR.join([description, *overlap.statements]),
        folds,
        grouping.groups,
        grouping.unit,
        overlap.leaks,
        (*notes, *overlap.notes),
        grouping.purge,
    )
