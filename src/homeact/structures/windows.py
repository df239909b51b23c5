"""`Windows`: a batch of fixed-size samples, each of one track and its scene over a time range."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from homeact.errors import HomeactError
from homeact.structures.skeleton import Skeleton

OBJECT_STEPS = 6
OBJECTS_PER_STEP = 16
APPEARANCE_STEPS = 3
MAX_STEPS = 1000
MAX_GAP_SECONDS = 1.0
"""A time step that is farther than this from every sample is missing."""

FIELD_BY_ARRAY_NAME = {
    "seconds": "seconds",
    "image_size": "image_size",
    "keypoints": "keypoints",
    "boxes": "boxes",
    "objects": "objects",
    "channels": "channels",
    "thumbnails": "thumbnails",
    "channel_bands": "channel_bands",
    "joint_bands": "joint_bands",
}
"""The keys are stored in a bundle's golden.npz, so they must not change with the field names."""
APPEARANCE_PREFIX = "appearance."


@dataclass(frozen=True)
class WindowSettings:
    """The parameters of window extraction.

    Attributes:
        seconds: The duration of a window.
        steps: The number of time steps to which a window is resampled.
        overlap: The fraction of a window that the next one shares.
        band_energies: Whether to compute `Windows.channel_bands` and `Windows.joint_bands`.
    """

    seconds: float
    steps: int
    overlap: float = 0.5
    band_energies: bool = False

    def __post_init__(self) -> None:
        if not (
            all(isinstance(value, int | float) for value in vars(self).values())
            and self.seconds >= 0
            and self.steps in range(2, MAX_STEPS + 1)
            and 0 <= self.overlap < 1
        ):
            values = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
            raise HomeactError(
                f"A window needs seconds >= 0, 2 to {MAX_STEPS} steps, 0 <= overlap < 1 and a "
                f"boolean band_energies, but has {values}."
            )


@dataclass(frozen=True)
class Windows:
    """A batch of n windows. A stream that the data lacks is None, and a missing value is NaN.

    Attributes:
        seconds: (n,) durations, less than `WindowSettings.seconds` for a shorter clip.
        image_size: (n, 2) width and height in pixels. NaN if the source has no images.
        skeleton: The joints of `keypoints`.
        keypoints: (n, steps, joints, 4) x, y, z, confidence.
        boxes: (n, steps, 4) left, top, right, bottom of the person.
        objects: (n, OBJECT_STEPS, OBJECTS_PER_STEP, 6) class index, score and box.
        appearance: (n, APPEARANCE_STEPS, 2, size) embeddings of the scene and of the person, by
            the name of the image encoder.
        channel_names: The name of each channel.
        channels: (n, steps, channels) values. Precomputed features have one step.
        thumbnails: (n, size, size, 3) uint8 RGB center frames.
        channel_bands: (n, channels, bands) RMS amplitudes.
        joint_bands: (n, joints, bands) RMS amplitudes over all axes.
    """

    seconds: np.ndarray
    image_size: np.ndarray
    skeleton: Skeleton | None = None
    keypoints: np.ndarray | None = None
    boxes: np.ndarray | None = None
    objects: np.ndarray | None = None
    appearance: Mapping[str, np.ndarray] = field(default_factory=dict)
    channel_names: tuple[str, ...] = ()
    channels: np.ndarray | None = None
    thumbnails: np.ndarray | None = None
    channel_bands: np.ndarray | None = None
    joint_bands: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.seconds)

    def __getitem__(self, index: slice | np.ndarray) -> "Windows":
        return self.replace_arrays({name: array[index] for name, array in self.arrays.items()})

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """Every array that is present, by its stored name."""
        arrays = {
            name: array
            for name, field_name in FIELD_BY_ARRAY_NAME.items()
            if (array := getattr(self, field_name)) is not None
        }
        return arrays | {APPEARANCE_PREFIX + name: array for name, array in self.appearance.items()}

    def replace_arrays(self, arrays: Mapping[str, np.ndarray]) -> "Windows":
        """Return a copy with `arrays`, by stored name. `appearance` is replaced as a whole."""
        changes: dict[str, Any] = {"appearance": {}}
        for name, array in arrays.items():
            if name.startswith(APPEARANCE_PREFIX):
                changes["appearance"][name.removeprefix(APPEARANCE_PREFIX)] = array
            else:
                changes[FIELD_BY_ARRAY_NAME[name]] = array
        return replace(self, **changes)


def concatenate_windows(batches: Iterable[Windows], window_count: int | None = None) -> Windows:
    """Concatenate batches. A stream that only some have is filled with missing values.

    Args:
        batches: Batches with the same skeleton and channels, if they have any.
        window_count: The total number of windows. If it is given, `batches` is consumed lazily.
    """
    if window_count is None:
        batches = list(batches)
        window_count = sum(map(len, batches))
    metadata: dict[str, Any] = {}
    arrays: dict[str, np.ndarray] = {}
    offset = 0
    for batch in batches:
        for key in ("skeleton", "channel_names"):
            if (value := getattr(batch, key)) and metadata.setdefault(key, value) != value:
                raise HomeactError(
                    "The files differ in their joints or channels. Use files with one layout."
                )
        for name, array in batch.arrays.items():
            if name not in arrays:
                arrays[name] = make_missing_array(array, window_count)
            arrays[name][offset : offset + len(batch)] = array
        offset += len(batch)
    return Windows(arrays["seconds"], arrays["image_size"], **metadata).replace_arrays(arrays)


def make_missing_array(template: np.ndarray, row_count: int) -> np.ndarray:
    """Return `row_count` rows of NaN, or 0 for integers, with the row shape of `template`."""
    fill_value = np.nan if template.dtype.kind == "f" else 0
    return np.full((row_count, *template.shape[1:]), fill_value, template.dtype)
