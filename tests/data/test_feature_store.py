import pickle

import numpy as np
import pytest

from homeact.data import feature_store
from homeact.data.feature_store import FeatureStore
from homeact.features import registry
from homeact.structures.windows import Windows

INPUTS = ["channels/sequence", "channels/vector"]


@pytest.fixture
def windows():
    channels = np.random.default_rng(0).normal(size=(300, 4, 2)).astype(np.float32)
    return Windows(np.ones(300), np.ones((300, 2)), channel_names=("a", "b"), channels=channels)


@pytest.mark.parametrize(("spill_bytes", "is_cached"), [(1 << 20, True), (0, False)])
def test_features_beyond_the_memory_limit_are_spilled_or_recomputed(
    windows, spill_bytes, is_cached, monkeypatch
):
    expected = registry.compute_training_features(INPUTS, windows[10:20])
    monkeypatch.setattr(feature_store, "MAX_CACHE_BYTES", 0)
    monkeypatch.setattr(feature_store, "MAX_SPILL_BYTES", spill_bytes)
    store = FeatureStore.from_windows(windows)
    store[:5].get_features(INPUTS)
    calls, compute = [], registry.compute_training_features
    monkeypatch.setattr(
        registry, "compute_training_features", lambda *args: calls.append(1) or compute(*args)
    )
    for name, features in zip(INPUTS, store[10:20].get_features(INPUTS), strict=True):
        np.testing.assert_allclose(features, expected[name], atol=1e-6)
    assert len(calls) == (0 if is_cached else 1)


def test_pickled_store_keeps_its_rows(windows):
    restored = pickle.loads(pickle.dumps(FeatureStore.from_windows(windows)[3:7]))
    np.testing.assert_array_equal(restored.get_features(INPUTS[:1])[0], windows.channels[3:7])
