from dataclasses import replace

import numpy as np
import pytest

from homeact import HomeactError
from homeact.deploy.zero_shot_bundle import WINDOW, write_zero_shot_bundle
from homeact.models import zero_shot_detector
from homeact.runtime.bundle import load_bundle
from homeact.runtime.offline import predict_segments
from homeact.runtime.open_set import compute_cosine_similarity, l2_normalize
from homeact.structures.coco import COCO_CLASSES
from homeact.structures.recording import Appearance, Objects, People, Recording
from homeact.structures.skeleton import load_skeleton
from homeact.structures.window_extraction import extract_span_windows
from tests.models.fake_text import embed_fake_image, embed_fake_texts

SKELETON = load_skeleton("mediapipe33")
# Image positions in pixels of both sides' joints, for a torso of 100 pixels.
SEATED = {"mouth": (0, -25), "shoulder": (0, 0), "hip": (0, 100), "knee": (80, 105)}
SEATED |= {"wrist": (60, 70), "index": (70, 70)}
STANDING = SEATED | {"knee": (0, 180)}
LYING = {name: (y, x) for name, (x, y) in STANDING.items()}
BENDING = LYING | {"knee": (100, 80)}
HAND_AT_FACE = SEATED | {"wrist": (20, -5), "index": (10, -20)}


@pytest.fixture
def make_bundle(monkeypatch, tmp_path):
    monkeypatch.setattr(zero_shot_detector, "load_text_embeddings", embed_fake_texts)

    def make_bundle(actions):
        write_zero_shot_bundle(actions, tmp_path)
        bundle = load_bundle(tmp_path)
        bundle.verify_outputs()
        return bundle

    return make_bundle


def make_recording(phrases, pose=SEATED, objects=None):
    """Return 2 s of video per entry of `phrases`, each a tuple of what its crop shows."""
    times = np.arange(0, 2 * len(phrases), 0.1)
    keypoints = np.full((len(times), len(SKELETON.joints), 3), np.nan)
    for name, position in pose.items():
        keypoints[:, SKELETON.find_joints(f"left_{name}", f"right_{name}"), :2] = position
    objects = objects or {}
    vectors = np.array([embed_fake_image(*entry) for entry in phrases], np.float16)
    return Recording(
        2.0 * len(phrases),
        (640, 480),
        People.single(SKELETON, times, keypoints),
        Objects(
            np.zeros(1),
            np.zeros(len(objects)),
            np.array([COCO_CLASSES.index(name) for name in objects], np.int32),
            np.full(len(objects), 0.8),
            np.array(list(objects.values()), float).reshape(-1, 4),
        ),
        {"siglip2": Appearance(times[::20], np.zeros(len(phrases), np.int32), vectors)},
    )


def compute_score(bundle, action, recording):
    windows = extract_span_windows(recording, 0, recording.seconds, bundle.manifest.window)
    return bundle.predict(windows).probabilities[0, bundle.classes.index(action)]


def test_posture_and_activity_overlap_and_other_time_is_unknown(make_bundle):
    phrases = [("cooking on a stove", "sitting on a chair")] * 6
    phrases += [("reading a book", "sitting on a sofa")] * 6
    segments = predict_segments(make_bundle("paper"), make_recording(phrases))
    assert {(s.action, s.area) for s in segments} == {
        ("unknown", None),
        ("reading", "reading room"),
        ("sitting_on_sofa", "living room"),
    }
    for segment in segments:
        expected = (0, 12) if segment.action == "unknown" else (12, 24)
        assert (segment.start, segment.end) == pytest.approx(expected, abs=2)


@pytest.mark.parametrize(
    ("name", "phrase"), [("reading", "reading a book"), ("juggle", "juggling")]
)
def test_score_does_not_depend_on_other_names(make_bundle, name, phrase):
    recording = make_recording([(phrase, "dancing")])
    score = compute_score(make_bundle([name]), name, recording)
    assert 0.1 < score < 0.9
    other_bundle = make_bundle([name, "dancing", "whittling"])
    assert compute_score(other_bundle, name, recording) == pytest.approx(score, abs=1e-4)


@pytest.mark.parametrize(
    ("action", "phrases", "supporting", "opposing"),
    [
        ("drinking", ("drinking from a cup", "holding a cup"), [HAND_AT_FACE], [SEATED]),
        ("lying_on_sofa", ("lying on a sofa", "sitting on a sofa"), [LYING], [SEATED]),
        ("lying_on_sofa", ("lying on a sofa", "bending over"), [LYING], [BENDING]),
        ("sitting_on_sofa", ("sitting on a sofa", "standing"), [SEATED], [STANDING]),
        (
            "using_laptop",
            ("using a laptop", "knitting"),
            [SEATED, {"laptop": (50, 40, 120, 80)}],
            [SEATED, {"laptop": (500, 40, 570, 80)}],
        ),
    ],
)
def test_pose_and_objects_separate_ambiguous_crops(
    make_bundle, action, phrases, supporting, opposing
):
    bundle = make_bundle("paper")
    high, low = (
        compute_score(bundle, action, make_recording([phrases], *evidence))
        for evidence in (supporting, opposing)
    )
    assert high > low + 0.15


def test_objects_without_person_embedding_detect_nothing(make_bundle):
    recording = make_recording([("watching television",)], objects={"tv": (200, 0, 300, 80)})
    bundle = make_bundle(["watching_tv"])
    assert compute_score(bundle, "watching_tv", recording) > 0.9
    assert compute_score(bundle, "watching_tv", replace(recording, appearance={})) == 0


def test_embeddings_separate_actions_for_teach(make_bundle):
    bundle = make_bundle("paper")
    first, second, other = (
        bundle.predict(extract_span_windows(make_recording([phrases]), 0, 2, WINDOW)).embeddings
        for phrases in [("knitting",), ("knitting", "laughing"), ("shaving",)]
    )
    similarities = compute_cosine_similarity(np.vstack([second, other]), l2_normalize(first))
    assert similarities[0] > 0.5 and similarities[1] < 0.05


def test_bundle_is_reproducible_and_merges_spellings(make_bundle, tmp_path):
    """`map` resumes only if the manifest's checksums are unchanged."""
    assert make_bundle("Using-Laptop, reading,using_laptop,").classes == ["Using-Laptop", "reading"]
    manifest = (tmp_path / "manifest.json").read_bytes()
    make_bundle(["reading", "Using-Laptop"])
    assert (tmp_path / "manifest.json").read_bytes() == manifest


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([], "at least one name"),
        (" ,_", "at least one name"),
        (3, "must be a list of names"),
        ([["reading"]], "must be a list of names"),
        (["reading", "Unknown"], "Remove unknown"),
    ],
)
def test_invalid_names_raise(tmp_path, actions, message):
    with pytest.raises(HomeactError, match=message):
        write_zero_shot_bundle(actions, tmp_path)
