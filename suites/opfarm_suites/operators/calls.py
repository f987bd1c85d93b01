"""Nested operator calls, in which decompositions and sample cases are written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from opfarm_suites.cases.recipes import Recipe
from opfarm_suites.graph import Option, Step
from opfarm_suites.tensor import DType, Shape


@dataclass(frozen=True, eq=False)
class Operand:
    """An input of a case. Passing one object twice passes one tensor twice."""

    shape: Shape
    recipe: Recipe
    dtype: DType | None = None
    """None stands for the tested type."""
    constant: bool = False


@dataclass(frozen=True)
class Named:
    """A tensor that a graph already has, as a decomposition gets its operands."""

    name: str
    dtype: DType
    shape: Shape


@dataclass(frozen=True, eq=False)
class Call:
    """As an operand of another call, it stands for its first output."""

    operator: str
    inputs: tuple["Source", ...]
    named: Mapping[str, "Source"]
    options: Mapping[str, Option]

    def but(self, /, **arguments: "Source | Option | None") -> "Call":
        """The same call with other options or named operands. None removes one."""
        return call(self.operator, *self.inputs, **{**self.named, **self.options, **arguments})

    def on(self, *inputs: "Source") -> "Call":
        """The same call with other leading inputs."""
        return replace(self, inputs=(*inputs, *self.inputs[len(inputs) :]))

    @property
    def given(self) -> list[Operand]:
        """The operands that are inputs of the case, positional ones first. One may stand twice."""
        return [x for x in (*self.inputs, *self.named.values()) if isinstance(x, Operand)]

    def changed(self, change: Callable[[Operand], "Source"]) -> "Call":
        """For a call whose operands are all `given`. A tensor that is passed twice stays one tensor."""
        new: dict[Source, Source] = {x: change(x) for x in dict.fromkeys(self.given)}
        named = {role: new[x] for role, x in self.named.items()}
        return replace(self, inputs=tuple(new[x] for x in self.inputs), named=named)

    def as_step(self, output: str, name_of: Callable[["Source", str | None], str]) -> Step:
        """`name_of` gets each operand, with its role if it is a named one, and gives its tensor's name."""
        return Step(
            operator=self.operator,
            inputs=tuple(name_of(operand, None) for operand in self.inputs),
            named={role: name_of(operand, role) for role, operand in self.named.items()},
            options=dict(self.options),
            outputs=(output,),
        )


Source: TypeAlias = Operand | Named | Call


def call(operator: str, /, *inputs: Source, **arguments: Source | Option | None) -> Call:
    named = {name: value for name, value in arguments.items() if isinstance(value, Source)}
    options = {n: v for n, v in arguments.items() if v is not None and not isinstance(v, Source)}
    return Call(operator, inputs, named, options)


def reshape(x: Source, *shape: int) -> Call:
    return call("reshape", x, newShape=shape)


def widened(x: Named) -> Source:
    """In float32, for a decomposition whose inner values would not fit the operand's own type."""
    return x if x.dtype is DType.FLOAT32 else call("cast", x, dataType="float32")
