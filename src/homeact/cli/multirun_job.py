"""One job of a sweep, which a Hydra launcher may run in any process."""

import json
import logging
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from filelock import FileLock
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

import homeact
from homeact import config
from homeact.cli.arguments import get_override_key
from homeact.cli.multirun_inputs import describe_job_inputs
from homeact.config.commands import resolve_command_config
from homeact.console import log_to_console
from homeact.io.atomic import write_json
from homeact.io.output.result_kinds import SWEEP
from homeact.resume.keys import compute_resume_key
from homeact.training.comparison import RunGroup, report_failure, train_entry
from homeact.training.data_cache import DataCache
from homeact.training.run_config import RunConfig

logger = logging.getLogger(__name__)


@dataclass
class JobRecord:
    """The outcome of a job, which its process passes to the sweep through a JSON file.

    Attributes:
        attempt_id: Identifies the invocation of the sweep that last ran or skipped the job.
        index: Hydra's job number, from 0.
        name: The job's name in the leaderboard or job table.
        overrides: The job's values of the swept keys.
        status: "ok", or the error.
        directory_name: The subdirectory of a successful job's result.
        resume_key: The key of a successful job of a command other than `train`.
    """

    attempt_id: str
    index: int
    name: str
    overrides: list[str]
    status: str = "ok"
    directory_name: str = ""
    resume_key: str = ""

    def save(self, path: Path) -> None:
        """Write the record to the JSON file `path`."""
        stored = {
            "attempt_id": self.attempt_id,
            "number": self.index,
            "name": self.name,
            "words": self.overrides,
            "status": self.status,
            "directory": self.directory_name,
            "key": self.resume_key,
        }
        write_json(path, stored)

    @classmethod
    def load(cls, path: Path) -> "JobRecord":
        """Read the JSON file `path`. A file without an attempt id matches no attempt."""
        stored = json.loads(path.read_bytes())
        return cls(
            attempt_id=stored.get("attempt_id", ""),
            index=stored["number"],
            name=stored["name"],
            overrides=stored["words"],
            status=stored["status"],
            directory_name=stored.get("directory", ""),
            resume_key=stored.get("key", ""),
        )


@dataclass(frozen=True)
class SweepJob:
    """The task function of a sweep. It reports an error in its `JobRecord` instead of raising.

    Attributes:
        command: The name of the command.
        loader: The loader of its config.
        swept_keys: The keys whose values differ between jobs.
        run_group: The sweep's output directory. Workers need absolute paths.
        attempt_id: Identifies this invocation of the sweep.
    """

    command: str
    loader: config.ConfigLoader
    swept_keys: frozenset[str]
    run_group: RunGroup
    attempt_id: str

    @log_to_console()
    def __call__(self, job_config: DictConfig) -> float:
        """Run `job_config`, and return the score that a sweeper maximizes."""
        hydra_config = HydraConfig.get()
        overrides = [
            override
            for override in hydra_config.overrides.task
            if get_override_key(override) in self.swept_keys
        ]
        name = format_job_name(overrides) or self.command
        record = JobRecord(self.attempt_id, int(hydra_config.job.num), name, overrides)
        directory_name = self.run_group.get_run_directory(name).name
        record_path = self.run_group.state_directory / f"{directory_name}.json"
        logger.info("[job %d] %s", record.index + 1, name)
        score = 0.0
        # A search may propose one trial twice concurrently. The second waits and reuses the result.
        with FileLock(record_path.with_suffix(".lock")):
            try:
                self.loader.set_option_names(job_config, hydra_config.runtime.choices)
                function = getattr(homeact, self.command)
                settings = resolve_command_config(function, self.loader, job_config)
                if self.command == "train":
                    score = self.train_model(settings, name)
                    record.directory_name = directory_name
                else:
                    self._run_command(settings, record, record_path)
            except Exception as error:
                record.status = report_failure(name, error)
            record.save(record_path)
        return score

    def train_model(self, settings: config.Config, name: str) -> float:
        """Train the entry `name` with the resolved `settings`, and return its accuracy."""
        data_cache = get_data_cache(self.attempt_id)
        return train_entry(RunConfig.from_mapping(settings), data_cache, self.run_group, name)

    def _run_command(self, settings: config.Config, record: JobRecord, record_path: Path) -> None:
        """Run the command, unless `record_path` has the same resume key. Complete `record`."""
        root = self.run_group.directory
        directory = out = self.run_group.get_run_directory(record.name)
        if self.swept_keys == {"shard"}:  # extract creates the subdirectory itself
            out, directory = root, root / f"shard-{settings['shard']}"
        resume_key = compute_resume_key(settings, describe_job_inputs(settings, root))
        is_current = record_path.exists() and JobRecord.load(record_path).resume_key == resume_key
        if is_current and directory.exists():
            logger.info("%s is already done.", directory)
        else:
            self.run_group.claim_directory(directory)
            # map replaces a source's observations itself, and overwrite=true would drop user edits.
            overwrite = settings["overwrite"] or self.command != "map"
            function = getattr(homeact, self.command)
            config.run_command(function, settings | {"out": out, "overwrite": overwrite})
            self.run_group.remove_summary(SWEEP)
        record.resume_key, record.directory_name = resume_key, directory.name


@lru_cache(maxsize=1)
def get_data_cache(attempt_id: str) -> DataCache:
    """Return the cache that the jobs of the attempt `attempt_id` share within this process.

    Launchers pickle the job for each task, so only a module can hold it between a worker's tasks.
    """
    return DataCache()


def format_job_name(overrides: list[str]) -> str:
    """Join `overrides`, with each key shortened to its last component if those are unique."""
    pairs = [
        (get_override_key(override), re.sub(r"^'([^']*)'$", r"\1", override.partition("=")[2]))
        for override in overrides
    ]
    short_pairs = {key.rpartition(".")[2]: value for key, value in pairs}
    return ",".join(map("=".join, short_pairs.items() if len(short_pairs) == len(pairs) else pairs))
