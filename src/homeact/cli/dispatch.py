"""Parses a command's arguments, and runs the command or its sweep, or prints its config."""

import inspect
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any, NoReturn

import yaml
from omegaconf import OmegaConf

import homeact
from homeact.cli.arguments import get_override_key, quote_argument
from homeact.config import GROUPS, ConfigLoader, get_user_directory, list_group_options, run_command
from homeact.config.commands import resolve_command_config
from homeact.config.errors import translate_hydra_errors
from homeact.console import log_to_console
from homeact.errors import HomeactError, format_suggestion
from homeact.redaction import is_url, redact_config, redact_text, redact_url


class FlagParser(ArgumentParser):
    """Parses the flags that homeact shares with `hydra.main`."""

    def __init__(self, command_name: str) -> None:
        usage = "%(prog)s [key=value ...] [flags]"
        super().__init__(f"homeact {command_name}", usage, add_help=False, allow_abbrev=False)
        add_flag = self.add_argument_group("flags").add_argument
        add_flag("--help", "-h", action="store_true", help="print this help")
        add_flag("--multirun", "-m", action="store_true", help="sweep comma-separated values")
        add_flag("--cfg", "-c", choices=("job", "hydra", "all"), help="print the config and exit")
        add_flag("--resolve", action="store_true", help="with --cfg, resolve interpolations")
        add_flag("--package", "-p", metavar="KEY", help="with --cfg, print only this node")
        add_flag("--config-dir", "-cd", metavar="DIR", help="a directory laid out like conf/")
        add_flag("--config-name", "-cn", metavar="NAME", help="a primary config in that directory")

    def error(self, message: str) -> NoReturn:
        """Raise argparse's `message` as a `HomeactError`."""
        raise HomeactError(f"{message}. See {self.prog} --help.")


@log_to_console()
def dispatch_command(name: str, arguments: list[str]) -> None:
    """Run a command as the command line does.

    Args:
        name: A key of `homeact.COMMANDS`.
        arguments: Its `key=value` arguments, and the flags of `FlagParser`.
    """
    function, parser = getattr(homeact, name), FlagParser(name)
    flags, arguments = parser.parse_known_args(arguments)
    for flag in (argument for argument in arguments if argument.startswith("-")):
        parser.error(f"There is no flag {flag.partition('=')[0]}")
    if (flags.resolve or flags.package) and not flags.cfg:
        parser.error("--resolve and --package need --cfg job")
    loader = _create_loader(name, flags.config_dir, flags.config_name)
    if flags.help or flags.cfg:
        arguments = [_redact_argument(argument) for argument in arguments]
    elif flags.multirun:
        _reject_multirun_credentials(arguments)
    overrides = [quote_argument(argument, function, flags.multirun) for argument in arguments]
    if flags.help:
        _print_help(function, parser, loader)
    if flags.help or flags.cfg:
        _print_config(loader, overrides, flags)
    elif flags.multirun:
        from homeact.cli.multirun import run_sweep

        run_sweep(function, loader, overrides)
    else:
        config, keys = loader.compose(overrides), map(get_override_key, overrides)
        run_command(function, resolve_command_config(function, loader, config, keys))


def _create_loader(
    name: str, config_directory: str | None, config_name: str | None
) -> ConfigLoader:
    directory = get_user_directory(config_directory)
    config_name = config_name and config_name.removesuffix(".yaml")
    if config_name and directory and (directory / f"{config_name}.yaml").is_file():
        return ConfigLoader(config_name, directory, is_user_config=True)
    if config_name in (None, name):
        return ConfigLoader(name, directory)
    if directory is None:
        raise HomeactError(f"--config-name {config_name} needs --config-dir, its file's directory.")
    names = [name, *(path.stem for path in directory.glob("*.yaml"))]
    suggestion = format_suggestion(str(config_name), names)
    raise HomeactError(f"There is no {config_name}.yaml in {directory}. {suggestion}")


def _print_help(function: Callable[..., Any], parser: FlagParser, loader: ConfigLoader) -> None:
    print(parser.format_help(), inspect.getdoc(function), sep="\n", end="\n\n")
    for group in inspect.signature(function).parameters:
        if group in GROUPS:
            print(f"{group}= {', '.join(list_group_options(group, loader.user_directory))}")
    print()


def _print_config(loader: ConfigLoader, overrides: list[str], flags: Namespace) -> None:
    config = loader.compose(overrides, include_hydra=flags.cfg in ("hydra", "all"))
    with translate_hydra_errors():
        values: Any = OmegaConf.to_container(config)
        if flags.cfg == "hydra":
            values = {"hydra": values["hydra"]}
        elif flags.resolve:
            values |= loader.resolve(OmegaConf.masked_copy(config, list(values.keys() - {"hydra"})))
    for key in flags.package.split(".") if flags.package else ():
        if not isinstance(values, dict) or key not in values:
            raise HomeactError(f"--package {flags.package}: the config has no key {key}.")
        values = values[key]
    text = yaml.safe_dump(redact_config(values), sort_keys=False, allow_unicode=True)
    print(text.removesuffix("...\n"), end="")  # a scalar has an end-of-document marker


def _redact_argument(argument: str) -> str:
    key, equals, value = argument.partition("=")
    return redact_url(argument) if is_url(argument) else key + equals + redact_url(value)


def _reject_multirun_credentials(arguments: list[str]) -> None:
    """Hydra and its launchers log and store every override of a sweep verbatim."""
    for argument in arguments:
        redacted = _redact_argument(argument)
        is_stream_source = argument.startswith("source=") and redacted != argument
        if is_stream_source or redact_text(argument) != argument:
            raise HomeactError(
                f"--multirun would store the full URL of {redacted} in Hydra's logs, including "
                "any credentials. Run the command without --multirun."
            )
