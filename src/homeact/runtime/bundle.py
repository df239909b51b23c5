"""A stored model: the directory of a run, or the bundle that `export` writes from it.

Loading reads JSON, ONNX and plain arrays. It executes no code from the directory.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from homeact.errors import HomeactError
from homeact.features import registry
from homeact.io.atomic import write_json
from homeact.io.checksum import compute_sha256
from homeact.io.format_version import check_version
from homeact.perception.settings import PerceptionSettings
from homeact.runtime.manifest import FORMAT_VERSION, Manifest, parse_manifest, serialize_manifest
from homeact.runtime.model_output import ClassScores, ModelOutput
from homeact.runtime.open_set import compute_cosine_similarity
from homeact.runtime.scoring import compute_class_probabilities, compute_detection_scores
from homeact.structures.windows import Windows, concatenate_windows

MANIFEST_FILE = "manifest.json"
MODEL_FILE = "model.onnx"
REFERENCE_BATCH_FILE = "golden.npz"
PROTOTYPES_FILE = "points.npy"
REQUIRED_FILES = (MODEL_FILE, REFERENCE_BATCH_FILE, PROTOTYPES_FILE)
PERCEPTION_DIRECTORY = "perception"
INFERENCE_BATCH_SIZE = 64
PROBABILITY_TOLERANCE = 0.02
WINDOWS_PER_ALLOWED_MISMATCH = 32
VERSION_MISMATCH_REMEDY = "If another version of homeact wrote it, use that version or train again."
CORRUPT_FILE_REMEDY = "Export or copy it again."


@dataclass(frozen=True)
class Bundle:
    """A model that is ready for inference. Its files are loaded on first use.

    Attributes:
        folder: The directory of the bundle or run.
        manifest: The parsed manifest.json.
    """

    folder: Path
    manifest: Manifest

    @property
    def classes(self) -> list[str]:
        """The trained classes, followed by the few-shot classes."""
        return self.manifest.classes

    @property
    def areas(self) -> dict[str, str]:
        """The area type of each class that has one."""
        return self.manifest.areas

    @property
    def perception(self) -> PerceptionSettings:
        """The perception settings of training."""
        return self.manifest.perception

    @property
    def supports_images(self) -> bool:
        """Whether the model reads the skeleton that perception extracts from images."""
        return self.manifest.skeleton is not None and self.manifest.skeleton.name == "mediapipe33"

    @property
    def perception_models(self) -> Path | None:
        """The directory of the bundled perception models, or None to use the model cache."""
        directory = self.folder / PERCEPTION_DIRECTORY
        return directory if directory.is_dir() else None

    @cached_property
    def prototypes(self) -> np.ndarray:
        """The (classes, dimensions) class prototypes."""
        path = self.folder / PROTOTYPES_FILE
        with _translate_read_errors(path):
            return np.load(path)

    @cached_property
    def reference_batch(self) -> tuple[Windows, np.ndarray]:
        """Example windows, and the trained model's (windows, classes) probabilities for them."""
        path = self.folder / REFERENCE_BATCH_FILE
        with _translate_read_errors(path), np.load(path) as stored:
            arrays = dict(stored)
            expected = arrays.pop("probabilities")
            windows = Windows(
                arrays["seconds"],
                arrays["image_size"],
                self.manifest.skeleton,
                channel_names=tuple(self.manifest.channel_names),
            )
            return windows.replace_arrays(arrays), expected

    def predict(self, windows: Windows) -> ModelOutput:
        """Run the model on `windows`. Streams that they lack are treated as missing values."""
        input_names = [model_input.name for model_input in self._session.get_inputs()]
        # Concatenating with an empty batch adds the streams that the model was trained on.
        empty_batch = self.reference_batch[0][:0]
        outputs = []
        for start in range(0, len(windows), INFERENCE_BATCH_SIZE):
            end = start + INFERENCE_BATCH_SIZE
            batch = concatenate_windows([empty_batch, windows[start:end]])
            outputs.append(self._run_session(registry.compute_features(input_names, batch)))
        probabilities, embeddings = map(np.vstack, zip(*outputs, strict=True))
        similarities = compute_cosine_similarity(embeddings, self.prototypes)
        return ModelOutput(probabilities, similarities, embeddings)

    def calibrate(self, scores: ClassScores) -> np.ndarray:
        """Return calibrated (..., classes) probabilities for `scores`, with few-shot classes."""
        return compute_class_probabilities(self.manifest, scores)

    def compute_detection_scores(self, scores: ClassScores) -> np.ndarray:
        """Return the independent (..., classes) probability of each class for `scores`."""
        return compute_detection_scores(self.manifest, scores)

    def check_image_support(self) -> None:
        """Raise a HomeactError unless the model can run on video and images."""
        if not self.supports_images:
            skeleton = self.manifest.skeleton
            input_type = f"{skeleton.name} keypoints" if skeleton else "sensor channels or features"
            raise HomeactError(
                f"{self.folder} was trained on {input_type}, which cannot be extracted from "
                "images. Pass files of that type, or train with data=clips."
            )

    def verify_outputs(self) -> None:
        """Raise a HomeactError unless the ONNX model reproduces the reference probabilities."""
        windows, expected = self.reference_batch
        if mismatch := describe_mismatch(self.predict(windows).probabilities, expected):
            raise HomeactError(
                f"{self.folder / MODEL_FILE} disagrees with the trained model {mismatch}. "
                f"{VERSION_MISMATCH_REMEDY}"
            )

    def _run_session(self, inputs: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        try:
            return list(self._session.run(None, inputs))
        except Exception as error:  # onnxruntime's errors have no narrower base class
            path, reason = self.folder / MODEL_FILE, " ".join(str(error).split())
            raise HomeactError(f"{path} failed: {reason} {VERSION_MISMATCH_REMEDY}") from error

    @cached_property
    def _session(self) -> Any:
        path = self.folder / MODEL_FILE
        try:
            return create_session(path.read_bytes())
        except Exception as error:  # onnxruntime's errors have no narrower base class
            raise HomeactError(f"{path} cannot be run: {error}") from error


def load_bundle(folder: str | Path) -> Bundle:
    """Open the bundle or run in the directory `folder`, and verify the checksums of its files."""
    directory = Path(folder).expanduser()
    path = directory / MANIFEST_FILE
    if not path.is_file():
        _check_export_error(directory)
        raise HomeactError(f"{folder} is not a homeact run or bundle: it has no {MANIFEST_FILE}.")
    with _translate_read_errors(path):
        stored = json.loads(path.read_bytes())
        check_version(path, "bundle", version := stored.pop("homeact_format", None), FORMAT_VERSION)
        checksums = dict.fromkeys(REQUIRED_FILES) | stored.pop("sha256")
        manifest = parse_manifest(stored, version)
    files = _list_model_files(directory)
    for name, checksum in checksums.items():
        if name not in files or compute_sha256(files[name]) != checksum:
            raise HomeactError(f"{directory / name} is missing or corrupt. {CORRUPT_FILE_REMEDY}")
    bundle = Bundle(directory, manifest)
    if (class_count := len(set(manifest.classes))) != len(bundle.prototypes):
        raise HomeactError(
            f"{path} is corrupt: it lists {class_count} classes, but the model has "
            f"{len(bundle.prototypes)}. {CORRUPT_FILE_REMEDY}"
        )
    return bundle


def create_session(serialized_model: bytes) -> Any:
    """Return a single-threaded ONNX Runtime session for the ONNX model `serialized_model`."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # perception uses the other cores
    options.log_severity_level = 4
    # A model that is loaded from bytes cannot reference external data files.
    return onnxruntime.InferenceSession(
        serialized_model, options, providers=["CPUExecutionProvider"]
    )


def describe_mismatch(actual: np.ndarray, expected: np.ndarray) -> str | None:
    """Describe how the (windows, classes) `actual` differs from `expected`, or return None."""
    errors = np.nan_to_num(abs(actual - expected).max(axis=1), nan=np.inf)
    mismatch_count = np.sum(errors > PROBABILITY_TOLERANCE)
    # Rounding across a tree's threshold, or a tie between neighbors, can change single rows.
    if mismatch_count <= len(errors) // WINDOWS_PER_ALLOWED_MISMATCH and np.isfinite(errors).all():
        return None
    return (
        f"on {mismatch_count} of {len(errors)} examples, "
        f"by up to {min(errors.max(), 1):.2f} in probability"
    )


def write_manifest(directory: Path, manifest: Manifest) -> Bundle:
    """Write `manifest` with the checksums of the model files, which must be in `directory`."""
    checksums = {name: compute_sha256(path) for name, path in _list_model_files(directory).items()}
    write_json(
        directory / MANIFEST_FILE,
        {"homeact_format": FORMAT_VERSION, **serialize_manifest(manifest), "sha256": checksums},
    )
    return Bundle(directory, manifest)


def write_reference_batch(directory: Path, windows: Windows, probabilities: np.ndarray) -> None:
    """Write `windows` and their expected (windows, classes) `probabilities` to `directory`."""
    arrays = {"probabilities": probabilities, **windows.arrays}
    np.savez_compressed(directory / REFERENCE_BATCH_FILE, allow_pickle=False, **arrays)


def _check_export_error(directory: Path) -> None:
    try:
        reason = json.loads((directory / "metrics.json").read_bytes())["export_error"]
    except (OSError, ValueError, KeyError, TypeError):
        return
    if reason:
        raise HomeactError(
            f"{directory} has no ONNX model, because its export failed: "
            f"{str(reason).rstrip('.')}. Fix the model and train again."
        )


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, AttributeError, BadZipFile) as error:
        reason = f"{type(error).__name__}: {error}".rstrip(".")
        raise HomeactError(f"{path} is corrupt ({reason}). {CORRUPT_FILE_REMEDY}") from error


def _list_model_files(directory: Path) -> dict[str, Path]:
    paths = [directory / name for name in REQUIRED_FILES]
    paths += (directory / PERCEPTION_DIRECTORY).rglob("*")
    return {
        path.relative_to(directory).as_posix(): path for path in sorted(paths) if path.is_file()
    }
