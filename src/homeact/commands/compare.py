"""`homeact compare`."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from homeact.config import Config, ConfigLoader, ConfigOption, command
from homeact.errors import HomeactError, MissingFeaturesError, format_suggestion

if TYPE_CHECKING:
    from homeact.evaluation.leaderboard import Leaderboard

LOGGER = logging.getLogger(__name__)

COMPARISON_KEYS = ("entries", "experiment", "only", "budget_seconds")
DEFAULT_BUDGET_SECONDS = 300
DEFAULT_ENTRIES = {
    "kernel": {"model": "kernel"},
    "logistic": {"model": "logistic"},
    "extra_trees": {"model": "extra_trees"},
    "kernel-pose_objects": {"model": "kernel", "features": "pose_objects"},
    "kernel-appearance": {"model": "kernel", "features": "appearance"},
    "lightgbm": {"model": "lightgbm"},
    "lightgbm-paper": {"model": "lightgbm", "features": "paper"},
    "mlp": {"model": "mlp"},
    "cnn1d": {"model": "cnn1d"},
}
"""Ordered by expected accuracy for their cost. Entries whose streams are missing are skipped."""


@command
def compare(
    data: ConfigOption = "simulated",
    out: str | Path | None = None,
    entries: Sequence[str] | Mapping[str, Any] | None = None,
    experiment: ConfigOption = None,
    only: Sequence[str] | None = None,
    budget_seconds: float | None = None,
    model: ConfigOption = "kernel",
    features: ConfigOption = "default",
    split: ConfigOption = "grouped",
    perception: ConfigOption = "fast",
    window: ConfigOption = "default",
    trainer: ConfigOption = "default",
    areas: ConfigOption = "paper",
    tune: int = 0,
    folds: str = "all",
    explain: bool = False,
    seed: int = 0,
    cache: str | Path = "datasets",
    overwrite: bool = False,
    datamodule: ConfigOption = "default",
    optimizer: ConfigOption = "adamw",
    scheduler: ConfigOption = "cosine",
    loss: ConfigOption = "cross_entropy",
    callbacks: ConfigOption = "default",
    logger: ConfigOption = "none",
    ckpt_path: str | Path | None = None,
    precision: float = 0.6,
    unlabeled_negatives: bool = True,
) -> "Leaderboard":
    """Rank several models on the same folds, and recommend one for export.

    Repeating the command resumes an interrupted comparison. The parameters `data`, `model`,
    `features`, `split`, `perception`, `window`, `trainer`, `areas`, `tune`, `folds`, `explain`,
    `seed`, `cache`, `datamodule`, `optimizer`, `scheduler`, `loss`, `callbacks`, `logger`,
    `ckpt_path`, `precision` and `unlabeled_negatives` are those of `homeact train`, and apply to
    every entry.

    Args:
        out: The output directory. By default, a new one in checkpoints/.
        entries: Model names, as in entries=[kernel,lstm], or settings by entry name, as in an
            experiment's file. By default, `model` and a default set of models and features.
        experiment: A preset that provides settings and entries.
        only: The names of the entries to run.
        budget_seconds: An entry starts only if the remaining time covers the slowest entry so far.
            Perception is excluded. The default is 300 for the default set, and otherwise no limit.
        overwrite: Whether to replace an earlier comparison in `out`.

    Returns:
        The leaderboard: its `table`, `winner` and `fair_accuracy`.
    """
    shared_settings = {key: value for key, value in locals().items() if key not in COMPARISON_KEYS}
    from homeact.io.output.result_kinds import COMPARISON
    from homeact.training.comparison import (
        open_run_group,
        report_failure,
        train_entry,
        write_leaderboard,
    )
    from homeact.training.data_cache import DataCache
    from homeact.training.run_config import RunConfig

    if budget_seconds is None:
        budget_seconds = math.inf if entries else DEFAULT_BUDGET_SECONDS
    if isinstance(budget_seconds, str) or not budget_seconds > 0:
        raise HomeactError(f"budget_seconds={budget_seconds} must be a number above 0.")
    run_configs = {
        name: RunConfig.from_mapping(settings)
        for name, settings in _resolve_entries(shared_settings, entries, only).items()
    }
    first_config = next(iter(run_configs.values()))
    group_settings = first_config.to_dict() | {"overwrite": overwrite}
    default_stem = f"checkpoints/{data['name']}-compare"
    data_cache = DataCache()
    statuses: dict[str, str] = {}
    durations: list[float] = []
    with open_run_group(COMPARISON, group_settings, default_stem, run_configs) as (
        group,
        final_names,
    ):
        for name in run_configs:
            group.check_directory(group.get_run_directory(name))
        data_cache.get_windows(first_config)  # perception is excluded from the budget
        for number, (name, run_config) in enumerate(run_configs.items(), start=1):
            if "ok" in statuses.values() and sum(durations) + max(durations) > budget_seconds:
                statuses[name] = f"not run: it would exceed budget_seconds={budget_seconds:g}"
                continue
            LOGGER.info("[%d/%d] %s", number, len(run_configs), name)
            start_time = time.monotonic()
            try:
                train_entry(run_config, data_cache, group, name)
                final_names.add(group.get_run_directory(name).name)
                statuses[name] = "ok"
            except Exception as error:
                if entries or number == 1 or not isinstance(error, MissingFeaturesError):
                    statuses[name] = report_failure(name, error)
            durations.append(time.monotonic() - start_time)
        return write_leaderboard(group, statuses)


def _resolve_entries(
    shared_settings: Config, entries: Any, only: Sequence[str] | None
) -> dict[str, Config]:
    """Return the complete settings of each entry to run, by entry name."""
    if not entries:
        default_entries = ConfigLoader("compare").extend(shared_settings, DEFAULT_ENTRIES)
        model_name = shared_settings["model"]["name"]
        default_entries.pop(model_name, None)
        entries = {model_name: shared_settings} | default_entries
    for name in set(only or ()) - entries.keys():
        raise HomeactError(f"There is no entry {name}. {format_suggestion(name, entries)}")
    # Entries are comparable only on the same folds.
    fixed_settings = {key: shared_settings[key] for key in ("cache", "folds", "out")}
    return {name: entries[name] | fixed_settings for name in only or entries}
