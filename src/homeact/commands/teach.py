"""`homeact teach`."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

from homeact import config
from homeact.config import ConfigOption, command
from homeact.console import result_console
from homeact.data.augmentation import flip_horizontal
from homeact.data.dataset import Dataset
from homeact.data.prepare import extract_missing_recordings
from homeact.data.windowing import WindowedDataset, build_windowed_dataset
from homeact.deploy.bundle_copy import copy_model_files
from homeact.deploy.requirements import REQUIREMENTS_FILE
from homeact.errors import HomeactError
from homeact.io.output.directory import stage_outputs
from homeact.io.output.result_kinds import BUNDLE
from homeact.runtime.area_labels import get_class_areas, normalize_action_name
from homeact.runtime.bundle import PROTOTYPES_FILE, Bundle, load_bundle, write_manifest
from homeact.runtime.few_shot import FewShotClass, fit_few_shot_class

logger = logging.getLogger(__name__)


@command
def teach(
    bundle: str | Path,
    data: ConfigOption = "clips",
    out: str | Path | None = None,
    areas: ConfigOption = "paper",
    cache: str | Path = "datasets",
    overwrite: bool = False,
) -> Bundle:
    """Add actions to a copy of a bundle from a few clips each, without its training data.

    Args:
        bundle: Directory of the source bundle or run.
        data: The new clips. data.root is a directory with a subdirectory for each new action, or
            a label table, as for `train`.
        out: Output directory. Default: a new directory in checkpoints/.
        areas: The area type of each new action, as in areas.ironing=laundry.
        cache: Directory of the cached recordings.
        overwrite: Whether to replace an existing bundle in `out`.

    Returns:
        The extended bundle.
    """
    source = load_bundle(bundle)
    with stage_outputs(BUNDLE, out, "checkpoints/bundle", overwrite, [source.folder]) as output:
        dataset = _select_new_classes(config.instantiate(data), source)
        if dataset.media:
            source.check_image_support()
        dataset = extract_missing_recordings(
            dataset, source.perception, Path(cache).expanduser(), source.perception_models
        )
        for issue in dataset.problems:
            logger.warning("%s: %s", issue.path, issue.reason)
        windowed_dataset = build_windowed_dataset(dataset, source.manifest.window)
        class_names = windowed_dataset.classes.tolist()
        prototypes, few_shot_classes = _fit_new_classes(windowed_dataset, source)
        manifest = replace(
            source.manifest,
            classes=[*source.classes, *class_names],
            areas=source.areas | get_class_areas(class_names, areas),
            few_shot_classes=[*source.manifest.few_shot_classes, *few_shot_classes],
        )
        staging_directory = output.staging_directory
        copy_model_files(source, staging_directory, include_perception=True)
        if (requirements_path := source.folder / REQUIREMENTS_FILE).exists():
            shutil.copyfile(requirements_path, staging_directory / REQUIREMENTS_FILE)
        all_prototypes = np.vstack([source.prototypes, *prototypes]).astype(np.float32)
        np.save(staging_directory / PROTOTYPES_FILE, all_prototypes)
        write_manifest(staging_directory, manifest)
    result_console.print(f"Bundle with the added actions {', '.join(class_names)}: {output.path}")
    return Bundle(output.path, manifest)


def _select_new_classes(dataset: Dataset, bundle: Bundle) -> Dataset:
    labels = dataset.items["label"]
    existing_names = list(map(normalize_action_name, bundle.classes))
    is_existing = labels.map(normalize_action_name).isin(existing_names)
    message = f"{bundle.folder} already knows {', '.join(labels[is_existing].unique())}"
    if is_existing.all():
        raise HomeactError(f"{message}. To improve a known action, train again with more clips.")
    if is_existing.any():
        logger.warning("%s, so those clips are skipped.", message)
    items = dataset.items[~is_existing].reset_index(drop=True)
    media = {path: dataset.media[path] for path in items["path"] if path in dataset.media}
    return replace(dataset, items=items, media=media)


def _fit_new_classes(
    dataset: WindowedDataset, bundle: Bundle
) -> tuple[list[np.ndarray], list[FewShotClass]]:
    variants = dataset.windows.source, flip_horizontal(dataset.windows.source)
    embeddings = np.stack([bundle.predict(windows).embeddings for windows in variants], axis=1)
    prototypes, few_shot_classes = [], []
    for name in dataset.classes.tolist():
        if not (class_mask := (dataset.labels == name) & dataset.trainable).any():
            raise HomeactError(f"No clip of {name} could be read.")
        prototype, few_shot_class = fit_few_shot_class(
            np.vstack(embeddings[class_mask]),
            dataset.item_indices[class_mask].repeat(len(variants)),
        )
        prototypes.append(prototype)
        few_shot_classes.append(few_shot_class)
    return prototypes, few_shot_classes
