"""The exception type for user errors, and helpers that format its messages."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType

from homeact.redaction import redact_text


class HomeactError(Exception):
    """An error that a user can cause. Its message names the file or parameter, cause and remedy.

    URLs in the message are redacted. The command line prints it and exits with status 2.
    """

    def __init__(self, *args: object) -> None:
        super().__init__(*(redact_text(arg) if isinstance(arg, str) else arg for arg in args))


class MissingFeaturesError(HomeactError):
    """The data has none of a model's feature streams. An ensemble skips such a member."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import the optional `module`, or raise a `HomeactError` naming the `extra` that has it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise HomeactError(
            f"{error.name} is not installed. In homeact's source directory, run: "
            f"pip install '.[{extra}]'"
        ) from error


def format_suggestion(value: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the closest of `choices` to `value`, or else lists them all."""
    choices = sorted(choices)
    if nearest := get_close_matches(value, choices, n=1):
        return f"Did you mean {nearest[0]}?"
    return f"Choose from: {', '.join(choices)}."
