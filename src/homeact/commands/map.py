"""The `homeact map` command: semantic mapping of bags, videos and simulated tours."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from homeact.config import Config, ConfigOption, command
from homeact.console import print_table, result_console
from homeact.deploy.zero_shot_bundle import open_bundle
from homeact.errors import HomeactError
from homeact.evaluation.area_metrics import score_areas
from homeact.io.checksum import compute_sha256
from homeact.io.output.directory import open_outputs
from homeact.io.output.result_kinds import AREA_MAP
from homeact.io.ros.bag import is_bag
from homeact.io.ros.occupancy_grid import read_occupancy_grid
from homeact.io.video.capture import is_live_source
from homeact.mapping.areas import AreaMap
from homeact.mapping.costmap_masks import validate_mask_options
from homeact.mapping.geometry.calibration import IntrinsicsLoader, load_intrinsics
from homeact.mapping.geometry.camera import CameraIntrinsics
from homeact.mapping.geometry.camera_pose import CameraPoseProvider, CameraPoseSettings
from homeact.mapping.geometry.pose_estimation import estimate_camera_pose
from homeact.mapping.mapper import check_trained_on_real_data, get_area_types
from homeact.mapping.offline import map_source
from homeact.mapping.sources.bag import open_bag
from homeact.mapping.sources.bag_topics import TopicSettings
from homeact.mapping.sources.frames import DroppedFrameCounter, FrameSource
from homeact.mapping.sources.simulated import TourSettings, simulate_tour
from homeact.mapping.sources.video import open_video
from homeact.mapping.store import SemanticMapStore
from homeact.perception.engines.model_cache import get_model_fingerprint, list_model_names
from homeact.resume.keys import compute_resume_key
from homeact.runtime.bundle import MANIFEST_FILE, Bundle

SIMULATED_SOURCE = "simulated"


@command
def map(
    bundle: str | Path | None = None,
    source: str | Path | None = None,
    map: str | Path | None = None,
    out: str | Path | None = None,
    areas: ConfigOption = "none",
    keep_out: Sequence[str] | None = None,
    speed: dict | None = None,
    pose: Sequence[float] | None = None,
    poses: str | Path | None = None,
    mount: Sequence[float] | None = None,
    calibration: str | Path | None = None,
    fov_degrees: float | None = None,
    recorded: str | None = None,
    image_topic: str | None = None,
    info_topic: str | None = None,
    depth_topic: str | None = None,
    pose_topic: str | None = None,
    map_frame: str | None = None,
    robot_frame: str | None = None,
    axes: str = "auto",
    max_gap_seconds: float = 2.0,
    half_life_days: float | None = None,
    min_seconds: float | None = None,
    min_share: float | None = None,
    robot_radius: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
    actions: Sequence[str] | str | None = None,
    floor_points: list[list[float]] | None = None,
    min_visits: float | None = None,
    cache: str | Path = "datasets",
) -> AreaMap:
    """Add named areas to a robot's map, at the positions where actions are observed.

    homeact map bundle=BUNDLE source=BAG map=map.yaml out=DIR
    homeact map bundle=BUNDLE source=VIDEO map=map.yaml poses=poses.csv calibration=camera.yaml
    homeact map bundle=BUNDLE source=VIDEO map=map.yaml 'pose=[1,2,1.3,0,0.2,1.57]' fov_degrees=70
    homeact map actions=paper source=BAG map=map.yaml out=DIR
    homeact map bundle=BUNDLE source=simulated
    homeact map out=DIR 'keep_out=[bedroom]' 'speed={exercise area:30}'

    A run adds to the evidence in `out` and preserves the edits of its areas.yaml. An option with
    an initial value retains the value stored in `out` when it is null.

    Args:
        bundle: A run or an exported bundle. Omit it and `source` to regenerate the outputs.
        source: A ROS bag, a video, or `simulated`.
        map: The map server YAML file. Required until `out` contains an area map.
        out: The output directory.
        areas: Overrides of the bundle's area per action, as `areas.ACTION=AREA`.
        keep_out: The areas of the keep-out mask. Replaces the previous selection.
        speed: Speed limit in percent per area. Replaces the previous limits.
        pose: A fixed camera's x, y, z, roll, pitch, yaw in the map, in meters and radians.
        poses: A table of a video's camera poses, or of robot poses if `mount` is set.
        mount: The camera's x, y, z, roll, pitch, yaw on the robot, in meters and radians.
        calibration: A YAML file from ROS's camera_calibration.
        fov_degrees: The horizontal field of view, as an alternative to `calibration`.
        recorded: The source's start time, such as 2026-03-14.
        image_topic: The bag's color image topic. Null selects it by message type.
        info_topic: The bag's CameraInfo topic.
        depth_topic: The bag's depth topic; `none` disables depth.
        pose_topic: The bag's robot pose topic, which takes precedence over tf.
        map_frame: The map's frame id; initially `map`.
        robot_frame: The frame id that robot poses and `mount` refer to. By default base_link, and
            base_footprint for AMCL poses.
        axes: The convention of the images' frame: `auto`, `optical` or `body`.
        max_gap_seconds: The longest gap across which poses are interpolated.
        half_life_days: The half-life of the evidence; initially 30.
        min_seconds: An area's minimum confidence-weighted time; initially 5.
        min_share: An area's minimum fraction of the time at its position; initially 0.25.
        robot_radius: The clearance of navigation goals in meters; initially 0.3.
        seed: The seed of `source=simulated`.
        overwrite: Discard the evidence and edits in `out`.
        actions: Instead of `bundle`, a list of action names to detect without training, or `paper`.
        floor_points: Instead of `pose`, four or more points on the floor as [column,row,x,y]: a
            pixel, and its map position in meters. The fixed camera's pose is solved from them.
        min_visits: An area's minimum confidence-weighted number of visits, which is scaled up as
            the map's visits accumulate; initially 0.38.
        cache: The directory of extracted recordings, for a video.

    Returns:
        The updated area map.
    """
    settings = dict(locals())
    validate_mask_options(keep_out, speed)
    has_model = bundle is not None or actions is not None
    if has_model == (source is None) or (source is None and (out is None or overwrite)):
        raise HomeactError(
            "map requires bundle= and source=, actions= and source=, or only out= to redraw a map."
        )
    if source == SIMULATED_SOURCE and actions is not None:
        raise HomeactError("source=simulated has no images, which actions= needs. Use bundle=.")
    if source == SIMULATED_SOURCE and map is not None:
        raise HomeactError("source=simulated generates its own map. Remove map=.")
    if floor_points is not None and any(value is not None for value in (pose, poses, mount)):
        raise HomeactError("floor_points= solves a fixed camera. Remove pose=, poses= and mount=.")
    tour = simulate_tour(seed, TourSettings()) if source == SIMULATED_SOURCE else None
    grid = tour.grid if tour else None if map is None else read_occupancy_grid(_expand_path(map))
    overrides = {
        "half_life_days": half_life_days,
        "min_seconds": min_seconds,
        "min_share": min_share,
        "robot_radius": robot_radius,
        "min_visits": min_visits,
    }
    inputs = [bundle, None if tour else source, map, poses, calibration]
    # A previous result is extended, so opening it never requires the user's `overwrite`.
    with (
        open_outputs(AREA_MAP, out, "outputs/map", overwrite=True, inputs=inputs) as output,
        ExitStack() as exit_stack,
    ):
        store = SemanticMapStore.open(output.path, grid, overrides, map_frame, overwrite)
        if source is not None:
            pose_settings = CameraPoseSettings(
                pose, mount, store.evidence.frame_id, robot_frame, axes, max_gap_seconds
            )
            if tour:
                frame_source = tour.make_source()
            else:
                topics = TopicSettings(image_topic, info_topic, depth_topic, pose_topic)
                intrinsics_loader = partial(load_intrinsics, calibration, fov_degrees)
                open_source = partial(
                    _open_source, source, poses, topics, intrinsics_loader, recorded
                )
                if floor_points is not None:
                    # Any fixed pose lets the source be opened for its calibration.
                    probe = open_source(replace(pose_settings, pose=(0,) * 6))
                    estimate = estimate_camera_pose(floor_points, _read_intrinsics(probe))
                    result_console.print(f"Solved {estimate}.", markup=False, soft_wrap=True)
                    pose_settings = replace(pose_settings, pose=estimate.pose)
                frame_source = open_source(pose_settings)
            model = exit_stack.enter_context(open_bundle(bundle, actions))
            if tour is None:
                model.check_image_support()
                check_trained_on_real_data(model)
            area_types = get_area_types(model, areas)
            store.evidence.simulated |= tour is not None
            resume_key = _compute_key(settings, frame_source, model, store)
            map_source(frame_source, model, area_types, store, resume_key, _expand_path(cache))
        area_map = store.write_outputs(keep_out, speed)
    _print_areas(area_map)
    for message in store.diagnostics:
        result_console.print(message, markup=False)
    if tour and len(store.evidence.sources) == 1:
        result_console.print(f"Simulated: {score_areas(area_map, tour.stops, area_types)}.")
    result_console.print(f"Wrote {output.path / 'areas.png'}, areas.yaml and Nav2 masks.")
    return area_map


def _compute_key(
    settings: Config, source: FrameSource, bundle: Bundle, store: SemanticMapStore
) -> str:
    # The manifest contains the checksums of the bundle's other files.
    files = [bundle.folder / MANIFEST_FILE, *source.files]
    if settings["calibration"] is not None:
        files.append(_expand_path(settings["calibration"]))
    model_names = [] if source.has_detections else list_model_names(bundle.perception)
    return compute_resume_key(
        settings,
        [compute_sha256(file) for file in files],
        [get_model_fingerprint(name, bundle.perception_models) for name in model_names],
        source.start_time if source.files else source.key,
        store.evidence.grid,
        store.evidence.frame_id,
        store.evidence.settings,
    )


def _open_source(
    source: str | Path,
    poses: str | Path | None,
    topics: TopicSettings,
    load_user_intrinsics: IntrinsicsLoader,
    recorded: str | None,
    pose_settings: CameraPoseSettings,
) -> FrameSource:
    pose_provider = CameraPoseProvider(pose_settings)
    if is_live_source(str(source)):
        raise HomeactError("map reads bags and videos. For a live camera, run homeact-ros.")
    path = _expand_path(source)
    path = path.parent if path.name == "metadata.yaml" else path
    try:
        path.stat()
        if not is_bag(path):
            poses_path = None if poses is None else _expand_path(poses)
            return open_video(path, poses_path, pose_provider, load_user_intrinsics, recorded)
        if poses is not None:
            raise HomeactError("poses= applies only to videos. A bag uses its own poses, or pose=.")
        return open_bag(path, topics, pose_provider, load_user_intrinsics, recorded)
    except OSError as error:
        raise HomeactError(f"Cannot read {path}: {error.strerror}.") from error


def _read_intrinsics(source: FrameSource) -> CameraIntrinsics:
    for frame in source.read_frames(1.0, 0.0, DroppedFrameCounter()):
        return frame.camera.intrinsics
    raise HomeactError(f"{source.name} has no readable image.")


def _expand_path(path: str | Path) -> Path:
    return Path(path).expanduser()


def _print_areas(area_map: AreaMap) -> None:
    rows = [
        (
            area.name,
            area.confidence_label,
            "{:.1f}, {:.1f}".format(*area.centre),
            ", ".join(f"{label} {seconds:.0f} s" for label, seconds in area.evidence.items()),
        )
        for area in area_map.areas
    ]
    if rows:
        print_table(("area", "confidence", "center", "evidence"), rows)
    else:
        result_console.print("No areas.")
