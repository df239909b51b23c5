"""Options that describe the layout of a keypoint or sensor file."""

from collections.abc import Sequence
from dataclasses import dataclass

from homeact.errors import HomeactError
from homeact.io.table.group_columns import GroupColumns

SQUARE_IMAGE_SIZE = (1, 1)
"""The `image_size` of normalized coordinates whose true image size is unknown."""

AXIS_NAMES = ("frames", "people", "joints", "values")
OPTION_CHOICES = {
    "up": ("-y", "y", "z", "-z", "x", "-x"),
    "third_value": ("confidence", "depth"),
    "flat_order": ("interleaved", "planar"),
    "joint_order": ("name", "position"),
    "frame_files": (True, False),
    "rows": (True, False),
}


class LayoutError(HomeactError):
    """The data contradicts an inferred layout, or is ambiguous.

    Unlike other read errors, this aborts loading, since it affects every file of a dataset.

    Attributes:
        reason: The evidence.
        option: The field of `ReaderOptions` that resolves the error.
        values: The candidate values of that field.
    """

    def __init__(self, reason: str, option: str, values: Sequence[str]) -> None:
        super().__init__(reason, option, values)
        self.reason, self.option, self.values = reason, option, values

    def __str__(self) -> str:
        return self.format_message("data.{option}={value}")

    def format_message(self, template: str) -> str:
        """Return the reason and the remedy. `template` formats `{option}` and each `{value}`."""
        overrides = [template.format(option=self.option, value=value) for value in self.values]
        quoted = [f"'{text}'" if "[" in text or "{" in text else text for text in overrides]
        return f"{self.reason}. Add {' or '.join(quoted)}."


@dataclass(frozen=True)
class ReaderOptions:
    """Properties that a file does not state. None infers the value from the data.

    The field names are the `data.*` config keys. A bundle stores the values, so that `predict`
    reads new files like the training data.

    Attributes:
        hz: The sample rate of files without timestamps.
        up: The axis that points up, such as `-y`.
        image_size: (width, height) in pixels, which scales normalized coordinates.
        label: The name of the label column.
        rows: Whether each row is an independent example.
        axes: The axis order of an array, from `AXIS_NAMES`.
        third_value: Whether an unnamed value after x and y is `confidence` or `depth`.
        flat_order: Whether an unnamed flat row is `interleaved` (x0, y0, x1, y1, ...) or `planar`
            (x0, x1, ..., y0, y1, ...).
        joint_order: Whether named joints map to the skeleton by `name` or by `position`.
        frame_files: Whether numbered single-frame files form sequences.
        home: The name of the column that identifies the home.
        person: The name of the column that identifies the person.
        source: The name of the column that identifies the session or recording.
        ignore_columns: The names of columns to drop.
    """

    hz: float | None = None
    up: str | None = None
    image_size: Sequence[int] | None = None
    label: str | None = None
    rows: bool | None = None
    axes: Sequence[str] | None = None
    third_value: str | None = None
    flat_order: str | None = None
    joint_order: str | None = None
    frame_files: bool | None = None
    home: str | None = None
    person: str | None = None
    source: str | None = None
    ignore_columns: Sequence[str] | str | None = None

    @property
    def group_columns(self) -> GroupColumns:
        """The options that map table columns to groups."""
        return GroupColumns(self.home, self.person, self.source, self.ignore_columns)

    def __post_init__(self) -> None:
        if self.hz is not None and not (isinstance(self.hz, int | float) and self.hz > 0):
            raise HomeactError(f"data.hz must be a number above 0, not {self.hz}.")
        size = self.image_size
        is_pair = isinstance(size, list | tuple) and len(size) == 2
        if size is not None and not (
            is_pair and all(isinstance(length, int) and length > 0 for length in size)
        ):
            raise HomeactError(
                f"data.image_size must be [WIDTH,HEIGHT] in pixels, such as [1280,720], not {size}."
            )
        for option, choices in OPTION_CHOICES.items():
            if (value := getattr(self, option)) is not None and value not in choices:
                choice_list = ", ".join(str(choice).lower() for choice in choices)
                raise HomeactError(f"data.{option} cannot be {value}. Choose from: {choice_list}.")
        if self.axes is not None and not _is_axis_order(self.axes):
            raise HomeactError(
                f"data.axes must list joints, values and optionally frames and people, once each "
                f"and in the array's order, as in [people,frames,joints,values], not {self.axes}."
            )


def _is_axis_order(axes: object) -> bool:
    if not isinstance(axes, list | tuple) or any(axis not in AXIS_NAMES for axis in axes):
        return False
    return len(set(axes)) == len(axes) and {"joints", "values"} <= set(axes)
