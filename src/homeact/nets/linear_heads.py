"""Linear heads on L2-normalized feature vectors, started from their ridge regression."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from homeact.data.feature_store import FeatureStore
from homeact.data.sampling import sample_balanced
from homeact.data.splits.strategies import make_inner_folds
from homeact.data.window_dataset import WindowDataset
from homeact.models.kernel_ridge import get_primary_classes, solve_ridge
from homeact.models.kernel_views import INNER_FOLD_COUNT, HeldOutScores
from homeact.nets.layers import Standardize

MAX_RIDGE_WINDOWS = 2048
RIDGE = 0.7
CORRECTION_RIDGE = 0.3
CHUNK_SIZE = 64
EPSILON = 1e-4  # The ONNX optimizer removes the addition of a constant that is close to 0.


def sample_ridge_windows(dataset: WindowDataset) -> WindowDataset:
    """Return a class-balanced sample of at most MAX_RIDGE_WINDOWS rows of `dataset`."""
    labels = get_primary_classes(dataset.targets)
    return dataset.select_rows(sample_balanced(labels, MAX_RIDGE_WINDOWS, seed=0))


def solve_correction(inputs: Tensor, scores: Tensor, targets: np.ndarray) -> Tensor:
    """Solve the ridge regression of a head's errors.

    Args:
        inputs: Unit vectors `(n, features)`.
        scores: The head's current scores `(n, classes)`.
        targets: Class indices `(n,)`, or multi-label targets `(n, classes)`.

    Returns:
        Weights `(features, classes)` whose product with `inputs` is added to the scores.
    """
    class_count = scores.shape[1]
    dense = torch.from_numpy(targets)
    dense = nn.functional.one_hot(dense, class_count) if dense.ndim == 1 else dense
    kernel = inputs @ inputs.T + CORRECTION_RIDGE * torch.eye(len(inputs))
    return inputs.T @ torch.linalg.solve(kernel, dense - 1 / class_count - scores)


class LinearHeads(nn.Module):
    """One linear head per input. A missing input is the zero vector.

    The inputs are standardized and normalized together, because the ONNX exporter's time grows
    with the number of operations.

    Args:
        examples: Training samples `(n, features)` by input name.
        class_count: Number of scores of each head.
    """

    membership: Tensor

    def __init__(self, examples: Mapping[str, Tensor], class_count: int) -> None:
        super().__init__()
        self.input_names = list(examples)
        self.sizes = [tensor.shape[1] for tensor in examples.values()]
        self.standardize = Standardize([tensor[:, None] for tensor in examples.values()])
        membership = torch.eye(len(examples)).repeat_interleave(torch.tensor(self.sizes), dim=0)
        self.register_buffer("membership", membership, persistent=False)
        self.weights = nn.ParameterList(torch.zeros(size, class_count) for size in self.sizes)
        self.bias = nn.Parameter(torch.zeros(len(examples), class_count))

    @torch.no_grad()
    def initialize(self, dataset: WindowDataset) -> HeldOutScores:
        """Solve each head on a sample of `dataset`, and return its scores on held-out groups."""
        labels, seed = get_primary_classes(dataset.targets), torch.initial_seed() % 2**32
        indices = sample_balanced(labels, MAX_RIDGE_WINDOWS, seed)
        sample = dataset.select_rows(indices)
        folds = make_inner_folds(
            labels[indices], sample.groups, sample.windows.purge, INNER_FOLD_COUNT, seed
        )
        # The mean of a window and its flip gives flip-invariant heads without doubling the rows.
        features = self._compute_unit_vectors(sample.windows, 0)
        if dataset.augmentation_count > 1:
            features.lerp_(self._compute_unit_vectors(sample.windows, 1), 0.5)
        scores = []
        for index, inputs in enumerate(features.split(self.sizes, dim=1)):
            kernel = inputs.numpy() @ inputs.numpy().T + 1
            coefficients, head_scores = solve_ridge(
                kernel, sample.targets, self.bias.shape[1], RIDGE, folds
            )
            self.weights[index].copy_(inputs.T @ torch.from_numpy(coefficients))
            self.bias[index] = torch.from_numpy(coefficients.sum(axis=0))
            scores.append(head_scores)
        return HeldOutScores.from_folds(np.stack(scores), indices, labels[indices], folds)

    @torch.no_grad()
    def initialize_new_classes(self, dataset: WindowDataset) -> None:
        """Correct each trained head for `dataset`, whose new classes it scores as 0."""
        sample = sample_ridge_windows(dataset)
        features = self._compute_unit_vectors(sample.windows, 0).split(self.sizes, dim=1)
        for inputs, weight, bias in zip(features, self.weights, self.bias, strict=True):
            weight.add_(solve_correction(inputs, inputs @ weight + bias, sample.targets))

    def forward(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Return the scores `(batch, heads, classes)` of `batch`, on a one-hot scale."""
        features, norms = self._standardize([batch[name] for name in self.input_names])
        pairs = zip(features.split(self.sizes, dim=1), self.weights, strict=True)
        scores = torch.stack([inputs @ weight for inputs, weight in pairs], dim=1)
        return scores / norms[:, :, None] + self.bias

    def _compute_unit_vectors(self, windows: FeatureStore, variant: int) -> Tensor:
        vectors = torch.empty(len(windows), sum(self.sizes))
        chunks = windows.iterate_chunks(CHUNK_SIZE)
        for chunk, output in zip(chunks, vectors.split(CHUNK_SIZE), strict=True):
            arrays = chunk.get_features(self.input_names, variant)
            features, norms = self._standardize(list(map(torch.from_numpy, arrays)))
            torch.div(features, norms @ self.membership.T, out=output)
        return vectors

    def _standardize(self, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
        features = self.standardize(torch.cat(inputs, dim=1))
        with torch.autocast(features.device.type, enabled=False):  # float16 would overflow
            return features, (features.square() @ self.membership + EPSILON).sqrt()
