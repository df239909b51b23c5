"""Input, pooling and output layers shared by the sequence networks."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

Z_SCORE_CLIP = 4.0
EPSILON = 1e-6


class Standardize(nn.Module):
    """Per-channel standardization with mean imputation and clipping.

    Args:
        examples: Samples `(n, steps, channels)` of each input, in the order in which their
            channels are concatenated.
    """

    mean: Tensor
    factor: Tensor

    def __init__(self, examples: Sequence[Tensor]) -> None:
        super().__init__()
        means, factors = [], []
        for samples in examples:
            mean = samples.nanmean(dim=(0, 1)).nan_to_num()
            std = (samples - mean).square().nanmean(dim=(0, 1)).nan_to_num().sqrt()
            is_varying = std > EPSILON * (1 + mean.abs())
            # The lower bound limits the gain of sparse channels, such as a rarely detected object.
            min_std = 0.5 * std[is_varying].mean().nan_to_num() + EPSILON
            means.append(mean)
            factors.append(is_varying / std.clamp(min=min_std))
        self.register_buffer("mean", torch.cat(means))
        self.register_buffer("factor", torch.cat(factors))

    def forward(self, sequence: Tensor) -> Tensor:
        """Standardize `sequence` `(batch, ..., channels)`, mapping NaN to 0."""
        z_scores = (sequence - self.mean) * self.factor
        return z_scores.masked_fill(z_scores.isnan(), 0).clamp(-Z_SCORE_CLIP, Z_SCORE_CLIP)


class Stem(nn.Module):
    """Upsamples sequences to the length of the longest, and projects their joint channels.

    Args:
        examples: Training samples `(n, steps, channels)` by input name.
        width: Number of output channels.
    """

    def __init__(self, examples: Mapping[str, Tensor], width: int) -> None:
        super().__init__()
        self.input_names = list(examples)
        self.step_count = max(tensor.shape[1] for tensor in examples.values())
        self.layers = nn.Sequential(
            Standardize(list(examples.values())),
            nn.Linear(sum(tensor.shape[2] for tensor in examples.values()), width),
            nn.LayerNorm(width),
            nn.GELU(),
        )

    def forward(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Fuse the feature sequences of `batch` into `(batch, step_count, width)`."""
        sequences = [self._upsample(batch[name]) for name in self.input_names]
        return self.layers(torch.cat(sequences, dim=2))

    def _upsample(self, sequence: Tensor) -> Tensor:
        if sequence.shape[1] == self.step_count:
            return sequence
        steps = torch.arange(self.step_count, device=sequence.device)
        return sequence.index_select(1, steps * sequence.shape[1] // self.step_count)


class SequenceClassifier(nn.Module):
    """A stem, a sequence encoder and a linear head.

    Args:
        stem: Fuses the input streams.
        body: Maps `(batch, steps, width)` to `(batch, feature_count)`.
        feature_count: Output size of `body`.
        class_count: Number of output logits.
        dropout: Dropout probability before the linear head.
    """

    def __init__(
        self, stem: Stem, body: nn.Module, feature_count: int, class_count: int, dropout: float
    ) -> None:
        super().__init__()
        self.stem, self.body = stem, body
        self.head = nn.Sequential(nn.Dropout(dropout), nn.Linear(feature_count, class_count))

    def forward(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Map `batch` to logits `(batch, class_count)`."""
        return self.head(self.body(self.stem(batch)))


class MeanMaxPool(nn.Module):
    """Concatenates the temporal mean and maximum."""

    def forward(self, sequence: Tensor) -> Tensor:
        """Pool `sequence` `(batch, steps, width)` to `(batch, 2 * width)`."""
        return torch.cat([sequence.mean(dim=1), sequence.amax(dim=1)], dim=1)
