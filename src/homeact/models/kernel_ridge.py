"""Kernel ridge regression on unit vectors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from homeact.data.sampling import compute_sample_weights
from homeact.data.splits.purge import Fold
from homeact.models.onnx_builder import OnnxGraphBuilder

JITTER = 1e-3


@dataclass
class KernelRidge:
    """Regression onto centered one-hot targets with a Gaussian kernel.

    Attributes:
        centers: L2-normalized kernel centers `(center_count, feature_count)`.
        class_count: Number of output scores.
        gamma: Scale of the kernel `exp(gamma * (cosine_similarity - 1))`.
        ridge: L2 regularization strength.
    """

    centers: np.ndarray
    class_count: int
    gamma: float
    ridge: float

    def fit(self, targets: np.ndarray, folds: Sequence[Fold]) -> np.ndarray:
        """Fit `targets` of the centers exactly. See `solve_ridge` for `folds` and the result."""
        self.dual_coefficients, scores = solve_ridge(
            self._compute_kernel(self.centers), targets, self.class_count, self.ridge, folds
        )
        return scores

    def fit_nystroem(self, batches: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> None:
        """Fit a training set of any size with the Nyström approximation on the centers.

        Args:
            batches: Features `(n, feature_count)`, targets as in `fit` and sample weights `(n,)`.
        """
        kernel = self._compute_kernel(self.centers)
        kernel[np.diag_indices_from(kernel)] += JITTER
        cholesky = linalg.cholesky(kernel.T, lower=True, overwrite_a=True)
        gram = self.ridge * np.eye(len(cholesky), dtype=np.float32)
        moments = np.zeros((len(cholesky), self.class_count), np.float32)
        for features, targets, weights in batches:
            weighted = self._compute_kernel(features).T * np.sqrt(weights)
            whitened = linalg.solve_triangular(cholesky, weighted, lower=True, check_finite=False)
            gram += whitened @ whitened.T
            encoded = _encode_targets(targets, self.class_count)
            moments += whitened @ (encoded * np.sqrt(weights)[:, None])
        solution = linalg.cho_solve(linalg.cho_factor(gram, overwrite_a=True), moments)
        self.dual_coefficients = linalg.solve_triangular(cholesky, solution, lower=True, trans="T")

    def predict_scores(self, features: np.ndarray) -> np.ndarray:
        """Return scores `(n, class_count)` for L2-normalized `features` `(n, feature_count)`."""
        return self._compute_kernel(features) @ self.dual_coefficients

    def export(self, graph: OnnxGraphBuilder, input_name: str) -> str:
        """Add `predict_scores` on the value `input_name` to `graph`, and return the output name."""
        bias = np.array(-float(self.gamma))
        exponent = graph.add_affine(input_name, self.gamma * self.centers.T, bias)
        return graph.add_node("MatMul", graph.add_node("Exp", exponent), self.dual_coefficients)

    def _compute_kernel(self, features: np.ndarray) -> np.ndarray:
        exponent = (self.gamma * features) @ self.centers.T
        exponent -= self.gamma
        return np.exp(exponent, out=exponent)


def solve_ridge(
    kernel: np.ndarray, targets: np.ndarray, class_count: int, ridge: float, folds: Sequence[Fold]
) -> tuple[np.ndarray, np.ndarray]:
    """Solve a class-balanced ridge regression, and all its folds, with one matrix inverse.

    Args:
        kernel: The kernel matrix `(n, n)`, which is overwritten.
        targets: Class indices `(n,)`, or multi-label targets `(n, class_count)`.
        class_count: Number of output scores.
        ridge: L2 regularization strength.
        folds: The training and test indices of each fold.

    Returns:
        The dual coefficients and the scores, both `(n, class_count)`. Each fold's test rows hold
        the scores of a fit on its training rows. Other rows hold the encoded targets.
    """
    weights = compute_sample_weights(get_primary_classes(targets))
    kernel[np.diag_indices_from(kernel)] += ridge / weights
    inverse = linalg.inv(kernel.T, overwrite_a=True, check_finite=False, assume_a="pos")
    scores = _encode_targets(targets, class_count)
    coefficients = inverse @ scores
    for train, test in folds:
        removed = np.setdiff1d(np.arange(len(targets)), train)
        residuals = np.linalg.solve(inverse[np.ix_(removed, removed)], coefficients[removed])
        scores[test] -= residuals[removed.searchsorted(test)]
    return coefficients, scores


def get_primary_classes(targets: np.ndarray) -> np.ndarray:
    """Return one class index per window, for stratification and class balancing.

    Args:
        targets: Class indices `(n,)`, which are returned, or multi-label targets `(n, classes)`.
            A window then has its rarest class, or the index `classes` if it has none.
    """
    if targets.ndim == 1:
        return targets
    rarity = targets / (1 + targets.sum(axis=0))
    return np.where(targets.any(axis=1), rarity.argmax(axis=1), targets.shape[1])


def _encode_targets(targets: np.ndarray, class_count: int) -> np.ndarray:
    dense = np.eye(class_count, dtype=np.float32)[targets] if targets.ndim == 1 else targets
    return dense - np.float32(1 / class_count)
