"""A recording session: names and stores clips, and resumes a file after an interruption."""

import json
import logging
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from homeact.capture.clip_index import (
    TABLE_FILENAME,
    append_clip,
    check_row,
    has_source_column,
    lock_table,
    read_clip_table,
)
from homeact.errors import HomeactError
from homeact.io.atomic import lock_directory, write_json
from homeact.io.checksum import compute_sha256

logger = logging.getLogger(__name__)

SESSION_PREFIX = ".homeact-recording-"
STATE_FILENAME = "state.json"
CLIP_STEM = "clip"
MAX_LABEL_LENGTH = 60


@dataclass(frozen=True)
class RecordingSession:
    """The clips of one source, which a split must keep together.

    Attributes:
        root: The dataset directory.
        staging_path: The file that a clip is written to before it is stored.
        path_prefix: The common prefix of the clips' paths, relative to `root`.
        row: The clip index cells that all clips share, by column name.
        stored_paths: The paths in the clip index when the session was opened.
    """

    root: Path
    staging_path: Path
    path_prefix: str
    row: dict[str, str]
    stored_paths: frozenset[str]

    def get_clip_path(self, clip_number: int) -> str:
        """Return the path, relative to `root`, for the one-based `clip_number`."""
        return f"{self.path_prefix}{clip_number}{self.staging_path.suffix}"

    def store_clip(self, path: str) -> None:
        """Move the file at `staging_path` to `path`, relative to `root`, and append its row."""
        with lock_table(self.root):
            (self.root / path).parent.mkdir(exist_ok=True)
            self.staging_path.replace(self.root / path)
            append_clip(self.root, {"path": path} | self.row)


@contextmanager
def open_session(
    root: Path, file: Path | None, row: Mapping[str, str], suffix: str, settings: Mapping[str, Any]
) -> Iterator[RecordingSession]:
    """Validate the clip index, and open a session.

    Args:
        root: The dataset directory.
        file: The source video, or None for a live source. If the `with` block does not finish, the
            next session with the same file content, `row`, `suffix` and `settings` resumes it.
        row: The label, and optionally the person and home, of every clip.
        suffix: The file suffix of the clips, .mp4 or .npz.
        settings: JSON values that determine the clip boundaries.

    Yields:
        The session, with its staging directory locked.
    """
    session_id = compute_sha256(file)[:8] if file else uuid.uuid4().hex[:8]
    directory = root / f"{SESSION_PREFIX}{session_id}"
    try:
        read_clip_table(root)
        with ExitStack() as stack:
            root.mkdir(parents=True, exist_ok=True)
            with lock_table(root):
                for stale_directory in root.glob(f"{SESSION_PREFIX}*"):
                    _clean_session_directory(stale_directory)
                directory.mkdir(exist_ok=True)
                stack.callback(_clean_session_directory, directory)
                stack.enter_context(lock_directory(directory))
                session = _start_session(directory, file, dict(row), suffix, dict(settings))
            yield session
            (directory / STATE_FILENAME).unlink(missing_ok=True)
    except OSError as error:
        raise HomeactError(f"Cannot record into {root}: {error.strerror or error}.") from error


def _start_session(
    directory: Path, file: Path | None, row: dict[str, str], suffix: str, settings: dict[str, Any]
) -> RecordingSession:
    root, session_id = directory.parent, directory.name.removeprefix(SESSION_PREFIX)
    timestamp, table = f"{datetime.now():%Y%m%d-%H%M%S}", read_clip_table(root)
    subdirectory = re.sub(r"[^\w -]+", "_", row["label"])[:MAX_LABEL_LENGTH].strip()
    request = json.loads(json.dumps({"row": row, "suffix": suffix, "settings": settings}))
    if has_source_column(root):
        row["source"] = f"{file.name} {session_id}" if file else timestamp
    # Without a `source` column, `part` in the filenames keeps the clips on one side of a split.
    path_prefix = f"{subdirectory}/{timestamp}-{session_id}-{'take' if 'source' in row else 'part'}"
    check_row(root, {"path": f"{path_prefix}1{suffix}"} | row)
    stored_paths = frozenset(table["path"] if (root / TABLE_FILENAME).exists() else ())
    if file:
        state_path = directory / STATE_FILENAME
        state = json.loads(state_path.read_bytes()) if state_path.exists() else {}
        if state.get("request") == request:
            path_prefix = state["path_prefix"]
            logger.info("Resuming the interrupted recording of %s.", file)
        elif any(f"-{session_id}-" in path for path in stored_paths) or any(
            source.endswith(f" {session_id}") for source in table.get("source", [])
        ):
            remedy = "Repeat the interrupted command unchanged, or remove" if state else "Remove"
            raise HomeactError(
                f"{file} is already recorded in {root}. {remedy} its rows to record it again."
            )
        write_json(state_path, {"request": request, "path_prefix": path_prefix})
    return RecordingSession(
        root, directory / f"{CLIP_STEM}{suffix}", path_prefix, row, stored_paths
    )


def _clean_session_directory(directory: Path) -> None:
    """Remove the partial clip of a session that is no longer running, and keep its state file."""
    with suppress(HomeactError, OSError):
        with lock_directory(directory):
            for clip_path in directory.glob(f"{CLIP_STEM}.*"):
                clip_path.unlink()
        directory.rmdir()
