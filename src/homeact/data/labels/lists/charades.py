"""Charades: one row per video, whose `actions` cell is `c092 11.90 21.20;c147 0.00 12.60`."""

import pandas as pd

from homeact.data.labels.lists.class_names import read_charades_classes
from homeact.data.labels.lists.label_list import LabelList
from homeact.io.table.parsing import parse_numbers


def read_charades(label_list: LabelList) -> pd.DataFrame:
    """Return one span per action in `label_list`, with the subject as `person`."""
    table = label_list.select_existing_videos(label_list.read_columns(path="id", label="actions"))
    table = table.assign(label=table["label"].str.split(";")).explode("label")
    table = table[table["label"].str.strip() != ""]
    fields = table["label"].str.extract(r"^\s*(\S+)\s+(\S+)\s+(\S+)\s*$")
    fields = fields.set_axis(["label", "start", "end"], axis=1)
    label_list.row_errors.add_cells(
        table["label"][fields["label"].isna()], "is not CLASS START END"
    )
    class_names = read_charades_classes(label_list.path.parent)
    spans = table.assign(
        label=[class_names.get(code, code) for code in fields["label"]],
        start=parse_numbers(fields["start"], label_list.row_errors),
        end=parse_numbers(fields["end"], label_list.row_errors),
    )
    # The published lists contain such spans, and their videos' other actions are valid.
    is_reversed = spans["end"] <= spans["start"]
    return label_list.skip_rows(spans, is_reversed, "actions that do not end after their start")
