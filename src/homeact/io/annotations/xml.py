"""Parses untrusted XML without entity expansion or external references."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from homeact.errors import HomeactError
from homeact.io.limits import MAX_MARKUP_MB, check_file_size

MAX_DEPTH = 100


def read_xml(path: Path, root_tag: str, format_name: str) -> Element:
    """Parse an XML file, with limits on its size and depth.

    Args:
        path: The file.
        root_tag: The expected tag of the root element.
        format_name: The format's name in error messages, such as "an ELAN file".

    Returns:
        The root element.
    """
    try:
        check_file_size(path, MAX_MARKUP_MB)
        root = _parse_xml(path)
    except OSError as error:
        raise HomeactError(f"Cannot read {path}: {error.strerror}.") from error
    except DefusedXmlException as error:
        raise HomeactError(
            f"{path} declares XML entities, which are not allowed in {format_name}."
        ) from error
    except (ParseError, LookupError, ValueError) as error:
        raise HomeactError(f"{path} is not valid XML: {error}. Export it again.") from error
    if root.tag != root_tag:
        raise HomeactError(f"{path} is not {format_name}: its root element is not <{root_tag}>.")
    return root


def _parse_xml(path: Path) -> Element:
    depth = 0
    with path.open("rb") as file:
        for event, _ in (elements := iterparse(file, ("start", "end"))):
            depth += 1 if event == "start" else -1
            if depth > MAX_DEPTH:
                raise HomeactError(f"{path} is nested more than {MAX_DEPTH} levels deep.")
    return elements.root
