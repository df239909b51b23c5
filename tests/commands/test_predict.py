import json
import signal
from itertools import groupby
from pathlib import Path

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import homeact
from benchmarks.camera import serve_mjpeg_camera
from homeact.errors import HomeactError
from homeact.io.recording_npz import save_recording
from homeact.prediction import files, live_source
from homeact.runtime.bundle import load_bundle
from homeact.runtime.stream import Stream
from tests.perception.fakes import FakeModels, make_frame, make_walking_frames, write_clip
from tests.runtime import factories
from tests.runtime.factories import ACTIONS

COLUMNS = ["path", "person", "start", "end", "action", "area", "confidence"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return factories.get_small_run(tmp_path_factory)


@pytest.fixture(autouse=True)
def _fake_models(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    FakeModels(monkeypatch)


@pytest.fixture
def media_directory():
    Path("clips/hall").mkdir(parents=True)
    write_clip(Path("clips/hall/walk.mp4"), make_walking_frames(50))
    write_clip(Path("clips/empty.mp4"), [make_frame()] * 30)
    Image.fromarray(make_frame(40)).save("clips/photo.png")
    Path("clips/broken.mp4").write_bytes(b"no video")
    return Path("clips")


def parse_events(stdout):
    return [json.loads(line) for line in stdout.splitlines()]


@pytest.mark.parametrize("max_batch_bytes", [1, 10**9])
def test_directory_produces_segments_and_a_clip_row_per_file(
    run, media_directory, capsys, monkeypatch, max_batch_bytes
):
    monkeypatch.setattr(files, "MAX_BATCH_BYTES", max_batch_bytes)
    homeact.predict(media_directory, run, out="out")
    segments, clips = pd.read_csv("out/segments.csv"), pd.read_csv("out/clips.csv")
    assert list(segments) == COLUMNS
    times = segments[["path", "start", "end"]].to_numpy().tolist()
    assert times == [["hall/walk.mp4", 0, 2], ["photo.png", 0, 0]]
    assert set(segments["action"]) == {"unknown"}  # the people are blocks
    assert list(clips) == ["path", "predicted", "confidence"]
    assert clips["path"].tolist() == ["broken.mp4", "empty.mp4", "hall/walk.mp4", "photo.png"]
    assert clips["predicted"].isin(ACTIONS).tolist() == [False, False, True, True]
    assert clips["confidence"][2:].between(0.33, 0.36).all()  # chance level: simulated model
    assert Image.open("out/timeline.png").width > 0
    assert "broken.mp4" in capsys.readouterr().err


def test_overlays_are_h264_and_keep_relative_paths(run, media_directory):
    homeact.predict(media_directory, run, out="out", overlay=True)
    homeact.predict(media_directory.resolve() / "hall/walk.mp4", run, out="one", overlay=True)
    assert Path("one/overlay/walk.mp4").is_file() and Path("out/overlay/photo.png").is_file()
    with av.open("out/overlay/hall/walk.mp4") as video:
        codec = video.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode()]
    assert len(frames) == 50
    assert np.ptp(frames[25], axis=2).max() > 80  # the source has no color


def test_labels_produce_segment_scores(run):
    Path("seen/a").mkdir(parents=True)
    save_recording(Path("seen/a/gym.npz"), factories.make_clip("working_out"))
    Path("spans.csv").write_text(
        "path,start,end,label\nseen/a/gym.npz,0,9,working_out\nseen/a/gym.npz,9,12,lying_on_bed\n"
    )
    result = homeact.predict("seen", run, out="out", labels="spans.csv")
    assert result.segments[["path", "action"]].to_numpy().tolist() == [["a/gym.npz", "working_out"]]
    assert json.loads(Path("out/scores.json").read_text()) == result.scores
    assert result.scores["frame_accuracy"] == pytest.approx(9 / 12, abs=0.02)
    assert result.scores["f1_at_50"] == 2 / 3
    homeact.predict("seen", run, out="out", overwrite=True)
    assert not Path("out/scores.json").exists()


def test_labels_of_other_files_are_rejected_before_extraction(run, media_directory):
    Path("spans.csv").write_text("path,label\nelsewhere.mp4,reading\n")
    with pytest.raises(HomeactError, match=r"such as elsewhere\.mp4"):
        homeact.predict(media_directory, run, labels="spans.csv", cache="cache")
    assert not Path("cache").exists()


def test_feature_rows_are_named_by_line_and_printed_rounded(capsys):
    rng, labels = np.random.default_rng(0), np.tile(["low", "high"], 30)
    rows = pd.DataFrame(
        rng.normal(size=(60, 2)) + 4 * (labels == "high")[:, None], None, ["u", "v"]
    )
    rows.assign(label=labels).to_csv("rows.csv", index=False)
    rows[:2].to_csv("new.csv", index=False)
    homeact.train({"name": "table", "root": "rows.csv"}, "run", explain=False)
    capsys.readouterr()
    clips = homeact.predict("new.csv", "run").clips
    assert clips[["path", "predicted"]].to_numpy().tolist() == [
        ["new.csv:2", "low"],
        ["new.csv:3", "high"],
    ]
    assert all(len(line.split()[-1]) <= 4 for line in capsys.readouterr().out.splitlines()[1:])


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("nowhere.mp4", {}, "does not exist"),
        ("clips/broken.mp4", {}, "broken.mp4"),
        ("nothing", {}, "no video, image"),
        ("clips", {"seconds": 5}, "limits a camera"),
        ("clips", {"actions": "paper"}, "either bundle"),
        ("clips", {"hz": 10}, "apply to keypoint and sensor files"),
        ("clips", {"reconnect_seconds": "long"}, "must be a number"),
    ],
)
def test_invalid_input_raises_and_writes_nothing(run, media_directory, source, settings, message):
    Path("nothing").mkdir()
    with pytest.raises(HomeactError, match=message):
        homeact.predict(source, run, out="out", **settings)
    assert not Path("out").exists()


