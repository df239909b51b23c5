import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeact.data.loaders.cad60 import load_cad60
from homeact.data.loaders.msr_daily import load_msr_daily
from homeact.data.loaders.ntu import load_ntu
from homeact.data.loaders.nw_ucla import load_nw_ucla
from homeact.data.loaders.uci_har import load_uci_har
from homeact.errors import HomeactError

JOINTS = np.arange(1.0, 61).reshape(20, 3)


def test_nw_ucla_tests_on_third_view_and_reports_corrupt_file():
    Path("a05_s01_e00_v01.json").write_text("{")
    Path("a06_s02_e00_v03.json").write_text(json.dumps({"skeletons": [JOINTS.tolist()] * 3}))
    dataset = load_nw_ucla(".")
    assert dataset.items[["label", "person", "split"]].to_numpy().tolist() == [
        ["sit_down", "s01", "train"],
        ["stand_up", "s02", "test"],
    ]
    assert [issue.path for issue in dataset.problems] == ["a05_s01_e00_v01.json"]
    [recording] = dataset.recordings.values()
    assert recording.people.keypoints[0, 0].tolist() == [-1, -2, 3]


def test_msr_daily_tests_on_even_subjects():
    rows = [[frame, joint + 1, *JOINTS[joint]] for frame in (1, 2) for joint in range(20)]
    for subject in (1, 2):
        np.savetxt(f"a03_s0{subject}_e01_skeleton_proj.txt", rows)
    items = load_msr_daily(".").items
    assert items[["label", "split"]].to_numpy().tolist() == [
        ["read_book", "train"],
        ["read_book", "test"],
    ]


def assert_kinect_frames(recording, body_counts):
    """Check that frame i has the first body, `JOINTS + i`, wherever it has any body."""
    indices = np.flatnonzero(body_counts)
    is_tracked = np.isfinite(recording.people.keypoints).all(axis=(1, 2))
    np.testing.assert_allclose(recording.people.times[is_tracked], indices / 30)
    expected = (JOINTS + indices[:, None, None]) * [-1, -1, 1]
    np.testing.assert_allclose(recording.people.keypoints[is_tracked], expected)


@settings(max_examples=10)
@given(st.lists(st.integers(0, 2), min_size=1, max_size=6).filter(any))
def test_msr_daily_reads_first_skeleton_of_authors_format(body_counts):
    lines = [f"{len(body_counts)} 20"]
    for frame_index, body_count in enumerate(body_counts):
        lines.append(str(40 * body_count))
        for body_index in range(body_count):
            for x, y, z in JOINTS + frame_index + 100 * body_index:
                lines += [f"{x} {y} {z} 1", "0.5 0.5 20000 1"]
    Path("a03_s01_e01_skeleton.txt").write_text("\r\n".join(lines))
    Path("a03_s02_e01_skeleton.txt").write_text("\r\n".join(lines[:-1]))
    dataset = load_msr_daily(".")
    assert_kinect_frames(dataset.recordings["a03_s01_e01_skeleton.txt"], body_counts)
    assert ["truncated" in issue.reason for issue in dataset.problems] == [True]


def test_nw_ucla_reads_authors_frame_files_in_numeric_order():
    body_counts = [1, 0, 2, *[1] * 9]
    (directory := Path("multiview_action/view_3/a05_s01_e00")).mkdir(parents=True)
    (directory / "fileList.txt").write_text("1 2")
    for index, body_count in enumerate(body_counts):
        rows = [row for body in range(body_count) for row in JOINTS + index + 100 * body]
        lines = [str(body_count), *(f"{x},{y},{z},2" for x, y, z in rows)]
        (directory / f"frame_{index}_tc_{99 - index}_skeletons.txt").write_text("\n".join(lines))
    dataset = load_nw_ucla(".")
    assert dataset.items[["label", "split"]].to_numpy().tolist() == [["sit_down", "test"]]
    assert_kinect_frames(dataset.recordings[directory.as_posix()], body_counts)


def test_ntu_labels_by_action_code_and_splits_by_subject():
    joints = "".join(f"{index} {index % 2} 3 0 0 0 0 0 0 0 0 2\n" for index in range(25))
    for subject in (2, 3):
        Path(f"S001C002P00{subject}R001A007.skeleton").write_text(f"1\n1\n7 0\n25\n{joints}")
    dataset = load_ntu(".")
    assert len(dataset.recordings) == 2
    assert dataset.items[["label", "person", "split"]].to_numpy().tolist() == [
        ["A007", "P002", "train"],
        ["A007", "P003", "test"],
    ]


def test_cad60_windows_appear_once_for_each_room_of_their_activity():
    Path("data1").mkdir()
    Path("data1/activityLabel.txt").write_text("01,drinking water,\n02,still,\nEND\n")
    Path("data1/01.txt").write_text((",".join(map(str, range(171))) + ",\n") * 270 + "END\n")
    assert load_cad60(".").items[["start", "end"]].to_numpy().tolist() == [[0, 4], [4, 8]]
    rooms = load_cad60(".", by_room=True).items["room"].value_counts().to_dict()
    assert rooms == {"bedroom": 2, "kitchen": 2, "living_room": 2, "office": 2}


@pytest.mark.parametrize("load", [load_cad60, load_msr_daily, load_ntu, load_nw_ucla, load_uci_har])
def test_wrong_directory_raises_with_expected_pattern(load):
    with pytest.raises(HomeactError, match="no file matches"):
        load(".")


def unpack_dataset(real_data, name):
    with tarfile.open(real_data / f"{name}.tar.xz") as archive:
        archive.extractall(filter="data")
    return name


@pytest.mark.parametrize(
    ("name", "load", "item_count", "class_count"),
    [
        ("cad60", load_cad60, 547, 12),
        ("nw_ucla", load_nw_ucla, 1484, 10),
        ("msr_daily", load_msr_daily, 320, 16),
    ],
)
def test_real_skeletons_are_upright_in_meters_facing_the_camera(
    real_data, name, load, item_count, class_count
):
    dataset = load(unpack_dataset(real_data, name))
    assert (len(dataset.items), dataset.items["label"].nunique()) == (item_count, class_count)
    people = [recording.people for recording in dataset.recordings.values()]
    pose = np.nanmedian(np.vstack([entry.keypoints for entry in people]), axis=0)
    head, knee, left, right = pose[
        people[0].skeleton.find_joints("head", "left_knee", "left_shoulder", "right_shoulder")
    ]
    assert 0.6 < knee[1] - head[1] < 1.4
    assert left[0] > right[0]


def test_real_uci_har_split_is_person_disjoint(real_data):
    dataset = load_uci_har(unpack_dataset(real_data, "uci_har"))
    assert dataset.items.groupby("split")["person"].nunique().to_dict() == {"train": 21, "test": 9}
    assert dataset.recordings.matrix.shape == (10299, 561)
