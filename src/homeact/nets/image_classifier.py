"""Pretrained image backbones, fine-tuned on thumbnails."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from homeact.errors import HomeactError, import_extra

PIXELS_INPUT = "pixels/sequence"
IMAGENET_MEAN = (123.7, 116.3, 103.5)
IMAGENET_STD = (58.4, 57.1, 57.4)


class ImageClassifier(nn.Module):
    """A timm or torchvision backbone with ImageNet input normalization.

    Args:
        examples: One input of flattened RGB thumbnails `(n, 1, size * size * 3)`.
        class_count: Number of output logits.
        backbone: `timm/NAME`, or `torchvision/NAME` for AlexNet and VGG.
        pretrained: Whether to load pretrained weights.
        frozen_fraction: Fraction of the parameter tensors, from the input side, that is frozen.
    """

    mean: Tensor
    spread: Tensor

    def __init__(
        self,
        examples: Mapping[str, Tensor],
        class_count: int,
        backbone: str,
        pretrained: bool,
        frozen_fraction: float,
    ) -> None:
        super().__init__()
        pixels = examples[PIXELS_INPUT]
        self.image_size = math.isqrt(pixels.shape[2] // 3)
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN))
        self.register_buffer("spread", torch.tensor(IMAGENET_STD))
        self.backbone = _load_backbone(backbone, pretrained, class_count)
        parameters = list(self.backbone.parameters())
        for parameter in parameters[: int(frozen_fraction * len(parameters))]:
            parameter.requires_grad = False

    def forward(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Map the pixels of `batch`, in 0..255, to logits `(batch, class_count)`."""
        pixels = batch[PIXELS_INPUT]
        images = (pixels.reshape(-1, self.image_size, self.image_size, 3) - self.mean) / self.spread
        return self.backbone(images.permute(0, 3, 1, 2))


def _load_backbone(backbone: str, pretrained: bool, class_count: int) -> nn.Module:
    library, _, name = backbone.partition("/")
    if library == "timm":
        timm = import_extra("timm", "encoders")
        return timm.create_model(name, pretrained, num_classes=class_count)
    if library != "torchvision" or not name.startswith(("alexnet", "vgg")):
        raise HomeactError(
            f"backbone={backbone} must be timm/NAME, torchvision/alexnet or torchvision/vgg*."
        )
    from torchvision.models import get_model

    network = get_model(name, weights="DEFAULT" if pretrained else None)
    convolutions = [layer for layer in network.features if isinstance(layer, nn.Conv2d)]
    # ONNX adaptive pooling requires the output size to divide the input size, so pool globally.
    network.avgpool = nn.AdaptiveAvgPool2d(1)
    network.classifier = nn.Linear(convolutions[-1].out_channels, class_count)
    return network
