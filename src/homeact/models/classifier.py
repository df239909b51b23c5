"""The protocol that every model implements."""

from pathlib import Path
from typing import Any, Protocol

import numpy as np

from homeact.data.feature_store import FeatureStore
from homeact.models.onnx_builder import OnnxGraphBuilder


class Classifier(Protocol):
    """A window classifier that owns its feature settings and all fitted state, including scaling.

    Optional members are `curve` (losses by epoch), `get_checkpoints()` (Lightning checkpoints by
    member name, which is empty for a single network) and `predict_ablations(windows)`
    (probabilities from subsets of the streams, by subset name).

    Attributes:
        classes: The sorted labels passed to `fit`, in the order of the probability columns.
        thread_safe: Whether copies can be fitted concurrently, each on one core.
    """

    classes: np.ndarray
    thread_safe: bool

    def fit(
        self,
        windows: FeatureStore,
        labels: np.ndarray,
        groups: np.ndarray,
        directory: Path | None = None,
    ) -> None:
        """Train the model.

        Args:
            windows: The `n` training windows.
            labels: Class labels `(n,)`, with at least two distinct values.
            groups: Group ids `(n,)`. Internal validation must hold out whole groups.
            directory: Checkpoint directory, from which a repeated call resumes an interrupted fit.
        """

    def predict_proba(self, windows: FeatureStore) -> np.ndarray:
        """Return class probabilities `(n, len(classes))` for `windows`."""

    def export(self, graph: OnnxGraphBuilder) -> str:
        """Add the equivalent of `predict_proba` to `graph`, and return its output name."""


def make_class_alignment_matrix(model_classes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the 0/1 matrix that maps columns in `model_classes` order to `classes` order."""
    return (model_classes[:, None] == classes).astype(np.float32)


def predict_aligned_proba(
    model: Classifier, windows: FeatureStore, classes: np.ndarray
) -> np.ndarray:
    """Predict in chunks, with one column for each of `classes`.

    Args:
        model: A fitted classifier.
        windows: The `n` windows to classify.
        classes: Output column labels. A class that `model` was not trained on has probability 0.

    Returns:
        Float32 probabilities `(n, len(classes))`.
    """
    probabilities = np.vstack([model.predict_proba(chunk) for chunk in windows.iterate_chunks()])
    return probabilities.astype(np.float32) @ make_class_alignment_matrix(model.classes, classes)


def get_checkpoints(model: Classifier) -> dict[str, dict[str, Any]]:
    """Return the Lightning checkpoint of each network in `model`, by member name."""
    return model.get_checkpoints() if hasattr(model, "get_checkpoints") else {}
