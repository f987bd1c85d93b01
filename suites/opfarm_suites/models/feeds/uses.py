"""How a graph uses its inputs, which says more about their valid values than their types do."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    helper,
    inliner,
    numpy_helper,
    shape_inference,
)
from onnx.checker import ValidationError

from opfarm_suites.dtypes import Array
from opfarm_suites.models.loading import Loaded
from opfarm_suites.models.protos import all_nodes, subgraphs_of
from opfarm_suites.models.weights import array_of
from opfarm_suites.tensor import Shape

_RETYPING = frozenset(
    {"Cast", "CastLike", "DequantizeLinear", "DynamicQuantizeLinear", "Identity", "QuantizeLinear"}
)
_MOVING = _RETYPING | {
    *(
        "Clip",
        "Expand",
        "Flatten",
        "Gather",
        "GatherElements",
        "GatherND",
        "Pad",
        "Reshape",
        "Slice",
        "Split",
    ),
    *("Squeeze", "Tile", "Transpose", "Unsqueeze"),
}
"""These hand on the elements of their first operand."""
_SCALING = frozenset({"Add", "Sub", "Mul", "Div"})

# The position of a convolution's weights among its operands.
_FILTERS = {"Conv": 1, "ConvInteger": 1, "FusedConv": 1, "QLinearConv": 3}
_WINDOWS = frozenset({*_FILTERS, "AveragePool", "LpPool", "MaxPool"})
_RESIZING = frozenset({"ConvTranspose", "DepthToSpace", "Gemm", "MatMul", "Resize", "Shape", "Upsample"})
"""What follows one of these says nothing of the size of an image before it."""

# By an operator and the position of its indices: the table's position, and its axis as attribute and default.
_LOOKUPS = {
    ("Gather", 1): (0, "axis", 0),
    ("GatherElements", 1): (0, "axis", 0),
    ("GatherBlockQuantized", 1): (0, "gather_axis", 0),
    ("Scatter", 1): (0, "axis", 0),
    ("ScatterElements", 1): (0, "axis", 0),
    ("EmbedLayerNormalization", 0): (2, "", 0),
    ("EmbedLayerNormalization", 1): (4, "", 0),
    ("EmbedLayerNormalization", 8): (3, "", 0),
    ("NegativeLogLikelihoodLoss", 1): (0, "", 1),
    ("SoftmaxCrossEntropyLoss", 1): (0, "", 1),
    ("GatherND", 1): (0, "", None),
    ("ScatterND", 1): (0, "", None),
}
_MOST_INFERRED = 64
"""Inference gets the elements of weights up to this size, since those may be shapes."""


@dataclass(frozen=True)
class Use:
    """A node that reads an input's elements, however they were moved on the way."""

    node: NodeProto
    position: int
    offset: int = 0
    """The constant that has been added to them."""
    moved: bool = False
    """Whether their axes may have changed."""

    @property
    def operand(self) -> tuple[str, int]:
        return self.node.op_type, self.position


