import codecs
import os
import shutil
import stat
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import homeact
from homeact.data.loaders.clips import load_clips
from homeact.errors import HomeactError
from homeact.io.video.reader import read_duration
from homeact.io.video.writer import write_video
from homeact.structures.recording import Appearance, People, Recording
from homeact.structures.skeleton import load_skeleton

record_module = import_module("homeact.commands.record")


class BrightnessPerceiver:
    """A fake that detects one person in each bright frame."""

    def __init__(self, settings):
        pass

    def step(self, rgb, seconds):
        points = np.full((1, 33, 3), seconds if rgb.mean() > 100 else np.nan)
        people = People.single(load_skeleton("mediapipe33"), np.array([seconds]), points)
        appearance = Appearance(np.array([seconds]), np.array([-1]), np.ones((1, 4), np.float16))
        return Recording(0.0, (16, 16), people, appearance={"yolo": appearance})


@pytest.fixture
def _fake_perceiver(monkeypatch):
    monkeypatch.setattr(record_module, "Perceiver", BrightnessPerceiver)


def generate_frames(seconds, absence=(0, 0)):
    for time in np.arange(10 * seconds) / 10:
        yield time, np.full((16, 16, 3), 0 if absence[0] <= time < absence[1] else 200, np.uint8)


def run_record(label="read", **settings):
    return homeact.record(label, data="set", **{"source": "in.mp4", "seconds": 2} | settings)


@pytest.mark.usefixtures("_fake_perceiver")
def test_clip_with_absent_person_is_dropped_and_the_others_load():
    Path("set/eat").mkdir(parents=True)
    Path("set/eat/earlier.mp4").touch()
    write_video(Path("in.mp4"), generate_frames(7, absence=(3, 5)))
    result = run_record("../=1+1", person="007", home="flat")
    assert result.dropped == ["no person was visible for more than 0.5 s"]
    assert [read_duration(file) for file in result.files] == pytest.approx([2, 2], abs=0.1)
    assert len(list(Path().rglob("*.mp4"))) == 4
    assert not any(file.stat().st_mode & stat.S_IROTH for file in result.files)
    items = load_clips("set").items[["label", "person", "home"]].to_numpy().tolist()
    assert items == [["eat", "", ""], *[["../=1+1", "007", "flat"]] * 2]
    with pytest.raises(HomeactError, match="already recorded"):
        run_record()


@pytest.mark.usefixtures("_fake_perceiver")
def test_live_source_counts_down_and_stores_keypoints_only(monkeypatch, capsys):
    monkeypatch.setattr(
        record_module, "read_live_frames", lambda *_, **__: generate_frames(20, absence=(0, 1))
    )
    run_record(source=0, takes=2, keypoints_only=True)
    status_lines = capsys.readouterr().err.splitlines()
    assert status_lines[:4] == [
        "Waiting: no person is visible",
        *(f"Starting in {n}" for n in (3, 2, 1)),
    ]
    dataset = load_clips("set")
    recordings = [dataset.recordings[path] for path in dataset.items["path"]]
    assert [recording.people.keypoints[0, 0, 0] for recording in recordings] == [4, 6]
    assert [(recording.people.times[0], recording.appearance) for recording in recordings] == [
        (0, {})
    ] * 2
    assert not list(Path().rglob("*.mp4"))


@pytest.mark.usefixtures("_fake_perceiver")
def test_keyboard_interrupt_keeps_only_completed_clips(monkeypatch):
    def generate_interrupted_frames(*_, **__):
        yield from generate_frames(3)
        raise KeyboardInterrupt

    monkeypatch.setattr(record_module, "read_live_frames", generate_interrupted_frames)
    result = run_record(source=0, countdown=0)
    assert list(Path("set/read").iterdir()) == result.files
    assert len(load_clips("set").items) == 1


@pytest.mark.usefixtures("_fake_perceiver")
def test_short_file_is_one_clip_and_file_without_a_person_raises():
    write_video(Path("in.mp4"), generate_frames(1))
    assert len(run_record().files) == 1
    write_video(Path("in.mp4"), generate_frames(3, absence=(0, 3)))
    with pytest.raises(HomeactError, match="No clip was saved"):
        run_record()


