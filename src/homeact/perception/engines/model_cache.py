"""The cache of models converted for OpenVINO, with one directory per model."""

import hashlib
import json
import logging
import shutil
import subprocess
import sys
from pathlib import Path

from homeact.errors import HomeactError
from homeact.io.atomic import write_atomically
from homeact.io.checksum import compute_sha256
from homeact.io.format_version import check_version
from homeact.perception.engines import weights
from homeact.perception.settings import PerceptionSettings

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
CONVERSION_REVISIONS = {"pose": 2, "yolo": 2}  # Increment one when that conversion changes.
MANIFEST_NAME = "model.json"
WEIGHTS_FILES = {"yolo": weights.YOLO, "pose": weights.POSE}


def list_model_names(settings: PerceptionSettings) -> list[str]:
    """Return the names of the models that `settings` requires."""
    return [settings.detector, "pose", *settings.encoders]


def get_converted_model(name: str, model_directory: Path | None = None) -> Path:
    """Return the directory of a converted model.

    Args:
        name: The model name.
        model_directory: The output of `copy_models`. With None, the user's model cache is used,
            and a missing model is downloaded and converted.
    """
    if model_directory is not None:
        if not (Path(model_directory) / name / MANIFEST_NAME).is_file():
            raise HomeactError(
                f"{model_directory} does not contain the model {name}. Export the bundle again."
            )
        return Path(model_directory) / name
    source = get_source_weights(name)
    directory = get_conversion_directory(name, source)
    if not (directory / MANIFEST_NAME).is_file():
        _convert_model(name, source, directory)
    return directory


def get_source_weights(name: str, model_directory: Path | None = None) -> str:
    """Return a model's published weights: a file, a directory or a Hugging Face repository ID.

    Args:
        name: The model name.
        model_directory: The output of `copy_models`, which is searched first.
    """
    if name not in WEIGHTS_FILES:
        return weights.get_hub_source(name)
    if model_directory is not None:
        bundled_path = Path(model_directory) / name / WEIGHTS_FILES[name].filename
        if bundled_path.is_file():
            return str(bundled_path)
    return str(weights.fetch_weights(WEIGHTS_FILES[name]))


def get_conversion_directory(name: str, source: str) -> Path:
    """Return the cache directory for the model `name` converted from the weights at `source`."""
    path = Path(source)
    if path.is_absolute():
        files = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
        source = " ".join(map(compute_sha256, files))
    digest = hashlib.sha256(source.encode()).hexdigest()[:16]
    revision = CONVERSION_REVISIONS.get(name, 1)
    return weights.get_model_cache_directory() / "converted" / f"{name}-{revision}-{digest}"


def get_model_fingerprint(name: str, model_directory: Path | None = None) -> str:
    """Return the checksum of the weights of the model `name`, in `model_directory` if given."""
    manifest_path = get_converted_model(name, model_directory) / MANIFEST_NAME
    try:
        manifest = json.loads(manifest_path.read_bytes())
    except ValueError as error:
        raise HomeactError(
            f"{manifest_path} is corrupt. Delete or replace its directory."
        ) from error
    check_version(manifest_path, "model", manifest.get("format"), FORMAT_VERSION)
    return manifest["sha256"]


def copy_models(settings: PerceptionSettings, output_directory: Path) -> None:
    """Copy the models of `settings` to `output_directory`, for offline use without PyTorch.

    The `mediapipe` backend and CUDA run the published weights, so those are copied for them too.
    """
    needs_source_weights = settings.name == "mediapipe" or settings.device == "cuda"
    for name in list_model_names(settings):
        source, target = get_converted_model(name), Path(output_directory) / name
        with write_atomically(target) as staging_directory:
            shutil.copytree(source, staging_directory)
            if name in WEIGHTS_FILES and needs_source_weights:
                filename = WEIGHTS_FILES[name].filename
                shutil.copyfile(get_source_weights(name), staging_directory / filename)
            shutil.rmtree(target, ignore_errors=True)


def _convert_model(name: str, source: str, output_directory: Path) -> None:
    """Convert in a subprocess, which keeps PyTorch and its memory out of this process."""
    from filelock import FileLock

    try:
        output_directory.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise HomeactError(
            f"Cannot create {output_directory.parent}: {error.strerror}. Set HOMEACT_MODEL_CACHE "
            "to a writable directory."
        ) from error
    with FileLock(output_directory.with_name("converting.lock")):
        if (output_directory / MANIFEST_NAME).is_file():
            return
        logger.info("Converting %s for OpenVINO (first use only).", name)
        for stale_directory in (output_directory, *output_directory.parent.glob(".partial-*")):
            shutil.rmtree(stale_directory, ignore_errors=True)
        command = [sys.executable, "-P", "-m", "homeact.perception.engines.convert", name, source]
        with write_atomically(output_directory) as staging_directory:
            staging_directory.mkdir()
            process = subprocess.run([*command, staging_directory], stdout=subprocess.PIPE)
            if process.returncode:
                last_lines = process.stdout.decode(errors="replace").splitlines()[-1:]
                raise HomeactError(" ".join([f"Cannot convert {name}.", *last_lines]))
            is_file = name in WEIGHTS_FILES
            files = [Path(source)] if is_file else sorted(staging_directory.glob("*.bin"))
            manifest = {"format": FORMAT_VERSION, "sha256": " ".join(map(compute_sha256, files))}
            (staging_directory / MANIFEST_NAME).write_text(json.dumps(manifest), encoding="utf-8")
