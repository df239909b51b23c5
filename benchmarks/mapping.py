"""Area labeling accuracy and position error in 20 simulated homes: python -m benchmarks.mapping"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import yaml

from homeact.config import CONFIG_DIRECTORY
from homeact.evaluation.area_metrics import AreaScore, score_areas
from homeact.mapping.area_association import associate_areas
from homeact.mapping.area_extraction import AreaSettings, extract_areas
from homeact.mapping.areas import AreaMap
from homeact.mapping.geometry.floor_plan import FloorPlan
from homeact.mapping.mapper import Mapper
from homeact.mapping.observations import Observation, ObservationGrid
from homeact.mapping.sources.simulated import Tour, TourSettings, TourStop, simulate_tour
from homeact.runtime.area_labels import get_class_areas
from homeact.runtime.segmenter import UNKNOWN
from homeact.runtime.stream import Activity, Update
from homeact.simulation.actions import ACTIONS

AREA_TYPES = get_class_areas(
    ACTIONS, yaml.safe_load((CONFIG_DIRECTORY / "areas" / "paper.yaml").read_text())
)
SEEDS = range(1000, 1020)  # The defaults were chosen on seeds below 100.
# With 4 rounds of actions, 16 idle rounds make 80% of the time none of the classes.
TOUR_SETTINGS = TourSettings(idle_round_count=16, vary_conditions=True)
FRAME_STRIDE = 19  # the mapper's longest interval, which makes the benchmark fast


@dataclass(frozen=True)
class Trial:
    """A model of the recognizer, whose label and score are constant during a visit.

    Attributes:
        name: The row's title.
        error_rate: The fraction of visits that get a random wrong action, idle ones included.
        has_informative_scores: Whether correct labels score Beta(2, 1) and wrong ones Beta(1, 2),
            as uniform, calibrated scores do at 50% precision. Otherwise all score Beta(2, 1).
        include_idle: Whether the idle visits are mapped.
        use_robot_position: A baseline that puts each observation at the camera.
    """

    name: str
    error_rate: float = 0.15
    has_informative_scores: bool = True
    include_idle: bool = True
    use_robot_position: bool = False


TRIALS = (
    Trial("80% idle, 15% of visits wrong"),
    Trial("The same, with uninformative scores", has_informative_scores=False),
    Trial("80% idle, 30% of visits wrong", error_rate=0.3),
    Trial("No idle time, 15% of visits wrong", include_idle=False),
    Trial("The same, marking the robot's position", include_idle=False, use_robot_position=True),
)


def collect_observations(trial: Trial, tour: Tour, floor_plan: FloorPlan) -> list[Observation]:
    rng = np.random.default_rng(tour.seed)
    mapper = Mapper(floor_plan, AREA_TYPES, ObservationGrid(AreaSettings.half_life_days))
    observations = ObservationGrid(AreaSettings.half_life_days)
    for stop in tour.stops:
        if stop.is_idle and not trial.include_idle:
            continue
        action, score = _sample_prediction(stop, trial, rng)
        mapper.observations = ObservationGrid(AreaSettings.half_life_days)
        for frame in stop.iterate_frames(FRAME_STRIDE):
            recording = replace(frame.content, objects=None)  # Only areas of people are scored.
            activities = tuple(
                Activity(int(track_id), action, None, score) for track_id in recording.people.person
            )
            update = Update(frame.timestamp, recording, activities, ())
            mapper.add_frame(update, frame.camera, frame.timestamp)
        x, y, _ = stop.camera.position
        robot_position = {"x": x, "y": y, "access_x": x, "access_y": y}
        for observation in mapper.observations:
            overrides = robot_position if trial.use_robot_position else {}
            observations.add_observation(replace(observation, **overrides))
    return observations.get_decayed_observations()


def run_trial(trial: Trial, tour: Tour) -> AreaScore:
    floor_plan = FloorPlan(tour.grid)
    observations = collect_observations(trial, tour, floor_plan)
    areas = associate_areas([], extract_areas(observations, floor_plan, AreaSettings()).areas)
    return score_areas(AreaMap(tuple(areas)), tour.stops, AREA_TYPES)


def _sample_prediction(stop: TourStop, trial: Trial, rng: np.random.Generator) -> tuple[str, float]:
    expected = UNKNOWN if stop.is_idle else stop.location.action
    if rng.random() < trial.error_rate:
        action = str(rng.choice([action for action in AREA_TYPES if action != expected]))
        return action, rng.beta(1, 2) if trial.has_informative_scores else rng.beta(2, 1)
    return expected, rng.beta(1, 2) if stop.is_idle else rng.beta(2, 1)


def format_scores(name: str, scores: Sequence[AreaScore]) -> str:
    correct_count = sum(score.correct_count for score in scores)
    location_count = sum(score.location_count for score in scores)
    spurious_count = sum(score.spurious_count for score in scores)
    median = np.median(np.concatenate([score.center_errors for score in scores]))
    return (
        f"| {name} | {correct_count} of {location_count} ({correct_count / location_count:.1%}) "
        f"| {spurious_count} | {median:.2f} m |"
    )


def main(seeds: Sequence[int] = SEEDS, trials: Sequence[Trial] = TRIALS) -> None:
    print("| Simulated | Labeled correctly | Spurious areas | Median center error |")
    print("| --- | --- | --- | --- |")
    tours = [simulate_tour(seed, TOUR_SETTINGS) for seed in seeds]
    for trial in trials:
        print(format_scores(trial.name, [run_trial(trial, tour) for tour in tours]), flush=True)


if __name__ == "__main__":
    main()
