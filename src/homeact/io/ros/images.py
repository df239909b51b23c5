"""Decoders for `Image` and `CompressedImage` messages from rosbags or rclpy."""

from typing import Any

import cv2
import numpy as np

from homeact.errors import HomeactError

# Encoding: (channel dtype, channel count, OpenCV conversion to RGB). OpenCV names a Bayer pattern
# by its second row, and ROS by its first.
COLOR_ENCODINGS = {
    "rgb8": ("u1", 3, None),
    "bgr8": ("u1", 3, cv2.COLOR_BGR2RGB),
    "8UC3": ("u1", 3, cv2.COLOR_BGR2RGB),
    "rgba8": ("u1", 4, cv2.COLOR_RGBA2RGB),
    "bgra8": ("u1", 4, cv2.COLOR_BGRA2RGB),
    "8UC4": ("u1", 4, cv2.COLOR_BGRA2RGB),
    "mono8": ("u1", 1, cv2.COLOR_GRAY2RGB),
    "8UC1": ("u1", 1, cv2.COLOR_GRAY2RGB),
    "yuv422": ("u1", 2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": ("u1", 2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": ("u1", 2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": ("u1", 2, cv2.COLOR_YUV2RGB_YUY2),
    "bayer_rggb8": ("u1", 1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr8": ("u1", 1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg8": ("u1", 1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg8": ("u1", 1, cv2.COLOR_BayerGB2RGB),
}
DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
DEPTH_HEADER_BYTES = 12


def get_encoding(message: Any) -> str:
    """Return the pixel encoding of `message`; for a `CompressedImage`, that of its source."""
    is_raw = hasattr(message, "encoding")
    return str(message.encoding if is_raw else message.format.partition(";")[0].strip())


def is_depth(message: Any) -> bool:
    """Return whether the image `message` has a depth encoding."""
    return get_encoding(message) in DEPTH_ENCODINGS


def decode_color(message: Any) -> np.ndarray:
    """Decode the image `message` to a (height, width, 3) uint8 RGB array."""
    encoding = get_encoding(message)
    if hasattr(message, "encoding"):
        if encoding not in COLOR_ENCODINGS:
            raise HomeactError(
                f"the image encoding {encoding} is not one of {', '.join(COLOR_ENCODINGS)}"
            )
        type_code, channel_count, conversion = COLOR_ENCODINGS[encoding]
        pixels = _unpack_pixels(message, type_code, channel_count)
    elif encoding.startswith("bayer") and encoding in COLOR_ENCODINGS:
        pixels = _decompress_pixels(message, cv2.IMREAD_GRAYSCALE)
        conversion = COLOR_ENCODINGS[encoding][2]
    else:
        pixels = _decompress_pixels(message, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        conversion = cv2.COLOR_BGR2RGB
    return np.ascontiguousarray(pixels) if conversion is None else cv2.cvtColor(pixels, conversion)


def decode_depth(message: Any) -> np.ndarray:
    """Decode a depth image.

    Args:
        message: A raw or compressed image with one of the DEPTH_ENCODINGS.

    Returns:
        (height, width) depth along the optical axis in meters; NaN for invalid readings.
    """
    if not is_depth(message):
        raise HomeactError(f"the depth encoding {get_encoding(message)} is not 16UC1 or 32FC1")
    type_code = DEPTH_ENCODINGS[get_encoding(message)]
    if hasattr(message, "encoding"):
        values = _unpack_pixels(message, type_code, 1)[..., 0].astype(np.float32)
    else:
        header_bytes = DEPTH_HEADER_BYTES if "compressedDepth" in message.format else 0
        values = _decompress_pixels(message, cv2.IMREAD_ANYDEPTH, header_bytes).astype(np.float32)
        if type_code == "f4" and header_bytes:
            # compressedDepth stores floats as quantized inverse depth.
            scale, shift = np.frombuffer(message.data, "<f4", count=2, offset=4)
            values = scale / (np.where(values > 0, values, np.nan) - shift)
    meters = values / 1000 if type_code == "u2" else values
    return np.where(np.isfinite(meters) & (meters > 0), meters, np.nan)


def _unpack_pixels(message: Any, type_code: str, channel_count: int) -> np.ndarray:
    data = np.frombuffer(message.data, np.uint8)
    dtype = np.dtype((">" if message.is_bigendian else "<") + type_code)
    row_bytes = message.width * channel_count * dtype.itemsize
    if len(data) == 0 or len(data) != message.height * message.step or message.step < row_bytes:
        raise HomeactError(
            f"{len(data)} bytes of image data do not match width={message.width}, "
            f"height={message.height} and step={message.step}"
        )
    rows = data.reshape(message.height, message.step)[:, :row_bytes]
    return rows.view(dtype).reshape(message.height, message.width, channel_count)


def _decompress_pixels(message: Any, flags: int, header_bytes: int = 0) -> np.ndarray:
    data = np.frombuffer(message.data, np.uint8)[header_bytes:]
    pixels = cv2.imdecode(data, flags) if len(data) else None
    if pixels is None:
        raise HomeactError(f"an image of format '{message.format}' is not a valid JPEG or PNG")
    return pixels
