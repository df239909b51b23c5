"""File size limits, checked before reading so that a file cannot exhaust the memory."""

from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from homeact.errors import HomeactError

MAX_DATA_MB = 2000  # tables, arrays and C3D files
MAX_MARKUP_MB = 1000  # XML, JSON and workbooks, which take many times their size once parsed


def check_file_size(path: Path, max_mb: int) -> None:
    """Raise a `HomeactError` if a file is too large.

    Args:
        path: The file. For a ZIP archive, the uncompressed size is checked.
        max_mb: The limit in megabytes.
    """
    byte_count = path.stat().st_size
    with suppress(BadZipFile), ZipFile(path) as archive:
        byte_count = sum(member.file_size for member in archive.infolist())
    if byte_count > max_mb * 1e6:
        raise HomeactError(
            f"{path} contains {byte_count / 1e6:,.0f} MB, but the limit is {max_mb:,} MB. "
            "Split it into smaller files."
        )
