import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact import HomeactError
from homeact.io.ros.occupancy_grid import read_occupancy_grid
from homeact.mapping.area_file import load_areas
from homeact.mapping.observations import SECONDS_PER_DAY, ObservationGrid
from homeact.mapping.store import SemanticMapStore
from tests.mapping.factories import NOW, make_observation, make_two_room_grid

OUTPUT_DIRECTORY, AREAS_PATH = Path("out"), Path("out/areas.yaml")
V1_DIRECTORY = Path(__file__).parents[1] / "fixtures/v1/area_map"


def add_source(source, *observations, grid=None, plot=False, **mask_options):
    store = SemanticMapStore.open(OUTPUT_DIRECTORY, grid or make_two_room_grid(), {})
    store.set_observations(source, observations)
    return store.write_outputs(plot=plot, **mask_options)


def edit_area_file(old, new):
    AREAS_PATH.write_text(AREAS_PATH.read_text("utf-8").replace(old, new, 1), "utf-8")


def get_area_names(area_map):
    return sorted(area.name for area in area_map.areas)


@given(st.permutations(range(3)))
def test_decay_is_independent_of_observation_order(order):
    observation_grid = ObservationGrid(
        10,
        [
            make_observation(1, 1, seconds=8, timestamp=NOW + 10 * SECONDS_PER_DAY * n)
            for n in order
        ],
    )
    assert [
        observation.seconds for observation in observation_grid.get_decayed_observations()
    ] == pytest.approx([2 + 4 + 8])


def test_observations_accumulate_once_per_source():
    assert get_area_names(add_source("monday", make_observation(2, 3, seconds=3))) == []
    assert get_area_names(add_source("monday", make_observation(2, 3, seconds=3))) == []
    area_map = add_source("tuesday", make_observation(2.1, 3, seconds=3))
    assert area_map.where_is("the reading area").evidence == {"reading": 6}
    assert load_areas(OUTPUT_DIRECTORY) == area_map


def test_new_area_type_replaces_decayed_one():
    add_source("winter", make_observation(2, 3, seconds=100))
    shared = add_source(
        "spring", make_observation(2, 3, "study room", 60, NOW + 30 * SECONDS_PER_DAY)
    )
    assert [area.name for area in shared.areas_at(2, 3)] == ["study room", "reading room"]
    assert get_area_names(
        add_source("summer", make_observation(2, 3, "study room", 60, NOW + 90 * SECONDS_PER_DAY))
    ) == ["study room"]


def test_minority_label_is_ignored_but_sparse_area_is_kept():
    outlier, sparse = make_observation(2, 3, "bedroom", 100), make_observation(8, 2, seconds=10)
    area_map = add_source("a", make_observation(2, 3, seconds=1000), outlier, sparse)
    assert get_area_names(area_map) == ["reading room", "reading room 2"]
    assert area_map.area_at(8, 2).name == "reading room 2"
    assert area_map.area_at(4, 1) is None


def test_object_areas_are_inferred_only_away_from_people():
    bed = {"area_type": "bedroom", "label": "bed", "basis": "objects", "seconds": 500}
    inferred = add_source(
        "a", make_observation(2, 3), make_observation(2.3, 3, **bed), make_observation(8, 2, **bed)
    ).where_is("bedroom")
    assert (inferred.basis, inferred.centre) == ("objects", (8, 2))
    assert inferred.confidence <= 0.3
    later = add_source("b", make_observation(2, 1, "bedroom", 10))
    assert get_area_names(later) == ["bedroom", "bedroom 2", "reading room"]
    assert later.where_is("bedroom").basis == "people"


@pytest.mark.parametrize("name", ["Großmutters Ecke", "no", "007", "$\\frac{$"])
def test_edited_name_survives_drift_and_decay(name):
    add_source("a", make_observation(2, 3))
    edit_area_file("name: reading room", f"name: {name}")
    moved = add_source(
        "b", make_observation(2.4, 3), make_observation(8, 2, seconds=900), plot=True
    )
    assert moved.where_is(name).centre == (2.2, 3)
    assert moved.where_is("reading room").centre == (8, 2)
    assert (
        add_source("c", make_observation(8, 2, timestamp=NOW + 400 * SECONDS_PER_DAY))
        .where_is(name)
        .basis
        == "faded"
    )
    assert (
        add_source("d", make_observation(2, 3, timestamp=NOW + 401 * SECONDS_PER_DAY))
        .where_is(name)
        .basis
        == "people"
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("name: reading room", "name: a: b", "line 7"),
        ("name: reading room", "name:", "non-empty string"),
        ("keep_out: false", "keep_out: maybe", "true or false"),
        ("speed_percent: null", "speed_percent: 0.3", "from 1 to 100"),
        ("version: 1", "version: 2", "Upgrade"),
    ],
)
def test_invalid_area_edit_raises_and_preserves_file(old, new, message):
    add_source("a", make_observation(2, 3))
    edit_area_file(old, new)
    with pytest.raises(HomeactError, match=message):
        add_source("b", make_observation(8, 2))
    assert new in AREAS_PATH.read_text()


