"""A buffer of time-stamped transforms, like tf2's. Transforms may arrive late and in any order."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise, product

import numpy as np
from scipy.spatial.transform import Rotation

from homeact.errors import HomeactError

MAX_EXTRAPOLATION_SECONDS = 0.1
POSE_SIZE = 7  # x, y, z, qx, qy, qz, qw


class TransformLookupError(HomeactError):
    """The transform is unknown at the requested stamp."""


def make_pose_matrix(values: Sequence[float] | np.ndarray) -> np.ndarray:
    """Convert the `values` x, y, z, qx, qy, qz, qw to a (4, 4) homogeneous matrix."""
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(values[3:]).as_matrix(), values[:3]
    return matrix


class TransformHistory:
    """The pose of the frame `child` in `parent` over time. A `static` pose is always valid."""

    def __init__(self, parent: str, child: str, static: bool = False) -> None:
        self.parent, self.child, self.static = parent, child, static
        self._stamps, self._values = array("d"), array("d")

    def add_transform(self, stamp: float, values: Sequence[float]) -> None:
        """Insert a transform. As in tf2, one that is non-finite or not normalized is ignored.

        Args:
            stamp: Time in seconds.
            values: x, y, z in meters, and the quaternion qx, qy, qz, qw.
        """
        if not (np.isfinite(values).all() and 0.8 < sum(value**2 for value in values[3:]) < 1.2):
            return
        if self.static:
            self._stamps, self._values = array("d"), array("d")
        index = bisect_right(self._stamps, stamp)
        self._stamps.insert(index, stamp)
        self._values[index * POSE_SIZE : index * POSE_SIZE] = array("d", values)

    def interpolate_pose(self, stamp: float, max_gap_seconds: float) -> np.ndarray:
        """Interpolate the (4, 4) pose linearly, with nlerp for the rotation.

        Args:
            stamp: Time in seconds.
            max_gap_seconds: The longest gap to interpolate across. In a longer one, the nearest
                transform is valid for MAX_EXTRAPOLATION_SECONDS.

        Raises:
            TransformLookupError: If no transform is valid at `stamp`.
        """
        if not self._stamps:
            raise TransformLookupError(f"no transform from {self.parent} to {self.child} is valid")
        if self.static:
            return make_pose_matrix(self._get_values(0))
        end_index = min(bisect_left(self._stamps, stamp), len(self._stamps) - 1)
        start_index = max(end_index - 1, 0)
        start, end = self._stamps[start_index], self._stamps[end_index]
        if start < stamp < end and end - start <= max_gap_seconds:
            first, second = self._get_values(start_index), self._get_values(end_index)
            # q and -q are the same rotation, so choose the sign that gives the shortest path.
            second[3:] *= 1 if first[3:] @ second[3:] >= 0 else -1
            return make_pose_matrix(first + (stamp - start) / (end - start) * (second - first))
        nearest_index = start_index if stamp - start < end - stamp else end_index
        if (offset := abs(self._stamps[nearest_index] - stamp)) > MAX_EXTRAPOLATION_SECONDS:
            raise TransformLookupError(
                f"the nearest transform from {self.parent} to {self.child} is {offset:.1f} s "
                f"from the image at {stamp:.1f} s"
            )
        return make_pose_matrix(self._get_values(nearest_index))

    def get_latest_stamp(self, stamp: float) -> float | None:
        """Return the time in seconds of the last transform at or before `stamp`, or None."""
        index = bisect_right(self._stamps, stamp)
        return self._stamps[index - 1] if index else None

    def get_next_stamp(self, stamp: float) -> float | None:
        """Return the time in seconds of the first transform after `stamp`, or None."""
        index = bisect_right(self._stamps, stamp)
        return self._stamps[index] if index < len(self._stamps) else None

    def prune_before(self, stamp: float) -> None:
        """Discard the transforms before `stamp` seconds, except the last one."""
        count = max(0, bisect_left(self._stamps, stamp) - 1)
        del self._stamps[:count], self._values[: count * POSE_SIZE]

    def prune_after(self, stamp: float) -> None:
        """Discard the transforms after `stamp` seconds."""
        count = bisect_right(self._stamps, stamp)
        del self._stamps[count:], self._values[count * POSE_SIZE :]

    def _get_values(self, index: int) -> np.ndarray:
        return np.array(self._values[index * POSE_SIZE : (index + 1) * POSE_SIZE])


class TfBuffer:
    """A tree of coordinate frames, in which a frame may change its parent or have several.

    Attributes:
        max_gap_seconds: The longest gap across which transforms are interpolated.
        histories: The transform history per child frame and parent frame.
    """

    def __init__(self, max_gap_seconds: float) -> None:
        self.max_gap_seconds = max_gap_seconds
        self.histories: dict[str, dict[str, TransformHistory]] = {}

    def add_transform(
        self, parent: str, child: str, stamp: float, values: Sequence[float], static: bool = False
    ) -> None:
        """Add a transform. As in tf2, one from a frame to itself or without a frame is ignored.

        Args:
            parent: The parent's frame id.
            child: The child's frame id.
            stamp: Time in seconds.
            values: The child's pose in the parent: x, y, z in meters, and qx, qy, qz, qw.
            static: Whether the transform is valid at all times.
        """
        if parent == child or not (parent and child):
            return
        by_parent = self.histories.setdefault(child, {})
        history = by_parent.setdefault(parent, TransformHistory(parent, child, static))
        if static == history.static:
            history.add_transform(stamp, values)

    def list_chains(self, frame_id: str) -> list[list[str]]:
        """List the chains of frames from `frame_id` to a root, both included.

        Where a frame has several parents, the one that appeared last comes first.
        """
        chains, stack = [], [[frame_id]]
        while stack:
            chain = stack.pop()
            if not (parents := self.histories.get(chain[-1])):
                chains.append(chain)
            else:
                stack += [[*chain, parent] for parent in parents if parent not in chain]
        if not chains:
            raise HomeactError(f"The transforms form a loop: {' < '.join(chain)}.")
        return chains

    def list_dynamic_links(self, chain: Sequence[str]) -> list[TransformHistory]:
        """List the non-static transforms along `chain`, which is one of `list_chains`."""
        links = (self.histories[child][parent] for child, parent in pairwise(chain))
        return [link for link in links if not link.static]

    def get_root(self, frame_id: str) -> str:
        """Return the root of the longest chain from `frame_id`."""
        return max(self.list_chains(frame_id), key=len)[-1]

    def is_connected(self, first_frame: str, second_frame: str) -> bool:
        """Return whether `first_frame` and `second_frame` have a common root."""
        return bool(self._list_chain_pairs(first_frame, second_frame))

    def lookup_transform(self, target_frame: str, source_frame: str, stamp: float) -> np.ndarray:
        """Return the (4, 4) pose of `source_frame` in `target_frame` at `stamp` seconds.

        The first path whose transforms are all valid at `stamp` is used.

        Raises:
            TransformLookupError: If the frames are not connected at `stamp`.
        """
        errors = []
        for target_chain, source_chain in self._list_chain_pairs(target_frame, source_frame):
            ancestor = next(name for name in source_chain if name in target_chain)
            try:
                target_pose = self._compose_chain(target_chain, ancestor, stamp)
                source_pose = self._compose_chain(source_chain, ancestor, stamp)
                return np.linalg.inv(target_pose) @ source_pose
            except TransformLookupError as error:
                errors.append(str(error))
        if errors:
            raise TransformLookupError(errors[0])
        root = self.get_root(source_frame)
        detail = "a root frame" if root == source_frame else f"whose root is {root}"
        raise TransformLookupError(
            f"there is no transform from {target_frame} to {source_frame}, {detail}"
        )

    def retain_frames(self, frame_ids: Iterable[str]) -> None:
        """Discard the non-static transforms other than of `frame_ids` and their ancestors."""
        required = {
            name for frame in frame_ids for chain in self.list_chains(frame) for name in chain
        }
        for child in self.histories.keys() - required:
            links = self.histories[child].items()
            self.histories[child] = {parent: link for parent, link in links if link.static}

    def _list_chain_pairs(
        self, first_frame: str, second_frame: str
    ) -> list[tuple[list[str], list[str]]]:
        pairs = product(self.list_chains(first_frame), self.list_chains(second_frame))
        return [(first, second) for first, second in pairs if first[-1] == second[-1]]

    def _compose_chain(self, chain: list[str], ancestor: str, stamp: float) -> np.ndarray:
        pose = np.eye(4)
        for child, parent in pairwise(chain[: chain.index(ancestor) + 1]):
            pose = (
                self.histories[child][parent].interpolate_pose(stamp, self.max_gap_seconds) @ pose
            )
        return pose
