"""Converts the exceptions of Hydra and OmegaConf to one-line `HomeactError`s."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from homeact.config.groups import GROUPS
from homeact.errors import HomeactError, format_suggestion


@contextmanager
def translate_hydra_errors() -> Iterator[None]:
    """Raise a `HomeactError` for an invalid override, interpolation or config file."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if not error.options:
            raise HomeactError(f"{str(error).splitlines()[0]}. Check --config-dir.") from error
        suggestion = format_suggestion(name, error.options)
        raise HomeactError(f"There is no {group}={name}. {suggestion}") from error
    except YAMLError as error:
        raise HomeactError(f"Invalid YAML: {' '.join(str(error).split())}") from error
    except (HydraException, OmegaConfBaseException) as error:
        cause: Any = error.__cause__ if isinstance(error, HydraException) else error
        if isinstance(cause, OmegaConfBaseException) and "not in struct" in str(cause):
            keys = map(str, cause.parent_node.keys() - {"hydra", "_target_", "_partial_"})
            suggestion = format_suggestion(str(cause.key), keys)
            # An override replaces a reference such as ${optimizer} with an empty node.
            group_key = str(cause.full_key).removeprefix("model.")
            if not cause.parent_node and group_key.partition(".")[0] in GROUPS:
                suggestion = f"Did you mean {group_key}?"
            raise HomeactError(f"There is no setting {cause.full_key}. {suggestion}") from error
        lines = (str(error) or str(cause)).splitlines()[:2]
        raise HomeactError(" ".join(map(str.strip, lines)).replace(" full_key:", ", in")) from error
