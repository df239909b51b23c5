"""Checks a resolved config against its command, before the command starts."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from omegaconf import MISSING, DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from homeact.config.groups import GROUPS, Config
from homeact.config.loader import ConfigLoader
from homeact.errors import HomeactError, format_suggestion
from homeact.redaction import is_url, redact_url

STREAM_COMMANDS = ("predict", "record")
DATA_PATH_KEYS = ("root", "videos", "background")
MODEL_INPUT_KEYS = (
    "features",
    "datamodule",
    "optimizer",
    "scheduler",
    "loss",
    "callbacks",
    "logger",
    "trainer",
    "ckpt_path",
)
"""The top-level keys that take effect only through interpolations in the `model` node."""
PROBE_VALUE = "<probe>"


def validate_config(function: Callable[..., Any], config: Config) -> None:
    """Raise if `config` lacks a value, or has a key or URL that the command `function` rejects."""
    name, parameters = function.__name__, inspect.signature(function).parameters
    if absent_groups := sorted((parameters.keys() & GROUPS) - config.keys() - {"experiment"}):
        raise HomeactError(
            f"The config lacks {', '.join(absent_groups)}. Start its file with the line "
            f"`defaults: [{name}, _self_]`."
        )
    if missing_keys := list(_find_missing_keys(config | {"entries": None})):
        raise HomeactError(f"{name} needs {' and '.join(f'{key}=...' for key in missing_keys)}")
    for key in sorted(config.keys() - parameters.keys()):
        raise HomeactError(f"{name} has no setting {key}. {format_suggestion(key, parameters)}")
    _reject_url_paths(function, config)


def reject_ignored_settings(loader: ConfigLoader, config: DictConfig, keys: Iterable[str]) -> None:
    """Raise if the model of `config` does not depend on a setting that the user has passed.

    Args:
        loader: The loader of `config`.
        config: The unresolved config of one training run.
        keys: The dotted keys of the user's overrides.
    """
    model = loader.resolve_model(config)
    ignored_keys = [
        key
        for key in dict.fromkeys(keys)
        if key.partition(".")[0] in MODEL_INPUT_KEYS
        and key != "features.valid_only"  # the cross-validation reads it
        and not _depends_on_key(loader, config, model, key)
    ]
    if config.get("tune") and not (model.get("space") or model.get("members")):
        ignored_keys.append("tune")
    if ignored_keys:
        raise HomeactError(
            f"model={model['name']} would ignore {', '.join(ignored_keys)}. Remove "
            f"{'them' if len(ignored_keys) > 1 else 'it'}, or choose a model whose config uses "
            f"{'them' if len(ignored_keys) > 1 else 'it'}. Trainer settings need a network, "
            "such as model=lstm."
        )


def _depends_on_key(loader: ConfigLoader, config: DictConfig, model: Config, key: str) -> bool:
    """Return whether another value at `key` changes or breaks the resolved `model`."""
    probe_config = copy.deepcopy(config)
    try:
        OmegaConf.update(probe_config, key, PROBE_VALUE, merge=False, force_add=True)
        return loader.resolve_model(probe_config) != model
    except (HomeactError, OmegaConfBaseException):
        return True


def _reject_url_paths(function: Callable[..., Any], config: Config) -> None:
    """A URL that is handled as a path leaks credentials through file names and chained errors."""
    paths = {
        name: config.get(name)
        for name, parameter in inspect.signature(function).parameters.items()
        if "Path" in str(parameter.annotation)
    }
    if isinstance(data := config.get("data"), Mapping):
        paths |= {f"data.{key}": data.get(key) for key in DATA_PATH_KEYS}
    if function.__name__ in STREAM_COMMANDS:
        del paths["source"]
    for name, value in paths.items():
        if is_url(value):
            raise HomeactError(
                f"{name}={redact_url(str(value))} is a URL, but {function.__name__} needs a local "
                f"path. Only source= of {' and '.join(STREAM_COMMANDS)} accepts a stream."
            )


def _find_missing_keys(config: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in config.items():
        if isinstance(value, Mapping):
            yield from _find_missing_keys(value, f"{prefix}{key}.")
        elif isinstance(value, str) and value == MISSING:
            yield f"{prefix}{key}"
