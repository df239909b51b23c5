import numpy as np
from sklearn.kernel_ridge import KernelRidge as Reference

from homeact.data.feature_store import FeatureStore
from homeact.models.kernel_fusion import KernelFusion
from homeact.models.kernel_ridge import KernelRidge
from homeact.runtime.open_set import l2_normalize
from homeact.structures.windows import Windows


def test_held_out_scores_match_refit_without_the_fold():
    features = l2_normalize(np.random.default_rng(0).normal(size=(60, 5))).astype(np.float32)
    targets = np.arange(60) % 3
    fold = np.arange(20, len(features)), np.arange(14)  # rows 14 to 19 are purged
    scores = KernelRidge(features, 3, gamma=1.0, ridge=0.1).fit(targets, [fold])
    reference = Reference(0.1, kernel="rbf", gamma=0.5).fit(
        features[20:], np.eye(3)[targets[20:]] - 1 / 3
    )
    np.testing.assert_allclose(scores[:14], reference.predict(features[:14]), atol=1e-3)


def make_appearance_dataset(window_count, seed):
    """Simulate one embedding that encodes the class with noise, and one that encodes the group."""
    rng = np.random.default_rng(seed)
    labels, groups = np.arange(window_count) % 2, np.arange(window_count) % 20
    informative = rng.normal(size=(window_count, 1, 1, 20)) + 0.6 * (
        labels[:, None, None, None] - 0.5
    )
    scene = rng.normal(size=(20, 1, 1, 20))[groups] + 0.1 * rng.normal(size=informative.shape)
    streams = {"useful": informative, "scene": scene}
    appearance = {name: np.tile(embeddings, (1, 3, 2, 1)) for name, embeddings in streams.items()}
    windows = Windows(np.ones(window_count), np.ones((window_count, 2)), appearance=appearance)
    return FeatureStore.from_windows(windows), labels, groups


def compute_test_accuracy(window_count, max_centers):
    model = KernelFusion(["appearance"], "vector", 1, 32, 1.0, 0.5, max_centers)
    model.fit(*make_appearance_dataset(window_count, seed=0))
    windows, labels, _ = make_appearance_dataset(1000, seed=1)
    return np.mean(model.predict_proba(windows).argmax(axis=1) == labels)


def test_stream_that_encodes_only_the_group_is_downweighted():
    assert compute_test_accuracy(300, max_centers=4096) > 0.85


def test_nystroem_fit_uses_windows_beyond_max_centers():
    assert compute_test_accuracy(3000, max_centers=100) > max(
        0.87, compute_test_accuracy(50, max_centers=100)
    )
