"""Runs the scene and crop searches over a set of files, and caches their result."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from homeact.data.duplicates.components import find_representatives
from homeact.data.duplicates.crops import find_crop_pairs
from homeact.data.duplicates.feature_matching import find_candidates
from homeact.data.duplicates.keyframes import Keyframes
from homeact.data.duplicates.scenes import find_scene_pairs
from homeact.io.atomic import write_json

CACHE_VERSION = 1
"""Increment this with any change to the searches that alters their result."""


@dataclass(frozen=True)
class ViewMatches:
    """The result of the scene and crop searches.

    Attributes:
        scene_pairs: File index pairs whose connected components are the scenes.
        crop_pairs: File index pairs in which one file is a cropped duplicate of the other.
    """

    scene_pairs: list[tuple[int, int]]
    crop_pairs: list[tuple[int, int]]


def load_view_matches(
    files: Sequence[Keyframes], signatures: Sequence[np.ndarray], cache_directory: Path
) -> ViewMatches:
    """Return the files that show the same scene, and those that are crops of each other.

    Args:
        files: The keyframes of each file.
        signatures: (frames, 16, 16) gray levels of each file.
        cache_directory: The result is stored there under a hash of all of the input.
    """
    if len(files) < 2:
        return ViewMatches([], [])
    digest = hashlib.sha256()
    for file, frames in zip(files, signatures, strict=True):
        for array in (file.size, file.points, file.descriptors, file.color_histogram, frames):
            digest.update(hashlib.sha256(array.tobytes()).digest())
    directory = Path(cache_directory).expanduser() / f"view_matches{CACHE_VERSION}"
    entry_path = directory / f"{digest.hexdigest()[:32]}.json"
    with suppress(OSError, ValueError, KeyError):
        entry = json.loads(entry_path.read_text())
        return ViewMatches(entry["scene_pairs"], entry["crop_pairs"])

    candidates = find_candidates(files)
    scene_pairs = find_scene_pairs(files, signatures, candidates)
    scenes = find_representatives(scene_pairs, len(files))
    candidates = [pair for pair in candidates if scenes[pair[0]] == scenes[pair[1]]]
    matches = ViewMatches(scene_pairs, list(find_crop_pairs(files, signatures, candidates)))
    entry = {"scene_pairs": matches.scene_pairs, "crop_pairs": matches.crop_pairs}
    write_json(entry_path, entry, private=True)
    return matches
