"""What is known of a graph's tensors before it runs: constants, and shapes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper
from onnx.checker import ValidationError
from onnx.shape_inference import InferenceError, infer_shapes

from opfarm_suites.dtypes import Array
from opfarm_suites.models.carrying import Value
from opfarm_suites.models.protos import subgraphs_of
from opfarm_suites.models.weights import array_of
from opfarm_suites.tensor import Shape

RETYPING = {"Cast", "CastLike", "DequantizeLinear", "DynamicQuantizeLinear", "Identity", "QuantizeLinear"}
"""The result of each has the shape of its first operand, and much the same elements."""
_MOST_INFERRED = 64
"""Inference gets the elements of weights up to this size, since those may be shapes."""


class Statics:
    def __init__(self, model: ModelProto, nodes: Sequence[NodeProto], weights: Mapping[str, Value]) -> None:
        """`nodes` include those of subgraphs."""
        self._model, self._weights = model, weights
        self._writers = {name: node for node in nodes for name in node.output if name}
        graphs = (graph for node in nodes for graph in subgraphs_of(node))
        self._inner = {tensor.name: tensor for graph in graphs for tensor in graph.initializer}
        self._inferred: dict[str, Shape] | None = None

    def constant(self, name: str) -> Array | None:
        if name in self._weights:
            return np.asarray(self._weights[name])
        if name in self._inner:
            return array_of(self._inner[name])
        node = self._writers.get(name)
        if node and node.op_type == "Constant" and node.attribute:
            value = helper.get_attribute_value(node.attribute[0])
            if isinstance(value, TensorProto):
                return array_of(value)
            return np.asarray(value) if isinstance(value, int | float | list) else None
        return None

    def weight_shape(self, name: str) -> Shape | None:
        """The shape of a constant, even where it is cast or dequantised on its way."""
        seen = set()
        while name not in seen and (node := self._writers.get(name)) and node.op_type in RETYPING:
            seen.add(name)
            name = operand(node, 0)
        return None if (constant := self.constant(name)) is None else constant.shape

    def shape(self, name: str, inputs: Mapping[str, Shape]) -> Shape | None:
        """A size that inference cannot find counts as 1. `inputs` must be the same in each call."""
        if found := self.weight_shape(name):
            return found
        if self._inferred is None:
            self._inferred = dict(inputs)
            with suppress(InferenceError, ValidationError):
                graph = infer_shapes(self._with_shapes(inputs), data_prop=True).graph
                for each in graph.value_info:
                    dims = each.type.tensor_type.shape.dim
                    self._inferred[each.name] = tuple(max(dim.dim_value, 1) for dim in dims)
        return self._inferred.get(name)

    def _with_shapes(self, inputs: Mapping[str, Shape]) -> ModelProto:
        model = ModelProto(ir_version=max(self._model.ir_version, 4), opset_import=self._model.opset_import)
        graph = model.graph
        graph.node.extend(self._model.graph.node)
        for each in self._model.graph.input:
            if each.name in inputs:
                element = each.type.tensor_type.elem_type
                graph.input.append(helper.make_tensor_value_info(each.name, element, inputs[each.name]))
        for name in self._weights.keys() - inputs.keys():
            if (weight := np.asarray(self._weights[name])).size <= _MOST_INFERRED:
                graph.initializer.append(numpy_helper.from_array(weight, name))
            else:
                element = helper.np_dtype_to_tensor_dtype(weight.dtype)
                graph.input.append(helper.make_tensor_value_info(name, element, weight.shape))
        return model


def operand(node: NodeProto, position: int) -> str:
    """Its name, which is empty if the node lacks it."""
    return node.input[position] if position < len(node.input) else ""
