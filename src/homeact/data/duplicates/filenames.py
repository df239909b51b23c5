"""Groups files by the name of the video or sequence that their paths mention."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from pathlib import PurePosixPath

SEPARATOR = r"[ _.-]"
SEGMENT_NAME = re.compile(
    rf"(?P<prefix>.*?){SEPARATOR}*(?<![a-z])(?:part|pt|piece|segment|seg|chunk|frame|split|slice"
    rf"|subclip|window){SEPARATOR}*(?P<index>\d+)(?:{SEPARATOR}*of{SEPARATOR}*\d+)?"
)
NUMBERED_NAMES = (
    # Kinetics, MoviePy and LosslessCut append the start and the end.
    re.compile(r"(?P<prefix>.+?)[_-](?P<index>\d{6}_\d{6}|(?:[\d.]{8,}|\d+\.\d+)[_-][\d.]{3,})"),
    re.compile(
        rf"(?P<prefix>.+?){SEPARATOR}+(?:clip|cut|scene|img|image|c|f)?{SEPARATOR}*(?P<index>\d+)"
    ),
)
SEPARATE_CLIP_SUFFIX = re.compile(
    rf"(?<![a-z])(?:take|trial|rep|repetition|attempt|run|session|video){SEPARATOR}*\d+$"
    r"|(?:19|20)\d\d(?:-?\d\d){2}[ _t-]\d\d(?:[_.-]?\d\d){2}\d*$"  # a date and time
)
ROBOFLOW_SUFFIX = re.compile(r"_(?:jpe?g|png)\.rf\.[0-9a-f]+$")
GENERIC_WORDS = frozenset({
    "clip", "video", "vid", "movie", "mov", "img", "image", "photo", "pic", "dsc", "take", "trial",
    "sample", "rec", "recording", "file", "data", "output", "out", "frame", "frames",
})  # fmt: skip


def find_name_pairs(
    paths: Sequence[str], labels: Collection[str]
) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """Return the index pairs that `paths` declare to be of one source, and those they suggest.

    `video3_part0` declares its source. `s043_01` and `video3/0001` only suggest one, because
    the prefix may as well be a camera or a date. A prefix that consists of `labels` and
    GENERIC_WORDS, as in `take_1` or `reading_2`, names no source.
    """
    label_words = {word for label in labels for word in _split_words(label)}
    ignored_words = GENERIC_WORDS | label_words | {"train", "test", "val"}
    declared, suggested = defaultdict(list), defaultdict(list)
    for index, text in enumerate(paths):
        path = PurePosixPath(text.casefold())
        stem = ROBOFLOW_SUFFIX.sub("", path.stem)
        segment = SEGMENT_NAME.fullmatch(stem)
        match = segment or next(filter(None, (p.fullmatch(stem) for p in NUMBERED_NAMES)), None)
        if (match is None and not stem.isdecimal()) or SEPARATE_CLIP_SUFFIX.search(stem):
            continue
        prefix, number = (match["prefix"], match["index"]) if match else ("", stem)
        words = set(_split_words(prefix)) - ignored_words
        member = (index, str(path.parent), (number, path.suffix))
        if segment and words:
            declared[prefix].append(member)
        elif words and (re.search(r"\d", prefix) or not number.isdecimal()):
            suggested[prefix].append(member)
        elif (segment or not prefix) and set(_split_words(path.parent.name)) - ignored_words:
            suggested[f"{path.parent}/"].append(member)
    return (
        [pair for members in declared.values() for pair in _link_members(members)],
        [pair for members in suggested.values() for pair in _link_members(members)],
    )


def _link_members(members: list[tuple[int, str, tuple[str, str]]]) -> Iterator[tuple[int, int]]:
    """Link (index, directory, number) entries that share a prefix.

    A number that occurs twice shows that each directory has its own numbering, and so its own
    source of that name.
    """
    is_global = len({number for _, _, number in members}) == len(members)
    groups = defaultdict(list)
    for index, directory, _ in members:
        groups["" if is_global else directory].append(index)
    for indices in groups.values():
        yield from pairwise(indices)


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", text.casefold())
