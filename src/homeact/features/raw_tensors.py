"""Windows as finite tensors with masks: a network's batch, and the inputs of an ONNX export."""

import math
from collections.abc import Mapping

import numpy as np

from homeact.features.arrays import Array, get_namespace
from homeact.features.missing_values import fill_nan
from homeact.structures.skeleton import Skeleton
from homeact.structures.windows import APPEARANCE_PREFIX, FIELD_BY_ARRAY_NAME, Windows

MASK_SUFFIX = "_mask"


def encode_windows(windows: Windows) -> dict[str, Array]:
    """Split each array of `windows` into finite values and a mask.

    Args:
        windows: Batch of `n` windows.

    Returns:
        For each name in `windows.arrays`, `NAME` (float32, 0 where a value is missing) and
        `NAME_mask` (bool, of the same shape, True where it is present). `thumbnails` stays uint8
        and has no mask.
    """
    names = [
        name + suffix
        for name in windows.arrays
        for suffix in ([""] if name == "thumbnails" else ["", MASK_SUFFIX])
    ]
    return {name: encode_tensor(windows, name) for name in names}


def encode_tensor(windows: Windows, name: str) -> Array:
    """Return the entry `name` of `encode_windows(windows)`."""
    array = windows.arrays[name.removesuffix(MASK_SUFFIX)]
    if name == "thumbnails":
        return array
    xp = get_namespace(array)
    if name.endswith(MASK_SUFFIX):
        return ~xp.isnan(array)
    return fill_nan(xp.astype(array, xp.float32, copy=False))


def decode_windows(tensors: Mapping[str, Array], skeleton: Skeleton | None) -> Windows:
    """Invert `encode_windows`, for NumPy arrays or torch tensors.

    Args:
        tensors: Values and masks. Other keys are ignored, and values without a mask are complete.
        skeleton: The joints of `tensors["keypoints"]`.

    Returns:
        Windows whose arrays have the library and device of `tensors`, with NaN where missing.
    """
    arrays = {name: values for name, values in tensors.items() if _is_array_name(name)}
    for name, values in arrays.items():
        if (mask := tensors.get(name + MASK_SUFFIX)) is not None:
            arrays[name] = get_namespace(values).where(mask, values, math.nan)
    return Windows(np.empty(0), np.empty((0, 2)), skeleton).replace_arrays(arrays)


def is_raw_tensor_name(name: str) -> bool:
    """Return whether `encode_windows` can produce the key `name`."""
    return _is_array_name(name.removesuffix(MASK_SUFFIX))


def _is_array_name(name: str) -> bool:
    is_appearance = name.startswith(APPEARANCE_PREFIX) and not name.endswith(MASK_SUFFIX)
    return name in FIELD_BY_ARRAY_NAME or (is_appearance and "/" not in name)
