"""Dataset checks that need no model: files, duplicates, class balance and group leakage."""

from collections.abc import Iterator
from enum import StrEnum

import numpy as np
import pandas as pd

from homeact.data.dataset import Dataset, IssueKind
from homeact.data.duplicates.detect import DUPLICATE_MESSAGE
from homeact.data.spans import clamp_span
from homeact.io.table.columns import GROUP_COLUMNS


class FindingKind(StrEnum):
    """The values of the `kind` column of `problems.csv`, in addition to those of `IssueKind`."""

    DUPLICATE_ACROSS_FOLDS = "copy across folds"
    SAME_ORIGIN = "same origin"
    SAME_SCENE = "same scene"
    RARE_CLASS = "rare class"
    SINGLE_GROUP_CLASS = "class in one group"
    LOW_POSE_COVERAGE = "few poses"
    GROUP_ACROSS_FOLDS = "group across folds"


FINDING_COLUMNS = ["kind", "subject", "cause"]
DUPLICATE_KINDS = (FindingKind.DUPLICATE_ACROSS_FOLDS, IssueKind.DUPLICATE)
SHARED_GROUP_KINDS = {"origin": FindingKind.SAME_ORIGIN, "scene": FindingKind.SAME_SCENE}
MAX_LISTED_NAMES = 5
MIN_POSE_COVERAGE = 0.5
RARE_CLASS_FRACTION = 0.1
"""A class is rare if it has fewer items than this fraction of the median class size."""

Finding = tuple[IssueKind | FindingKind, str, str]
"""The kind, the affected file, class or column, and the message."""


def compute_class_statistics(dataset: Dataset) -> pd.DataFrame:
    """Return a table with one row per label of `dataset`.

    The columns are `items` and, where they apply, `files`, `seconds`, `pose` (the fraction of
    sampled frames with a pose) and the number of values of each group column.
    """
    items = dataset.items
    by_label = items.groupby("label")
    statistics = pd.DataFrame({"items": by_label.size()})
    if dataset.feature_table is None:
        totals = _measure_items(dataset).groupby(items["label"]).sum()
        statistics["files"] = by_label["path"].nunique()
        if totals["seconds"].any():
            statistics["seconds"] = totals["seconds"].round(1)
        if totals["frames"].any():
            statistics["pose"] = (totals["pose_frames"] / totals["frames"]).fillna(0)
    return statistics.join(by_label[[name for name in GROUP_COLUMNS if name in items]].nunique())


def count_items_by_group(items: pd.DataFrame) -> dict[str, pd.Series]:
    """Return, for each group, fold or split column of `items`, the counts by (label, value)."""
    columns = [name for name in (*GROUP_COLUMNS, "fold", "split") if name in items]
    return {name: items.value_counts(["label", name]) for name in columns}


def collect_findings(dataset: Dataset, class_statistics: pd.DataFrame) -> pd.DataFrame:
    """Return the contents of `problems.csv`: one row of `FINDING_COLUMNS` per finding.

    Args:
        dataset: Its recordings must be loaded.
        class_statistics: The result of `compute_class_statistics`.
    """
    findings = [
        *_report_loading_issues(dataset),
        *_report_duplicates(dataset.items),
        *_report_shared_groups(dataset.items),
        *_check_classes(dataset.items, class_statistics),
        *_check_given_split(dataset.items),
    ]
    rows = [(kind.value, subject, message) for kind, subject, message in findings]
    return pd.DataFrame(rows, columns=FINDING_COLUMNS)


def select_faults(findings: pd.DataFrame) -> pd.DataFrame:
    """Return `findings` without the origin and scene groups, which are informational."""
    return findings[~findings["kind"].isin(list(SHARED_GROUP_KINDS.values()))]


def _measure_items(dataset: Dataset) -> pd.DataFrame:
    """Return each item's duration, sampled frame count, and count of frames with a pose."""
    totals = np.zeros((len(dataset.items), 3))
    spans = dataset.items[["path", "start", "end"]].fillna({"start": 0, "end": np.inf})
    starts, ends = spans["start"].to_numpy(float), spans["end"].to_numpy(float)
    for path, indices in spans.groupby("path").indices.items():
        if (recording := dataset.recordings.get(path)) is None:
            continue
        clamped_starts, clamped_ends = clamp_span(starts[indices], ends[indices], recording.seconds)
        totals[indices, 0] = clamped_ends - clamped_starts
        if people := recording.people:
            pose_times = np.unique(people.times[np.isfinite(people.keypoints[..., 0]).any(axis=1)])
            for column, times in ((1, people.sampled), (2, pose_times)):
                totals[indices, column] = times.searchsorted(ends[indices], "right")
                totals[indices, column] -= times.searchsorted(starts[indices])
    return pd.DataFrame(totals, columns=["seconds", "frames", "pose_frames"])


