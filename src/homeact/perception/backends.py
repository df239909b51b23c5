"""Loads the models of a perception backend, which are shared across threads and videos."""

import logging
import platform
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import cv2

from homeact.cpu import get_cpu_count
from homeact.perception.detection.detections import Detector
from homeact.perception.detection.detr import DetrDetector
from homeact.perception.detection.yolo import YoloDetector
from homeact.perception.encoders import ImageEncoder
from homeact.perception.engines.model_cache import get_converted_model, get_source_weights
from homeact.perception.engines.openvino import InferenceEngine, OpenVinoModel
from homeact.perception.pose.blazepose import PoseEstimator
from homeact.perception.settings import PerceptionSettings
from homeact.perception.tracking.adaptive import AdaptivePoseTracker
from homeact.perception.tracking.tracker import PoseTracker, Tracker

logger = logging.getLogger(__name__)

GPU_BATCH_SIZE = 16
X86_MACHINES = ("x86_64", "amd64")


@dataclass(frozen=True)
class Backend:
    """Loaded, thread-safe perception models.

    Attributes:
        detector: The object detector.
        create_tracker: Returns a new tracker for one video.
        encoders: The image encoders by name.
        pose_estimator: None for the `mediapipe` backend, whose tracker owns its models.
        detection_executor: Runs detection concurrently with tracking.
        batch_size: The number of images that keeps the device busy.
    """

    detector: Detector
    create_tracker: Callable[[], Tracker]
    encoders: dict[str, ImageEncoder]
    pose_estimator: PoseEstimator | None = None
    detection_executor: ThreadPoolExecutor = field(
        default_factory=lambda: ThreadPoolExecutor(get_cpu_count())
    )
    batch_size: int = field(default_factory=get_cpu_count)


def load_backend(settings: PerceptionSettings, model_directory: Path | None = None) -> Backend:
    """Load the models that `settings` selects.

    Args:
        settings: The perception settings.
        model_directory: The output of `copy_models`, or None for the user's model cache.
    """
    cv2.setNumThreads(1)  # The images are small, and the other cores process other frames.
    device = "cuda" if settings.device == "cuda" and _has_gpu() else "cpu"

    def load_openvino_model(name: str, stem: str = "model") -> OpenVinoModel:
        directory = get_converted_model(name, model_directory)
        return OpenVinoModel(directory / f"{stem}.xml", settings.precision)

    def load_engine(name: str) -> InferenceEngine:
        if device == "cpu":
            return load_openvino_model(name)
        from homeact.perception.engines.torch import TorchEngine, load_torch_model

        model = load_torch_model(name, get_source_weights(name, model_directory))
        return TorchEngine(model, device)

    encoders = {name: ImageEncoder(load_engine(name)) for name in settings.encoders}
    if settings.name == "mediapipe":
        from homeact.perception.detection.ultralytics import UltralyticsDetector
        from homeact.perception.pose.mediapipe import MediaPipeTracker

        yolo_path = Path(get_source_weights("yolo", model_directory))
        pose_path = Path(get_source_weights("pose", model_directory))
        return Backend(
            UltralyticsDetector(yolo_path, device),
            partial(MediaPipeTracker, pose_path, settings.max_people),
            encoders,
        )
    # The quantized model has been validated only with OpenVINO's x86 kernels.
    if settings.has_int8_detector and platform.machine().lower() in X86_MACHINES:
        int8_path = get_converted_model("yolo", model_directory) / "int8.xml"
        engine: InferenceEngine = OpenVinoModel(int8_path, "fp32")
    else:
        engine = load_engine(settings.detector)
    detector = DetrDetector(engine) if settings.detector == "detr" else YoloDetector(engine)
    estimator = PoseEstimator(
        load_openvino_model("pose", "detector"), load_openvino_model("pose", "landmarks")
    )
    tracker_type = AdaptivePoseTracker if settings.is_adaptive else PoseTracker
    create_tracker = partial(tracker_type, detector, estimator, settings.max_people)
    batch_size = GPU_BATCH_SIZE if device == "cuda" else get_cpu_count()
    # On a GPU, each thread contributes one frame to a batch.
    executor = ThreadPoolExecutor(2 * batch_size if device == "cuda" else batch_size)
    return Backend(detector, create_tracker, encoders, estimator, executor, batch_size)


def get_gpu_name() -> str | None:
    """Return the name of the CUDA device, or None without one or without PyTorch."""
    if find_spec("torch") is None:
        return None
    import torch

    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


@cache
def _has_gpu() -> bool:
    if (name := get_gpu_name()) is None:
        logger.warning("perception.device=cuda, but PyTorch finds no CUDA device. Using the CPU.")
    return name is not None
