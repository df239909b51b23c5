"""Online mapping of ROS messages. Frames are queued until their transforms arrive."""

import logging
import time
import uuid
from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from homeact.errors import HomeactError
from homeact.io.ros.bag import get_frame_id, get_stamp
from homeact.io.ros.images import decode_color
from homeact.io.video.frame_sampler import FrameSampler
from homeact.mapping.areas import AreaMap
from homeact.mapping.geometry.calibration import parse_camera_info
from homeact.mapping.geometry.camera import Camera, CameraIntrinsics
from homeact.mapping.geometry.camera_pose import CameraPoseProvider
from homeact.mapping.geometry.tf_buffer import TransformLookupError
from homeact.mapping.mapper import Mapper, check_trained_on_real_data, get_area_types
from homeact.mapping.observations import ObservationGrid
from homeact.mapping.sources.depth import decode_point_cloud, find_nearest_depth
from homeact.mapping.store import SemanticMapStore
from homeact.runtime.bundle import Bundle
from homeact.runtime.stream import Stream, Update

logger = logging.getLogger(__name__)

TRANSFORM_TIMEOUT_SECONDS = 3.0
TRANSFORM_CACHE_SECONDS = 30.0
DEPTH_QUEUE_SIZE = 30


@dataclass(frozen=True)
class PendingFrame:
    """A recognized frame whose camera pose is not resolved yet.

    Attributes:
        update: The recognition result.
        frame_id: The image's tf frame.
        stamp: The image's header stamp, in seconds.
        wall_time: Unix time in seconds, since header stamps may be simulation time.
    """

    update: Update
    frame_id: str
    stamp: float
    wall_time: float


