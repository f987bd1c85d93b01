"""What a rule works with: one WebNN step, and the ONNX graph that is being built."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from opfarm_suites.graph import Step
from opfarm_suites.tensor import Array, Shape, TensorType

Attribute: TypeAlias = int | float | str | np.dtype[Any] | Sequence[int] | Sequence[str]
Operand: TypeAlias = int | str
"""The position of one of a step's operands, or the option that holds it."""

ABSENT = ""
"""ONNX's name for an optional input or output that is left out."""


@dataclass(slots=True)
class Node:
    operator: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    attributes: Mapping[str, Attribute]


@dataclass
class Draft:
    """An ONNX graph in the making. Its tensors are numbered, since a case's own names may be anything."""

    types: Mapping[str, TensorType]
    inputs: Mapping[str, Array]
    constants: frozenset[str]
    opset: int
    nodes: list[Node] = field(default_factory=list)
    feeds: dict[str, Array] = field(default_factory=dict)
    initializers: dict[str, Array] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    """The ONNX name of each WebNN tensor that has been used or computed so far."""
    held_as: dict[str, np.dtype[Any]] = field(default_factory=dict)
    """By ONNX name, the results whose type is not WebNN's: booleans, and positions in int64."""
    written_out: list[str] = field(default_factory=list)
    """The operators that were written in simpler nodes, since the opset lacks their own."""
    _numbers: "count[int]" = field(default_factory=count)

    def new_name(self) -> str:
        return f"t{next(self._numbers)}"

    def add(self, array: Array, *, constant: bool) -> str:
        name = self.new_name()
        (self.initializers if constant else self.feeds)[name] = np.asarray(array)
        return name

    def dtype(self, tensor: str) -> np.dtype[Any]:
        """The type in which ONNX holds a WebNN tensor."""
        return self.held_as.get(self.names.get(tensor, ABSENT), self.types[tensor].dtype.numpy)


@dataclass(slots=True)
class OnnxCall:
    step: Step
    draft: Draft

    @property
    def x(self) -> str:
        return self.operand(0)

    @property
    def shape(self) -> Shape:
        return self.type(0).shape

    @property
    def saturation(self) -> dict[str, bool]:
        """The attribute `saturate`, which a step has only if its result is float8."""
        return {"saturate": self.step.flag("saturate")} if "saturate" in self.step.options else {}

    @property
    def output(self) -> TensorType:
        return self.draft.types[self.step.outputs[0]]

    def type(self, operand: Operand) -> TensorType:
        return self.draft.types[self._tensor(operand)]

    def values(self, operand: Operand) -> Array | None:
        """None for the result of an earlier step."""
        return self.draft.inputs.get(self._tensor(operand))

    def operand(self, operand: Operand, dtype: DTypeLike | None = None) -> str:
        """Its ONNX name, or ABSENT. An input changes type before it is fed, as few providers cast all."""
        if isinstance(operand, str) and operand not in self.step.named:
            return ABSENT
        draft, tensor = self.draft, self._tensor(operand)
        wanted = draft.types[tensor].dtype.numpy if dtype is None else np.dtype(dtype)
        values = draft.inputs.get(tensor)
        if wanted != draft.dtype(tensor):
            if values is None:
                return self.node("Cast", draft.names[tensor], to=wanted)
            return self.instead(operand, values.astype(wanted))
        if values is not None and tensor not in draft.names:
            draft.names[tensor] = self.instead(operand, values)
        return draft.names[tensor]

    def operands(self, dtype: DTypeLike | None = None) -> list[str]:
        return [self.operand(position, dtype) for position in range(len(self.step.inputs))]

    def instead(self, operand: Operand, values: Array) -> str:
        """Other values for one of the graph's inputs: fed, or baked in, as that input is."""
        return self.draft.add(values, constant=self._tensor(operand) in self.draft.constants)

    def constant(self, value: ArrayLike) -> str:
        """In the type of the first operand."""
        with np.errstate(over="ignore"):
            return self.draft.add(np.array(value, self.type(0).dtype.numpy), constant=True)

    def integers(self, value: ArrayLike) -> str:
        return self.draft.add(np.array(value, np.int64), constant=True)

    def node(self, operator: str, *inputs: str, **attributes: Attribute) -> str:
        return self.node_with(1, operator, *inputs, **attributes)[0]

    def node_with(self, outputs: int, operator: str, *inputs: str, **attributes: Attribute) -> list[str]:
        names = [self.draft.new_name() for _ in range(outputs)]
        while inputs[-1] == ABSENT:
            inputs = inputs[:-1]
        self.draft.nodes.append(Node(operator, inputs, names, attributes))
        return names

    def held_as(self, dtype: DTypeLike, name: str) -> str:
        """Marks a result that ONNX gives in another type than WebNN does."""
        self.draft.held_as[name] = np.dtype(dtype)
        return name

    def reshaped(self, name: str, shape: Shape) -> str:
        return self.node("Reshape", name, self.integers(shape))

    def reduced(self, operator: str, name: str, axes: Sequence[int], *, keep: bool) -> str:
        """The axes became an input in opset 18, and those of ReduceSum in opset 13."""
        if self.draft.opset < 18 and operator != "ReduceSum":
            return self.node(operator, name, axes=axes, keepdims=keep)
        return self.node(operator, name, self.integers(axes), keepdims=keep)

    def arranged(self, name: str, source: Sequence[object], target: Sequence[object]) -> str:
        """From one order of axes to another, such as from nhwc to nchw."""
        order = [source.index(axis) for axis in target]
        return name if order == sorted(order) else self.node("Transpose", name, perm=order)

    def _tensor(self, operand: Operand) -> str:
        return self.step.inputs[operand] if isinstance(operand, int) else self.step.named[operand]


Rule: TypeAlias = Callable[[OnnxCall], str | list[str]]
"""Adds the nodes of one step and names its results, or raises Unsupported."""


def since(opset: int, rule: Rule, *, before: Rule) -> Rule:
    """For an operator that came with that opset. `before` is the pattern that exporters wrote until then."""

    def by_opset(call: OnnxCall) -> str | list[str]:
        if call.draft.opset >= opset:
            return rule(call)
        call.draft.written_out.append(call.step.operator)
        return before(call)

    return by_opset
