"""Export of every model in conf/model after a fit on two classes, one with a single sample."""

import numpy as np
import pytest

from tests.models.conformance import ACTIONS, MODELS, export_model, fit_model, make_grouped_dataset


@pytest.mark.parametrize("name", MODELS)
def test_model_exports_with_two_classes_and_a_singleton_class(name, tmp_path):
    data, groups = make_grouped_dataset()
    indices = np.flatnonzero(data.labels == ACTIONS[0])[:7]
    indices = np.append(indices, np.flatnonzero(data.labels == ACTIONS[2])[0])
    model = fit_model(name, data, groups, indices)
    output = export_model(model, data, indices, tmp_path).predict(data.windows.source[indices])
    np.testing.assert_allclose(
        output.probabilities, model.predict_proba(data.windows[indices]), atol=2e-3
    )
