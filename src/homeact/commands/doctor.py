"""The `homeact doctor` command: environment diagnostics."""

import platform
import time
import timeit
from collections.abc import Callable
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from itertools import takewhile
from pathlib import Path

import numpy as np

from homeact import config
from homeact.config import ConfigOption, command
from homeact.console import print_table
from homeact.cpu import get_cpu_count
from homeact.errors import HomeactError
from homeact.io.checksum import compute_sha256
from homeact.io.video.reader import VideoReader
from homeact.perception.backends import get_gpu_name, load_backend
from homeact.perception.engines import model_cache, weights
from homeact.perception.engines.openvino import get_openvino_core, has_bf16
from homeact.perception.perceiver import Perceiver
from homeact.perception.pose.blazepose import RotatedRoi
from homeact.perception.settings import PerceptionSettings

PACKAGES = (
    "homeact", "numpy", "av", "openvino", "onnxruntime", "torch", "pytorch-lightning", "lightgbm",
    "scikit-learn", "ultralytics-opencv-headless", "transformers", "mediapipe",
)  # fmt: skip
REPEAT_COUNT = 10
MAX_VIDEO_SECONDS = 30


@command
def doctor(perception: ConfigOption = "fast", source: str | Path | None = None) -> dict[str, str]:
    """Show package versions, devices, model weights and measured speed.

    Missing models of the selected perception backend are downloaded and converted, which prepares
    a machine for offline use.

    Args:
        perception: The backend and its settings.
        source: A video, on whose first 30 s perception is timed.
    """
    settings = config.instantiate(perception)
    try:
        timings = _time_models(settings)
    except HomeactError as error:
        timings = {"speed": f"not measured: {error}"}
    else:
        timings |= _time_video(settings, Path(source).expanduser()) if source else {}
    report = _describe_versions() | _describe_devices() | _describe_weights() | timings
    print_table(("Check", "Result"), report.items())
    return report


def _describe_versions() -> dict[str, str]:
    rows = {"python": f"{platform.python_version()} on {platform.system()} {platform.machine()}"}
    for package in PACKAGES:
        try:
            rows[package] = version(package)
        except PackageNotFoundError:
            rows[package] = "not installed"
    return rows


def _describe_devices() -> dict[str, str]:
    cpu_name = get_openvino_core().get_property("CPU", "FULL_DEVICE_NAME").strip()
    precision = "bf16" if has_bf16() else "fp32 only"
    return {
        "cpu": f"{cpu_name}, {get_cpu_count()} cores, {precision}",
        "gpu": get_gpu_name() or "no CUDA device",
    }


def _describe_weights() -> dict[str, str]:
    rows = {"model cache": str(weights.get_model_cache_directory())}
    for name, weights_file in model_cache.WEIGHTS_FILES.items():
        if path := weights.find_weights(weights_file):
            rows[name] = _describe_conversion(name, str(path))
            if compute_sha256(path) != weights_file.sha256:
                rows[name] += ", not the official file"
        else:
            rows[name] = f"missing: {weights_file.filename}"
    for name in weights.HUB_MODELS:
        rows[name] = _describe_conversion(name, weights.get_hub_source(name))
    return rows


def _describe_conversion(name: str, source: str) -> str:
    manifest_path = model_cache.get_conversion_directory(name, source) / model_cache.MANIFEST_NAME
    return f"{source}, {'converted' if manifest_path.is_file() else 'converted on first use'}"


def _time_models(settings: PerceptionSettings) -> dict[str, str]:
    backend = load_backend(settings)
    rgb = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)
    calls: dict[str, Callable[[], object]] = {"objects": partial(backend.detector.detect, rgb)}
    if backend.pose_estimator:
        rois = [RotatedRoi(640, 360, 600, 0)]
        calls["pose"] = partial(backend.pose_estimator.estimate_poses, rgb, rois)
    for name, encoder in backend.encoders.items():
        calls[name] = partial(encoder.embed_images, [rgb])
    rows = {}
    for name, call in calls.items():
        call()  # The first call compiles the model.
        milliseconds = 1000 * np.median(timeit.repeat(call, number=1, repeat=REPEAT_COUNT))
        rows[f"speed of {name}"] = f"{milliseconds:.1f} ms per 720p frame"
    return rows


def _time_video(settings: PerceptionSettings, source: Path) -> dict[str, str]:
    perceiver = Perceiver(settings)
    reader = VideoReader(source, settings.frame_rate_hz, get_cpu_count())
    frames = takewhile(lambda frame: frame[0] < MAX_VIDEO_SECONDS, reader)
    start_time = time.perf_counter()
    frame_count = sum(1 for _ in perceiver.process_frames(frames))
    elapsed_seconds = time.perf_counter() - start_time
    # The reader sets its duration only if it reached the end of the file.
    video_seconds = reader.duration_seconds or MAX_VIDEO_SECONDS * (frame_count > 1)
    return {
        f"speed on {source.name}": f"{frame_count} frames in {elapsed_seconds:.1f} s, "
        f"{video_seconds / elapsed_seconds:.1f}× real time"
    }
