"""Synthetic videos of white blocks, and fake models that detect each block as a person."""

import os
from fractions import Fraction
from functools import partial

import av
import cv2
import numpy as np
import pytest

from homeact.perception import cache, extraction, perceiver
from homeact.perception.backends import Backend
from homeact.perception.detection.detections import Detections
from homeact.perception.encoders import ImageEncoder
from homeact.perception.engines import weights
from homeact.perception.pose.blazepose import Pose, RotatedRoi
from homeact.perception.settings import PerceptionSettings
from homeact.perception.tracking.adaptive import AdaptivePoseTracker
from homeact.perception.tracking.tracker import PoseTracker
from homeact.structures import boxes
from homeact.structures.recording import concatenate_recordings

CUP_CLASS = 41
requires_weights = pytest.mark.skipif(
    "HOMEACT_WEIGHTS" not in os.environ or not weights.find_weights(weights.YOLO),
    reason="HOMEACT_WEIGHTS is not set",
)


def make_frame(*lefts, top=30, size=(20, 50)):
    rgb = np.zeros((120, 240, 3), np.uint8)
    for left in lefts:
        rgb[top : top + size[1], left : left + size[0]] = 255
    return rgb


def make_room_frame(*lefts, top=30, size=(20, 50)):
    """Return `make_frame` with a floor, so that it is never blank, and with textured blocks."""
    rgb = make_frame(*lefts, top=top, size=size)
    texture = cv2.resize(np.random.default_rng(0).integers(100, 256, (10, 5), np.uint8), size)
    for left in lefts:
        block = rgb[top : top + size[1], left : left + size[0], 1]
        block[:] = texture[: block.shape[0], : block.shape[1]]
    rgb[100:] = rgb[100:].clip(min=80)
    return rgb


def make_walking_frames(frame_count=30, start=20):
    return [make_frame(start + 2 * index) for index in range(frame_count)]


def write_clip(path, frames, times=None, codec="libx264", prepare=None, options=None):
    times = np.arange(len(frames)) / 25 if times is None else times
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(codec, rate=25)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        time_base = Fraction(1, 25 if str(path).endswith((".avi", ".h264")) else 1000)
        stream.codec_context.time_base = time_base
        if prepare:
            prepare(stream)
        for timestamp, rgb in zip(times, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            frame.pts, frame.time_base = round(timestamp / time_base), time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def find_blocks(rgb):
    _, _, stats, _ = cv2.connectedComponentsWithStats((rgb[..., 0] > 128).astype(np.uint8))
    return [np.array([x, y, x + w, y + h], np.float32) for x, y, w, h, _ in stats[1:]]


class BlockDetector:
    """Detects upright blocks and one cup. Like YOLO, it misses lying people."""

    def __init__(self):
        self.score, self.call_count = 0.9, 0

    def detect(self, rgb, coarse=False):
        self.call_count += 1
        people = [box for box in find_blocks(rgb) if box[3] - box[1] > box[2] - box[0]]
        return Detections(
            np.array([0] * len(people) + [CUP_CLASS]),
            np.array([self.score] * len(people) + [0.5]),
            np.array([*people, [0, 0, 4, 4]], np.float32),
            [rgb[::8, ::8].astype(np.float32)],
            rgb.shape[1::-1],
        )


class BlockPoseEstimator:
    """With `is_disabled` it finds no pose. With `is_stuck` it reports one without a block."""

    is_disabled = is_stuck = False
    roi_count = 0

    def detect_bodies(self, rgb, box, angle):
        for block in find_blocks(rgb):
            if not self.is_disabled and boxes.compute_iou(block, box) > 0.3:
                yield RotatedRoi(*boxes.compute_center(block), 80, 0), 0.9

    def estimate_poses(self, rgb, rois):
        self.roi_count += len(rois)
        return [self._estimate_pose(rgb, np.array([roi.x, roi.y])) for roi in rois]

    def _estimate_pose(self, rgb, center):
        nearby_boxes = [
            box
            for box in find_blocks(rgb)
            if np.linalg.norm(boxes.compute_center(box) - center) < 20
        ]
        if self.is_stuck and not nearby_boxes:
            nearby_boxes = [np.tile(center, 2) + np.array([-10, -25, 10, 25])]
        if self.is_disabled or not nearby_boxes:
            return None
        box = nearby_boxes[0]
        keypoints = np.linspace([*box[:2], 0], [*box[2:], 0], 33)
        axis = boxes.compute_center(box) - np.array([[0, 0], [0, 30]])
        return Pose(keypoints, np.ones(33), 1.0, axis, box, features=box[:2])


class MeanColorEngine:
    def __init__(self):
        self.call_count = self.image_count = 0

    def infer_batch(self, images):
        self.image_count += len(images)
        self.call_count += 1
        return [[np.append(image.mean(axis=(0, 1)), 100)] for image in images]


class FakeModels:
    """Replaces the real models for the lifetime of `monkeypatch`."""

    def __init__(self, monkeypatch):
        self.detector, self.pose_estimator, self.encoder = (
            BlockDetector(),
            BlockPoseEstimator(),
            MeanColorEngine(),
        )
        self.fingerprint = "first"
        monkeypatch.setattr(cache, "get_model_fingerprint", lambda *_: self.fingerprint)
        for module in (extraction, perceiver):
            monkeypatch.setattr(module, "load_backend", self.load_backend)

    def load_backend(self, settings, model_directory=None):
        tracker_type = AdaptivePoseTracker if settings.is_adaptive else PoseTracker
        create_tracker = partial(
            tracker_type, self.detector, self.pose_estimator, settings.max_people
        )
        encoders = dict.fromkeys(settings.encoders, ImageEncoder(self.encoder))
        return Backend(self.detector, create_tracker, encoders, batch_size=2)


def process_frames(frames, **settings):
    """Return the Recording of `frames` at 10 frames per second."""
    step = perceiver.Perceiver(PerceptionSettings(**settings)).step
    return concatenate_recordings([step(rgb, index / 10) for index, rgb in enumerate(frames)])


def assert_recordings_equal(first, second):
    def get_fields(recording):
        streams = {**vars(recording), **recording.appearance, "appearance": None}
        return {name: getattr(stream, "__dict__", stream) for name, stream in streams.items()}

    np.testing.assert_equal(get_fields(first), get_fields(second))
