"""Overrides of config values: quoted strings for Hydra's grammar, and nested mappings."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import DictConfig, OmegaConf, flag_override

from homeact.config.errors import translate_hydra_errors
from homeact.config.groups import Config

OPEN_NODES = frozenset(
    {
        "areas",
        "steps",
        "estimator",
        "trainer",
        "optimizer",
        "scheduler",
        "loss",
        "callbacks",
        "logger",
    }
)
"""Nodes that accept new keys: tables of arbitrary names, and arguments that a library checks."""


def escape_interpolation(value: Any) -> Any:
    """Copy `value` with each string or path, at any depth, as a literal string for OmegaConf."""
    if isinstance(value, Mapping):
        return {key: escape_interpolation(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [escape_interpolation(child) for child in value]
    if isinstance(value, str | Path):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", str(value))
    return value


def quote_override(text: str, interpolate: bool = False) -> str:
    """Quote `text` as an override's value. `${...}` in it is literal unless `interpolate`."""
    value = text if interpolate else escape_interpolation(text)
    return QuotedString(value, Quote.single).with_quotes()


def merge_overrides(node: DictConfig, overrides: Mapping[str, Any]) -> None:
    """Merge nested `overrides` into `node` in place.

    Unlike in `OmegaConf.merge`, a mapping with a `_target_` replaces its node, whose keys are the
    arguments of another target. New keys are accepted only within OPEN_NODES.
    """
    for key, value in overrides.items():
        is_nested = isinstance(value, Mapping) and "_target_" not in value
        if is_nested and key in node and OmegaConf.is_dict(node[key]):
            if OmegaConf.is_interpolation(node, key):
                node[key] = node[key]  # a copy, since other nodes share the referenced one
            with flag_override(node[key], "struct", False if key in OPEN_NODES else None):
                merge_overrides(node[key], value)
        else:
            node[key] = _convert_paths(value)


def apply_overrides(config: Config, overrides: Mapping[str, Any]) -> Config:
    """Return a copy of the resolved `config` with `overrides`, whose keys may be dotted."""
    node = OmegaConf.create(escape_interpolation(config))
    OmegaConf.set_struct(node, True)
    with translate_hydra_errors():
        for key, value in overrides.items():
            root_key, *nested_keys = key.split(".")
            for nested_key in reversed(nested_keys):
                value = {nested_key: value}
            merge_overrides(node, {root_key: value})
        return cast(Config, OmegaConf.to_container(node, resolve=True))


def _convert_paths(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _convert_paths(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_paths(child) for child in value]
    return escape_interpolation(value) if isinstance(value, Path) else value
