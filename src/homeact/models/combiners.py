"""Rules that combine the class probabilities of an ensemble's members."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from homeact.models.estimator_onnx import export_estimator
from homeact.models.estimators import fit_estimator, predict_estimator_proba
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.runtime.calibration import LOG_EPSILON, compute_log_probabilities, fit_weights, softmax

TIE_BREAK_WEIGHT = 0.01


class Combiner(Protocol):
    """A fitted mapping from the members' probabilities to the ensemble's."""

    def fit(self, probabilities: np.ndarray, targets: np.ndarray, fold_ids: np.ndarray) -> None:
        """Fit on out-of-fold predictions.

        Args:
            probabilities: Array `(members, n, classes)`. Without inner folds, `n` is 0.
            targets: Class indices `(n,)`.
            fold_ids: Index of the inner fold that held out each sample, `(n,)`.
        """

    def combine_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """Reduce `probabilities` `(members, n, classes)` to `(n, classes)`."""

    def export(self, graph: OnnxGraphBuilder, input_names: Sequence[str]) -> str:
        """Combine the members' values `input_names` in `graph`, and return the output name."""


@dataclass
class VotingCombiner:
    """A vote weighted by each member's macro precision on the inner folds, or else uniformly.

    Attributes:
        hard: Whether to count each member's top class instead of averaging probabilities.
    """

    hard: bool

    def fit(self, probabilities: np.ndarray, targets: np.ndarray, fold_ids: np.ndarray) -> None:
        """Sum the precision of `probabilities` against `targets` over the folds in `fold_ids`."""
        from sklearn.metrics import precision_score

        scores = np.full(len(probabilities), 1e-6)
        for in_fold in (fold_ids == fold_id for fold_id in np.unique(fold_ids)):
            scores += [
                precision_score(targets[in_fold], y_pred[in_fold], average="macro", zero_division=0)
                for y_pred in probabilities.argmax(axis=2)
            ]
        self.weights = (scores / scores.sum()).astype(np.float32)
        self._one_hot = (1 - TIE_BREAK_WEIGHT) * np.eye(probabilities.shape[2], dtype=np.float32)

    def combine_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """Reduce `probabilities` `(members, n, classes)` to vote fractions `(n, classes)`."""
        if self.hard:
            votes = self._one_hot[probabilities.argmax(axis=2)]
            probabilities = votes + TIE_BREAK_WEIGHT * probabilities
        return np.tensordot(self.weights, probabilities, 1)

    def export(self, graph: OnnxGraphBuilder, input_names: Sequence[str]) -> str:
        """Add the vote over `input_names` to `graph`, and return the output name."""
        if self.hard:
            input_names = [self._export_hard_vote(graph, name) for name in input_names]
        return graph.add_weighted_sum(input_names, self.weights)

    def _export_hard_vote(self, graph: OnnxGraphBuilder, input_name: str) -> str:
        top_class = graph.add_node("ArgMax", input_name, axis=1, keepdims=0)
        vote = graph.add_node("Gather", self._one_hot, top_class)
        return graph.add_node("Add", vote, graph.add_node("Mul", input_name, TIE_BREAK_WEIGHT))


@dataclass
class ProductCombiner:
    """A weighted product of probabilities. Without inner folds it is their geometric mean."""

    def fit(self, probabilities: np.ndarray, targets: np.ndarray, fold_ids: np.ndarray) -> None:
        """Fit an exponent per member of `probabilities` to `targets`. `fold_ids` is unused."""
        log_probabilities = compute_log_probabilities(probabilities)
        self.weights = fit_weights(log_probabilities, targets, prior=1 / len(probabilities))

    def combine_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """Reduce `probabilities` `(members, n, classes)` to their product `(n, classes)`."""
        return softmax(np.tensordot(self.weights, compute_log_probabilities(probabilities), 1))

    def export(self, graph: OnnxGraphBuilder, input_names: Sequence[str]) -> str:
        """Add the product of `input_names` to `graph`, and return the output name."""
        logarithms = [
            graph.add_node("Log", graph.add_node("Add", name, LOG_EPSILON)) for name in input_names
        ]
        return graph.add_node("Softmax", graph.add_weighted_sum(logarithms, self.weights), axis=1)


@dataclass
class StackingCombiner:
    """Stacked generalization: a meta-estimator trained on the members' probabilities.

    If the held-out groups lack a class, the meta-estimator could never predict it, so the mean of
    the probabilities is used instead.

    Attributes:
        estimator: The meta-estimator, with scikit-learn's interface.
    """

    estimator: Any

    def fit(self, probabilities: np.ndarray, targets: np.ndarray, fold_ids: np.ndarray) -> None:
        """Train the meta-estimator on `probabilities` and `targets`, pooled over `fold_ids`."""
        self._fallback = VotingCombiner(hard=False)
        self._fallback.fit(probabilities[:, :0], targets[:0], fold_ids[:0])
        self._has_all_classes = len(np.unique(targets)) == probabilities.shape[2]
        if self._has_all_classes:
            fit_estimator(self.estimator, np.hstack(list(probabilities)), targets, seed=0)

    def combine_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        """Predict `(n, classes)` from the members' `probabilities` `(members, n, classes)`."""
        if not self._has_all_classes:
            return self._fallback.combine_probabilities(probabilities)
        return predict_estimator_proba(self.estimator, np.hstack(list(probabilities)))

    def export(self, graph: OnnxGraphBuilder, input_names: Sequence[str]) -> str:
        """Add the meta-estimator on `input_names` to `graph`, and return the output name."""
        if not self._has_all_classes:
            return self._fallback.export(graph, input_names)
        return export_estimator(
            self.estimator, graph, graph.add_node("Concat", *input_names, axis=1)
        )
