"""The window validity rule of the paper baseline (Machines 11(8), 843, 2023)."""

import numpy as np

from homeact.features.objects import sample_object_steps
from homeact.structures.windows import Windows

VISIBILITY_THRESHOLD = 0.5
MIN_VISIBLE_JOINTS = 5


def compute_validity_mask(windows: Windows) -> np.ndarray:
    """Mask the windows with at least `MIN_VISIBLE_JOINTS` visible joints at all six samples.

    Args:
        windows: The batch to test. Without keypoints, every window is valid.

    Returns:
        (windows,) bool.
    """
    if windows.keypoints is None:
        return np.ones(len(windows), bool)
    is_visible = sample_object_steps(windows.keypoints)[..., 3] >= VISIBILITY_THRESHOLD
    return (is_visible.sum(axis=2) >= MIN_VISIBLE_JOINTS).all(axis=1)
