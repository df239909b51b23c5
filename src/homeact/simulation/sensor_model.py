"""Simulates perception output for a scene, with noise, missed detections and false positives."""

from dataclasses import dataclass

import numpy as np

from homeact.simulation.body import SKELETON, make_axis_rotation
from homeact.simulation.scene import OBJECT_CLASSES, Scene
from homeact.structures.coco import COCO_CLASSES
from homeact.structures.recording import Objects, People, Recording

POSE_HZ = 10
OBJECT_FRAME_STRIDE = 10
IMAGE_SIZE = (640, 480)
MIN_DEPTH_METERS = 0.3
HIP_INDICES = SKELETON.find_joints("left_hip", "right_hip")
# The columns are the right, down and forward axes of a camera that faces +x with z up.
OPTICAL_AXES = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


@dataclass(frozen=True)
class PinholeCamera:
    """A pinhole camera with an image of IMAGE_SIZE.

    Attributes:
        position: Meters, of shape (3,).
        yaw: Degrees about z; 0 faces +x.
        pitch: Degrees; positive looks down.
        focal_length: In pixels.
    """

    position: np.ndarray
    yaw: float
    pitch: float
    focal_length: float

    @property
    def axes(self) -> np.ndarray:
        """The (3, 3) rotation from the optical frame to the world frame."""
        return make_axis_rotation(2, self.yaw) @ make_axis_rotation(1, self.pitch) @ OPTICAL_AXES

    def project_points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Project world points into the image.

        Args:
            points: Meters, of shape (..., 3).

        Returns:
            Pixel coordinates of shape (..., 2), and depths in meters of shape (...).
        """
        camera_points = (points - self.position) @ self.axes
        depths = camera_points[..., 2:].clip(min=MIN_DEPTH_METERS)
        pixels = self.focal_length * camera_points[..., :2] / depths
        return pixels + np.divide(IMAGE_SIZE, 2), camera_points[..., 2]


def make_frame_times(duration_seconds: float, start: float = 0.0) -> np.ndarray:
    """Return at least one timestamp at POSE_HZ, for `duration_seconds` from `start` seconds."""
    return start + np.arange(max(1, round(duration_seconds * POSE_HZ))) / POSE_HZ


def simulate_detections(
    scene: Scene, camera: PinholeCamera, noise_scale: float, rng: np.random.Generator
) -> Recording:
    """Simulate the keypoints and object detections of a scene.

    Args:
        scene: The ground truth, sampled at POSE_HZ.
        camera: The observing camera.
        noise_scale: The multiplier of all errors: 1 is typical, and 0 is noise-free.
        rng: The random generator.

    Returns:
        A recording with `people` and `objects`.
    """
    return Recording(
        seconds=float(scene.times[-1] + 1 / POSE_HZ),
        image_size=IMAGE_SIZE,
        people=_simulate_people(scene, camera, noise_scale, rng),
        objects=_simulate_objects(scene, camera, noise_scale, rng),
    )


def _simulate_people(
    scene: Scene, camera: PinholeCamera, noise_scale: float, rng: np.random.Generator
) -> People:
    frame_count = len(scene.times)
    body = np.zeros((frame_count, len(SKELETON.joints), 3)) if scene.body is None else scene.body
    pixels, depth = camera.project_points(body)
    hip_depth = depth[:, HIP_INDICES].mean(axis=1, keepdims=True).clip(min=MIN_DEPTH_METERS)
    pixels_per_meter = camera.focal_length / hip_depth
    in_image = ((pixels >= 0) & (pixels <= IMAGE_SIZE)).all(axis=2) & (depth > MIN_DEPTH_METERS)
    is_visible = in_image & (body[..., 2] >= scene.occlusion_height - 0.01)

    # Each joint has a constant bias and per-frame noise. Both are larger for occluded joints.
    error = rng.normal(0, 0.012, body.shape[1:]) + rng.normal(0, 0.008, body.shape)
    error *= noise_scale * np.where(is_visible, 1, 6)[..., None] * (1, 1, 4)
    relative_depth = (depth - hip_depth) * pixels_per_meter * (1 + noise_scale * rng.normal(0, 0.2))
    keypoints = np.dstack([pixels, relative_depth]) + error * pixels_per_meter[..., None]
    depth_penalty = (depth - hip_depth).clip(0, 0.3)
    confidence = np.where(is_visible, 0.97 - depth_penalty, 0.2)
    confidence += rng.normal(0, 0.04, is_visible.shape)

    gap_start = rng.integers(frame_count) if rng.random() < 0.15 * noise_scale else frame_count
    is_detected = (rng.random(frame_count) >= 0.03 * noise_scale) & (is_visible.sum(axis=1) >= 8)
    is_detected[gap_start : gap_start + rng.integers(3, 15)] = False
    is_detected &= scene.body is not None
    margin = 0.09 * pixels_per_meter
    top_left = np.where(is_visible[..., None], pixels, np.inf).min(axis=1) - margin
    bottom_right = np.where(is_visible[..., None], pixels, -np.inf).max(axis=1) + margin
    boxes = np.hstack([top_left, bottom_right])
    return People(
        SKELETON,
        sampled=scene.times,
        times=scene.times[is_detected],
        person=np.zeros(is_detected.sum(), np.int32),
        boxes=boxes[is_detected].clip(0, IMAGE_SIZE * 2).astype(np.float32),
        keypoints=keypoints[is_detected].astype(np.float32),
        confidence=confidence[is_detected].clip(0, 1).astype(np.float32),
    )


def _simulate_objects(
    scene: Scene, camera: PinholeCamera, noise_scale: float, rng: np.random.Generator
) -> Objects:
    frame_times = scene.times[::OBJECT_FRAME_STRIDE]
    frame_count, object_count = shape = (len(frame_times), len(scene.objects))
    corners = np.empty((*shape, 8, 3))
    for index, scene_object in enumerate(scene.objects):
        corners[:, index] = scene_object.corners[::OBJECT_FRAME_STRIDE]
    pixels, depth = camera.project_points(corners)
    true_boxes = np.concatenate([pixels.min(axis=2), pixels.max(axis=2)], axis=2)
    box_noise = rng.normal(0, 1.5 * noise_scale, true_boxes.shape)
    boxes = (true_boxes + box_noise).clip(0, IMAGE_SIZE * 2)
    true_sizes = true_boxes[..., 2:] - true_boxes[..., :2]
    visible_fractions = (boxes[..., 2:] - boxes[..., :2]) / true_sizes
    is_visible = (visible_fractions > 0.4).all(axis=2) & (depth.min(axis=2) > MIN_DEPTH_METERS)

    # Miss and confusion rates are drawn once per object, so errors are correlated over time.
    kinds = [scene_object.kind for scene_object in scene.objects]
    mean_rates = np.array([OBJECT_CLASSES[kind].detection_rate for kind in kinds])
    detection_rates = 1 - noise_scale * (1 - mean_rates + rng.normal(0, 0.2, object_count))
    is_detected = is_visible & (rng.random(shape) < detection_rates)
    is_confused = rng.random(shape) < noise_scale * 0.12 * rng.exponential(size=object_count)
    true_classes = np.array([COCO_CLASSES.index(kind) for kind in kinds], int)
    confused_classes = np.array(
        [COCO_CLASSES.index(OBJECT_CLASSES[kind].confused_with) for kind in kinds], int
    )
    classes = np.where(is_confused, confused_classes, true_classes)
    scores = (0.25 + 0.6 * detection_rates + rng.normal(0, 0.1, shape)).clip(0.25, 0.97)

    has_false_positive = rng.random(frame_count) < 0.15 * noise_scale
    false_classes = rng.choice([COCO_CLASSES.index(kind) for kind in OBJECT_CLASSES], frame_count)
    top_left = rng.uniform(0, 0.8, (frame_count, 2)) * IMAGE_SIZE
    false_boxes = np.hstack([top_left, top_left + rng.uniform(15, 90, top_left.shape)])
    false_scores = rng.uniform(0.25, 0.45, frame_count)
    mask = np.column_stack([is_detected, has_false_positive])
    return Objects(
        frame_times,
        times=frame_times[np.nonzero(mask)[0]],
        classes=np.column_stack([classes, false_classes])[mask].astype(np.int32),
        scores=np.column_stack([scores, false_scores])[mask].astype(np.float32),
        boxes=np.concatenate([boxes, false_boxes[:, None]], axis=1)[mask].astype(np.float32),
    )
