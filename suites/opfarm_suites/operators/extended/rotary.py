"""Rotary position embedding, on an input of [batch, heads, sequence, depth].

`cos` and `sin` are tables of [positions, pairs]. A pair is elements i and i + pairs, or with `interleaved`
elements 2i and 2i + 1. What lies beyond the pairs is passed on. `positions` is [batch, sequence], and
without it they count from 0.
"""

from itertools import product

import numpy as np

from opfarm_suites.errors import BadInput
from opfarm_suites.numerics.formulas import Floats, plain, side_by_side, stack
from opfarm_suites.operators import parameters
from opfarm_suites.operators.calls import Call, Named, Operand, call, reshape
from opfarm_suites.operators.definition import Budget, Example, Kind, Operator, per_type
from opfarm_suites.operators.samples import Data, Sampler, Samples, Variants, odd_terms, spell, uniform, whole
from opfarm_suites.operators.shapes import rank, require_rank, require_shape
from opfarm_suites.tensor import Array, DType, Shape, TensorType


def _rotated(
    x: Floats, cos: Floats, sin: Floats, interleaved: bool, positions: Array | None = None
) -> Floats:
    length, pairs = cos.shape
    rows = np.arange(x.shape[2]) if positions is None else plain(positions)[:, None].clip(0, length - 1)
    cos, sin, turned = cos[rows], sin[rows], x[..., : 2 * pairs]
    a, b = (
        (turned[..., ::2], turned[..., 1::2]) if interleaved else (turned[..., :pairs], turned[..., pairs:])
    )
    halves = stack([a * cos - b * sin, a * sin + b * cos], -1 if interleaved else -2)
    return side_by_side([halves.reshape(turned.shape), x[..., 2 * pairs :]])


def _outside_the_tables(x: Array, cos: Array, sin: Array, positions: Array | None = None) -> Array | bool:
    if positions is None:
        return False
    return np.broadcast_to(((positions < 0) | (positions >= len(cos)))[:, None, :, None], x.shape)


def _in_parts(x: Named, cos: Named, sin: Named, interleaved: bool, positions: Named | None = None) -> Call:
    (*outer, depth), pairs = x.shape, cos.shape[1]

    def rows_of(table: Named) -> Call:
        if positions:
            return reshape(call("gather", table, positions), outer[0], 1, outer[2], pairs)
        return call("slice", table, starts=(0, 0), sizes=(outer[2], pairs))

    def part(start: int, size: int, step: int = 1) -> Call:
        return call("slice", x, starts=(0, 0, 0, start), sizes=(*outer, size), strides=(1, 1, 1, step))

    a, b = (part(i, 2 * pairs - 1, 2) if interleaved else part(i * pairs, pairs) for i in (0, 1))
    c, s = rows_of(cos), rows_of(sin)
    halves = [
        call("sub", call("mul", a, c), call("mul", b, s)),
        call("add", call("mul", a, s), call("mul", b, c)),
    ]
    if interleaved:
        halves = [
            reshape(
                call("concat", *(reshape(h, *outer, pairs, 1) for h in halves), axis=4), *outer, 2 * pairs
            )
        ]
    rest = [part(2 * pairs, depth - 2 * pairs)] if depth > 2 * pairs else []
    return call("concat", *halves, *rest, axis=3)


def _shape(x: TensorType, cos: TensorType, sin: TensorType, positions: TensorType | None = None) -> Shape:
    require_rank("cos", cos, rank(2))
    require_shape(cos.shape, sin=sin)
    require_shape((x.shape[0], x.shape[2]), positions=positions)
    if 2 * cos.shape[1] > x.shape[3]:
        raise BadInput(f"cos is {cos}, but the input's depth of {x.shape[3]} holds fewer pairs")
    if positions is None and cos.shape[0] < x.shape[2]:
        raise BadInput(f"cos is {cos}, but needs a row for each of {x.shape[2]} positions")
    return x.shape


def rotary(data: Data, shape: Shape, table: Shape) -> Call:
    """Small sines keep ordinary results from cancelling."""
    sin = data.other(*table) if data.exact else Operand(table, uniform(0.05, 0.3))
    return call("rotaryEmbedding", data.x(*shape), data.other(*table), sin)


def _variants(s: Sampler) -> Variants:
    for interleaved, (pairs, dtype) in product(
        (False, True), ((6, DType.INT32), (4, DType.INT64), (4, None))
    ):
        result = rotary(s.data, (2, 3, 5, 12), (9, pairs))
        positions = dtype and Operand((2, 5), whole(0, 8), dtype)
        name = spell("interleaved" if interleaved else "halves", dtype or "counted", pairs=pairs)
        yield name, result.but(interleaved=interleaved, positions=positions)


_QUARTER_TURN = (np.array([[[[1, 2, 3, 4, 5]]]], "f"), np.zeros((1, 2), "f"), np.ones((1, 2), "f"))

FAMILY = (
    Operator(
        "rotaryEmbedding",
        _rotated,
        Kind.COMPOSITE,
        Budget(per_type(3, 3)),
        arguments=("input", "cos", "sin"),
        named=("positions",),
        parameters={"interleaved": parameters.flag(False)},
        other_dtypes={"positions": (DType.INT32, DType.INT64)},
        ranks=rank(4),
        shape=_shape,
        decomposition=_in_parts,
        unspecified=_outside_the_tables,
        examples=(
            Example(_QUARTER_TURN, np.array([[[[-3, -4, 1, 2, 5]]]], "f")),
            Example(_QUARTER_TURN, np.array([[[[-2, 1, -4, 3, 5]]]], "f"), {"interleaved": True}),
        ),
        samples=Samples(
            Data(uniform(1, 2), uniform(0.9, 1)),
            exact=lambda dtype, terms: odd_terms(dtype, 2),
            typical=lambda s: rotary(s.data, (1, 2, s.rows, 2 * s.columns), (s.rows, s.columns)),
            ordinary_shape=(32, 32),
            variants=_variants,
            twins={"interleaved": True},
        ),
        spellings=("rope",),
    ),
)
