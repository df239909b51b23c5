"""The version check that every stored format shares."""

from pathlib import Path

from homeact.errors import HomeactError


def check_version(path: Path, format_name: str, version: object, max_version: int) -> None:
    """Raise a `HomeactError` if a file's format version is missing or newer than this release.

    Args:
        path: The file or directory, for the message.
        format_name: What it should be, such as "bundle".
        version: The stored value, or None if there is none.
        max_version: The newest version that this release reads.
    """
    if not isinstance(version, int):
        raise HomeactError(f"{path} is not a homeact {format_name}: it has no format version.")
    if version > max_version:
        raise HomeactError(
            f"{path} is a {format_name} of format {version}, but this release reads up to "
            f"format {max_version}. Upgrade homeact."
        )
