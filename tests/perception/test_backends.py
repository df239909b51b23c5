"""The real models, on real videos and images."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from benchmarks.perception_quality import compute_landmark_distances, track_with_mediapipe
from homeact.io.discovery import find_media
from homeact.io.video.reader import read_frame_at, read_frames
from homeact.perception import checkpoint
from homeact.perception.backends import load_backend
from homeact.perception.detection.yolo import YoloDetector
from homeact.perception.encoders import embed_texts
from homeact.perception.engines.model_cache import (
    MANIFEST_NAME,
    copy_models,
    get_conversion_directory,
    get_source_weights,
)
from homeact.perception.extraction import extract_recordings
from homeact.perception.perceiver import Perceiver
from homeact.perception.settings import PerceptionSettings
from homeact.structures import boxes
from homeact.structures.coco import COCO_CLASSES
from homeact.structures.recording import concatenate_recordings
from tests.perception.fakes import (
    assert_recordings_equal,
    make_walking_frames,
    requires_weights,
    write_clip,
)

pytestmark = requires_weights

AUDIT_SCRIPT = """
import json, sys
calls = []
def audit_event(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "subprocess.Popen"):
        calls.append(event)
        raise OSError("blocked by the test")
sys.addaudithook(audit_event)
{code}
heavy_modules = {{"torch", "ultralytics", "transformers", "openvino_telemetry"}}
print(json.dumps([calls, sorted(name for name in heavy_modules if sys.modules.get(name))]))
"""


def extract_file(path, **settings):
    return extract_recordings([path], PerceptionSettings(**settings), Path("cache"))[path]


def run_audited(code, **environment):
    """Return the network and subprocess audit events of `code`, and its heavy imports."""
    command = [sys.executable, "-c", AUDIT_SCRIPT.format(code=code)]
    # Libraries disable their analytics under CI and pytest, which would hide it from this test.
    inherited = {
        key: value for key, value in os.environ.items() if key not in ("CI", "PYTEST_CURRENT_TEST")
    }
    return json.loads(
        subprocess.check_output(command, env=inherited | environment).splitlines()[-1]
    )


def skip_unless_converted(name):
    if not (get_conversion_directory(name, get_source_weights(name)) / MANIFEST_NAME).is_file():
        pytest.skip(f"{name} is a large download, and has not been used on this machine")


@pytest.fixture
def clip(real_data):
    return find_media(real_data / "jhmdb/golf")[0]


def test_landmarks_match_mediapipe(clip):
    pytest.importorskip("mediapipe")
    distances = list(
        compute_landmark_distances(extract_file(clip).people, track_with_mediapipe(clip))
    )
    assert len(distances) >= 10 * 33
    assert np.median(distances) < 0.05


def test_mediapipe_backend_matches_fast_backend(clip):
    pytest.importorskip("mediapipe")
    actual, reference = extract_file(clip), extract_file(clip, name="mediapipe")
    np.testing.assert_array_equal(actual.people.sampled, reference.people.sampled)
    assert set(reference.people.person) == {0}
    scene_features = [recording.appearance["yolo"].vectors[0] for recording in (actual, reference)]
    assert np.corrcoef(*scene_features)[0, 1] > 0.99


def test_fp32_matches_default_precision(clip):
    default, fp32 = extract_file(clip), extract_file(clip, precision="fp32")
    np.testing.assert_array_equal(default.people.person, fp32.people.person)
    assert np.median(list(compute_landmark_distances(default.people, fp32.people))) < 0.03
    scene_features = [recording.appearance["yolo"].vectors[0] for recording in (default, fp32)]
    assert np.corrcoef(*scene_features)[0, 1] > 0.99


def test_torch_engine_matches_openvino_engine(clip):
    from homeact.perception.engines.torch import TorchEngine, load_torch_model

    torch_detector = YoloDetector(
        TorchEngine(load_torch_model("yolo", get_source_weights("yolo")), "cpu")
    )
    rgb = read_frame_at(clip, 0)
    actual, reference = (
        load_backend(PerceptionSettings()).detector.detect(rgb),
        torch_detector.detect(rgb),
    )
    assert actual.classes[0] == reference.classes[0]
    assert boxes.compute_iou(actual.boxes[0], reference.boxes[0]) > 0.9


def test_int8_detector_matches_fp32(real_data):
    rgb = read_frame_at(real_data / "speed/home_720p.mp4", 0)
    actual, reference = (
        load_backend(PerceptionSettings(precision=precision)).detector.detect(rgb)
        for precision in ("int8", "fp32")
    )
    for index in np.flatnonzero(reference.scores > 0.5):
        match = boxes.compute_iou(actual.boxes, reference.boxes[index]).argmax()
        assert boxes.compute_iou(actual.boxes[match], reference.boxes[index]) > 0.85
        assert actual.scores[match] == pytest.approx(reference.scores[index], abs=0.1)
    assert reference.scores[0] > 0.5


def test_step_matches_observe(clip):
    perceiver = Perceiver(PerceptionSettings())
    streamed = [perceiver.step(rgb, timestamp) for timestamp, rgb in read_frames(clip)]
    batch = [recording for _, recording in perceiver.observe(clip)]
    assert_recordings_equal(
        concatenate_recordings(list(filter(None, streamed))), concatenate_recordings(batch)
    )


def test_restored_state_matches_uninterrupted_run(clip, monkeypatch):
    monkeypatch.setattr(checkpoint, "SAVE_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "monotonic", lambda: 0)
    frames, perceiver = list(read_frames(clip, 10)), Perceiver(PerceptionSettings())
    saved_checkpoint = checkpoint.ExtractionCheckpoint(Path("saved"))
    for timestamp, rgb in frames[:4]:
        saved_checkpoint.append_frame(
            perceiver.step(rgb, timestamp), timestamp, perceiver.get_state
        )
    resumed = Perceiver(PerceptionSettings(), backend=perceiver.backend)
    resumed.load_state(checkpoint.ExtractionCheckpoint(Path("saved")).state)
    remainders = (
        [recording for _, recording in instance.process_frames(frames[4:])]
        for instance in (perceiver, resumed)
    )
    assert_recordings_equal(*map(concatenate_recordings, remainders))


def test_two_people_have_no_id_switch(real_data):
    people = extract_file(real_data / "speed/garden_1768x994.mp4").people
    assert set(people.person) == {0, 1}
    centers = boxes.compute_center(people.boxes[people.person == 1])
    assert len(centers) > 40
    assert np.diff(centers[:, 0]).max() < 40  # Track 1 only moves left.
    assert centers[:, 1].min() > 500  # Track 0, on the roof, is higher.


def test_sleeping_people_are_detected_and_empty_rooms_are_not(real_data):
    def extract_people(label):
        images = find_media(real_data / "stills" / label)[::10]
        results = extract_recordings(images, PerceptionSettings(), Path("cache"))
        return [recording.people for recording in results.values()]

    assert sum(np.isfinite(people.keypoints).any() for people in extract_people("sleeping")) >= 18
    assert sum(len(people.times) > 0 for people in extract_people("empty")) <= 1


@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2), (333, 777)])
def test_extreme_frame_shapes_are_supported(shape):
    recording = Perceiver(PerceptionSettings()).step(np.zeros((*shape, 3), np.uint8), 0)
    assert (recording.image_size, len(recording.people.times)) == (shape[::-1], 0)


def test_copied_models_need_no_weights_torch_or_network(tmp_path):
    copy_models(PerceptionSettings(), Path("models"))
    write_clip(Path("a.mp4"), make_walking_frames(5))
    code = (
        "from homeact.perception.perceiver import *\n"
        "assert len(list(Perceiver(PerceptionSettings(), 'models').observe('a.mp4'))) == 2"
    )
    missing_path = str(tmp_path / "missing")
    assert run_audited(code, HOMEACT_WEIGHTS=missing_path, HOMEACT_MODEL_CACHE=missing_path) == [
        [],
        [],
    ]


@pytest.mark.parametrize(("stop_signal", "exit_code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_interrupted_command_resumes(stop_signal, exit_code):
    Path("clips").mkdir()
    for index in range(12):
        write_clip(Path(f"clips/{index}.mp4"), make_walking_frames(3, start=index))
    command = [sys.executable, "-m", "homeact", "extract", "data.root=clips", "cache=cache"]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)) as process:
        while process.poll() is None and not list(Path("cache").glob("tracks*/[!.]*")):
            time.sleep(0.005)
        process.send_signal(stop_signal)
    assert process.returncode == exit_code
    mtimes = {entry: entry.stat().st_mtime_ns for entry in Path("cache").glob("tracks*/[!.]*")}
    assert 0 < len(mtimes) < 12
    results = extract_recordings(find_media(Path("clips")), PerceptionSettings(), Path("cache"))
    assert [len(recording.people.sampled) for recording in results.values()] == [1] * 12
    assert mtimes == {entry: entry.stat().st_mtime_ns for entry in mtimes}


def test_detr_detects_person_and_bed(real_data):
    skip_unless_converted("detr")
    rgb = read_frame_at(real_data / "speed/home_720p.mp4", 0)
    recording = Perceiver(PerceptionSettings(name="detr")).step(rgb, 0)
    assert np.isfinite(recording.people.keypoints[0]).all()
    assert COCO_CLASSES.index("bed") in recording.objects.classes
    assert "detr" in recording.appearance


def test_siglip_matches_images_to_texts(real_data):
    skip_unless_converted("siglip2")
    images = [
        read_frame_at(find_media(real_data / "stills" / label)[0], 0)
        for label in ("sleeping", "empty")
    ]
    encoder = load_backend(PerceptionSettings(encoders=("siglip2",))).encoders["siglip2"]
    texts = embed_texts("siglip2", ["A photo of a person sleeping.", "A photo of an empty room."])
    assert list((encoder.embed_images(images) @ texts.T).argmax(axis=1)) == [0, 1]
