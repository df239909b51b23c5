"""Writes XML with the standard library only, which is all that a bundle's environment has."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, indent, tostring

from homeact.io.atomic import write_text

INVALID_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")
DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


def write_xml(path: Path, root: Element, has_declaration: bool) -> None:
    """Write an indented UTF-8 document atomically. Characters that XML forbids become spaces.

    Args:
        path: The output file.
        root: The root element. It is indented in place.
        has_declaration: Whether the file starts with an XML declaration.
    """
    indent(root)
    text = INVALID_CHARACTERS.sub(" ", tostring(root, "unicode"))
    write_text(path, f"{DECLARATION if has_declaration else ''}{text}\n")
