"""The node's ROS parameters. The strings passed to `declare_parameter` are the public names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from homeact.errors import HomeactError
from homeact.mapping.geometry.camera_pose import CameraPoseSettings

DEFAULT_UPDATE_SECONDS = 30.0


@dataclass(frozen=True)
class NodeParameters:
    """The parsed parameters.

    Attributes:
        bundle_directory: The model bundle, or None if `actions` is set.
        actions: Action names to detect without training, or `paper`.
        output_directory: The directory of the area map.
        map_path: The map server YAML file; None uses the stored grid.
        map_frame: The map's frame id; None uses the stored one.
        area_overrides: New values per field of `AreaSettings`; None retains the stored value.
        pose_settings: How the camera pose is obtained. The store determines its `map_frame`.
        update_seconds: The period of area map updates.
        is_compressed: Whether color and depth images arrive as `CompressedImage`.
    """

    bundle_directory: Path | None
    actions: Sequence[str] | str | None
    output_directory: Path
    map_path: Path | None
    map_frame: str | None
    area_overrides: dict[str, float | None]
    pose_settings: CameraPoseSettings
    update_seconds: float
    is_compressed: bool


def read_parameters(declare_parameter: Callable[[str], Any]) -> NodeParameters:
    """Declare and validate all parameters.

    Args:
        declare_parameter: Declares a parameter by name, and returns its value or None if unset.
            A launch file passes every value as a string, and "" for an unset one.
    """

    def read_value(name: str, default: Any = None) -> Any:
        value = declare_parameter(name)
        return default if value is None or value == "" else value

    def read_literal(name: str, default: Any = None) -> Any:
        value = read_value(name, default)
        try:
            return yaml.safe_load(value) if isinstance(value, str) else value
        except yaml.YAMLError as error:
            raise HomeactError(f"{name}={value} is not a number or a list of numbers.") from error

    def read_path(name: str) -> Path | None:
        value = read_value(name)
        return None if value is None else Path(str(value)).expanduser()

    bundle_directory, output_directory = read_path("bundle"), read_path("out")
    actions = read_value("actions") or None
    if (bundle_directory is None) == (actions is None) or output_directory is None:
        raise HomeactError("The parameter out, and either bundle or actions, are required.")
    update_seconds = read_literal("update_seconds", DEFAULT_UPDATE_SECONDS)
    if not (isinstance(update_seconds, int | float) and update_seconds > 0):
        raise HomeactError(f"update_seconds={update_seconds} must be a number greater than 0.")
    defaults = CameraPoseSettings()
    return NodeParameters(
        bundle_directory=bundle_directory,
        actions=actions,
        output_directory=output_directory,
        map_path=read_path("map"),
        map_frame=read_value("map_frame"),
        area_overrides={
            "half_life_days": read_literal("half_life_days"),
            "min_seconds": read_literal("min_seconds"),
            "min_share": read_literal("min_share"),
            "robot_radius": read_literal("robot_radius"),
        },
        pose_settings=CameraPoseSettings(
            pose=read_literal("pose"),
            mount=read_literal("mount"),
            robot_frame=read_value("robot_frame"),
            axes=read_value("axes", defaults.axes),
            max_gap_seconds=read_literal("max_gap_seconds", defaults.max_gap_seconds),
        ),
        update_seconds=update_seconds,
        is_compressed=bool(read_literal("compressed")),
    )
