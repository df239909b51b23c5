"""Locates published weights in `HOMEACT_WEIGHTS`, or downloads them to the model cache."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from homeact.console import console
from homeact.errors import HomeactError
from homeact.io.atomic import write_atomically
from homeact.io.checksum import compute_sha256

logger = logging.getLogger(__name__)

DOWNLOAD_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class WeightsFile:
    """A published weights file.

    Attributes:
        filename: Its name in `HOMEACT_WEIGHTS` and in the model cache.
        url: The publisher's download URL.
        sha256: The expected checksum of the download.
    """

    filename: str
    url: str
    sha256: str


YOLO = WeightsFile(
    "yolo11n.pt",
    "https://github.com/ultralytics/assets/releases/download/v8.3.0/yolo11n.pt",
    "0ebbc80d4a7680d14987a577cd21342b65ecfd94632bd9a8da63ae6417644ee1",
)
POSE = WeightsFile(
    "pose_landmarker_full.task",
    "https://storage.googleapis.com/mediapipe-models/pose_landmarker/pose_landmarker_full"
    "/float16/1/pose_landmarker_full.task",
    "5134a3aad27a58b93da0088d431f366da362b44e3ccfbe3462b3827a839011b1",
)
HUB_MODELS = {
    "siglip2": "google/siglip2-base-patch16-224",
    "siglip": "google/siglip-base-patch16-224",
    "dinov2": "facebook/dinov2-small",
    "detr": "facebook/detr-resnet-50",
}


def get_model_cache_directory() -> Path:
    """Return the user's directory of downloaded and converted models."""
    return Path(os.environ.get("HOMEACT_MODEL_CACHE") or user_cache_path("homeact")).expanduser()


def find_weights(weights_file: WeightsFile) -> Path | None:
    """Return the local path of `weights_file`, or None. `HOMEACT_WEIGHTS` takes precedence."""
    path = _get_download_path(weights_file)
    return _find_user_weights(weights_file.filename) or (path if path.is_file() else None)


def fetch_weights(weights_file: WeightsFile) -> Path:
    """Return the local path of `weights_file`, downloading it if it is missing.

    Raises:
        HomeactError: The download failed, or its checksum does not match.
    """
    if path := find_weights(weights_file):
        return path
    import pooch

    path = _get_download_path(weights_file)
    remedy = (
        f"Download {weights_file.filename} from {weights_file.url} to {path.parent}, "
        "or to the HOMEACT_WEIGHTS directory."
    )
    logger.info("Downloading %s (first use only).", weights_file.filename)
    download = pooch.HTTPDownloader(
        progressbar=console.is_terminal, timeout=DOWNLOAD_TIMEOUT_SECONDS
    )
    with write_atomically(path) as temporary_path:
        try:
            download(weights_file.url, str(temporary_path), None)
        except OSError as error:
            raise HomeactError(f"The download failed ({type(error).__name__}). {remedy}") from error
        if compute_sha256(temporary_path) != weights_file.sha256:
            raise HomeactError(f"The download's SHA-256 checksum does not match. {remedy}")
    return path


def get_hub_source(name: str) -> str:
    """Return the directory of the model `name` in `HOMEACT_WEIGHTS`, or else its repository ID."""
    return str(_find_user_weights(HUB_MODELS[name].partition("/")[2]) or HUB_MODELS[name])


def _get_download_path(weights_file: WeightsFile) -> Path:
    return get_model_cache_directory() / "weights" / weights_file.filename


def _find_user_weights(filename: str) -> Path | None:
    directory = os.environ.get("HOMEACT_WEIGHTS")
    if directory and (path := Path(directory).expanduser() / filename).exists():
        return path.absolute()
    return None
