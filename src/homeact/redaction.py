"""Removes credentials from URLs. A URL's user info, path and query may each hold a password."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

REDACTED = "***"

# `pathlib` collapses the two slashes after a scheme into one.
_PREFIX = r"(?:[a-z][a-z0-9+]{1,15}://|(?:rtsps?|rtmps?|https?|s?ftp|srt|tcp|udp):/)"
_URL = re.compile(rf"({_PREFIX})(.*)", re.IGNORECASE | re.DOTALL)
_USER_INFO_WITH_SPACES = r"[^\s/@:\[]{1,128}:(?!\d+\b)(?:(?!\s\S*://).){0,128}@"
_URL_IN_TEXT = re.compile(
    rf"(?<![a-z0-9])(?!file:){_PREFIX}(?:{_USER_INFO_WITH_SPACES})?\S+", re.IGNORECASE
)
_HOST_AND_PORT = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?", re.IGNORECASE)
_QUALIFIED_HOST = re.compile(r"localhost\b|\[|[\w-]+\.\w")
_PLAIN_LINK = re.compile(r"(?:https?|s3|gs)://[\w.-]+(?::\d+)?(?:/[^@?=&;:]*)?", re.IGNORECASE)


def is_url(value: object) -> bool:
    """Return whether `value` is a string or path that starts with a URL scheme."""
    return isinstance(value, str | PurePath) and _URL.match(str(value)) is not None


def redact_url(url: str) -> str:
    """Reduce `url` to its scheme, host and port. Any other string is returned unchanged.

    The host becomes `***` where it cannot be distinguished from part of an unescaped password.
    """
    if not (match := _URL.match(url)):
        return url
    scheme, remainder = match[1].partition(":")[0], match[2]
    authority = re.split(r"[/?#]", remainder, maxsplit=1)[0]
    host = authority.rpartition("@")[2]
    # In `admin:12/34@camera`, the apparent host and port are a user name and half a password.
    is_ambiguous = (
        ":" in authority and "@" in remainder[len(authority) :] and not _QUALIFIED_HOST.match(host)
    )
    return f"{scheme}://{host if _HOST_AND_PORT.fullmatch(host) and not is_ambiguous else REDACTED}"


def redact_text(text: str) -> str:
    """Apply `redact_url` to the URLs in `text`.

    Web and object-store links without user info or parameters are kept, such as a download link.
    """
    return _URL_IN_TEXT.sub(_redact_match, text) if ":/" in text else text


def redact_config(config: Any) -> Any:
    """Copy `config`, a tree of mappings and lists, with `redact_text` applied to its strings."""
    if isinstance(config, Mapping):
        return {key: redact_config(value) for key, value in config.items()}
    if isinstance(config, list | tuple):
        return [redact_config(value) for value in config]
    return redact_text(config) if isinstance(config, str) else config


def _redact_match(match: re.Match[str]) -> str:
    url = match[0].rstrip(".,:;)'\"" if "[" in match[0] else ".,:;)'\"]")
    punctuation = match[0][len(url) :]
    return match[0] if _PLAIN_LINK.fullmatch(url) else redact_url(url) + punctuation
