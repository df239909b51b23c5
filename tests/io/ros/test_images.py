from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from homeact import HomeactError
from homeact.io.ros.images import decode_color, decode_depth


def make_raw_message(pixels, encoding, padding=0):
    rows = np.pad(pixels.view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, padding)))
    height, width = pixels.shape[:2]
    layout = {"step": rows.shape[1], "is_bigendian": pixels.dtype.byteorder == ">"}
    return SimpleNamespace(
        height=height, width=width, encoding=encoding, data=rows.ravel(), **layout
    )


def make_compressed_message(pixels, image_format, header=b""):
    return SimpleNamespace(
        format=image_format, data=header + cv2.imencode(".png", pixels)[1].tobytes()
    )


def make_uniform_image(*pixel):
    return np.full((4, 4, len(pixel)), pixel, np.uint8)


@pytest.mark.parametrize(
    "message",
    [
        make_raw_message(make_uniform_image(200, 100, 50), "rgb8", padding=3),
        make_raw_message(make_uniform_image(50, 100, 200), "bgr8"),
        make_raw_message(make_uniform_image(50, 100, 200, 255), "bgra8"),
        make_raw_message(
            np.tile(np.array([[200, 100], [100, 50]], np.uint8), (2, 2)), "bayer_rggb8"
        ),
        make_raw_message(
            np.tile(np.array([[100, 200], [50, 100]], np.uint8), (2, 2)), "bayer_grbg8"
        ),
        make_compressed_message(make_uniform_image(50, 100, 200), "rgb8; png compressed bgr8"),
        make_compressed_message(make_uniform_image(50, 100, 200), "png"),
    ],
)
def test_decode_color_returns_rgb_for_each_encoding(message):
    assert np.array_equal(decode_color(message), make_uniform_image(200, 100, 50))


@pytest.mark.parametrize(
    "message",
    [
        make_raw_message(np.array([[2500, 0]], "<u2"), "16UC1"),
        make_raw_message(np.array([[2500, 0]], ">u2"), "16UC1", padding=2),
        make_raw_message(np.array([[2.5, np.inf]], "<f4"), "32FC1"),
        make_compressed_message(
            np.array([[2500, 0]], "u2"), "16UC1; compressedDepth png", bytes(12)
        ),
        make_compressed_message(
            np.array([[3031, 0]], "u2"),
            "32FC1; compressedDepth",
            np.array([0, 10100, -1009], "<f4").tobytes(),
        ),
    ],
)
def test_decode_depth_returns_meters(message):
    assert decode_depth(message)[0] == pytest.approx([2.5, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    "message",
    [
        make_raw_message(make_uniform_image(1, 2, 3), "nv24"),
        make_raw_message(make_uniform_image(1), "rgb8"),
        SimpleNamespace(format="h264", data=b"\0\0\1"),
        SimpleNamespace(format="jpeg", data=b""),
    ],
)
def test_invalid_image_raises(message):
    with pytest.raises(HomeactError):
        decode_color(message)
