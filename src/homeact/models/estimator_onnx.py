"""ONNX conversion of scikit-learn, LightGBM and XGBoost estimators."""

import warnings
from typing import Any

import numpy as np

from homeact.models.onnx_builder import ML_OPSET, OPSET, OnnxGraphBuilder

BOOSTER_OPSET = 15


def export_estimator(estimator: Any, graph: OnnxGraphBuilder, input_name: str) -> str:
    """Add the equivalent of `predict_estimator_proba` to a graph.

    Args:
        estimator: A fitted classifier with scikit-learn's interface.
        graph: The graph to extend.
        input_name: Name of the feature matrix `(n, feature_count)` in `graph`.

    Returns:
        Name of the probabilities `(n, classes)`.
    """
    library = type(estimator).__module__.partition(".")[0]
    if library in ("lightgbm", "xgboost"):
        return graph.add_model(_convert_booster(estimator, library), input_name)
    if hasattr(estimator, "n_neighbors"):
        return _export_knn(estimator, graph, input_name)

    from skl2onnx import to_onnx

    has_probabilities = hasattr(estimator, "predict_proba")
    options = {"zipmap": False} if has_probabilities or hasattr(estimator, "support_") else {}
    example = np.zeros((1, estimator.n_features_in_), np.float32)
    opsets = {"": OPSET, "ai.onnx.ml": ML_OPSET}
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        onnx_model = to_onnx(estimator, example, options=options, target_opset=opsets)
    scores = graph.add_model(onnx_model, input_name)
    if has_probabilities:
        return graph.cast_to_float(scores)
    if len(estimator.classes_) == 2:
        # Column 0 holds the margin of class 1.
        scores = graph.add_node("Mul", graph.add_node("Gather", scores, [0], axis=1), [-1.0, 1.0])
    return graph.add_node("Softmax", scores, axis=1)


def _convert_booster(estimator: Any, library: str) -> Any:
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    input_types = [("features", FloatTensorType([None, estimator.n_features_in_]))]
    if library == "xgboost":
        return onnxmltools.convert_xgboost(estimator, None, input_types, target_opset=BOOSTER_OPSET)
    return onnxmltools.convert_lightgbm(
        estimator, None, input_types, target_opset=BOOSTER_OPSET, zipmap=False
    )


def _export_knn(estimator: Any, graph: OnnxGraphBuilder, input_name: str) -> str:
    """Find Euclidean neighbors with one matrix product, where skl2onnx loops over the samples."""
    samples = estimator._fit_X
    scores = graph.add_affine(input_name, samples.T, -(samples.astype(float) ** 2).sum(axis=1) / 2)
    _, neighbor_indices = graph.add_multi_output_node("TopK", 2, scores, [estimator.n_neighbors])
    votes = graph.add_node(
        "Gather", np.eye(len(estimator.classes_))[estimator._y], neighbor_indices
    )
    return graph.add_node("ReduceMean", votes, axes=[1], keepdims=0)
