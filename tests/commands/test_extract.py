from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import homeact
from homeact.cli.dispatch import dispatch_command
from homeact.errors import HomeactError
from homeact.io.video.reader import read_frame_at, read_frame_times
from homeact.visualization.overlay import PERSON_COLORS
from tests.perception.fakes import FakeModels, make_frame, make_walking_frames, write_clip

ROOT = Path('Zoë\'s clips, [new] "2"')


@pytest.fixture(autouse=True)
def _create_media(monkeypatch):
    FakeModels(monkeypatch)
    (ROOT / "walk").mkdir(parents=True)
    write_clip(ROOT / "walk/a.mp4", make_walking_frames(25))
    Image.fromarray(make_frame(20, 100)).save(ROOT / "walk/b.png")
    (ROOT / "broken.mp4").write_text("no")
    (ROOT / "Thumbs.db").touch()


def test_table_has_one_row_per_file():
    dispatch_command("extract", [f"data.root={ROOT}", "out=out"])
    table = pd.read_csv("out/extraction.csv")
    assert list(table) == ["path", "status", "seconds", "frames", "frames_with_pose", "people"]
    assert table["status"][0].startswith("failed: ")
    assert table.to_numpy().tolist()[1:] == [
        ["walk/a.mp4", "ok", pytest.approx(1, abs=0.041), 10, 10, 1],
        ["walk/b.png", "ok", 0, 1, 1, 2],
    ]
    with pytest.raises(HomeactError, match="overwrite"):
        homeact.extract(ROOT, out="out")


def test_data_accepts_table_or_single_file():
    (ROOT / "clips.csv").write_text("path,label\nwalk/a.mp4,walk\n")
    assert list(homeact.extract(ROOT / "clips.csv")["path"]) == ["walk/a.mp4"]
    assert list(homeact.extract(ROOT / "walk/b.png")["path"]) == ["b.png"]


def test_shards_cover_every_file_once():
    tables = [homeact.extract(ROOT, out="out", shard=shard, shards=2) for shard in (0, 1)]
    assert sorted(pd.concat(tables)["path"]) == ["broken.mp4", "walk/a.mp4", "walk/b.png"]
    with pytest.raises(HomeactError, match="shard"):
        homeact.extract(ROOT, shard=2, shards=2)


def test_overlays_show_people_and_are_excluded_from_input():
    homeact.extract(ROOT, out=ROOT / "out", overlay=True)
    video = ROOT / "out/overlays/walk/a.mp4.overlay.mp4"
    with av.open(str(video)) as container:
        assert container.streams.video[0].codec_context.name == "h264"
    np.testing.assert_allclose(read_frame_times(video), read_frame_times(ROOT / "walk/a.mp4"))
    image = read_frame_at(ROOT / "out/overlays/walk/b.png.overlay.png", 0)
    assert [tuple(image[60, left]) for left in (20, 100)] == list(PERSON_COLORS[:2])
    assert len(homeact.extract(ROOT)) == 3


@pytest.mark.parametrize(
    ("data", "message"),
    [("nowhere", "nowhere"), ("bare", "no videos"), (ROOT / "broken.mp4", "No file could be read")],
)
def test_no_readable_media_raises(data, message):
    Path("bare").mkdir()
    with pytest.raises(HomeactError, match=message):
        homeact.extract(data)
