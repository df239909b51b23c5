"""The config groups, and their options in `conf/` and in the user's config directory."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from homeact.errors import HomeactError

ConfigOption: TypeAlias = Any
"""A group's option: a name such as "svm", or {"name": "svm", "estimator": {"C": 10}}."""

Config: TypeAlias = dict[str, Any]
"""A resolved config or one of its nodes, as plain containers."""

_PACKAGE = Path(__file__).parents[1]
CONFIG_DIRECTORY = (
    _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
)
GROUPS = frozenset(path.name for path in CONFIG_DIRECTORY.iterdir() if path.is_dir())
USER_DIRECTORY_VARIABLE = "HOMEACT_CONF"


def get_user_directory(path: str | Path | None = None) -> Path | None:
    """Return the user's config directory as an absolute path, or None if there is none.

    Args:
        path: The value of --config-dir. The default is the variable HOMEACT_CONF.
    """
    if not (path := path or os.environ.get(USER_DIRECTORY_VARIABLE)):
        return None
    if not (directory := Path(path).expanduser().resolve()).is_dir():
        raise HomeactError(f"The config directory {path} does not exist.")
    if directory == CONFIG_DIRECTORY.resolve():
        return None
    for file in directory.glob("*/*.yaml"):
        if (CONFIG_DIRECTORY / file.relative_to(directory)).exists():
            raise HomeactError(f"{file} has the name of a built-in config. Rename it.")
    return directory


def list_group_options(group: str, user_directory: Path | None = None) -> list[str]:
    """Return the sorted option names of `group`, built in or in `user_directory`."""
    directories = filter(None, (CONFIG_DIRECTORY, user_directory))
    return sorted(path.stem for root in directories for path in root.glob(f"{group}/*.yaml"))


def parse_option(
    group: str, option: ConfigOption, user_directory: Path | None
) -> tuple[str | None, Config]:
    """Split an option into the name of its file, if it selects one, and its overrides.

    Args:
        group: The config group.
        option: A name, a mapping or None. For `data`, also the path of clips.
        user_directory: The user's config directory.
    """
    if option is None or isinstance(option, Mapping):
        overrides = dict(option or {})
        return None if "_target_" in overrides else overrides.pop("name", None), overrides
    if group == "data" and option not in list_group_options(group, user_directory):
        return "clips", {"root": Path(option)}
    return str(option), {}
