"""`--multirun`: runs jobs through Hydra's sweepers and launchers, and summarizes them."""

import shlex
import uuid
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import pandas as pd
from hydra.core.global_hydra import GlobalHydra

from homeact import config
from homeact.cli import local_ray
from homeact.cli.arguments import get_override_key
from homeact.cli.multirun_job import JobRecord, SweepJob, format_job_name, get_data_cache
from homeact.cli.multirun_overrides import SweepPlan, plan_sweep
from homeact.console import result_console
from homeact.errors import HomeactError
from homeact.io.output.result_kinds import COMPARISON, SWEEP
from homeact.io.table.writer import write_csv
from homeact.training.comparison import RunGroup, open_run_group, rank_entries, write_leaderboard
from homeact.training.run_config import RunConfig

TUNED_RUN_NAME = "tuned"
DATA_KEYS = {"data", "perception", "experiment", "cache"}
# Commands choose their own output directories and configure their own logging.
HYDRA_OVERRIDES = (
    "hydra.output_subdir=null",
    "hydra.sweep.subdir=.",
    "hydra/hydra_logging=none",
    "hydra/job_logging=none",
)


def run_sweep(
    function: Callable[..., Any], loader: config.ConfigLoader, overrides: list[str]
) -> None:
    """Run or resume a sweep. Write a leaderboard for `train`, and otherwise a table of jobs.

    Args:
        function: The command to sweep.
        loader: The loader of its config.
        overrides: Hydra overrides, with sweep syntax for the keys that vary.
    """
    plan, command = plan_sweep(function, loader, overrides), function.__name__
    is_training = command == "train"
    kind = COMPARISON if is_training else SWEEP
    default_prefix = "checkpoints/sweep" if is_training else f"outputs/{command}"
    settings, identity = plan.first_settings, plan.identity_overrides
    with open_run_group(kind, settings, default_prefix, identity) as (run_group, final_names):
        absolute_group = replace(
            run_group,
            directory=run_group.directory.resolve(),
            state_directory=run_group.state_directory.resolve(),
        )
        job = SweepJob(command, loader, plan.swept_keys, absolute_group, uuid.uuid4().hex[:8])
        if is_training and not DATA_KEYS & {key.partition(".")[0] for key in plan.swept_keys}:
            # Extract once here, rather than concurrently in every worker.
            get_data_cache(job.attempt_id).get_dataset(RunConfig.from_mapping(settings))
        records = _launch_jobs(plan, job)
        statuses = {record.name: record.status for record in records}
        final_names.update(record.directory_name for record in records if record.status == "ok")
        configurations = _get_seed_configurations(plan, records) if is_training else None
        if not is_training:
            _write_job_table(run_group, statuses)
        elif settings["folds"] != "tuning":
            write_leaderboard(run_group, statuses, configurations)
        else:
            # The leaderboard marks the sweep as complete, so it is written after the final test.
            best_name = rank_entries(run_group, statuses).winner.name
            best = next(record for record in records if record.name == best_name)
            best_config = loader.compose([*plan.fixed_overrides, *best.overrides])
            test_settings = loader.resolve(best_config) | {"folds": "first"}
            accuracy = replace(job, run_group=run_group).train_model(test_settings, TUNED_RUN_NAME)
            final_names.add(TUNED_RUN_NAME)
            write_leaderboard(run_group, statuses, configurations)
            result_console.print(
                f"Best settings: {shlex.join(best.overrides)}\n"
                f"Accuracy on the first test fold, which was held out from tuning: {accuracy:.1%}. "
                f"Report: {run_group.get_run_directory(TUNED_RUN_NAME) / 'report.html'}"
            )


def _launch_jobs(plan: SweepPlan, job: SweepJob) -> list[JobRecord]:
    """Run the jobs and return their records, excluding trials of earlier attempts only."""
    # Each attempt has its own directory for Hydra's files and the launchers' logs.
    log_directory = config.quote_override(str(job.run_group.directory / ".hydra" / job.attempt_id))
    is_local_ray = local_ray.LOCAL_ADDRESS_OVERRIDE in plan.overrides
    ray_context = local_ray.isolate_ray() if is_local_ray else nullcontext()
    with ray_context, job.loader.initialize_hydra() as search_overrides:
        hydra = GlobalHydra.instance().hydra
        assert hydra is not None
        overrides = [
            *search_overrides,
            *HYDRA_OVERRIDES,
            f"hydra.sweep.dir={log_directory}",
            *plan.overrides,
        ]
        hydra.multirun(job.loader.config_name, job, overrides, with_log_configuration=False)
    records = map(JobRecord.load, job.run_group.state_directory.glob("[!.]*.json"))
    current_records = (record for record in records if record.attempt_id == job.attempt_id)
    return sorted(current_records, key=lambda record: record.index)


def _get_seed_configurations(plan: SweepPlan, records: list[JobRecord]) -> dict[str, str] | None:
    """Return the name of each job's settings other than the seed, or None if no seed is swept."""
    if not (seed_keys := {key for key in plan.swept_keys if key.rpartition(".")[2] == "seed"}):
        return None
    default_name = f"model={plan.first_settings['model']['name']}"
    return {
        record.name: format_job_name(
            [
                override
                for override in record.overrides
                if get_override_key(override) not in seed_keys
            ]
        )
        or default_name
        for record in records
    }


def _write_job_table(run_group: RunGroup, statuses: dict[str, str]) -> None:
    if failed_names := [name for name, status in statuses.items() if status != "ok"]:
        raise HomeactError(
            f"{len(failed_names)} of {len(statuses)} jobs failed: {'; '.join(failed_names)}. "
            "Run the same command again to retry only those."
        )
    table = pd.DataFrame(statuses.items(), columns=["name", "status"])
    write_csv(run_group.directory / SWEEP.marker, table)
    result_console.print(f"All {len(statuses)} jobs finished. Results: {run_group.directory}")
