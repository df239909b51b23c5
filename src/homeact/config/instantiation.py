"""Instantiates resolved config nodes with `hydra.utils.instantiate`."""

import sys
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import hydra
from hydra.errors import InstantiationException

from homeact.errors import HomeactError

METADATA_KEYS = ("name", "space")
"""Keys of a group option that describe it, and are not arguments of its target."""


def instantiate(config: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
    """Call the `_target_` of `config`, after instantiating its nested targets.

    Args:
        config: A resolved node. Its METADATA_KEYS are omitted, and `_partial_` and `_recursive_`
            have Hydra's meaning.
        *args: Positional arguments of the target.
        **kwargs: Keyword arguments of the target, which take precedence over `config`.
    """
    node = {key: config[key] for key in config if key not in (*METADATA_KEYS, *kwargs)}
    is_recursive = node.get("_recursive_", True)
    # Hydra would interpolate resolved strings a second time, and convert dataclasses to mappings.
    values = {
        key: node.pop(key)
        for key, value in list(node.items())
        if not key.startswith("_") and not (is_recursive and any(_iterate_targets(value)))
    }
    factory = partial(_create_factory(_omit_member_metadata(node)), *args, **values | kwargs)
    return factory if config.get("_partial_") else factory()


def import_target(target: str) -> Any:
    """Return the class or function with the dotted name `target`, as `instantiate` finds it."""
    return _create_factory({"_target_": target}).func


def _create_factory(node: Mapping[str, Any]) -> "partial[Any]":
    add_working_directory_to_path(node)
    try:
        return hydra.utils.instantiate(node, _partial_=True, _convert_="all")
    except InstantiationException as error:
        raise _convert_instantiation_error(error) from error.__cause__


def add_working_directory_to_path(config: Mapping[str, Any]) -> None:
    """Append the working directory to `sys.path` if it has the module of a target in `config`.

    Unlike `python -m`, a console script does not search it. The entry stays, since the module's
    own imports and its unpickling in workers need it.
    """
    directory = str(Path.cwd())
    names = {target.partition(".")[0] for target in _iterate_targets(config)} - sys.modules.keys()
    if directory not in sys.path and any(PathFinder.find_spec(name, [directory]) for name in names):
        sys.path.append(directory)


def _iterate_targets(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        if "_target_" in value:
            yield str(value["_target_"])
        value = list(value.values())
    if isinstance(value, list):
        for child in value:
            yield from _iterate_targets(child)


def _omit_member_metadata(node: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(node.get("members"), Mapping):
        return dict(node)
    members = {
        name: _omit_member_metadata(
            {key: member[key] for key in member if key not in METADATA_KEYS}
        )
        for name, member in node["members"].items()
    }
    return {**node, "members": members}


def _convert_instantiation_error(error: InstantiationException) -> HomeactError:
    cause = error.__cause__
    if isinstance(cause, HomeactError):
        return HomeactError(*cause.args)
    if isinstance(cause, ImportError) and str(error).startswith("Error locating target"):
        target = str(error).split("'")[1]
        if target.startswith("xgboost"):
            return HomeactError(f"Cannot import {target}. Run: pip install '.[xgboost]'")
        return HomeactError(
            f"Cannot import {target}: {cause.__cause__ or cause}. A _target_ must be installed or "
            "in the working directory."
        )
    return HomeactError(" ".join(str(error).splitlines()))