class Uses:
    def __init__(self, loaded: Loaded) -> None:
        self._model, self._weights = _without_functions(loaded.model), loaded.weights
        self._nodes = list(all_nodes(self._model.graph.node))
        self._writers = {name: node for node in self._nodes for name in node.output}
        self._readers: dict[str, list[tuple[NodeProto, int]]] = defaultdict(list)
        self._inner: dict[str, TensorProto] = {}
        self._inferred: dict[str, Shape] | None = None
        for node in self._nodes:
            for position, name in enumerate(node.input):
                self._readers[name].append((node, position))
            self._inner |= {each.name: each for graph in subgraphs_of(node) for each in graph.initializer}

    def has(self, operator: str) -> bool:
        return any(node.op_type == operator for node in self._nodes)

    def of(self, name: str, *, scaled: bool = False) -> Iterator[Use]:
        """With `scaled`, it also follows the elements through arithmetic with constants."""
        waiting, seen = [(name, 0, False)], {name}
        while waiting:
            name, offset, moved = waiting.pop()
            for node, position in self._readers.get(name, ()):
                yield Use(node, position, offset, moved)
                if (added := self._handed_on(node, position, scaled)) is not None:
                    reshapes = node.op_type not in _RETYPING | _SCALING
                    outputs = node.output if node.op_type == "Split" else node.output[:1]
                    waiting += (
                        (each, offset + added, moved or reshapes) for each in outputs if each not in seen
                    )
                    seen.update(outputs)

    def operands(self, name: str) -> set[tuple[str, int]]:
        """The operators that read the input, each with the position at which it does."""
        return {use.operand for use in self.of(name)}

    def is_index(self, name: str) -> bool:
        return not self.operands(name).isdisjoint(_LOOKUPS)

    def rows(self, name: str, shapes: Mapping[str, Shape]) -> int | None:
        """How many values from 0 up are in every table that the input indexes. `shapes` are the inputs'."""
        limits = []
        for use in self.of(name):
            if use.operand in _LOOKUPS:
                position, key, default = _LOOKUPS[use.operand]
                table = "".join(use.node.input[position : position + 1])
                shape = self._weight_shape(table) or self._inferred_shape(table, shapes) or (1,)
                axis = attribute(use.node, key, default)
                limits.append(max(1, (min(shape) if axis is None else shape[axis % len(shape)]) - use.offset))
        return min(limits, default=None)

    def convolution(self, name: str) -> tuple[Shape, bool] | None:
        """The channels and window of a convolution that reads the input, and whether its axes moved first."""
        for use in self.of(name, scaled=True):
            if use.position == 0 and (shape := self._filter_shape(use.node)):
                return (shape[1] * attribute(use.node, "group", 1), *shape[2:]), use.moved
        return None

    def features(self, name: str) -> int | None:
        """The length of the input's last axis, if a product with a weight fixes it."""
        for use in self.of(name, scaled=True):
            if use.operand in (("MatMul", 0), ("MatMulInteger", 0), ("Gemm", 0)) and not use.moved:
                shape = self._weight_shape("".join(use.node.input[1:2]))
                if shape and len(shape) > 1:
                    return shape[-1 if attribute(use.node, "transB", 0) else -2]
        return None

    def least_extent(self, name: str) -> int:
        """A height, width or length that leaves two elements after all the windows that follow the input."""
        least: dict[str, int] = {}
        for node in reversed(self._nodes):
            if node.op_type in _RESIZING:
                continue
            size = max((least.get(each, 2) for each in node.output), default=2)
            if node.op_type in _WINDOWS:
                window = attribute(node, "kernel_shape", None) or (self._filter_shape(node) or ())[2:] or (1,)
                span = (max(window) - 1) * max(attribute(node, "dilations", None) or (1,)) + 1
                pads = attribute(node, "pads", None) or (0,)
                padding = span - 1 if b"SAME" in attribute(node, "auto_pad", b"") else 2 * min(pads)
                size = max(1, (size - 1) * max(attribute(node, "strides", None) or (1,)) + span - padding)
            least |= {each: max(size, least.get(each, 1)) for each in node.input}
        return least.get(name, 1)

    def _handed_on(self, node: NodeProto, position: int, scaled: bool) -> int | None:
        """What the node adds to this operand's elements, or None if its result does not hold them."""
        operator = node.op_type
        if (
            (operator in _MOVING and position == 0)
            or operator == "Concat"
            or (operator == "Where" and position)
        ):
            return 0
        if operator in _SCALING and len(node.input) == 2:
            other = self._constant(node.input[1 - position])
            if other is not None and scaled:
                return 0
            if other is not None and other.size and operator == "Add" and np.isdtype(other.dtype, "integral"):
                return int(other.max())
        return None

    def _constant(self, name: str) -> Array | None:
        if name in self._weights:
            return np.asarray(self._weights[name])
        if name in self._inner:
            return array_of(self._inner[name])
        node = self._writers.get(name)
        if node and node.op_type == "Constant" and node.attribute:
            value = helper.get_attribute_value(node.attribute[0])
            return array_of(value) if isinstance(value, TensorProto) else np.asarray(value)
        return None

    def _weight_shape(self, name: str) -> Shape | None:
        seen = set()
        while (
            (node := self._writers.get(name))
            and node.op_type in _RETYPING
            and node.input
            and name not in seen
        ):
            seen.add(name)
            name = node.input[0]
        return None if (constant := self._constant(name)) is None else constant.shape

    def _filter_shape(self, node: NodeProto) -> Shape | None:
        position = _FILTERS.get(node.op_type, len(node.input))
        shape = self._weight_shape(node.input[position]) if position < len(node.input) else None
        return shape if shape and len(shape) > 2 else None

    def _inferred_shape(self, name: str, shapes: Mapping[str, Shape]) -> Shape | None:
        if self._inferred is None:
            self._inferred = dict(shapes) | _known_shapes(self._inference(shapes))
        return self._inferred.get(name)

    def _inference(self, shapes: Mapping[str, Shape]) -> GraphProto:
        model = ModelProto(ir_version=max(self._model.ir_version, 4), opset_import=self._model.opset_import)
        graph = model.graph
        graph.node.extend(self._model.graph.node)
        for each in self._model.graph.input:
            if each.name in shapes:
                element = each.type.tensor_type.elem_type
                graph.input.append(helper.make_tensor_value_info(each.name, element, shapes[each.name]))
        for name in self._weights.keys() - shapes.keys():
            if (weight := np.asarray(self._weights[name])).size <= _MOST_INFERRED:
                graph.initializer.append(numpy_helper.from_array(weight, name))
            else:
                element = helper.np_dtype_to_tensor_dtype(weight.dtype)
                graph.input.append(helper.make_tensor_value_info(name, element, weight.shape))
        with suppress(shape_inference.InferenceError, ValidationError):
            return shape_inference.infer_shapes(model, data_prop=True).graph
        return graph


def attribute(node: NodeProto, name: str, default: Any) -> Any:
    return next((helper.get_attribute_value(each) for each in node.attribute if each.name == name), default)


def _without_functions(model: ModelProto) -> ModelProto:
    if model.functions:
        with suppress(RuntimeError, ValidationError):
            return inliner.inline_local_functions(model)
    return model


def _known_shapes(graph: GraphProto) -> dict[str, Shape]:
    """A size that inference could not find counts as 1, which is inside any table."""
    types = {each.name: each.type.tensor_type for each in graph.value_info}
    return {name: tuple(max(dim.dim_value, 1) for dim in kind.shape.dim) for name, kind in types.items()}
