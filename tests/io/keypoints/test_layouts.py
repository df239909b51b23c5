"""Inferred keypoint layouts are checked against the data. All poses here are synthetic."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeact.data.loaders.time_series import load_keypoints
from homeact.errors import HomeactError
from homeact.io.keypoints.flat_order import reshape_flat_rows
from homeact.io.time_series.to_recording import read_recordings
from tests.io.keypoints.factories import (
    COCO,
    STANDING_POSE,
    make_poses,
    make_table,
    make_upright_3d,
    save_array,
    write_frame,
)

DISTANT_POSES = make_poses(12) + 400 * np.arange(12, dtype=np.float32)[:, None, None]
"""Twelve people in one frame, or one person in twelve distant frames."""


def read_people(path, **options):
    (recording,) = read_recordings(Path(path), **options).values()
    return recording.people


def load_people(root, **options):
    return next(iter(load_keypoints(root, **options).recordings.values())).people


def is_upright(people, top=0, bottom=-1):
    return bool((people.keypoints[:, bottom, 1] - people.keypoints[:, top, 1] > 1).all())


def write_clips(template, suffix=".npy", frame_count=11):
    for label in "ab":
        for clip in range(2):
            for frame, pose in enumerate(make_poses(frame_count, seed=clip)):
                stem = Path("set", template.format(label=label, clip=clip, frame=frame))
                write_frame(stem, suffix, pose)


@pytest.mark.parametrize(
    ("template", "suffix"),
    [
        ("{label}/{clip}/{frame}", ".npy"),
        ("{label}/{clip}/frame_{frame}", ".csv"),
        ("{label}/{clip}/{frame:04}_keypoints", ".json"),
        ("{label}/clip{clip}_{frame}", ".npy"),
    ],
)
def test_frame_files_form_one_item_in_numeric_order(template, suffix):
    write_clips(template, suffix)
    dataset = load_keypoints("set", hz=10)
    assert dataset.items["label"].tolist() == [*"aabb"]
    people = dataset.recordings[dataset.items["path"][0]].people
    np.testing.assert_allclose(people.keypoints[..., :2], make_poses(11), rtol=1e-6)
    np.testing.assert_allclose(people.times, np.arange(11) / 10)


def test_missing_frame_file_leaves_a_gap_and_frame_files_false_separates_them():
    write_clips("{label}/{clip}/{frame}", frame_count=4)
    Path("set/a/0/2.npy").unlink()
    assert load_people("set", hz=1).times.tolist() == [0, 1, 3]
    assert len(load_keypoints("set", frame_files=False).items) == 15


def test_independent_poses_in_a_label_directory_remain_separate_items():
    for index, shift in enumerate(np.random.default_rng(0).uniform(0, 200, 24)):
        save_array(f"set/{'ab'[index // 12]}/{index}.npy", STANDING_POSE + shift)
    assert len(load_keypoints("set").items) == 24


def test_label_table_lists_frame_directories_or_frames():
    write_clips("{label}/{clip}/{frame}", frame_count=3)
    clip_paths = [f"{label}/{clip}" for label in "ab" for clip in range(2)]
    pd.DataFrame({"path": clip_paths, "label": [*"xyxy"]}).to_csv("set/labels.csv", index=False)
    dataset = load_keypoints("set")
    assert (list(dataset.recordings), dataset.problems) == (clip_paths, ())
    frames = [f"{clip}/{frame}.npy" for clip in clip_paths for frame in range(3)]
    pd.DataFrame({"path": frames, "label": [*"xxxyyy"] * 2}).to_csv("set/labels.csv", index=False)
    assert load_keypoints("set").items["source"].tolist() == np.repeat(clip_paths, 3).tolist()


def test_unnumbered_frames_share_their_directory_as_source():
    for name in ("a/one/x", "a/one/y", "a/two/x", "b/one/x"):
        save_array(f"set/{name}.npy", STANDING_POSE)
    assert load_keypoints("set").items["source"].tolist() == ["a/one", "a/one", "a/two", "b/one"]


@settings(max_examples=20)
@given(st.integers(1, 3), st.sampled_from([12, 40]), st.booleans())
def test_people_axis_is_found_in_either_position(people_count, frame_count, is_people_first):
    poses = np.stack([make_poses(frame_count, i) + 300 * i for i in range(people_count)])
    people = read_people(save_array("a.npy", poses if is_people_first else poses.swapaxes(0, 1)))
    for track_id, expected in enumerate(poses):
        np.testing.assert_equal(people.keypoints[people.person == track_id, :, :2], expected)


@pytest.mark.parametrize(
    ("values", "axes"),
    [
        (DISTANT_POSES[None], ["people", "frames", "joints", "values"]),
        (make_poses(12).swapaxes(0, 1), ["joints", "frames", "values"]),
    ],
)
def test_ambiguous_axes_raise_and_suggested_setting_resolves_them(values, axes):
    save_array("set/a/valid.npy", make_poses())
    save_array("set/b/ambiguous.npy", values)
    with pytest.raises(HomeactError, match=re.escape(f"'data.axes=[{','.join(axes)}]'")):
        load_keypoints("set")
    people = read_people("set/b/ambiguous.npy", axes=axes)
    expected = DISTANT_POSES if "people" in axes else make_poses(12)
    np.testing.assert_equal(people.keypoints[..., :2], expected)


@pytest.mark.parametrize("joint_count", [18, 25, 33])
def test_third_value_with_pixel_coordinates_is_confidence(joint_count):
    values = np.random.default_rng(0).uniform([200, 100, 0.5], [400, 500, 1], (9, joint_count, 3))
    values[0, 0] = 294, 148, 0.89
    people = read_people(save_array("a.npy", values))
    np.testing.assert_equal(people.keypoints[0, 0], [294, 148, np.nan])
    assert people.confidence[0, 0] == pytest.approx(0.89)


def test_ambiguous_third_value_raises_and_suggested_setting_resolves_it():
    values = np.random.default_rng(0).uniform(0.1, 0.9, (9, 25, 3)).astype(np.float32)
    save_array("set/a/clip.npy", values)
    with pytest.raises(HomeactError, match=r"data\.third_value=confidence or .*=depth"):
        load_keypoints("set")
    np.testing.assert_equal(load_people("set", third_value="confidence").confidence, values[..., 2])
    np.testing.assert_equal(load_people("set", third_value="depth", up="-y").keypoints, values)


@pytest.mark.parametrize("suffix", [".npy", ".csv"])
@pytest.mark.parametrize("has_confidence", [False, True])
@pytest.mark.parametrize("offset", [0, 300])
def test_planar_rows_raise_and_suggested_setting_resolves_them(suffix, has_confidence, offset):
    poses = make_poses() - np.float32(offset)
    values = np.dstack([poses, np.full((20, 17), 0.9)]) if has_confidence else poses
    for directory, array in (("interleaved", values), ("planar", values.swapaxes(1, 2))):
        path = save_array(f"{directory}/a/clip.npy", array.reshape(20, -1))
        if suffix == ".csv":
            np.savetxt(path.with_suffix(suffix), np.load(path), delimiter=",")
            path.unlink()
    with pytest.raises(HomeactError, match=r"data\.flat_order=planar"):
        load_keypoints("planar")
    for people in (load_people("interleaved"), load_people("planar", flat_order="planar")):
        np.testing.assert_allclose(people.keypoints[..., :2], poses, rtol=1e-6)


@given(st.permutations(range(17)))
def test_planar_rows_of_a_walking_person_are_detected_in_any_joint_order(order):
    poses = make_poses()[:, order]
    with pytest.raises(HomeactError, match="flat_order=planar"):
        reshape_flat_rows(poses.swapaxes(1, 2).reshape(20, -1), 17, None)


def test_flat_rows_without_detections_skip_the_order_check():
    assert not len(read_people(save_array("a.npy", np.zeros((3, 34)))).times)


def test_zero_padding_is_neither_confidence_nor_depth():
    people = read_people(save_array("a.npy", np.pad(make_poses(), [(0, 0), (0, 0), (0, 1)])))
    assert (people.confidence == 1).all()


@pytest.mark.parametrize(
    "template", ["{side}{Part}", "{part}_{side}", "pose_{s}_{part}", "{S}{Part}"]
)
@pytest.mark.parametrize("skeleton", [None, COCO])
def test_joint_names_match_in_any_spelling_and_column_order(template, skeleton):
    names = ["pose_nose" if "pose" in template else "nose"] + [
        template.format(side=side, s=side[0], S=side[0].upper(), part=part, Part=part.title())
        for side, part in (name.split("_") for name in COCO.joints[1:])
    ]
    names = [name.replace("REar", "rightEar") for name in names]
    table = make_table(make_poses(), names).sample(frac=1, axis=1, random_state=0)
    table.to_csv("a.csv", index=False)
    people = read_people("a.csv", skeleton=skeleton)
    assert people.skeleton == COCO
    np.testing.assert_allclose(people.keypoints[..., :2], make_poses(), rtol=1e-6)


def test_unknown_joint_names_are_read_by_position_only_with_joint_order_setting():
    table = make_table(make_poses(), [f"marker_{letter}" for letter in "abcdefghijklmnopq"])
    table.assign(label="a").to_csv("a.csv", index=False)
    with pytest.raises(HomeactError, match=r"nose is missing.*data\.joint_order=position"):
        load_keypoints("a.csv", skeleton="coco17")
    people = load_people("a.csv", skeleton="coco17", joint_order="position")
    np.testing.assert_allclose(people.keypoints[..., :2], make_poses(), rtol=1e-6)


def test_misspelled_joint_is_missing_and_reported():
    make_table(make_poses(), ["noze", *COCO.joints[1:]]).to_csv("a.csv", index=False)
    (recording,) = read_recordings(Path("a.csv"), skeleton=COCO).values()
    assert np.isnan(recording.people.keypoints[:, 0]).all()
    assert "no columns match the joints nose" in recording.warning


def test_unnamed_joints_in_human36m_order_are_not_read_as_coco():
    poses = make_poses()
    coco_indices = [11, 12, 14, 16, 11, 13, 15, 11, 5, 0, 1, 5, 7, 9, 6, 8, 10]
    people = read_people(save_array("a.npy", poses[:, coco_indices]), skeleton=COCO)
    np.testing.assert_equal(people.keypoints[:, 5:, :2], poses[:, 5:])


def write_c3d(points, names, y_screen):
    content = pytest.importorskip("ezc3d").c3d()
    point = content["parameters"]["POINT"]
    point["RATE"]["value"], point["UNITS"]["value"], point["LABELS"]["value"] = [100], ["m"], names
    content.add_parameter("POINT", "Y_SCREEN", [y_screen])
    content["data"]["points"] = np.vstack([points.T, np.ones((1, *points.T.shape[1:]))])
    Path("set/a").mkdir(parents=True)
    content.write("set/a/clip.c3d")


@pytest.mark.parametrize("names", [list(COCO.joints), [f"m{n}" for n in range(17)]])
@pytest.mark.parametrize("sign", [1, -1])
def test_c3d_is_upright_whether_or_not_its_header_has_the_correct_sign(names, sign):
    write_c3d(make_upright_3d("z") * [1, sign, sign], names, "-Z")
    assert is_upright(load_people("set"))
    assert is_upright(read_people("set/a/clip.c3d"))


@pytest.mark.parametrize("layout", ["c3d", "named", "numbered"])
def test_wrong_up_axis_raises_and_suggested_setting_resolves_it(layout):
    points = make_upright_3d("y")
    if layout == "c3d":
        write_c3d(points * [-1, 1, -1], list(COCO.joints), "+Z")
    else:
        Path("set/a").mkdir(parents=True)
        names = COCO.joints if layout == "named" else [f"p{n}" for n in range(17)]
        make_table(points, names).to_csv("set/a/clip.csv", index=False)
    with pytest.raises(HomeactError, match=r"data\.up=y"):
        load_keypoints("set")
    assert is_upright(load_people("set", up="y"))


def test_lying_people_beside_standing_people_do_not_contradict_the_up_axis():
    save_array("set/stand/clip.npy", make_poses())
    save_array("set/lie/clip.npy", make_poses()[..., ::-1])
    assert len(load_keypoints("set").items) == 2
    assert len(read_people("set/lie/clip.npy").times) == 20


def test_assumed_rate_is_reported(caplog):
    path = save_array("set/a/clip.npy", make_poses())
    load_keypoints("set")
    assert re.search(r"30 Hz.*data\.hz=", caplog.text)
    (recording,) = read_recordings(path, hz=10).values()
    assert "10 Hz" in recording.warning


def test_people_without_track_ids_are_linked_across_frames():
    poses = np.stack([make_poses(), make_poses() + np.float32([400, 0])], axis=1)
    poses[::2, 1, 15, 1] += 20  # the larger pose alternates
    shuffled = poses.copy()
    shuffled[1::3] = shuffled[1::3, ::-1]
    table = make_table(shuffled.reshape(40, 17, 2)).assign(frame=np.arange(40) // 2)
    table.to_csv("a.csv", index=False)
    people = read_people("a.csv")
    for track_id in range(2):
        actual = people.keypoints[people.person == track_id, :, :2]
        np.testing.assert_allclose(actual, poses[:, track_id], rtol=1e-6)


def test_one_person_with_coarse_timestamps_keeps_every_frame():
    make_table(make_poses()).assign(time=np.arange(20) // 10).to_csv("a.csv", index=False)
    people = read_people("a.csv")
    np.testing.assert_allclose(people.times, np.arange(20) / 10)
    assert not people.person.any()
