"""Writes spans as an ELAN annotation file (EAF 3.0)."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import pandas as pd

from homeact.io.annotations.xml_writer import write_xml
from homeact.structures.intervals import assign_lanes

ACTION_TIER_TYPE = "homeact actions"
"""The linguistic type of the tiers that hold actions, which `read_elan` reads together."""
DOCUMENT_ATTRIBUTES = {
    "AUTHOR": "homeact",
    "FORMAT": "3.0",
    "VERSION": "3.0",
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
MIME_TYPES = {".mp4": "video/mp4", ".mov": "video/quicktime", ".mpg": "video/mpeg"}
LANGUAGE_ID = "und"


def write_elan(
    path: Path, spans: pd.DataFrame, classes: Sequence[str], video: Path, link_directory: Path
) -> None:
    """Write the spans of one video.

    Annotations of an ELAN tier cannot overlap, so concurrent spans go to further tiers of the same
    type, and one more tier is left empty for additions.

    Args:
        path: The .eaf file.
        spans: The columns start, end and label, with times in seconds.
        classes: The controlled vocabulary of the tiers.
        video: The linked video.
        link_directory: The directory that the file will be opened from, for its relative link.
    """
    root = Element(
        "ANNOTATION_DOCUMENT", DOCUMENT_ATTRIBUTES, DATE=datetime.now(UTC).isoformat("T", "seconds")
    )
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    relative_path = Path(os.path.relpath(video.resolve(), link_directory.resolve())).as_posix()
    SubElement(
        header,
        "MEDIA_DESCRIPTOR",
        MEDIA_URL="file:///" + _escape_url(video.resolve().as_posix().lstrip("/")),
        MIME_TYPE=MIME_TYPES.get(video.suffix.lower(), "video/*"),
        RELATIVE_MEDIA_URL=_escape_url(relative_path),
    )
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(spans))
    milliseconds = np.rint(1000 * spans[["start", "end"]].to_numpy(float)).astype(int)
    time_order = SubElement(root, "TIME_ORDER")
    for number, time in enumerate(np.sort(milliseconds, axis=None), start=1):
        SubElement(time_order, "TIME_SLOT", TIME_SLOT_ID=f"ts{number}", TIME_VALUE=str(time))
    slot_numbers = 1 + milliseconds.argsort(axis=None, kind="stable").argsort().reshape(-1, 2)
    lanes = assign_lanes(milliseconds)
    for lane in range(lanes.max(initial=0) + 2):
        tier_id = f"actions {lane + 1}" if lane else "actions"
        tier = SubElement(root, "TIER", LINGUISTIC_TYPE_REF=ACTION_TIER_TYPE, TIER_ID=tier_id)
        for row in sorted(np.flatnonzero(lanes == lane), key=lambda row: milliseconds[row, 0]):
            annotation = SubElement(
                SubElement(tier, "ANNOTATION"),
                "ALIGNABLE_ANNOTATION",
                ANNOTATION_ID=f"a{row + 1}",
                TIME_SLOT_REF1=f"ts{slot_numbers[row, 0]}",
                TIME_SLOT_REF2=f"ts{slot_numbers[row, 1]}",
            )
            SubElement(annotation, "ANNOTATION_VALUE").text = spans["label"].iloc[row]
    _add_tier_type(root, classes)
    write_xml(path, root, has_declaration=True)


def _add_tier_type(root: Element, classes: Sequence[str]) -> None:
    SubElement(
        root,
        "LINGUISTIC_TYPE",
        CONTROLLED_VOCABULARY_REF=ACTION_TIER_TYPE,
        GRAPHIC_REFERENCES="false",
        LINGUISTIC_TYPE_ID=ACTION_TIER_TYPE,
        TIME_ALIGNABLE="true",
    )
    SubElement(root, "LANGUAGE", LANG_ID=LANGUAGE_ID, LANG_LABEL="undetermined (und)")
    vocabulary = SubElement(root, "CONTROLLED_VOCABULARY", CV_ID=ACTION_TIER_TYPE)
    SubElement(vocabulary, "DESCRIPTION", LANG_REF=LANGUAGE_ID)
    for index, name in enumerate(classes):
        entry = SubElement(vocabulary, "CV_ENTRY_ML", CVE_ID=f"cveid{index}")
        SubElement(entry, "CVE_VALUE", LANG_REF=LANGUAGE_ID).text = name


def _escape_url(path: str) -> str:
    """ELAN stores spaces and accents unescaped, so only ambiguous characters are escaped."""
    return path.replace("%", "%25").replace("?", "%3F")
