"""Reads the action tiers of an ELAN annotation file."""

import os
from itertools import chain
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from homeact.errors import HomeactError, format_suggestion
from homeact.io.annotations.elan_writer import ACTION_TIER_TYPE
from homeact.io.annotations.xml import read_xml
from homeact.io.table.row_errors import RowErrors

ACTION_TIERS = ("action", "actions", "activity", "activities")

Intervals = dict[str, tuple[float, float]]
"""Start and end in milliseconds, by annotation ID."""


def read_elan(path: Path, row_errors: RowErrors, tier: str | None = None) -> pd.DataFrame:
    """Read the annotations of one tier, or of all action tiers of a draft.

    Args:
        path: The .eaf file.
        row_errors: Collects the annotations that have no time alignment.
        tier: The tier's ID. The default is every tier of ACTION_TIER_TYPE, else the only nonempty
            tier, else the one in ACTION_TIERS.

    Returns:
        The columns `path, start, end, label`, in seconds of the first linked video, indexed by the
        one-based position in the selected tiers.
    """
    root = read_xml(path, "ANNOTATION_DOCUMENT", "an ELAN file")
    tiers = {
        element.get("TIER_ID", ""): element for element in root.iterfind("TIER") if len(element)
    }
    draft_tiers = root.findall(f"TIER[@LINGUISTIC_TYPE_REF='{ACTION_TIER_TYPE}']")
    if not tiers:
        return pd.DataFrame(columns=["path", "start", "end", "label"])
    if draft_tiers and not tier:
        selected_tiers = draft_tiers
    elif (name := tier or _infer_tier(list(tiers))) in tiers:
        selected_tiers = [tiers[str(name)]]
    else:
        suggestion = format_suggestion(name or "", tiers)
        raise HomeactError(
            f"{path}: set data.tier to the tier that holds the actions. {suggestion}"
        )
    try:
        intervals = _read_intervals(root, list(tiers.values()))
        video, origin_ms = _read_video_link(root, path)
    except (KeyError, ValueError) as error:
        raise HomeactError(f"{path} is corrupt: a time is missing or invalid ({error}).") from error
    rows = []
    for annotation in chain(*(element.iterfind("ANNOTATION/*") for element in selected_tiers)):
        start, end = intervals.get(annotation.get("ANNOTATION_ID", ""), (np.nan, np.nan))
        label = annotation.findtext("ANNOTATION_VALUE", "")
        rows.append((video, (origin_ms + start) / 1000, (origin_ms + end) / 1000, label))
    spans = pd.DataFrame(rows, range(1, len(rows) + 1), ["path", "start", "end", "label"])
    row_errors.add(
        spans.index[spans[["start", "end"]].isna().any(axis=1)], "it has no time alignment"
    )
    return spans


def _infer_tier(names: list[str]) -> str | None:
    candidates = [name for name in names if name.lower() in ACTION_TIERS] or names
    return candidates[0] if len(candidates) == 1 else None


def _read_video_link(root: Element, path: Path) -> tuple[str, float]:
    """Return the video's path, and the offset in it of ELAN's time zero, in milliseconds.

    The absolute link is used if only it resolves, as when the file at `path` was moved.
    """
    for media in root.iterfind("HEADER/MEDIA_DESCRIPTOR"):
        if not media.get("MIME_TYPE", "").startswith("audio"):
            urls = [media.get("RELATIVE_MEDIA_URL") or media.attrib["MEDIA_URL"]]
            urls.append(media.get("MEDIA_URL", ""))
            names = [unquote(urlsplit(url, allow_fragments=False).path) for url in urls]
            # os.path reports False where Path raises, as for a name that is too long.
            existing = (name for name in names if os.path.isfile(path.parent / name))  # noqa: PTH113
            return next(existing, names[0]), float(media.get("TIME_ORIGIN", 0))
    return path.stem, 0.0


def _read_intervals(root: Element, tiers: list[Element]) -> Intervals:
    slots = {
        slot.attrib["TIME_SLOT_ID"]: float(slot.get("TIME_VALUE", "nan"))
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT")
    }
    intervals: Intervals = {}
    for tier in tiers:
        intervals |= _read_aligned_intervals(tier, slots)
    # A tier may precede its parent, so iterate to a fixed point.
    for _ in tiers:
        previous_count = len(intervals)
        for tier in tiers:
            intervals |= _read_reference_intervals(tier, intervals)
        if len(intervals) == previous_count:
            break
    return intervals


def _read_aligned_intervals(tier: Element, slots: dict[str, float]) -> Intervals:
    """Read time-aligned annotations. Unaligned `slots` are interpolated in place, as in ELAN."""
    annotations = tier.findall("ANNOTATION/ALIGNABLE_ANNOTATION")
    slot_pairs = [
        (element.attrib["TIME_SLOT_REF1"], element.attrib["TIME_SLOT_REF2"])
        for element in annotations
    ]
    order = list(dict.fromkeys(slot for pair in slot_pairs for slot in pair))
    values = pd.Series([slots[slot] for slot in order], dtype=float)
    slots.update(zip(order, values.interpolate(limit_area="inside"), strict=True))
    return {
        element.attrib["ANNOTATION_ID"]: (slots[start], slots[end])
        for element, (start, end) in zip(annotations, slot_pairs, strict=True)
    }


def _read_reference_intervals(tier: Element, intervals: Intervals) -> Intervals:
    """Divide each parent's interval equally among the annotations that refer to it."""
    children: dict[str, list[str]] = {}
    for element in tier.iterfind("ANNOTATION/REF_ANNOTATION"):
        children.setdefault(element.attrib["ANNOTATION_REF"], []).append(
            element.attrib["ANNOTATION_ID"]
        )
    child_intervals: Intervals = {}
    for parent in children.keys() & intervals.keys():
        edges = np.linspace(*intervals[parent], len(children[parent]) + 1)
        child_intervals |= {
            name: (edges[i], edges[i + 1]) for i, name in enumerate(children[parent])
        }
    return child_intervals
