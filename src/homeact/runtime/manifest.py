"""A bundle's settings and their JSON form. The keys written here are the stored format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from homeact.perception.settings import PerceptionSettings
from homeact.runtime.detector import FEATURE_COUNT, Detector
from homeact.runtime.few_shot import FewShotClass
from homeact.structures.skeleton import Skeleton
from homeact.structures.windows import WindowSettings

FORMAT_VERSION = 2


@dataclass(frozen=True)
class Manifest:
    """The settings of a bundle.

    Attributes:
        classes: The trained classes, followed by the few-shot classes.
        areas: The area type of each class that has one.
        window: How windows were sampled in training.
        stream_seconds: The median training window length, used for sliding-window inference.
        perception: The perception settings of training.
        skeleton: The model's joints, or None if it reads no keypoints.
        channel_names: The sensor channels or feature columns that the model reads.
        reader_options: The options with which keypoint and sensor files were read.
        inverse_temperature: The temperature scaling of the probabilities.
        unknown_threshold: Without a detector, the known-class score below which a window is
            unknown, or None for no `unknown`. With one, a lower bound on its thresholds.
        few_shot_classes: The classes that `teach` added.
        from_images: Whether the training data came from video or images.
        simulated: Whether the training data was simulated.
        scene_classes: The classes that were trained on windows without a person.
        detector: The per-class decision rule. If None, the classes are exclusive.
        background_class: The class that `data.background` gave to unlabeled time.
    """

    classes: list[str]
    areas: dict[str, str]
    window: WindowSettings
    stream_seconds: float
    perception: PerceptionSettings
    skeleton: Skeleton | None
    channel_names: list[str] = field(default_factory=list)
    reader_options: dict[str, Any] = field(default_factory=dict)
    inverse_temperature: float = 1.0
    unknown_threshold: float | None = None
    few_shot_classes: list[FewShotClass] = field(default_factory=list)
    from_images: bool = False
    simulated: bool = False
    scene_classes: list[str] = field(default_factory=list)
    detector: Detector | None = None
    background_class: str | None = None


def serialize_manifest(manifest: Manifest) -> dict[str, Any]:
    """Return `manifest` as JSON values in the current format."""
    window, perception, skeleton = manifest.window, manifest.perception, manifest.skeleton
    detector, threshold = manifest.detector, manifest.unknown_threshold
    return {
        "classes": manifest.classes,
        "areas": manifest.areas,
        "window": {
            "seconds": window.seconds,
            "steps": window.steps,
            "overlap": window.overlap,
            "band_energies": window.band_energies,
        },
        "stream_seconds": manifest.stream_seconds,
        "perception": {
            "name": perception.name,
            "pose_hz": perception.pose_hz,
            "objects_hz": perception.objects_hz,
            "max_people": perception.max_people,
            "device": perception.device,
            "precision": perception.precision,
            "encoders": list(perception.encoders),
            "encoder_hz": perception.encoder_hz,
            "thumbnail_size": perception.thumbnail_size,
            "encoder_regions": perception.encoder_regions,
        },
        "skeleton": skeleton
        and {
            "name": skeleton.name,
            "joints": list(skeleton.joints),
            "bones": [list(bone) for bone in skeleton.bones],
        },
        "channel_names": manifest.channel_names,
        "reading": manifest.reader_options,
        "sharpness": manifest.inverse_temperature,
        "unknown_below": 0.0 if detector and threshold is None else threshold,
        "lessons": [
            {"least": entry.min_similarity, "rival_weight": entry.rival_weight}
            for entry in manifest.few_shot_classes
        ],
        "from_pictures": manifest.from_images,
        "simulated": manifest.simulated,
        "scene_classes": manifest.scene_classes,
        "detector": detector and _serialize_detector(detector, manifest.classes),
        "background_class": manifest.background_class,
    }


def parse_manifest(stored: Mapping[str, Any], version: int) -> Manifest:
    """Build a Manifest from the JSON values `stored`, which are in format `version`.

    Users edit the areas and the threshold, so values are cast to their types. A missing key or an
    invalid value raises KeyError, TypeError, ValueError or AttributeError.
    """
    if version == 1:
        window = {**stored["window"], "band_energies": False}
        stored = {**stored, "window": window, "scene_classes": []}
        if stored["skeleton"] and len(stored["skeleton"]["joints"]) not in (17, 33):
            # Format 1 models were trained with the third value of these skeletons as a depth.
            stored["reading"] = {"third_value": "depth", **stored["reading"]}
    window, perception, threshold = stored["window"], stored["perception"], stored["unknown_below"]
    classes = [str(name) for name in stored["classes"]]
    trained_classes = classes[: len(classes) - len(stored["lessons"])]
    # A null `unknown_below` turns `unknown` off, which leaves a choice among exclusive classes.
    detector = None if threshold is None else stored.get("detector")
    return Manifest(
        classes=classes,
        areas={action: str(area) for action, area in stored["areas"].items() if area},
        window=WindowSettings(
            seconds=window["seconds"],
            steps=window["steps"],
            overlap=window["overlap"],
            band_energies=window["band_energies"],
        ),
        stream_seconds=float(stored["stream_seconds"]),
        perception=PerceptionSettings(
            name=perception["name"],
            pose_hz=perception["pose_hz"],
            objects_hz=perception["objects_hz"],
            max_people=perception["max_people"],
            device=perception["device"],
            precision=perception["precision"],
            encoders=perception["encoders"],
            encoder_hz=perception["encoder_hz"],
            thumbnail_size=perception["thumbnail_size"],
            encoder_regions=perception.get("encoder_regions", "all"),
        ),
        skeleton=stored["skeleton"] and Skeleton.from_dict(stored["skeleton"]),
        channel_names=[str(name) for name in stored["channel_names"]],
        reader_options=dict(stored["reading"]),
        inverse_temperature=float(stored["sharpness"]),
        unknown_threshold=None if threshold is None else float(threshold),
        few_shot_classes=[
            FewShotClass(float(entry["least"]), float(entry.get("rival_weight", 1)))
            for entry in stored["lessons"]
        ],
        from_images=bool(stored["from_pictures"]),
        simulated=bool(stored["simulated"]),
        scene_classes=[str(name) for name in stored["scene_classes"]],
        detector=detector and _parse_detector(detector, trained_classes),
        background_class=stored.get("background_class"),
    )


def _serialize_detector(detector: Detector, classes: list[str]) -> dict[str, Any]:
    thresholds = [None if value is None else float(value) for value in detector.thresholds]
    return {
        "thresholds": dict(zip(classes, thresholds, strict=False)),
        "concurrent": [[classes[first], classes[second]] for first, second in detector.concurrent],
        "weights": None if detector.weights is None else np.array(detector.weights).tolist(),
    }


def _parse_detector(stored: Mapping[str, Any], classes: list[str]) -> Detector:
    thresholds, weights = [stored["thresholds"][name] for name in classes], stored["weights"]
    if weights is not None:
        weights = np.array(weights, float).reshape(len(classes), FEATURE_COUNT).tolist()
    return Detector(
        [None if value is None else float(value) for value in thresholds],
        [(classes.index(first), classes.index(second)) for first, second in stored["concurrent"]],
        weights,
    )
