"""The on-disk recording cache, keyed by file content, settings and model weights."""

from dataclasses import replace
from pathlib import Path

from homeact.errors import HomeactError
from homeact.io.recording_npz import load_recording, save_recording
from homeact.perception.engines.model_cache import get_model_fingerprint
from homeact.perception.settings import PerceptionSettings
from homeact.resume.keys import compute_digest
from homeact.structures.recording import Recording

CACHE_VERSION = 2
"""Increment this to invalidate the cache with any change to perception that alters a Recording."""

ADAPTIVE_VERSION = 4
"""The same for a change that affects only adaptive sampling."""

TRACKS_PART, THUMBNAILS_PART = "tracks", "thumbnails"


class RecordingCache:
    """Stores each recording in parts: `tracks`, and one for each optional stream.

    `tracks` holds the people, the objects and their features. Each part is written atomically, so
    a killed run leaves no corrupt entry, and concurrent runs need no lock.

    Args:
        directory: The cache root.
        settings: The perception settings.
        model_directory: The output of `copy_models`, or None for the user's model cache.

    Attributes:
        parts: The subdirectory name of each part that `settings` requires.
    """

    def __init__(
        self, directory: Path, settings: PerceptionSettings, model_directory: Path | None
    ) -> None:
        self.directory = Path(directory).expanduser()
        tracks_key = [
            CACHE_VERSION,
            settings.name,
            settings.frame_rate_hz,
            settings.object_rate_hz,
            settings.max_people,
            settings.device,
            settings.precision,
            get_model_fingerprint(settings.detector, model_directory),
            get_model_fingerprint("pose", model_directory),
        ]
        if settings.is_adaptive:
            tracks_key.append(f"adaptive{ADAPTIVE_VERSION}")
        optional_key = [*tracks_key, settings.encoder_hz]
        if settings.encoder_regions != "all":
            optional_key.append(settings.encoder_regions)
        keys = {TRACKS_PART: tracks_key}
        for name in settings.encoders:
            fingerprint = get_model_fingerprint(name, model_directory)
            keys[name] = [*optional_key, fingerprint]
        if settings.thumbnail_size:
            keys[THUMBNAILS_PART] = [*optional_key, settings.thumbnail_size]
        self.parts = {part: f"{part}-{compute_digest(key)}" for part, key in keys.items()}

    def load_parts(self, checksum: str) -> dict[str, Recording]:
        """Return the readable parts of the file with SHA-256 `checksum`, by part name."""
        recordings = {}
        for part in self.parts:
            try:
                recordings[part] = load_recording(self._get_part_path(checksum, part))
            except HomeactError:
                if part == TRACKS_PART:  # The other parts refer to its track IDs.
                    break
        return recordings

    def save_part(self, checksum: str, part: str, recording: Recording) -> None:
        """Store `recording` as the named `part` of the file with SHA-256 `checksum`."""
        save_recording(self._get_part_path(checksum, part), recording)

    def get_checkpoint_path(self, checksum: str, parts: list[str]) -> Path:
        """Return the checkpoint path for extracting `parts` of the file with SHA-256 `checksum`."""
        name = "+".join([checksum[:32], *(self.parts[part] for part in parts)])
        return self.directory / "unfinished" / name

    def _get_part_path(self, checksum: str, part: str) -> Path:
        return self.directory / self.parts[part] / f"{checksum[:32]}.npz"


def select_cache_part(recording: Recording, part: str) -> Recording:
    """Return a Recording with only the optional stream `part` of `recording`."""
    if part == THUMBNAILS_PART:
        return Recording(recording.seconds, thumbnails=recording.thumbnails)
    appearance = {name: stream for name, stream in recording.appearance.items() if name == part}
    return Recording(recording.seconds, appearance=appearance)


def merge_cache_parts(parts: dict[str, Recording]) -> Recording:
    """Return one Recording with the streams of all `parts`, which must include `tracks`."""
    appearance = {
        name: stream for part in parts.values() for name, stream in part.appearance.items()
    }
    thumbnails = parts[THUMBNAILS_PART].thumbnails if THUMBNAILS_PART in parts else None
    return replace(parts[TRACKS_PART], appearance=appearance, thumbnails=thumbnails)
