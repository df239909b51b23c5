"""Normalization of joint names: `leftWrist`, `WRIST_LEFT` and `pose_l_wrist` are `left_wrist`."""

import re
from collections.abc import Sequence
from functools import cache

from homeact.io.table.columns import normalize_column_name
from homeact.structures.skeleton import BUILT_IN_DIRECTORY, Skeleton, load_skeleton

BODY_PART_ALIASES = {"footindex": "toe"}
SIDE_ALIASES = {"left": "left", "l": "left", "right": "right", "r": "right"}


@cache
def load_built_in_skeletons() -> tuple[Skeleton, ...]:
    """Load every skeleton in the package, sorted by name."""
    return tuple(load_skeleton(path.stem) for path in sorted(BUILT_IN_DIRECTORY.glob("*.yaml")))


@cache
def normalize_joint_names(names: Sequence[str]) -> tuple[str, ...]:
    """Convert joint names to the spelling of the built-in skeletons.

    Args:
        names: All joint names of a file. They are the cache key, so pass a tuple.

    Returns:
        The names in the same order. Unknown names are only converted to snake case, and so are
        all names if two of them would map to one joint.
    """
    aliases = _build_aliases()
    snake_case_names = tuple(normalize_column_name(name) for name in names)
    # Tokens that every name has, as in `pose_nose_position`, do not identify a joint.
    token_lists = [name.split("_") for name in snake_case_names]
    shared_tokens = set.intersection(*map(set, token_lists or [[]])) - SIDE_ALIASES.keys()
    normalized_names = tuple(
        name
        if "rear" in tokens  # not r + ear
        else aliases.get("".join(tokens))
        or aliases.get("".join(token for token in tokens if token not in shared_tokens), name)
        for name, tokens in zip(snake_case_names, token_lists, strict=True)
    )
    return normalized_names if len(set(normalized_names)) == len(names) else snake_case_names


@cache
def _build_aliases() -> dict[str, str]:
    """Map every spelling without separators to its built-in joint name."""
    joints = {joint for skeleton in load_built_in_skeletons() for joint in skeleton.joints}
    aliases = {joint.replace("_", ""): joint for joint in joints}
    matches = (re.fullmatch("left_(.+)", joint) for joint in joints)
    body_parts = {match[1].replace("_", ""): match[1] for match in matches if match}
    for spelling, body_part in (body_parts | BODY_PART_ALIASES).items():
        for token, side in SIDE_ALIASES.items():
            aliases[token + spelling] = aliases[spelling + token] = f"{side}_{body_part}"
    return aliases
