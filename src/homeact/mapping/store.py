"""An output directory that accumulates the observations of many runs on one occupancy grid."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from homeact.errors import HomeactError
from homeact.io.ros.occupancy_grid import OccupancyGrid
from homeact.mapping.area_association import associate_areas
from homeact.mapping.area_extraction import extract_areas
from homeact.mapping.area_file import AREAS_FILE, load_areas, save_areas
from homeact.mapping.area_plot import plot_area_map
from homeact.mapping.areas import Area, AreaMap
from homeact.mapping.costmap_masks import apply_mask_options, write_masks
from homeact.mapping.evidence_file import EVIDENCE_FILE, MapEvidence, load_evidence, save_evidence
from homeact.mapping.geometry.camera import Viewpoint
from homeact.mapping.geometry.floor_plan import FloorPlan, is_same_floor_plan
from homeact.mapping.navigation_goals import add_navigation_goals
from homeact.mapping.observations import NO_AREA_TYPE, Observation, ObservationGrid
from homeact.runtime.segmenter import UNKNOWN


class SemanticMapStore:
    """Holds a map's evidence, and writes the area map that follows from it.

    Attributes:
        directory: The output directory.
        evidence: The grid, the settings and the observations per source.
        floor_plan: The floor plan of `evidence.grid`.
        diagnostics: Why recognized actions have no area, as of the last `write_outputs`.
    """

    def __init__(self, directory: Path, evidence: MapEvidence, keep_edits: bool = True) -> None:
        self.directory = directory
        self.evidence = evidence
        self.floor_plan = FloorPlan(evidence.grid)
        self.diagnostics: list[str] = []
        self._keep_edits = keep_edits

    @classmethod
    def open(
        cls,
        directory: Path,
        grid: OccupancyGrid | None,
        overrides: Mapping[str, float | None],
        frame_id: str | None = None,
        overwrite: bool = False,
    ) -> "SemanticMapStore":
        """Load the store in a directory, or create an empty one. Nothing is written.

        Args:
            directory: The output directory.
            grid: The occupancy grid; None uses the stored one.
            overrides: New values per field of `AreaSettings`; None retains the stored value.
            frame_id: The map frame; None retains the stored one.
            overwrite: Whether to discard the stored evidence and edits.
        """
        if not overwrite and (directory / EVIDENCE_FILE).exists():
            store = cls(directory, load_evidence(directory / EVIDENCE_FILE))
            if grid is not None:
                store._replace_grid(grid)
        elif not overwrite and (directory / AREAS_FILE).exists():
            raise HomeactError(
                f"{directory} contains {AREAS_FILE} but no {EVIDENCE_FILE}. Restore that file, "
                "choose another out=, or add overwrite=true."
            )
        elif grid is None:
            raise HomeactError(f"Set map= to the robot's map.yaml: {directory} has no stored map.")
        else:
            store = cls(directory, MapEvidence(grid), keep_edits=not overwrite)
        evidence = store.evidence
        frame_id = (frame_id or evidence.frame_id).lstrip("/")
        if evidence.sources and frame_id != evidence.frame_id:
            raise HomeactError(
                f"The evidence in {directory} is in the frame {evidence.frame_id}, not {frame_id}."
            )
        evidence.frame_id = frame_id
        values = {name: value for name, value in overrides.items() if value is not None}
        evidence.settings = replace(evidence.settings, **values)
        store._load_previous_areas()  # Report invalid edits before a long job starts.
        return store

    def set_observations(
        self,
        source_key: str,
        observations: Iterable[Observation],
        viewpoints: Iterable[Viewpoint] = (),
    ) -> None:
        """Replace the `observations` and camera `viewpoints` of the source `source_key`."""
        self.evidence.sources[source_key] = list(observations)
        self.evidence.viewpoints[source_key] = list(viewpoints)

    def write_outputs(
        self,
        keep_out: Sequence[str] | None = None,
        speed: Mapping[str, int] | None = None,
        plot: bool = True,
    ) -> AreaMap:
        """Compute the area map, and write it with the evidence and the costmap masks.

        Args:
            keep_out: The keep-out areas; None retains the previous selection.
            speed: Speed limit in percent per area; None retains the previous limits.
            plot: Whether to write areas.png too.
        """
        evidence, settings, floor_plan = self.evidence, self.evidence.settings, self.floor_plan
        save_evidence(self.directory / EVIDENCE_FILE, evidence)
        merged = ObservationGrid(settings.half_life_days, chain(*evidence.sources.values()))
        observations = merged.get_decayed_observations()
        extraction = extract_areas(observations, floor_plan, settings)
        self.diagnostics = _diagnose_missing_areas(observations, extraction.rejections)
        areas = sorted(
            extraction.areas, key=lambda area: (area.basis != "people", -area.confidence)
        )
        areas = associate_areas(self._load_previous_areas(), areas)
        try:
            areas = apply_mask_options(areas, keep_out, speed)
        finally:  # The map is written even if `keep_out` or `speed` names an unknown area.
            areas = add_navigation_goals(areas, observations, floor_plan, settings.robot_radius)
            area_map = AreaMap(tuple(areas), evidence.frame_id, evidence.simulated, self.directory)
            write_masks(self.directory, areas, evidence.grid)
            if plot:
                viewpoints = list(chain(*evidence.viewpoints.values()))
                plot_path = self.directory / "areas.png"
                plot_area_map(plot_path, area_map, floor_plan, observations, viewpoints)
            save_areas(self.directory / AREAS_FILE, area_map)
            self._keep_edits = True
        return area_map

    def _load_previous_areas(self) -> tuple[Area, ...]:
        path = self.directory / AREAS_FILE
        return load_areas(path).areas if self._keep_edits and path.exists() else ()

    def _replace_grid(self, grid: OccupancyGrid) -> None:
        floor_plan = FloorPlan(grid)
        if not is_same_floor_plan(self.floor_plan.grid, floor_plan.grid):
            raise HomeactError(
                f"The evidence in {self.directory} belongs to another map, or to one with another "
                "origin. Choose another out=, or add overwrite=true to start a new map."
            )
        self.evidence.grid, self.floor_plan = grid, floor_plan


def _diagnose_missing_areas(
    observations: Sequence[Observation], rejections: Mapping[str, str]
) -> list[str]:
    people = [observation for observation in observations if observation.basis == "people"]
    if not people:
        return ["No stationary person was observed. People who are walking add no evidence."]
    messages = [f"No {area_type}: {reason}." for area_type, reason in rejections.items()]
    untyped_actions = {entry.label for entry in people if entry.area_type == NO_AREA_TYPE}
    if names := sorted(untyped_actions - {UNKNOWN}):
        messages.append(
            f"No area type is set for {', '.join(names)}. Map the source again with, for example, "
            f"'areas.{names[0]}=NAME'."
        )
    elif all(entry.area_type == NO_AREA_TYPE for entry in people):
        messages.append("People were observed, but all of their actions were unknown.")
    return messages
