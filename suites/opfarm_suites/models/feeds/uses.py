"""How a graph uses its inputs, which says more about their valid values than their types do."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from onnx import ModelProto, NodeProto, inliner
from onnx.checker import ValidationError

from opfarm_suites.models.feeds.statics import RETYPING, Statics, operand
from opfarm_suites.models.loading import Loaded
from opfarm_suites.models.protos import all_nodes
from opfarm_suites.tensor import Shape

_RESHAPING = {"Expand", "Flatten", "Pad", "Reshape", "Squeeze", "Tile", "Transpose", "Unsqueeze"}
_PICKING = {"Clip", "Gather", "GatherElements", "GatherND", "Slice", "Split"}
_MOVING = RETYPING | _RESHAPING | _PICKING
"""These hand on the elements of their first operand."""
_SCALING = {"Add", "Sub", "Mul", "Div"}

# The position of a convolution's weights among its operands.
_FILTERS = {"Conv": 1, "ConvInteger": 1, "FusedConv": 1, "QLinearConv": 3}
_WINDOWS = {*_FILTERS, "AveragePool", "LpPool", "MaxPool"}
_RESIZING = {"ConvTranspose", "DepthToSpace", "Gemm", "MatMul", "Resize", "Shape", "Upsample"}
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


@dataclass(frozen=True)
class Convolution:
    channels: int
    rank: int
    """That of its input: 3 for sound, and 4 for images."""
    moved: bool
    """Whether the model's input may have other axes."""


class Uses:
    def __init__(self, loaded: Loaded) -> None:
        model = _without_functions(loaded.model)
        self._nodes = list(all_nodes(model.graph.node))
        self._statics = Statics(model, self._nodes, loaded.weights)
        self._readers: dict[str, list[tuple[NodeProto, int]]] = defaultdict(list)
        for node in self._nodes:
            for position, name in enumerate(node.input):
                self._readers[name].append((node, position))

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
                    state = offset + added, moved or node.op_type not in RETYPING | _SCALING
                    outputs = node.output if node.op_type == "Split" else node.output[:1]
                    waiting += ((each, *state) for each in outputs if each not in seen)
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
                shape = self._statics.shape(operand(use.node, position), shapes) or (1,)
                rows = min(shape) if default is None else shape[_integer(use.node, key, default) % len(shape)]
                limits.append(max(1, rows - use.offset))
        return min(limits, default=None)

    def convolution(self, name: str) -> Convolution | None:
        """One that reads the input, perhaps after it has been normalised."""
        for use in self.of(name, scaled=True):
            if use.position == 0 and (shape := self._filter_shape(use.node)):
                return Convolution(shape[1] * max(1, _integer(use.node, "group", 1)), len(shape), use.moved)
        return None

    def features(self, name: str) -> int | None:
        """The length of the input's last axis, if a product with a weight fixes it."""
        for use in self.of(name, scaled=True):
            if use.operand in (("MatMul", 0), ("MatMulInteger", 0), ("Gemm", 0)) and not use.moved:
                shape = self._statics.weight_shape(operand(use.node, 1))
                if shape and len(shape) > 1:
                    return shape[-1 if _integer(use.node, "transB", 0) else -2]
        return None

    def least_extent(self, name: str) -> int:
        """A height, width or length that leaves two elements after all the windows that follow the input."""
        least: dict[str, int] = {}
        for node in reversed(self._nodes):
            if node.op_type in _RESIZING:
                continue
            size = max((least.get(each, 2) for each in node.output), default=2)
            if node.op_type in _WINDOWS:
                size = self._before_window(node, size)
            least |= {each: max(size, least.get(each, 1)) for each in node.input}
        return least.get(name, 1)

    def _before_window(self, node: NodeProto, size: int) -> int:
        """The least length that gives this one. The axis that shrinks most stands for all."""
        window = _integers(node, "kernel_shape") or self._filter_shape(node)[2:]
        span = (max(window, default=1) - 1) * max(_integers(node, "dilations"), default=1) + 1
        same = any(each.name == "auto_pad" and b"SAME" in each.s for each in node.attribute)
        padding = span - 1 if same else 2 * min(_integers(node, "pads"), default=0)
        return max(1, (size - 1) * max(_integers(node, "strides"), default=1) + span - padding)

    def _handed_on(self, node: NodeProto, position: int, scaled: bool) -> int | None:
        """What the node adds to this operand's elements, or None if its result does not hold them."""
        operator = node.op_type
        joins = operator == "Concat" or (operator == "Where" and position > 0)
        if joins or (operator in _MOVING and position == 0):
            return 0
        if (
            operator in _SCALING
            and (other := self._statics.constant(operand(node, 1 - position))) is not None
        ):
            if scaled:
                return 0
            if operator == "Add" and other.size and other.dtype in (np.int32, np.int64):
                return int(other.max())
        return None

    def _filter_shape(self, node: NodeProto) -> Shape:
        """It is empty for any node but a convolution with constant weights."""
        position = _FILTERS.get(node.op_type)
        shape = self._statics.weight_shape(operand(node, position)) if position else None
        return shape if shape and len(shape) > 2 else ()


def _integer(node: NodeProto, name: str, default: int) -> int:
    return next((each.i for each in node.attribute if each.name == name), default)


def _integers(node: NodeProto, name: str) -> tuple[int, ...]:
    return next((tuple(each.ints) for each in node.attribute if each.name == name), ())


def _without_functions(model: ModelProto) -> ModelProto:
    if model.functions:
        with suppress(RuntimeError, ValidationError):
            return inliner.inline_local_functions(model)
    return model
