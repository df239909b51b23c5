import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics as reference
from torchmetrics.functional import classification

from homeact.evaluation.metrics import compute_accuracy_interval, compute_metrics


@given(seed=st.integers(0, 1000), class_count=st.integers(3, 6))
def test_metrics_match_scikit_learn_and_torchmetrics(seed, class_count):
    rng, classes = np.random.default_rng(seed), np.array(list("abcdef"[:class_count]))
    targets = np.append(np.arange(class_count), rng.integers(class_count, size=50))
    probabilities = rng.dirichlet(np.ones(class_count), len(targets))
    y_true, y_pred = classes[targets], classes[probabilities.argmax(axis=1)]
    table = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in classes]).assign(
        label=y_true,
        predicted=y_pred,
        confidence=probabilities.max(axis=1),
        fold=0,
        group=targets % 2,
    )
    weighted = {"average": "weighted", "zero_division": 0}
    tensors = torch.tensor(probabilities), torch.tensor(targets), class_count
    expected = {
        "accuracy": reference.accuracy_score(y_true, y_pred),
        "auc": classification.multiclass_auroc(*tensors, average="weighted").item(),
        "recall": reference.recall_score(y_true, y_pred, **weighted),
        "precision": reference.precision_score(y_true, y_pred, **weighted),
        "f1": classification.multiclass_f1_score(*tensors, average="weighted").item(),
        "kappa": reference.cohen_kappa_score(y_true, y_pred),
        "mcc": reference.matthews_corrcoef(y_true, y_pred),
        "calibration_error": classification.multiclass_calibration_error(*tensors).item(),
    }
    metrics = compute_metrics(table, classes.tolist(), 1.0)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-5)


def test_accuracy_interval_widens_with_correlated_groups():
    is_correct = np.repeat([True] * 8 + [False] * 2, 20)
    exact = binomtest(160, 200).proportion_ci()
    assert compute_accuracy_interval(is_correct, np.arange(200)) == pytest.approx(
        [exact.low, exact.high], abs=1e-3
    )
    low, high = compute_accuracy_interval(is_correct, np.arange(200) // 20)
    assert low < 0.45 and high > 0.95
    assert compute_accuracy_interval(is_correct, np.zeros(200)) is None
