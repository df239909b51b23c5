"""Classification losses for single-label and multi-label targets."""

from collections.abc import Callable

from torch import Tensor, nn

from homeact.errors import HomeactError

Loss = Callable[[Tensor, Tensor], Tensor]
"""Maps logits and targets to a loss with the shape of the targets, or to a scalar."""


class CrossEntropyLoss(nn.Module):
    """Unreduced softmax cross-entropy, or binary cross-entropy for multi-label targets.

    Args:
        label_smoothing: The probability mass that a single-label target spreads over all classes.
            Multi-label targets are not smoothed, because that would bias rare classes upward.
    """

    def __init__(self, label_smoothing: float = 0.1) -> None:
        super().__init__()
        if not 0 <= label_smoothing < 1:
            raise HomeactError(f"loss.label_smoothing={label_smoothing} must be in [0, 1).")
        self.label_smoothing = label_smoothing

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Return the loss of `logits` `(n, classes)` for each of `targets`, `(n,)` or like it."""
        if targets.ndim == 2:
            return nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return nn.functional.cross_entropy(
            logits, targets, reduction="none", label_smoothing=self.label_smoothing
        )


class FocalLoss(CrossEntropyLoss):
    """Cross-entropy scaled by `(1 - p) ** gamma`, where `p` is the target's probability.

    Args:
        gamma: The focusing exponent. 0 gives cross-entropy.
    """

    def __init__(self, gamma: float = 2.0) -> None:
        super().__init__(label_smoothing=0.0)
        if gamma < 0:
            raise HomeactError(f"loss.gamma={gamma} must be at least 0.")
        self.gamma = gamma

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Return the loss of `logits` `(n, classes)` for each of `targets`, `(n,)` or like it."""
        losses = super().forward(logits, targets)
        # The lower bound keeps the gradient finite at p = 1 for gamma < 1.
        return (-(-losses).expm1()).clamp(min=1e-12) ** self.gamma * losses


def compute_weighted_loss(loss: Loss, logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Reduce a loss to a scalar, in float32.

    Args:
        loss: If it returns a scalar, it cannot be weighted, and only receives the multi-label
            entries whose weight is positive.
        logits: `(n, classes)`.
        targets: `(n,)` class indices, or `(n, classes)` multi-label targets.
        weights: The weight of each of `targets`.
    """
    logits = logits.float()
    targets = targets.float() if targets.ndim == 2 else targets
    losses = loss(logits, targets)
    if losses.shape == weights.shape:
        return (losses * weights).mean()
    if losses.ndim:
        raise HomeactError(
            f"The loss returned the shape {tuple(losses.shape)}. It must return a scalar, or one "
            f"value for each target: {tuple(targets.shape)}."
        )
    if targets.ndim == 1 or (is_known := weights > 0).all():
        return losses
    return loss(logits[is_known], targets[is_known]) if is_known.any() else 0 * logits.sum()
