"""Copying of a bundle's files, which requires no training library."""

import shutil
from pathlib import Path

from homeact.runtime.bundle import (
    MODEL_FILE,
    PERCEPTION_DIRECTORY,
    PROTOTYPES_FILE,
    REFERENCE_BATCH_FILE,
    Bundle,
)


def copy_model_files(bundle: Bundle, output_directory: Path, include_perception: bool) -> None:
    """Copy the ONNX model, the reference batch and the prototypes, but not the manifest.

    Args:
        bundle: The source bundle or run.
        output_directory: An existing directory.
        include_perception: Whether to also copy the perception models, if `bundle` has any.
    """
    for name in (MODEL_FILE, REFERENCE_BATCH_FILE, PROTOTYPES_FILE):
        shutil.copyfile(bundle.folder / name, output_directory / name)
    if include_perception and bundle.perception_models:
        shutil.copytree(bundle.perception_models, output_directory / PERCEPTION_DIRECTORY)
