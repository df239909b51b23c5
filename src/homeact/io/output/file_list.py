"""The list of the files that each result in an output directory owns."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from homeact.errors import HomeactError
from homeact.io.atomic import write_json
from homeact.io.format_version import check_version

FILE_LIST = ".homeact-files.json"
FORMAT_VERSION = 1


def read_file_list(directory: Path) -> dict[str, set[str]]:
    """Return the paths that exist in `directory`, by the name of the result kind that owns them.

    A path is relative, with forward slashes. One that ends in a slash is a subdirectory that holds
    results with a file list of their own.
    """
    path = directory / FILE_LIST
    if not path.exists():
        return {}
    try:
        content = json.loads(path.read_bytes())
        check_version(path, "file list", content.get("version"), FORMAT_VERSION)
        return {
            kind: select_existing(directory, names) for kind, names in content["results"].items()
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise HomeactError(f"{path} is corrupt. Delete it, or choose another out=.") from error


def update_file_list(directory: Path, kind_name: str, names: Iterable[str]) -> None:
    """Record `names` as all the paths that the result kind `kind_name` owns in `directory`."""
    results = read_file_list(directory) | {kind_name: set(names)}
    if content := {kind: sorted(paths) for kind, paths in results.items() if paths}:
        write_json(directory / FILE_LIST, {"version": FORMAT_VERSION, "results": content})
    else:
        (directory / FILE_LIST).unlink(missing_ok=True)


def select_existing(directory: Path, names: Iterable[str]) -> set[str]:
    """Return those `names` that exist inside `directory`, with no symbolic link on their path."""
    root = directory.resolve()
    return {
        name
        for name in names
        if is_contained(name)
        and (Path.is_dir if name.endswith("/") else Path.is_file)(root / name)
        and (root / name).resolve() == root / name
    }


def is_contained(name: str) -> bool:
    """Return whether the relative path `name` stays below the directory that it is joined to."""
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def list_files(directory: Path) -> list[str]:
    """Return the relative path of every file and symbolic link below `directory`."""
    paths = (path for path in directory.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(directory).as_posix() for path in paths)


def remove_empty_parents(directory: Path, names: Iterable[str]) -> None:
    """Remove the subdirectories of `directory` that held `names` and are now empty."""
    parents = {parent for name in names for parent in Path(name).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        with suppress(OSError):
            (directory / parent).rmdir()
