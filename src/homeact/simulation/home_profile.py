"""The per-home parameters of the simulator."""

from dataclasses import dataclass

import numpy as np

from homeact.simulation.body import Person
from homeact.simulation.scene import OBJECT_CLASSES

PEOPLE_PER_HOME = 2


@dataclass(frozen=True)
class HomeProfile:
    """Parameters shared by all clips of one home, which cause domain shift between homes.

    Attributes:
        people: The residents.
        clutter: The object classes that may appear in the background.
        camera_height: Meters above the floor.
        focal_length: In pixels.
        noise_scale: The multiplier of all detection errors.
    """

    people: tuple[Person, ...]
    clutter: tuple[str, ...]
    camera_height: float
    focal_length: float
    noise_scale: float

    @classmethod
    def sample(cls, rng: np.random.Generator) -> "HomeProfile":
        """Draw a random profile from `rng`."""
        return cls(
            people=tuple(Person.sample(rng) for _ in range(PEOPLE_PER_HOME)),
            clutter=tuple(rng.choice(list(OBJECT_CLASSES), 7, replace=False)),
            camera_height=rng.uniform(1.0, 1.5),
            focal_length=rng.uniform(420, 560),
            noise_scale=rng.uniform(0.8, 1.3),
        )
