"""Maps action classes to area types."""

import re
from collections.abc import Iterable, Mapping


def normalize_action_name(action: object) -> str:
    """Casefold `action`, and replace each run of spaces, hyphens and underscores with one space."""
    return re.sub(r"[\s_-]+", " ", str(action)).strip().casefold()


def get_class_areas(classes: Iterable[str], areas: Mapping[str, object]) -> dict[str, str]:
    """Return the area type of each of `classes` that has one in the `areas` config."""
    area_by_action = {
        normalize_action_name(action): area for action, area in areas.items() if action != "name"
    }
    return {
        action: str(area)
        for action in classes
        if (area := area_by_action.get(normalize_action_name(action)))
    }