@pytest.mark.parametrize("yaw", [0, 0.7, np.pi])
def test_goals_and_masks_follow_map_rotation(yaw):
    grid = make_two_room_grid((3.0, -2.0, yaw))

    def to_world(x, y):
        return grid.to_world(np.array([x, y]) / 0.05 - 0.5).tolist()

    access = dict(zip(("access_x", "access_y"), to_world(6.7, 3.5), strict=True))
    observations = (
        make_observation(*to_world(5.4, 3.5), "bedroom", **access),
        make_observation(*to_world(4.5, 3)),
    )
    mask_options = {"keep_out": ["bedroom"], "speed": {"reading": 30}}
    area_map = add_source("a", *observations, grid=grid, **mask_options)
    for name, (min_x, max_x) in {"bedroom": (6.85, 8), "reading room": (2.5, 4.65)}.items():
        area = area_map.where_is(name)
        x, y, heading = area.goal
        assert min_x < (grid.to_grid(np.array([x, y]))[0] + 0.5) * 0.05 < max_x
        offset = np.subtract(area.centre, (x, y))
        assert offset / np.linalg.norm(offset) == pytest.approx(
            [np.cos(heading), np.sin(heading)], abs=0.01
        )
    keep_out, speed = (
        read_occupancy_grid(OUTPUT_DIRECTORY / "keepout_mask.yaml"),
        read_occupancy_grid(OUTPUT_DIRECTORY / "speed_mask.yaml"),
    )
    points = np.array([to_world(5.4, 3.5), to_world(4.5, 3), to_world(8, 1)])
    assert (keep_out.get_values(points).tolist(), speed.get_values(points).tolist()) == (
        [100, 0, 0],
        [0, 30, 0],
    )
    assert keep_out.origin[2] == 0


def test_mask_options_persist_until_replaced():
    add_source("a", make_observation(2, 3), keep_out=["reading room"])
    edit_area_file("name: reading room", "name: nook")
    assert add_source("b", make_observation(2, 3)).where_is("nook").keep_out
    add_source("b", keep_out=[])
    assert not read_occupancy_grid(OUTPUT_DIRECTORY / "keepout_mask.yaml").cells.any()


def test_unknown_mask_area_raises_after_writing_map():
    with pytest.raises(HomeactError, match="Did you mean reading room"):
        add_source("a", make_observation(2, 3), keep_out=["raeding room"])
    assert get_area_names(load_areas(OUTPUT_DIRECTORY)) == ["reading room"]


def test_edited_grid_is_accepted_and_shifted_grid_rejected():
    add_source("a", make_observation(2, 3))
    edited_grid = make_two_room_grid()
    edited_grid.cells[10:20, 150:170] = 100
    assert get_area_names(add_source("b", grid=edited_grid)) == ["reading room"]
    with pytest.raises(HomeactError, match="another map"):
        add_source("b", grid=replace(make_two_room_grid(), origin=(0.5, 0.5, 0)))


def test_frame_mismatch_raises():
    add_source("a", make_observation(2, 3))
    with pytest.raises(HomeactError, match="in the frame map, not odom"):
        SemanticMapStore.open(OUTPUT_DIRECTORY, None, {}, frame_id="odom")


def test_corrupt_evidence_raises():
    add_source("a", make_observation(2, 3))
    (OUTPUT_DIRECTORY / "evidence.npz").write_bytes(
        (OUTPUT_DIRECTORY / "evidence.npz").read_bytes()[:200]
    )
    with pytest.raises(HomeactError, match="corrupt"):
        add_source("b")


@pytest.mark.parametrize(
    ("observations", "message"),
    [
        ([], "No stationary person"),
        ([make_observation(2, 3, seconds=2)], "No reading room: at most 2.0 .* min_seconds=5"),
        ([make_observation(2, 3), make_observation(2, 3, "", 270)], "0.10 of .* min_share=0.25"),
        ([make_observation(2, 3, visits=0.2)], "0.20 confidence-weighted visits.* min_visits=0.38"),
        ([make_observation(2, 3, "", label="cooking")], "'areas.cooking=NAME'"),
        ([make_observation(2, 3, "", label="unknown")], "actions were unknown"),
    ],
)
def test_missing_area_is_diagnosed(observations, message):
    store = SemanticMapStore.open(OUTPUT_DIRECTORY, make_two_room_grid(), {})
    store.set_observations("a", observations)
    assert store.write_outputs(plot=False).areas == ()
    assert re.search(message, store.diagnostics[0])


def test_format_2_evidence_retains_visits_and_viewpoints():
    shutil.copytree(V1_DIRECTORY.parents[1] / "v2/area_map", OUTPUT_DIRECTORY)
    store = SemanticMapStore.open(OUTPUT_DIRECTORY, None, {})
    assert store.evidence.viewpoints == {"a": [(2.0, 0.8, 1.5, 1.1)]}
    assert [entry.visits for entry in store.evidence.sources["a"]] == [2.0, 0.2]
    assert get_area_names(store.write_outputs(plot=False)) == ["reading room"]


def test_format_1_map_loads_and_updates():
    shutil.copytree(V1_DIRECTORY, OUTPUT_DIRECTORY)
    for area_map in (
        load_areas(OUTPUT_DIRECTORY),
        SemanticMapStore.open(OUTPUT_DIRECTORY, None, {}).write_outputs(),
    ):
        assert area_map.simulated
        assert area_map.where_is("window seat").use == "reading room"
        assert area_map.where_is("window seat").basis == "people"
        assert area_map.where_is("bedroom").keep_out
