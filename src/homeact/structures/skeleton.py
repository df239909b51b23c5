"""Skeleton definitions: named joints and the bones that connect them."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from homeact.errors import HomeactError, format_suggestion

BUILT_IN_DIRECTORY = Path(__file__).with_name("skeletons")
OPPOSITE_SIDES = {"left": "right", "right": "left"}


@dataclass(frozen=True)
class Skeleton:
    """The layout of a pose's keypoints.

    Attributes:
        name: The stem of the YAML file that defines it.
        joints: The joint names, in keypoint order. Features look up `nose` or `head`, and `left_`
            or `right_` followed by `shoulder`, `elbow`, `wrist`, `hip`, `knee` or `ankle`. Any
            other joint is treated as a generic point.
        bones: Pairs of indices into `joints`.
    """

    name: str
    joints: tuple[str, ...]
    bones: tuple[tuple[int, int], ...] = ()

    def find_joints(self, *names: str) -> list[int]:
        """Return the indices of the joints `names`, skipping those that the skeleton lacks."""
        return [self.joints.index(name) for name in names if name in self.joints]

    def select_joints(self, indices: list[int]) -> "Skeleton":
        """Return the skeleton of the joints at `indices` and the bones between them."""
        new_indices = {old: new for new, old in enumerate(indices)}
        bones = tuple(
            (new_indices[start], new_indices[end])
            for start, end in self.bones
            if start in new_indices and end in new_indices
        )
        return Skeleton(self.name, tuple(self.joints[index] for index in indices), bones)

    @property
    def flip_indices(self) -> list[int]:
        """For each joint, the index of its left-right counterpart, or its own if it has none."""
        flipped_names = (
            "_".join(OPPOSITE_SIDES.get(part, part) for part in joint.split("_"))
            for joint in self.joints
        )
        return [(self.find_joints(name) or [index])[0] for index, name in enumerate(flipped_names)]

    def to_dict(self) -> dict[str, Any]:
        """Serialize to JSON values. The keys are part of the recording and bundle formats."""
        bones = [list(bone) for bone in self.bones]
        return {"name": self.name, "joints": list(self.joints), "bones": bones}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Skeleton":
        """Deserialize `stored`, a result of `to_dict`."""
        bones = tuple((start, end) for start, end in stored["bones"])
        return cls(stored["name"], tuple(stored["joints"]), bones)


def load_skeleton(name: str | Path) -> Skeleton:
    """Load a skeleton definition.

    Args:
        name: The name of a built-in skeleton, or the path of a YAML file with a list of `joints`
            and optional `chains` of connected joints.
    """
    built_in_paths = {path.stem: path for path in BUILT_IN_DIRECTORY.glob("*.yaml")}
    if name in built_in_paths:
        return _read_built_in_skeleton(built_in_paths[str(name)])
    if not Path(name).is_file():
        suggestion = format_suggestion(str(name), built_in_paths)
        raise HomeactError(f"There is no skeleton {name}. {suggestion}")
    return _read_skeleton(Path(name))


def _read_skeleton(path: Path) -> Skeleton:
    try:
        content = yaml.load(path.read_bytes(), yaml.BaseLoader)
        joints = tuple(content["joints"])
        pairs = [pair for chain in content.get("chains", []) for pair in pairwise(chain)]
        unlisted_joints = {joint for pair in pairs for joint in pair} - set(joints)
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise HomeactError(
            f"{path} is not a skeleton definition. It needs a list of `joints`; "
            "a list of `chains` is optional."
        ) from error
    if unlisted_joints:
        raise HomeactError(
            f"{path}: `chains` uses unlisted joints {sorted(unlisted_joints)}. "
            "Add them to `joints`."
        )
    if duplicates := {joint for joint in joints if joints.count(joint) > 1}:
        raise HomeactError(f"{path}: `joints` lists {sorted(duplicates)} more than once.")
    bones = tuple((joints.index(start), joints.index(end)) for start, end in pairs)
    return Skeleton(path.stem, joints, bones)


_read_built_in_skeleton = cache(_read_skeleton)
