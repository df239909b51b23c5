"""Local features, boundary thumbnails and capture metadata of a video or image, cached on disk."""

from collections import deque
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import cv2
import numpy as np
from PIL import ExifTags, Image

from homeact.console import track_progress
from homeact.cpu import get_cpu_count
from homeact.errors import HomeactError
from homeact.io.atomic import write_atomically
from homeact.io.checksum import compute_sha256
from homeact.io.video.decoder import VideoDecoder
from homeact.io.video.image import read_image
from homeact.io.video.reader import is_image_file

CACHE_VERSION = 1
KEYFRAME_PIXEL_COUNT = 320 * 240
THUMBNAIL_SIDE = 32
MAX_FEATURES_PER_KEYFRAME = 300
ORB_DESCRIPTOR_BYTES = 32
HISTOGRAM_BINS = 8


@dataclass(frozen=True)
class Keyframes:
    """Summary of up to three frames of a file: the first, an intermediate one and the last.

    Attributes:
        size: (2,) width and height of the resized keyframes, in pixels.
        points: (features, 2) ORB keypoints, in pixels of the resized keyframes.
        descriptors: (features, 32) uint8 ORB descriptors.
        keyframe_indices: (features,) the keyframe of each feature.
        boundary_thumbnails: (4, 32, 32) uint8 gray levels of the first two and last two frames.
        color_histogram: (512,) the fraction of the pixels in each RGB bin.
        creation_timestamp: POSIX seconds, or NaN if the file has none.
        start_timestamp: Seconds on the time base of the container.
        device: The resolution, make, model and encoder.
    """

    size: np.ndarray
    points: np.ndarray
    descriptors: np.ndarray
    keyframe_indices: np.ndarray
    boundary_thumbnails: np.ndarray
    color_histogram: np.ndarray
    creation_timestamp: float
    start_timestamp: float
    device: str


def load_keyframes(paths: Mapping[str, Path], cache_directory: Path) -> dict[str, Keyframes]:
    """Return the keyframes of each readable file.

    Args:
        paths: Videos and images by name. The result has the same keys.
        cache_directory: Entries that are missing or corrupt there are computed and stored.
    """
    directory = Path(cache_directory).expanduser() / f"keyframes{CACHE_VERSION}"
    keyframes: dict[str, Keyframes] = {}

    def get_entry_path(name: str) -> Path:
        return directory / f"{compute_sha256(paths[name])[:32]}.npz"

    def create_entry(name: str) -> None:
        with suppress(HomeactError):  # Extraction reports unreadable files.
            keyframes[name] = _extract_keyframes(paths[name])
        if name in keyframes:
            with write_atomically(get_entry_path(name)) as temporary_path:
                _save_keyframes(temporary_path, keyframes[name])

    for name in paths:
        with suppress(OSError, ValueError, EOFError, KeyError, BadZipFile, HomeactError):
            keyframes[name] = _read_keyframes(get_entry_path(name))
    if missing := [name for name in paths if name not in keyframes]:
        with ThreadPoolExecutor(get_cpu_count()) as pool:
            list(track_progress(pool.map(create_entry, missing), "Reading keyframes", len(missing)))
    return {name: keyframes[name] for name in paths if name in keyframes}


def _save_keyframes(path: Path, keyframes: Keyframes) -> None:
    np.savez(
        path,
        size=keyframes.size,
        points=keyframes.points,
        descriptors=keyframes.descriptors,
        keyframe_indices=keyframes.keyframe_indices,
        boundary_thumbnails=keyframes.boundary_thumbnails,
        color_histogram=keyframes.color_histogram,
        creation_timestamp=keyframes.creation_timestamp,
        start_timestamp=keyframes.start_timestamp,
        device=keyframes.device,
    )


def _read_keyframes(path: Path) -> Keyframes:
    with path.open("rb") as file, np.load(file) as archive:
        return Keyframes(
            size=archive["size"],
            points=archive["points"],
            descriptors=archive["descriptors"],
            keyframe_indices=archive["keyframe_indices"],
            boundary_thumbnails=archive["boundary_thumbnails"],
            color_histogram=archive["color_histogram"],
            creation_timestamp=archive["creation_timestamp"].item(),
            start_timestamp=archive["start_timestamp"].item(),
            device=archive["device"].item(),
        )


