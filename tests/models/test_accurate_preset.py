"""`experiment=accurate` on simulated data, with a fake text encoder."""

from dataclasses import replace

import numpy as np
import pytest

from homeact import config
from homeact.data.feature_store import FeatureStore
from homeact.data.simulated import simulate
from homeact.data.windowing import build_windowed_dataset
from homeact.models import zero_shot
from homeact.structures.windows import WindowSettings
from homeact.training.model_factory import build_model

ACTIONS = ["lying_on_bed", "using_laptop", "working_out"]


@pytest.fixture(scope="module")
def grouped_windows():
    dataset = simulate(homes=4, clips_per_action=4, seconds=4.0, seed=1)
    items = dataset.items[dataset.items["label"].isin(ACTIONS)].reset_index(drop=True)
    data = build_windowed_dataset(replace(dataset, items=items), WindowSettings(4, 8))
    groups = np.unique(items["home"], return_inverse=True)[1][data.item_indices]
    return data.windows.source, data.labels, groups


def fit_and_score(windows, labels, groups):
    settings = config.load_config("train", ["experiment=accurate", "trainer.max_epochs=4"])
    model, store = build_model(settings["model"]), FeatureStore.from_windows(windows)
    model.fit(store[groups > 0], labels[groups > 0], groups[groups > 0])
    y_pred = model.classes[model.predict_proba(store[groups == 0]).argmax(axis=1)]
    return model, np.mean(y_pred == labels[groups == 0])


def test_skeleton_data_uses_kernel_and_two_networks(grouped_windows):
    model, accuracy = fit_and_score(*grouped_windows)
    assert len(model.get_checkpoints()) == 2 and len(model.combiner.weights) == 3
    assert accuracy > 0.9


def test_embeddings_without_keypoints_use_kernel_and_class_names(grouped_windows, monkeypatch):
    windows, labels, groups = grouped_windows
    monkeypatch.setattr(zero_shot, "embed_class_names", lambda names: np.eye(len(names), 8))
    noise = np.random.default_rng(0).normal(0, 0.3, (len(labels), 3, 2, 8))
    embeddings = np.eye(8)[np.searchsorted(ACTIONS, labels)][:, None, None] + noise
    windows = type(windows)(windows.seconds, windows.image_size, appearance={"siglip2": embeddings})
    model, accuracy = fit_and_score(windows, labels, groups)
    assert not model.get_checkpoints() and len(model.combiner.weights) == 2
    assert accuracy > 0.9
