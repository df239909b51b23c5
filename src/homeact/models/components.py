"""Instantiation of the networks, losses, optimizers and other parts of a Lightning model."""

import inspect
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from homeact import config
from homeact.errors import HomeactError


def build_component(settings: Mapping[str, Any], *args: Any, **optional_arguments: Any) -> Any:
    """Call the `_target_` of a config.

    Args:
        settings: The config. With `_partial_`, the target is returned with its arguments bound.
        *args: Positional arguments of the target.
        **optional_arguments: Each is passed only if the target has a parameter of that name for
            which `settings` has no value.
    """
    if "_target_" not in settings:
        raise HomeactError(f"The config {dict(settings)} needs a _target_.")
    factory = config.instantiate({**settings, "_partial_": True})
    if settings.get("_partial_") and not (args or optional_arguments):
        return factory
    parameters = inspect.signature(factory.func).parameters
    arguments = {
        name: value
        for name, value in optional_arguments.items()
        if name in parameters and factory.keywords.get(name) is None
    }
    try:
        return factory(*args, **arguments)
    except (TypeError, ValueError) as error:
        raise HomeactError(f"Cannot construct {settings['_target_']}: {error}") from error


def convert_to_plain(value: Any) -> Any:
    """Return `value` with built-in types for its containers, paths and NumPy scalars."""
    if isinstance(value, Mapping):
        return {key: convert_to_plain(child) for key, child in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [convert_to_plain(child) for child in value]
    if isinstance(value, np.generic):
        return value.item()
    return str(value) if isinstance(value, Path) else value
