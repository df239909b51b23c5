"""Collects the row-level errors of a file, so that all of them are reported together."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from homeact.errors import HomeactError

MAX_LISTED_ROWS = 500


class RowErrors:
    """The errors of one file, by row number.

    Attributes:
        path: The file that messages name.
        unit: What a row number counts, such as "line", "track" or "task".
        reasons: The error descriptions of each invalid row.
    """

    def __init__(self, path: Path, unit: str = "line") -> None:
        self.path = path
        self.unit = unit
        self.reasons: dict[int, list[str]] = {}

    def add(self, row_numbers: Iterable[int], reason: str) -> None:
        """Record an error.

        Args:
            row_numbers: The invalid rows.
            reason: The error description, as a lowercase clause.
        """
        for row_number in row_numbers:
            self.reasons.setdefault(int(row_number), []).append(reason)

    def add_cells(self, cells: pd.Series, reason: str) -> None:
        """Record an error that quotes the column name and the value of each cell.

        Args:
            cells: The invalid cells of one column, indexed by row number.
            reason: The text that follows the value, such as "is not a number".
        """
        for row_number, cell in zip(cells.index, cells, strict=True):
            self.add([row_number], f"{cells.name} {str(cell)[:60]!r} {reason}")

    def drop_invalid_rows(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return `table`, which is indexed by row number, without the rows that have errors."""
        return table[~table.index.isin(list(self.reasons))] if self.reasons else table

    def format_messages(self) -> list[str]:
        """Return one message per invalid row, in row order."""
        return [
            f"{self.unit} {row_number}: {'; '.join(self.reasons[row_number][:5])}"
            for row_number in sorted(self.reasons)
        ]

    def format_report(self) -> str:
        """Return a multiline message that lists up to MAX_LISTED_ROWS invalid rows."""
        messages = self.format_messages()
        summary = f"{len(messages)} invalid rows" if len(messages) > 1 else "1 invalid row"
        if len(messages) > MAX_LISTED_ROWS:
            remainder = f"and {len(messages) - MAX_LISTED_ROWS} more, which `homeact check` lists"
            messages = [*messages[:MAX_LISTED_ROWS], remainder]
        return "\n  ".join([f"{self.path} has {summary}:", *messages])

    def raise_if_errors(self) -> None:
        """Raise HomeactError with the report if any error is recorded."""
        if self.reasons:
            raise HomeactError(self.format_report())
