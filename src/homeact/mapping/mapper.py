"""Conversion of one frame's activities and objects to observations in the map frame."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from enum import Enum
from functools import cache
from typing import NamedTuple

import numpy as np

from homeact.errors import HomeactError
from homeact.mapping.geometry.camera import Camera, Viewpoint
from homeact.mapping.geometry.floor_plan import FloorPlan, MapPosition
from homeact.mapping.geometry.localization import (
    RangeBearingEstimate,
    localize_box,
    localize_furniture,
    localize_person,
)
from homeact.mapping.observations import NO_AREA_TYPE, Observation, ObservationGrid
from homeact.mapping.visits import VisitCounter
from homeact.runtime.area_labels import get_class_areas
from homeact.runtime.bundle import Bundle
from homeact.runtime.segmenter import UNKNOWN
from homeact.runtime.stream import Activity, Update
from homeact.structures.coco import COCO_CLASSES
from homeact.structures.recording import Objects, People

# Limits on the time between two localizations of one person. A longer gap counts as the maximum.
MIN_INTERVAL_SECONDS, MAX_INTERVAL_SECONDS = 0.45, 2.0
MIN_WALKING_SPEED = 0.7  # meters per second
MIN_OBJECT_SCORE = 0.4
# Most time in a home is none of the classes, even where one of them regularly occurs.
UNKNOWN_WEIGHT = 0.15
VIEWPOINT_BIN_SIZES = (0.5, 0.5, np.pi / 4)  # x and y in meters, and yaw in radians


class ObjectPrior(NamedTuple):
    """The area type and size that are assumed for an object class.

    Attributes:
        action: The action whose area type the object indicates.
        default_area_type: The area type if `action` has none.
        length: Typical length in meters.
        is_on_floor: Whether the object stands on the ground plane.
    """

    action: str
    default_area_type: str
    length: float
    is_on_floor: bool = True


OBJECT_PRIORS = {
    "bed": ObjectPrior("lying_on_bed", "bedroom", 2.0),
    "couch": ObjectPrior("sitting_on_sofa", "living room", 1.8),
    "dining table": ObjectPrior("drinking", "dining room", 1.4),
    "laptop": ObjectPrior("using_laptop", "study room", 0.38, is_on_floor=False),
    "oven": ObjectPrior("cooking", "kitchen", 0.85),
    "refrigerator": ObjectPrior("cooking", "kitchen", 1.7),
    "toilet": ObjectPrior("", "bathroom", 0.75),
}


class Outcome(Enum):
    """The result of mapping one observation of a person. Checkpoints store the values."""

    MAPPED = "mapped"
    BEHIND_WALL = "behind_wall"
    WITHOUT_AREA_TYPE = "without_area_type"  # counted in addition to one of the other two


def check_trained_on_real_data(bundle: Bundle) -> None:
    """Raise if `bundle`, which is about to map a real home, was trained on simulated data."""
    if bundle.manifest.simulated:
        raise HomeactError(
            f"bundle={bundle.folder} was trained on simulated data, so its predictions on real "
            "video are meaningless. Train on real clips (homeact train data=clips "
            "data.root=CLIPS), or try it with homeact map source=simulated."
        )


def get_area_types(bundle: Bundle, overrides: Mapping[str, str | None]) -> dict[str, str]:
    """Return the area type per action of `bundle`, after applying the user's `overrides`."""
    area_types = get_class_areas([*bundle.classes, UNKNOWN], {**bundle.areas, **overrides})
    if not area_types:
        raise HomeactError(
            f"None of the bundle's actions has an area: {', '.join(bundle.classes)}. "
            f"Set at least one, such as 'areas.{bundle.classes[0]}=hall'."
        )
    return area_types


