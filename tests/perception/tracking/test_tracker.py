from functools import partial

import numpy as np
import pytest

from homeact.perception.tracking.config import TrackerConfig
from homeact.perception.tracking.tracker import PoseTracker
from tests.perception import fakes
from tests.perception.fakes import (
    FakeModels,
    make_room_frame,
    make_walking_frames,
)


@pytest.fixture(autouse=True)
def models(monkeypatch):
    return FakeModels(monkeypatch)


@pytest.fixture(params=["auto", 10])
def process_frames(request):
    return partial(fakes.process_frames, pose_hz=request.param)


def test_crossing_people_keep_their_track_ids(process_frames):
    frames = [
        make_room_frame(20 + 4 * index, top=5) | make_room_frame(200 - 4 * index, top=65)
        for index in range(45)
    ]
    people = process_frames(frames).people
    tops = [set(people.boxes[people.person == track_id, 1].round()) for track_id in (0, 1)]
    assert tops == [{5}, {65}]
    assert len(people.times) == 90


def test_each_visit_is_one_track_and_empty_frames_have_none(process_frames):
    visit = [make_room_frame(left) for left in range(20, 230, 10)]
    people = process_frames(visit + [make_room_frame()] * 30 + visit).people
    assert set(people.person[people.times < 2.1]) == {0}
    assert set(people.person[people.times > 5]) == {1}
    assert not ((people.times > 2.05) & (people.times < 5.05)).any()


def test_occluded_person_keeps_track_id(process_frames):
    people = process_frames(
        [make_room_frame(100)] * 5 + [make_room_frame()] * 50 + [make_room_frame(150)] * 10
    ).people
    assert set(people.person) == {0}
    assert people.times[-1] == 6.4


def test_lying_person_is_detected_in_rotated_frame(process_frames):
    people = process_frames([make_room_frame(100, top=70, size=(50, 20))]).people
    np.testing.assert_allclose(people.boxes, [[100, 70, 150, 90]])


def test_box_without_pose_has_nan_keypoints(process_frames, models):
    models.pose_estimator.is_disabled = True
    people = process_frames(make_walking_frames(5)).people
    assert list(people.person) == [0] * 5
    assert np.isnan(people.keypoints).all()


@pytest.mark.parametrize(("is_disabled", "expected_row_count"), [(False, 3), (True, 0)])
def test_low_confidence_box_requires_pose(process_frames, models, is_disabled, expected_row_count):
    models.detector.score, models.pose_estimator.is_disabled = 0.1, is_disabled
    assert len(process_frames(make_walking_frames(3)).people.times) == expected_row_count


def test_unconfirmed_pose_is_dropped(process_frames, models):
    models.pose_estimator.is_stuck = True
    assert (
        process_frames([make_room_frame(100)] * 5 + [make_room_frame()] * 50).people.times[-1] < 3
    )


def test_track_count_is_limited_to_max_people(process_frames):
    assert len(process_frames([make_room_frame(20, 80, 140)], max_people=2).people.times) == 2


@pytest.mark.parametrize(("timeout_seconds", "expected_track_id"), [(10.0, 0), (1.0, 1)])
def test_config_sets_track_timeout(models, timeout_seconds, expected_track_id):
    config = TrackerConfig(interior_track_timeout_seconds=timeout_seconds)
    tracker = PoseTracker(models.detector, models.pose_estimator, 1, config)
    for timestamp, rgb in [
        (0.0, make_room_frame(100)),
        (0.1, make_room_frame()),
        (3.0, make_room_frame(100)),
    ]:
        people = tracker.update(rgb, timestamp, models.detector.detect(rgb))
    assert [person.track_id for person in people] == [expected_track_id]
