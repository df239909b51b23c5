"""The inputs of "Advanced System for Enhancing Location Identification through Human Pose and
Object Detection" (Machines 11(8), 843, 2023): six samples of 9 joints and 57 object classes.

The paper lists neither the joints nor the classes, so both lists are this project's choice.
"""

from homeact.errors import HomeactError
from homeact.features.arrays import Array, flatten_from, get_namespace, take
from homeact.features.missing_values import fill_nan
from homeact.features.objects import max_pool_by_class, sample_object_steps
from homeact.structures.coco import COCO_CLASSES
from homeact.structures.windows import OBJECT_STEPS, Windows

PAIRED_JOINTS = ("shoulder", "wrist", "hip", "knee")
JOINT_NAMES = ("nose", *(f"{side}_{name}" for name in PAIRED_JOINTS for side in ("left", "right")))
EXCLUDED_CLASSES = (
    "person", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat", "traffic light",
    "fire hydrant", "stop sign", "parking meter", "horse", "sheep", "cow", "elephant", "bear",
    "zebra", "giraffe", "skis", "snowboard", "kite", "surfboard",
)  # fmt: skip
HOUSEHOLD_CLASS_INDICES = [
    index for index, name in enumerate(COCO_CLASSES) if name not in EXCLUDED_CLASSES
]
POSE_FEATURE_COUNT = OBJECT_STEPS * len(JOINT_NAMES) * 4


def compute_paper_pose_features(windows: Windows) -> Array:
    """Return x, y, z and visibility of each joint, in MediaPipe's image-normalized coordinates.

    Args:
        windows: Batch with keypoints or with the paper's precomputed features.

    Returns:
        Array `(n, 6, 9 * 4)`.
    """
    if (features := get_precomputed_features(windows)) is not None:
        return _split_steps(features[:, :POSE_FEATURE_COUNT])
    assert windows.skeleton is not None and windows.keypoints is not None
    joint_indices = windows.skeleton.find_joints("head", *JOINT_NAMES)[-len(JOINT_NAMES) :]
    if len(joint_indices) < len(JOINT_NAMES):
        raise HomeactError(f"The paper's features need the joints {', '.join(JOINT_NAMES)}.")
    xp = get_namespace(windows.keypoints)
    image_size = fill_nan(windows.image_size, 1.0)
    width, height = image_size[:, 0], image_size[:, 1]
    scale = xp.stack([width, height, width, xp.ones_like(width)], axis=1)
    points = take(sample_object_steps(windows.keypoints), joint_indices, axis=2)
    return flatten_from(points / scale[:, None, None], axis=2)


def compute_paper_object_features(windows: Windows) -> Array:
    """Return the top confidence of each household class in `windows`, as `(n, 6, 57)`."""
    if (features := get_precomputed_features(windows)) is not None:
        return _split_steps(features[:, POSE_FEATURE_COUNT:])
    assert windows.objects is not None
    scores = max_pool_by_class(windows.objects, windows.objects[..., 1:2])
    return take(scores[..., 0], HOUSEHOLD_CLASS_INDICES, axis=2)


def get_precomputed_features(windows: Windows) -> Array | None:
    """Return the channels of `windows` as `(n, 558)` if they have the paper's shape, else None."""
    expected_shape = (1, POSE_FEATURE_COUNT + OBJECT_STEPS * len(HOUSEHOLD_CLASS_INDICES))
    if windows.channels is None or windows.channels.shape[1:] != expected_shape:
        return None
    return windows.channels[:, 0]


def _split_steps(features: Array) -> Array:
    shape = -1, OBJECT_STEPS, features.shape[1] // OBJECT_STEPS
    return get_namespace(features).reshape(features, shape)
