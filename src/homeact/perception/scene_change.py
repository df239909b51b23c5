"""Change detection on small thumbnails, which decides when a model has to run again."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from homeact.io.video.frame_sampler import TOLERANCE_SECONDS, FrameSampler

GRID_SIDE = 32
SAMPLES_PER_CELL_SIDE = 4
MIN_CHANGE_LEVELS = 12
MIN_MOTION_CELLS, MAX_MOTION_CELLS = 6, 200
REGION_MARGIN_CELLS = np.array([-2, -2, 3, 3])
WARMUP_SECONDS = 1.2
DETECTION_INTERVALS = ((0.5, 0.0), (0.03, 2.0), (0.002, 4.0), (0.0, 10.0))
"""Pairs of a changed fraction of the frame, and the detection interval in seconds from there up."""


def compute_cell_means(image: np.ndarray) -> np.ndarray:
    """Average the uint8 `image` (height, width[, 3]) over a 32×32 grid, which suppresses noise."""
    # Two resizes are several times faster than area averaging at full resolution.
    samples = cv2.resize(image, (SAMPLES_PER_CELL_SIDE * GRID_SIDE,) * 2)
    return cv2.resize(samples, (GRID_SIDE, GRID_SIDE), interpolation=cv2.INTER_AREA)


def compute_changed_fraction(cells: np.ndarray, reference: np.ndarray | None) -> float:
    """Return the fraction of `cells` that differ from `reference`, or 1 without a reference."""
    if reference is None:
        return 1.0
    return np.count_nonzero(cv2.absdiff(cells, reference) > MIN_CHANGE_LEVELS) / cells.size


def has_untracked_motion(cells: np.ndarray, reference: np.ndarray, regions: np.ndarray) -> bool:
    """Return whether a compact area outside `regions` has changed, as when a person enters.

    Args:
        cells: The `compute_cell_means` of a grayscale frame.
        reference: The same of an earlier frame.
        regions: (n, 4) left, top, right, bottom of the tracked people, as fractions of the frame.
    """
    is_changed = (cv2.absdiff(cells, reference) > MIN_CHANGE_LEVELS).astype(np.uint8)
    corners = (regions * GRID_SIDE + REGION_MARGIN_CELLS).clip(min=0).astype(int)
    for left, top, right, bottom in corners:
        is_changed[top:bottom, left:right] = 0
    changed_count = np.count_nonzero(is_changed)
    if not MIN_MOTION_CELLS <= changed_count <= MAX_MOTION_CELLS:
        return False
    # A moving camera changes many scattered edges instead.
    _, _, statistics, _ = cv2.connectedComponentsWithStats(is_changed)
    return bool(statistics[1:, cv2.CC_STAT_AREA].max() >= max(MIN_MOTION_CELLS, changed_count / 2))


@dataclass
class DetectionScheduler:
    """Selects the frames of the object stream, and those on which the detector runs.

    It does not depend on tracking, so that detection can run ahead in other threads.

    Attributes:
        sampler: Selects the frames of the object stream.
        is_adaptive: Whether to run the detector only as often as the scene changes.
    """

    sampler: FrameSampler
    is_adaptive: bool
    _reference: np.ndarray | None = field(default=None, repr=False)
    _started_at: float = np.inf
    _detected_at: float = -np.inf

    def plan_frame(self, timestamp: float, cells: np.ndarray) -> tuple[bool, bool]:
        """Return whether the frame is in the object stream, and whether the detector runs on it.

        Args:
            timestamp: The frame's time in seconds.
            cells: Its `compute_cell_means`.
        """
        if not self.sampler.should_sample(timestamp):
            return False, False
        self._started_at = min(self._started_at, timestamp)
        if self.is_adaptive and timestamp - self._started_at > WARMUP_SECONDS:
            change = compute_changed_fraction(cells, self._reference)
            interval_seconds = next(pair[1] for pair in DETECTION_INTERVALS if change >= pair[0])
            # A sampled frame can be late within its period, so the elapsed time is rounded.
            if round(timestamp - self._detected_at + TOLERANCE_SECONDS) < interval_seconds:
                return True, False
        self._reference, self._detected_at = cells, timestamp
        return True, True