def _extract_keyframes(path: Path) -> Keyframes:
    if is_image_file(path):
        frames = [read_image(path)]
        boundary_frames, tags, start_timestamp = frames * 4, _read_exif_tags(path), 0.0
    else:
        with VideoDecoder(path) as decoder:
            head = [
                decoder.convert_to_rgb(frame) for _, frame in islice(decoder.decode_frames(), 2)
            ]
            tags, start_timestamp = decoder.metadata, decoder.start_timestamp
        intermediate, tail = _decode_tail(path)
        frames = [head[0], *intermediate, tail[-1]]
        boundary_frames = [head[0], head[-1], tail[0], tail[-1]]
    height, width = frames[0].shape[:2]
    scale = np.sqrt(KEYFRAME_PIXEL_COUNT / (width * height))
    size = np.maximum(np.round([width * scale, height * scale]), 2 * THUMBNAIL_SIDE).astype(int)
    points, descriptors = zip(*(_detect_features(rgb, size) for rgb in frames), strict=True)
    device_tags = [tags.get(key, "") for key in ("make", "model", "encoder")]
    return Keyframes(
        size,
        np.vstack(points),
        np.vstack(descriptors),
        np.arange(len(frames), dtype=np.uint8).repeat([len(array) for array in points]),
        np.array([_resize_gray(rgb, (THUMBNAIL_SIDE, THUMBNAIL_SIDE)) for rgb in boundary_frames]),
        np.mean([_compute_color_histogram(rgb) for rgb in frames], axis=0),
        _parse_timestamp(tags.get("creation_time", "")),
        start_timestamp,
        " ".join([f"{width}x{height}", *device_tags]),
    )


def _decode_tail(path: Path) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return at most one frame from the second half of the video, and its last two frames."""
    intermediate: list[np.ndarray] = []
    last_frames: deque = deque(maxlen=2)
    with VideoDecoder(path) as decoder:
        decoder.seek(float("inf"))
        for timestamp, frame in decoder.decode_frames():
            if not intermediate and timestamp >= decoder.header_duration_seconds / 2:
                intermediate.append(decoder.convert_to_rgb(frame))
            last_frames.append(frame)
        return intermediate, [decoder.convert_to_rgb(frame) for frame in last_frames]


def _detect_features(rgb: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    detector = cv2.ORB_create(
        4 * MAX_FEATURES_PER_KEYFRAME, nlevels=4, edgeThreshold=16, patchSize=21, fastThreshold=8
    )
    gray = _resize_gray(rgb, tuple(size))
    keypoints = sorted(detector.detect(gray), key=lambda keypoint: -keypoint.response)
    # Round-robin selection over grid cells prevents a person or a logo from dominating.
    cell_counts: dict[tuple[int, int], int] = {}
    ranks = []
    for keypoint in keypoints:
        cell = (keypoint.pt[0] // 40, keypoint.pt[1] // 40)
        cell_counts[cell] = cell_counts.get(cell, 0) + 1
        ranks.append(cell_counts[cell])
        keypoint.angle = 0  # Cameras are upright, and orientation estimates only add noise.
    selected_indices = np.argsort(ranks, kind="stable")[:MAX_FEATURES_PER_KEYFRAME]
    keypoints, descriptors = detector.compute(gray, [keypoints[i] for i in selected_indices])
    if descriptors is None:
        return np.empty((0, 2), np.float32), np.empty((0, ORB_DESCRIPTOR_BYTES), np.uint8)
    return np.array([keypoint.pt for keypoint in keypoints], np.float32), descriptors


def _compute_color_histogram(rgb: np.ndarray) -> np.ndarray:
    pixels = cv2.resize(rgb, (128, 128), interpolation=cv2.INTER_NEAREST)
    counts = cv2.calcHist([pixels], [0, 1, 2], None, [HISTOGRAM_BINS] * 3, [0, 256] * 3).ravel()
    return counts / counts.sum()


def _resize_gray(rgb: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)


def _read_exif_tags(path: Path) -> dict[str, str]:
    """Return the EXIF tags under the keys that a video container uses."""
    with Image.open(path) as image:
        exif = image.getexif()
        capture_time = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal, "")
    return {
        "creation_time": str(capture_time).replace(":", "-", 2),
        "make": str(exif.get(ExifTags.Base.Make, "")),
        "model": str(exif.get(ExifTags.Base.Model, "")),
    }


def _parse_timestamp(text: str) -> float:
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        return float("nan")
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
