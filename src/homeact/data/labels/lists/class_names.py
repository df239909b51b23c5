"""Readers of the files that name the class indices of a label list."""

import re
from pathlib import Path

from homeact.errors import HomeactError


def read_text(path: Path) -> str:
    """Return the content of the UTF-8 file `path`. Raise HomeactError if it is unreadable."""
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise HomeactError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise HomeactError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def read_charades_classes(directory: Path) -> dict[str, str]:
    """Map codes such as `c000` to their names, from `Charades*_classes.txt` in `directory`."""
    text = "\n".join(map(read_text, sorted(directory.glob("Charades*_classes.txt"))))
    return dict(re.findall(r"^(c\d+)[ \t]+(.*\S)", text, re.MULTILINE))


def read_ava_classes(directory: Path) -> dict[str, str]:
    """Map action IDs to their names, from the protobuf text `*action_list*` in `directory`."""
    names = {}
    for file in sorted(directory.glob("*action_list*")):
        for block in read_text(file).split("}"):
            name, index = re.search(r'name:\s*"(.+)"', block), re.search(r"id:\s*(\d+)", block)
            if name and index:
                names[index[1]] = name[1]
    return names


def read_label_map(directory: Path) -> dict[str, str]:
    """Map line indices from 0 to names, if `directory` has exactly one `label_map*.txt`."""
    files = list(directory.glob("label_map*.txt"))
    lines = read_text(files[0]).strip().splitlines() if len(files) == 1 else []
    return {str(index): line.strip() for index, line in enumerate(lines)}
