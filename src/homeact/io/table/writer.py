"""Writes CSV files with formula escaping and URL redaction."""

from pathlib import Path

import pandas as pd

from homeact.io.atomic import write_atomically
from homeact.redaction import redact_text

FORMULA_START = r"(?![+-]?\d+\.?\d*$)'*[=+\-@\t\r]"
"""Matches text that a spreadsheet would evaluate. It is escaped with a leading apostrophe."""


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write a table atomically, with floats to 8 significant digits.

    Args:
        path: The output file.
        table: The rows to write, without the index. Text cells and column names are escaped.
    """
    escaped_table = table.copy()
    for column in escaped_table.select_dtypes(exclude=["number", "bool"]):
        escaped_table[column] = _escape_cells(escaped_table[column])
    escaped_table.columns = pd.Index(_escape_cells(pd.Series(escaped_table.columns)))
    with write_atomically(path) as temporary_path:
        escaped_table.to_csv(temporary_path, index=False, float_format="%.8g")


def _escape_cells(cells: pd.Series) -> pd.Series:
    text = cells.astype("string[python]").map(redact_text, na_action="ignore")
    text = text.astype("string[python]")
    return text.str.replace(f"^(?={FORMULA_START})", "'", regex=True)
