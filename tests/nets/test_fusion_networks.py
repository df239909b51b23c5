"""The built-in networks, on simulated data whose informative modality is known."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from homeact import config
from homeact.data.feature_store import FeatureStore
from homeact.data.window_dataset import WindowDataset
from homeact.models.kernel_views import HeldOutScores
from homeact.models.lightning_classifier import LightningClassifier
from homeact.models.lightning_module import ActionModule
from homeact.nets.linear_heads import RIDGE, LinearHeads
from homeact.nets.score_fusion import ScoreFusion
from homeact.structures.windows import Windows
from homeact.training.model_factory import build_model


def make_dataset(window_count, seed, class_count=4):
    """Bit 0 of the class is the direction of a ramp in time, and the rest is in the appearance."""
    rng = np.random.default_rng(seed)
    labels, groups = (
        np.arange(window_count) % class_count,
        np.arange(window_count) * 8 // window_count,
    )
    ramp = np.linspace(-1, 1, 8)[None, :, None] * (2 * (labels % 2) - 1)[:, None, None]
    channels = ramp + 0.3 * rng.normal(size=(window_count, 8, 8))
    embeddings = 3 * np.eye(12)[labels // 2][:, None, None] + rng.normal(
        size=(window_count, 3, 2, 12)
    )
    windows = Windows(
        np.ones(window_count, np.float32),
        np.ones((window_count, 2), np.float32),
        appearance={"encoder": embeddings.astype(np.float32)},
        channel_names=tuple("abcdefgh"),
        channels=channels.astype(np.float32),
    )
    return FeatureStore.from_windows(windows), labels.astype(str), groups


def build_network(name, *overrides):
    overrides = [f"model={name}", "trainer.max_epochs=12", *overrides]
    return build_model(config.load_config("train", overrides)["model"])


def compute_accuracy(model, probabilities, labels):
    return np.mean(model.classes[probabilities.argmax(axis=1)] == labels)


@pytest.fixture(scope="module", params=["mlp", "lstm", "cnn1d", "fusion"])
def fitted(request, tmp_path_factory):
    model = build_network(request.param)
    model.fit(*make_dataset(128, seed=0))
    path = tmp_path_factory.mktemp(request.param) / "model.ckpt"
    torch.save(model.get_checkpoints()[""], path)
    return request.param, model, path


def test_network_combines_two_modalities_that_each_determine_half_the_label(fitted):
    _, model, _ = fitted
    windows, labels, _ = make_dataset(200, seed=1)
    # One modality alone allows 50%.
    assert compute_accuracy(model, model.predict_proba(windows), labels) > 0.75
    ablations = model.predict_ablations(windows)
    assert ablations.keys() == {"only channels", "only appearance.encoder"}
    for probabilities in ablations.values():
        assert 0.35 < compute_accuracy(model, probabilities, labels) < 0.65


def test_checkpoint_restores_the_closed_form_heads(fitted):
    _, model, path = fitted
    windows = make_dataset(16, seed=1)[0]
    restored = LightningClassifier.from_module(ActionModule.load_from_checkpoint(path))
    np.testing.assert_allclose(restored.predict_proba(windows), model.predict_proba(windows), 1e-5)


@pytest.mark.parametrize("fitted", ["mlp", "fusion"], indirect=True)
def test_fine_tuning_learns_new_classes(fitted):
    name, _, path = fitted
    model = build_network(name, f"ckpt_path={path}", "datamodule.batch_size=16")
    model.fit(*make_dataset(144, seed=2, class_count=6))
    windows, labels, _ = make_dataset(120, seed=3, class_count=6)
    is_new = np.isin(labels, ["4", "5"])
    for mask in (is_new, ~is_new):  # Chance is 1/6.
        assert compute_accuracy(model, model.predict_proba(windows[mask]), labels[mask]) > 0.45


@pytest.mark.parametrize("name", ["mlp", "fusion"])
def test_network_predicts_independent_labels(name):
    def encode_bits(labels):
        return np.column_stack([labels.astype(int) % 2, labels.astype(int) // 2])

    windows, labels, groups = make_dataset(128, seed=0)
    model, targets = build_network(name), encode_bits(labels)
    model.fit_multilabel(windows, np.array(["a", "b"]), targets, np.ones_like(targets), groups)
    windows, labels, _ = make_dataset(200, seed=1)
    is_correct = (model.predict_proba(windows) > 0.5) == encode_bits(labels)
    assert is_correct.mean(axis=0).min() > 0.7


def test_linear_head_starts_from_the_ridge_regression():
    windows, labels, groups = make_dataset(40, seed=0)
    name, targets = "appearance.encoder/scene", labels.astype(int)
    batch = {name: torch.from_numpy(windows.get_matrix([name]))}
    heads = LinearHeads(batch, class_count=4)
    heads.initialize(WindowDataset(windows, np.arange(4), targets, np.ones(40), groups))
    features = torch.nn.functional.normalize(heads.standardize(batch[name])).numpy()
    features = np.column_stack([features, np.ones(40)])
    reference = Ridge(RIDGE, fit_intercept=False).fit(features, np.eye(4)[targets] - 0.25)
    np.testing.assert_allclose(heads(batch)[:, 0].detach(), reference.predict(features), atol=1e-4)


def test_fusion_training_removes_a_class_offset_of_the_heads():
    rng = np.random.default_rng(0)
    targets = np.arange(300) % 3
    scores = np.eye(3)[targets] + rng.normal(0, 0.2, (1, 300, 3)) + [1.0, 0, 0]
    fusion = ScoreFusion(view_count=1, class_count=3)
    fusion.initialize(HeldOutScores(np.arange(300), scores), targets)
    batch = {"index": torch.arange(300), "label": torch.from_numpy(targets)}
    optimizer = torch.optim.Adam([fusion.make_parameter_group(0.003)])
    accuracies = []
    for _ in range(60):
        logits = fusion.compute_held_out_logits(batch)
        accuracies.append(np.mean(logits.argmax(dim=1).numpy() == targets))
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(logits, batch["label"])
        (loss + fusion.compute_penalty()).backward()
        optimizer.step()
    assert accuracies[0] < 0.75 and accuracies[-1] > 0.95


def test_held_out_scores_omit_a_class_that_only_one_group_has():
    folds = [(np.array([2, 3]), np.array([0, 1])), (np.array([0, 1]), np.array([2, 3]))]
    scores, labels = np.arange(4.0).reshape(1, 4, 1), np.array([0, 1, 0, 0])
    held_out = HeldOutScores.from_folds(scores, np.array([5, 6, 7, 8]), labels, folds)
    assert held_out.indices.tolist() == [5, 7, 8] and held_out.scores.ravel().tolist() == [0, 2, 3]
