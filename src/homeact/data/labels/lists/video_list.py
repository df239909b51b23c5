"""UCF101 and mmaction2: headerless lines of a video path and any number of class indices."""

import re
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from homeact.data.labels.lists.class_names import read_label_map, read_text
from homeact.data.labels.lists.label_list import LabelList
from homeact.io.video.reader import is_media_file

# The table reader does not serve here: a path may contain spaces, and rows differ in length.
_LINE = re.compile(r'\s*"?(?P<path>.*?\.[A-Za-z]\w*)"?(?P<indices>(?:[\s,;]+\d+)*)[\s,;]*')
_UCF101_NAME = re.compile(r"v_(?P<label>[A-Za-z]+)_g(?P<group>\d+)_c\d+")
SIGNATURE_SEARCH_BYTES = 4096


def is_video_list(path: Path) -> bool:
    """Return whether the first non-blank line of `path` is a video with optional class indices."""
    with path.open("rb") as file:
        head = file.read(SIGNATURE_SEARCH_BYTES).decode("utf-8-sig", errors="replace")
    match = _LINE.fullmatch(next(iter(head.strip().splitlines()), ""))
    return match is not None and is_media_file(Path(match["path"]))


def read_video_list(label_list: LabelList) -> pd.DataFrame:
    """Return one whole-file item per video and class in `label_list`."""
    class_names, rows = read_label_map(label_list.path.parent), []
    for line_number, line in enumerate(read_text(label_list.path).splitlines(), start=1):
        if not (match := _LINE.fullmatch(line)):
            if line.strip(" \t,;"):
                label_list.row_errors.add([line_number], "it is not a video path and class indices")
            continue
        video, source = PurePosixPath(match["path"].replace("\\", "/")), ""
        labels = [class_names.get(index, index) for index in re.findall(r"\d+", match["indices"])]
        # UCF101's indices start at 1 or 0 by distributor, and its test lists have none.
        if name := _UCF101_NAME.fullmatch(video.stem):
            labels = [video.parent.name or name["label"]]
            source = f"{labels[0]}_g{name['group']}"  # the clips of one original video
        rows += [
            (line_number, str(video), label, source) for label in labels or [video.parent.name]
        ]
    table = pd.DataFrame(rows, columns=["line", "path", "label", "source"]).set_index("line")
    return label_list.select_existing_videos(table.assign(start=np.nan, end=np.nan))
