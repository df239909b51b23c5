"""Late fusion of temporal towers over feature sequences and linear heads on feature vectors."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from homeact.data.batches import is_feature
from homeact.data.window_dataset import WindowDataset
from homeact.features.registry import get_stream_family
from homeact.models.kernel_fusion import make_ablation_masks
from homeact.nets.layers import MeanMaxPool, SequenceClassifier, Stem
from homeact.nets.linear_heads import MAX_RIDGE_WINDOWS, LinearHeads
from homeact.nets.score_fusion import Criterion, ScoreFusion

TOWER_WEIGHT = 0.25
HEAD_LOGIT_SCALE = 6.0


class LateFusionNet(nn.Module):
    """Classifies each modality separately, with its own loss, and adds the logits.

    In a single branch, the modality that is fastest to memorize would stop the others from
    learning. The sequences of one family, such as pose, share a tower, and each vector has a head.
    Gradient steps do not improve the heads' closed-form solution, so only fine-tuning trains them.

    Args:
        examples: Training samples by input name: `(n, steps, channels)` or `(n, features)`.
        class_count: Number of output logits.
        build_tower: Returns a network from a batch to logits, for one family's sequences.
    """

    tower_weight: Tensor

    def __init__(
        self,
        examples: Mapping[str, Tensor],
        class_count: int,
        build_tower: Callable[[Mapping[str, Tensor]], nn.Module],
    ) -> None:
        super().__init__()
        vectors: dict[str, Tensor] = {}
        sequences: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for name in filter(is_feature, examples):
            inputs = vectors if examples[name].ndim == 2 else sequences[get_stream_family(name)]
            inputs[name] = examples[name]
        self.towers = nn.ModuleList(map(build_tower, sequences.values()))
        self.heads = LinearHeads(vectors, class_count) if vectors else None
        self.fusion = ScoreFusion(len(vectors), class_count)
        self.register_buffer("tower_weight", torch.tensor(TOWER_WEIGHT))
        self._sequence_names = [name for inputs in sequences.values() for name in inputs]
        self._branch_inputs = [*(next(iter(inputs)) for inputs in sequences.values()), *vectors]

    @property
    def training_input_names(self) -> list[str] | None:
        """The inputs of a training batch, or None for all. Held-out scores replace the vectors."""
        return self._sequence_names if self.fusion.has_held_out_scores else None

    def initialize(self, dataset: WindowDataset) -> None:
        """Start the heads and their fusion from closed-form solutions on `dataset`."""
        if self.heads:
            self.fusion.initialize(self.heads.initialize(dataset), dataset.targets)
            self.heads.requires_grad_(False)
            # Beyond the heads' sample, only the towers gain from more data.
            self.tower_weight *= max(1, len(dataset) / MAX_RIDGE_WINDOWS) ** 0.5

    def initialize_new_classes(self, dataset: WindowDataset) -> None:
        """Fit the heads to the fine-tuning `dataset` in closed form, from their trained weights."""
        if self.heads:
            self.heads.initialize_new_classes(dataset)

    def release_training_data(self) -> None:
        """Drop what `initialize` kept of the dataset, so that a further fit fine-tunes."""
        self.fusion.release_training_data()
        if self.heads:
            self.heads.requires_grad_(True)

    def get_parameter_groups(self, lr: float) -> list[dict[str, Any]]:
        """Return the optimizer's parameter groups, where `lr` is the branches' learning rate."""
        heads = self.heads.parameters() if self.heads else ()
        branches = [*self.towers.parameters(), *heads]
        return [{"params": branches}, self.fusion.make_parameter_group(lr)]

    def forward(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Map `batch` to logits `(batch, class_count)`."""
        return self._fuse(*self._run_branches(batch))

    def compute_loss(
        self, batch: Mapping[str, Tensor], criterion: Criterion
    ) -> tuple[Tensor, Tensor]:
        """Return the mean `criterion` of the branches on `batch`, and their mean logits."""
        branch_logits = [tower(batch) for tower in self.towers]
        if self.fusion.has_held_out_scores:
            branch_logits.append(self.fusion.compute_held_out_logits(batch))
        elif self.heads:
            scores = self.heads(batch)
            # The offset puts a sigmoid's threshold halfway between the regression targets.
            head_logits = HEAD_LOGIT_SCALE * (scores + 1 / scores.shape[2] - 0.5)
            branch_logits += [*head_logits.unbind(dim=1), self.fusion(scores.detach())]
        loss = sum(map(criterion, branch_logits), start=self.fusion.compute_penalty())
        return loss / len(branch_logits), torch.stack(branch_logits).detach().mean(dim=0)

    def predict_ablations(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return the logits of `batch` from subsets of the families, without retraining."""
        tower_logits, scores = self._run_branches(batch)
        ablations = {}
        for key, mask in make_ablation_masks(self._branch_inputs).items():
            towers = [
                logits for logits, is_used in zip(tower_logits, mask, strict=False) if is_used
            ]
            head_mask = torch.from_numpy(mask[len(tower_logits) :, None])
            head_scores = head_mask * scores if scores is not None and head_mask.any() else None
            ablations[key] = self._fuse(towers, head_scores)
        return ablations

    def _run_branches(self, batch: Mapping[str, Tensor]) -> tuple[list[Tensor], Tensor | None]:
        return [tower(batch) for tower in self.towers], self.heads(batch) if self.heads else None

    def _fuse(self, tower_logits: list[Tensor], scores: Tensor | None) -> Tensor:
        if scores is None:
            return torch.stack(tower_logits).mean(dim=0)
        weighted_logits = (self.tower_weight * logits for logits in tower_logits)
        return sum(weighted_logits, start=self.fusion(scores))


def build_pooled_network(
    examples: Mapping[str, Tensor],
    class_count: int,
    width: int,
    dropout: float,
    build_layers: Callable[[], list[nn.Module]],
) -> LateFusionNet:
    """Build a `LateFusionNet` whose towers are a stem, temporal layers, pooling and a linear head.

    Args:
        examples: Training samples by input name.
        class_count: Number of output logits.
        width: Number of hidden channels.
        dropout: Dropout probability before the linear head.
        build_layers: Returns one tower's layers over `(batch, steps, width)`.
    """

    def build_tower(sequences: Mapping[str, Tensor]) -> nn.Module:
        body = nn.Sequential(*build_layers(), MeanMaxPool())
        return SequenceClassifier(Stem(sequences, width), body, 2 * width, class_count, dropout)

    return LateFusionNet(examples, class_count, build_tower)
