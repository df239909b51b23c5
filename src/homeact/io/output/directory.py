"""Ownership of output: a command replaces or removes only files that its earlier result lists."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from homeact.errors import HomeactError
from homeact.io.atomic import lock_directory
from homeact.io.output.file_list import (
    list_files,
    read_file_list,
    remove_empty_parents,
    select_existing,
    update_file_list,
)
from homeact.io.output.result_kinds import RUN, ResultKind
from homeact.io.output.staging import STAGING, finish_staging, write_journal

InputPaths = Iterable[str | Path | None]


@dataclass
class OutputDirectory:
    """A locked output directory.

    Attributes:
        path: The directory.
        kind: The kind of result that is being written.
        owned_names: The relative paths that the result of `kind` owns in it.
    """

    path: Path
    kind: ResultKind
    owned_names: set[str]

    @property
    def staging_directory(self) -> Path:
        """Where the body of `stage_outputs` writes the new result."""
        return self.path / STAGING

    def protect_inputs(self, inputs: InputPaths) -> None:
        """Raise if replacing the result would change one of the files or directories `inputs`.

        An input directory above the output directory does not count: pass the files read from it.
        """
        if not self.owned_names:
            return
        input_paths = {Path(str(path)).expanduser().resolve() for path in inputs if path}
        root = self.path.resolve()
        for name in sorted(self.owned_names):
            paths = {root / name, *(root / parent for parent in Path(name).parents)}
            if name.endswith("/"):
                paths |= {root / name / file for file in _list_nested_files(root / name)}
            if input_paths & paths:
                raise HomeactError(
                    f"out={self.path} would replace {self.path / name}, which is part of this "
                    "command's input. Choose another out=."
                )

    def check_names(self, names: Iterable[str]) -> None:
        """Raise if the files or subdirectories `names` hold a file that is not owned."""
        for name in names:
            if conflict := self._find_conflict(name):
                owners = [
                    kind for kind, paths in read_file_list(self.path).items() if conflict in paths
                ]
                reason = (
                    f"it belongs to another command's result ({owners[0]})"
                    if owners
                    else "no earlier result of this command lists it"
                )
                raise HomeactError(
                    f"Cannot write {name} in out={self.path}: {self.path / conflict} exists, and "
                    f"{reason}. Choose another out=."
                )

    def reserve_files(self, names: Iterable[str]) -> None:
        """List the files `names` as owned, before they are written directly into `path`."""
        names = list(names)
        self.check_names(names)
        self._record_names(self.owned_names | set(names))

    def reserve_subdirectories(self, names: Iterable[str]) -> None:
        """List the subdirectories `names` as owned, before nested results are written to them."""
        entries = {f"{name}/" for name in names}
        for entry in sorted(entries - self.owned_names):
            if _list_nested_files(self.path / entry):
                raise HomeactError(
                    f"{self.path / entry} holds another command's result. Choose another out=."
                )
        self._record_names(self.owned_names | entries)

    def set_subdirectories(self, names: Iterable[str]) -> None:
        """Make `names` the only nested results: the files of those listed earlier are removed."""
        entries = {f"{name}/" for name in names}
        stale_entries = {name for name in self.owned_names - entries if name.endswith("/")}
        for entry in select_existing(self.path, stale_entries):
            _remove_nested_result(self.path / entry)
        self._record_names(self.owned_names - stale_entries | entries)

    def _record_names(self, names: set[str]) -> None:
        update_file_list(self.path, self.kind.name, names)
        self.owned_names = names

    def _find_conflict(self, name: str) -> str | None:
        for parent in Path(name).parents[:-1]:
            if (self.path / parent).is_symlink() or (self.path / parent).is_file():
                return None if parent.as_posix() in self.owned_names else parent.as_posix()
        path = self.path / name
        if path.is_symlink() or (path.is_dir() and path.suffix):
            return name
        if not path.is_dir():
            return name if os.path.lexists(path) and name not in self.owned_names else None
        # File managers leave hidden files, such as .DS_Store, which no result ever replaces.
        names = (f"{name}/{file}" for file in list_files(path) if Path(file).name[0] != ".")
        return next((file for file in names if file not in self.owned_names), None)


@contextmanager
def stage_outputs(
    kind: ResultKind,
    out: str | Path | None,
    default_prefix: str,
    overwrite: bool,
    inputs: InputPaths = (),
    extra_names: Iterable[str] = (),
) -> Iterator[OutputDirectory]:
    """Yield an output directory whose `staging_directory` becomes its result when the body ends.

    Every check precedes the body. If the body raises, the earlier result is unchanged.

    Args:
        kind: The kind of result, from `homeact.io.output.result_kinds`.
        out: The directory, or None to create one.
        default_prefix: A created directory is named by this, followed by -1, -2 and so on.
        overwrite: Whether an earlier result of `kind` may be replaced. All its files are removed.
        inputs: The files and directories that the command reads. None is skipped.
        extra_names: The files and subdirectories that this call writes besides `kind.names`.
    """
    with _lock_output_directory(kind, out, default_prefix, inputs, extra_names) as output:
        if output.owned_names and not overwrite:
            raise _make_overwrite_error(output)
        try:
            output.staging_directory.mkdir()
            yield output
            old_names = select_existing(output.path, output.owned_names)
            write_journal(output.path, kind, old_names)
        finally:
            try:
                finish_staging(output.path)
            except KeyboardInterrupt:
                finish_staging(output.path)
                raise


@contextmanager
def open_outputs(
    kind: ResultKind,
    out: str | Path | None,
    default_prefix: str,
    overwrite: bool,
    inputs: InputPaths = (),
) -> Iterator[OutputDirectory]:
    """Yield an output directory in whose `path` the body writes `kind.names` directly.

    This serves a result that is resumed or extended in place. Every check precedes the body.

    Args:
        kind: The kind of result, from `homeact.io.output.result_kinds`.
        out: The directory, or None to create one.
        default_prefix: A created directory is named by this, followed by -1, -2 and so on.
        overwrite: Whether a complete earlier result of `kind` may be opened. Nothing is removed.
        inputs: The files and directories that the command reads. None is skipped.
    """
    with _lock_output_directory(kind, out, default_prefix, inputs, ()) as output:
        if kind.marker in output.owned_names and not overwrite:
            raise _make_overwrite_error(output)
        output.reserve_files(kind.names)
        yield output


@contextmanager
def _lock_output_directory(
    kind: ResultKind,
    out: str | Path | None,
    default_prefix: str,
    inputs: InputPaths,
    extra_names: Iterable[str],
) -> Iterator[OutputDirectory]:
    directory, is_new = _create_directory(out, default_prefix)
    try:
        with lock_directory(directory):
            finish_staging(directory)
            output = OutputDirectory(directory, kind, _find_owned_names(directory, kind))
            output.protect_inputs(inputs)
            output.check_names([*kind.names, *extra_names])
            try:
                yield output
            finally:
                # A name that was reserved and never written must not cover a later user file.
                with suppress(OSError, HomeactError):
                    if (names := read_file_list(directory).get(kind.name)) is not None:
                        update_file_list(directory, kind.name, names)
    except OSError as error:
        raise HomeactError(f"{error.filename or directory}: {error.strerror or error}.") from error
    finally:
        if is_new:
            with suppress(OSError):
                directory.rmdir()


def _create_directory(out: str | Path | None, default_prefix: str) -> tuple[Path, bool]:
    """Return the output directory, and whether this call created it."""
    for suffix_number in count(1):
        directory = (
            Path(f"{default_prefix}-{suffix_number}")
            if out is None
            else Path(str(out)).expanduser()
        )
        try:
            directory.mkdir(parents=True)
        except OSError as error:
            if not directory.is_dir():
                raise HomeactError(
                    f"Cannot create the directory {directory}: {error.strerror}."
                ) from error
            if out is not None:
                return directory, False
        else:
            break
    return directory, True


def _find_owned_names(directory: Path, kind: ResultKind) -> set[str]:
    results = read_file_list(directory)
    if results.get(kind.name):
        return results[kind.name]
    return select_existing(directory, kind.recognize_files(directory)).difference(*results.values())


def _make_overwrite_error(output: OutputDirectory) -> HomeactError:
    marker = output.kind.marker
    name = marker if marker in output.owned_names else min(output.owned_names)
    return HomeactError(
        f"{output.path} already holds a result ({name}). Choose another out=, "
        "or add overwrite=true to replace it."
    )


def _list_nested_files(directory: Path) -> set[str]:
    return _find_owned_names(directory, RUN).union(*read_file_list(directory).values())


def _remove_nested_result(directory: Path) -> None:
    with lock_directory(directory):
        finish_staging(directory)
        results = read_file_list(directory)
        # A command that was later pointed at a run's directory keeps its own result there.
        if names := _find_owned_names(directory, RUN):
            kind_name = RUN.name
        elif len(results) == 1:
            ((kind_name, names),) = results.items()
        else:
            return
        for name in names:
            (_remove_nested_result if name.endswith("/") else Path.unlink)(directory / name)
        remove_empty_parents(directory, names)
        update_file_list(directory, kind_name, ())
    with suppress(OSError):
        directory.rmdir()
