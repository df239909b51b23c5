"""Every resume key: a digest of a job's inputs, its settings and the code that runs it."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from homeact.resume.source_code import describe_homeact, describe_target

DIGEST_LENGTH = 16
OUTPUT_SETTINGS = ("out", "overwrite", "cache", "log_folder")


def compute_resume_key(settings: Mapping[str, Any], *inputs: Any) -> str:
    """Return a key that changes whenever the result of a job could.

    Args:
        settings: The job's settings. Top-level OUTPUT_SETTINGS are ignored. The key covers the
            code of each `_target_` in them, homeact's source and its libraries' versions.
        *inputs: The content that the job reads, as values that `compute_digest` accepts.
    """
    settings = {key: value for key, value in settings.items() if key not in OUTPUT_SETTINGS}
    targets = sorted({value for key, value in _iterate_leaves(settings) if key == "_target_"})
    return compute_digest([settings, inputs, describe_homeact(), *map(describe_target, targets)])


def compute_digest(value: Any) -> str:
    """Return a hexadecimal digest that is equal in every process.

    The recording cache names its directories by this digest, so that of a JSON value is stable
    across releases.

    Args:
        value: Any nesting of JSON values, dataclasses, arrays and data frames. The order of a
            mapping matters. A `Path` is hashed by its name.
    """
    return hashlib.sha256(json.dumps(value, default=_encode_value).encode()).hexdigest()[
        :DIGEST_LENGTH
    ]


def find_input_paths(settings: Mapping[str, Any]) -> list[Path]:
    """Return the existing files and directories named by values at any depth of `settings`."""
    texts = [
        str(value)
        for key, value in _iterate_leaves(settings)
        if key not in (*OUTPUT_SETTINGS, "name") and isinstance(value, str | Path) and value
    ]
    # os.path reports False where Path raises, as for a prompt that exceeds the file name limit.
    return [Path(path) for path in map(os.path.expanduser, texts) if os.path.exists(path)]  # noqa: PTH110


def _iterate_leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for child_key, child in value.items():
            yield from _iterate_leaves(child, child_key)
    elif isinstance(value, list | tuple):
        for child in value:
            yield from _iterate_leaves(child, key)
    else:
        yield key, value


def _encode_value(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return value.tolist()
        digest = hashlib.sha256(value.ravel().view(np.uint8).data).hexdigest()
        return [value.dtype.str, value.shape, digest]
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(value)
    if hasattr(value, "columns"):  # a DataFrame; the runtime does not depend on pandas
        return value.to_csv()
    return str(value)
