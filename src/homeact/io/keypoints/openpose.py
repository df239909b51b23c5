"""Reader of OpenPose's `--write_json` output, which has one file per frame."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from homeact.errors import HomeactError
from homeact.io.keypoints.raw_keypoints import RawKeypoints, compute_pose_sizes, make_frame_metadata
from homeact.io.limits import MAX_MARKUP_MB, check_file_size
from homeact.structures.skeleton import load_skeleton

COCO_PREFIX_INDICES = tuple(range(17))
COCO_INDICES_BY_JOINT_COUNT = {
    18: (0, 15, 14, 17, 16, 5, 2, 6, 3, 7, 4, 11, 8, 12, 9, 13, 10),  # OpenPose's COCO model
    25: (0, 16, 15, 18, 17, 5, 2, 6, 3, 7, 4, 12, 9, 13, 10, 14, 11),  # BODY_25
    # COCO, Halpe, COCO-WholeBody and BODY_135 start with COCO's joints, and so does BODY_25B.
    **dict.fromkeys((17, 26, 133, 135), COCO_PREFIX_INDICES),
}
HEAD_JOINT_COUNT = 5
SIGNATURE_SEARCH_BYTES = 4096


def is_openpose_file(path: Path) -> bool:
    """Return whether `path` is a JSON object with a `people` key near its start."""
    if path.suffix.lower() != ".json":
        return False
    with path.open("rb") as file:
        head = file.read(SIGNATURE_SEARCH_BYTES).decode("utf-8-sig", errors="replace")
    return head.lstrip().startswith("{") and '"people"' in head


def read_openpose(files: Sequence[Path], frame_indices: Sequence[int] | np.ndarray) -> RawKeypoints:
    """Read the 2D body joints that COCO also has, or all joints of an unknown model, unnamed.

    Args:
        files: One JSON file per frame.
        frame_indices: (files,) the index of each file in the video.
    """
    rows = [
        (frame_index, *person)
        for frame_index, file in zip(frame_indices, files, strict=True)
        for person in _read_people(file) or [(-1, None)]  # an empty frame counts as sampled
    ]
    row_frames, track_ids, poses = zip(*rows, strict=True)
    joint_counts = {len(pose) for pose in poses if pose is not None} or {17}
    if len(joint_counts) > 1:
        raise HomeactError(f"the poses have different joint counts: {sorted(joint_counts)}")
    missing_pose = np.full((joint_counts.pop(), 3), np.nan, np.float32)
    values = np.stack([missing_pose if pose is None else pose for pose in poses])
    values[(values[..., 2] == 0) | np.isinf(values).any(axis=-1)] = np.nan
    joint_names: tuple[str, ...] = ()
    if values.shape[1] in COCO_INDICES_BY_JOINT_COUNT:
        values, joint_names = (
            values[:, _select_coco_indices(values)],
            load_skeleton("coco17").joints,
        )
    points = values * np.array([1, 1, np.nan], np.float32)
    metadata = make_frame_metadata(row_frames).assign(track=track_ids)
    return RawKeypoints(metadata, points, values[..., 2].clip(0, 1), joint_names)


def _read_people(path: Path) -> list[tuple[int, np.ndarray | None]]:
    """Return each person's track ID, or -1, and their (joints, 3) x, y and confidence."""
    check_file_size(path, MAX_MARKUP_MB)
    try:
        return [
            (
                int(np.ravel(person.get("person_id", -1))[0]),
                np.array(values, np.float32).reshape(-1, 3),
            )
            for person in json.loads(path.read_bytes())["people"]
            if (values := person.get("pose_keypoints_2d") or person.get("pose_keypoints"))
        ]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise HomeactError(
            f"{path.name} is truncated or is not OpenPose JSON ({error}). Delete that file"
        ) from error


def _select_coco_indices(values: np.ndarray) -> list[int]:
    """Return the index of each COCO joint in `values` (rows, joints, 3)."""
    indices = COCO_INDICES_BY_JOINT_COUNT[values.shape[1]]
    if values.shape[1] != 25:
        return list(indices)
    # A file does not name its model. In the wrong order, limb joints enlarge the head.
    body_25_sizes, body_25b_sizes = (
        compute_pose_sizes(values[:, list(order[:HEAD_JOINT_COUNT]), :2])
        for order in (indices, COCO_PREFIX_INDICES)
    )
    differences = (body_25_sizes - body_25b_sizes)[(body_25_sizes > 0) & (body_25b_sizes > 0)]
    return list(COCO_PREFIX_INDICES if np.sign(differences).sum() > 0 else indices)
