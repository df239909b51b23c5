"""Models that classify thumbnails."""

from dataclasses import replace

import numpy as np
import pytest

from homeact import config
from homeact.data.feature_store import FeatureStore
from homeact.errors import HomeactError
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.structures.windows import Windows
from homeact.training.model_factory import build_model
from tests.models.onnx_helpers import run_graph


@pytest.fixture
def stripe_dataset():
    """Noisy images of horizontal and vertical stripes with random phase."""
    rng, labels = np.random.default_rng(0), np.resize(["horizontal", "vertical"], 24)
    waves = np.sin(np.arange(64) / 2 + rng.uniform(0, 7, (24, 1)))
    images = np.tile(waves[:, :, None, None], (1, 1, 64, 3))
    images[1::2] = images[1::2].transpose(0, 2, 1, 3).copy()
    pixels = (128 + 90 * images + rng.uniform(-20, 20, images.shape)).astype(np.uint8)
    blank = Windows(np.zeros(24, np.float32), np.full((24, 2), 64, np.float32))
    return FeatureStore.from_windows(replace(blank, thumbnails=pixels)), labels


def fit_model(overrides, windows, labels):
    model = build_model(config.load_config("train", overrides)["model"])
    model.fit(windows[:16], labels[:16], np.arange(16))
    return model


RANDOM_INIT_OVERRIDES = [
    "model=image_cnn",
    "model.network.pretrained=false",
    "model.network.frozen_fraction=0",
]


@pytest.mark.parametrize(
    "overrides",
    [
        ["model=visual_words", "model.steps.words.count=20"],
        [
            *RANDOM_INIT_OVERRIDES,
            "model.network.backbone=torchvision/alexnet",
            "trainer.max_epochs=12",
        ],
    ],
    ids=["visual_words", "alexnet"],
)
def test_image_model_is_accurate_and_exportable(overrides, stripe_dataset):
    windows, labels = stripe_dataset
    model, graph = fit_model(overrides, windows, labels), OnnxGraphBuilder()
    probabilities = model.predict_proba(windows[16:])
    assert model.classes[probabilities.argmax(axis=1)].tolist() == labels[16:].tolist()
    is_network = hasattr(model, "module")
    names = model.module.schema.input_names if is_network else model._inputs
    inputs = dict(zip(names, windows[16:].get_features(names), strict=True))
    exported = run_graph(graph, model.export(graph), inputs)
    np.testing.assert_allclose(exported, probabilities, atol=1e-3)


def test_unknown_backbone_raises(stripe_dataset):
    with pytest.raises(HomeactError, match="caffe"):
        fit_model([*RANDOM_INIT_OVERRIDES, "model.network.backbone=caffe"], *stripe_dataset)
