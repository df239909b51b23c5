"""Replace one result by another through a journal, so that an interrupted swap can be finished."""

import json
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from homeact.errors import HomeactError
from homeact.io.atomic import sync_file, write_json
from homeact.io.output.file_list import (
    is_contained,
    list_files,
    remove_empty_parents,
    select_existing,
    update_file_list,
)
from homeact.io.output.result_kinds import ResultKind

STAGING = ".homeact-staging"
REPLACED = ".homeact-replaced"
JOURNAL = ".homeact-journal.json"


def write_journal(directory: Path, kind: ResultKind, old_names: Iterable[str]) -> None:
    """Commit the files staged in `directory` as the result of `kind` that replaces `old_names`."""
    new_names = list_files(directory / STAGING)
    for name in new_names:
        sync_file(directory / STAGING / name)
    # The marker is removed first and added last, so a partial swap never appears complete.
    journal = {
        "kind": kind.name,
        "old": sorted(old_names, key=lambda name: name != kind.marker),
        "new": sorted(new_names, key=lambda name: name == kind.marker),
    }
    write_json(directory / JOURNAL, journal)


def finish_staging(directory: Path) -> None:
    """Publish the files staged in `directory` if they were committed, and else discard them.

    Every step can be repeated. The old files are deleted only once all new files are in place.
    """
    if (directory / JOURNAL).exists():
        journal = json.loads((directory / JOURNAL).read_bytes())
        old_names, new_names = (list(filter(is_contained, journal[key])) for key in ("old", "new"))
        pending = select_existing(directory / STAGING, new_names)
        if len(pending) == len(new_names):
            present = select_existing(directory, old_names)
            for name in filter(present.__contains__, old_names):
                _move_file(directory / name, directory / REPLACED / name)
            remove_empty_parents(directory, old_names)
        for name in filter(pending.__contains__, new_names):
            if os.path.lexists(directory / name):
                raise HomeactError(
                    f"{directory / name} conflicts with the staged result in "
                    f"{directory / STAGING}. Move that file, and run the command again."
                )
            _move_file(directory / STAGING / name, directory / name)
        update_file_list(directory, journal["kind"], new_names)
        (directory / JOURNAL).unlink()
    for name in (REPLACED, STAGING):
        shutil.rmtree(directory / name, ignore_errors=True)


def _move_file(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
