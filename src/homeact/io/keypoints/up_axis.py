"""Validation of a file's assumed up axis against the direction of the bodies in it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from homeact.io.keypoints.raw_keypoints import compute_pose_sizes
from homeact.io.time_series.options import LayoutError

BODY_LEVEL_PATTERNS = {
    "head": re.compile(r"nose|head|^[lr][fb]hd$"),
    "shoulder": re.compile(r"shoulder|^[lr]_?sho$"),
    "hip": re.compile(r"hip|pelvis|^[lr]_?[ap]si?s?$"),
    "knee": re.compile(r"knee|^[lr]_?kne$"),
    "foot": re.compile(r"ankle|heel|foot|toe|^[lr]_?(ank|hee)$"),
}
"""Joint and marker names, from the top of a standing body to the bottom."""

MIN_SEGMENT_COSINE = 0.5
MIN_BODY_COSINE = 0.8
MIN_BODY_LENGTH = 0.5  # in pose sizes
MIN_UNNAMED_JOINTS = 10
MIN_ELONGATION = 2.0
MIN_VOTE_FRACTION = 0.3
MIN_VOTE_RATIO = 2.0
MIN_BELOW_ORIGIN_FRACTION = 0.9
SAMPLE_SIZE = 200


@dataclass
class UpAxisVotes:
    """Votes for the up axis of a dataset. Each file has one vote, divided among its poses.

    Attributes:
        assumed_axis: The up axis that the last file was read with.
        file_count: The number of files added.
        agreeing_votes: The votes for each file's assumed axis.
        contradicting_votes: The other votes, by axis.
    """

    assumed_axis: str = ""
    file_count: int = 0
    agreeing_votes: float = 0.0
    contradicting_votes: dict[str, float] = field(default_factory=dict)

    def add_file(self, assumed_axis: str, votes: Mapping[str, float]) -> None:
        """Count a file that was read with `assumed_axis` and has `votes` (`compute_up_votes`)."""
        self.assumed_axis = assumed_axis
        self.file_count += 1
        self.agreeing_votes += votes.get(assumed_axis, 0.0)
        for axis, fraction in votes.items():
            if axis != assumed_axis:
                self.contradicting_votes[axis] = self.contradicting_votes.get(axis, 0.0) + fraction

    def check_assumed_axis(self, path: str) -> None:
        """Raise LayoutError if the bodies in the dataset `path` mostly point along another axis."""
        threshold = max(MIN_VOTE_FRACTION * self.file_count, MIN_VOTE_RATIO * self.agreeing_votes)
        axes = sorted(axis for axis, count in self.contradicting_votes.items() if count > threshold)
        if axes:
            reason = (
                f"{path}: the up axis is assumed to be {self.assumed_axis}, but most bodies point "
                f"along {' or '.join(axes)}, so either that is up or the people are lying down"
            )
            raise LayoutError(reason, "up", [*axes, self.assumed_axis])


def compute_up_votes(points: np.ndarray, joint_names: Sequence[str]) -> dict[str, float]:
    """Estimate the feet-to-head direction of a sample of poses.

    Args:
        points: (rows, joints, 2 or 3) in the file's axes.
        joint_names: The name of each joint. If they name no body parts, an elongated pose votes
            for both directions of its long axis.

    Returns:
        The fraction of poses that point along each axis, such as `-y`.
    """
    points = points[np.isfinite(points[..., 0]).any(axis=1)]
    points = points[:: len(points) // SAMPLE_SIZE + 1]
    if not len(points):
        return {}
    level_centers = {
        level: _average_joints(points[:, indices])
        for level, pattern in BODY_LEVEL_PATTERNS.items()
        if (indices := [index for index, name in enumerate(joint_names) if pattern.search(name)])
    }
    if len(level_centers) >= 3 or level_centers.keys() == {"head", "foot"}:
        counts = _count_body_directions(level_centers, compute_pose_sizes(points))
    elif points.shape[1] >= MIN_UNNAMED_JOINTS:
        counts = _count_long_axes(points)
    else:
        return {}
    return {axis: count / len(points) for axis, count in counts.items() if count}


def check_not_inverted(path: str, assumed_axis: str, votes: Mapping[str, float]) -> None:
    """Raise LayoutError if the bodies in one file are upside down.

    Other directions are no evidence, since the person may be lying down throughout the file.

    Args:
        path: The file, for the error message.
        assumed_axis: The up axis that the file was read with.
        votes: The result of `compute_up_votes`.
    """
    opposite_axis = _negate_axis(assumed_axis)
    if votes.get(opposite_axis, 0.0) - votes.get(assumed_axis, 0.0) > MIN_VOTE_FRACTION:
        reason = f"{path}: the bodies are upside down if the up axis is {assumed_axis}"
        raise LayoutError(reason, "up", [opposite_axis, assumed_axis])


def resolve_header_up_axis(header_axis: str, points: np.ndarray, joint_names: Sequence[str]) -> str:
    """Return the up axis of a motion capture file.

    A C3D header describes the viewer's screen, and its sign can be wrong. Capture volumes have
    their origin on the floor, so markers below the origin contradict the header.

    Args:
        header_axis: The up axis in the header, such as `-z`.
        points: (rows, markers, 3) in the file's axes.
        joint_names: The name of each marker.
    """
    if header_axis.removeprefix("-") not in ("x", "y", "z"):
        raise LayoutError(f"the header's up axis is {header_axis!r}", "up", ["z", "y"])
    is_negative = header_axis.startswith("-")
    opposite_axis = _negate_axis(header_axis)
    heights = points[..., "xyz".index(header_axis[-1])] * (-1 if is_negative else 1)
    heights = heights[np.isfinite(heights)]
    if not len(heights) or (heights < 0).mean() < MIN_BELOW_ORIGIN_FRACTION:
        return header_axis
    votes = compute_up_votes(points, joint_names)
    margin = votes.get(header_axis, 0.0) - votes.get(opposite_axis, 0.0)
    if margin > 0:
        return header_axis
    if margin < 0 or is_negative:
        return opposite_axis
    reason = (
        f"the header's up axis is {header_axis}, but the markers are below the origin on that axis"
    )
    raise LayoutError(reason, "up", [opposite_axis, header_axis])


def _negate_axis(axis: str) -> str:
    return axis[1:] if axis.startswith("-") else f"-{axis}"


def _average_joints(points: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(points, axis=1) / np.isfinite(points).sum(axis=1)


def _count_body_directions(
    level_centers: dict[str, np.ndarray], pose_sizes: np.ndarray
) -> Counter[str]:
    """Count poses whose visible segments align with an axis, ignoring thighs since people sit."""
    levels, centers = list(level_centers), np.stack(list(level_centers.values()), axis=1)
    segments = centers[:, :-1] - centers[:, 1:]
    lengths = np.nansum(segments, axis=1) / np.fmax(pose_sizes, np.finfo(np.float32).tiny)[:, None]
    segments = segments[:, [level != "knee" for level in levels[1:]]]
    is_visible = np.isfinite(segments).all(axis=-1)
    segments = np.where(is_visible[..., None], segments, 0)
    has_evidence = is_visible.sum(axis=1) >= min(2, segments.shape[1])
    body_vectors = segments.sum(axis=1)
    with np.errstate(invalid="ignore"):
        segment_cosines = segments / np.linalg.norm(segments, axis=-1, keepdims=True)
        body_cosines = body_vectors / np.linalg.norm(body_vectors, axis=-1, keepdims=True)
    counts: Counter[str] = Counter()
    for index, axis in enumerate("xyz"[: body_vectors.shape[1]]):
        for sign, direction in ((1, axis), (-1, f"-{axis}")):
            is_aligned = (sign * segment_cosines[..., index] > MIN_SEGMENT_COSINE) | ~is_visible
            is_straight = sign * body_cosines[:, index] > MIN_BODY_COSINE
            is_straight &= sign * lengths[:, index] > MIN_BODY_LENGTH
            counts[direction] = int((has_evidence & is_aligned.all(axis=1) & is_straight).sum())
    return counts


def _count_long_axes(points: np.ndarray) -> Counter[str]:
    extents = np.nan_to_num(np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1))
    is_elongated = extents.max(axis=1) > MIN_ELONGATION * extents.min(axis=1)
    counts = Counter("xyz"[index] for index in extents.argmax(axis=1)[is_elongated])
    return counts + Counter({f"-{axis}": count for axis, count in counts.items()})
