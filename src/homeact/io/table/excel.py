"""Reads Excel workbooks as the text that their cells display."""

import csv
import io
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from homeact.errors import HomeactError
from homeact.io.limits import MAX_MARKUP_MB, check_file_size
from homeact.io.table.number_formats import AMBIGUOUS_NUMBER_PATTERN


def read_sheets(path: Path) -> dict[str, bytes]:
    """Read the visible, nonempty sheets of a workbook.

    Args:
        path: The .xlsx or .xlsm file.

    Returns:
        Tab-separated UTF-8 text with one line per row, by sheet title.
    """
    from openpyxl import load_workbook

    try:
        check_file_size(path, MAX_MARKUP_MB)
        with path.open("rb") as file:
            workbook = load_workbook(file, read_only=True, data_only=True)
            visible_sheets = [
                sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"
            ]
            sheets = {sheet.title: _convert_sheet_to_tsv(sheet) for sheet in visible_sheets}
    except (BadZipFile, KeyError, ValueError, ParseError) as error:
        raise HomeactError(f"{path} is not an Excel workbook. Save it as xlsx or CSV.") from error
    return {title: text.encode() for title, text in sheets.items() if text.strip()}


def _convert_sheet_to_tsv(sheet: Any) -> str:
    text = io.StringIO()
    sheet.reset_dimensions()
    rows = ([_format_cell(cell) for cell in row] for row in sheet.iter_rows())
    csv.writer(text, delimiter="\t").writerows(rows)
    return text.getvalue()


def _format_cell(cell: Any) -> str:
    value = cell.value
    if isinstance(value, time):
        value = datetime.combine(datetime.min, value) - datetime.min
    if isinstance(value, timedelta):
        # Excel stores the input 1:30 as hours and minutes, but displays it unchanged.
        shows_seconds = "s" in cell.number_format.lower()
        minutes, seconds = divmod(value.total_seconds() / (1 if shows_seconds else 60), 60)
        return f"{minutes:.0f}:{seconds:09.6f}"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    elif isinstance(value, float) and AMBIGUOUS_NUMBER_PATTERN.match(str(value)):
        value = f"{value:.4f}"  # A numeric cell has no thousands separator.
    return "" if value is None else " ".join(str(value).splitlines())
