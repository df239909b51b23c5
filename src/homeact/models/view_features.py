"""The class scores of kernel regressions as the features of a second estimator (stacking)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from homeact.data.feature_store import FeatureStore
from homeact.models.kernel_fusion import PRIOR_VIEW_WEIGHT
from homeact.models.kernel_views import KernelSettings, KernelViews, expand_appearance_inputs
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.runtime.calibration import fit_weights


@dataclass(frozen=True)
class ViewFeatures:
    """Each view's scores, and the log-probabilities of their fusion with and without each view.

    Attributes:
        views: The regressions.
        weights: The views' weights in each fusion, `(fusions, views)`.
    """

    views: KernelViews
    weights: np.ndarray

    def transform(self, windows: FeatureStore) -> np.ndarray:
        """Return the features `(n, (views + fusions) * classes)` of `windows`."""
        return self.expand_scores(self.views.predict_scores(windows))

    def expand_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return the features for the views' `scores` `(views, n, classes)`."""
        fused = log_softmax(np.tensordot(self.weights, scores, 1), axis=2)
        return np.hstack([*scores, *fused]).astype(np.float32)

    def export(self, graph: OnnxGraphBuilder) -> str:
        """Add the equivalent of `transform` to `graph`, and return the output name."""
        scores = self.views.export(graph)
        fused = [
            graph.add_node("LogSoftmax", graph.add_weighted_sum(scores, weights), axis=1)
            for weights in self.weights
        ]
        return graph.add_node("Concat", *scores, *fused, axis=1)


def fit_view_features(
    windows: FeatureStore,
    inputs: Sequence[str],
    targets: np.ndarray,
    groups: np.ndarray,
    augmentation_count: int,
    seed: int,
) -> tuple[ViewFeatures, np.ndarray, np.ndarray]:
    """Fit the views, and return them with a training set for the second estimator.

    Args:
        windows: The `n` training windows.
        inputs: Names of vector inputs.
        targets: Consecutive class indices `(n,)`.
        groups: Group ids `(n,)`.
        augmentation_count: Versions of each window. The flip is included in any case.
        seed: Random seed of the views.

    Returns:
        The transform, and the features and targets of the windows that have held-out scores. A
        class without any, because it occurs in one group only, contributes its in-sample scores.
    """
    inputs, class_count = list(expand_appearance_inputs(inputs)), int(targets.max()) + 1
    settings = KernelSettings(augmentation_count=max(2, augmentation_count))
    views = KernelViews.fit(windows, inputs, targets, groups, class_count, settings, seed)
    indices, scores = views.held_out.indices, views.held_out.scores
    weights = fit_weights(scores, targets[indices], PRIOR_VIEW_WEIGHT)
    # With column sampling, a tree would rarely be offered a single fused score.
    masks = np.vstack([np.ones(len(weights)), 1 - np.eye(len(weights))])
    transform = ViewFeatures(views, masks[masks.any(axis=1)] * weights)
    if len(unscored := np.flatnonzero(~np.isin(targets, targets[indices]))):
        scores = np.concatenate([scores, views.predict_scores(windows[unscored])], axis=1)
        indices = np.concatenate([indices, unscored])
    return transform, transform.expand_scores(scores), targets[indices]
