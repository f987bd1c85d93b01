"""Turns nested operator calls into a case."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.recipes import Bits, Integers, LogUniform, Planted, Recipe, Scaled, Uniform, Values
from opfarm_suites.dtypes import float_format
from opfarm_suites.graph import Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.calls import Call, Operand, Source
from opfarm_suites.operators.resolve import with_every_output
from opfarm_suites.tensor import DType


def literal(dtype: DType, values: ArrayLike) -> Operand:
    array = np.array(values, dtype.numpy)
    return Operand(array.shape, Values.of(array), dtype)


def filled(dtype: DType, value: float) -> Values:
    return Values.of(np.array(value, dtype.numpy))


def crossed(dtype: DType, left: Sequence[float], right: Sequence[float]) -> tuple[Operand, Operand]:
    """Two operands of one shape that pair each left value with each right one."""
    rows, columns = np.meshgrid(np.array(left, dtype.numpy), np.array(right, dtype.numpy), indexing="ij")
    return literal(dtype, rows), literal(dtype, columns)


def every_value(dtype: DType) -> dict[str, Operand]:
    """All bit patterns of a small float type, in four runs."""
    layout = float_format(dtype.numpy)
    finite, minus = layout.highest_bits + 1, layout.sign_bit
    runs = {
        "positive": (0, finite),
        "negative": (minus, finite),
        "positive-non-finite": (finite, minus - finite),
        "negative-non-finite": (minus + finite, minus - finite),
    }
    return {name: Operand((count,), Bits(start=start)) for name, (start, count) in runs.items()}


def with_neighbours(dtype: DType, values: ArrayLike) -> Operand:
    """A row for each value, which stands between the two nearest others."""
    bits = np.array(values, dtype.numpy).view(dtype.bits)
    return literal(dtype, np.stack([bits - 1, bits, bits + 1], axis=1).view(dtype.numpy))


def both_signs(values: Iterable[float]) -> list[float]:
    return [signed for value in values for signed in (value, -value)]


def case(
    variant: str,
    dtype: DType,
    result: Call,
    *,
    operator: str | None = None,
    row: str | None = None,
    ordinary: bool = False,
    exact: bool = False,
    sweep: str | None = None,
    same_inputs: str | None = None,
    also: Sequence[Call] = (),
) -> Case:
    """The case that computes `result`. The tested operator is the outermost one unless it is named.

    Seeds come from the id, so that adding a case changes no other. The cases of a `sweep` take theirs
    from its name, and so do cases that share `same_inputs`. The calls in `also` give further outputs.
    """
    operator = operator or result.operator
    prefix = f"{operator}/{dtype}/"
    graph = _Graph(dtype, seed_name=prefix + (sweep or same_inputs or variant))
    outputs = (*graph.add_step(result, "y"), *map(graph.name, also))
    return Case(
        id=prefix + variant,
        operator=operator,
        row=row or operator,
        dtype=dtype,
        ordinary=ordinary,
        sweep=sweep and prefix + sweep,
        inputs=graph.inputs,
        steps=tuple(graph.steps),
        outputs=outputs,
        exact=exact,
    )


def in_sequence(*cases: Case) -> list[Case]:
    """These cases as one sequence, which is named after the first."""
    return [member.but(sequence=cases[0].id) for member in cases]


class _Graph:
    """Flattens nested calls into named inputs and steps."""

    def __init__(self, dtype: DType, seed_name: str) -> None:
        self.inputs: dict[str, Tensor] = {}
        self.steps: list[Step] = []
        self._dtype = dtype
        self._seed_name = seed_name
        self._names: dict[Source, str] = {}

    def add_step(self, source: Call, output: str) -> tuple[str, ...]:
        step = with_every_output(source.as_step(output, self.name))
        self.steps.append(step)
        return step.outputs

    def name(self, source: Source, role: str | None = None) -> str:
        if source not in self._names:
            if isinstance(source, Call):
                self._names[source] = f"t{len(self._names)}"
                if OPERATORS[source.operator].count:
                    self._names[source] += "_"  # Its results are numbered, and t1 must not give t10.
                self._names[source] = self.add_step(source, self._names[source])[0]
            else:
                assert isinstance(source, Operand)
                self._names[source] = self._add_input(source, role)
        return self._names[source]

    def _add_input(self, operand: Operand, role: str | None) -> str:
        name = role if role and role not in self.inputs else f"x{len(self.inputs) or ''}"
        seed = int.from_bytes(hashlib.sha256(f"{self._seed_name}/{name}".encode()).digest()[:4], "little")
        self.inputs[name] = Tensor(
            dtype=operand.dtype or self._dtype,
            shape=operand.shape,
            recipe=_seeded(operand.recipe, seed),
            constant=operand.constant,
        )
        return name


def _seeded(recipe: Recipe, seed: int) -> Recipe:
    if type(recipe) in (Uniform, LogUniform, Integers):
        return recipe.model_copy(update={"seed": seed})
    if isinstance(recipe, Planted | Scaled):
        return recipe.model_copy(update={"base": _seeded(recipe.base, seed)})
    return recipe
