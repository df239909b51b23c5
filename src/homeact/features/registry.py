"""The registry of feature streams, and the computation of model inputs by name.

An input is named `STREAM/FORM`, such as `joints/sequence` or `appearance.yolo/vector`. A stored
model's ONNX inputs have these names, and the runtime computes them with this code. The names and
their definitions are therefore part of the stored format: a changed definition needs a new name.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from array_api_compat import is_numpy_array

from homeact.errors import HomeactError, format_suggestion
from homeact.features import (
    appearance,
    fourier,
    objects,
    paper_baseline,
    pixels,
    pose,
    pose_cues,
    rocket,
)
from homeact.features.arrays import Array, get_namespace
from homeact.features.bands import compute_channel_bands, compute_joint_bands
from homeact.features.missing_values import forward_backward_fill
from homeact.features.normalization import normalize_pose
from homeact.features.raw_tensors import encode_tensor, is_raw_tensor_name
from homeact.features.temporal_pooling import (
    flatten_sequence,
    pool_extended_statistics,
    pool_mean,
    pool_temporal_statistics,
)
from homeact.structures.windows import Windows


@dataclass(frozen=True)
class FeatureStream:
    """The definition of one feature stream.

    Attributes:
        source: Name of the `Windows` array that the stream requires.
        compute_sequence: Computes the `sequence` form `(n, steps, channels)`.
        pool_sequence: Reduces that sequence to the `vector` form `(n, features)`.
        uses_normalized_pose: Whether `compute_sequence` takes a `NormalizedPose`, not `Windows`.
        uses_opencv: Whether it runs only on NumPy arrays, and so cannot be exported to ONNX.
        centered_channels: The channels whose mean over time is 0 by construction.
    """

    source: str
    compute_sequence: Callable[[Any], Array]
    pool_sequence: Callable[[Array], Array] = pool_temporal_statistics
    uses_normalized_pose: bool = False
    uses_opencv: bool = False
    centered_channels: tuple[int, ...] = ()


_make_pose_stream = partial(FeatureStream, "keypoints", uses_normalized_pose=True)
_make_flat_stream = partial(FeatureStream, pool_sequence=flatten_sequence)
_make_opencv_stream = partial(_make_flat_stream, "thumbnails", uses_opencv=True)

STREAMS = {
    "joints": _make_pose_stream(pose.flatten_joint_positions),
    "bones": _make_pose_stream(pose.compute_bone_features),
    "distances": _make_pose_stream(pose.compute_joint_distances),
    "directions": _make_pose_stream(pose.compute_joint_directions),
    "covariance": _make_pose_stream(pose.compute_joint_covariance),
    "trajectories": _make_pose_stream(pose.compute_joint_trajectories),
    "motion": _make_pose_stream(pose.compute_motion_features, centered_channels=(-3, -2, -1)),
    "arms": _make_pose_stream(pose.compute_upper_body_features),
    "patterns": _make_pose_stream(rocket.compute_rocket_features),
    "postures": _make_pose_stream(fourier.compute_fourier_pose_features),
    "gestures": _make_pose_stream(fourier.compute_fourier_hand_features),
    "visibility": _make_pose_stream(pose.get_joint_confidence, pool_mean),
    "box": FeatureStream("boxes", pose.compute_box_features, centered_channels=(1, 2)),
    "objects": FeatureStream("objects", objects.compute_object_features, pool_mean),
    "channels": FeatureStream(
        "channels", lambda windows: windows.channels, pool_extended_statistics
    ),
    "channel_bands": _make_flat_stream("channel_bands", compute_channel_bands),
    "joint_bands": _make_flat_stream("joint_bands", compute_joint_bands),
    "pose_cues": _make_flat_stream("keypoints", pose_cues.compute_pose_cues),
    "paper_pose": _make_flat_stream("keypoints", paper_baseline.compute_paper_pose_features),
    "paper_objects": _make_flat_stream("objects", paper_baseline.compute_paper_object_features),
    "pixels": _make_flat_stream("thumbnails", pixels.flatten_pixels),
    "binary_pixels": _make_opencv_stream(pixels.compute_binary_pixels),
    "lab_pixels": _make_opencv_stream(pixels.compute_lab_pixels),
    "sift_patches": _make_opencv_stream(pixels.compute_sift_descriptors),
}
FAMILY_BY_SOURCE = {
    "keypoints": "pose",
    "boxes": "pose",
    "joint_bands": "pose",
    "channel_bands": "channels",
    "thumbnails": "pixels",
}
FORMS = {
    "sequence": lambda sequence: sequence,
    "statistics": pool_extended_statistics,
    "scene": appearance.pool_scene_embedding,
    "person": appearance.pool_person_embedding,
    "change": appearance.compute_embedding_change,
    "max": appearance.pool_embedding_maximum,
    "std": appearance.pool_embedding_std,
}
STATISTIC_COUNT_BY_FORM = {"vector": 6, "statistics": 12}
"""For the streams that have centered channels. The means come first."""
POOLS_WITHOUT_GAPS = (pool_temporal_statistics, pool_extended_statistics)


def get_feature_stream(name: str) -> FeatureStream:
    """Look up the stream for `name`, which is `STREAM` or `STREAM/FORM`."""
    name = name.partition("/")[0]
    if name.startswith("appearance."):
        image_model = name.partition(".")[2]
        compute_sequence = partial(appearance.compute_appearance_features, image_model=image_model)
        return FeatureStream(name, compute_sequence, pool_mean)
    if name not in STREAMS:
        suggestion = format_suggestion(name, [*STREAMS, "appearance"])
        raise HomeactError(f"There is no feature stream {name}. {suggestion}")
    return STREAMS[name]


def list_available_streams(streams: Iterable[str], windows: Windows) -> list[str]:
    """Return the `streams` that `windows` can supply, with `appearance` expanded per encoder."""
    appearance_streams = [f"appearance.{model}" for model in sorted(windows.appearance)]
    names = (
        name
        for stream in streams
        for name in (appearance_streams if stream == "appearance" else [stream])
    )
    is_precomputed = paper_baseline.get_precomputed_features(windows) is not None
    precomputed_streams = ("paper_pose", "paper_objects") if is_precomputed else ()
    return [
        name
        for name in names
        if get_feature_stream(name).source in windows.arrays or name in precomputed_streams
    ]


def get_stream_family(name: str) -> str:
    """Return `pose`, `objects`, `channels`, `pixels` or `appearance.MODEL` for stream `name`."""
    source = get_feature_stream(name).source
    return FAMILY_BY_SOURCE.get(source, source)


def compute_features(inputs: Sequence[str], windows: Windows) -> dict[str, Array]:
    """Compute model inputs, normalizing the pose and computing each sequence only once.

    Args:
        inputs: Input names of the form `STREAM/FORM`, or keys of `raw_tensors.encode_windows`.
        windows: Batch of `n` windows, of NumPy arrays or of torch tensors on any device.

    Returns:
        A float32 array `(n, ...)` for each input name, of the same library and device. A missing
        feature is NaN. A raw tensor is finite, and a mask is 0 or 1.
    """
    get_pose = cache(lambda: normalize_pose(windows))

    @cache
    def get_sequence(stream_name: str) -> Array:
        stream = get_feature_stream(stream_name)
        if stream.uses_opencv and not is_numpy_array(windows.thumbnails):
            raise HomeactError(
                f"The feature stream {stream_name} is computed by OpenCV, so it cannot run on "
                "torch tensors or in an ONNX graph. Use format=bundle or other features."
            )
        source = get_pose() if stream.uses_normalized_pose else windows
        return _cast_to_float32(stream.compute_sequence(source))

    def compute_input(name: str) -> Array:
        if is_raw_tensor_name(name):
            return _cast_to_float32(encode_tensor(windows, name))
        stream_name, form = name.split("/")
        stream, sequence = get_feature_stream(stream_name), get_sequence(stream_name)
        pool = stream.pool_sequence if form == "vector" else FORMS[form]
        if pool in POOLS_WITHOUT_GAPS and not stream.uses_normalized_pose:
            sequence = forward_backward_fill(sequence)
        return pool(sequence)

    return {name: compute_input(name) for name in inputs}


def compute_training_features(inputs: Sequence[str], windows: Windows) -> dict[str, Array]:
    """Compute features as `compute_features` does, with exact zeros in place of rounding noise.

    The temporal mean of a centered channel is only rounding noise. A model that standardized it
    would predict differently on each array library. Format 1 models did, so inference keeps it.

    Args:
        inputs: As for `compute_features`.
        windows: Batch of NumPy arrays.
    """
    features = compute_features(inputs, windows)
    for name, values in features.items():
        if statistic_count := STATISTIC_COUNT_BY_FORM.get(name.partition("/")[2]):
            means = values[:, : values.shape[1] // statistic_count]
            means[:, list(get_feature_stream(name).centered_channels)] *= 0
    return features


def _cast_to_float32(array: Array) -> Array:
    xp = get_namespace(array)
    return xp.astype(array, xp.float32)
