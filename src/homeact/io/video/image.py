"""Reads image files as RGB arrays."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from homeact.errors import HomeactError

HEIF_SUFFIXES = (".heic", ".heif")
IMAGE_SUFFIXES = frozenset(
    (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".avif", ".tif", ".tiff", *HEIF_SUFFIXES)
)


def read_image(path: Path) -> np.ndarray:
    """Return the image at `path` as (height, width, 3) uint8 RGB.

    The EXIF orientation is applied, and transparency is composited onto white.

    Raises:
        HomeactError: The file is unreadable, corrupt or in an unsupported format.
    """
    try:
        with Image.open(path) as stored_image:
            image = ImageOps.exif_transpose(stored_image)
    except UnidentifiedImageError as error:
        if path.suffix.lower() in HEIF_SUFFIXES:
            raise HomeactError(
                f"{path} is a HEIC image, which is not supported. Export it as JPEG."
            ) from error
        raise HomeactError(f"{path} is not an image, or its header is corrupt.") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise HomeactError(f"Cannot read the image {path}: {error}") from error
    if image.mode.startswith("I"):  # `convert` would clip 16-bit grayscale.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image.convert("RGB"))
