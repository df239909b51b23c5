"""Runs a command on its config, from Python arguments or from command-line overrides."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from omegaconf import DictConfig, OmegaConf

from homeact.config.errors import translate_hydra_errors
from homeact.config.groups import GROUPS, Config, parse_option
from homeact.config.loader import ConfigLoader
from homeact.config.overrides import escape_interpolation, quote_override
from homeact.config.validation import reject_ignored_settings, validate_config
from homeact.console import log_to_console

Function = TypeVar("Function", bound=Callable[..., Any])


def command(function: Function) -> Function:
    """Make `function` a command, whose arguments override the config `conf/<its name>.yaml`.

    A parameter that is named after a config group takes a `ConfigOption`, and reaches `function`
    as the resolved node.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def run_with_arguments(*args: Any, **kwargs: Any) -> Any:
        arguments = signature.bind(*args, **kwargs).arguments
        loader = ConfigLoader(function.__name__)
        config = _compose_arguments(loader, arguments)
        keys = _iterate_override_keys(arguments, signature, loader)
        values = {key: value for key, value in arguments.items() if key not in GROUPS}
        return run_command(function, resolve_command_config(function, loader, config, keys, values))

    return cast(Function, run_with_arguments)


def resolve_arguments(command_name: str, arguments: Mapping[str, Any]) -> Config:
    """Return the resolved config of the command `command_name` for its Python `arguments`."""
    loader = ConfigLoader(command_name)
    values = {key: value for key, value in arguments.items() if key not in GROUPS}
    return loader.resolve(_compose_arguments(loader, arguments)) | values


def resolve_command_config(
    function: Callable[..., Any],
    loader: ConfigLoader,
    config: DictConfig,
    override_keys: Iterable[str] | None = None,
    values: Mapping[str, Any] | None = None,
) -> Config:
    """Return the resolved arguments of a command.

    Args:
        function: The command.
        loader: The loader of `config`.
        config: The composed config.
        override_keys: The dotted keys that the user has set, which the model of `train` must use.
            None skips that check, since a sweep shares its settings among models.
        values: Python arguments that the command receives unchanged.
    """
    resolved = loader.resolve(config) | dict(values or {})
    if "entries" in inspect.signature(function).parameters:
        entries = resolved.get("entries") or cast(Config, OmegaConf.to_container(config)).get(
            "entries"
        )
        resolved["entries"] = loader.resolve_entries(config, entries) if entries else None
    if function.__name__ == "train" and override_keys is not None:
        with translate_hydra_errors():
            reject_ignored_settings(loader, config, override_keys)
    return resolved


def run_command(function: Callable[..., Any], config: Config) -> Any:
    """Validate the resolved `config`, and return the result of the command `function` on it."""
    validate_config(function, config)
    with log_to_console():
        return inspect.unwrap(function)(**config)


def _compose_arguments(loader: ConfigLoader, arguments: Mapping[str, Any]) -> DictConfig:
    # Hydra selects the options, so that an experiment applies to them as on the command line.
    selections, overrides = [], {}
    for key, value in arguments.items():
        if key in GROUPS:
            name, overrides[key] = parse_option(key, value, loader.user_directory)
            selections += [f"{key}={quote_override(name)}"] if name else []
        elif type(value) in (bool, int, float, str) or isinstance(value, Path):
            overrides[key] = escape_interpolation(value)  # other nodes may refer to it
    overrides.pop("experiment", None)
    return loader.merge_arguments(loader.compose(selections), overrides)


def _iterate_override_keys(
    arguments: Mapping[str, Any], signature: inspect.Signature, loader: ConfigLoader
) -> Iterator[str]:
    """Yield the dotted keys that `arguments` set, except for those that repeat a default."""
    for key, value in arguments.items():
        if key in GROUPS:
            value, overrides = parse_option(key, value, loader.user_directory)
            yield from _iterate_keys(overrides, key)
        if isinstance(value, str | Path) and value != signature.parameters[key].default:
            yield key


def _iterate_keys(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, Mapping) and "_target_" not in value:
        for child_key, child in value.items():
            yield from _iterate_keys(child, f"{key}.{child_key}")
    else:
        yield key