def create_table(content):
    Path("set").mkdir()
    Path("set/old.mp4").touch()
    Path("set/clips.csv").write_bytes(content)
    write_video(Path("in.mp4"), generate_frames(5))
    return Path("set/clips.csv")


@pytest.mark.usefixtures("_fake_perceiver")
@pytest.mark.parametrize(
    ("content", "expected_row"),
    [
        (
            b"My clips\n\npath,label,person,phone\nold.mp4,eat,00123,12345678901\n",
            "{},read,007,\n",
        ),
        (
            codecs.BOM_UTF8 + 'Action;Subject;File\r\n"Zo\u00eb; eats";1,50;old.mp4'.encode(),
            "\r\nread;007;{}\r\n",
        ),
        (b"path\tlabel\tperson\t\t\rold.mp4\teat\t1e5\t\t\r", "{}\tread\t007\t\t\r"),
        (b"path label person\nold.mp4 eat 01\n", "{} read 007\n"),
        (b"path,label,person\n", "{},read,007\n"),
    ],
    ids=["title", "excel", "tabs", "spaces", "header_only"],
)
def test_record_appends_one_row_and_keeps_every_other_byte(content, expected_row):
    table = create_table(content)
    (file,) = run_record(person="007", takes=1).files
    path = file.relative_to("set").as_posix()
    assert table.read_bytes() == content + expected_row.format(path).encode()
    assert load_clips("set").items.set_index("path").loc[path, "label"] == "read"


@pytest.mark.usefixtures("_fake_perceiver")
def test_table_without_group_columns_preserves_person_and_session():
    table = create_table(b"Clips\r\npath;label;id\r\nold.mp4;eat;00123\r\n")
    table.chmod(0o640)
    paths = [file.relative_to("set").as_posix() for file in run_record(person="anna").files]
    rows = "".join(f"{path};read;;anna\r\n" for path in paths)
    expected = f"Clips\r\npath;label;id;person\r\nold.mp4;eat;00123\r\n{rows}"
    assert (table.read_bytes(), table.stat().st_mode & 0o777) == (expected.encode(), 0o640)
    assert paths[1] == paths[0].replace("-part1.", "-part2.") != paths[0]
    shutil.copyfile("in.mp4", "renamed.mp4")
    with pytest.raises(HomeactError, match="already recorded"):
        run_record(source="renamed.mp4")


@pytest.mark.usefixtures("_fake_perceiver")
def test_table_without_a_header_raises_before_recording(monkeypatch):
    table = create_table(b"old.mp4,eat\n")
    monkeypatch.setattr(record_module, "Perceiver", None)
    with pytest.raises(HomeactError, match="no header"):
        run_record()
    assert table.read_bytes() == b"old.mp4,eat\n"


@pytest.mark.usefixtures("_fake_perceiver")
@pytest.mark.parametrize("kill_seconds", [1, 3])
def test_killed_file_recording_resumes(monkeypatch, capsys, kill_seconds):
    write_video(Path("in.mp4"), generate_frames(7))
    step = BrightnessPerceiver.step

    def copy_state_and_stop(self, rgb, seconds):
        if seconds >= kill_seconds:
            # The copy is what SIGKILL leaves, since no cleanup has run on it.
            shutil.copytree("set", "killed")
            raise KeyboardInterrupt
        return step(self, rgb, seconds)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(BrightnessPerceiver, "step", copy_state_and_stop)
        run_record()
    shutil.rmtree("set")
    Path("killed").rename("set")
    assert list(Path("set").rglob(".partial-*"))
    files = run_record().files
    assert "Resuming" in capsys.readouterr().err
    assert len(files) == 3
    assert [Path("set", path) for path in load_clips("set").items["path"]] == files
    assert sorted(Path("set").rglob("*.mp4")) == files
    assert not list(Path("set").glob(".homeact-*"))


@pytest.mark.skipif("HOMEACT_WEIGHTS" not in os.environ, reason="HOMEACT_WEIGHTS is not set")
def test_real_video_gives_clips_with_objects(real_data):
    result = run_record(
        source=real_data / "homes/person3/adl_15.mp4", seconds=3, keypoints_only=True
    )
    assert len(result.files) == 2
    assert all(len(recording.objects.times) for recording in load_clips("set").recordings.values())
