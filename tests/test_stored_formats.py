"""Files that a release stored must load in every later one. Never regenerate the fixtures.

Those of format 1 were made from simulated data, with `make_three_action_dataset` of
tests/runtime/factories.py. The area map is loaded by the tests of `homeact.mapping.store`.
"""

import json
import shutil
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import homeact
from homeact.io.recording_npz import load_recording
from homeact.runtime.bundle import Bundle, load_bundle
from homeact.runtime.few_shot import FewShotClass
from homeact.runtime.manifest import FORMAT_VERSION, parse_manifest, serialize_manifest
from homeact.runtime.offline import predict_probabilities, predict_segments
from homeact.structures.recording import Recording, concatenate_recordings
from tests.runtime import factories

FORMAT_1 = Path(__file__).parent / "fixtures/v1"
RECORDING = FORMAT_1 / "recording.npz"
FORMAT_2 = FORMAT_1.with_name("v2")
# By the speed of `make_long_recording`, computed with the release that wrote format 1.
FORMAT_1_SUMMARIES = {
    1: [[10, -0.43355, -0.30853, 0.66255], [31, -0.43227, -0.31062, 0.66671]],
    3: [[3, -0.41914, -0.3149, 0.6517], [10, -0.42559, -0.3175, 0.6613]],
}


def test_format_1_recording_loads_completely():
    recording = load_recording(RECORDING)
    with np.load(RECORDING) as stored:
        np.testing.assert_array_equal(recording.people.keypoints, stored["people/keypoints"])
        np.testing.assert_array_equal(recording.objects.boxes, stored["objects/boxes"])
    assert (recording.seconds, recording.people.skeleton.name) == (4.0, "mediapipe33")


@pytest.mark.parametrize("kind", ["run", "bundle"])
def test_format_1_model_reproduces_stored_prediction(kind):
    bundle = (
        homeact.export(FORMAT_1 / kind, out="again").folder if kind == "run" else FORMAT_1 / kind
    )
    segments, expected = (
        homeact.predict(RECORDING, bundle).segments,
        pd.read_csv(FORMAT_1 / "segments.csv"),
    )
    columns = ["action", "area", "confidence"]
    pd.testing.assert_frame_equal(
        segments[columns], expected[columns], check_dtype=False, atol=1e-3
    )


def make_long_recording(speed):
    """The stored recording four times over, with a drift so that no two windows are equal."""
    recording = load_recording(RECORDING)
    people = concatenate_recordings(
        [factories.shift_time(recording, 4.0 * index) for index in range(4)]
    ).people
    drift = np.sin(people.times[:, None, None] * np.arange(1, 34)[:, None] / 3).astype("f4")
    people = replace(
        people,
        sampled=people.sampled / speed,
        times=people.times / speed,
        keypoints=people.keypoints + 25 * drift,
    )
    return Recording(16.0 / speed, recording.image_size, people)


def summarize_windows(bundle, recording, monkeypatch):
    """The window count and mean class similarities, of the whole file and then of the stream."""
    predict, outputs, summary = Bundle.predict, [], []

    def predict_and_record(self, windows):
        outputs.append(predict(self, windows))
        return outputs[-1]

    monkeypatch.setattr(Bundle, "predict", predict_and_record)
    for recognize, argument in (
        (predict_probabilities, [recording]),
        (predict_segments, recording),
    ):
        outputs.clear()
        recognize(bundle, argument)
        similarities = np.vstack([output.similarities for output in outputs])
        summary.append([len(similarities), *similarities.mean(axis=0)])
    return summary


@pytest.mark.parametrize("speed", FORMAT_1_SUMMARIES)
@pytest.mark.parametrize("is_reexported", [False, True])
def test_format_1_bundle_keeps_its_windowing(speed, is_reexported, monkeypatch):
    directory = FORMAT_1 / "bundle"
    directory = homeact.export(directory, out="again").folder if is_reexported else directory
    summary = summarize_windows(load_bundle(directory), make_long_recording(speed), monkeypatch)
    np.testing.assert_allclose(summary, FORMAT_1_SUMMARIES[speed], atol=2e-4)


def test_format_2_bundle_reproduces_its_stored_prediction():
    """The fixture is an export of test_band_energy's `train_sensor_model` with model=logistic."""
    result = homeact.predict(FORMAT_2 / "sensor.csv", FORMAT_2 / "bundle").segments
    expected = pd.read_csv(FORMAT_2 / "sensor_segments.csv")
    columns = ["start", "end", "action", "confidence"]
    pd.testing.assert_frame_equal(result[columns], expected[columns], check_dtype=False, atol=1e-3)


def test_format_2_detector_keeps_the_meaning_of_its_values():
    """The fixture is the manifest of the format 2 bundle, with a detector of round numbers."""
    directory = shutil.copytree(FORMAT_2 / "bundle", Path("bundle"))
    shutil.copyfile(FORMAT_2 / "detector_manifest.json", directory / "manifest.json")
    bundle = load_bundle(directory)
    output = bundle.predict(bundle.reference_batch[0])
    logs = np.log(output.probabilities + 1e-6)
    logits = -1 + logs / 2 + (logs - logs.mean(axis=1, keepdims=True)) / 4 + 2 * output.similarities
    np.testing.assert_allclose(bundle.compute_detection_scores(output), expit(logits), atol=1e-5)
    detector = bundle.manifest.detector
    assert (detector.thresholds[:2], detector.concurrent) == ([0.5, None], [(0, 1)])


@pytest.mark.parametrize("directory", [FORMAT_1 / "bundle", FORMAT_2 / "bundle"])
def test_manifest_serializer_keeps_every_stored_value(directory):
    stored = json.loads((directory / "manifest.json").read_text())
    del stored["sha256"]
    if stored.pop("homeact_format") == 1:
        stored["window"]["band_energies"], stored["scene_classes"] = False, []
    stored["perception"].setdefault("encoder_regions", "all")
    stored = {"detector": None, "background_class": None} | stored
    assert serialize_manifest(load_bundle(directory).manifest) == stored


def test_manifest_serializer_covers_every_field():
    manifest = replace(
        load_bundle(FORMAT_1 / "bundle").manifest, few_shot_classes=[FewShotClass(0.3)]
    )
    stored = serialize_manifest(manifest)
    assert len(stored) == len(fields(manifest))
    assert len(stored["window"]) == len(fields(manifest.window))
    assert len(stored["perception"]) == len(fields(manifest.perception))
    assert parse_manifest(json.loads(json.dumps(stored)), FORMAT_VERSION) == manifest
