"""Conformance of every model in conf/model to the `Classifier` protocol."""

from dataclasses import replace

import numpy as np
import pytest

from homeact.data.feature_store import FeatureStore
from tests.models.conformance import ACTIONS, MODELS, export_model, fit_model, make_grouped_dataset


@pytest.mark.parametrize("name", MODELS)
def test_model_is_accurate_deterministic_and_exportable(name, tmp_path):
    data, groups = make_grouped_dataset()
    train, test = np.flatnonzero(groups > 0), np.flatnonzero(groups == 0)
    model = fit_model(name, data, groups, train)
    probabilities = model.predict_proba(data.windows[test])

    assert model.classes.tolist() == ACTIONS
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-4)
    assert np.mean(model.classes[probabilities.argmax(axis=1)] == data.labels[test]) >= 0.6

    refitted = fit_model(name, data, groups, train)
    np.testing.assert_array_equal(refitted.predict_proba(data.windows[test]), probabilities)

    bundle = export_model(model, data, train, tmp_path)
    bundle.verify_outputs()
    windows = data.windows.source[test]
    without_keypoints = replace(windows, keypoints=np.full_like(windows.keypoints, np.nan))
    for batch in (windows, without_keypoints):
        expected = model.predict_proba(FeatureStore.from_windows(batch))
        assert np.isfinite(expected).all()
        np.testing.assert_allclose(bundle.predict(batch).probabilities, expected, atol=2e-3)
