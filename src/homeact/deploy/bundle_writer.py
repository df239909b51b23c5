"""Export of a fitted model to the bundle format."""

import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from homeact.data.augmentation import drop_detections
from homeact.data.feature_store import FeatureStore
from homeact.errors import HomeactError
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.models.prototypes import PrototypeSpace
from homeact.runtime.bundle import (
    MANIFEST_FILE,
    MODEL_FILE,
    PROTOTYPES_FILE,
    REFERENCE_BATCH_FILE,
    VERSION_MISMATCH_REMEDY,
    Bundle,
    Manifest,
    write_manifest,
    write_reference_batch,
)
from homeact.structures.windows import Windows, concatenate_windows, make_missing_array

REFERENCE_SAMPLE_COUNT = 24
MAX_ERROR_LENGTH = 600  # the exporter appends its whole graph to an error


class ExportableModel(Protocol):
    """The part of `Classifier` that a bundle is written from."""

    def predict_proba(self, windows: FeatureStore) -> np.ndarray:
        """Return the probabilities `(n, classes)` of `windows`."""

    def export(self, graph: OnnxGraphBuilder) -> str:
        """Add the equivalent of `predict_proba` to `graph`, and return the output name."""


class ExportError(HomeactError):
    """A fitted model cannot be converted to ONNX, or the conversion changes its predictions."""


def write_bundle(
    directory: Path,
    model: ExportableModel,
    space: PrototypeSpace | None,
    windows: FeatureStore,
    manifest: Manifest,
) -> Bundle:
    """Export a model, and verify that the ONNX graph reproduces its predictions.

    Args:
        directory: An existing output directory.
        model: The fitted classifier.
        space: The fitted embedding space and its class prototypes. If None, the embeddings are
            the probabilities.
        windows: The training windows, from which the reference batch is sampled.
        manifest: The bundle's metadata.

    Returns:
        The written bundle.

    Raises:
        ExportError: Conversion or verification failed. `directory` then contains no bundle file.
    """
    try:
        graph = OnnxGraphBuilder()
        embedding_name = space.export(graph) if space else None
        prototypes = space.prototypes if space else np.eye(len(manifest.classes))
        reference_windows = _make_reference_windows(windows)
        bundle = write_model_files(
            directory, model, graph, embedding_name, prototypes, reference_windows, manifest
        )
        bundle.verify_outputs()
    except Exception as error:  # converters and users' networks can raise any type
        if isinstance(error, OSError) or isinstance(error.__cause__, OSError):
            raise  # a write failed, so the run resumes once the disk has space
        for name in (MANIFEST_FILE, MODEL_FILE, REFERENCE_BATCH_FILE, PROTOTYPES_FILE):
            (directory / name).unlink(missing_ok=True)
        raise ExportError(_format_export_error(error, directory)) from error
    return bundle


def write_model_files(
    directory: Path,
    model: ExportableModel,
    graph: OnnxGraphBuilder,
    embedding_name: str | None,
    prototypes: np.ndarray,
    reference_windows: Windows,
    manifest: Manifest,
) -> Bundle:
    """Write the ONNX model, the prototypes, the reference batch and the manifest.

    Args:
        directory: An existing output directory.
        model: The fitted classifier, which is added to `graph`.
        graph: A graph that already computes the embeddings.
        embedding_name: Name of the embeddings `(n, size)` in `graph`, or None to use the
            probabilities.
        prototypes: Class prototypes `(classes, size)`.
        reference_windows: Windows that are stored with their probabilities, for verification.
        manifest: The bundle's metadata.

    Returns:
        The written bundle, not yet verified.
    """
    output_name = model.export(graph)
    # The names and the order of the outputs are part of the stored format.
    onnx_model = graph.build_model(probabilities=output_name, places=embedding_name or output_name)
    (directory / MODEL_FILE).write_bytes(onnx_model.SerializeToString())
    np.save(directory / PROTOTYPES_FILE, prototypes.astype(np.float32))
    probabilities = model.predict_proba(FeatureStore.from_windows(reference_windows))
    write_reference_batch(directory, reference_windows, probabilities)
    return write_manifest(directory, manifest)


def _format_export_error(error: Exception, staging_directory: Path) -> str:
    message = str(error).replace(str(staging_directory / MODEL_FILE), MODEL_FILE)
    message = message.replace(VERSION_MISMATCH_REMEDY, "")
    prefix = "" if isinstance(error, HomeactError) else f"{type(error).__name__}: "
    return textwrap.shorten(prefix + message, MAX_ERROR_LENGTH, placeholder=" ...").rstrip(".")


def _make_reference_windows(windows: FeatureStore) -> Windows:
    """Sample training windows, and add copies with dropped detections and with missing arrays.

    Thumbnails are replaced by noise, so that a bundle contains no image of a home.
    """
    rng = np.random.default_rng(0)
    sample = windows.source[rng.choice(windows.indices, REFERENCE_SAMPLE_COUNT)]
    if sample.thumbnails is not None:
        noise = rng.integers(256, size=sample.thumbnails.shape, dtype=np.uint8)
        sample = replace(sample, thumbnails=noise)
    first_window = sample[:1]
    incomplete_windows = [
        first_window.replace_arrays(first_window.arrays | {name: make_missing_array(array, 1)})
        for name, array in first_window.arrays.items()
    ]
    return concatenate_windows([sample, drop_detections(sample[:8], rng), *incomplete_windows])
