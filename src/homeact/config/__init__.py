"""Composes a command's config from `conf/<command>.yaml` with Hydra, and instantiates its nodes."""

from homeact.config.commands import command, resolve_arguments, run_command
from homeact.config.groups import (
    CONFIG_DIRECTORY,
    GROUPS,
    Config,
    ConfigOption,
    get_user_directory,
    list_group_options,
)
from homeact.config.instantiation import import_target, instantiate
from homeact.config.loader import ConfigLoader, load_config, load_group_option
from homeact.config.overrides import apply_overrides, quote_override

__all__ = [
    "CONFIG_DIRECTORY",
    "GROUPS",
    "Config",
    "ConfigLoader",
    "ConfigOption",
    "apply_overrides",
    "command",
    "get_user_directory",
    "import_target",
    "instantiate",
    "list_group_options",
    "load_config",
    "load_group_option",
    "quote_override",
    "resolve_arguments",
    "run_command",
]
