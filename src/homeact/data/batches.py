"""The tensors of a batch, and their conversion from and to `Windows`.

A batch maps names to tensors whose first axis is the window. A name is one of:

- A key of `raw_tensors.encode_windows`, such as `keypoints` and `keypoints_mask`: finite.
- A feature input `STREAM/FORM`: float32, with NaN for a missing value.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from homeact.data.augmentation import augment_windows
from homeact.data.feature_store import FeatureStore
from homeact.features.raw_tensors import MASK_SUFFIX, decode_windows, encode_tensor
from homeact.features.registry import compute_features
from homeact.structures.skeleton import Skeleton

Batch = dict[str, Tensor]


@dataclass(frozen=True)
class InputSchema:
    """The inputs for which a network was constructed.

    Attributes:
        shapes: The shape `(examples, ...)` of each tensor that its constructor received.
        input_names: The keys of `shapes` that the network reads from a batch.
        skeleton: The joints of `keypoints`.
        channel_names: The name of each channel of `channels`.
    """

    shapes: Mapping[str, tuple[int, ...]]
    input_names: tuple[str, ...]
    skeleton: Skeleton | None
    channel_names: tuple[str, ...]

    def make_zero_examples(self, window_count: int | None = None) -> Batch:
        """Return a tensor of zeros for each of `shapes`, with `window_count` rows if given."""
        return {
            name: torch.zeros(
                (window_count or shape[0], *shape[1:]),
                dtype=_get_dtype(name),
            )
            for name, shape in self.shapes.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """Serialize to JSON values. The keys are part of the checkpoint format."""
        return {
            "shapes": {name: list(shape) for name, shape in self.shapes.items()},
            "input_names": list(self.input_names),
            "skeleton": self.skeleton and self.skeleton.to_dict(),
            "channel_names": list(map(str, self.channel_names)),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "InputSchema":
        """Deserialize `stored`, a result of `to_dict`."""
        return cls(
            {name: tuple(shape) for name, shape in stored["shapes"].items()},
            tuple(stored["input_names"]),
            stored["skeleton"] and Skeleton.from_dict(stored["skeleton"]),
            tuple(stored["channel_names"]),
        )


def is_feature(name: str) -> bool:
    """Return whether the batch key `name` is a feature input, as opposed to a raw array."""
    return "/" in name


def make_batch(windows: FeatureStore, names: Collection[str], variant: int = 0) -> Batch:
    """Slice the tensors of a whole batch, with no work per window.

    Args:
        windows: The windows of the batch.
        names: The batch keys to include. A raw array always comes with its mask.
        variant: The index of the augmentation. 0 is the identity.
    """
    batch: Batch = {}
    if feature_names := list(filter(is_feature, names)):
        features = windows.get_features(feature_names, variant)
        batch.update(zip(feature_names, map(torch.from_numpy, features), strict=True))
    if array_names := {name.removesuffix(MASK_SUFFIX) for name in names if not is_feature(name)}:
        source = windows.source
        if variant:
            rng = np.random.default_rng([variant, windows.indices[0]])
            source = augment_windows(source[windows.indices], variant, rng)
        else:
            arrays = source.arrays
            source = source.replace_arrays(
                {key: arrays[key][windows.indices] for key in array_names}
            )
        for name in sorted(array_names):
            for key in [name] if name == "thumbnails" else [name, name + MASK_SUFFIX]:
                batch[key] = torch.from_numpy(np.ascontiguousarray(encode_tensor(source, key)))
    return batch


def add_features(batch: Batch, input_names: Collection[str], skeleton: Skeleton | None) -> Batch:
    """Return `batch` with all features in `input_names`, computed from raw arrays of `skeleton`."""
    names = [name for name in input_names if is_feature(name) and name not in batch]
    if not names:
        return batch
    with torch.no_grad(), torch.autocast(batch["seconds"].device.type, enabled=False):
        return batch | compute_features(names, decode_windows(batch, skeleton))


def _get_dtype(name: str) -> torch.dtype:
    if name.endswith(MASK_SUFFIX):
        return torch.bool
    return torch.uint8 if name == "thumbnails" else torch.float32
