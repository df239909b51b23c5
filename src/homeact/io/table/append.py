"""Appends a row to a user's table in its own format, preserving every existing byte."""

import codecs
import csv
import io
import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from homeact.errors import HomeactError
from homeact.io.atomic import write_atomically
from homeact.io.table.columns import canonicalize_column_names
from homeact.io.table.layout import HEAD_ROW_COUNT, SEPARATORS, increase_field_size_limit
from homeact.io.table.writer import FORMULA_START

BOM_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
LINE_PATTERN = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True)
class TextTable:
    """The stored form of a delimited text file with `path` and `label` columns.

    Attributes:
        path: The file.
        bom: The byte order mark, or b"".
        encoding: The Python codec name.
        separator: The cell separator.
        newline: The header's line ending.
        columns: The canonical column names.
        head: The title rows and the header, without the header's line ending.
        body: The text after `head`.
    """

    path: Path
    bom: bytes
    encoding: str
    separator: str
    newline: str
    columns: list[str]
    head: str
    body: str

    @property
    def has_rows(self) -> bool:
        """Whether the table has a non-blank row after its header."""
        return bool(self.body.replace(self.separator, "").strip())

    def encode_row(self, row: Mapping[str, str]) -> tuple[bytes, bytes]:
        """Encode a row in the table's format.

        Args:
            row: Cell values by canonical column name.

        Returns:
            The bytes to append to the header for new columns, and the bytes to append to the file.
        """
        new_columns = [name for name in row if name not in self.columns]
        cells = [row.get(name, "") for name in (*self.columns, *new_columns)]
        line = io.StringIO(newline="")
        writer = csv.writer(line, delimiter=self.separator)
        writer.writerow(re.sub(f"^(?={FORMULA_START})", "'", cell) for cell in cells)
        ending = "" if self.body.endswith(("\r", "\n")) else self.newline
        try:
            return (
                "".join(self.separator + name for name in new_columns).encode(self.encoding),
                (ending + line.getvalue().removesuffix("\r\n") + self.newline).encode(
                    self.encoding
                ),
            )
        except UnicodeEncodeError as error:
            raise HomeactError(
                f"{self.path} is in the encoding {self.encoding}, which cannot represent "
                f"{error.object[error.start]!r}. Save it as 'CSV UTF-8'."
            ) from error

    def append_row(self, row: Mapping[str, str]) -> None:
        """Append `row`, keyed by column name. New columns are appended to the header."""
        header_suffix, line = self.encode_row(row)
        if header_suffix:
            head, body = (text.encode(self.encoding) for text in (self.head, self.body))
            with write_atomically(self.path.resolve()) as temporary_path:
                temporary_path.touch()
                shutil.copymode(self.path, temporary_path)
                temporary_path.write_bytes(self.bom + head + header_suffix + body + line)
            return
        # In place, so that the file keeps its owner, permissions and links.
        with self.path.open("ab", buffering=0) as file:
            size = file.tell()
            try:
                while line:
                    line = line[file.write(line) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise


@increase_field_size_limit()
def read_text_table(path: Path) -> TextTable:
    """Detect the encoding, separator, line ending and header of the label table at `path`."""
    content = path.read_bytes()
    bom = next(filter(content.startswith, BOM_ENCODINGS), b"")
    for encoding in [BOM_ENCODINGS[bom]] if bom else ["utf-8", "cp1252"]:
        try:
            text = content[len(bom) :].decode(encoding)
        except UnicodeDecodeError:
            continue
        for line in islice(LINE_PATTERN.finditer(text), HEAD_ROW_COUNT):
            header = line[0].rstrip("\r\n")
            for separator in (*SEPARATORS, " "):
                cells = next(csv.reader([header], delimiter=separator, skipinitialspace=True), [])
                if {"path", "label"} <= set(columns := canonicalize_column_names(cells)):
                    end, newline = line.start() + len(header), line[0][len(header) :] or "\n"
                    head, body = text[:end], text[end:]
                    return TextTable(path, bom, encoding, separator, newline, columns, head, body)
    raise HomeactError(
        f"Cannot append to {path}: it has no header with a path and a label column. "
        "Add one, or choose another data.root."
    )