def test_earlier_result_requires_overwrite(run, media_directory):
    homeact.predict(media_directory / "photo.png", run, out="out")
    with pytest.raises(HomeactError, match="overwrite=true"):
        homeact.predict(media_directory, run, out="out")


def test_source_directory_with_user_labels_is_not_overwritten(run, media_directory):
    labels = "path,label\nhall/walk.mp4,reading\n"
    (media_directory / "clips.csv").write_text(labels)
    with pytest.raises(HomeactError, match=r"clips\.csv"):
        homeact.predict(media_directory, run, out=media_directory, overwrite=True)
    assert (media_directory / "clips.csv").read_text() == labels


def test_overwrite_removes_the_earlier_overlay_and_spans(run, media_directory, monkeypatch):
    monkeypatch.setattr(
        "homeact.deploy.zero_shot_bundle.write_zero_shot_bundle", lambda *_: load_bundle(run)
    )
    homeact.predict(media_directory / "photo.png", actions="paper", out="out", overlay=True)
    assert Path("out/spans.csv").exists() and Path("out/overlay").exists()
    Path("out/notes.txt").write_text("user file")
    homeact.predict(media_directory / "photo.png", run, out="out", overwrite=True)
    names = {path.name for path in Path("out").glob("[!.]*")}
    assert names == {"segments.csv", "clips.csv", "timeline.png", "notes.txt"}


def test_simulated_model_predicts_unknown_on_video(run, media_directory, monkeypatch):
    recording = factories.make_clip("working_out")
    monkeypatch.setattr(
        files, "extract_recordings", lambda paths, *_: dict.fromkeys(paths, recording)
    )
    result = homeact.predict(media_directory / "photo.png", run)
    assert result.segments["action"].tolist() == ["unknown"]
    assert result.clips["confidence"][0] == pytest.approx(1 / len(ACTIONS), abs=0.03)


def test_disconnected_stream_reconnects_and_prints_json_events(run, capsys):
    frames = [make_frame(20)] * 60 + [make_frame()] * 80
    with serve_mjpeg_camera([frames, [make_frame(180)] * 70], rate_hz=20) as (url, _):
        url_with_credentials = url.replace("//", "//admin:hunter2@")
        result = homeact.predict(
            url_with_credentials, run, out="out", overlay=True, reconnect_seconds=2
        )
    stdout, stderr = capsys.readouterr()
    events = parse_events(stdout)
    event_types = [event_type for event_type, _ in groupby(event["event"] for event in events)]
    assert event_types == ["action", "segment"] * 2
    segment_events = pd.DataFrame([event for event in events if event["event"] == "segment"])
    pd.testing.assert_frame_equal(
        segment_events[COLUMNS[1:]], result.segments[COLUMNS[1:]], atol=2e-3
    )
    assert "Reconnecting" in stderr
    assert "hunter2" not in stdout + stderr + Path("out/segments.csv").read_text()
    assert result.clips["predicted"][0] in ACTIONS
    file_names = {path.name for path in Path("out").rglob("[!.]*.*")}
    assert file_names == {"segments.csv", "clips.csv", "timeline.png", "live.mp4"}


def test_empty_live_source_stops_after_seconds(run, capsys):
    with serve_mjpeg_camera([[make_frame()] * 1200], rate_hz=20) as (url, send_times):
        result = homeact.predict(url, run, seconds=0.5)
    assert len(send_times) < 1200
    assert result.segments.empty and not capsys.readouterr().out
    assert result.clips[["predicted", "confidence"]].isna().all(axis=None)


def patch_live_frames(monkeypatch, images, on_exhausted):
    def read_frames(*_, **__):
        yield from ((index / 10, rgb) for index, rgb in enumerate(images))
        on_exhausted()
        pytest.fail("The source was read after the stop.")

    monkeypatch.setattr(live_source, "read_live_frames", read_frames)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("while_waiting", [True, False])
def test_signal_stops_live_source_and_writes_all_outputs(
    run, monkeypatch, signal_number, while_waiting
):
    previous_handler, push = signal.getsignal(signal_number), Stream.push

    def push_and_signal(stream, rgb, seconds):
        if seconds == 1.9 and not while_waiting:
            signal.raise_signal(signal_number)
        return push(stream, rgb, seconds)

    monkeypatch.setattr(Stream, "push", push_and_signal)
    patch_live_frames(
        monkeypatch, make_walking_frames(20), lambda: signal.raise_signal(signal_number)
    )
    homeact.predict(0, run, out="out", overlay=True)
    assert pd.read_csv("out/segments.csv")[["start", "end"]].to_numpy().tolist() == [[0, 2]]
    with av.open("out/overlay/live.mp4") as video:
        assert len(list(video.decode())) == 20
    assert signal.getsignal(signal_number) == previous_handler


def test_crash_preserves_ended_segments_in_a_protected_backup(run, monkeypatch):
    patch_live_frames(monkeypatch, make_walking_frames(20) + [make_frame()] * 40, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        homeact.predict(0, run, out="out")
    assert len(pd.read_csv("out/segments-so-far.csv")) == 1
    with pytest.raises(HomeactError, match=r"segments-so-far\.csv"):
        homeact.predict(0, run, out="out")
