"""A resumable group of runs in one output directory, summarized by a leaderboard."""

import json
import logging
import os
import re
import shutil
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from homeact.errors import HomeactError
from homeact.evaluation.leaderboard import Leaderboard, LeaderboardEntry, build_leaderboard
from homeact.evaluation.seed_statistics import add_seed_statistics
from homeact.io.output.directory import OutputDirectory, open_outputs
from homeact.io.output.result_kinds import COMPARISON, ResultKind
from homeact.redaction import redact_text
from homeact.reporting.leaderboard_report import write_leaderboard_report
from homeact.reporting.run_report import METRICS_FILE, PREDICTIONS_FILE
from homeact.resume.keys import compute_digest
from homeact.training.data_cache import DataCache
from homeact.training.distributed import is_ddp_worker, is_distributed
from homeact.training.run import list_inputs, run_training
from homeact.training.run_config import RunConfig

logger = logging.getLogger(__name__)

MAX_NAME_LENGTH = 100
STATE_PREFIX = ".unfinished-"
STARTED_SUFFIX = ".started"


@dataclass(frozen=True)
class RunGroup:
    """The output directory of a comparison or sweep.

    Attributes:
        directory: The output directory, with one subdirectory per entry.
        state_directory: A hidden subdirectory that exists until the group is complete.
        owned_names: The names of the subdirectories that earlier attempts wrote.
    """

    directory: Path
    state_directory: Path
    owned_names: frozenset[str] = frozenset()

    def get_run_directory(self, name: str) -> Path:
        """Return the output directory of the entry `name`, which is unique to that name."""
        safe_name = re.sub(r"[^\w.=,+-]", "_", name, flags=re.ASCII).strip(".")[:MAX_NAME_LENGTH]
        suffix = "" if safe_name == name else f"-{compute_digest(name)[:8]}"
        return self.directory / f"{safe_name}{suffix}"

    def check_directory(self, directory: Path) -> None:
        """Raise if an entry's `directory` contains files and no earlier attempt owns it."""
        if directory.name not in self.owned_names and any(directory.glob("*")):
            raise HomeactError(
                f"{directory} contains files that this command did not write. Choose another out=."
            )

    def claim_directory(self, directory: Path) -> bool:
        """Record that an entry writes in `directory`, and return whether this request did before.

        The record is a file, since a sweep's jobs are not known in advance and run in any process.
        """
        marker = self.state_directory / f"{directory.name}{STARTED_SUFFIX}"
        if marker.exists():
            return True
        self.check_directory(directory)
        marker.touch()
        return False

    def remove_summary(self, kind: ResultKind) -> None:
        """Remove the files of `kind`, which are stale once an entry has been replaced."""
        for name in kind.names:
            (self.directory / name).unlink(missing_ok=True)


@contextmanager
def open_run_group(
    kind: ResultKind, settings: Mapping[str, Any], default_stem: str, request: Any
) -> Iterator[tuple[RunGroup, set[str]]]:
    """Open the output directory of a comparison or sweep.

    Args:
        kind: COMPARISON or SWEEP.
        settings: The first entry's settings, with the `out` and `overwrite` of the whole group.
            A sweep can run any command, so this is not a RunConfig.
        default_stem: The stem of a new directory's name. Without `out`, an interrupted group with
            the same `request` is resumed instead.
        request: Identifies the group. Each entry's own key decides whether it is still valid.

    Yields:
        The group, and a set to which the caller adds the subdirectory names of the final result.
        The other subdirectories of earlier attempts and results are removed on exit.
    """
    state_name, out = f"{STATE_PREFIX}{compute_digest(request)}", settings["out"]
    if out is None:
        interrupted = Path().glob(f"{default_stem}-*/{state_name}")
        out = min((path.parent for path in interrupted), default=None)
    inputs = list_inputs(settings)
    with open_outputs(kind, out, default_stem, settings["overwrite"], inputs) as output:
        group = RunGroup(output.path, output.path / state_name, _record_subdirectories(output))
        if group.state_directory.exists():
            logger.info("Resuming the interrupted %s in %s.", kind.name, output.path)
        group.state_directory.mkdir(exist_ok=True)
        final_names: set[str] = set()
        try:
            yield group, final_names
        except HomeactError:
            started_names = _list_started_names(group.state_directory)
            if not any((output.path / name).exists() for name in started_names):
                shutil.rmtree(group.state_directory)
            raise
        finally:
            _record_subdirectories(output)
        output.set_subdirectories(final_names)
        for state_directory in _list_state_directories(output.path):
            shutil.rmtree(state_directory)


