"""What the parts of the native reference hand one another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from opfarm_suites.dtypes import Array, wide
from opfarm_suites.models.carrying import Value, each, holds_floats, parts_of

Element: TypeAlias = np.dtype[Any]
Ints: TypeAlias = Sequence[int]
Formula: TypeAlias = Callable[..., Value | tuple[Value, ...]]
"""It takes a node's operands by position, with floats in float64, and the node's attributes by name.

A node with an attribute that the formula does not name has no reference. One that names `call` gets a `Call`.
"""


class NoReference(Exception):
    """There is no independent answer for a node. The message is a whole sentence for the user."""


@dataclass(frozen=True)
class Typed:
    """A value whose floats may be held in float64, and the type that ONNX gives its elements."""

    value: Value
    element: Element | None
    """None where the value holds no tensor."""

    @classmethod
    def of(cls, value: Value) -> "Typed":
        return cls(value, type_of(value))

    @property
    def own(self) -> Value:
        return each(lambda part: np.asarray(part, self.element, "C"), self.value)

    @property
    def wide(self) -> Value:
        return each(lambda part: wide(part) if holds_floats(part) else part, self.value)

    @property
    def tensor(self) -> Array:
        if not isinstance(self.value, np.ndarray):
            raise TypeError("a sequence or an empty optional stands in the place of a tensor")
        return self.value

    def holding(self, value: Value) -> "Typed":
        return Typed(value, self.element)


ABSENT = Typed(None, None)


@dataclass(frozen=True)
class Call:
    """What a formula may need to know of its node, besides the operands and the attributes."""

    opset: int
    operands: Sequence[Element | None]
    """Their ONNX types."""
    outputs: Sequence[str]
    """Their names. One that is not wanted has an empty name."""
    defining: bool
    """Whether the node stands in the body by which ONNX defines another operator."""

    def wants(self, output: int) -> bool:
        return any(self.outputs[output : output + 1])


def type_of(value: Value) -> Element | None:
    return next((part.dtype for part in parts_of(value) if isinstance(part, np.ndarray)), None)


def along(values: Array, axis: int, rank: int) -> Array:
    """A scalar or a vector, shaped to broadcast along one axis of a tensor of this rank."""
    return values.reshape(()) if values.size == 1 else values.reshape(-1, *[1] * (rank - 1 - axis % rank))
