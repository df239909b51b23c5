"""Converts `key=value` arguments to overrides in Hydra's grammar."""

import inspect
import os
import re
from collections.abc import Callable
from typing import Any

from homeact.config import GROUPS, quote_override
from homeact.errors import HomeactError
from homeact.redaction import is_url, redact_url

NESTED_STRING_KEYS = ("data.root", "data.videos", "data.background", "data.tier", "data.skeleton")
QUOTED_STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
SWEEP_FUNCTION = re.compile(r"(?:choice|range|sort|shuffle)\(.*\)")
SWEEP_ELEMENT = re.compile(rf"\s*{QUOTED_STRING}\s*(?=,|$)|(?:\$\{{[^{{}}]*\}}|[^,])+")
INTERPOLATION = re.compile(r"\$\{[A-Za-z_]")
PLAIN_TOKEN = re.compile(r"[\w./-]*", re.ASCII)


def quote_argument(argument: str, function: Callable[..., Any], is_multirun: bool = False) -> str:
    """Convert a command-line argument to a Hydra override.

    Paths and strings are quoted, since Hydra's grammar would split or reject them, or parse them
    as numbers. An existing path is always literal.

    Args:
        argument: The text `key=value`.
        function: The command, whose annotations give the type of the value.
        is_multirun: Whether a comma in a path or string separates the values of a sweep.
    """
    if is_url(argument):
        raise HomeactError(
            f"{redact_url(argument)} is not key=value. For a stream, pass source=URL."
        )
    prefixed_key, equals, value = argument.partition("=")
    if not equals and not argument.startswith("~"):
        raise HomeactError(f"{argument} is not key=value. Quote a path that contains spaces.")
    key = get_override_key(argument)
    if argument.startswith("~") or key in GROUPS:
        return argument
    if key.startswith("areas."):
        prefixed_key = f"++{key}"
    parameter = inspect.signature(function).parameters.get(key)
    annotation = str(parameter.annotation) if parameter else ""
    if "Sequence" in annotation and value.startswith("["):
        if set(value) & set("'\"{") or (is_multirun and re.search(r"\]\s*,\s*\[", value)):
            return argument
        elements = (quote_override(element.strip()) for element in value[1:-1].split(","))
        return f"{prefixed_key}=[{','.join(elements)}]"
    if "Mapping" in annotation and value.startswith("{"):
        return argument
    is_string = key in NESTED_STRING_KEYS or key.startswith("areas.")
    if not (is_string or "Path" in annotation or "str" in annotation or _is_bare_text(value)):
        return argument
    # `out` is the directory of the whole sweep.
    if not is_multirun or key == "out" or _is_existing_path(value):
        return f"{prefixed_key}={_quote_value(value)}"
    if SWEEP_FUNCTION.fullmatch(value):
        return f"{prefixed_key}={value}"
    elements = (_quote_value(element.strip()) for element in SWEEP_ELEMENT.findall(value) or [""])
    return f"{prefixed_key}={','.join(elements)}"


def get_override_key(override: str) -> str:
    """Return the key of `override`, without a + or ~ prefix."""
    return override.partition("=")[0].lstrip("+~")


def _quote_value(value: str) -> str:
    if value == "null":
        return value
    if _is_existing_path(value) or (is_url(value) and "${oc.env:" not in value):
        return quote_override(value)
    if re.fullmatch(QUOTED_STRING, value):
        return value
    return quote_override(value, interpolate=bool(INTERPOLATION.search(value)))


def _is_bare_text(value: str) -> bool:
    """Return whether `value`, of a key with no declared type, is a path or non-ASCII text."""
    if PLAIN_TOKEN.fullmatch(value):
        return False
    is_container = value.startswith(("[", "{")) or SWEEP_FUNCTION.fullmatch(value)
    return _is_existing_path(value) or not (value.isascii() or is_container)


def _is_existing_path(value: str) -> bool:
    # os.path reports False where Path raises, as for text that exceeds the file name limit.
    return os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111
