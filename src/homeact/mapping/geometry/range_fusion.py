"""Bayesian fusion of a person's distance estimates with a prior on the height of the hips."""

from collections.abc import Sequence
from enum import Enum

import numpy as np

ELEVATION_SIGMA = 0.02  # standard deviation of a ray's elevation, in radians
# Student's t likelihoods tolerate a child's torso, or a foot that is not on the floor.
DEGREES_OF_FREEDOM = 4
GRID_SIZE = 160

# Hip heights in meters: on the floor, on a seat or bed, standing, and anything else.
HIP_HEIGHT_MEANS = np.array([0.13, 0.54, 0.9, 0.7])
HIP_HEIGHT_SIGMAS = np.array([0.05, 0.1, 0.08, 0.4])


class Stance(Enum):
    """What the legs indicate. Each value holds the weights of the HIP_HEIGHT_MEANS."""

    STANDING = (0.0, 0.02, 0.83, 0.15)
    LOW = (0.1, 0.7, 0.0, 0.2)  # sitting, crouching or lying
    UNKNOWN = (0.05, 0.4, 0.4, 0.15)


def fuse_distances(
    estimates: Sequence[tuple[float, float]],
    camera_height: float,
    slope: float,
    stance: Stance,
    max_distance: float,
) -> tuple[float, float]:
    """Compute the posterior of the horizontal distance from the camera to the hips.

    Args:
        estimates: Independent distances and their standard deviations, in meters.
        camera_height: Meters above the floor.
        slope: The rise of the ray through the hips per meter of horizontal distance.
        stance: Selects the prior of the hips' height.
        max_distance: The distance at which the hips would be on the floor; may be infinite.

    Returns:
        The posterior median and the root mean square deviation from it, in meters.
    """
    means, sigmas = np.array(estimates).T
    upper = min(float((abs(means) + 5 * sigmas).max()), max_distance)
    distances = np.linspace(0, upper, GRID_SIZE + 1)[1:, None]
    z_scores = (distances - means) / sigmas
    likelihoods = (1 + z_scores**2 / DEGREES_OF_FREEDOM) ** (-(DEGREES_OF_FREEDOM + 1) / 2)
    elevation_sigmas = ELEVATION_SIGMA * distances * (1 + slope**2)
    height_sigmas = np.hypot(HIP_HEIGHT_SIGMAS, elevation_sigmas)
    height_scores = (camera_height + slope * distances - HIP_HEIGHT_MEANS) / height_sigmas
    prior = (np.exp(-0.5 * height_scores**2) / height_sigmas) @ stance.value
    # The constant keeps the posterior defined for a person on a ladder or another story.
    posterior = likelihoods.prod(axis=1) * (prior + 1e-3)
    posterior /= posterior.sum()
    median = np.interp(0.5, posterior.cumsum() - posterior / 2, distances[:, 0])
    return float(median), float(np.sqrt(posterior @ (distances[:, 0] - median) ** 2))
