"""Association of areas across map updates, which preserves their names and mask options."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count, product
from math import dist

from homeact.mapping.areas import Area

MAX_DRIFT_METERS = 0.3


def associate_areas(previous: Sequence[Area], current: Sequence[Area]) -> list[Area]:
    """Name each area after the previous area of the same type at the same location.

    An unedited area that is inferred from objects is never matched, so it cannot take the name
    `bedroom` from an area that is observed from people.

    Args:
        previous: The areas of the last update, with the user's edits.
        current: The newly extracted areas. Unmatched ones are numbered in this order.

    Returns:
        `current` with names and mask options, followed by the edited areas of `previous` that
        have no match, with `basis="faded"`.
    """
    matches = _match_areas(previous, current)
    faded_areas = [
        replace(area, basis="faded", confidence=0.0, evidence={}, placed_by={})
        for index, area in enumerate(previous)
        if area.is_edited and index not in matches.values()
    ]
    matched_areas = [previous[index] for index in matches.values()]
    used_names = {area.name.casefold() for area in (*faded_areas, *matched_areas)}
    named_areas = []
    for index, area in enumerate(current):
        if index in matches:
            match = previous[matches[index]]
            named_areas.append(
                replace(
                    area,
                    name=match.name,
                    keep_out=match.keep_out,
                    speed_percent=match.speed_percent,
                )
            )
        else:
            names = (area.use if number == 1 else f"{area.use} {number}" for number in count(1))
            name = next(name for name in names if name.casefold() not in used_names)
            named_areas.append(replace(area, name=name))
            used_names.add(name.casefold())
    return named_areas + faded_areas


def _match_areas(previous: Sequence[Area], current: Sequence[Area]) -> dict[int, int]:
    """Map `current` indices to `previous` indices greedily: edited first, then by distance."""
    candidates = [
        (not old.is_edited, dist(old.centre, new.centre), old_index, new_index)
        for (old_index, old), (new_index, new) in product(enumerate(previous), enumerate(current))
        if old.use == new.use and _is_colocated(old, new)
        if old.is_edited or old.basis == new.basis == "people"
    ]
    matches: dict[int, int] = {}
    for *_, old_index, new_index in sorted(candidates):
        if new_index not in matches and old_index not in matches.values():
            matches[new_index] = old_index
    return matches


def _is_colocated(old: Area, new: Area) -> bool:
    distances = old.compute_signed_distance(*new.centre), new.compute_signed_distance(*old.centre)
    return min(distances) <= MAX_DRIFT_METERS
