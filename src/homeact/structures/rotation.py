"""Rotation matrices for batches of 3D keypoints."""

import numpy as np


def make_rotation_matrix(axis: int, angle: np.ndarray) -> np.ndarray:
    """Build rotations about a coordinate axis, to be applied as `row_vectors @ matrix`.

    Args:
        axis: The index of the rotation axis: 0, 1 or 2.
        angle: (n,) angles in radians. A positive one rotates the higher-numbered of the other two
            axes toward the lower-numbered one.

    Returns:
        (n, 3, 3) float32 matrices.
    """
    first, second = (other for other in range(3) if other != axis)
    matrices = np.zeros((len(angle), 3, 3), np.float32)
    matrices[:, axis, axis] = 1
    matrices[:, first, first] = matrices[:, second, second] = np.cos(angle)
    matrices[:, second, first], matrices[:, first, second] = np.sin(angle), -np.sin(angle)
    return matrices
