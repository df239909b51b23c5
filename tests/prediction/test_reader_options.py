"""`predict` reads keypoint and sensor files as the bundle's training data was read."""

import json
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import homeact
from homeact import config
from homeact.cli.arguments import quote_argument
from homeact.errors import HomeactError
from homeact.io.time_series.options import ReaderOptions
from homeact.io.time_series.to_recording import serialize_reader_options
from homeact.prediction.measurements import find_measurement_files, read_measurement_file
from homeact.runtime.bundle import load_bundle
from homeact.runtime.manifest import parse_manifest
from homeact.structures.skeleton import load_skeleton
from tests.io.keypoints.factories import make_poses, make_upright_3d, save_array, write_frame

FIXTURE = Path(__file__).parents[1] / "fixtures/v1/bundle"


def make_bundle(**changes):
    bundle = load_bundle(FIXTURE)
    return replace(bundle, manifest=replace(bundle.manifest, **changes))


def read_file(bundle, path, **overrides):
    return read_measurement_file(bundle, "clip", Path(path), overrides)


def test_layout_settings_reach_predict_through_the_bundle():
    for index in range(6):
        poses = make_poses(20, seed=index)
        poses[:, 9:11, 1] -= 180 * (index % 2)
        save_array(f"set/{['still', 'wave'][index % 2]}/{index}.npy", poses.transpose(2, 0, 1))
    data = {"name": "keypoints", "root": "set", "axes": ["values", "frames", "joints"], "hz": 10}
    split = {"name": "grouped", "folds": 2}
    run = homeact.train(data, model="knn", split=split, explain=False, out="run")
    clips = homeact.predict("set", run.folder).clips
    assert clips["predicted"].tolist() == ["still"] * 3 + ["wave"] * 3
    for frame, pose in enumerate(poses):
        write_frame(Path(f"clip/{frame}"), ".npy", pose)
    assert homeact.predict("clip", run.folder, out="frames").clips["predicted"].tolist() == ["wave"]


def test_every_reader_option_is_serialized():
    options = {field.name: "value" for field in fields(ReaderOptions)}
    assert serialize_reader_options({**options, "root": "set"}) == options


def test_command_line_parses_the_override_that_errors_suggest():
    override = quote_argument("reading={up:-z,image_size:[1280,720]}", homeact.predict)
    reading = config.load_config("predict", [override])["reading"]
    assert reading == {"up": "-z", "image_size": [1280, 720]}


def test_frame_files_are_joined_only_for_a_sequence_model():
    for frame, pose in enumerate(make_poses(3)):
        write_frame(Path(f"clip/{frame}"), ".npy", pose)
    assert len(find_measurement_files(make_bundle(), Path("clip"), {})) == 1
    assert len(find_measurement_files(make_bundle(stream_seconds=0), Path("clip"), {})) == 3


def test_normalized_coordinates_require_image_size_for_model_trained_on_pixels():
    path = save_array("a.npy", np.random.default_rng(0).uniform(0.1, 0.9, (5, 33, 2)))
    with pytest.raises(HomeactError, match=r"'reading=\{image_size:\[WIDTH,HEIGHT\]\}'"):
        read_file(make_bundle(), path)
    assert read_file(make_bundle(), path, image_size=[640, 480])["clip"].image_size == (640, 480)


def test_upside_down_file_raises_and_suggested_override_resolves_it():
    skeleton = load_skeleton("coco17")
    path = save_array("a.npy", make_upright_3d("z") * [1, -1, -1])
    with pytest.raises(HomeactError, match=r"'reading=\{up:-z\}'"):
        read_file(make_bundle(skeleton=skeleton), path)
    keypoints = read_file(make_bundle(skeleton=skeleton), path, up="-z")["clip"].people.keypoints
    assert (keypoints[:, 0, 1] < keypoints[:, -1, 1]).all()


def test_sensor_model_requires_rate_for_file_without_timestamps():
    pd.DataFrame({"ax": np.sin(np.arange(20)), "ay": 0.5}).to_csv("a.csv", index=False)
    bundle = make_bundle(skeleton=None, channel_names=["ax"])
    with pytest.raises(HomeactError, match="Add hz=RATE"):
        read_file(bundle, "a.csv")
    assert read_file(bundle, "a.csv", hz=10)["clip"].seconds == pytest.approx(2)
    with pytest.raises(HomeactError, match="no option hertz"):
        read_file(bundle, "a.csv", hertz=10)


@pytest.mark.parametrize("time_column", ["time", "t", None])
@pytest.mark.parametrize("channel", ["elapsed", "millis", "actor", "label_id", "date"])
def test_format_1_bundle_reads_channel_that_is_named_like_metadata(channel, time_column):
    stored = json.loads((FIXTURE / "manifest.json").read_text())
    stored |= {"skeleton": None, "channel_names": ["ax", channel], "reading": {"hz": 10}}
    bundle = replace(make_bundle(), manifest=parse_manifest(stored, version=1))
    features = pd.DataFrame({"ax": np.sin(np.arange(20)), channel: np.arange(20) // 5 * 7})
    times = {time_column: np.arange(20) / 10} if time_column else {}
    features.assign(**times).to_csv("a.csv", index=False)
    (recording,) = read_file(bundle, "a.csv").values()
    np.testing.assert_allclose(recording.channels.values, features, rtol=1e-6)
    np.testing.assert_allclose(recording.channels.times, np.arange(20) / 10)


def test_format_1_bundle_keeps_reading_the_third_value_as_depth():
    stored = json.loads((FIXTURE / "manifest.json").read_text())
    stored["skeleton"] = {"name": "markers", "joints": [f"m{n}" for n in range(18)], "bones": []}
    bundle = replace(make_bundle(), manifest=parse_manifest(stored, version=1))
    path = save_array("a.npy", np.tile([294, 148, 0.5], (5, 18, 1)))
    assert read_file(bundle, path)["clip"].people.keypoints[0, 0].tolist() == [294, -0.5, 148]