class Mapper:
    """Localizes people and furniture frame by frame, and accumulates the observations.

    Attributes:
        floor_plan: Rejects positions that the camera cannot see.
        area_types: The area type per action.
        observations: Receives the observations.
        outcome_counts: The number of person observations per outcome.
        viewpoints: One camera viewpoint per bin of VIEWPOINT_BIN_SIZES.
    """

    def __init__(
        self, floor_plan: FloorPlan, area_types: Mapping[str, str], observations: ObservationGrid
    ) -> None:
        self.floor_plan = floor_plan
        self.area_types = area_types
        self.observations = observations
        self.outcome_counts: Counter[Outcome] = Counter()
        self.viewpoints: dict[tuple[float, ...], Viewpoint] = {}
        self._visit_counter = VisitCounter(observations)
        self._tracks: dict[int, tuple[float, np.ndarray]] = {}  # last timestamp and position
        self._last_objects_timestamp = -np.inf

    def add_frame(self, update: Update, camera: Camera, timestamp: float) -> dict[int, np.ndarray]:
        """Add the observations of one frame.

        Args:
            update: The recognition result for the frame.
            camera: The camera at the time of the frame.
            timestamp: Unix time of the frame, in seconds.

        Returns:
            The latest (2,) map position in meters per track id that is active in the frame.
        """
        self.add_viewpoint(camera.get_viewpoint())
        if camera.get_point_cloud is not None:
            camera = replace(camera, get_point_cloud=cache(camera.get_point_cloud))
        if (objects := update.seen.objects) is not None and len(objects.sampled):
            self._add_objects(objects, camera, timestamp)
        active_ids = {activity.person for activity in update.activities}
        self._tracks = {
            track_id: (last_timestamp, point)
            for track_id, (last_timestamp, point) in self._tracks.items()
            if track_id in active_ids or timestamp - last_timestamp < MAX_INTERVAL_SECONDS
        }
        if (people := update.seen.people) is not None:
            for activity in update.activities:
                self._add_person(activity, people, camera, timestamp)
        return {
            track_id: point
            for track_id, (_, point) in self._tracks.items()
            if track_id in active_ids
        }

    def add_viewpoint(self, viewpoint: Viewpoint) -> None:
        """Store `viewpoint` for areas.png, unless its bin already has one."""
        key = tuple(np.floor_divide(viewpoint[:3], VIEWPOINT_BIN_SIZES).tolist())
        self.viewpoints.setdefault(key, viewpoint)

    def _add_person(
        self, activity: Activity, people: People, camera: Camera, timestamp: float
    ) -> None:
        last_timestamp, last_point = self._tracks.get(activity.person, (-np.inf, None))
        indices = np.flatnonzero(people.person == activity.person)
        if (elapsed := timestamp - last_timestamp) < MIN_INTERVAL_SECONDS or len(indices) == 0:
            return
        index = indices[0]
        detection = people.keypoints[index], people.confidence[index], people.boxes[index]
        if (estimate := localize_person(camera, people.skeleton, *detection)) is None:
            return
        self._tracks[activity.person] = timestamp, estimate.point
        if last_point is None or activity.action is None:
            return
        # The label lags, so a walking person still has that of the previous action.
        displacement = np.linalg.norm(estimate.point - last_point)
        if displacement > max(MIN_WALKING_SPEED * elapsed, estimate.sigma):
            return
        scores = activity.actions or {activity.action: activity.confidence}
        typed_scores = {name: score for name, score in scores.items() if name in self.area_types}
        if not typed_scores:
            self.outcome_counts[Outcome.WITHOUT_AREA_TYPE] += 1
        position = self.floor_plan.find_visible_position(estimate)
        self.outcome_counts[Outcome.BEHIND_WALL if position is None else Outcome.MAPPED] += 1
        if position is None:
            return
        duration = min(elapsed, MAX_INTERVAL_SECONDS)
        # An action without an area type is negative evidence for every type at its position,
        # unless it is concurrent with one that has a type.
        for action, score in (typed_scores or {activity.action: activity.confidence}).items():
            # The score of `unknown` is that of the best class, which is low for a clear negative.
            confidence = max(score, 1 - score) if action == UNKNOWN else score
            visits = self._visit_counter.count_action(
                action, confidence, duration, position.point, timestamp
            )
            is_negative = action == UNKNOWN and not typed_scores
            seconds = duration * confidence * (UNKNOWN_WEIGHT if is_negative else 1)
            area_type = self.area_types.get(action, NO_AREA_TYPE)
            self._add_observation(
                estimate, position, area_type, action, "people", seconds, timestamp, float(visits)
            )

    def _add_objects(self, objects: Objects, camera: Camera, timestamp: float) -> None:
        elapsed = min(timestamp - self._last_objects_timestamp, 1.0)
        self._last_objects_timestamp = timestamp
        for index, score, box in zip(objects.classes, objects.scores, objects.boxes, strict=True):
            name = COCO_CLASSES[index]
            if (prior := OBJECT_PRIORS.get(name)) and score >= MIN_OBJECT_SCORE:
                localize_object = localize_furniture if prior.is_on_floor else localize_box
                estimate = localize_object(camera, box, prior.length)
                if estimate and (position := self.floor_plan.find_visible_position(estimate)):
                    area_type = self.area_types.get(prior.action, prior.default_area_type)
                    self._add_observation(
                        estimate, position, area_type, name, "objects", elapsed * score, timestamp
                    )

    def _add_observation(
        self,
        estimate: RangeBearingEstimate,
        position: MapPosition,
        area_type: str,
        label: str,
        basis: str,
        seconds: float,
        timestamp: float,
        visits: float | None = None,
    ) -> None:
        x, y, access_x, access_y = map(float, (*position.point, *position.access_point))
        observation = Observation(
            area_type=area_type,
            label=label,
            basis=basis,
            method=estimate.method,
            x=x,
            y=y,
            access_x=access_x,
            access_y=access_y,
            sigma=estimate.sigma,
            seconds=float(seconds),
            timestamp=timestamp,
            visits=visits,
        )
        self.observations.add_observation(observation)
