"""Conversion of an `ActionModule`, or of its checkpoint, to a bundle."""

import logging
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from homeact.data.batches import InputSchema
from homeact.data.feature_store import FeatureStore
from homeact.deploy.bundle_writer import write_bundle
from homeact.errors import HomeactError
from homeact.features.raw_tensors import MASK_SUFFIX, is_raw_tensor_name
from homeact.models.lightning_classifier import LightningClassifier
from homeact.models.lightning_module import ActionModule
from homeact.runtime.bundle import MANIFEST_FILE, Bundle, load_bundle
from homeact.runtime.detector import Detector
from homeact.runtime.manifest import FORMAT_VERSION, Manifest, parse_manifest
from homeact.structures.coco import COCO_CLASSES
from homeact.structures.windows import Windows

logger = logging.getLogger(__name__)

RANDOM_WINDOW_COUNT = 24
RANDOM_IMAGE_SIZE = 480.0
SAME_WEIGHTS_TOLERANCE = 1e-4
MULTILABEL_THRESHOLD = 0.5


def convert_checkpoint(path: Path, output_directory: Path) -> Bundle:
    """Return the run whose final network is the checkpoint, or else write a bundle of it.

    Args:
        path: The checkpoint of an `ActionModule`.
        output_directory: An existing directory, which is used if there is no such run.
    """
    module = ActionModule.load_from_checkpoint(path, map_location="cpu")
    if (path.parent / MANIFEST_FILE).is_file():
        run = load_bundle(path.parent)
        if _reproduces_run(module, run):
            return run
    return convert_module(module, output_directory)


def convert_module(module: ActionModule, output_directory: Path) -> Bundle:
    """Write an uncalibrated bundle.

    Args:
        module: A module that was fitted with an `ActionDataModule`.
        output_directory: An existing directory.
    """
    if module.schema is None or not module.hparams["metadata"]:
        raise HomeactError(
            "The module has no window settings, so it cannot be exported. "
            "Fit it with trainer.fit(module, datamodule=ActionDataModule(...))."
        )
    logger.warning(
        "This network has no held-out predictions, so its probabilities are uncalibrated and it "
        "has no fitted threshold for `unknown`. A run of `homeact train` has both."
    )
    windows = FeatureStore.from_windows(_make_random_windows(module.schema))
    classifier = LightningClassifier.from_module(deepcopy(module))  # moves it to the CPU
    manifest = _build_manifest(module)
    return write_bundle(output_directory, classifier, None, windows, manifest)


def _reproduces_run(module: ActionModule, run: Bundle) -> bool:
    windows, expected = run.reference_batch
    if module.schema is None or module.classes != run.classes[: expected.shape[1]]:
        return False
    shapes = {name: array.shape[1:] for name, array in windows.arrays.items()}
    if shapes != _get_array_shapes(module.schema):
        return False
    actual = LightningClassifier.from_module(module).predict_proba(
        FeatureStore.from_windows(windows)
    )
    return np.allclose(actual, expected, rtol=0, atol=SAME_WEIGHTS_TOLERANCE)


def _build_manifest(module: ActionModule) -> Manifest:
    """Drop any calibration in the metadata: it was fitted with prototypes that only a run has."""
    class_count = len(module.classes)
    detector = Detector(
        [MULTILABEL_THRESHOLD] * class_count, concurrent=list(combinations(range(class_count), 2))
    )
    return replace(
        parse_manifest(module.hparams["metadata"], FORMAT_VERSION),
        classes=module.classes,
        inverse_temperature=1.0,
        unknown_threshold=None,
        detector=detector if module.multilabel else None,
    )


def _get_array_shapes(schema: InputSchema) -> Mapping[str, tuple[int, ...]]:
    return {
        name: shape[1:]
        for name, shape in schema.shapes.items()
        if is_raw_tensor_name(name) and not name.endswith(MASK_SUFFIX)
    }


def _make_random_windows(schema: InputSchema) -> Windows:
    """Generate valid inputs with which to verify the export, since a checkpoint holds no data."""
    rng = np.random.default_rng(0)
    arrays = {
        name: rng.random((RANDOM_WINDOW_COUNT, *shape), np.float32)
        for name, shape in _get_array_shapes(schema).items()
    }
    arrays["image_size"][:] = RANDOM_IMAGE_SIZE
    if "keypoints" in arrays:
        arrays["keypoints"][..., :3] *= RANDOM_IMAGE_SIZE
    for name in arrays.keys() & {"boxes", "objects"}:
        arrays[name][..., -4:] = np.sort(arrays[name][..., -4:]) * RANDOM_IMAGE_SIZE
    if "objects" in arrays:
        arrays["objects"][..., 0] = np.floor(arrays["objects"][..., 0] * len(COCO_CLASSES))
    windows = Windows(
        arrays["seconds"], arrays["image_size"], schema.skeleton, channel_names=schema.channel_names
    )
    return windows.replace_arrays(arrays)
