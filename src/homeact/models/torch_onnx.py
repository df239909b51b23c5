"""ONNX conversion of torch modules and functions, with the `torch.export`-based exporter."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import onnx
import torch

from homeact.errors import HomeactError
from homeact.models.onnx_builder import OPSET, OnnxGraphBuilder

Tensors = Mapping[str, torch.Tensor]
EXPORTER_LOGGERS = ("torch.onnx", "onnxscript", "onnx_ir")


class _PositionalAdapter(torch.nn.Module):
    """Gives a function of named tensors the positional signature that the exporter requires."""

    def __init__(self, function: Callable[..., torch.Tensor | Tensors], names: list[str]) -> None:
        super().__init__()
        self.function, self.names = function, names
        self.training = False

    def forward(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        outputs = self.function(dict(zip(self.names, tensors, strict=True)))
        return list(outputs.values()) if isinstance(outputs, Mapping) else [outputs]


def convert_to_onnx(
    function: Callable[..., torch.Tensor | Tensors], examples: Tensors
) -> onnx.ModelProto:
    """Trace `function` with a dynamic batch size.

    Args:
        function: A module in eval mode, or a function. It maps a dict like `examples` to a tensor
            or to a dict of tensors.
        examples: CPU tensors by input name, batch first, with at least two rows.

    Returns:
        A model with one input per example and one output per result, both in order.
    """
    batch_size = torch.export.Dim("batch")
    with _suppress_exporter_notices():
        try:
            program = torch.onnx.export(
                _PositionalAdapter(function, list(examples)),
                # The exporter would merge inputs that share their memory.
                ([example.clone() for example in examples.values()],),
                input_names=list(examples),
                dynamic_shapes=([{0: batch_size} for _ in examples],),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            cause = error.__cause__ or error
            raise HomeactError(
                f"torch.onnx.export failed with {type(cause).__name__}: {cause}"
            ) from error
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of this computer
    return model


def export_network(builder: OnnxGraphBuilder, network: torch.nn.Module, examples: Tensors) -> str:
    """Add a network to a graph.

    Args:
        builder: The graph to extend. It gets a float input for each example.
        network: A module on the CPU in eval mode, which maps a dict of tensors to logits.
        examples: The tensors that `network` reads, with at least two rows. The names are inputs
            of `registry.compute_features`.

    Returns:
        Name of the logits `(n, classes)`.
    """
    model = convert_to_onnx(network, examples)
    inputs = [
        builder.add_node(
            "Cast", builder.add_input(name, example.shape[1:]), to=value.type.tensor_type.elem_type
        )
        for (name, example), value in zip(examples.items(), model.graph.input, strict=True)
    ]
    return builder.add_model(model, *inputs)


@contextmanager
def _suppress_exporter_notices() -> Iterator[None]:
    """Hide the exporter's warnings about its own internals, on which a user cannot act."""
    levels = {name: logging.getLogger(name).level for name in EXPORTER_LOGGERS}
    try:
        for name in levels:
            logging.getLogger(name).setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for name, level in levels.items():
            logging.getLogger(name).setLevel(level)
