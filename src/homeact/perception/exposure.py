"""Detects uniform and underexposed frames, in which the models would only read noise."""

import cv2
import numpy as np

GRID_SIDE = 16
MIN_CONTRAST_LEVELS = 12
MIN_PEAK_LEVEL = 40
MIN_SCENE_LEVEL = 25
MAX_HIGHLIGHT_CELLS = 4  # A status LED or a burned-in clock does not light the scene.


def is_blank_frame(cells: np.ndarray) -> bool:
    """Return whether the RGB frame whose `compute_cell_means` are `cells` is uniform or dark."""
    # Averaging over large cells removes sensor noise, which would be measured as contrast.
    means = cv2.resize(cells, (GRID_SIDE, GRID_SIDE), interpolation=cv2.INTER_AREA)
    channels = np.ascontiguousarray(means.reshape(-1, 3).T)
    levels = np.sort(channels.max(axis=0))
    return bool(
        np.ptp(channels, axis=1).max() < MIN_CONTRAST_LEVELS
        or levels[-1] < MIN_PEAK_LEVEL
        or levels[-1 - MAX_HIGHLIGHT_CELLS] < MIN_SCENE_LEVEL
    )
