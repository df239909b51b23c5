"""OpenPose JSON, NTU skeletons, MediaPipe Holistic rows and tables of one pose per photo."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeact.data.loaders.time_series import load_keypoints
from homeact.errors import HomeactError
from homeact.io.time_series.to_recording import read_recordings
from tests.io.keypoints.factories import COCO, make_poses, make_table, save_array

# The orders of POSE_*_BODY_PARTS in OpenPose's poseParameters.cpp.
ARMS = "right_shoulder right_elbow right_wrist left_shoulder left_elbow left_wrist"
LEGS = "right_hip right_knee right_ankle left_hip left_knee left_ankle"
FACE = "right_eye left_eye right_ear left_ear"
FEET = "left_ankle " * 3 + "right_ankle " * 3
OPENPOSE_MODELS = {
    "COCO": f"nose neck {ARMS} {LEGS} {FACE}",
    "BODY_25": f"nose neck {ARMS} mid_hip {LEGS} {FACE} {FEET}",
    "BODY_25B": f"{' '.join(COCO.joints)} neck head_top {FEET}",
}


def read_people(path):
    [recording] = read_recordings(Path(path)).values()
    return recording.people


def write_openpose(path, poses, model="BODY_25", missing_joints=()):
    people = []
    for pose in poses:
        joints = dict(zip(COCO.joints, pose.tolist(), strict=True))
        joints["neck"], joints["mid_hip"] = pose[5:7].mean(0).tolist(), pose[11:13].mean(0).tolist()
        joints["head_top"] = (pose[0] - [0, 25]).tolist()
        values = [
            [0, 0, 0] if name in missing_joints else [*joints[name], 0.75]
            for name in OPENPOSE_MODELS[model].split()
        ]
        people.append({"person_id": [-1], "pose_keypoints_2d": np.ravel(values).tolist()})
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps({"version": 1.3, "people": people}))


@settings(max_examples=30)
@given(st.sampled_from(list(OPENPOSE_MODELS)), st.sets(st.sampled_from(COCO.joints[3:])))
def test_openpose_models_map_to_coco_joints(model, missing_joints):
    pose = make_poses(1)[0]
    write_openpose("a.json", [pose], model, missing_joints)
    people = read_people("a.json")
    pose[COCO.find_joints(*missing_joints)] = np.nan
    assert people.skeleton == COCO
    np.testing.assert_allclose(people.keypoints[0, :, :2], pose)
    np.testing.assert_equal(people.confidence[0], np.where(np.isnan(pose[:, 0]), np.nan, 0.75))


@pytest.mark.parametrize("template", ["v_{:012}_keypoints", "take/{}", "cam01.{:04}"])
def test_openpose_frames_form_one_item_with_linked_people(template):
    for index, pose in enumerate(make_poses(20)):
        poses = [pose, pose / 2 + [600, 0]][:: (-1) ** index]
        write_openpose(f"set/walk/{template.format(index)}.json", poses if index else [])
    [recording] = load_keypoints("set").recordings.values()
    people = recording.people
    assert len(people.sampled) == 20
    assert np.bincount(people.person).tolist() == [19, 19]
    assert np.ptp(people.keypoints[people.person == 0, 0, 0]) < 100


def test_openpose_unknown_model_loads_after_suggested_deletion():
    Path("take").mkdir()
    for index in range(2):
        person = {"pose_keypoints_2d": [30, 40, 1, 50, 60, 1, 70, 90, 1]}
        Path(f"take/{index}.json").write_text(json.dumps({"people": [person]}))
    Path("take/2.json").write_text('{"people": [{')
    Path("labels.csv").write_text("path,label\ntake,walk\n")
    with pytest.raises(HomeactError, match=r"2\.json is truncated.*Delete that file"):
        load_keypoints("labels.csv")
    Path("take/2.json").unlink()
    [recording] = load_keypoints("labels.csv").recordings.values()
    assert recording.people.keypoints[1, :, 0].tolist() == [30, 50, 70]


@settings(max_examples=15)
@given(st.lists(st.lists(st.integers(0, 1), unique=True), min_size=1, max_size=5).filter(any))
def test_ntu_bodies_keep_their_identity_and_frame(frames):
    lines = [str(len(frames))]
    for bodies in frames:
        lines.append(str(len(bodies)))
        for body in bodies:  # the IDs are equal as floats
            lines += [f"7205759403793110{body} 0 1 1 1 1 0 0.02 0.05 2", "25"]
            lines += [f"{joint} 1 {body + 2} {'9 ' * 8}{min(joint, 2)}" for joint in range(25)]
    Path("a.skeleton").write_text("\r\n".join(lines))
    people = read_people("a.skeleton")
    rows = list(zip((people.times * 30).round(), people.keypoints[:, 1, 2] - 2, strict=True))
    assert sorted(rows) == [(i, body) for i, bodies in enumerate(frames) for body in sorted(bodies)]
    identities = set(zip(people.person, people.keypoints[:, 1, 2], strict=True))
    assert len(identities) == len(set(people.person)) == len({body for _, body in rows})
    assert np.isnan(people.keypoints[:, 0]).all()
    assert (people.keypoints[:, people.skeleton.joints.index("left_wrist"), :2] == [-6, -1]).all()
    Path("a.skeleton").write_text("\r\n".join(lines[:-1]))
    with pytest.raises(HomeactError, match="truncated"):
        read_people("a.skeleton")


@pytest.mark.parametrize("width", [1662, 258])
def test_holistic_frame_files_give_the_pose_and_reject_another_order(width):
    generator = np.random.default_rng(0)
    poses = generator.uniform(0.1, 0.9, (3, 33, 4)).astype(np.float32)
    rows = np.hstack([poses.reshape(3, -1), generator.uniform(-1, 1, (3, width - 132))])
    for index, row in enumerate(rows):
        save_array(f"set/wave/0/{index}.npy", row)
    [recording] = load_keypoints("set", up="-y").recordings.values()
    np.testing.assert_allclose(recording.people.keypoints, poses[..., :3])
    np.testing.assert_allclose(recording.people.confidence, poses[..., 3])
    with pytest.raises(HomeactError, match="Save the pose first"):
        read_people(save_array("pose_last.npy", np.roll(rows, -132, axis=1)))


def test_rows_that_name_images_are_independent_poses():
    poses = make_poses(6)
    names = ["0.jpg", "1.jpg", "2.jpg"] * 2  # the names restart in each class
    table = make_table(poses).assign(image_name=names, label=["sit"] * 3 + ["stand"] * 3)
    table.to_csv("photos.csv", index=False)
    dataset = load_keypoints("photos.csv")
    assert dataset.items["label"].tolist() == table["label"].tolist()
    keypoints = [dataset.recordings[path].people.keypoints for path in dataset.items["path"]]
    np.testing.assert_allclose(np.concatenate(keypoints)[..., :2], poses)


def test_suggested_rows_setting_reads_sparse_timestamps_as_poses():
    make_table(make_poses(4)).assign(time=[0, 5, 10, 15], label="sit").to_csv("a.csv", index=False)
    with pytest.raises(HomeactError, match=r"data\.rows=true"):
        load_keypoints("a.csv")
    assert len(load_keypoints("a.csv", rows=True).items) == 4
    assert len(read_recordings(Path("a.csv"), rows=True)) == 4