def _report_loading_issues(dataset: Dataset) -> Iterator[Finding]:
    for issue in dataset.problems:
        # The duplicate issue is only a summary of what `_report_duplicates` lists.
        if issue.kind != IssueKind.DUPLICATE:
            yield issue.kind, issue.path, issue.reason


def _report_duplicates(items: pd.DataFrame) -> list[Finding]:
    """Return a finding per duplicate file, starting with those that cross a fold boundary."""
    if "copy" not in items:
        return []
    members = items[items["copy"].isin(items["copy"][items["copy"] != items["path"]])]
    duplicates = members[members["path"] != members["copy"]].drop_duplicates("path")
    messages = f"{DUPLICATE_MESSAGE} " + duplicates["copy"].astype(object)
    is_leak = np.zeros(len(duplicates), bool)
    for name in [name for name in ("label", "fold", "split", "home", "person") if name in items]:
        values = members.drop_duplicates(["path", name]).sort_values(name)
        by_path = (values[name] + " ").groupby(values["path"]).sum().str.strip()
        actual, expected = duplicates["path"].map(by_path), duplicates["copy"].map(by_path)
        is_different = (actual != expected) & expected.notna()
        messages[is_different] += (f"; its {name} is " + actual + ", not " + expected)[is_different]
        is_leak |= is_different.to_numpy() & (name in ("fold", "split"))
    findings: list[Finding] = [
        (FindingKind.DUPLICATE_ACROSS_FOLDS if leaks else IssueKind.DUPLICATE, path, message)
        for leaks, path, message in zip(is_leak, duplicates["path"], messages, strict=True)
    ]
    return sorted(findings, key=lambda finding: finding[0] == IssueKind.DUPLICATE)


def _report_shared_groups(items: pd.DataFrame) -> Iterator[Finding]:
    """Yield a finding for each `origin` and `scene` that several files share, largest first."""
    for column, kind in SHARED_GROUP_KINDS.items():
        if column not in items:
            continue
        files = items.drop_duplicates("path")
        for name, paths in sorted(files.groupby(column)["path"], key=lambda pair: -len(pair[1])):
            if len(paths) > 1:
                yield kind, str(name), f"{len(paths)} files: {_format_names(paths)}"


def _check_classes(items: pd.DataFrame, statistics: pd.DataFrame) -> Iterator[Finding]:
    if len(statistics) == 1:
        message = "is the only class; training requires at least two"
        yield FindingKind.RARE_CLASS, statistics.index[0], message
    columns = [name for name in GROUP_COLUMNS if name in items and items[name].nunique() > 1]
    first_items = items.drop_duplicates("label").set_index("label")
    median_count = statistics["items"].median()
    for label, row in statistics.iterrows():
        if row["items"] == 1:
            yield FindingKind.RARE_CLASS, label, "has only one example, so it cannot be tested"
        elif row["items"] < RARE_CLASS_FRACTION * median_count:
            message = f"has {row['items']:.0f} examples; the median class has {median_count:.0f}"
            yield FindingKind.RARE_CLASS, label, message
        if column := next((name for name in columns if row[name] == 1), None):
            message = (
                f"comes from only one {column} ({first_items.loc[label, column]}), so a model may "
                f"learn the {column} instead of the class"
            )
            yield FindingKind.SINGLE_GROUP_CLASS, label, message
        elif row.get("files") == 1 and row["items"] > 1:
            yield FindingKind.SINGLE_GROUP_CLASS, label, "comes from only one file"
        if row.get("pose", 1) < MIN_POSE_COVERAGE:
            message = f"has a pose in {row['pose']:.0%} of its frames"
            yield FindingKind.LOW_POSE_COVERAGE, label, message


def _check_given_split(items: pd.DataFrame) -> Iterator[Finding]:
    """Report files and groups that have several values in the data's `split` or `fold` column."""
    if not (split_column := next((name for name in ("split", "fold") if name in items), None)):
        return
    for column in ("path", *GROUP_COLUMNS, *SHARED_GROUP_KINDS):
        # Every possible split divides the only scene of a fixed camera.
        if column not in items or (column == "scene" and items[column].nunique() == 1):
            continue
        fold_counts = items.groupby(column)[split_column].nunique()
        if len(divided := fold_counts.index[fold_counts > 1]):
            message = (
                f"{len(divided)} of {len(fold_counts)} are in more than one {split_column}: "
                f"{_format_names(divided)}"
            )
            yield FindingKind.GROUP_ACROSS_FOLDS, column, message


def _format_names(names: pd.Series | pd.Index) -> str:
    suffix = ", ..." if len(names) > MAX_LISTED_NAMES else ""
    return ", ".join(names[:MAX_LISTED_NAMES]) + suffix
