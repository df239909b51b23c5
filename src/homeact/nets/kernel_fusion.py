"""A network of Gaussian kernel heads, one per feature vector, under a trained fusion layer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from homeact.data.batches import is_feature
from homeact.data.window_dataset import WindowDataset
from homeact.models.kernel_fusion import make_ablation_masks
from homeact.models.kernel_ridge import KernelRidge
from homeact.models.kernel_views import HeldOutScores, KernelSettings, KernelViews
from homeact.models.onnx_builder import OnnxGraphBuilder
from homeact.models.preprocessing.projection import EPSILON, Z_SCORE_CLIP, PcaProjection
from homeact.models.preprocessing.standardization import Standardizer
from homeact.nets.linear_heads import sample_ridge_windows, solve_correction
from homeact.nets.score_fusion import Criterion, ScoreFusion


class KernelHead(nn.Module):
    """A fixed `PcaProjection` and `KernelRidge`, plus a linear residual for fine-tuning.

    The tensors are empty until `assign` or `load_state_dict` gives them their shapes, and remain
    so for a constant input.

    Args:
        class_count: Number of scores.
        gamma: Scale of the kernel `exp(gamma * (cosine_similarity - 1))`.
    """

    origin: Tensor
    scale: Tensor
    components: Tensor
    centers: Tensor
    coefficients: Tensor

    def __init__(self, class_count: int, gamma: float) -> None:
        super().__init__()
        self.gamma = gamma
        for name in ("origin", "scale", "components", "centers"):
            self.register_buffer(name, torch.zeros(0))
        self.register_buffer("coefficients", torch.zeros(0, class_count))
        self.residual = nn.Parameter(torch.zeros(0, class_count))

    def assign(self, projection: PcaProjection, regression: KernelRidge) -> None:
        """Copy the fitted `projection` and `regression`."""
        arrays = {
            "origin": projection.standardizer.origin,
            "scale": projection.standardizer.scale,
            "components": projection.components,
            "centers": regression.centers,
            "coefficients": regression.dual_coefficients,
            "residual": np.zeros((regression.centers.shape[1], regression.class_count)),
        }
        self.load_state_dict({name: torch.from_numpy(array) for name, array in arrays.items()})

    def forward(self, features: Tensor) -> Tensor:
        """Map `features` `(batch, feature_count)` to scores `(batch, class_count)`."""
        if not len(self.centers):
            return features.new_zeros(features.shape[0], self.residual.shape[1])
        # The kernel terms cancel each other, which needs full precision.
        with torch.autocast(features.device.type, enabled=False):
            projected = self._project(features)
            kernel = (self.gamma * (projected @ self.centers.T - 1)).exp()
            return kernel @ self.coefficients + projected @ self.residual

    def export(self, graph: OnnxGraphBuilder, input_name: str) -> str:
        """Add `forward` on the input `input_name` to `graph`, and return the output name."""
        state = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        standardizer = Standardizer(state["origin"], state["scale"], Z_SCORE_CLIP)
        features = graph.add_input(input_name, [len(self.origin)])
        projected = PcaProjection(standardizer, state["components"]).export(graph, features)
        regression = KernelRidge(state["centers"], self.residual.shape[1], self.gamma, ridge=0)
        regression.dual_coefficients = state["coefficients"]
        residual = graph.add_node("MatMul", projected, state["residual"])
        return graph.add_node("Add", regression.export(graph, projected), residual)

    @torch.no_grad()
    def fit_residual(self, features: Tensor, targets: np.ndarray) -> None:
        """Add the ridge regression of the errors on `features` and `targets` to the residual."""
        if len(self.centers):
            self.residual.add_(solve_correction(self._project(features), self(features), targets))

    def _project(self, features: Tensor) -> Tensor:
        z_scores = (features - self.origin) * self.scale
        z_scores = z_scores.masked_fill(z_scores.isnan(), 0).clamp(-Z_SCORE_CLIP, Z_SCORE_CLIP)
        projected = z_scores @ self.components
        return projected / (projected.norm(dim=1, keepdim=True) + EPSILON)

    def _load_from_state_dict(
        self, state_dict: Mapping[str, Tensor], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        for name, tensor in [*self.named_buffers(), *self.named_parameters()]:
            if (stored := state_dict.get(prefix + name)) is not None and not tensor.numel():
                tensor.data = tensor.new_empty(stored.shape)
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)


class KernelFusionNet(nn.Module):
    """Solves its heads in closed form, and trains their fusion by gradient descent.

    Fine-tuning also trains each head's residual, from which new classes are predicted.

    Args:
        examples: Training samples `(n, features)` by input name.
        class_count: Number of output logits.
        rank: Maximum number of principal components per head.
        gamma: Scale of the kernel `exp(gamma * (cosine_similarity - 1))`.
        ridge: L2 regularization strength of the heads.
        max_centers: Largest training set on which the heads are solved exactly.
    """

    def __init__(
        self,
        examples: Mapping[str, Tensor],
        class_count: int,
        rank: int,
        gamma: float,
        ridge: float,
        max_centers: int,
    ) -> None:
        super().__init__()
        self.input_names = list(filter(is_feature, examples))
        self.heads = nn.ModuleList(KernelHead(class_count, gamma) for _ in self.input_names)
        self.fusion = ScoreFusion(len(self.heads), class_count)
        self._settings = {"rank": rank, "gamma": gamma, "ridge": ridge, "max_centers": max_centers}

    @property
    def training_input_names(self) -> list[str]:
        """The inputs of a training batch. The held-out scores replace all of them."""
        return [] if self.fusion.has_held_out_scores else self.input_names

    def initialize(self, dataset: WindowDataset) -> None:
        """Solve the heads on `dataset`, and keep their held-out scores for the fusion layer."""
        views = KernelViews.fit(
            dataset.windows,
            self.input_names,
            dataset.targets,
            dataset.groups,
            len(dataset.classes),
            KernelSettings(dataset.augmentation_count, **self._settings),  # type: ignore[arg-type]
            seed=torch.initial_seed() % 2**32,
        )
        scores = np.zeros((len(self.heads), *views.held_out.scores.shape[1:]), np.float32)
        for name, view_scores in zip(views.regressions, views.held_out.scores, strict=True):
            index = self.input_names.index(name)
            head: Any = self.heads[index]
            head.assign(views.projections.by_input[name], views.regressions[name])
            scores[index] = view_scores
        self.fusion.initialize(HeldOutScores(views.held_out.indices, scores), dataset.targets)
        # Without a gradient in this fit, the residuals would stall DDP.
        self.heads.requires_grad_(False)

    def initialize_new_classes(self, dataset: WindowDataset) -> None:
        """Fit the residuals to the fine-tuning `dataset` in closed form."""
        sample = sample_ridge_windows(dataset)
        heads: Any = self.heads
        for head, name in zip(heads, self.input_names, strict=True):
            (features,) = sample.windows.get_features([name])
            head.fit_residual(torch.from_numpy(features), sample.targets)

    def release_training_data(self) -> None:
        """Drop what `initialize` kept of the dataset, so that a further fit fine-tunes."""
        self.fusion.release_training_data()
        self.heads.requires_grad_(True)

    def get_parameter_groups(self, lr: float) -> list[dict[str, Any]]:
        """Return the optimizer's parameter groups, where `lr` is the residuals' learning rate."""
        return [{"params": list(self.heads.parameters())}, self.fusion.make_parameter_group(lr)]

    def forward(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Map `batch` to logits `(batch, class_count)`."""
        return self.fusion(self._compute_scores(batch))

    def compute_loss(
        self, batch: Mapping[str, Tensor], criterion: Criterion
    ) -> tuple[Tensor, Tensor]:
        """Return the regularized `criterion` of the fused logits of `batch`, and those logits."""
        is_held_out = self.fusion.has_held_out_scores
        logits = self.fusion.compute_held_out_logits(batch) if is_held_out else self(batch)
        return criterion(logits) + self.fusion.compute_penalty(), logits

    def predict_ablations(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Return the logits of `batch` from subsets of the families, without retraining."""
        scores = self._compute_scores(batch)
        return {
            key: self.fusion(scores * torch.from_numpy(mask)[:, None])
            for key, mask in make_ablation_masks(self.input_names).items()
        }

    @torch.no_grad()
    def export(self, graph: OnnxGraphBuilder) -> str:
        """Add `forward` to `graph` without importing torch's exporter, and return the output."""
        linear, quadratic, bias = (tensor.numpy() for tensor in self.fusion.compute_coefficients())
        terms = []
        for index, name in enumerate(self.input_names):
            head: Any = self.heads[index]
            if len(head.centers):
                scores = head.export(graph, name)
                slope = graph.add_node("Mul", scores, quadratic[index])
                slope = graph.add_node("Add", slope, linear[index])
                terms.append(graph.add_node("Mul", scores, slope))
        return graph.add_node("Sum", *terms, bias)

    def _compute_scores(self, batch: Mapping[str, Tensor]) -> Tensor:
        pairs = zip(self.heads, self.input_names, strict=True)
        return torch.stack([head(batch[name]) for head, name in pairs], dim=1)