def _list_state_directories(directory: Path) -> list[Path]:
    return list(directory.glob(f"{STATE_PREFIX}{'[0-9a-f]' * 8}*/"))


def _list_started_names(state_directory: Path) -> set[str]:
    return {path.stem for path in state_directory.glob(f"*{STARTED_SUFFIX}")}


def _record_subdirectories(output: OutputDirectory) -> frozenset[str]:
    """Add the claimed subdirectories to the output's file list, and return all listed ones."""
    listed_names = frozenset(name[:-1] for name in output.owned_names if name.endswith("/"))
    names = listed_names.union(*map(_list_started_names, _list_state_directories(output.path)))
    output.set_subdirectories(names)
    return names


def train_entry(run_config: RunConfig, data_cache: DataCache, group: RunGroup, name: str) -> float:
    """Train one entry, or reuse its completed run if the resume key is unchanged.

    Args:
        run_config: The entry's configuration. Its `out` is replaced by the entry's directory.
        data_cache: Shares the loaded data between entries.
        group: The comparison or sweep.
        name: The entry's name.

    Returns:
        The held-out accuracy, from 0 to 1.
    """
    relaunches = is_distributed(run_config.trainer) and "SLURM_PROCID" not in os.environ
    if relaunches or is_ddp_worker(run_config.trainer):
        raise HomeactError(
            "DDP runs the command once per process, so it requires a single homeact train. "
            "Set trainer.devices=1 and trainer.num_nodes=1 for a comparison or sweep."
        )
    directory = group.get_run_directory(name)
    is_reusable = group.claim_directory(directory) or not run_config.overwrite
    run_config = replace(run_config, out=directory, overwrite=directory.exists())
    if is_reusable and (directory / METRICS_FILE).exists():
        metrics = _read_metrics(directory)
        if metrics["fingerprint"] == data_cache.compute_run_key(run_config):
            logger.info("%s is already done.", directory)
            return metrics["accuracy"]
        logger.info("%s has different data, settings or code, so it is retrained.", directory)
    accuracy = run_training(run_config, data_cache).metrics["accuracy"]
    group.remove_summary(COMPARISON)
    return accuracy


def report_failure(name: str, error: Exception) -> str:
    """Log the `error` of the entry `name`, and return the entry's redacted status."""
    if isinstance(error, HomeactError):
        status = f"failed: {error}"
    else:
        logger.error("%s", "".join(traceback.format_exception(error)))
        status = f"failed: {type(error).__name__}: {' '.join(str(error).split())}"
    logger.warning("%s %s", name, status)
    return redact_text(status)


def write_leaderboard(
    group: RunGroup, statuses: Mapping[str, str], configurations: Mapping[str, str] | None = None
) -> Leaderboard:
    """Write and print a leaderboard.

    Args:
        group: The comparison or sweep.
        statuses: `ok` or the error, by entry name.
        configurations: For a sweep over seeds, the name of each entry's other settings.
    """
    leaderboard = rank_entries(group, statuses)
    if configurations:
        table = add_seed_statistics(leaderboard.table, configurations)
        leaderboard = replace(leaderboard, table=table)
    write_leaderboard_report(leaderboard, group.directory)
    return leaderboard


def rank_entries(group: RunGroup, statuses: Mapping[str, str]) -> Leaderboard:
    """Rank the entries of `group` whose value in `statuses` is `ok`."""
    unfinished = {name: status for name, status in statuses.items() if status != "ok"}
    entries = [_load_entry(group, name) for name in statuses if name not in unfinished]
    if not entries:
        name, status = next(iter(unfinished.items()))
        raise HomeactError(f"No entry produced a result. {name} {status}")
    return build_leaderboard(entries, unfinished)


def _load_entry(group: RunGroup, name: str) -> LeaderboardEntry:
    directory = group.get_run_directory(name)
    predictions = pd.read_csv(directory / PREDICTIONS_FILE, dtype=str, keep_default_na=False)
    return LeaderboardEntry(name, directory, _read_metrics(directory), predictions)


def _read_metrics(directory: Path) -> dict[str, Any]:
    return json.loads((directory / METRICS_FILE).read_text("utf-8"))
