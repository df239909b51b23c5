"""LSTM networks."""

from collections.abc import Mapping

from torch import Tensor, nn

from homeact.nets.late_fusion import build_pooled_network


class LSTMEncoder(nn.Module):
    """An LSTM that returns only its output sequence.

    Args:
        width: Number of input and output channels.
        layers: Number of stacked LSTM layers.
        bidirectional: Whether to split the channels between a forward and a backward pass.
    """

    def __init__(self, width: int, layers: int = 1, bidirectional: bool = False) -> None:
        super().__init__()
        hidden_size = width // 2 if bidirectional else width
        self.lstm = nn.LSTM(
            width, hidden_size, layers, batch_first=True, bidirectional=bidirectional
        )

    def forward(self, sequence: Tensor) -> Tensor:
        """Return the hidden state at each step of `sequence` `(batch, steps, width)`."""
        return self.lstm(sequence)[0]


class RepeatLastStep(nn.Module):
    """Passes an encoder's final state to every step of a decoder."""

    def forward(self, sequence: Tensor) -> Tensor:
        """Broadcast the last step of `sequence` `(batch, steps, width)` to all steps."""
        return sequence[:, -1:].expand_as(sequence)


def build_lstm(
    examples: Mapping[str, Tensor],
    class_count: int,
    width: int,
    layers: int,
    bidirectional: bool,
    dropout: float,
) -> nn.Module:
    """Build a `LateFusionNet` with LSTM towers.

    Args:
        examples: Training samples by input name.
        class_count: Number of output logits.
        width: Number of hidden channels, summed over both directions.
        layers: Number of stacked LSTM layers.
        bidirectional: Whether the LSTM runs in both directions.
        dropout: Dropout probability before the linear head.
    """

    def build_layers() -> list[nn.Module]:
        return [LSTMEncoder(width, layers, bidirectional)]

    return build_pooled_network(examples, class_count, width, dropout, build_layers)


def build_encoder_decoder(
    examples: Mapping[str, Tensor], class_count: int, width: int, dropout: float
) -> nn.Module:
    """Build a `LateFusionNet` in whose towers one LSTM decodes the final state of another.

    Args:
        examples: Training samples by input name.
        class_count: Number of output logits.
        width: Number of hidden channels.
        dropout: Dropout probability before the linear head.
    """

    def build_layers() -> list[nn.Module]:
        return [LSTMEncoder(width), RepeatLastStep(), LSTMEncoder(width)]

    return build_pooled_network(examples, class_count, width, dropout, build_layers)
