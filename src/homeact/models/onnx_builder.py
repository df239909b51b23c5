"""Builder for the ONNX graph in which a trained model is stored."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

OPSET = 18
ML_OPSET = 3
IR_VERSION = 9


class OnnxGraphBuilder:
    """An ONNX graph under construction.

    Values are referenced by name, and each method that adds nodes returns the name of its output.
    An array or number passed as an operand becomes an int64 or float32 initializer.
    """

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._initializers: list[onnx.TensorProto] = []
        self._inputs: dict[str, onnx.ValueInfoProto] = {}
        self._name_counter = count()

    def add_input(self, name: str, shape: Sequence[int], dtype: DTypeLike = np.float32) -> str:
        """Declare the input `name` of `dtype`, with `shape` per window. A name may be repeated."""
        element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs[name] = helper.make_tensor_value_info(name, element_type, ["windows", *shape])
        return name

    def add_input_matrix(self, names: Sequence[str], widths: Sequence[int]) -> str:
        """Declare vector inputs with these `names` and `widths`, and concatenate their columns."""
        columns = [self.add_input(name, [width]) for name, width in zip(names, widths, strict=True)]
        return self.add_node("Concat", *columns, axis=1)

    def add_node(self, kind: str, *operands: Any, **attributes: Any) -> str:
        """Add a single-output node of operator type `kind` with `operands` and `attributes`."""
        return self.add_multi_output_node(kind, 1, *operands, **attributes)[0]

    def add_multi_output_node(
        self, kind: str, number: int, *operands: Any, **attributes: Any
    ) -> list[str]:
        """Add a node with several outputs.

        Args:
            kind: ONNX operator type.
            number: Number of outputs.
            *operands: Value names, arrays or numbers.
            **attributes: Attributes of the operator.

        Returns:
            The output names.
        """
        if kind.startswith("Reduce") and "axes" in attributes:  # an operand since opset 18
            operands = (*operands, attributes.pop("axes"))
        output_names = [f"{kind}{next(self._name_counter)}" for _ in range(number)]
        input_names = [
            value if isinstance(value, str) else self._add_initializer(value) for value in operands
        ]
        self._nodes.append(helper.make_node(kind, input_names, output_names, **attributes))
        return output_names

    def add_affine(self, rows: str, weights: np.ndarray, offset: np.ndarray) -> str:
        """Add `rows @ weights + offset`, where `rows` is a value name."""
        return self.add_node("Add", self.add_node("MatMul", rows, weights), offset)

    def add_weighted_sum(self, values: Sequence[str], weights: np.ndarray) -> str:
        """Add the sum of the named `values`, each multiplied by its scalar in `weights`."""
        pairs = zip(values, weights, strict=True)
        return self.add_node(
            "Sum", *(self.add_node("Mul", value, weight) for value, weight in pairs)
        )

    def cast_to_float(self, value: str) -> str:
        """Cast the named `value` to float32."""
        return self.add_node("Cast", value, to=onnx.TensorProto.FLOAT)

    def add_model(self, model: onnx.ModelProto, *inputs: str) -> str:
        """Inline `model`, connect the named `inputs` to it in order, and return its last output."""
        return self.inline_model(model, *inputs)[-1]

    def inline_model(self, model: onnx.ModelProto, *inputs: str) -> list[str]:
        """Inline `model`, connect the named `inputs` to it in order, and return all its outputs."""
        subgraph = onnx.compose.add_prefix(model, f"part{next(self._name_counter)}.").graph
        for value, subgraph_input in zip(inputs, subgraph.input, strict=True):
            self._nodes.append(helper.make_node("Identity", [value], [subgraph_input.name]))
        self._nodes.extend(subgraph.node)
        self._initializers.extend(subgraph.initializer)
        return [output.name for output in subgraph.output]

    def build_model(self, **results: str) -> onnx.ModelProto:
        """Build the model. `results` maps each output name to a value of shape `(windows, k)`."""
        dtype = onnx.TensorProto.FLOAT
        outputs = [helper.make_tensor_value_info(name, dtype, [None, None]) for name in results]
        output_nodes = [
            helper.make_node("Identity", [value], [name]) for name, value in results.items()
        ]
        inputs = list(self._inputs.values())
        graph = helper.make_graph(
            [*self._nodes, *output_nodes], "homeact", inputs, outputs, self._initializers
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", ML_OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _add_initializer(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.int64 if array.dtype.kind in "iu" else np.float32)
        name = f"constant{next(self._name_counter)}"
        self._initializers.append(numpy_helper.from_array(array, name))
        return name
