"""The product of two matrices of bytes, less their zero points, in int32.

A zero point is a scalar, or a vector with one value for each row of `a` or each column of `b`.
"""

from itertools import product

import numpy as np

from opfarm_suites.dtypes import wide
from opfarm_suites.errors import BadInput
from opfarm_suites.operators.calls import Call, Named, Operand, call, reshape, widened
from opfarm_suites.operators.definition import Example, Kind, Operator
from opfarm_suites.operators.samples import Sampler, Samples, Variants, spell, up_to
from opfarm_suites.operators.shapes import require_rank, require_shape
from opfarm_suites.operators.webnn.matrix import product_shape
from opfarm_suites.tensor import MAX_RANK, Array, DType, Shape, TensorType

BYTES = (DType.UINT8, DType.INT8)
_RANKS = range(2, MAX_RANK)
"""The decomposition needs one more axis."""
_EXACT_TERMS = 256
"""float32 holds every sum of so many products of two differences between bytes."""


def _product(
    a: Array, b: Array, a_zero_point: Array | None = None, b_zero_point: Array | None = None
) -> Array:
    """In float64 these sums are exact, and far quicker than in numpy's integers."""
    left = wide(a) - (0 if a_zero_point is None else a_zero_point.reshape(-1, 1))
    right = wide(b) - (0 if b_zero_point is None else b_zero_point)
    return np.asarray(left @ right, np.int64)


def _in_parts(
    a: Named,
    b: Named,
    output: TensorType,
    a_zero_point: Named | None = None,
    b_zero_point: Named | None = None,
) -> Call:
    """WebNN multiplies only floats. So runs of terms are summed in float32, and their sums in int32."""
    depth = a.shape[-1]
    run = min(depth, _EXACT_TERMS)

    def in_runs(x: Named, zero_point: Named | None, axis: int) -> Call:
        centered, rank = widened(x), len(x.shape)
        if zero_point:
            zeros = widened(zero_point)
            by_row = axis == rank - 1 and zero_point.shape
            centered = call("sub", centered, reshape(zeros, *zero_point.shape, 1) if by_row else zeros)
        ending = tuple(-depth % run if each == axis else 0 for each in range(rank))
        padded = call("pad", centered, beginningPadding=(0,) * rank, endingPadding=ending)
        return reshape(padded, *x.shape[:axis], -(-depth // run), run, *x.shape[axis + 1 :])

    last = len(a.shape) - 1
    order = (*range(last - 1), last, last - 1, last + 1)
    left = call("transpose", in_runs(a, a_zero_point, last), permutation=order)
    sums = call("matmul", left, in_runs(b, b_zero_point, len(b.shape) - 2))
    return call("reduceSum", call("cast", sums, dataType="int32"), axes=(len(output.shape) - 2,))


def _shape(
    a: TensorType,
    b: TensorType,
    a_zero_point: TensorType | None = None,
    b_zero_point: TensorType | None = None,
) -> Shape:
    require_rank("b", b, _RANKS)
    if a_zero_point and a_zero_point.shape:
        require_shape((a.shape[-2],), aZeroPoint=a_zero_point)
    if b_zero_point and b_zero_point.shape:
        require_shape((b.shape[-1],), bZeroPoint=b_zero_point)
    if b_zero_point and b_zero_point.dtype != b.dtype:
        raise BadInput(f"bZeroPoint is {b_zero_point.dtype}, but must be {b.dtype} as b is")
    return product_shape(a.shape, b.shape)


def any_bytes(dtype: DType, *shape: int, constant: bool = False) -> Operand:
    return Operand(shape, up_to(255, dtype).first, dtype, constant)


def _variants(s: Sampler) -> Variants:
    zero_points: dict[str, tuple[Shape | None, Shape | None]] = {
        "plain": (None, None),
        "scalars": ((), ()),
        "by-column": ((), (5,)),
        "by-row": ((3,), None),
    }
    for dtype, (name, (of_a, of_b)) in product(BYTES, zero_points.items()):
        result = s.call(s.data.x(2, 3, 19), any_bytes(dtype, 19, 5)).but(
            aZeroPoint=None if of_a is None else s.data.other(*of_a),
            bZeroPoint=None if of_b is None else any_bytes(dtype, *of_b),
        )
        yield spell(dtype, name), result
    yield "batches", s.call(s.data.x(2, 1, 3, 7), s.data.other(3, 7, 5))


FAMILY = (
    Operator(
        "matmulInteger",
        _product,
        Kind.EXACT,
        dtypes=BYTES,
        arguments=("a", "b"),
        named=("aZeroPoint", "bZeroPoint"),
        other_dtypes={"b": BYTES, "bZeroPoint": BYTES},
        ranks=_RANKS,
        shape=_shape,
        result=lambda a, b: DType.INT32,
        decomposition=_in_parts,
        examples=(
            Example((np.array([[255, 2]], "B"), np.array([[-128], [3]], "b")), np.array([[-32634]], "i")),
        ),
        samples=Samples(
            typical=lambda s: s.call(
                s.x, s.data.other(s.columns, min(s.columns, 5)), aZeroPoint=s.data.other()
            ),
            ordinary_shape=(256, 24),
            variants=_variants,
        ),
    ),
)