class OnlineMapper:
    """Recognizes actions in image messages, and maps them once the camera pose is known.

    Attributes:
        bundle: The action model.
        store: Receives the observations.
        pose_provider: Resolves camera poses. The caller adds transforms and poses to it.
        image_topic: The resolved topic name, which tells whether images are rectified.
        positions: (2,) map position in meters per track id in the last mapped frame.
        latest_stamp: Header stamp of the latest image, in seconds.
        has_received_image: Whether any image has arrived.
    """

    def __init__(
        self,
        bundle: Bundle,
        store: SemanticMapStore,
        pose_provider: CameraPoseProvider,
        image_topic: str,
    ) -> None:
        check_trained_on_real_data(bundle)
        self.bundle = bundle
        self.store = store
        self.pose_provider = pose_provider
        self.image_topic = image_topic
        self.positions: dict[int, np.ndarray] = {}
        self.has_received_image = False
        observations = ObservationGrid(store.evidence.settings.half_life_days)
        self._mapper = Mapper(store.floor_plan, get_area_types(bundle, {}), observations)
        self._source_key = f"live-{uuid.uuid4().hex[:12]}"
        self._intrinsics: CameraIntrinsics | None = None
        self._depth_intrinsics: dict[str, CameraIntrinsics] = {}
        self._has_warned_about_depth = False
        self._depth_messages: deque[Any] = deque(maxlen=DEPTH_QUEUE_SIZE)
        self._reset_stream()

    def _reset_stream(self) -> None:
        self.latest_stamp = -np.inf
        self._time_origin: tuple[float, float] | None = None  # first stamp and its wall time
        self._sampler = FrameSampler(self.bundle.perception.frame_rate_hz)
        self._stream = Stream(self.bundle)
        self._stream.warm_up()
        self._pending_frames: deque[PendingFrame] = deque()

    def add_camera_info(self, message: Any) -> None:
        """Set the intrinsics from the `CameraInfo` `message`."""
        self._intrinsics = parse_camera_info(message, self.image_topic, "camera_info")

    def add_depth_camera_info(self, message: Any) -> None:
        """Set the intrinsics of depth images in the frame of the `CameraInfo` `message`."""
        intrinsics = parse_camera_info(message, "depth", "depth_camera_info")
        self._depth_intrinsics[get_frame_id(message)] = intrinsics

    def add_depth(self, message: Any) -> None:
        """Queue the depth image `message` for pairing with color images."""
        self._depth_messages.append(message)

    def add_image(self, message: Any) -> Update | None:
        """Recognize and queue the color image `message`. Return None if it is not sampled."""
        self.has_received_image = True
        stamp = get_stamp(message)
        # Time jumps back when a simulator or a bag restarts.
        if stamp < self.latest_stamp - TRANSFORM_TIMEOUT_SECONDS:
            self.pose_provider.reset_history(stamp + TRANSFORM_TIMEOUT_SECONDS)
            self._reset_stream()
        if stamp <= self.latest_stamp:
            raise HomeactError(
                f"Dropped an image on {self.image_topic}: its stamp, {stamp:.3f} s, is not later "
                f"than the previous one, {self.latest_stamp:.3f} s."
            )
        self.latest_stamp = self.pose_provider.current_stamp = stamp
        self._time_origin = self._time_origin or (stamp, time.time())
        first_stamp, first_wall_time = self._time_origin
        elapsed = stamp - first_stamp
        self.pose_provider.prune_history(stamp - TRANSFORM_CACHE_SECONDS)
        if not self._sampler.should_sample(elapsed):
            return None
        if update := self._stream.push(decode_color(message), elapsed):
            self._pending_frames.append(
                PendingFrame(update, get_frame_id(message), stamp, first_wall_time + elapsed)
            )
        return update

    def map_pending_frames(self) -> None:
        """Map the queued frames whose camera is known. Drop those that timed out, and raise."""
        reason = None
        while self._pending_frames:
            frame = self._pending_frames[0]
            try:
                camera = self._resolve_camera(frame)
                self.positions = self._mapper.add_frame(frame.update, camera, frame.wall_time)
            except HomeactError as error:
                if self.latest_stamp - frame.stamp <= TRANSFORM_TIMEOUT_SECONDS:
                    break
                reason = str(error)
                if isinstance(error, TransformLookupError):
                    reason = self.pose_provider.diagnose_tf_chain(frame.frame_id) or reason
                self.positions = {}
            self._pending_frames.popleft()
        if reason:
            raise HomeactError(f"Images are not being mapped: {reason}")

    def write_outputs(self, plot: bool = False) -> AreaMap:
        """Update the stored area map. `plot` also draws areas.png, which blocks for about 1 s."""
        if observations := list(self._mapper.observations):
            self.store.set_observations(self._source_key, observations)
        return self.store.write_outputs(plot=plot)

    def _resolve_camera(self, frame: PendingFrame) -> Camera:
        image_size = frame.update.seen.image_size
        if self._intrinsics is None or image_size is None:
            raise HomeactError("no calibration has arrived on camera_info.")
        intrinsics = self._intrinsics.scale_to(image_size)
        pose = self.pose_provider.lookup_camera_pose(frame.frame_id, frame.stamp)
        if not self.store.floor_plan.contains_point(pose[:2, 3]):
            raise HomeactError(f"the camera is outside the map, at {pose[:2, 3].round(1)}.")
        if (depth := find_nearest_depth(self._depth_messages, frame.stamp)) is None:
            return Camera(intrinsics, pose)
        return Camera(intrinsics, pose, partial(self._load_point_cloud, depth, intrinsics, frame))

    def _load_point_cloud(
        self, depth: Any, color_intrinsics: CameraIntrinsics, frame: PendingFrame
    ) -> np.ndarray:
        intrinsics = self._depth_intrinsics.get(get_frame_id(depth))
        try:
            return decode_point_cloud(
                depth, intrinsics, color_intrinsics, frame.frame_id, self.pose_provider, frame.stamp
            )
        except HomeactError as error:
            if not self._has_warned_about_depth:
                logger.warning("Mapping without depth: %s.", str(error).rstrip("."))
            self._has_warned_about_depth = True
            return np.empty((0, 3))
