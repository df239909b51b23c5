"""Temporal convolutional networks."""

from collections.abc import Mapping

from torch import Tensor, nn

from homeact.nets.late_fusion import build_pooled_network


class TemporalConvBlock(nn.Module):
    """A 1D convolution with kernel size 3, layer normalization and GELU.

    Args:
        width: Number of input and output channels.
        stride: Stride along time.
        dilation: Dilation along time.
        residual: Whether the input is added to the output.
    """

    def __init__(
        self, width: int, stride: int = 1, dilation: int = 1, residual: bool = False
    ) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(width, width, 3, stride, padding=dilation, dilation=dilation)
        self.finish = nn.Sequential(nn.LayerNorm(width), nn.GELU())
        self.residual = residual

    def forward(self, sequence: Tensor) -> Tensor:
        """Map `sequence` `(batch, steps, width)` to `(batch, ceil(steps / stride), width)`."""
        output = self.finish(self.convolution(sequence.transpose(1, 2)).transpose(1, 2))
        return sequence + output if self.residual else output


def build_cnn1d(
    examples: Mapping[str, Tensor], class_count: int, width: int, layers: int, dropout: float
) -> nn.Module:
    """Build a `LateFusionNet` with towers of strided convolutions.

    Args:
        examples: Training samples by input name.
        class_count: Number of output logits.
        width: Number of hidden channels.
        layers: Number of blocks, each of which halves the sequence length.
        dropout: Dropout probability before the linear head.
    """

    def build_layers() -> list[nn.Module]:
        return [TemporalConvBlock(width, stride=2) for _ in range(layers)]

    return build_pooled_network(examples, class_count, width, dropout, build_layers)


def build_tcn(
    examples: Mapping[str, Tensor], class_count: int, width: int, layers: int, dropout: float
) -> nn.Module:
    """Build a `LateFusionNet` with towers of dilated residual convolutions.

    Args:
        examples: Training samples by input name.
        class_count: Number of output logits.
        width: Number of hidden channels.
        layers: Number of blocks, each of which doubles the dilation.
        dropout: Dropout probability before the linear head.
    """

    def build_layers() -> list[nn.Module]:
        return [
            TemporalConvBlock(width, dilation=2**index, residual=True) for index in range(layers)
        ]

    return build_pooled_network(examples, class_count, width, dropout, build_layers)
