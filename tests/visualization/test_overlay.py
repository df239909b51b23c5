import numpy as np
import pandas as pd
import pytest

from homeact.io.spans import read_spans
from homeact.structures.recording import Recording
from homeact.visualization.overlay import draw_overlay, format_timestamp


@pytest.mark.parametrize(
    ("seconds", "expected"), [(4.26, "0:04.3"), (59.97, "1:00.0"), (3725.5, "1:02:05.5")]
)
def test_timestamp_can_be_copied_into_a_label_table(seconds, expected, tmp_path):
    assert format_timestamp(seconds) == expected
    row = {"path": "a.mp4", "start": 0, "end": expected, "label": "reading"}
    pd.DataFrame([row]).to_csv(tmp_path / "spans.csv", index=False)
    assert read_spans(tmp_path / "spans.csv")["end"].item() == pytest.approx(seconds, abs=0.05)


def test_time_is_drawn_in_the_bottom_left_corner():
    frame = np.zeros((240, 320, 3), np.uint8)
    first, second = (draw_overlay(frame, Recording(9.0), time, show_time=True) for time in (1, 2))
    rows, columns, _ = np.nonzero(first != second)
    assert rows.min() > 200 and columns.max() < 80
    assert not draw_overlay(frame, Recording(9.0), 1).any()
