"""Atomic writes, their file permissions, and directory locks."""

import json
import os
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from homeact.errors import HomeactError

PRIVATE_SUFFIXES = (".mp4", ".png", ".jpg", ".jpeg", ".html", ".npz", ".npy")
"""Formats that hold frames or poses of people at home: clips, overlays, reports, cache entries."""


@contextmanager
def write_atomically(path: Path, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path, and rename the file or directory created there to `path` on exit.

    Args:
        path: The destination. It is unchanged if the body raises. Its parents are created.
        private: Whether to restrict the file's permissions, as is always done for
            `PRIVATE_SUFFIXES`.
    """
    temporary_path = path.with_name(f".partial-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if private or path.suffix.lower() in PRIVATE_SUFFIXES:
            _create_private_file(temporary_path)
        yield temporary_path
        if temporary_path.is_file():
            sync_file(temporary_path)
        temporary_path.replace(path)
    except OSError as error:
        raise HomeactError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        _remove_path(temporary_path)


def _create_private_file(path: Path) -> None:
    """Create an empty file for its owner only, unless the user's settings ask for sharing.

    A default ACL or umask 000 is followed as it is. The group keeps its access in a setgid
    directory, and under a umask that grants it more than other accounts, such as 002 or 027.
    """
    path.touch(exist_ok=False)
    mode = stat.S_IMODE(path.stat().st_mode)  # os.umask() cannot be read safely between threads
    if mode & stat.S_IWOTH or _has_default_acl(path.parent):
        return
    is_group_shared = (mode >> 3) & ~mode & 0o7 or path.parent.stat().st_mode & stat.S_ISGID
    # A new inode, because chmod would not revoke a descriptor that was opened in the meantime.
    path.unlink()
    path.touch(mode & (0o770 if is_group_shared else 0o700), exist_ok=False)


def _has_default_acl(directory: Path) -> bool:
    with suppress(OSError):
        return sys.platform == "linux" and "system.posix_acl_default" in os.listxattr(directory)
    return False


def sync_file(path: Path) -> None:
    """Flush the content of the file `path` to the storage device."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def write_text(path: Path, text: str, private: bool = False) -> None:
    """Write `text` atomically to `path` as UTF-8. `private` is as for `write_atomically`."""
    with write_atomically(path, private) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any, private: bool = False) -> None:
    """Write `content` atomically to `path` as JSON. `private` is as for `write_atomically`."""
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False)
    write_text(path, text + "\n", private)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive lock on `directory`, or raise a `HomeactError` if it is already locked.

    The operating system releases the lock of a killed process. That process's temporary files are
    removed when the lock is next acquired.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(directory / ".homeact.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise HomeactError(f"Another homeact command is working in {directory}.") from error
    except OSError as error:
        raise HomeactError(f"Cannot write in {directory}: {error.strerror}.") from error
    try:
        for stale_path in directory.glob(".partial-" + "[0-9a-f]" * 8 + "*"):
            _remove_path(stale_path)
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


def _remove_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()
