import numpy as np
import pandas as pd
from PIL import Image

from homeact.visualization.timeline import (
    GRAY,
    LEFT_MARGIN,
    RIGHT_MARGIN,
    ROW_HEIGHT,
    TOP_MARGIN,
    WIDTH,
    write_timeline,
)


def render_timeline(rows, duration_seconds, directory):
    table = pd.DataFrame(rows, columns=["path", "person", "start", "end", "action"])
    write_timeline(directory / "timeline.png", table, duration_seconds)
    return np.array(Image.open(directory / "timeline.png"))


def test_bar_position_matches_segment_times(tmp_path):
    image = render_timeline([("чтение\n" * 40, 0, 25, 50, "unknown")], 100, tmp_path)
    bar = np.flatnonzero((image[TOP_MARGIN + 3] == GRAY).all(axis=1))
    np.testing.assert_allclose(
        (bar[[0, -1]] - LEFT_MARGIN) / (WIDTH - LEFT_MARGIN - RIGHT_MARGIN), [0.25, 0.5], atol=0.01
    )


def test_many_tracks_share_rows_and_all_are_drawn(tmp_path):
    tracks = [("hall.mp4", index, 10 * index, 10 * index + 15, "unknown") for index in range(300)]
    image = render_timeline(tracks, 3005, tmp_path)
    assert len(image) < TOP_MARGIN + 6 * ROW_HEIGHT
    assert (image[TOP_MARGIN + ROW_HEIGHT + 3, WIDTH - RIGHT_MARGIN - 3] == GRAY).all()


def test_concurrent_segments_get_separate_rows(tmp_path):
    image = render_timeline([("a", 0, 0, 100, "sit"), ("a", 0, 40, 60, "eat")], 100, tmp_path)
    first_row, second_row = image[[TOP_MARGIN + 3, TOP_MARGIN + ROW_HEIGHT + 3]]
    inside, outside = LEFT_MARGIN + 450, LEFT_MARGIN + 100
    assert (first_row[inside] == first_row[outside]).all()
    assert len({tuple(first_row[inside]), tuple(second_row[inside]), (255, 255, 255)}) == 3
