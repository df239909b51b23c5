"""Named areas, with queries by name and by position."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from homeact.errors import HomeactError, format_suggestion
from homeact.io.table.parsing import normalize_unicode

Point = tuple[float, float]
BASES = ("people", "objects", "faded")  # in descending order of rank
STOP_WORDS = {"the", "a", "room", "area", "corner", "place"}


@dataclass(frozen=True)
class Area:
    """A named region. Coordinates are meters and radians in the map frame.

    Attributes:
        name: The display name, which the user may edit.
        use: The area type, such as `bedroom`.
        basis: `people` if people were observed, `objects` if it is inferred from furniture, and
            `faded` if its evidence has decayed and it is retained because the user edited it.
        confidence: A ranking score from 0 to 1; not a calibrated probability.
        centre: The weighted mean position of its observations.
        polygon: The vertices of its outline.
        goal: x, y and yaw of the navigation goal; None if there is no free floor nearby.
        evidence: Confidence-weighted seconds per action or object class.
        placed_by: Confidence-weighted seconds per localization method.
        uncertainty: The mean standard deviation of its observations' positions.
        last_seen: The ISO 8601 time of its latest observation.
        keep_out: Whether the user put it in the keep-out mask.
        speed_percent: The user's speed limit, from 1 to 100, or None.
    """

    name: str
    use: str
    basis: str
    confidence: float
    centre: Point
    polygon: tuple[Point, ...]
    goal: tuple[float, float, float] | None = None
    evidence: Mapping[str, float] = field(default_factory=dict)
    placed_by: Mapping[str, float] = field(default_factory=dict)
    uncertainty: float = 0.0
    last_seen: str = ""
    keep_out: bool = False
    speed_percent: int | None = None

    @property
    def is_edited(self) -> bool:
        """Whether the user renamed the area or set a mask option."""
        has_default_name = re.fullmatch(re.escape(self.use) + r"( \d+)?", self.name)
        return not has_default_name or self.keep_out or self.speed_percent is not None

    @property
    def confidence_label(self) -> str:
        """The confidence as a percentage, or `inferred` or `faded` according to `basis`."""
        labels = {"people": f"{self.confidence:.0%}", "objects": "inferred"}
        return labels.get(self.basis, "faded")

    def compute_signed_distance(self, x: float, y: float) -> float:
        """Return the distance in meters from (`x`, `y`) to the outline; negative inside."""
        outline = (np.array(self.polygon) - (x, y)).astype(np.float32)
        return -float(cv2.pointPolygonTest(outline, (0, 0), measureDist=True))


@dataclass(frozen=True)
class AreaMap:
    """All areas of one map.

    Attributes:
        areas: The areas.
        frame: The frame id of their coordinates.
        simulated: Whether any observation comes from a simulated tour.
        folder: The directory that contains areas.yaml, if the map is stored.
    """

    areas: tuple[Area, ...]
    frame: str = "map"
    simulated: bool = False
    folder: Path | None = None

    def where_is(self, name: str) -> Area:
        """Return the highest-ranked area called `name`, or else with that area type or action."""
        key = normalize_unicode(name).casefold()
        exact_matches = [area for area in self.areas if area.name.casefold() == key]
        return _sort_by_rank(exact_matches or self.find_areas_by_name(name))[0]

    def find_areas_by_name(self, name: str) -> list[Area]:
        """Find the areas with a given name or area type, or else with a given action.

        Args:
            name: The query. Case and STOP_WORDS are ignored: "Reading area" finds "reading room".

        Raises:
            HomeactError: If no area matches.
        """
        key = _normalize_area_name(name)
        matches = [
            area for area in self.areas if key in map(_normalize_area_name, (area.name, area.use))
        ] or [area for area in self.areas if key in map(_normalize_area_name, area.evidence)]
        if not matches:
            hint = format_suggestion(name, (area.name for area in self.areas))
            raise HomeactError(f"There is no area {name}. {hint if self.areas else ''}".strip())
        return matches

    def areas_at(self, x: float, y: float) -> list[Area]:
        """Return the areas that contain (`x`, `y`), in meters, highest-ranked first."""
        return _sort_by_rank(
            [area for area in self.areas if area.compute_signed_distance(x, y) <= 0]
        )

    def area_at(self, x: float, y: float) -> Area | None:
        """Return the highest-ranked area that contains (`x`, `y`), in meters, or None."""
        return next(iter(self.areas_at(x, y)), None)


def _sort_by_rank(areas: list[Area]) -> list[Area]:
    return sorted(areas, key=lambda area: (BASES.index(area.basis), -area.confidence))


def _normalize_area_name(name: str) -> str:
    tokens = re.findall(r"[^\W_]+", normalize_unicode(name).casefold())
    return " ".join(token for token in tokens if token not in STOP_WORDS) or name.casefold()
