"""Fits and exports each model in conf/model on a small simulated dataset."""

from dataclasses import replace
from functools import cache

import numpy as np

from homeact import config
from homeact.data.simulated import simulate
from homeact.data.windowing import build_windowed_dataset
from homeact.deploy.bundle_writer import write_bundle
from homeact.models.prototypes import PrototypeSpace
from homeact.perception.settings import PerceptionSettings
from homeact.runtime.bundle import Manifest, load_bundle
from homeact.structures.windows import WindowSettings
from homeact.training.model_factory import build_model

# These require a user's code, images or a download, and are tested separately.
EXCLUDED_MODELS = {"custom", "image_cnn", "visual_words", "names", "accurate"}
MODELS = sorted(set(config.list_group_options("model")) - EXCLUDED_MODELS)
ACTIONS = ["lying_on_bed", "using_laptop", "working_out"]
TRAIN_OVERRIDES = ["trainer.max_epochs=8", "features=pose_objects"]


@cache
def make_grouped_dataset():
    dataset = simulate(homes=4, clips_per_action=5, seconds=4.0, seed=1)
    items = dataset.items[dataset.items["label"].isin(ACTIONS)].reset_index(drop=True)
    data = build_windowed_dataset(replace(dataset, items=items), WindowSettings(4, 12))
    return data, np.unique(items["home"], return_inverse=True)[1][data.item_indices]


def fit_model(name, data, groups, indices):
    settings = config.load_config("train", [*TRAIN_OVERRIDES, f"model={name}"])
    model = build_model(settings["model"])
    model.fit(data.windows[indices], data.labels[indices], groups[indices])
    return model


def export_model(model, data, indices, directory):
    space = PrototypeSpace.fit(data.windows[indices], data.labels[indices], seed=0)
    skeleton = data.windows.source.skeleton
    manifest = Manifest(
        model.classes.tolist(), {}, data.settings, 4, PerceptionSettings(), skeleton
    )
    write_bundle(directory, model, space, data.windows[indices], manifest)
    return load_bundle(directory)
