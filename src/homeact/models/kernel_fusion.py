"""Late fusion of one kernel ridge regression per view of the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from homeact.data.feature_store import FeatureStore
from homeact.features.registry import get_stream_family
from homeact.models.kernel_views import KernelSettings, KernelViews, expand_appearance_inputs
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.runtime.calibration import fit_weights, softmax

PRIOR_VIEW_WEIGHT = 2.0


@dataclass
class KernelFusion:
    """A `Classifier` that sums the scores of its views with weights fitted on held-out groups.

    Each stream is one view, except that an appearance stream has one for each of its forms.

    Attributes:
        streams: Names of the feature streams.
        summary: Temporal pooling form, `vector` or `statistics`.
        augmentation_count: Versions of each window, including the original. 2 adds the flip.
        rank: Maximum number of principal components per view.
        gamma: Scale of the kernel `exp(gamma * (cosine_similarity - 1))`.
        ridge: L2 regularization strength.
        max_centers: Largest training set that is fitted exactly. Larger ones use the Nyström
            approximation, whose time is linear in the number of windows.
        seed: Random seed of the sampling, the projections and the inner folds.
    """

    streams: Sequence[str]
    summary: str
    augmentation_count: int
    rank: int
    gamma: float
    ridge: float
    max_centers: int
    seed: int = 0
    thread_safe = True

    def fit(
        self,
        windows: FeatureStore,
        labels: np.ndarray,
        groups: np.ndarray,
        directory: Path | None = None,
    ) -> None:
        """Fit the views on `windows` and `labels`, and their weights on held-out `groups`.

        The fit writes no checkpoints, so `directory` is unused.
        """
        self.classes, targets = np.unique(labels, return_inverse=True)
        inputs = windows.get_input_names(self.streams, self.summary)
        settings = KernelSettings(
            self.augmentation_count, self.rank, self.gamma, self.ridge, self.max_centers
        )
        self.views = KernelViews.fit(
            windows,
            list(expand_appearance_inputs(inputs)),
            targets,
            groups,
            len(self.classes),
            settings,
            self.seed,
        )
        self._held_out_targets = targets[self.views.held_out.indices]
        self.view_weights = self._fit_view_weights(slice(None))

    def predict_proba(self, windows: FeatureStore) -> np.ndarray:
        """Return the fused probabilities `(n, classes)` for `windows`."""
        return softmax(np.tensordot(self.view_weights, self.views.predict_scores(windows), 1))

    def predict_ablations(self, windows: FeatureStore) -> dict[str, np.ndarray]:
        """Predict with the view weights refitted for subsets of the stream families.

        Args:
            windows: The `n` windows to classify.

        Returns:
            Probabilities `(n, classes)` under the keys of `make_ablation_masks`.
        """
        scores = self.views.predict_scores(windows)
        return {
            key: softmax(np.tensordot(self._fit_view_weights(mask), scores[mask], 1))
            for key, mask in make_ablation_masks(list(self.views.regressions)).items()
        }

    def export(self, graph: OnnxGraphBuilder) -> str:
        """Add the projections, views and fusion to `graph`, and return the output name."""
        logits = graph.add_weighted_sum(self.views.export(graph), self.view_weights)
        return graph.add_node("Softmax", logits, axis=1)

    def _fit_view_weights(self, mask: np.ndarray | slice) -> np.ndarray:
        scores = self.views.held_out.scores[mask]
        return fit_weights(scores, self._held_out_targets, PRIOR_VIEW_WEIGHT)


def make_ablation_masks(inputs: Sequence[str]) -> dict[str, np.ndarray]:
    """Return boolean masks over `inputs`, under the keys `only FAMILY` and `all but FAMILY`."""
    families = np.array([get_stream_family(name) for name in inputs])
    names = list(dict.fromkeys(families.tolist()))
    masks = {f"only {name}": families == name for name in names if len(names) > 1}
    return masks | {f"all but {name}": families != name for name in names if len(names) > 2}
