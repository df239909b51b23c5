"""Resolves the paths in a label file, which may have been written on another machine."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path, PurePosixPath

from homeact.errors import HomeactError
from homeact.io.table.parsing import normalize_unicode

UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
"""Label Studio prepends this to the name of an uploaded file."""


class PathResolver:
    """Resolves a path literally, or else by suffix match against the files in a directory.

    Attributes:
        root_directory: The dataset's root directory.
        list_files: Lists the data files below a directory. It is called at most once.
    """

    def __init__(self, root_directory: Path, list_files: Callable[[Path], Sequence[Path]]) -> None:
        self.root_directory = root_directory
        self.list_files = list_files

    def resolve(self, name: str, label_directory: Path) -> Path:
        """Find the file that a label file refers to.

        Args:
            name: The path in the label file, with forward slashes.
            label_directory: The directory of the label file.

        Returns:
            The matching file, or `label_directory / name` if there is none.

        Raises:
            HomeactError: Several files match equally well.
        """
        for base in (label_directory, self.root_directory, Path()):
            if _is_file(base / name):
                return base / name
        parts = _normalize_parts(name)
        candidates = self._files_by_name.get(parts[-1]) or self._files_by_name.get(
            UPLOAD_PREFIX.sub("", parts[-1]), []
        )
        scores = {file: self._score_match(parts, file) for file in candidates}
        matches = [file for file, score in scores.items() if score == max(scores.values()) >= 0]
        matches = [file for file in matches if file.parent == label_directory] or matches
        if len(matches) > 1:
            raise HomeactError(
                f"{name} could be {matches[0]} or {matches[1]}; include its directory in the path"
            )
        return matches[0] if matches else label_directory / name

    def get_display_path(self, file: Path) -> str:
        """Return the POSIX path of `file` for outputs: relative to the root if it is below it."""
        root = self.root_directory
        if file.is_relative_to(root) and ".." not in file.relative_to(root).parts:
            return file.relative_to(root).as_posix()
        resolved, root = file.resolve(), root.resolve()
        return (resolved.relative_to(root) if resolved.is_relative_to(root) else file).as_posix()

    @cached_property
    def files(self) -> Sequence[Path]:
        """The data files below the root directory."""
        return self.list_files(self.root_directory)

    def _score_match(self, parts: Sequence[str], file: Path) -> int:
        """Count the matching parent directories; -1 if one differs (p1/a.mp4 and p2/a.mp4)."""
        directories = _normalize_parts(file.relative_to(self.root_directory).as_posix())[:-1]
        pairs = list(zip(reversed(parts[:-1]), reversed(directories), strict=False))
        if all(expected == actual for expected, actual in pairs):
            return len(pairs)
        return 0 if UPLOAD_PREFIX.match(parts[-1]) else -1

    @cached_property
    def _files_by_name(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for file in self.files:
            for name in (file.name, file.stem):
                files[_normalize_parts(name)[-1]].append(file)
        return files


def _normalize_parts(name: str) -> tuple[str, ...]:
    # Upload forms replace spaces with underscores.
    return PurePosixPath(normalize_unicode(name).casefold().replace(" ", "_")).parts or ("",)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False
