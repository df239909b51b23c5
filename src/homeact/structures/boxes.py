"""Operations on bounding boxes in (left, top, right, bottom) format."""

import numpy as np

EPSILON = 1e-9


def compute_diagonal(boxes: np.ndarray) -> np.ndarray:
    """Return the (...,) diagonal lengths of `boxes`, shape (..., 4)."""
    return np.hypot(boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1])


def compute_center(boxes: np.ndarray) -> np.ndarray:
    """Return the (..., 2) centers of `boxes`, shape (..., 4)."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def compute_area(boxes: np.ndarray) -> np.ndarray:
    """Return the (...,) areas of `boxes`, shape (..., 4)."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def compute_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the intersection over union of `first` and `second`, (..., 4) boxes that broadcast."""
    intersection = _compute_intersection(first, second)
    return intersection / (compute_area(first) + compute_area(second) - intersection + EPSILON)


def compute_intersection_over_min(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the fraction of the smaller box that lies inside the larger one.

    Args:
        first: (..., 4) boxes.
        second: (..., 4) boxes that broadcast with `first`.
    """
    min_area = np.minimum(compute_area(first), compute_area(second))
    return _compute_intersection(first, second) / (min_area + EPSILON)


def clip_to_image(boxes: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Clip (..., 4) `boxes`, in pixels, to the bounds of `image`, shape (height, width, ...)."""
    height, width = image.shape[:2]
    return np.minimum(np.maximum(boxes, 0), np.array([width, height] * 2, np.float32))


def pad_box(box: np.ndarray, fraction: float) -> np.ndarray:
    """Extend `box`, shape (4,), on each side by `fraction` of its width or height."""
    margin = (box[2:] - box[:2]) * fraction
    return np.concatenate([box[:2] - margin, box[2:] + margin])


def compute_bounding_box(points: np.ndarray) -> np.ndarray:
    """Return the smallest (4,) box that contains `points`, shape (n, 2)."""
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def match_greedy(scores: np.ndarray, min_score: float) -> list[tuple[int, int]]:
    """Match rows to columns one to one, in order of decreasing score.

    Args:
        scores: (rows, columns) similarities.
        min_score: The lowest score of a match.

    Returns:
        The matched (row, column) index pairs.
    """
    matches: dict[int, int] = {}
    for flat_index in np.argsort(-scores, axis=None, kind="stable"):
        row, column = divmod(int(flat_index), scores.shape[1])
        if scores[row, column] < min_score:
            break
        if row not in matches and column not in matches.values():
            matches[row] = column
    return list(matches.items())


def _compute_intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    top_left = np.maximum(first[..., :2], second[..., :2])
    size = np.maximum(np.minimum(first[..., 2:], second[..., 2:]) - top_left, 0)
    return size[..., 0] * size[..., 1]
