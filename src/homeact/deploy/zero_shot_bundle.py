"""Construction of a bundle from action names, without training data.

This module imports without the training libraries, which only `write_zero_shot_bundle` needs.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from homeact.config import load_group_option
from homeact.errors import HomeactError, import_extra
from homeact.perception.settings import PerceptionSettings
from homeact.runtime.area_labels import get_class_areas, normalize_action_name
from homeact.runtime.bundle import Bundle, load_bundle
from homeact.runtime.detector import Detector
from homeact.runtime.manifest import Manifest
from homeact.runtime.segmenter import UNKNOWN
from homeact.structures.coco import COCO_CLASSES
from homeact.structures.skeleton import Skeleton, load_skeleton
from homeact.structures.windows import (
    APPEARANCE_STEPS,
    OBJECT_STEPS,
    OBJECTS_PER_STEP,
    Windows,
    WindowSettings,
)

WINDOW = WindowSettings(seconds=5.0, steps=12)
ENCODER_HZ = 0.5
SCORE_THRESHOLD = 0.5
REFERENCE_SAMPLE_COUNT = 8
EXAMPLE = "'actions=[reading,sleeping]'"


@contextmanager
def open_bundle(
    directory: str | Path | None, actions: Sequence[str] | str | None
) -> Iterator[Bundle]:
    """Yield the run or bundle in `directory` or, if that is None, a temporary one for `actions`."""
    if directory is not None and actions is None:
        yield load_bundle(directory)
    elif directory is None and actions is not None:
        with TemporaryDirectory() as temporary_directory:
            yield write_zero_shot_bundle(actions, Path(temporary_directory))
    else:
        raise HomeactError(f"Pass either bundle=DIRECTORY or {EXAMPLE}.")


def write_zero_shot_bundle(actions: Sequence[str] | str, directory: Path) -> Bundle:
    """Write a bundle that detects actions by their names.

    Args:
        actions: Action names, as a list or separated by commas, or `paper` for those of
            `areas=paper`.
        directory: An existing output directory.

    Returns:
        The written bundle, whose areas are those of `areas=paper`.
    """
    areas = load_group_option("areas", "paper")
    if actions == "paper":
        actions = [name for name in areas if name != "name"]
    classes = _parse_action_names(actions)
    import_extra("homeact.models.zero_shot_detector", "encoders")
    from homeact.deploy.bundle_writer import write_model_files
    from homeact.models.action_catalog import load_action_catalog
    from homeact.models.onnx_builder import OnnxGraphBuilder
    from homeact.models.zero_shot import ENCODER
    from homeact.models.zero_shot_detector import ZeroShotDetector

    model, graph = ZeroShotDetector(classes, load_action_catalog()), OnnxGraphBuilder()
    skeleton = load_skeleton("mediapipe33")
    manifest = Manifest(
        classes,
        get_class_areas(classes, areas),
        WINDOW,
        WINDOW.seconds,
        PerceptionSettings(encoders=(ENCODER,), encoder_hz=ENCODER_HZ, encoder_regions="person"),
        skeleton,
        from_images=True,
        detector=Detector([SCORE_THRESHOLD] * len(classes), model.list_concurrent_pairs()),
    )
    windows = _make_reference_windows(skeleton, ENCODER, model.embedding_size)
    embedding_name = model.export_embedding(graph)
    return write_model_files(
        directory, model, graph, embedding_name, model.prototypes, windows, manifest
    )


def _parse_action_names(actions: object) -> list[str]:
    """Return the sorted names. Of several spellings of one name, the first is used."""
    actions = actions.split(",") if isinstance(actions, str) else actions
    names = list(actions) if isinstance(actions, Iterable) else [actions]
    if not all(isinstance(name, str) for name in names):
        raise HomeactError(f"actions={actions} must be a list of names, such as {EXAMPLE}.")
    spellings = {normalize_action_name(name): name.strip() for name in reversed(names)}
    spellings.pop("", None)
    if not spellings:
        raise HomeactError(f"actions= needs at least one name, as in {EXAMPLE}.")
    if UNKNOWN in spellings:
        raise HomeactError(f"Remove {UNKNOWN} from actions=. It labels time with no action.")
    return sorted(spellings.values())


def _make_reference_windows(skeleton: Skeleton, encoder: str, embedding_size: int) -> Windows:
    """Return random windows with every array that the model reads, in a unit-square image."""
    rng, count = np.random.default_rng(0), REFERENCE_SAMPLE_COUNT
    objects = rng.random((count, OBJECT_STEPS, OBJECTS_PER_STEP, 6), np.float32)
    objects[..., 0] = rng.integers(len(COCO_CLASSES), size=objects.shape[:3])
    embeddings = rng.normal(size=(count, APPEARANCE_STEPS, 2, embedding_size))
    return Windows(
        np.full(count, WINDOW.seconds, np.float32),
        np.ones((count, 2), np.float32),
        skeleton,
        keypoints=rng.random((count, WINDOW.steps, len(skeleton.joints), 4), np.float32),
        objects=objects,
        appearance={encoder: embeddings.astype(np.float16)},
    )
