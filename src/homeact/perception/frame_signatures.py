"""16×16 grayscale frame signatures for duplicate detection, too coarse to identify a person."""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from homeact.console import track_progress
from homeact.cpu import get_cpu_count
from homeact.errors import HomeactError
from homeact.io.atomic import write_atomically
from homeact.io.checksum import compute_sha256
from homeact.io.video.reader import TimedFrame, read_frames

FORMAT_VERSION = 1
SIGNATURE_SIDE = 16


def load_frame_signatures(
    paths: Mapping[str, Path], rate_hz: float, cache_directory: Path
) -> dict[str, np.ndarray]:
    """Load the signatures of videos and images, decoding those that are not cached.

    Args:
        paths: The files by name.
        rate_hz: The frame sampling rate.
        cache_directory: The root of the recording cache.

    Returns:
        A (frames, 16, 16) uint8 array for the name of each readable file.
    """

    def load_cached(path: Path) -> np.ndarray:
        return np.load(_get_cache_path(cache_directory, compute_sha256(path), rate_hz))

    def decode_file(name: str) -> None:
        path = paths[name]
        with suppress(HomeactError):  # Extraction reports unreadable files.
            frames, checksum = read_frames(path, rate_hz), compute_sha256(path)
            for _ in cache_frame_signatures(frames, checksum, rate_hz, cache_directory):
                pass
            signatures[name] = load_cached(path)

    signatures: dict[str, np.ndarray] = {}
    for name, path in paths.items():
        with suppress(OSError, ValueError, EOFError, HomeactError):
            signatures[name] = load_cached(path)
    if missing_names := [name for name in paths if name not in signatures]:
        with ThreadPoolExecutor(get_cpu_count()) as pool:
            results = pool.map(decode_file, missing_names)
            list(track_progress(results, "Computing frame signatures", len(missing_names)))
    return {name: signatures[name] for name in paths if name in signatures}


def cache_frame_signatures(
    frames: Iterable[TimedFrame], checksum: str, rate_hz: float, cache_directory: Path
) -> Iterator[TimedFrame]:
    """Yield frames unchanged, and cache their signatures after the last one.

    Args:
        frames: All sampled frames of one file.
        checksum: The file's SHA-256.
        rate_hz: The rate at which `frames` were sampled.
        cache_directory: The root of the recording cache.
    """
    signatures = []
    for timestamp, rgb in frames:
        # Two resizes are several times faster than area averaging at full resolution.
        image = cv2.resize(rgb, (8 * SIGNATURE_SIDE,) * 2, interpolation=cv2.INTER_LINEAR)
        image = cv2.resize(image, (SIGNATURE_SIDE,) * 2, interpolation=cv2.INTER_AREA)
        signatures.append(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
        yield timestamp, rgb
    with write_atomically(_get_cache_path(cache_directory, checksum, rate_hz)) as temporary_path:
        np.save(temporary_path, np.array(signatures))


def _get_cache_path(cache_directory: Path, checksum: str, rate_hz: float) -> Path:
    subdirectory = f"glances{FORMAT_VERSION}-{rate_hz:g}hz"  # Existing caches use this name.
    return Path(cache_directory).expanduser() / subdirectory / f"{checksum[:32]}.npy"
