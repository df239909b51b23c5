"""Construction of a network for a dataset, and its transfer to other classes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from homeact.data.batches import Batch, InputSchema, is_feature, make_batch
from homeact.data.feature_store import FeatureStore
from homeact.errors import HomeactError, MissingFeaturesError
from homeact.features.normalization import reduce_skeleton
from homeact.features.raw_tensors import MASK_SUFFIX
from homeact.features.registry import get_feature_stream
from homeact.models.components import build_component
from homeact.structures.skeleton import Skeleton

MAX_EXAMPLES = 2048
DEFAULT_FORMS = ("sequence",)


class _RecordingBatch(Mapping[str, Tensor]):
    """Two windows of `examples`, on `device`. It records the keys that are read."""

    def __init__(self, examples: Batch, device: torch.device) -> None:
        self.examples, self.device = examples, device
        self.read_names: set[str] = set()

    def __getitem__(self, name: str) -> Tensor:
        tensor = self.examples[name]
        self.read_names.add(name)
        return tensor[[0, -1]].to(self.device)

    def __iter__(self) -> Iterator[str]:
        return iter(self.examples)

    def __len__(self) -> int:
        return len(self.examples)


def make_examples(
    windows: FeatureStore, streams: Sequence[str], forms: Mapping[str, Sequence[str]]
) -> Batch:
    """Return the inputs of up to MAX_EXAMPLES evenly spaced windows.

    Args:
        windows: The training windows.
        streams: The feature streams to add to the raw arrays, where the data supports them.
        forms: The forms of each stream, by its name or by `default`.
    """
    names = list(windows.source.arrays)
    for input_name in windows.get_input_names(streams, "") if streams else ():
        stream = input_name.removesuffix("/").partition(".")[0]
        names += [
            input_name + form for form in forms.get(stream, forms.get("default", DEFAULT_FORMS))
        ]
    return make_batch(windows[:: 1 + (len(windows) - 1) // MAX_EXAMPLES], names)


def build_network(
    settings: Mapping[str, Any], examples: Batch, class_count: int, skeleton: Skeleton | None
) -> nn.Module:
    """Construct a network, with those of the arguments that its signature names.

    Args:
        settings: The network's config.
        examples: Passed as `examples`.
        class_count: Passed as `class_count`.
        skeleton: The joint pairs of its reduced form are passed as `bones`.
    """
    bones = reduce_skeleton(skeleton)[0].bones if skeleton else ()
    try:
        return build_component(settings, examples=examples, class_count=class_count, bones=bones)
    except KeyError as error:
        raise _make_missing_input_error(error, examples) from error


def find_input_names(network: nn.Module, examples: Batch, class_count: int) -> tuple[str, ...]:
    """Run `network` once, which also materializes lazy layers, and return the keys that it reads.

    Args:
        network: The network, whose mode is unchanged.
        examples: The available inputs.
        class_count: The expected number of logits.
    """
    batch = _RecordingBatch(examples, next(network.parameters(), torch.empty(0)).device)
    modes = {module: module.training for module in network.modules()}
    try:
        with torch.no_grad():
            logits = network.eval()(batch)
    except KeyError as error:
        raise _make_missing_input_error(error, examples) from error
    finally:
        for module, is_training in modes.items():
            module.training = is_training
    if getattr(logits, "shape", None) != (2, class_count):
        raise HomeactError(
            f"{type(network).__name__} must return logits of shape (batch, {class_count}) for "
            f"{class_count} classes, but returned {tuple(getattr(logits, 'shape', ()))} for a "
            "batch of 2."
        )
    return tuple(name for name in examples if name in batch.read_names)


def check_inputs(schema: InputSchema, windows: FeatureStore) -> None:
    """Raise HomeactError unless `windows` supplies the inputs of `schema`, in the same layout."""
    source = windows.source
    array_names = {
        get_feature_stream(name).source if is_feature(name) else name.removesuffix(MASK_SUFFIX)
        for name in schema.input_names
    }
    if missing_names := sorted(array_names - source.arrays.keys()):
        raise HomeactError(
            f"The trained network reads {', '.join(missing_names)}, which this data lacks. Use the "
            "data format and the perception settings with which it was trained."
        )
    old, new = schema.skeleton, source.skeleton
    if "keypoints" in array_names and old and new and old.joints != new.joints:
        raise HomeactError(
            f"The network was trained on the skeleton {old.name}, but this data has {new.name}. "
            "Train a new network for it."
        )
    if "channels" in array_names and schema.channel_names != source.channel_names:
        raise HomeactError(
            "The network was trained on other channels than this data has. Supply these columns, "
            f"in this order: {', '.join(schema.channel_names)}."
        )
    first_window = FeatureStore.from_windows(source[windows.indices[:1]])
    for name, tensor in make_batch(first_window, schema.input_names).items():
        if tensor.shape[1:] != (expected_shape := schema.shapes[name][1:]):
            raise HomeactError(
                f"The network was trained on {name} of shape {expected_shape} per window, but this "
                f"data gives {tuple(tensor.shape[1:])}. Use the window.steps and the perception "
                "settings with which it was trained."
            )


def transfer_network(
    network: nn.Module,
    settings: Mapping[str, Any],
    schema: InputSchema,
    old_classes: Sequence[str],
    new_classes: Sequence[str],
) -> nn.Module:
    """Build a network for other classes, with all weights that do not belong to a new class.

    Args:
        network: The trained network.
        settings: Its config.
        schema: Its inputs.
        old_classes: The class of each of its logits.
        new_classes: The class of each logit of the result.
    """
    examples = schema.make_zero_examples()

    def build(class_count: int) -> nn.Module:
        new_network = build_network(settings, examples, class_count, schema.skeleton)
        if any(map(is_lazy, new_network.parameters())):
            find_input_names(new_network, examples, class_count)
        return new_network

    new_network = build(len(new_classes))
    new_state, wider_state = new_network.state_dict(), build(len(new_classes) + 1).state_dict()
    _, old_indices, new_indices = np.intersect1d(old_classes, new_classes, return_indices=True)
    for name, tensor in network.state_dict().items():
        # A class axis is one whose size follows the class count.
        is_class_axis = np.not_equal(new_state[name].shape, wider_state[name].shape)
        if not is_class_axis.any():
            new_state[name] = tensor
        elif (np.array(tensor.shape)[is_class_axis] == len(old_classes)).all():
            shape = tuple(np.where(is_class_axis, len(new_classes), tensor.shape).tolist())
            if new_state[name].shape != shape:  # The network's `initialize` resized this tensor.
                new_state[name] = tensor.new_zeros(shape, device="cpu")
            axes = list(zip(is_class_axis, map(np.arange, shape), strict=True))
            old_index = np.ix_(*(old_indices if is_class else one for is_class, one in axes))
            new_index = np.ix_(*(new_indices if is_class else one for is_class, one in axes))
            new_state[name][new_index] = tensor.cpu()[old_index]
    new_network.load_state_dict(new_state)
    return new_network


def _make_missing_input_error(error: KeyError, examples: Batch) -> MissingFeaturesError:
    return MissingFeaturesError(
        f"The network reads the input {error}, but this data and model.streams give only: "
        f"{', '.join(examples)}."
    )
