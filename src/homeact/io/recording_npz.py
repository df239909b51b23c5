"""The recording format: a NumPy .npz archive of a JSON header and `STREAM/ARRAY` members."""

import json
import zlib
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from homeact.errors import HomeactError
from homeact.io.atomic import write_atomically
from homeact.io.format_version import check_version
from homeact.structures.recording import (
    Appearance,
    Channels,
    Objects,
    People,
    Recording,
    Thumbnails,
)
from homeact.structures.skeleton import Skeleton

FORMAT_VERSION = 1
APPEARANCE_PREFIX = "appearance."
NPY_PREFIX_BYTES = 10
PARSE_ERRORS = (BadZipFile, EOFError, KeyError, TypeError, ValueError, RuntimeError, zlib.error)

StoredStreams = dict[str, dict[str, np.ndarray]]


def save_recording(path: Path, recording: Recording) -> None:
    """Write `recording` atomically to the .npz file `path`."""
    arrays: dict[str, Any] = {
        f"{stream_name}/{array_name}": array
        for stream_name, stream in _serialize_streams(recording).items()
        for array_name, array in stream.items()
    }
    header = {
        "format": FORMAT_VERSION,
        "seconds": float(recording.seconds),
        "image_size": recording.image_size and [int(size) for size in recording.image_size],
        "warning": recording.warning,
        "skeleton": recording.people and recording.people.skeleton.to_dict(),
        "channel_names": recording.channels and recording.channels.names,
        "arrays": list(arrays),
    }
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, header=json.dumps(header).encode(), **arrays)


def load_recording(path: Path) -> Recording:
    """Read the .npz file `path`. Raise a `HomeactError` if it is unreadable or corrupt."""
    try:
        with ZipFile(path) as archive:
            header = dict(json.loads(_read_array(archive, "header").item()))
            check_version(path, "recording", header.get("format"), FORMAT_VERSION)
            streams: StoredStreams = {}
            # The header lists the arrays, because a corrupt ZIP can lose members without an error.
            for key in header.get("arrays", _list_array_keys(archive)):
                stream_name, _, array_name = key.rpartition("/")
                streams.setdefault(stream_name, {})[array_name] = _read_array(archive, key)
        return _parse_recording(header, streams)
    except OSError as error:
        raise HomeactError(f"Cannot read {path}: {error.strerror or error}.") from error
    except PARSE_ERRORS as error:
        raise HomeactError(f"{path} is corrupt, or is not a homeact recording.") from error


def _serialize_streams(recording: Recording) -> StoredStreams:
    streams: StoredStreams = {}
    if people := recording.people:
        streams["people"] = {
            "sampled": people.sampled,
            "times": people.times,
            "person": people.person,
            "boxes": people.boxes,
            "keypoints": people.keypoints,
            "confidence": people.confidence,
        }
    if objects := recording.objects:
        streams["objects"] = {
            "sampled": objects.sampled,
            "times": objects.times,
            "classes": objects.classes,
            "scores": objects.scores,
            "boxes": objects.boxes,
        }
    if channels := recording.channels:
        streams["channels"] = {"times": channels.times, "values": channels.values}
    if thumbnails := recording.thumbnails:
        streams["thumbnails"] = {"times": thumbnails.times, "pixels": thumbnails.pixels}
    for encoder_name, appearance in recording.appearance.items():
        streams[APPEARANCE_PREFIX + encoder_name] = {
            "times": appearance.times,
            "person": appearance.person,
            "vectors": appearance.vectors,
        }
    return streams


def _parse_recording(header: dict[str, Any], streams: StoredStreams) -> Recording:
    people = objects = channels = thumbnails = None
    if arrays := streams.pop("people", None):
        people = People(
            skeleton=Skeleton.from_dict(header["skeleton"]),
            sampled=arrays["sampled"],
            times=arrays["times"],
            person=arrays["person"],
            boxes=arrays["boxes"],
            keypoints=arrays["keypoints"],
            confidence=arrays["confidence"],
        )
    if arrays := streams.pop("objects", None):
        objects = Objects(
            sampled=arrays["sampled"],
            times=arrays["times"],
            classes=arrays["classes"],
            scores=arrays["scores"],
            boxes=arrays["boxes"],
        )
    if arrays := streams.pop("channels", None):
        names = tuple(header["channel_names"])
        channels = Channels(names=names, times=arrays["times"], values=arrays["values"])
    if arrays := streams.pop("thumbnails", None):
        thumbnails = Thumbnails(times=arrays["times"], pixels=arrays["pixels"])
    appearance = {
        name.removeprefix(APPEARANCE_PREFIX): Appearance(
            times=stream["times"], person=stream["person"], vectors=stream["vectors"]
        )
        for name, stream in sorted(streams.items())
    }
    return Recording(
        seconds=header["seconds"],
        image_size=header["image_size"] and tuple(header["image_size"]),
        people=people,
        objects=objects,
        appearance=appearance,
        channels=channels,
        thumbnails=thumbnails,
        warning=header["warning"],
    )


def _list_array_keys(archive: ZipFile) -> set[str]:
    return {name.removesuffix(".npy") for name in archive.namelist()} - {"header"}


def _read_array(archive: ZipFile, key: str) -> np.ndarray:
    """Like `np.load`, but caches the parsing of .npy headers, which dominates for small arrays."""
    content = archive.read(f"{key}.npy")
    data_offset = content.index(b"\n", NPY_PREFIX_BYTES) + 1
    shape, is_fortran, dtype = _parse_npy_header(content[:data_offset])
    values = np.frombuffer(content, dtype, offset=data_offset)
    return values.reshape(shape, order="F" if is_fortran else "C").copy()


@lru_cache(4096)
def _parse_npy_header(npy_header: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    file = BytesIO(npy_header)
    np.lib.format.read_magic(file)
    return np.lib.format.read_array_header_1_0(file)
