"""The reference pipeline: pose and objects from video, as the libraries' documentation advises.

OpenCV decodes, and only grabs the frames that it skips. MediaPipe's PoseLandmarker tracks one
person in video mode. Ultralytics runs its OpenVINO export of YOLO11n at 384×640.
"""

import shutil
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from homeact.io.checksum import compute_sha256
from homeact.io.video.frame_sampler import FrameSampler
from homeact.perception.engines import weights
from homeact.perception.engines.imports import import_openvino, load_ultralytics_model
from homeact.perception.pose.mediapipe import import_mediapipe

INPUT_SHAPE = (384, 640)


def time_reference_pipeline(videos: Iterable[Path], rate_hz: float = 10) -> float:
    """Return the wall-clock seconds to process `videos` at `rate_hz`, after loading and warm-up."""
    mediapipe = import_mediapipe()
    vision = mediapipe.tasks.vision
    options = vision.PoseLandmarkerOptions(
        mediapipe.tasks.BaseOptions(model_asset_path=str(weights.fetch_weights(weights.POSE))),
        running_mode=vision.RunningMode.VIDEO,
    )
    yolo = load_ultralytics_model(_export_yolo())
    with vision.PoseLandmarker.create_from_options(options) as landmarker:
        timestamp_ms = 0

        def process_frame(bgr: np.ndarray) -> None:
            nonlocal timestamp_ms
            timestamp_ms += round(1000 / rate_hz)
            rgb = mediapipe.Image(mediapipe.ImageFormat.SRGB, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
            landmarker.detect_for_video(rgb, timestamp_ms)
            yolo.predict(bgr, imgsz=INPUT_SHAPE, verbose=False)

        for _ in range(5):
            process_frame(np.zeros((720, 1280, 3), np.uint8))
        start_time = time.perf_counter()
        for video in videos:
            capture, sampler = cv2.VideoCapture(str(video)), FrameSampler(rate_hz)
            while capture.grab():
                if sampler.should_sample(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000):
                    process_frame(capture.retrieve()[1])
            capture.release()
        return time.perf_counter() - start_time


def time_ultralytics(frames: Sequence[np.ndarray], device: str, batch_size: int) -> float:
    """Return the wall-clock seconds to detect objects in RGB `frames`, after a warm-up pass."""
    yolo = load_ultralytics_model(weights.fetch_weights(weights.YOLO))
    images = [cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR) for rgb in frames]
    for _ in range(2):
        start_time = time.perf_counter()
        for index in range(0, len(images), batch_size):
            batch = images[index : index + batch_size]
            for result in yolo.predict(batch, imgsz=INPUT_SHAPE, device=device, verbose=False):
                result.boxes.cpu()
    return time.perf_counter() - start_time


def _export_yolo() -> Path:
    import_openvino()
    source = weights.fetch_weights(weights.YOLO)
    directory = weights.get_model_cache_directory() / "peer" / compute_sha256(source)[:16]
    export_path = directory / f"{source.stem}_openvino_model"
    if not (export_path / "metadata.yaml").is_file():
        directory.mkdir(parents=True, exist_ok=True)
        weights_copy = shutil.copyfile(source, directory / source.name)
        load_ultralytics_model(weights_copy).export(format="openvino", imgsz=INPUT_SHAPE)
    return export_path
