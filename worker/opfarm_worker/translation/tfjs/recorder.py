"""Stands in for the `tf` namespace, and writes down what is called."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from opfarm_suites.tensor import Array, DType, Shape
from opfarm_worker.walker import StepCall


@dataclass(slots=True)
class Tensor:
    """A value in the page. A Python number beside it becomes a scalar: int32 or float32, as it is typed."""

    tf: "Recorder"
    name: str
    part: int | str | None = None

    def pick(self, part: int | str) -> "Tensor":
        """One of the tensors, where the call returned a list or an object."""
        return replace(self, part=part)

    def __add__(self, other: "Tensor | float") -> "Tensor":
        return self.tf.add(self, self.tf.lift(other))

    def __sub__(self, other: "Tensor | float") -> "Tensor":
        return self.tf.sub(self, self.tf.lift(other))

    def __mul__(self, other: "Tensor | float") -> "Tensor":
        return self.tf.mul(self, self.tf.lift(other))

    def __truediv__(self, other: "Tensor | float") -> "Tensor":
        return self.tf.div(self, self.tf.lift(other))


@dataclass(slots=True, kw_only=True)
class Operand(Tensor):
    """A tensor of the graph, whose type is therefore known."""

    dtype: DType
    shape: Shape
    is_bool: bool = False


class RecordedCall(TypedDict):
    result: str
    function: str
    arguments: object


class Recorder:
    def __init__(self) -> None:
        self.calls: list[RecordedCall] = []
        self.arrays: dict[str, Array] = {}

    def __getattr__(self, function: str) -> Callable[..., Tensor]:
        return partial(self.call, function)

    def call(self, function: str, *arguments: object) -> Tensor:
        name = f"t{len(self.calls)}"
        self.calls.append({"result": name, "function": function, "arguments": written(arguments)})
        return Tensor(self, name)

    def upload(self, array: Array) -> Tensor:
        name = f"x{len(self.arrays)}"
        self.arrays[name] = array
        return Tensor(self, name)

    def table(self, integers: ArrayLike) -> Tensor:
        return self.upload(np.asarray(integers, np.int32))

    def lift(self, value: Tensor | float) -> Tensor:
        if isinstance(value, Tensor):
            return value
        return self.scalar(value, "int32" if isinstance(value, int) else "float32")


def written(value: object) -> object:
    match value:
        case Tensor():
            return {"tensor": value.name} | ({} if value.part is None else {"part": value.part})
        case list() | tuple():
            return [written(item) for item in value]
    return value


@dataclass(slots=True)
class TfjsCall(StepCall[Operand]):
    tf: Recorder

    def real(self, option: str) -> float:
        return float(self.step.number(option))


Translation: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]


def same_as(function: str) -> Translation:
    """For an operator that is one tfjs function of the same operands."""
    return lambda call, *operands: call.tf.call(function, *operands)
