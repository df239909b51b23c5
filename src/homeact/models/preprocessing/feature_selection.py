"""Supervised feature selection by the mean rank of importance scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from homeact.errors import HomeactError, format_suggestion
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.models.preprocessing.transforms import LabeledFeatures

RELIEF_SAMPLE_COUNT = 100
RELIEF_NEIGHBOR_COUNT = 10


def _compute_relief_f_scores(features: np.ndarray, targets: np.ndarray, seed: int) -> np.ndarray:
    """Score each feature: mean difference to the nearest misses minus that to the nearest hits."""
    scaled = features / np.maximum(np.ptp(features, axis=0), 1e-9)
    sample = np.random.default_rng(seed).permutation(len(features))[:RELIEF_SAMPLE_COUNT]
    distances = cdist(scaled[sample], scaled, "cityblock")
    distances[np.arange(len(sample)), sample] = np.inf
    priors = np.bincount(targets) / len(targets)
    sample_targets = targets[sample]
    scores = np.zeros(features.shape[1])
    for target in np.unique(targets):
        indices = np.flatnonzero(targets == target)
        neighbors = indices[distances[:, indices].argsort(axis=1)[:, :RELIEF_NEIGHBOR_COUNT]]
        differences = abs(scaled[sample, None] - scaled[neighbors]).mean(axis=1)
        miss_weights = priors[target] / (1 - priors[sample_targets])
        scores += np.where(sample_targets == target, -1, miss_weights) @ differences
    return scores


def _compute_impurity_scores(features: np.ndarray, targets: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.ensemble import ExtraTreesClassifier

    return ExtraTreesClassifier(random_state=seed).fit(features, targets).feature_importances_


def _compute_chi_square_scores(features: np.ndarray, targets: np.ndarray, seed: int) -> np.ndarray:
    from sklearn.feature_selection import chi2

    return np.nan_to_num(chi2(features - features.min(axis=0), targets)[0])


SCORE_FUNCTIONS = {
    "relief_f": _compute_relief_f_scores,
    "impurity": _compute_impurity_scores,
    "chi_square": _compute_chi_square_scores,
}


@dataclass
class RankedFeatureSelector:
    """A `Transform` that keeps the features with the best mean rank.

    Attributes:
        by: Keys of `SCORE_FUNCTIONS` by which the features are ranked.
        count: Maximum number of features to keep.
    """

    by: Sequence[str]
    count: int

    def fit_transform(
        self, features: np.ndarray, targets: np.ndarray, seed: int
    ) -> LabeledFeatures:
        """Score `features` against `targets` with `seed`, and return the selection and targets."""
        for name in set(self.by) - SCORE_FUNCTIONS.keys():
            suggestion = format_suggestion(name, SCORE_FUNCTIONS)
            raise HomeactError(f"by={name} is not a feature selection score. {suggestion}")
        ranks = sum(rankdata(-SCORE_FUNCTIONS[name](features, targets, seed)) for name in self.by)
        self._column_indices = np.sort(np.argsort(ranks, kind="stable")[: self.count])
        return self.transform(features), targets

    def transform(self, features: np.ndarray) -> np.ndarray:
        """Return the selected columns of `features` `(n, feature_count)`."""
        return features[:, self._column_indices]

    def export(self, graph: OnnxGraphBuilder, input_name: str) -> str:
        """Add `transform` on the value `input_name` to `graph`, and return the output name."""
        return graph.add_node("Gather", input_name, self._column_indices, axis=1)
