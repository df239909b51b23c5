"""Thumbnails as model inputs, each a sequence of length 1."""

import numpy as np

from homeact.features.arrays import Array, flatten_from
from homeact.structures.windows import Windows

DOWNSCALED_SIZE = 32
SIFT_SIZE = 128
SIFT_GRID_SIZE = 14


def flatten_pixels(windows: Windows) -> Array:
    """Return the RGB thumbnails of `windows` as `(n, 1, size * size * 3)`, from 0 to 255."""
    assert windows.thumbnails is not None
    return flatten_from(windows.thumbnails, axis=1)[:, None]


def compute_binary_pixels(windows: Windows) -> np.ndarray:
    """Threshold each grayscale thumbnail of `windows` at its mean, as `(n, 1, 32 * 32)`."""
    gray = _downscale_and_convert(windows, "COLOR_RGB2GRAY")
    return gray > gray.mean(axis=2, keepdims=True)


def compute_lab_pixels(windows: Windows) -> np.ndarray:
    """Convert the thumbnails of `windows` to 8-bit CIELAB, as `(n, 1, 32 * 32 * 3)`."""
    return _downscale_and_convert(windows, "COLOR_RGB2LAB")


def compute_sift_descriptors(windows: Windows) -> np.ndarray:
    """Compute dense upright RootSIFT descriptors, each covering about a fifth of the image width.

    Args:
        windows: Batch with thumbnails.

    Returns:
        Array `(n, 1, SIFT_GRID_SIZE ** 2 * SIFT_SIZE)`.
    """
    import cv2

    assert windows.thumbnails is not None
    size = windows.thumbnails.shape[1]
    coordinates = np.linspace(0, size, SIFT_GRID_SIZE + 2)[1:-1]
    grid = [cv2.KeyPoint(x, y, size / 32, 0) for y in coordinates for x in coordinates]
    sift = cv2.SIFT.create()
    descriptors = np.stack([sift.compute(rgb[..., ::-1], grid)[1] for rgb in windows.thumbnails])
    root_sift = np.sqrt(descriptors / descriptors.sum(axis=2, keepdims=True).clip(min=1))
    return root_sift.reshape(len(windows), 1, -1)


def _downscale_and_convert(windows: Windows, conversion_name: str) -> np.ndarray:
    import cv2

    assert windows.thumbnails is not None
    size = DOWNSCALED_SIZE, DOWNSCALED_SIZE
    images = (cv2.resize(rgb, size, interpolation=cv2.INTER_AREA) for rgb in windows.thumbnails)
    converted = np.stack([cv2.cvtColor(rgb, getattr(cv2, conversion_name)) for rgb in images])
    return converted.reshape(len(windows), 1, -1)
