"""Measures the overlap of people, homes, scenes and recordings between training and test."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from homeact.data.splits.groups import (
    MIN_TESTABLE_FRACTION,
    Grouping,
    compute_testable_fraction,
    encode_column,
)
from homeact.data.splits.purge import Fold

MAX_LISTED_CLASSES = 8


@dataclass(frozen=True)
class Overlap:
    """What the test sets of a split share with their training sets.

    Attributes:
        statements: Clauses for `Split.description`.
        notes: Warnings with their remedies.
        leaks: Whether a value that identifies test items also occurs in training.
    """

    statements: tuple[str, ...]
    notes: tuple[str, ...]
    leaks: bool


def describe_overlap(items: pd.DataFrame, folds: list[Fold], grouping: Grouping) -> Overlap:
    """Count the people, homes, sources, scenes and recordings in both training and test.

    Args:
        items: See `Dataset.items`.
        folds: (train, test) indices into `items`.
        grouping: Identifies the recordings, and whether they are intentionally divided into blocks.
    """
    labels, scenes = encode_column(items, "label"), encode_column(items, "scene")
    statement, leaks = _describe_people(encode_column(items, "person"), folds)
    statements = [statement]
    notes: list[str] = []
    if scenes.min() == scenes.max() == 0:
        statements.append("all items show one scene, so the score holds for that scene alone")
    columns = {name: encode_column(items, name) for name in ("home", "source", "scene")}
    # A table with a group column may hold many recordings, so its file does not identify one.
    is_grouped_table = grouping.has_rows and not grouping.is_blocks
    columns["recording"] = (
        encode_column(items, "origin") if is_grouped_table else grouping.purge.recording
    )
    for name, codes in columns.items():
        seen_count, test_count = _count_seen(codes, folds)
        if not seen_count:
            continue
        if codes.max() == 0:
            if name == "recording":
                statements.append("all items come from one file, so the score holds for it alone")
                leaks |= not grouping.is_blocks
            continue
        statements.append(f"{seen_count} of {test_count} test {name}s were also seen in training")
        if name == "recording" and grouping.is_blocks:
            continue
        leaks |= name in ("source", "recording")
        if compute_testable_fraction(codes, labels) < MIN_TESTABLE_FRACTION and not notes:
            leaks = True
            notes.append(
                f"Most classes occur in a single {name}, so recognizing the {name} is enough to "
                f"get this score. Add examples of each class from another {name}."
            )
    if grouping.divided_classes:
        leaks |= len(grouping.divided_classes) > (labels.max() + 1) / 2
        notes.append(
            f"{format_classes(set(grouping.divided_classes))}: the examples are one uninterrupted "
            "run, so the score holds for that run alone. Record the class a second time."
        )
    return Overlap(tuple(statements), tuple(notes), bool(leaks))


def format_classes(names: set[str]) -> str:
    """Join the first of the sorted class `names`, and count the others."""
    extra_count = len(names) - MAX_LISTED_CLASSES
    suffix = f" and {extra_count} more" if extra_count > 0 else ""
    return ", ".join(sorted(names)[:MAX_LISTED_CLASSES]) + suffix


def _describe_people(people: np.ndarray, folds: list[Fold]) -> tuple[str, bool]:
    """Return a clause about the test people, and whether the folds divide any of several."""
    unknown = "whether the test people were seen in training is unknown"
    if people.max() < 0:
        return f"{unknown} (no person column)", False
    if people.min() == people.max():
        return "one person is in training and test, so the score holds for that person alone", False
    seen_count, test_count = _count_seen(people, folds)
    if seen_count:
        return f"{seen_count} of {test_count} test people were also seen in training", True
    is_used = np.zeros(len(people), bool)
    for train, test in folds:
        is_used[train] = is_used[test] = True
    if blank_count := (people[is_used] < 0).sum():
        return f"{unknown} ({blank_count} items have no person)", False
    return "no test person was seen in training", False


def _count_seen(codes: np.ndarray, folds: list[Fold]) -> tuple[int, int]:
    """Count the tested values that their fold also trains on, and all tested values."""
    is_seen, is_tested = np.zeros((2, codes.max() + 2), bool)  # the last element takes code -1
    for train, test in folds:
        is_tested[codes[test]] = True
        is_seen[codes[test][np.isin(codes[test], codes[train])]] = True
    return int(is_seen[:-1].sum()), int(is_tested[:-1].sum())
