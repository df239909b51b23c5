"""One kernel ridge regression per feature view, with scores on held-out groups for their fusion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from homeact.data.feature_store import FeatureStore
from homeact.data.sampling import compute_sample_weights, sample_balanced
from homeact.data.splits.purge import Fold
from homeact.data.splits.strategies import make_inner_folds
from homeact.models.kernel_ridge import KernelRidge, get_primary_classes
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.models.preprocessing.projection import FeatureProjections

INNER_FOLD_COUNT = 10
NYSTROEM_BATCH_SIZE = 2048
APPEARANCE_FORMS = ("scene", "person", "change", "max", "std")


@dataclass(frozen=True)
class KernelSettings:
    """The hyperparameters of `KernelViews`.

    Attributes:
        augmentation_count: Versions of each window, including the original. 2 adds the flip.
        rank: Maximum number of principal components per view.
        gamma: Scale of the kernel `exp(gamma * (cosine_similarity - 1))`.
        ridge: L2 regularization strength.
        max_centers: Largest training set that is fitted exactly. Larger ones use the Nyström
            approximation, whose time is linear in the number of windows.
    """

    augmentation_count: int = 2
    rank: int = 384
    gamma: float = 1.0
    ridge: float = 0.05
    max_centers: int = 4096


@dataclass(frozen=True)
class HeldOutScores:
    """The scores of training windows from regressions that were fitted without their group.

    Attributes:
        indices: Ascending rows `(m,)` of the training set. A window is omitted if the regression
            that scored it had no example of its class.
        scores: Array `(views, m, classes)`.
    """

    indices: np.ndarray
    scores: np.ndarray

    @classmethod
    def from_folds(
        cls, scores: np.ndarray, indices: np.ndarray, labels: np.ndarray, folds: Sequence[Fold]
    ) -> "HeldOutScores":
        """Select the windows that `folds` held out.

        Args:
            scores: Out-of-fold scores `(views, n, classes)` of a sample of the training set.
            indices: Ascending rows `(n,)` of that sample.
            labels: Its class indices `(n,)`.
            folds: The training and test indices into the sample.
        """
        is_scored = np.zeros(len(indices), bool)
        for train, test in folds:
            is_scored[test] = np.isin(labels[test], labels[train])
        return cls(indices[is_scored], scores[:, is_scored])


@dataclass(frozen=True)
class KernelViews:
    """The fitted regressions.

    Attributes:
        projections: The projection of each view to unit vectors.
        regressions: The regression of each view, by input name.
        held_out: Their scores on held-out groups.
    """

    projections: FeatureProjections
    regressions: dict[str, KernelRidge]
    held_out: HeldOutScores

    @classmethod
    def fit(
        cls,
        windows: FeatureStore,
        inputs: Sequence[str],
        targets: np.ndarray,
        groups: np.ndarray,
        class_count: int,
        settings: KernelSettings,
        seed: int,
    ) -> "KernelViews":
        """Fit every view that is not constant.

        Args:
            windows: The `n` training windows.
            inputs: Names of vector inputs.
            targets: Class indices `(n,)`, or multi-label targets `(n, class_count)`.
            groups: Group ids `(n,)`.
            class_count: Number of scores of each view.
            settings: The hyperparameters.
            seed: Random seed of the sampling, the projections and the inner folds.
        """
        max_centers, labels = settings.max_centers, get_primary_classes(targets)
        uses_nystroem = len(windows) > max_centers
        # The Nyström pass costs O(centers²) per window and view.
        max_count = int(max_centers / len(inputs) ** 0.5) if uses_nystroem else len(windows)
        indices = sample_balanced(labels, max_count, seed)
        centers = windows[indices]
        augmentation_count = min(
            settings.augmentation_count, max_centers // min(len(windows), max_centers)
        )
        projections = FeatureProjections.fit(
            centers, inputs, settings.rank, augmentation_count, seed
        )
        folds = make_inner_folds(
            labels[indices], groups[indices], centers.purge, INNER_FOLD_COUNT, seed
        )
        regressions, scores = {}, []
        for name, projection in projections.by_input.items():
            features, rows = centers.get_augmented_matrix([name], indices, augmentation_count)
            regression = KernelRidge(
                projection.transform(features), class_count, settings.gamma, settings.ridge
            )
            offsets = np.arange(0, len(rows), len(indices))[:, None]
            tiled_folds = [
                ((train + offsets).ravel(), (test + offsets).ravel()) for train, test in folds
            ]
            scores.append(regression.fit(targets[rows], tiled_folds)[: len(indices)])
            regressions[name] = regression
        held_out = HeldOutScores.from_folds(np.stack(scores), indices, labels[indices], folds)
        views = cls(projections, regressions, held_out)
        if uses_nystroem:
            views._fit_nystroem(windows, targets)
        return views

    def predict_scores(self, windows: FeatureStore) -> np.ndarray:
        """Return the scores `(views, n, classes)` of `windows`."""
        chunk_scores = [
            np.stack(
                [
                    regression.predict_scores(projected[name])
                    for name, regression in self.regressions.items()
                ]
            )
            for projected in map(self.projections.transform, windows.iterate_chunks())
        ]
        return np.concatenate(chunk_scores, axis=1)

    def export(self, graph: OnnxGraphBuilder) -> list[str]:
        """Add the views to `graph`, and return the name of each one's scores `(n, classes)`."""
        projected = self.projections.export(graph)
        return [
            regression.export(graph, projected[name])
            for name, regression in self.regressions.items()
        ]

    def _fit_nystroem(self, windows: FeatureStore, targets: np.ndarray) -> None:
        # Feature computation dominates, so a single pass stores all views' projections as float16.
        batches = [
            {name: features.astype(np.float16) for name, features in projected.items()}
            for projected in map(
                self.projections.transform, windows.iterate_chunks(NYSTROEM_BATCH_SIZE)
            )
        ]
        boundaries = range(NYSTROEM_BATCH_SIZE, len(windows), NYSTROEM_BATCH_SIZE)
        target_batches = np.split(targets, boundaries)
        weight_batches = np.split(compute_sample_weights(get_primary_classes(targets)), boundaries)
        for name, regression in self.regressions.items():
            feature_batches = (batch.pop(name).astype(np.float32) for batch in batches)
            regression.fit_nystroem(
                zip(feature_batches, target_batches, weight_batches, strict=True)
            )


def expand_appearance_inputs(inputs: Sequence[str]) -> Iterator[str]:
    """Yield `inputs`, with each appearance input replaced by its APPEARANCE_FORMS."""
    for name in inputs:
        if name.startswith("appearance."):
            stream = name.partition("/")[0]
            yield from (f"{stream}/{form}" for form in APPEARANCE_FORMS)
        else:
            yield name
