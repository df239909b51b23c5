"""A compact graph convolutional network over skeleton joints."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from homeact.errors import MissingFeaturesError
from homeact.nets.cnn1d import TemporalConvBlock
from homeact.nets.late_fusion import LateFusionNet
from homeact.nets.layers import MeanMaxPool, SequenceClassifier, Standardize, Stem

JOINTS_INPUT = "joints/sequence"


class GraphConvBlock(nn.Module):
    """A residual graph convolution with a learned adjacency matrix.

    Args:
        adjacency: Initial adjacency matrix `(joints, joints)`.
        width: Number of channels per joint.
    """

    def __init__(self, adjacency: Tensor, width: int) -> None:
        super().__init__()
        self.links = nn.Parameter(adjacency.clone())
        self.mix = nn.Sequential(nn.Linear(2 * width, width), nn.LayerNorm(width), nn.ReLU())

    def forward(self, nodes: Tensor) -> Tensor:
        """Update `nodes` `(batch, steps, joints, width)` from their neighbors."""
        return nodes + self.mix(torch.cat([nodes, self.links @ nodes], dim=-1))


class SkeletonGraphNet(nn.Module):
    """Graph convolutions over joints, followed by temporal convolutions.

    All input streams are added to the sequence after the joint dimension is pooled.

    Args:
        examples: Training samples `(n, steps, channels)` by input name, with `joints/sequence`.
        class_count: Number of output logits.
        bones: Pairs of joint indices that initialize the adjacency matrix.
        width: Number of channels per joint.
        layers: Number of graph convolutions.
        dropout: Dropout probability before the linear head.
    """

    neighbors: Tensor

    def __init__(
        self,
        examples: Mapping[str, Tensor],
        class_count: int,
        bones: Sequence[tuple[int, int]],
        width: int,
        layers: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.joint_count = examples[JOINTS_INPUT].shape[2] // 3
        adjacency = torch.eye(self.joint_count)
        for start, end in bones:
            adjacency[start, end] = adjacency[end, start] = 1
        self.register_buffer("neighbors", adjacency / adjacency.sum(dim=1, keepdim=True))
        nodes = self._compute_node_features(examples[JOINTS_INPUT])
        self.standardize = Standardize([nodes.flatten(2)])
        self.embed = nn.Linear(nodes.shape[-1], width)
        self.identity = nn.Parameter(0.5 * torch.randn(self.joint_count, width))
        self.mixing = nn.Sequential(*(GraphConvBlock(self.neighbors, width) for _ in range(layers)))
        self.pool = nn.Linear(self.joint_count * width, 4 * width)
        self.stem = Stem(examples, 4 * width)
        self.head = nn.Sequential(
            TemporalConvBlock(4 * width, residual=True),
            TemporalConvBlock(4 * width, dilation=2, residual=True),
            MeanMaxPool(),
            nn.Dropout(dropout),
            nn.Linear(8 * width, class_count),
        )

    def forward(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Map `batch` to logits `(batch, class_count)`."""
        nodes = self._compute_node_features(batch[JOINTS_INPUT])
        nodes = self.standardize(nodes.flatten(2)).reshape_as(nodes)
        nodes = self.mixing(torch.relu(self.embed(nodes) + self.identity))
        stem_output = self.stem(batch)[:, :-1:2]
        return self.head(self.pool(nodes.flatten(2)) + stem_output)

    def _compute_node_features(self, sequence: Tensor) -> Tensor:
        """Return position, offset from neighbors and velocity `(batch, steps // 2, joints, 9)`."""
        points = sequence.masked_fill(sequence.isnan(), 0)
        points = points.reshape(-1, sequence.shape[1], self.joint_count, 3)
        even, odd = points[:, :-1:2], points[:, 1::2]
        return torch.cat([even, even - self.neighbors @ even, odd - even], dim=-1)


def build_graph_network(
    examples: Mapping[str, Tensor],
    class_count: int,
    bones: Sequence[tuple[int, int]],
    width: int,
    layers: int,
    dropout: float,
) -> nn.Module:
    """Build a `LateFusionNet` whose pose tower is a `SkeletonGraphNet`.

    Args:
        examples: Training samples by input name, with `joints/sequence`.
        class_count: Number of output logits.
        bones: Pairs of joint indices that initialize the adjacency matrix.
        width: Number of channels per joint.
        layers: Number of graph convolutions.
        dropout: Dropout probability before the linear head.
    """
    if JOINTS_INPUT not in examples:
        raise MissingFeaturesError(
            "model=graph needs keypoints, and the joints stream in features=."
        )

    def build_tower(sequences: Mapping[str, Tensor]) -> nn.Module:
        if JOINTS_INPUT in sequences:
            return SkeletonGraphNet(sequences, class_count, bones, width, layers, dropout)
        stem = Stem(sequences, 4 * width)
        return SequenceClassifier(stem, MeanMaxPool(), 8 * width, class_count, dropout)

    return LateFusionNet(examples, class_count, build_tower)
