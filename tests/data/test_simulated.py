import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact import HomeactError
from homeact.data.simulated import simulate
from homeact.simulation.actions import ACTIONS, MotionGenerator
from homeact.simulation.body import (
    REFERENCE_STATURE,
    SKELETON,
    THIGH_LENGTH,
    UPPER_ARM_LENGTH,
    Person,
)
from homeact.simulation.sensor_model import PinholeCamera, make_frame_times
from homeact.structures.coco import COCO_CLASSES


@pytest.fixture(scope="module")
def dataset():
    return simulate()


def test_every_home_has_every_action_and_its_own_people(dataset):
    items = dataset.items
    assert dataset.simulated
    assert items.groupby(["home", "label"]).size().tolist() == [6] * 5 * 8
    assert (items.groupby("person").home.nunique() == 1).all()
    assert set(items.path) == set(dataset.recordings)


def test_seed_determines_the_clips():
    first, repeated, other = (
        simulate(1, 1, seed=seed).recordings["home1/reading/1"].people.keypoints
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


def test_recordings_have_perception_rates_and_missed_detections(dataset):
    recordings = dataset.recordings.values()
    assert {(len(r.people.sampled), len(r.objects.sampled)) for r in recordings} == {(80, 8)}
    assert 0.85 < np.mean([len(r.people.times) / 80 for r in recordings]) < 0.99


def test_object_class_correlates_with_the_label_without_determining_it(dataset):
    book = COCO_CLASSES.index("book")
    has_book = dataset.items.path.map(lambda p: book in dataset.recordings[p].objects.classes)
    is_reading = dataset.items.label == "reading"
    assert has_book[is_reading].mean() > has_book[~is_reading].mean() > 0.1


@given(st.sampled_from(list(ACTIONS)), st.integers(0, 1000))
def test_bone_lengths_are_constant(action, seed):
    rng = np.random.default_rng(seed)
    person = Person.sample(rng)
    body = ACTIONS[action](MotionGenerator(person, make_frame_times(3), rng)).body
    for start, end, reference_length in (
        ("shoulder", "elbow", UPPER_ARM_LENGTH),
        ("hip", "knee", THIGH_LENGTH),
    ):
        first, second = SKELETON.find_joints(f"left_{start}", f"left_{end}")
        lengths = np.linalg.norm(body[:, first] - body[:, second], axis=1)
        assert lengths == pytest.approx(reference_length * person.stature / REFERENCE_STATURE)


def test_pinhole_projection_matches_known_pixel_and_depth():
    camera = PinholeCamera(np.array([1.0, 1.0, 1.0]), yaw=90, pitch=0, focal_length=500)
    pixels, depth = camera.project_points(np.array([0.0, 6.0, 1.5]))
    assert [*pixels, depth] == pytest.approx([220, 190, 5])


@pytest.mark.parametrize(
    "settings", [{"homes": 0}, {"clips_per_action": 1.5}, {"seconds": "long"}, {"homes": 10**6}]
)
def test_invalid_settings_raise(settings):
    with pytest.raises(HomeactError, match="data"):
        simulate(**settings)
