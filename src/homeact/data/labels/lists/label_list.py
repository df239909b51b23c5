"""The state that every reader of a label list needs."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from homeact.data.dataset import DataIssue, IssueKind
from homeact.data.labels.path_resolver import PathResolver
from homeact.errors import HomeactError
from homeact.io.table.group_columns import GroupColumns
from homeact.io.table.reader import read_table
from homeact.io.table.row_errors import RowErrors
from homeact.io.video.reader import read_duration

MAX_LISTED_LINES = 10


@dataclass
class LabelList:
    """One label list while it is read.

    Attributes:
        path: The list's file.
        resolver: Resolves the video names in it.
        group_columns: The user's column settings.
        row_errors: Collects the invalid rows.
        issues: Collects the skipped annotations.
        missing_names: Collects the listed videos that do not exist.
    """

    path: Path
    resolver: PathResolver
    group_columns: GroupColumns
    row_errors: RowErrors
    issues: list[DataIssue] = field(default_factory=list)
    missing_names: set[str] = field(default_factory=set)

    def read_columns(self, **column_mapping: str) -> pd.DataFrame:
        """Read the table, where `column_mapping` gives the file's column for each new name."""
        return read_table(
            self.path,
            self.row_errors,
            group_columns=self.group_columns,
            column_mapping=column_mapping,
        )

    def find_video(self, name: str) -> Path | None:
        """Return the file that `name` refers to, with or without a suffix, or None."""
        try:
            file = self.resolver.resolve(name.replace("\\", "/"), self.path.parent)
        except HomeactError as error:
            raise HomeactError(
                f"{self.path}: several files match {name}. Set data.videos= to a directory that "
                "contains only one of them."
            ) from error
        return file if file.is_file() else None

    def select_existing_videos(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of `table` whose `path` exists, with that file in a `file` column."""
        self.row_errors.add(set(table.index[table["path"] == ""]), "it names no video")
        files = {name: self.find_video(name) for name in table["path"].unique() if name}
        self.missing_names |= {name for name, file in files.items() if file is None}
        table = table.assign(file=table["path"].map(files))
        return table[table["file"].notna()]

    def skip_rows(self, table: pd.DataFrame, mask: pd.Series, description: str) -> pd.DataFrame:
        """Return `table` without the rows in `mask`, which are reported as `description`."""
        if mask.any():
            lines = ", ".join(map(str, table.index[mask].unique()[:MAX_LISTED_LINES]))
            reason = f"skipped {mask.sum()} {description}, from line {lines}"
            self.issues.append(DataIssue(str(self.path), reason, IssueKind.SKIPPED))
        return table[~mask]


def read_duration_or_nan(file: Path | None) -> float:
    """Return the duration of `file` in seconds, or NaN if it is None or unreadable."""
    try:
        return read_duration(file) if file else float("nan")
    except HomeactError:  # Perception reports the files that it cannot read.
        return float("nan")
