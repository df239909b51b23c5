"""`homeact export`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from homeact.config import command
from homeact.console import result_console
from homeact.deploy.bundle_copy import copy_model_files
from homeact.deploy.export_source import open_export_source
from homeact.deploy.requirements import REQUIREMENTS_FILE, list_requirements
from homeact.errors import HomeactError, format_suggestion
from homeact.io.atomic import write_text
from homeact.io.output.directory import stage_outputs
from homeact.io.output.result_kinds import BUNDLE, ONNX_EXPORT
from homeact.runtime.bundle import PERCEPTION_DIRECTORY, Bundle, write_manifest

if TYPE_CHECKING:
    from homeact.models.lightning_module import ActionModule

logger = logging.getLogger(__name__)

RESULT_KIND_BY_FORMAT = {"bundle": BUNDLE, "onnx": ONNX_EXPORT}


@dataclass(frozen=True)
class OnnxExport:
    """The result of `format=onnx`.

    Attributes:
        folder: The directory of model.onnx and example.npz.
        classes: The class of each output column.
    """

    folder: Path
    classes: list[str]


@command
def export(
    run: "str | Path | ActionModule | None" = None,
    out: str | Path | None = None,
    perception_models: bool | None = None,
    overwrite: bool = False,
    format: str = "bundle",
    actions: str | Sequence[str] | None = None,
) -> Bundle | OnnxExport:
    """Export a model as a bundle or as one ONNX file. Both run without torch or network access.

    Args:
        run: Directory of a run or bundle, a .ckpt file, or in Python a fitted `ActionModule`.
            Default: the newest run in checkpoints/.
        out: Output directory. Default: a new directory in checkpoints/.
        perception_models: Whether a bundle includes the converted detector and pose models.
            Default: only if the model was trained on real videos or images, or on clips from
            `record`.
        overwrite: Whether to replace an earlier export of the same format in `out`.
        format: `bundle`, for `predict` and `map`, or `onnx`, for one file from raw keypoint and
            object tensors to probabilities.
        actions: Instead of `run`, `paper` or a list of action names, recognized without training.

    Returns:
        The exported bundle, or the location and classes of the ONNX file.
    """
    if format not in RESULT_KIND_BY_FORMAT:
        suggestion = format_suggestion(str(format), RESULT_KIND_BY_FORMAT)
        raise HomeactError(f"format={format} is not supported. {suggestion}")
    if run is not None and actions is not None:
        raise HomeactError("export takes either run= or actions=. Remove one of them.")
    if format == "onnx" and perception_models:
        raise HomeactError(
            "format=onnx cannot include perception models. "
            "Remove perception_models=true, or use format=bundle."
        )
    if actions is None:
        run = run or _find_newest_run()
    if isinstance(run, str | Path):
        run = Path(run).expanduser()
    path = run if isinstance(run, Path) else None
    with (
        stage_outputs(
            RESULT_KIND_BY_FORMAT[format], out, f"checkpoints/{format}", overwrite, [path]
        ) as output,
        open_export_source(run, actions) as source,
    ):
        source.verify_outputs()
        result: Bundle | OnnxExport
        if format == "onnx":
            from homeact.deploy.onnx_export import write_onnx_export

            logger.info("Tracing the features to ONNX, which can take a minute.")
            write_onnx_export(source, output.staging_directory)
            result = OnnxExport(output.path, source.classes)
        else:
            staged = _write_portable_bundle(source, output.staging_directory, perception_models)
            result = Bundle(output.path, staged.manifest)
    description = "ONNX model" if format == "onnx" else "Bundle"
    result_console.print(
        f"{description}{f' of {path}' if path else ''}, with {len(result.classes)} actions: "
        f"{output.path}"
    )
    return result


def _write_portable_bundle(
    source: Bundle, output_directory: Path, include_perception: bool | None
) -> Bundle:
    manifest = source.manifest
    if manifest.perception.name == "mediapipe":
        logger.warning("perception=mediapipe needs torch, so the bundle uses perception=fast.")
        manifest = replace(manifest, perception=replace(manifest.perception, name="fast"))
    if include_perception is None:
        include_perception = _is_trained_on_frames(source) or source.perception_models is not None
    copy_model_files(source, output_directory, include_perception)
    if include_perception and not source.perception_models:
        from homeact.perception.engines.model_cache import copy_models

        copy_models(manifest.perception, output_directory / PERCEPTION_DIRECTORY)
    write_text(output_directory / REQUIREMENTS_FILE, "\n".join(list_requirements()) + "\n")
    return write_manifest(output_directory, manifest)


def _is_trained_on_frames(bundle: Bundle) -> bool:
    """Return whether perception produced the training data, even if no frame was stored.

    Only the detector produces object boxes, so they identify clips of `keypoints_only=true`.
    """
    has_detections = bundle.reference_batch[0].objects is not None and not bundle.manifest.simulated
    return bundle.manifest.from_images or (bundle.supports_images and has_detections)


def _find_newest_run() -> Path:
    if not (metrics_paths := list(Path("checkpoints").glob("*/metrics.json"))):
        raise HomeactError("export needs run=DIRECTORY: there is no run in checkpoints/.")
    return max(metrics_paths, key=lambda path: path.stat().st_mtime).parent
