"""Simpler forms of a case, the simplest first: fewer axes, plainer values."""

from collections.abc import Iterator

import numpy as np

from opfarm_results.records.measurement import Element
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.recipes import Ramp, Recipe, Values
from opfarm_suites.errors import BadInput
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.evaluation import is_elementwise
from opfarm_suites.tensor import Array

_DIGITS = (1, 2, 3, 5)
_FEW = 16


def graphs(case: Case, witness: Element | None) -> Iterator[Case]:
    for candidate in (*_one_element(case, witness), *_flat(case)):
        try:
            resolve(candidate)
        except BadInput:
            continue
        yield candidate


def contiguous(case: Case) -> Iterator[Case]:
    """Yields the case without the layout of one input."""
    for name, tensor in case.inputs.items():
        if tensor.layout:
            yield case.but(inputs=case.inputs | {name: tensor.but(layout=None)})


def _holding(tensor: Tensor, array: Array) -> Tensor:
    return tensor.but(shape=array.shape, recipe=Values.of(array))


def _one_element(case: Case, witness: Element | None) -> Iterator[Case]:
    graph = resolve(case)
    if witness and case.size > 1 and len(case.outputs) == 1 and is_elementwise(graph):
        shape = graph.types[witness.output].shape
        picked = {
            name: _holding(tensor, np.broadcast_to(tensor.make(), shape)[witness.index].reshape(1))
            for name, tensor in case.inputs.items()
        }
        yield case.but(inputs=picked)


def _flat(case: Case) -> Iterator[Case]:
    if any(len(tensor.shape) > 1 for tensor in case.inputs.values()):
        inputs = {name: x.but(shape=(x.size,)) for name, x in case.inputs.items()}
        yield case.but(inputs=inputs)


def values(case: Case, name: str, *, thorough: bool) -> Iterator[Case]:
    """Yields the case with plainer values in one input, and only a few where tries are dear."""
    tensor = case.inputs[name]
    for recipe in recipes(tensor, thorough):
        yield case.but(inputs=case.inputs | {name: tensor.but(recipe=recipe)})


def recipes(tensor: Tensor, thorough: bool) -> Iterator[Recipe]:
    array, dtype = tensor.make().ravel(), tensor.dtype
    bits = array.view(dtype.bits)
    uniform = bool((bits == bits[0]).all())
    fills = [1, 0] if thorough else [1]
    if thorough and not uniform:
        fills += [array.max(), array.min(), array[0]]
    plain: list[Recipe] = [Values.of(np.array(value, dtype.numpy)) for value in fills]
    for recipe in plain if uniform else (*plain, Ramp(start=1)):
        if recipe.make(dtype, array.size).tobytes() == array.tobytes():
            return
        yield recipe
    if not thorough:
        return
    array = array[:1] if uniform else array
    for digits in _DIGITS if dtype.is_float and array.size <= _FEW**2 else ():
        with np.errstate(over="ignore"):
            rounded = np.array([float(f"{value:.{digits}g}") for value in array.tolist()], dtype.numpy)
        if rounded.tobytes() == array.tobytes():
            break
        yield Values.of(rounded)
    if not dtype.is_float and tensor.size <= _FEW:
        # Of each integer only the highest bit is left. A long sum of smaller terms would have to stay longer.
        powers = [(1 << abs(value).bit_length() >> 1) * (-1 if value < 0 else 1) for value in array.tolist()]
        if powers != array.tolist():
            yield Values.of(np.array(powers, dtype.numpy))
    for place in np.flatnonzero(array) if 1 < array.size <= _FEW else ():
        zeroed = array.copy()
        zeroed[place] = 0
        yield Values.of(zeroed)
