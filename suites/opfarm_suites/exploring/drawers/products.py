"""Matrix products, of floats, of bytes and with packed weights."""

import math

from opfarm_suites.exploring.draw import ROOM, Draw
from opfarm_suites.exploring.sizes import Scale, broadcast_from
from opfarm_suites.operators.calls import Call, Operand
from opfarm_suites.operators.samples import up_to, whole
from opfarm_suites.tensor import DType, Shape

_WORK = 32 * ROOM
"""The multiplications that a product has room for, which hold tiles of 65 on all three sides."""


def _factors(draw: Draw) -> tuple[Shape, Shape]:
    """The shapes of two stacks of matrices, whose leading axes broadcast."""
    dice = draw.dice
    if draw.on is not None:
        *batches, _, depth = draw.on
        return draw.on, (*broadcast_from(dice, tuple(batches)), depth, *draw.sizes(1))
    leading = dice.weighted({0: 35, 1: 32, 2: 25, 3: 8})
    rows, depth, columns, *batches = draw.sizes(3 + (leading > 0 and draw.scale is Scale.LIMIT), _WORK)
    room = 2 if rows * depth * columns > _WORK // 8 else dice.pick((3, 3, 5))
    batches += [dice.between(1, room) for _ in range(leading - len(batches))]
    left, right = tuple(batches), dice.pick(((), *(broadcast_from(dice, tuple(batches)) for _ in range(3))))
    if dice.chance(0.35):
        left, right = right, dice.pick((left, broadcast_from(dice, left)))
    return (*left, rows, depth), (*right, depth, columns)


def _matmul(draw: Draw) -> Call:
    left, right = _factors(draw)
    a = draw.x(left)
    return draw.call(a, a if left == right and draw.dice.chance(0.3) else draw.other(*right))


def _gemm(draw: Draw) -> Call:
    a_way, b_way = (-1 if draw.option(name) else 1 for name in ("aTranspose", "bTranspose"))
    rows, depth, columns = draw.sizes(3, _WORK // 4 if draw.tame else _WORK)
    if draw.on is not None:
        rows, depth = draw.on[::a_way]
    c = draw.other(*broadcast_from(draw.dice, (rows, columns))) if draw.dice.chance(0.65) else None
    return draw.call(draw.x((rows, depth)[::a_way]), draw.other(*(depth, columns)[::b_way]), c=c)


def _integer_product(draw: Draw) -> Call:
    dice, (left, right) = draw.dice, _factors(draw)
    dtype = dice.pick((DType.UINT8, DType.INT8))
    of_a, of_b = (dice.pick((None, (), (size,))) for size in (left[-2], right[-1]))
    any_byte = up_to(255, dtype).first
    return draw.call(
        draw.x(left),
        draw.typed(right, dtype, any_byte),
        aZeroPoint=None if of_a is None else draw.other(*of_a),
        bZeroPoint=None if of_b is None else draw.typed(of_b, dtype, any_byte),
    )


def _packed_product(draw: Draw) -> Call:
    dice = draw.dice
    bits, block = dice.pick((4, 4, 8, 2)), dice.pick((16, 32, 32, 64, 128, 256))
    rows, depth, columns = draw.sizes(3, 2 * ROOM, limit=4096)
    if dice.chance(0.5) and draw.scale is not Scale.LIMIT:
        depth = block * dice.between(1, 4) - dice.pick((0, 0, dice.below(block)))
        rows, columns = min(rows, 33), min(columns, 65)
    shape = draw.on or (*dice.pick(((), (rows,), (rows,), (1, rows), (2, rows))), depth)
    blocks = math.ceil(shape[-1] / block)
    zero_points = Operand((columns, math.ceil(blocks * bits / 8)), whole(0, 255), DType.UINT8)
    return draw.call(
        draw.x(shape),
        Operand((columns, blocks, block * bits // 8), whole(0, 255), DType.UINT8),
        draw.other(columns, blocks),
        zeroPoints=zero_points if dice.chance(0.5) else None,
        bias=draw.optional(columns),
        bits=bits,
        blockSize=block,
    )


DRAWERS = {
    "matmul": _matmul,
    "gemm": _gemm,
    "matmulInteger": _integer_product,
    "matmulNBits": _packed_product,
}
