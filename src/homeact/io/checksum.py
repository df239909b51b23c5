"""Memoized SHA-256 checksums of files."""

import hashlib
from functools import lru_cache
from pathlib import Path

from homeact.errors import HomeactError


def compute_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 of the file at `path`.

    The result is memoized until the file's inode, size, mtime or ctime changes.

    Raises:
        HomeactError: `path` cannot be read.
    """
    try:
        stat = path.stat()
        return _hash_file(path, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    except OSError as error:
        raise HomeactError(f"Cannot read {path}: {error.strerror}.") from error


@lru_cache(100_000)
def _hash_file(path: Path, *_cache_key: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
