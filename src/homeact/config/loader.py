"""Composes a command's config with Hydra, and resolves it to plain containers."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.version import VersionBase
from omegaconf import DictConfig, OmegaConf, open_dict

from homeact.config.errors import translate_hydra_errors
from homeact.config.groups import (
    CONFIG_DIRECTORY,
    GROUPS,
    Config,
    get_user_directory,
    list_group_options,
    parse_option,
)
from homeact.config.instantiation import add_working_directory_to_path
from homeact.config.overrides import escape_interpolation, merge_overrides, quote_override
from homeact.errors import HomeactError

NAMED_GROUPS = ("data", "model", "features", "split")
"""The groups whose `name` appears in reports and in the names of output directories."""


@dataclass(frozen=True)
class ConfigLoader:
    """Loads one primary config.

    Attributes:
        config_name: The name of a built-in command, or of a YAML file in `user_directory`.
        user_directory: The user's config directory. The default is the variable HOMEACT_CONF.
        is_user_config: Whether `config_name` is in `user_directory`.
    """

    config_name: str
    user_directory: Path | None = field(default_factory=get_user_directory)
    is_user_config: bool = False
    _options: dict[str, DictConfig] = field(default_factory=dict, init=False, compare=False)

    @contextmanager
    def initialize_hydra(self) -> Iterator[list[str]]:
        """Initialize the global Hydra, and yield the overrides that complete its search path.

        An enclosing Hydra application's instance and version base are restored on exit.
        """
        directories = [CONFIG_DIRECTORY, *filter(None, [self.user_directory])]
        primary, *others = reversed(directories) if self.is_user_config else directories
        global_hydra, version_base = GlobalHydra.instance(), VersionBase.instance()
        previous_state = global_hydra.hydra, version_base.version_base
        global_hydra.clear()
        try:
            with (
                translate_hydra_errors(),
                hydra.initialize_config_dir(str(primary), version_base="1.3"),
            ):
                yield [f"hydra.searchpath=[{quote_override(f'file://{path}')}]" for path in others]
        finally:
            GlobalHydra.instance().hydra, VersionBase.instance().version_base = previous_state

    def compose(self, overrides: Sequence[str] = (), include_hydra: bool = False) -> DictConfig:
        """Return the unresolved config.

        Args:
            overrides: Overrides in Hydra's grammar.
            include_hydra: Whether to keep the `hydra` node.
        """
        with self.initialize_hydra() as search_overrides:
            config = hydra.compose(self.config_name, [*search_overrides, *overrides], True)
        self.set_option_names(config, config.hydra.runtime.choices)
        if not include_hydra:
            with open_dict(config):
                del config["hydra"]
        return config

    def set_option_names(self, config: DictConfig, choices: Mapping[str, str | None]) -> None:
        """Name each option in `config` after its file in `choices`, unless it has its own name.

        A user's file may lack `name`, or inherit it through its defaults list.
        """
        for group in NAMED_GROUPS:
            if (choice := choices.get(group)) and choice not in (
                names := list_group_options(group)
            ):
                with open_dict(config[group]):
                    if config[group].get("name") in (None, *names):
                        config[group].name = choice

    def load_option(self, group: str, name: str) -> DictConfig:
        """Return the unresolved option `name` of `group`, composed with its defaults list."""
        if (override := f"+{group}={quote_override(name)}") not in self._options:
            with self.initialize_hydra() as search_overrides:
                config = hydra.compose(None, [*search_overrides, override])
            self.set_option_names(config, {group: name})
            self._options[override] = config[group]
        return self._options[override]

    def merge_arguments(self, config: DictConfig, arguments: Mapping[str, Any]) -> DictConfig:
        """Return a copy of `config` with `arguments` in the form of the Python API.

        An argument that names a group's option replaces that group's node.
        """
        config = copy.deepcopy(config)
        OmegaConf.set_struct(config, True)
        overrides = dict(arguments)
        with translate_hydra_errors():
            for group in arguments.keys() & GROUPS:
                name, overrides[group] = parse_option(group, arguments[group], self.user_directory)
                if name:
                    config[group] = self.load_option(group, name)
                elif group in NAMED_GROUPS and (target := overrides[group].get("_target_")):
                    overrides[group] = {"name": target.rpartition(".")[2]} | overrides[group]
            merge_overrides(config, overrides)
        return config

    def resolve(self, config: DictConfig) -> Config:
        """Return `config` with its interpolations resolved and its ensemble members loaded."""
        with translate_hydra_errors():
            keys = [str(key) for key in config if key != "entries"]
            resolved = {key: _resolve_node(config, key) for key in keys}
            if "model" in resolved:
                resolved["model"] = self.resolve_model(config)
        add_working_directory_to_path(resolved)
        return resolved

    def resolve_model(self, config: DictConfig) -> Config:
        """Return the resolved `model` node of `config`, with `members` as configs by name."""
        model = _resolve_node(config, "model")
        if isinstance(model.get("members"), list):
            members = [
                self.resolve_model(self.merge_arguments(config, {"model": _check_member(option)}))
                for option in escape_interpolation(model["members"])
            ]
            model["members"] = {
                f"{index}_{member['name']}": member for index, member in enumerate(members)
            }
        return model

    def resolve_entries(self, config: DictConfig, entries: Any) -> dict[str, Config]:
        """Return the resolved config of each entry of a comparison, by entry name.

        Args:
            config: The config that the entries share.
            entries: Model names, as a list or comma-separated, or arguments by entry name.
        """
        if isinstance(entries, str):
            entries = entries.split(",")
        if not isinstance(entries, Mapping):
            entries = {name: {"model": name} for name in entries}
        for name, entry in entries.items():
            if not isinstance(entry, Mapping):
                raise HomeactError(f"The entry {name} should be settings, such as {{model: lstm}}.")
        return {
            str(name): self.resolve(self.merge_arguments(config, entry))
            for name, entry in entries.items()
        }

    def extend(self, config: Config, entries: Mapping[str, Any]) -> dict[str, Config]:
        """Resolve `entries`, which each name a model, on top of the resolved `config`."""
        return self.resolve_entries(OmegaConf.create(escape_interpolation(config)), entries)


def load_config(config_name: str, overrides: Sequence[str] = ()) -> Config:
    """Return the resolved config of the command `config_name`, with Hydra `overrides`."""
    loader = ConfigLoader(config_name)
    return loader.resolve(loader.compose(overrides))


def load_group_option(group: str, name: str) -> Config:
    """Return the option `name` of `group`, with its interpolations unresolved."""
    return cast(Config, OmegaConf.to_container(ConfigLoader(group).load_option(group, name)))


def _resolve_node(config: DictConfig, key: str) -> Any:
    """Resolve only `key`. A mandatory value that is missing stays `???`."""
    if OmegaConf.is_missing(config, key):
        return "???"
    value = config[key]
    return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value


def _check_member(option: Any) -> Any:
    """Without a name, the member would be the ensemble itself."""
    if not option or (isinstance(option, Mapping) and not option.keys() & {"name", "_target_"}):
        raise HomeactError(f"The member {option} in model.members needs a name or a _target_.")
    return option
