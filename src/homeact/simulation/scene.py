"""The ground truth of a simulated clip: a body and objects. Units are meters, with z up."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from homeact.simulation.body import make_axis_rotation


@dataclass(frozen=True)
class ObjectClass:
    """The geometry and detector behavior of one COCO class.

    Attributes:
        size: Depth, width and height in meters.
        detection_rate: The mean probability of detection in a frame.
        confused_with: The class that a misclassification reports.
    """

    size: tuple[float, float, float]
    detection_rate: float
    confused_with: str


OBJECT_CLASSES = {
    "bed": ObjectClass((2.0, 1.5, 0.55), 0.8, "couch"),
    "book": ObjectClass((0.12, 0.25, 0.16), 0.5, "laptop"),
    "bottle": ObjectClass((0.08, 0.08, 0.25), 0.6, "cup"),
    "cell phone": ObjectClass((0.03, 0.07, 0.14), 0.35, "remote"),
    "chair": ObjectClass((0.5, 0.5, 0.9), 0.65, "couch"),
    "clock": ObjectClass((0.1, 0.25, 0.25), 0.6, "bowl"),
    "couch": ObjectClass((0.9, 2.0, 0.85), 0.8, "bed"),
    "cup": ObjectClass((0.09, 0.09, 0.11), 0.45, "bottle"),
    "dining table": ObjectClass((0.8, 1.3, 0.74), 0.6, "bench"),
    "laptop": ObjectClass((0.25, 0.34, 0.22), 0.7, "book"),
    "potted plant": ObjectClass((0.4, 0.4, 0.8), 0.7, "vase"),
    "remote": ObjectClass((0.1, 0.15, 0.05), 0.35, "cell phone"),
    "sports ball": ObjectClass((0.5, 0.5, 0.5), 0.5, "vase"),
    "tv": ObjectClass((0.1, 1.0, 0.6), 0.8, "laptop"),
}
UNIT_CUBE_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


@dataclass(frozen=True)
class SceneObject:
    """An object, modeled as an oriented box.

    Attributes:
        kind: A key of OBJECT_CLASSES.
        corners: Shape (frames, 8, 3), or (1, 8, 3) for a static object.
    """

    kind: str
    corners: np.ndarray

    @classmethod
    def from_center(
        cls, kind: str, center: np.ndarray | tuple[float, ...], yaw: float = 0.0
    ) -> "SceneObject":
        """Create an object around a center point.

        Args:
            kind: A key of OBJECT_CLASSES.
            center: Meters, of shape (3,) or (frames, 3).
            yaw: Degrees about z.
        """
        corners = UNIT_CUBE_CORNERS * OBJECT_CLASSES[kind].size @ make_axis_rotation(2, yaw).T
        return cls(kind, np.reshape(center, (-1, 1, 3)) + corners)

    @classmethod
    def from_floor_position(cls, kind: str, x: float, y: float, yaw: float = 0.0) -> "SceneObject":
        """Create a static object that rests on the floor.

        Args:
            kind: A key of OBJECT_CLASSES.
            x: Its center's x, in meters.
            y: Its center's y, in meters.
            yaw: Degrees about z.
        """
        return cls.from_center(kind, (x, y, OBJECT_CLASSES[kind].size[2] / 2), yaw)


@dataclass(frozen=True)
class Scene:
    """The 3D state of a clip.

    Attributes:
        times: Seconds, of shape (frames,).
        body: Landmarks of shape (frames, 33, 3), or None if there is no person.
        objects: The furniture, handheld objects and clutter.
        occlusion_height: Joints below this height are occluded, as by a table.
    """

    times: np.ndarray
    body: np.ndarray | None
    objects: tuple[SceneObject, ...]
    occlusion_height: float = 0.0

    def transform(self, x: float, y: float, yaw: float) -> "Scene":
        """Return a copy rotated by `yaw` degrees about z, then translated by (`x`, `y`) meters."""
        rotation, translation = make_axis_rotation(2, yaw).T, np.array([x, y, 0])
        return replace(
            self,
            body=None if self.body is None else self.body @ rotation + translation,
            objects=tuple(
                SceneObject(scene_object.kind, scene_object.corners @ rotation + translation)
                for scene_object in self.objects
            ),
        )
