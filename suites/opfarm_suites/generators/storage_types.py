"""The kinds of fault in float8 and 4-bit values, which are only converted, quantised and multiplied."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Bits, Planted, Ramp, Recipe
from opfarm_suites.dtypes import FLOATS_8, FLOATS_16, INTEGERS_4, Array, float_format, format_of, wide
from opfarm_suites.generators.notation.draft import (
    both_signs,
    case,
    every_value,
    filled,
    literal,
    with_neighbours,
)
from opfarm_suites.operators.calls import Call, Operand, Source, call
from opfarm_suites.operators.definition import ANY, FLOATS
from opfarm_suites.operators.samples import F32, I32, Data, largest, magnitudes, spell, uniform, whole
from opfarm_suites.tensor import DType, Shape

_STORED = (*FLOATS_8, *INTEGERS_4)
_BLOCKS = ((1, 1), (4, 1), (2, 3), (4, 6))
_ODD_SHAPES = ((1, 1), (1, 7), (3, 5), (3, 67), (2, 1025))
"""Two 4-bit values share a byte, so an odd row starts or ends inside one."""
_SMALL_TERMS = Data.all(whole(-7, 7, 2))
"""Both float8 types hold these, and float32 holds every sum of their products here."""


def _magnitudes(dtype: DType) -> Array:
    """Every finite value of a float8 type, from zero up."""
    return wide(Bits().make(dtype, float_format(dtype.numpy).highest_bits + 1))


def _ties(dtype: DType) -> list[float]:
    values = _magnitudes(dtype)
    return both_signs((values[:-1] + values[1:]) / 2)


def _values(dtype: DType) -> Recipe:
    """Ordinary values of a stored type."""
    limits = format_of(dtype.numpy)
    return magnitudes(0.1, 100) if dtype.is_float else whole(int(limits.lowest), int(limits.highest))


def _zero_points(dtype: DType, blocks: Shape) -> Operand:
    """Runtimes take no zero point but 0 in float8."""
    recipe = filled(dtype, 0) if dtype.is_float else whole(1, 3)
    return Operand(blocks, recipe, dtype, constant=True)


def _quantized(target: DType, shape: Shape, blocks: Shape) -> Call:
    x = Operand(shape, magnitudes(0.05, 5) if target.is_float else uniform(-0.5, 0.7))
    return call("quantizeLinear", x, Operand(blocks, uniform(0.05, 0.1)), _zero_points(target, blocks))


def _dequantized(x: Source, source: DType, result: DType, blocks: Shape) -> Call:
    scale = Operand(blocks, uniform(0.05, 0.1), result, constant=True)
    return call("dequantizeLinear", x, scale, _zero_points(source, blocks))


def _in_quarters(dtype: DType, x: Operand, target: DType, zero: float = 0) -> Call:
    """Dividing by this scale rounds nothing."""
    return call("quantizeLinear", x, literal(dtype, [[0.25]]), literal(target, [[zero]]))


def headlines() -> Iterator[Case]:
    for dtype in _STORED:
        x = Operand((64, 64), _values(dtype))
        yield case("ordinary", dtype, _dequantized(x, dtype, F32, (64, 1)), ordinary=True)
    for dtype in FLOATS_8:
        x = Operand((64, 64), _values(dtype))
        yield case("ordinary", dtype, call("cast", x, dataType=str(F32)), ordinary=True)
        terms = Data.all(uniform(0.1, 1))
        yield case("ordinary", dtype, call("matmul", terms.x(64, 32), terms.other(32, 16)), ordinary=True)


def options() -> Iterator[Case]:
    for stored, dtype, blocks in product(_STORED, FLOATS, _BLOCKS):
        yield case(spell("options", stored, blocks=blocks), dtype, _quantized(stored, (4, 6), blocks))
        result = _dequantized(Operand((4, 6), _values(stored)), stored, dtype, blocks)
        yield case(spell("options", dtype, blocks=blocks), stored, result, ordinary=True)
    for dtype in FLOATS_8:
        for target in ANY:
            if not target.is_float:
                result = call("cast", Operand((40,), uniform(0, 100)), dataType=str(target))
                yield case(spell("options", dataType=target), dtype, result, ordinary=True)
        x = literal(dtype, [[-3, -0.5, 0, 1.5, 6, 24]])
        result = call("dequantizeLinear", x, literal(F32, [[0.25]]), literal(dtype, [[1.5]]))
        yield case("options-zero-point", dtype, result, ordinary=True)
        result = _in_quarters(F32, Operand((4, 6), uniform(1, 9)), dtype, zero=1.5)
        yield case(spell("options", dtype, "zero-point"), F32, result)


def every_input() -> Iterator[Case]:
    for source in FLOATS_8:
        x = Operand((1, 256), Bits())
        for target in (*FLOATS, *FLOATS_8):
            yield case(f"range-every-to-{target}", source, call("cast", x, dataType=str(target)))
            if target in FLOATS_8:
                result = call("cast", x, dataType=str(target), saturate=False)
                yield case(f"range-every-to-{target}-unsaturated", source, result)
            else:
                result = call("dequantizeLinear", x, literal(target, [[0.75]]), literal(source, [[0]]))
                yield case(f"range-every-to-{target}", source, result)
    for source, target in product(FLOATS_16, FLOATS_8):
        for name, x in every_value(source).items():
            yield case(f"range-to-{target}-{name}", source, call("cast", x, dataType=str(target)))
    for source, target in product(INTEGERS_4, FLOATS):
        # Each value meets each zero point, and their difference needs a fifth bit.
        counting = Ramp(start=int(format_of(source.numpy).lowest), period=16)
        x, zeros = Operand((16, 16), counting), Operand((16, 1), counting)
        result = call("dequantizeLinear", x, Operand((16, 1), filled(target, 0.5), target), zeros)
        yield case(f"range-every-to-{target}", source, result, exact=True)


def saturation() -> Iterator[Case]:
    """From the greatest value on, by way of the tie after it, to what only the source type holds."""
    for dtype, target, saturate in product(FLOATS, FLOATS_8, (True, False)):
        limits, ending = float_format(target.numpy), () if saturate else ("unsaturated",)
        edges = both_signs([limits.highest, (limits.highest + limits.beyond) / 2, 0.9 * largest(dtype)])
        result = call("cast", with_neighbours(dtype, edges), dataType=str(target), saturate=saturate)
        yield case(spell("range-beyond", target, *ending), dtype, result)
        x = with_neighbours(dtype, [edge / 4 for edge in edges])
        result = _in_quarters(dtype, x, target).but(saturate=saturate)
        yield case(spell("range-beyond", target, *ending), dtype, result)

        x = literal(dtype, [[math.nan, *both_signs([math.inf, 1.5])]])
        variant = spell("special-to", target, *ending)
        yield case(variant, dtype, call("cast", x, dataType=str(target), saturate=saturate))
        yield case(variant, dtype, _in_quarters(dtype, x, target).but(saturate=saturate))
    for target in FLOATS_8:
        x = literal(I32, [0, *both_signs([17, 19, 464, 465, 61439, 61440, 2**31 - 1])])
        yield case(spell("range-beyond", target), I32, call("cast", x, dataType=str(target)))
    for dtype, target in product(FLOATS, INTEGERS_4):
        x = literal(dtype, [both_signs([1, 1.75, 2, 2.25, 3.75, 4, 4.25, 32, 64, 1000])])
        yield case(spell("range-beyond", target), dtype, _in_quarters(dtype, x, target, zero=1))


def ties() -> Iterator[Case]:
    """Rounding float32 by way of float16 lands on these from either side."""
    for target in FLOATS_8:
        x = with_neighbours(F32, _ties(target))
        yield case(f"ties-to-{target}", F32, call("cast", x, dataType=str(target)))
        x = with_neighbours(F32, [tie / 4 for tie in _ties(target)])
        yield case(f"ties-to-{target}", F32, _in_quarters(F32, x, target))
    for dtype, target, zero in product(FLOATS, INTEGERS_4, (2, 3)):
        x = with_neighbours(dtype, both_signs([(number + 0.5) / 4 for number in range(13)]))
        yield case(
            spell("ties-to", target, zero=zero), dtype, _in_quarters(dtype, x, target, zero), exact=True
        )


def tails() -> Iterator[Case]:
    for stored, shape in product(_STORED, _ODD_SHAPES):
        blocks = (shape[0], 1)
        yield case(spell("tails", stored, shape), F32, _quantized(stored, shape, blocks))
        x = Operand(shape, Planted(base=_values(stored), at=(math.prod(shape) - 1,), values=(7,)))
        yield case(spell("tails", shape), stored, _dequantized(x, stored, F32, blocks), ordinary=True)
        if stored.is_float:
            yield case(spell("tails", shape), stored, call("cast", x, dataType=str(F32)), ordinary=True)
            result = call("cast", Operand(shape, _values(stored)), dataType=str(stored))
            yield case(spell("tails", stored, shape), F32, result)


def products() -> Iterator[Case]:
    """Kernels for float8 often take only multiples of 16, so most sizes here are such."""
    shapes: dict[str, tuple[Shape, Shape]] = {
        **{spell("tails-depth", k): ((3, k), (k, 5)) for k in (1, 7, 33, 130)},
        **{spell("variants", (m, k, n)): ((m, k), (k, n)) for m, k, n in ((1, 64, 16), (67, 48, 80))},
        "variants-bert-projection": ((16, 768), (768, 768)),
        "broadcast-batches": ((2, 1, 16, 32), (3, 32, 16)),
    }
    for dtype in FLOATS_8:
        for name, (left, right) in shapes.items():
            result = call("matmul", _SMALL_TERMS.x(*left), _SMALL_TERMS.other(*right))
            yield case(name, dtype, result, ordinary=True, exact=True)
        terms = Data.all(uniform(0.25, 0.75))
        yield case("narrow-terms-4096", dtype, call("matmul", terms.x(16, 4096), terms.other(4096, 16)))
        terms = Data.all(uniform(largest(dtype) / 2, largest(dtype)))
        yield case("range-near-max", dtype, call("matmul", terms.x(16, 32), terms.other(32, 16)))
        every = literal(dtype, np.resize(both_signs(_magnitudes(dtype)[1:]), (16, 16)))
        identity = Operand((16, 16), Planted(base=filled(dtype, 0), at=(0,), values=(1,), every=17))
        yield case("narrow-identity-16", dtype, call("matmul", every, identity), exact=True)
        x = Operand((16, 16), Planted(base=_SMALL_TERMS.first, at=(0,), values=(math.nan,), every=49))
        yield case("special-lanes-nan", dtype, call("matmul", x, _SMALL_TERMS.other(16, 16)))


def fusions() -> Iterator[Case]:
    """An optimiser may drop a conversion that is undone at once, or fold one into a product."""
    for stored in _STORED:
        there = _quantized(stored, (16, 24), (1, 1))
        back = call("dequantizeLinear", there, *there.inputs[1:])
        yield case(f"fusion-and-back-{stored}", F32, back, operator="quantizeLinear")
        weights = Operand((64, 16), _values(stored), constant=True)
        result = call(
            "matmul", Operand((3, 64), uniform(0.1, 1), F32), _dequantized(weights, stored, F32, (2, 16))
        )
        yield case("fusion-then-matmul", stored, result, operator="dequantizeLinear")
    for stored in FLOATS_8:
        there = call("cast", Operand((16, 24), _values(stored)), dataType=str(stored))
        yield case(f"fusion-and-back-{stored}", F32, call("cast", there, dataType=str(F32)))
