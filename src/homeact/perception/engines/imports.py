"""Lazily imports third-party model libraries, with analytics and auto-installation disabled."""

import os
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from PIL import Image

from homeact.console import console
from homeact.errors import HomeactError, import_extra
from homeact.perception.engines.weights import HUB_MODELS, get_hub_source


@cache
def import_openvino() -> ModuleType:
    """Return the `openvino` module."""
    import openvino

    return openvino


def load_ultralytics_model(weights_path: Path) -> Any:
    """Return the `ultralytics.YOLO` model stored at `weights_path`."""
    os.environ.update(YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
    open_image = Image.open
    from ultralytics import YOLO
    from ultralytics.utils.events import events

    # The import patches Image.open, which then raises ModuleNotFoundError for an invalid image.
    Image.open = open_image
    # YOLO_OFFLINE has no effect if the caller imported Ultralytics before homeact.
    events.enabled = False

    try:
        return YOLO(weights_path)
    except Exception as error:  # PyTorch raises many exception types for an invalid file.
        raise HomeactError(f"{weights_path} is not a YOLO model. Delete or replace it.") from error


def load_pretrained(class_name: str, model_name: str, **options: Any) -> Any:
    """Load a `transformers` object from local files, or else from the Hugging Face Hub.

    Args:
        class_name: A `transformers` class, such as `AutoModel`.
        model_name: A key of `HUB_MODELS`.
        **options: Passed to `from_pretrained`.
    """
    transformers = import_extra("transformers", "encoders")
    transformers.logging.set_verbosity_error()
    if not console.is_terminal:
        transformers.logging.disable_progress_bar()
    load, source = getattr(transformers, class_name).from_pretrained, get_hub_source(model_name)
    try:
        return load(source, local_files_only=True, **options)
    except (OSError, ValueError, TypeError):
        try:
            return load(source, **options)
        except (OSError, ValueError, TypeError) as error:
            raise HomeactError(
                f"Cannot load {source}. Download {HUB_MODELS[model_name]} from Hugging Face into "
                f"the subdirectory {Path(source).name} of the HOMEACT_WEIGHTS directory."
            ) from error
