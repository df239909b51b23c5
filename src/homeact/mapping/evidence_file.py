"""Reader and writer of evidence.npz: observations, settings and a copy of the occupancy grid."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from homeact.errors import HomeactError
from homeact.io.atomic import write_atomically
from homeact.io.format_version import check_version
from homeact.io.ros.occupancy_grid import OccupancyGrid
from homeact.mapping.area_extraction import AreaSettings
from homeact.mapping.geometry.camera import Viewpoint
from homeact.mapping.observations import Observation

EVIDENCE_FILE = "evidence.npz"
FORMAT_VERSION = 2


@dataclass
class MapEvidence:
    """The state from which an area map is computed.

    Attributes:
        grid: The occupancy grid.
        settings: The area extraction parameters.
        frame_id: The frame of all coordinates.
        simulated: Whether any source was a simulated tour.
        sources: The observations per source key.
        viewpoints: The camera's viewpoints per source key.
    """

    grid: OccupancyGrid
    settings: AreaSettings = field(default_factory=AreaSettings)
    frame_id: str = "map"
    simulated: bool = False
    sources: dict[str, list[Observation]] = field(default_factory=dict)
    viewpoints: dict[str, list[Viewpoint]] = field(default_factory=dict)


def serialize_observation(observation: Observation) -> list[Any]:
    """Convert `observation` to a JSON row. The column order is part of the file format."""
    return [
        observation.area_type,
        observation.label,
        observation.basis,
        observation.method,
        observation.x,
        observation.y,
        observation.access_x,
        observation.access_y,
        observation.sigma,
        observation.seconds,
        observation.timestamp,
        observation.visits,
    ]


def deserialize_observation(row: Sequence[Any]) -> Observation:
    """Convert a `row` from `serialize_observation` to an observation. Format 1 has no visits."""
    area_type, label, basis, method, x, y, access_x, access_y, sigma, seconds, timestamp = row[:11]
    return Observation(
        area_type=area_type,
        label=label,
        basis=basis,
        method=method,
        x=x,
        y=y,
        access_x=access_x,
        access_y=access_y,
        sigma=sigma,
        seconds=seconds,
        timestamp=timestamp,
        visits=row[11] if len(row) > 11 else None,
    )


def save_evidence(path: Path, evidence: MapEvidence) -> None:
    """Write `evidence` to the .npz file `path` atomically."""
    metadata = {
        "version": FORMAT_VERSION,
        "frame": evidence.frame_id,
        "simulated": evidence.simulated,
        "settings": {
            "half_life_days": evidence.settings.half_life_days,
            "min_seconds": evidence.settings.min_seconds,
            "min_share": evidence.settings.min_share,
            "robot_radius": evidence.settings.robot_radius,
            "min_visits": evidence.settings.min_visits,
        },
        "resolution": evidence.grid.resolution,
        "origin": evidence.grid.origin,
        "viewpoints": evidence.viewpoints,
        "sources": {
            key: list(map(serialize_observation, observations))
            for key, observations in evidence.sources.items()
        },
    }
    json_bytes = np.frombuffer(json.dumps(metadata).encode(), np.uint8)
    with write_atomically(path) as temporary_path:
        np.savez_compressed(temporary_path, facts=json_bytes, cells=evidence.grid.cells)


def load_evidence(path: Path) -> MapEvidence:
    """Read the .npz file `path`, or raise HomeactError if it is corrupt or of a newer format."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            metadata: dict[str, Any] = json.loads(arrays["facts"].tobytes())
            check_version(path, "map evidence file", metadata.get("version"), FORMAT_VERSION)
            cells = arrays["cells"]
        x, y, yaw = metadata["origin"]
        settings = metadata["settings"]
        return MapEvidence(
            grid=OccupancyGrid(cells, metadata["resolution"], (x, y, yaw)),
            settings=AreaSettings(
                half_life_days=settings["half_life_days"],
                min_seconds=settings["min_seconds"],
                min_share=settings["min_share"],
                robot_radius=settings["robot_radius"],
                min_visits=settings.get("min_visits", AreaSettings.min_visits),
            ),
            frame_id=metadata["frame"],
            simulated=metadata["simulated"],
            viewpoints={
                key: [Viewpoint(*row) for row in rows]
                for key, rows in metadata.get("viewpoints", {}).items()
            },
            sources={
                key: list(map(deserialize_observation, rows))
                for key, rows in metadata["sources"].items()
            },
        )
    except (OSError, EOFError, BadZipFile, zlib.error, KeyError, TypeError, ValueError) as error:
        raise HomeactError(
            f"{path} is corrupt. Restore it, or add overwrite=true to start a new map."
        ) from error
