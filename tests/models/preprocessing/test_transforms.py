"""Preprocessing transforms of tabular models."""

import numpy as np
import pytest

from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.models.preprocessing.feature_selection import SCORE_FUNCTIONS, RankedFeatureSelector
from homeact.models.preprocessing.transforms import (
    KMeansClusterFeature,
    PcaTransform,
    SmoteOversampler,
    WithinClassWhitener,
)
from tests.models.onnx_helpers import run_graph


@pytest.fixture
def table():
    """Features and targets of three imbalanced classes. Only columns 2 and 5 are informative."""
    targets = np.repeat([0, 1, 2], [60, 60, 20])
    features = np.random.default_rng(0).normal(size=(140, 8)).astype(np.float32)
    features[:, [2, 5]] += 8 * np.eye(3)[targets, :2]
    return features, targets


@pytest.mark.parametrize("score_name", SCORE_FUNCTIONS)
def test_selector_keeps_informative_columns(score_name, table):
    np.testing.assert_array_equal(
        RankedFeatureSelector([score_name], 2).fit_transform(*table, 0)[0], table[0][:, [2, 5]]
    )


def test_pca_of_wide_data_matches_the_singular_value_decomposition():
    features = np.random.default_rng(0).normal(size=(20, 50)).astype(np.float32)
    projected = PcaTransform(count=30).fit_transform(features, np.zeros(20), 0)[0]
    left, singular_values, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(abs(projected), abs(left * singular_values), atol=1e-3)


def test_oversampler_balances_only_training_data(table):
    pytest.importorskip("imblearn")
    step = SmoteOversampler()
    assert np.bincount(step.fit_transform(*table, 0)[1]).tolist() == [60, 60, 60]
    np.testing.assert_array_equal(step.transform(table[0]), table[0])


def test_whitener_makes_within_class_covariance_isotropic(table):
    features, targets = WithinClassWhitener(shrinkage=0).fit_transform(
        table[0] * np.arange(1, 9, dtype="f4"), table[1], 0
    )
    residuals = (
        features - np.stack([features[targets == n].mean(axis=0) for n in range(3)])[targets]
    )
    covariance = np.cov(residuals.T)
    np.testing.assert_allclose(covariance / covariance[0, 0], np.eye(8), atol=1e-3)
    assert np.mean(np.sum(features**2, axis=1)) == pytest.approx(1, abs=1e-3)


def test_cluster_feature_recovers_separated_clusters(table):
    clusters = KMeansClusterFeature(6).fit_transform(*table, 0)[0][:, -1]
    assert len(set(clusters)) == len(set(zip(clusters, table[1], strict=True))) == 3


@pytest.mark.parametrize(
    "step",
    [
        PcaTransform(3),
        WithinClassWhitener(),
        KMeansClusterFeature(4),
        RankedFeatureSelector(["relief_f", "impurity"], 3),
    ],
)
def test_exported_transform_matches_numpy(step, table):
    expected, graph = step.fit_transform(*table, 0)[0], OnnxGraphBuilder()
    output_name = step.export(graph, graph.add_input("features", [8]))
    np.testing.assert_allclose(
        run_graph(graph, output_name, {"features": table[0]}), expected, atol=1e-4
    )
