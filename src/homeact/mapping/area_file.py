"""Reader and writer of areas.yaml, which robots read and users edit."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from homeact.errors import HomeactError
from homeact.io.atomic import write_text
from homeact.io.format_version import check_version
from homeact.io.table.parsing import normalize_unicode
from homeact.mapping.areas import BASES, Area, AreaMap

AREAS_FILE = "areas.yaml"
FORMAT_VERSION = 1
HEADER = """\
# Edits of name, keep_out and speed_percent are preserved. All other fields are regenerated.
# Units: meters and radians. `basis: objects` marks an area inferred from furniture alone.
"""
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
NULL_VALUES = ("", "~", "null")


def load_areas(path: str | Path) -> AreaMap:
    """Load an area map from `path`, an areas.yaml file or the directory that contains one."""
    path = Path(path).expanduser()
    path = path / AREAS_FILE if path.is_dir() else path
    try:
        # BaseLoader reads every scalar as a string, so that `no` and `007` are valid names.
        content = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
        version = content.get("version", "")
        check_version(path, "area map", int(version) if version.isdigit() else None, FORMAT_VERSION)
        areas = tuple(_deserialize_area(entry) for entry in content["areas"] or [])
        return AreaMap(areas, content["frame"], _parse_boolean(content["simulated"]), path.parent)
    except OSError as error:
        raise HomeactError(f"Cannot read {path}: {error.strerror}.") from error
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise HomeactError(f"Cannot read {path}: {' '.join(reason.split())}") from error


def save_areas(path: Path, area_map: AreaMap) -> None:
    """Write `area_map` to the YAML file `path` atomically."""
    content = {
        "version": FORMAT_VERSION,
        "frame": area_map.frame,
        "simulated": area_map.simulated,
        "areas": [_serialize_area(area) for area in area_map.areas],
    }
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=None)
    write_text(path, HEADER + text)


def _serialize_area(area: Area) -> dict[str, Any]:
    return {
        "name": area.name,
        "keep_out": area.keep_out,
        "speed_percent": area.speed_percent,
        "use": area.use,
        "basis": area.basis,
        "confidence": area.confidence,
        "centre": list(area.centre),
        "goal": area.goal and dict(zip(("x", "y", "yaw"), area.goal, strict=True)),
        "evidence": {
            "seconds": dict(area.evidence),
            "placed_by": dict(area.placed_by),
            "uncertainty": area.uncertainty,
            "last_seen": area.last_seen,
        },
        "polygon": [list(vertex) for vertex in area.polygon],
    }


def _deserialize_area(entry: dict[str, Any]) -> Area:
    name, evidence, goal = entry["name"], entry["evidence"], entry["goal"]
    if not (isinstance(name, str) and name.strip()):
        raise ValueError(f"the name of a {entry['use']} must be a non-empty string. Quote it.")
    speed = entry.get("speed_percent", "")
    if speed not in NULL_VALUES and speed not in map(str, range(1, 101)):
        raise ValueError(f"speed_percent={speed} of {name} must be null or from 1 to 100.")
    (x, y), *polygon = ((float(x), float(y)) for x, y in [entry["centre"], *entry["polygon"]])
    if entry["basis"] not in BASES or len(polygon) < 3 or not np.isfinite([(x, y), *polygon]).all():
        raise ValueError(f"the `basis`, `centre` or `polygon` of {name} is invalid.")
    has_goal = goal not in NULL_VALUES
    return Area(
        name=normalize_unicode(name),
        use=entry["use"],
        basis=entry["basis"],
        confidence=float(entry["confidence"]),
        centre=(x, y),
        polygon=tuple(polygon),
        goal=(float(goal["x"]), float(goal["y"]), float(goal["yaw"])) if has_goal else None,
        evidence={label: float(seconds) for label, seconds in evidence["seconds"].items()},
        placed_by={method: float(seconds) for method, seconds in evidence["placed_by"].items()},
        uncertainty=float(evidence["uncertainty"]),
        last_seen=evidence["last_seen"],
        keep_out=_parse_boolean(entry.get("keep_out", "false")),
        speed_percent=None if speed in NULL_VALUES else int(speed),
    )


def _parse_boolean(text: str) -> bool:
    if text.lower() not in BOOLEANS:
        raise ValueError(f"{text!r} must be true or false.")
    return BOOLEANS[text.lower()]
