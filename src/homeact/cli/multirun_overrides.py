"""Parses a sweep's overrides: the swept keys, and the defaults that Hydra's plugins need."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override

from homeact import config
from homeact.cli import local_ray
from homeact.cli.arguments import get_override_key
from homeact.config.commands import resolve_command_config
from homeact.config.errors import translate_hydra_errors
from homeact.config.validation import validate_config
from homeact.errors import HomeactError, import_extra

PLUGIN_MODULES = {
    "joblib": "hydra_joblib_launcher",
    "submitit_local": "hydra_submitit_launcher",
    "submitit_slurm": "hydra_submitit_launcher",
    "ray": "hydra_ray_launcher",
    "optuna": "hydra_optuna_sweeper",
}
LAUNCHER_KEYS = ("hydra/launcher", "hydra.launcher")
OPTUNA_DEFAULTS = (
    "folds=tuning",
    "hydra.sweeper.direction=maximize",
    "hydra.sweeper.n_jobs=1",
    # A seeded sampler proposes the same trials again, which lets an interrupted search resume.
    "hydra.sweeper.sampler.seed=0",
)


@dataclass(frozen=True)
class SweepPlan:
    """A validated sweep.

    Attributes:
        overrides: The overrides for Hydra, including defaults.
        swept_keys: The keys whose values differ between jobs.
        first_settings: The resolved settings with the first value of each discrete sweep.
    """

    overrides: list[str]
    swept_keys: frozenset[str]
    first_settings: config.Config

    @property
    def identity_overrides(self) -> list[str]:
        """The overrides that identify the sweep for resumption: all but the launcher's."""
        return [
            override
            for override in self.overrides
            if not get_override_key(override).startswith(LAUNCHER_KEYS)
        ]

    @property
    def fixed_overrides(self) -> list[str]:
        """The overrides that are equal in every job."""
        return [
            override
            for override in self.overrides
            if get_override_key(override) not in self.swept_keys
        ]


def plan_sweep(
    function: Callable[..., Any], loader: config.ConfigLoader, overrides: list[str]
) -> SweepPlan:
    """Validate a sweep and add its defaults, before any job starts.

    Args:
        function: The command to sweep.
        loader: The loader of its config.
        overrides: The user's Hydra overrides.
    """
    if "out" not in inspect.signature(function).parameters:
        raise HomeactError(f"{function.__name__} cannot be run with --multirun.")
    user_values = {get_override_key(override): override.partition("=")[2] for override in overrides}
    for group in ("hydra/launcher", "hydra/sweeper"):
        if module := PLUGIN_MODULES.get(user_values.get(group, "")):
            import_extra(f"hydra_plugins.{module}", "sweeps")
    is_search = user_values.get("hydra/sweeper") == "optuna"
    defaults: list[str] = list(OPTUNA_DEFAULTS) if is_search else []
    if function.__name__ == "train":
        defaults.append("explain=false")
    if user_values.get("hydra/launcher") == "ray" and "RAY_ADDRESS" not in os.environ:
        defaults.append(local_ray.LOCAL_ADDRESS_OVERRIDE)
    defaults = [default for default in defaults if get_override_key(default) not in user_values]
    overrides = [*defaults, *overrides]
    with translate_hydra_errors():
        parsed_overrides = OverridesParser.create().parse_overrides(overrides)
    first_overrides = list(filter(None, map(_select_first_value, parsed_overrides)))
    first_settings = resolve_command_config(function, loader, loader.compose(first_overrides))
    validate_config(function, first_settings)
    for parsed in parsed_overrides:
        if parsed.is_discrete_sweep() and parsed.key_or_group in config.GROUPS:
            for name in parsed.sweep_string_iterator():
                loader.compose([f"{parsed.get_key_element()}={name}"])
    swept_keys = {parsed.key_or_group for parsed in parsed_overrides if parsed.is_sweep_override()}
    if is_search and not swept_keys:
        search_overrides = _build_search_overrides(first_settings, user_values)
        overrides += search_overrides
        swept_keys = set(map(get_override_key, search_overrides))
    return SweepPlan(overrides, frozenset(swept_keys), first_settings)


def _select_first_value(override: Override) -> str | None:
    """Return `override` with its first value only, or None if it sweeps a continuous range."""
    if not override.is_sweep_override():
        return str(override.input_line)
    if not override.is_discrete_sweep():
        return None
    return f"{override.get_key_element()}={next(override.sweep_string_iterator())}"


def _build_search_overrides(settings: config.Config, user_values: dict[str, str]) -> list[str]:
    """Sweep the `space` of the model in `settings`, except for the keys in `user_values`."""
    model, overrides = settings["model"], []
    for key, values in model.get("space", {}).items():
        # An override cannot pass through a reference such as `optimizer: ${optimizer}`.
        group = key.partition(".")[0]
        is_reference = group in config.GROUPS and model.get(group) == settings.get(group)
        if (full_key := key if is_reference else f"model.{key}") not in user_values:
            overrides.append(f"{full_key}=choice({','.join(map(str, values))})")
    if not overrides:
        raise HomeactError(
            f"model={model['name']} has no hyperparameters left to search. Pass a sweep, as in "
            "'model.inner_folds=choice(0,3)'. To tune an ensemble's members, use tune=N."
        )
    return overrides
