"""The validated settings of perception: its backend, sampling rates and optional streams."""

from dataclasses import dataclass
from typing import Any, Literal

from homeact.errors import HomeactError, format_suggestion
from homeact.structures.recording import MAX_PEOPLE_PER_FRAME

DETECTORS = {"fast": "yolo", "mediapipe": "yolo", "detr": "detr"}
"""The object detector of each backend, which is also the name of its appearance stream."""

ENCODERS = ("siglip2", "siglip", "dinov2")
CHOICES = {
    "name": tuple(DETECTORS),
    "device": ("cpu", "cuda"),
    "precision": ("auto", "fp32", "int8"),
    "encoder_regions": ("all", "person"),
}
AUTO = "auto"
AUTO_RATES_HZ = {"pose_hz": 10.0, "objects_hz": 1.0}
RANGES = {
    "pose_hz": (float, 0.001, 1000),
    "objects_hz": (float, 0.001, 1000),
    "encoder_hz": (float, 0.001, 1000),
    "max_people": (int, 1, MAX_PEOPLE_PER_FRAME),
    "thumbnail_size": (int, 0, 1024),
}


@dataclass(frozen=True)
class PerceptionSettings:
    """The `perception` config group. Every value is JSON-serializable, for bundle manifests.

    Attributes:
        name: The backend: `fast`, `detr` or `mediapipe`.
        pose_hz: The sampling rate of people and poses, or `auto`. See `is_adaptive`.
        objects_hz: The sampling rate of objects, at most `pose_hz`, or `auto`.
        max_people: The maximum number of people tracked in one frame.
        device: `cpu`, or `cuda` for the detector and the encoders.
        precision: `auto` for bf16 where the CPU supports it, `fp32`, or `int8`, which is `auto`
            with a quantized YOLO. Adaptive sampling implies `int8` for `auto`.
        encoders: The image encoders to run, from `ENCODERS`.
        encoder_hz: The sampling rate of encoders and thumbnails.
        thumbnail_size: The side of stored thumbnails in pixels, or 0 for none.
        encoder_regions: `all` encodes the frame and its people. `person` encodes only the people
            whose crop has changed.
    """

    name: str = "fast"
    pose_hz: float | Literal["auto"] = "auto"
    objects_hz: float | Literal["auto"] = "auto"
    max_people: int = 4
    device: str = "cpu"
    precision: str = "auto"
    encoders: tuple[str, ...] = ()
    encoder_hz: float = 1.0
    thumbnail_size: int = 0
    encoder_regions: str = "all"

    def __post_init__(self) -> None:
        names = self.encoders if isinstance(self.encoders, list | tuple) else [self.encoders]
        for name in names:
            _check_choice("encoders", name, ENCODERS)
        object.__setattr__(self, "encoders", tuple(dict.fromkeys(names)))
        for key, choices in CHOICES.items():
            _check_choice(key, getattr(self, key), choices)
        for key, (value_type, minimum, maximum) in RANGES.items():
            value = getattr(self, key)
            if key in AUTO_RATES_HZ and value == AUTO:
                continue
            if type(value) not in (int, value_type) or not minimum <= value <= maximum:
                expected = "an integer" if value_type is int else "a number"
                expected = f"{AUTO} or {expected}" if key in AUTO_RATES_HZ else expected
                raise HomeactError(
                    f"perception.{key} must be {expected} from {minimum} to {maximum}, not {value}."
                )
            object.__setattr__(self, key, value_type(value))
        if self.object_rate_hz > self.frame_rate_hz:
            raise HomeactError(
                f"perception.objects_hz={self.object_rate_hz:g} exceeds perception.pose_hz="
                f"{self.frame_rate_hz:g}. Objects are detected in the frames sampled for pose, so "
                "decrease objects_hz or increase pose_hz."
            )

    @property
    def frame_rate_hz(self) -> float:
        """The rate of the people stream, which is the rate at which frames are sampled."""
        return AUTO_RATES_HZ["pose_hz"] if self.pose_hz == "auto" else self.pose_hz

    @property
    def object_rate_hz(self) -> float:
        """The rate of the object stream."""
        if self.objects_hz == "auto":
            return min(AUTO_RATES_HZ["objects_hz"], self.frame_rate_hz)
        return self.objects_hz

    @property
    def is_adaptive(self) -> bool:
        """Whether the models run only on frames that have changed. The streams keep their rates.

        An explicit `pose_hz` or `objects_hz` disables this, and so does the reference backend.
        """
        return self.pose_hz == self.objects_hz == AUTO and self.name != "mediapipe"

    @property
    def has_int8_detector(self) -> bool:
        """Whether YOLO runs quantized, which it does only in OpenVINO."""
        is_selected = self.precision == "int8" or (self.precision == "auto" and self.is_adaptive)
        return is_selected and (self.name, self.device) == ("fast", "cpu")

    @property
    def detector(self) -> str:
        """The name of the backend's object detector."""
        return DETECTORS[self.name]


def from_config(backend: str, **settings: Any) -> PerceptionSettings:
    """Return the settings of a config entry: its `backend` name and its other `settings`."""
    return PerceptionSettings(name=backend, **settings)


def _check_choice(key: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        suggestion = format_suggestion(str(value), choices)
        raise HomeactError(f"perception.{key}={value} is not a valid option. {suggestion}")
