"""Assignment of a track ID to every pose of a keypoint file."""

import numpy as np
import pandas as pd

from homeact.io.keypoints.raw_keypoints import compute_pose_distances, compute_pose_sizes

MAX_LINK_DISTANCE = 1.0  # in pose sizes
TRACK_TIMEOUT_SECONDS = 2.0


def assign_track_ids(
    times: np.ndarray, file_track_ids: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Renumber a file's tracks, and link the poses without a track by distance.

    Args:
        times: (rows,) sorted timestamps in seconds.
        file_track_ids: (rows,) IDs from the file. A negative or missing value means no track.
        points: (rows, joints, 2) coordinates.

    Returns:
        (rows,) int32 track IDs from 0, unique within each timestamp.
    """
    track_ids = pd.factorize(file_track_ids)[0]
    track_ids[pd.to_numeric(file_track_ids, errors="coerce") < 0] = -1
    # Of several poses with one ID in a frame, the largest keeps it.
    order = np.argsort(-compute_pose_sizes(points), kind="stable")
    keys = pd.DataFrame({"time": times[order], "id": track_ids[order]})
    track_ids[order[keys.duplicated().to_numpy()]] = -1
    if len(untracked := np.flatnonzero(track_ids < 0)):
        linked_ids = _link_poses(times[untracked], points[untracked])
        track_ids[untracked] = track_ids.max() + 1 + linked_ids
    return pd.factorize(track_ids)[0].astype(np.int32)


def _link_poses(times: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Associate poses greedily by distance. If no frame has two poses, all are one track."""
    track_ids = np.zeros(len(times), int)
    if np.diff(times).all():
        return track_ids
    last_row_by_track: dict[int, int] = {}
    track_count = 0
    for rows in np.split(np.arange(len(times)), np.flatnonzero(np.diff(times)) + 1):
        min_time = times[rows[0]] - TRACK_TIMEOUT_SECONDS
        active_rows = np.array(
            [row for row in last_row_by_track.values() if times[row] >= min_time], int
        )
        last_row_by_track = dict(
            zip(track_ids[active_rows].tolist(), active_rows.tolist(), strict=True)
        )
        distances = compute_pose_distances(points[rows, None], points[None, active_rows])
        distances[np.isnan(distances)] = np.inf
        track_ids[rows] = -1
        while distances.size and distances.min() <= MAX_LINK_DISTANCE:
            pose_index, active_index = np.unravel_index(distances.argmin(), distances.shape)
            track_ids[rows[pose_index]] = track_ids[active_rows[active_index]]
            distances[pose_index, :] = distances[:, active_index] = np.inf
        for row in rows[track_ids[rows] < 0]:
            track_ids[row], track_count = track_count, track_count + 1
        last_row_by_track.update(zip(track_ids[rows].tolist(), rows.tolist(), strict=True))
    return track_ids
