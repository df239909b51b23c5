from dataclasses import replace

import numpy as np
import pytest

from benchmarks.mapping import Trial, run_trial
from homeact.mapping.area_extraction import AreaSettings, extract_areas
from homeact.mapping.geometry.floor_plan import FloorPlan
from homeact.mapping.mapper import Mapper
from homeact.mapping.observations import ObservationGrid
from homeact.mapping.sources.simulated import TourSettings, simulate_tour
from homeact.mapping.visits import VisitCounter
from homeact.runtime.stream import Activity, Update
from homeact.structures.recording import concatenate_recordings
from tests.mapping.factories import (
    AREA_TYPES,
    NOW,
    VIEWPOINT,
    make_camera,
    make_observation,
    make_scene,
    make_two_room_grid,
    simulate_noise_free,
)


def map_frames(frames, *actions):
    mapper = Mapper(FloorPlan(make_two_room_grid()), AREA_TYPES, ObservationGrid(30))
    activities = [Activity(person, action, None, 0.5) for person, action in enumerate(actions)]
    for index, recording in enumerate(frames):
        mapper.add_frame(
            Update(index / 10, recording, activities, []), make_camera(VIEWPOINT), NOW + index / 10
        )
    return list(mapper.observations)


def test_each_track_is_mapped_to_its_own_position():
    first, second = (simulate_noise_free(make_scene("reading", "standing", x, 3.8)) for x in (1, 3))
    second = replace(second, people=replace(second.people, person=second.people.person + 1))
    observations = map_frames(
        [concatenate_recordings([first, second])] * 101, "reading", "drinking"
    )
    assert [(observation.area_type, round(observation.x)) for observation in observations] == [
        ("reading room", 1),
        ("dining room", 3),
    ]
    assert [observation.seconds for observation in observations] == pytest.approx([5, 5], rel=1e-3)


def test_walking_person_adds_no_observation():
    frames = [
        simulate_noise_free(make_scene("reading", "standing", x, 3.8)) for x in np.arange(1, 3, 0.1)
    ]
    assert map_frames(frames, "reading") == []


@pytest.mark.parametrize(("action", "frame_count"), [("unknown", 4000), ("waving", 600)])
def test_actions_without_area_type_suppress_minority_label(action, frame_count):
    recording, floor_plan = (
        simulate_noise_free(make_scene("reading", "standing", 2, 3.8)),
        FloorPlan(make_two_room_grid()),
    )
    reading, other = (
        map_frames([recording] * 150, "reading"),
        map_frames([recording] * frame_count, action),
    )
    assert len(extract_areas(reading, floor_plan, AreaSettings()).areas) == 1
    assert extract_areas(reading + other, floor_plan, AreaSettings()).areas == []


def map_visits(*visit_scores, seconds=12):
    """Map one visit per dict of action scores, to one position and 100 s apart."""
    mapper = Mapper(FloorPlan(make_two_room_grid()), AREA_TYPES, ObservationGrid(30))
    recording = replace(
        simulate_noise_free(make_scene("reading", "standing", 2, 3.8)), objects=None
    )
    for index, scores in enumerate(visit_scores):
        action, score = next(iter(scores.items()))
        update = Update(0, recording, [Activity(0, action, None, score, scores)], [])
        for second in range(0, seconds + 1, 2):
            mapper.add_frame(update, make_camera(VIEWPOINT), NOW + 100 * index + second)
        mapper.add_frame(
            replace(update, activities=[]), make_camera(VIEWPOINT), NOW + 100 * index + 99
        )
    return extract_areas(list(mapper.observations), mapper.floor_plan, AreaSettings())


def test_concurrent_actions_each_add_their_own_score():
    areas = map_visits({"waving": 1.0, "reading": 0.9, "drinking": 0.6}).areas
    assert [area.evidence for area in areas] == [{"drinking": 7.2}, {"reading": 10.8}]


def test_long_low_confidence_visit_makes_no_area():
    extraction = map_visits({"reading": 0.3}, seconds=60)
    assert extraction.areas == []
    assert (
        "0.30 confidence-weighted visits, below the 0.38" in extraction.rejections["reading room"]
    )


def test_repeated_action_makes_area_despite_mostly_unknown_time():
    areas = map_visits(*[{"reading": 0.7}] * 3, *[{"unknown": 0.1}] * 12).areas
    assert [area.name for area in areas] == ["reading room"]


@pytest.mark.parametrize(("other_visits", "area_count"), [(0, 1), (200, 0)])
def test_single_visit_makes_no_area_on_map_with_many_visits(other_visits, area_count):
    observations = [
        make_observation(2, 3, visits=0.9),
        make_observation(8, 2, area_type="", visits=other_visits),
    ]
    extraction = extract_areas(observations, FloorPlan(make_two_room_grid()), AreaSettings())
    assert len(extraction.areas) == area_count


def test_resumed_visit_is_counted_once():
    counter = VisitCounter([make_observation(2, 3, visits=1.0)])
    assert counter.count_action("reading", 1.0, 10, np.array([2, 3]), NOW + 1) == 0
    assert counter.count_action("reading", 1.0, 10, np.array([2, 3]), NOW + 100) == 1


@pytest.mark.parametrize("y", [3.8, 2.8], ids=["untruncated", "truncated"])
def test_empty_bed_is_localized(y):
    scene = replace(make_scene("lying_on_bed", "", 2, y), body=None)
    (observation,) = map_frames([simulate_noise_free(scene)])
    assert (observation.area_type, observation.basis) == ("bedroom", "objects")
    assert (observation.x, observation.y) == pytest.approx(
        scene.objects[0].corners[0, :, :2].mean(0), abs=0.5
    )


def test_simulated_homes_meet_accuracy_and_error_limits():
    tours = [simulate_tour(seed, TourSettings(idle_round_count=2)) for seed in (100, 101)]
    person_scores, robot_scores = (
        [run_trial(Trial("", 0.05, use_robot_position=use_robot_position), tour) for tour in tours]
        for use_robot_position in (False, True)
    )
    error, robot_error = (
        np.median([score.center_errors for score in scores])
        for scores in (person_scores, robot_scores)
    )
    assert sum(score.correct_count for score in person_scores) >= 0.95 * 16
    assert error < min(0.4, robot_error / 2)
