"""Sequences of near-twins, which a cache of compiled kernels must tell apart."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from opfarm_suites.cases.case import Case
from opfarm_suites.errors import BadInput
from opfarm_suites.exploring.calls import Unfit, draw_call, results_of
from opfarm_suites.exploring.dice import Dice
from opfarm_suites.exploring.ids import Origin
from opfarm_suites.exploring.single import with_layouts
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.calls import Call, Operand, Source, call
from opfarm_suites.tensor import DType, Shape

_TRIES = 4
_FLOATS = (DType.FLOAT32, DType.FLOAT16, DType.BFLOAT16)
_WIDER = (DType.FLOAT32, DType.INT32, DType.INT64)
"""Like the operators that this module names, these two lists are part of the edition."""
_LONG = (2049, 4097, 16385, 32769)
"""Past these a tensor outgrows a texture, and a kernel is compiled for another layout."""
_MOST_ELEMENTS = 2**17

Change = Callable[[Dice, Call, DType], Call]


def sequence(origin: Origin) -> tuple[Case, ...]:
    """A call and its twins, in any order. Each member has inputs of its own, its constants too."""
    dice = origin.dice().sub("twins")
    first = draw_call(dice.sub("call"), origin.operator, origin.dtype, tame=True)
    if dice.chance(0.5):
        first = _with_constants(first, constant=True)
    calls = dice.shuffled([first, *(_twin(dice, first, origin.dtype) for _ in range(dice.pick((1, 1, 2))))])
    if dice.chance(0.25):
        calls.append(calls[0])  # A later twin may have overwritten what was cached for this one.
    members = (
        case(f"{origin.variant}-{number}", origin.dtype, each, operator=origin.operator)
        for number, each in enumerate(calls, 1)
    )
    return tuple(with_layouts(dice.sub(each.id), each).but(sequence=origin.id) for each in members)


def _twin(dice: Dice, first: Call, dtype: DType) -> Call:
    """Where no change suits the call, its twin differs only in its values."""
    for _ in range(_TRIES):
        with suppress(Unfit):
            return dice.weighted(_CHANGES)(dice.sub(dice.word()), first, dtype)
    return first


def _valid(changed: Call, dtype: DType) -> Call:
    try:
        results = results_of(changed, dtype)
    except BadInput:
        raise Unfit from None
    if max(result.size for result in results) > _MOST_ELEMENTS:
        raise Unfit
    return changed


def _tested(result: Call) -> Operand:
    record = OPERATORS[result.operator]
    position = next(n for n, role in enumerate(record.operands) if role not in record.other_dtypes)
    return result.given[position]


def _with_constants(result: Call, *, constant: bool) -> Call:
    tested = _tested(result)
    return result.changed(lambda x: x if x is tested else replace(x, constant=constant))


def with_another_option(dice: Dice, first: Call, dtype: DType) -> Call:
    """The call with one option as another draw has it. Its operands stay. Raises Unfit."""
    if not OPERATORS[first.operator].parameters:
        raise Unfit
    other = draw_call(dice.sub("other"), first.operator, dtype, on=_tested(first).shape, tame=True)
    for name in dice.shuffled(sorted({*first.options, *other.options})):
        if first.options.get(name) != other.options.get(name):
            with suppress(Unfit):
                return _valid(first.but(**{name: other.options.get(name)}), dtype)
    raise Unfit


def _without_an_operand(dice: Dice, first: Call, dtype: DType) -> Call:
    if not first.named:
        raise Unfit
    return _valid(first.but(**{dice.pick(sorted(first.named)): None}), dtype)


def _resized(first: Call, dtype: DType, sizes: Mapping[int, int]) -> Call:
    """Axes of one length are taken to belong together, and validation tells where they do not."""

    def resize(shape: Shape) -> Shape:
        resized = tuple(sizes.get(size, size) for size in shape)
        if math.prod(resized) > _MOST_ELEMENTS:
            raise Unfit
        return resized

    return _valid(first.changed(lambda x: replace(x, shape=resize(x.shape))), dtype)


def _longer(dice: Dice, first: Call, dtype: DType) -> Call:
    size = dice.pick(_tested(first).shape or (1,))
    longer = (
        dice.pick(_LONG) if dtype is DType.FLOAT32 and dice.chance(0.2) else size + dice.pick((1, 4, size))
    )
    return _resized(first, dtype, {size: longer})


def _swapped(dice: Dice, first: Call, dtype: DType) -> Call:
    """As many elements in another shape. Indices are left out of it, since they would no longer fit."""
    sizes = dice.shuffled(sorted(set(_tested(first).shape)))
    if len(sizes) < 2 or OPERATORS[first.operator].other_dtypes:
        raise Unfit
    return _resized(first, dtype, {sizes[0]: sizes[1], sizes[1]: sizes[0]})


def _in_another_type(dice: Dice, first: Call, dtype: DType) -> Call:
    """The operands are cast, since a sequence's id names one type."""
    other = dice.pick(_FLOATS if dtype.is_float else _WIDER)
    if other is dtype or dtype not in (*_FLOATS, *_WIDER) or other not in OPERATORS[first.operator].dtypes:
        raise Unfit

    def cast(x: Operand) -> Source:
        return call("cast", x, dataType=other.value) if x.dtype in (None, dtype) else x

    return _valid(first.changed(cast), dtype)


def _activated(dice: Dice, first: Call, dtype: DType) -> Call:
    """A runtime compiles the activation into the kernel before it."""
    if results_of(first, dtype)[0].dtype not in _FLOATS:
        raise Unfit
    return dice.pick(
        (call("leakyRelu", first, alpha=0.5), call("relu", first), call("clamp", first, maxValue=1))
    )


def _other_constants(dice: Dice, first: Call, dtype: DType) -> Call:
    """The same call again. Its constants have other values, or they have become inputs."""
    if len(first.given) < 2:
        raise Unfit
    return first if dice.chance(0.6) else _with_constants(first, constant=not first.given[-1].constant)


_CHANGES: Mapping[Change, int] = {
    with_another_option: 10,
    _longer: 4,
    _swapped: 2,
    _without_an_operand: 2,
    _in_another_type: 2,
    _activated: 2,
    _other_constants: 2,
}
