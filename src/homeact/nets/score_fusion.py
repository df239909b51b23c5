"""A fusion layer that is trained on the scores that its heads give to held-out groups."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from homeact.models.kernel_fusion import PRIOR_VIEW_WEIGHT
from homeact.models.kernel_views import HeldOutScores
from homeact.runtime.calibration import fit_weights

Criterion = Callable[[Tensor], Tensor]
"""Maps the logits of a batch to its scalar loss."""

LR_FACTOR = 15.0
PENALTY = 2.0
SHARED_CURVATURE_GAIN = 3.0
SATURATED_LOGIT = 8.0


class ScoreFusion(nn.Module):
    """Sums a quadratic function of each head's scores, and adds a bias per class.

    A head fits its own training windows almost exactly, so they cannot show how reliable it is.
    This layer is therefore trained on held-out scores. Its parameters are offsets from a linear
    fusion, and a Gaussian prior keeps them near zero on small datasets.

    Args:
        view_count: Number of heads.
        class_count: Number of logits.
    """

    initial_weights: Tensor
    initial_bias: Tensor
    window_count: Tensor

    def __init__(self, view_count: int, class_count: int) -> None:
        super().__init__()
        self.register_buffer("initial_weights", torch.full((view_count, 1), PRIOR_VIEW_WEIGHT))
        self.register_buffer("initial_bias", torch.zeros(class_count))
        self.register_buffer("window_count", torch.ones(()))
        self.weights = nn.Parameter(torch.zeros(view_count, 1))
        self.curvatures = nn.Parameter(torch.zeros(view_count, 1))
        self.shared_curvature = nn.Parameter(torch.zeros(()))
        self.bias = nn.Parameter(torch.zeros(class_count))
        self._held_out: tuple[Tensor, Tensor] | None = None

    @property
    def has_held_out_scores(self) -> bool:
        """Whether `compute_held_out_logits` is available. It is not during fine-tuning."""
        return self._held_out is not None

    def initialize(self, held_out: HeldOutScores, targets: np.ndarray) -> None:
        """Start from the best linear fusion of `held_out`, for the training set's `targets`."""
        view_count, held_out_count, class_count = held_out.scores.shape
        if targets.ndim == 1:
            weights = fit_weights(held_out.scores, targets[held_out.indices], PRIOR_VIEW_WEIGHT)
        else:
            # The decision threshold starts where the mean score is halfway between its targets.
            weights = np.full(view_count, 2 * SATURATED_LOGIT / view_count)
            self.initial_bias.fill_(weights.sum() * (1 / class_count - 0.5))
        self.initial_weights.copy_(torch.from_numpy(weights)[:, None])
        self.window_count.fill_(len(targets))
        # A window without scores points to an extra row of zeros.
        rows = np.full(len(targets), held_out_count)
        rows[held_out.indices] = np.arange(held_out_count)
        scores = np.pad(held_out.scores.transpose(1, 0, 2), [(0, 1), (0, 0), (0, 0)])
        self._held_out = torch.from_numpy(rows), torch.from_numpy(scores).float()

    def release_training_data(self) -> None:
        """Drop the held-out scores, whose rows are those of one dataset."""
        self._held_out = None

    def make_parameter_group(self, lr: float) -> dict[str, Any]:
        """Return an optimizer group. These few parameters need larger steps than the rate `lr`."""
        return {"params": list(self.parameters()), "lr": LR_FACTOR * lr, "weight_decay": 0.0}

    def compute_coefficients(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the linear and quadratic coefficients `(views, 1)` and the bias `(classes,)`."""
        curvatures = self.curvatures + SHARED_CURVATURE_GAIN * self.shared_curvature
        return (
            self.initial_weights + self.weights,
            self.initial_weights * curvatures,
            self.initial_bias + self.bias,
        )

    def forward(self, scores: Tensor) -> Tensor:
        """Fuse `scores` `(batch, views, classes)` to logits `(batch, classes)`."""
        linear, quadratic, bias = self.compute_coefficients()
        return (scores * (linear + quadratic * scores)).sum(dim=1) + bias

    def compute_held_out_logits(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Fuse the held-out scores of a training `batch`. A window without any has no gradient."""
        assert self._held_out is not None
        rows, scores = self._held_out
        rows, targets = rows[batch["index"].cpu()], batch["label"]
        logits = self(scores[rows].to(targets.device))
        if targets.ndim == 1:
            targets = nn.functional.one_hot(targets, logits.shape[1])
        is_scored = (rows < len(scores) - 1).to(targets.device)
        return logits.where(is_scored[:, None], SATURATED_LOGIT * (targets - 0.5).to(logits.dtype))

    def compute_penalty(self) -> Tensor:
        """Return the negative log prior of the parameters, per training window."""
        values = torch.cat([parameter.flatten() for parameter in self.parameters()])
        return PENALTY * values.square().sum() / self.window_count
