import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from homeact.data.loaders.time_series import load_keypoints, load_table
from homeact.errors import HomeactError
from homeact.io.keypoints.joint_mapping import UP_AXIS_ROTATIONS
from homeact.io.time_series.to_recording import read_recordings
from homeact.structures.skeleton import load_skeleton

SEEDS = st.integers(0, 99)
MEDIAPIPE = load_skeleton("mediapipe33")


def make_random_array(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.1, 0.9, shape).astype(np.float32)


def save_file(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        Path(name).write_text(content)
    else:
        content.to_csv(name, index=False)
    return Path(name)


def read_recording(path, **options):
    (recording,) = read_recordings(path, **options).values()
    return recording


def get_item_rows(dataset, *columns):
    return dataset.items[list(columns)].round(3).to_numpy().tolist()


@given(
    SEEDS,
    st.sampled_from(["{axis}{n}", "{axis}_{n}", "Landmark {n} {axis}", "{name}.{axis}"]),
    st.sampled_from([(), ("v",), ("visibility",)]),
)
def test_mediapipe_table_is_scaled_to_pixels_for_any_column_naming_and_order(
    seed, template, extra_axes
):
    axes = ("x", "y", "z", *extra_axes)
    values = make_random_array(4, 33, len(axes), seed=seed)
    joints = enumerate(MEDIAPIPE.joints)
    names = [template.format(axis=axis, n=n, name=name) for n, name in joints for axis in axes]
    table = pd.DataFrame(values.reshape(4, -1), columns=names).sample(
        frac=1, axis=1, random_state=seed
    )
    people = read_recording(save_file("a.csv", table), image_size=[640, 480]).people
    assert people.skeleton == MEDIAPIPE
    np.testing.assert_allclose(people.keypoints, values[..., :3] * [640, 480, 640], rtol=1e-5)
    np.testing.assert_allclose(people.confidence, values[..., 3] if extra_axes else 1, rtol=1e-5)


def write_text_files(poses):
    for frame, pose in enumerate(poses, start=1):
        save_file(f"set/wave/clip_{frame}.txt", " ".join(map(str, [0, 0.5, 0.5, 1, 1, *pose.flat])))


def write_json(poses):
    keys = ("x", "y", "visible")
    frames = [[{"keypoints": dict(zip(keys, pose.T.tolist(), strict=True))}] for pose in poses]
    save_file("set/wave/clip.json", json.dumps(frames))


def write_array(poses):
    Path("set/wave").mkdir(parents=True)
    np.save("set/wave/clip.npy", poses)


@pytest.mark.parametrize("write", [write_text_files, write_json, write_array])
def test_ultralytics_joints_at_the_origin_are_missing(write):
    poses = make_random_array(12, 17, 3)
    poses[3, 9] = 0, 0, 0.1
    write(poses)
    dataset = load_keypoints("set", hz=10)
    [recording] = dataset.recordings.values()
    poses[3, 9] = np.nan
    assert (recording.people.skeleton.name, get_item_rows(dataset, "label")) == (
        "coco17",
        [["wave"]],
    )
    assert recording.seconds == pytest.approx(1.2)
    np.testing.assert_allclose(recording.people.keypoints[..., :2], poses[..., :2], rtol=1e-6)
    np.testing.assert_allclose(recording.people.confidence, poses[..., 2], rtol=1e-6)
    assert np.isnan(recording.people.keypoints[..., 2]).all()


@given(SEEDS, st.integers(1, 5), st.integers(1, 3))
def test_array_with_people_axis_preserves_each_track(seed, frame_count, people_count):
    np.savez(
        "a.npz",
        keypoints=(values := make_random_array(frame_count, people_count, 33, 4, seed=seed)),
        other=[1],
    )
    people = read_recording(Path("a.npz"), axes=["frames", "people", "joints", "values"]).people
    for track_id in range(people_count):
        np.testing.assert_equal(
            people.keypoints[people.person == track_id], values[:, track_id, :, :3]
        )


def test_object_array_is_not_unpickled():
    np.save("a.npy", np.array([{"x": 1}]))
    with pytest.raises(HomeactError, match=r"a\.npy.*Python objects"):
        read_recording(Path("a.npy"))


def test_marker_table_is_split_by_subject_and_uses_custom_skeleton():
    names = [f"{axis}{n}" for n in (1, 2, 3) for axis in "XYZ"]
    table = pd.DataFrame(np.tile(np.arange(1.0, 10), (8, 1)), columns=names)
    table = table.assign(subject_id=[1] * 4 + [2] * 4, activity=[1, 1, 2, 2] * 2)
    table.loc[1, "X2"] = np.nan
    skeleton_file = save_file("skeleton.yaml", "joints: [head, left_wrist, right_wrist]")
    dataset = load_keypoints(save_file("a.csv", table), skeleton=skeleton_file, hz=100)
    assert get_item_rows(dataset, "path", "person", "label", "start", "end")[1:3] == [
        ["a.csv:2", "1", "2", 0.02, 0.03],
        ["a.csv:6", "2", "1", 0, 0.01],
    ]
    people = dataset.recordings["a.csv:2"].people
    assert people.skeleton.joints[0] == "head"
    np.testing.assert_equal(people.keypoints[1], [[1, -3, 2], [np.nan] * 3, [7, -9, 8]])


@pytest.mark.parametrize("up", UP_AXIS_ROTATIONS)
def test_every_up_axis_is_rotated_to_negative_y_without_reflection(up):
    axis = np.eye(3)["xyz".index(up[-1])] * (-1 if up.startswith("-") else 1)
    assert (np.array(UP_AXIS_ROTATIONS[up]) @ axis).tolist() == [0, -1, 0]
    assert np.linalg.det(UP_AXIS_ROTATIONS[up]) == pytest.approx(1)


def write_c3d(name, points):
    content = pytest.importorskip("ezc3d").c3d()
    point = content["parameters"]["POINT"]
    point["RATE"]["value"], point["UNITS"]["value"] = [100], ["mm"]
    point["LABELS"]["value"] = ["Anna:HEAD", "Anna:LWRA", "*3"]
    content["data"]["points"] = np.vstack([points.T, np.ones((1, *points.T.shape[1:]))])
    content.write(name)
    return Path(name)


@given(SEEDS, st.integers(2, 9))
def test_c3d_markers_are_in_meters_at_the_header_rate(seed, frame_count):
    points = make_random_array(frame_count, 3, 3, seed=seed) * 1000
    points[1, 1] = np.nan
    people = read_recording(write_c3d("a.c3d", points), hz=7).people
    assert people.skeleton.joints == ("head", "lwra")
    np.testing.assert_allclose(people.times, np.arange(frame_count) / 100)
    expected = points[:, :2, [0, 2, 1]] * [0.001, -0.001, 0.001]
    np.testing.assert_allclose(people.keypoints, expected, rtol=1e-5)


@pytest.mark.parametrize("size", [520, 5000])
def test_truncated_c3d_file_raises(size):
    path = write_c3d("a.c3d", make_random_array(200, 3, 3))
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(HomeactError, match="truncated"):
        read_recording(path)


@pytest.mark.parametrize("name", ["a.c3d", "a.npy", "a.npz", "a.json", "a.csv", "a.xlsx"])
@pytest.mark.parametrize("content", ["", "nonsense", "[1, 2]"])
def test_corrupt_file_is_reported_and_other_files_load(name, content):
    write_array(make_random_array(3, 17, 3))
    save_file(f"set/wave/{name}", content)
    dataset = load_keypoints("set")
    assert list(dataset.recordings) == ["wave/clip.npy"]
    assert name in dataset.problems[0].reason


def test_feature_rows_exclude_and_report_index_and_text_columns():
    table = "id,Subject,f1,f2,note,Class\n1,7,0.5,,ok,NA\n2,8,1.5,2,fine,1.0\n"
    dataset = load_table(save_file("a.csv", table))
    assert get_item_rows(dataset, "path", "label", "person") == [
        ["a.csv:2", "NA", "7"],
        ["a.csv:3", "1.0", "8"],
    ]
    row = dataset.recordings["a.csv:3"]
    assert (row.seconds, row.channels.names) == (0, ("f1", "f2"))
    np.testing.assert_equal(row.channels.values, [[1.5, 2]])
    assert dataset.problems[0].reason.endswith("id, note")


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
@pytest.mark.parametrize("label_index", [0, 558])
def test_headerless_rows_have_label_in_first_or_last_column(separator, label_index):
    values = make_random_array(3, 558)
    table = pd.DataFrame(values)
    table.insert(label_index, "label", ["read", "eat", "read"])
    table.to_csv("rows.txt", sep=separator, header=False, index=False)
    dataset = load_table("rows.txt")
    assert dataset.items["label"].tolist() == ["read", "eat", "read"]
    np.testing.assert_allclose(dataset.recordings.matrix, values, rtol=1e-6)
    reloaded = read_recordings(Path("rows.txt"), channel_names=dataset.recordings.column_names)
    np.testing.assert_equal(reloaded.matrix, dataset.recordings.matrix)


def test_file_name_is_the_label_of_its_feature_rows():
    for label in ("eat", "read"):
        np.savetxt(f"{label}.txt", make_random_array(2, 558))
    dataset = load_table(".")
    assert dataset.items["label"].tolist() == ["eat", "eat", "read", "read"]
    assert "source" not in dataset.items


def test_invalid_cells_of_all_files_are_reported_together():
    save_file("a.csv", "x,y,label\n1,2,a\n1,oops,a\n3,4,b\n")
    save_file("b.csv", "x,y,label\n1,2,\n3,4,b\n")
    with pytest.raises(HomeactError, match=r"(?s)a\.csv.*line 3: y 'oops'.*b\.csv.*line 2"):
        load_table(".")
    assert load_table(".", skip_bad_rows=True).items["path"].tolist() == [
        "a.csv:2",
        "a.csv:4",
        "b.csv:3",
    ]


def test_sensor_labels_become_spans_and_timestamp_restart_splits_recordings():
    times = [*range(0, 800, 100), 0, 100]
    table = pd.DataFrame(
        {"time (ms)": times, "ax": range(10), "activity": [*"aaa", "", "", *"bbbbb"]}
    )
    dataset = load_table(save_file("a.csv", table))
    assert get_item_rows(dataset, "path", "start", "end", "label") == [
        ["a.csv:2", 0, 0.2, "a"],
        ["a.csv:2", 0.5, 0.7, "b"],
        ["a.csv:10", 0, 0.1, "b"],
    ]
    assert "without a label, from line 5" in dataset.problems[0].reason
    assert get_item_rows(load_table("a.csv", background="idle"), "start", "label")[1] == [
        0.3,
        "idle",
    ]


@given(st.permutations(range(12)))
def test_sensor_rows_in_any_order_give_one_recording(order):
    table = pd.DataFrame({"t": 1e9 + np.array(order) / 8, "ay": 0, "ax": order})
    channels = read_recording(save_file("a.csv", table), channel_names=("ax", "ay")).channels
    assert channels.values[:, 0].tolist() == list(range(12))


def test_milliseconds_without_a_unit_raise():
    with pytest.raises(HomeactError, match="time_ms"):
        load_table(save_file("a.csv", "time,ax,label\n0,1,a\n20,2,a\n40,3,b\n"))


@pytest.mark.parametrize("span", ["101,102", "1,2"])
def test_span_table_accepts_absolute_or_relative_times(span):
    save_file("day.csv", pd.DataFrame({"time": 100 + np.arange(30) / 10, "ax": 1.0}))
    save_file("labels.csv", f"path,start,end,label\nday.csv,{span},eat\n")
    assert get_item_rows(load_table("."), "path", "start", "end") == [["day.csv", 1, 2]]


def test_real_mediapipe_table(real_data):
    recording = read_recording(real_data / "formats/mediapipe_xyz.csv")
    assert recording.people.keypoints.shape == (25, 33, 3)
    assert recording.people.keypoints[0, 0] == pytest.approx([0.510015, 0.160861, 0.275566], 1e-5)


def test_infinite_joint_is_missing_and_its_frame_is_kept():
    poses = make_random_array(3, 17, 2)
    poses[1, 4, 0] = np.inf
    np.save("a.npy", poses)
    keypoints = read_recording(Path("a.npy")).people.keypoints
    assert np.argwhere(np.isnan(keypoints[..., 0])).tolist() == [[1, 4]]
