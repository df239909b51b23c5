"""A multilayer perceptron."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from homeact.nets.late_fusion import LateFusionNet
from homeact.nets.layers import SequenceClassifier, Stem

SEGMENT_COUNT = 4


class SegmentAvgPool(nn.Module):
    """Concatenates the means of consecutive temporal segments, which preserves their order.

    Args:
        step_count: Length of the input sequence.
    """

    weights: Tensor

    def __init__(self, step_count: int) -> None:
        super().__init__()
        pooling_matrix = nn.functional.adaptive_avg_pool1d(torch.eye(step_count), SEGMENT_COUNT)
        self.register_buffer("weights", pooling_matrix.T.contiguous())

    def forward(self, sequence: Tensor) -> Tensor:
        """Pool `sequence` `(batch, steps, width)` to `(batch, SEGMENT_COUNT * width)`."""
        return (self.weights @ sequence).flatten(1)


def mlp(examples: Mapping[str, Tensor], class_count: int, width: int, dropout: float) -> nn.Module:
    """Build a `LateFusionNet` whose towers have one hidden layer over segment means.

    Args:
        examples: Training samples `(n, steps, channels)` by input name.
        class_count: Number of output logits.
        width: Number of stem channels. The hidden layer has twice as many units.
        dropout: Dropout probability before each linear layer after the stem.
    """

    def build_tower(sequences: Mapping[str, Tensor]) -> nn.Module:
        stem = Stem(sequences, width)
        hidden_layer = [nn.Dropout(dropout), nn.Linear(SEGMENT_COUNT * width, 2 * width), nn.GELU()]
        body = nn.Sequential(SegmentAvgPool(stem.step_count), *hidden_layer)
        return SequenceClassifier(stem, body, 2 * width, class_count, dropout)

    return LateFusionNet(examples, class_count, build_tower)
