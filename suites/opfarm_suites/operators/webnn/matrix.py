"""Matrix products. That of two float8 matrices is summed in float32 and stays in it, as in real kernels."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from opfarm_suites.dtypes import FLOATS_8
from opfarm_suites.errors import BadInput
from opfarm_suites.numerics.approx import Approx
from opfarm_suites.numerics.formulas import Value, side_by_side, summed
from opfarm_suites.operators.calls import Call
from opfarm_suites.operators.definition import FLOATS, Budget, Kind, Operator
from opfarm_suites.operators.parameters import double, flag
from opfarm_suites.operators.samples import (
    POSITIVE_TERMS,
    Group,
    Sampler,
    Samples,
    Variants,
    odd_terms,
    spell,
)
from opfarm_suites.operators.shapes import HAS_TWO_AXES, broadcast, rank, require_broadcast, require_rank
from opfarm_suites.tensor import Array, DType, Shape, TensorType

_MOST_AT_ONCE = 2**22
"""A sum makes several copies of its factors, so a larger weight is taken some columns at a time."""


def matmul(a: Value, b: Value, plus: Value | None = None) -> Value:
    width = max(1, _MOST_AT_ONCE * b.shape[-1] // math.prod(b.shape))
    if plus is None and width < b.shape[-1]:
        return side_by_side([matmul(a, b[..., i : i + width]) for i in range(0, b.shape[-1], width)])
    return summed(np.matmul, a, b, terms=a.shape[-1], plus=plus)


@dataclass(frozen=True)
class _Gemm:
    alpha: float
    beta: float
    a_transpose: bool
    b_transpose: bool

    def product(self, a: Value, b: Value, plus: Value | None = None) -> Value:
        a, b = a.transpose() if self.a_transpose else a, b.transpose() if self.b_transpose else b
        scaled: Value = self.alpha * matmul(a, b, plus)
        return scaled


def _gemm(a: Value, b: Value, options: _Gemm, c: Value | None = None) -> Value:
    return options.product(a, b) if c is None else options.product(a, b) + options.beta * c


def _gemm_formula(a: Approx, b: Approx, options: _Gemm, c: Approx | None = None) -> Approx:
    """The accumulator may start from C, and every term is then rounded at C's size."""
    if c is None or options.alpha == 0:
        return _gemm(a, b, options, c)
    return options.product(a, b, plus=options.beta / options.alpha * c)


def _gemm_unspecified(
    a: Array, b: Array, options: _Gemm, output: TensorType, c: Array | None = None
) -> Array:
    """BLAS does not read what it would multiply by zero, where the formula would make a NaN of it."""
    product = options.alpha == 0 and not (np.isfinite(a).all() and np.isfinite(b).all())
    addend = options.beta == 0 and c is not None and ~np.isfinite(c)
    return np.broadcast_to(product | addend, output.shape)


def product_shape(a: Shape, b: Shape) -> Shape:
    if a[-1] != b[-2]:
        raise BadInput(f"a has {a[-1]} columns, but b has {b[-2]} rows")
    return (*broadcast(a[:-2], b[:-2]), a[-2], b[-1])


def _matmul_shape(a: TensorType, b: TensorType) -> Shape:
    require_rank("b", b, HAS_TWO_AXES)
    return product_shape(a.shape, b.shape)


def _gemm_shape(a: TensorType, b: TensorType, options: _Gemm, c: TensorType | None = None) -> Shape:
    require_rank("b", b, rank(2))
    shape = product_shape(
        a.shape[::-1] if options.a_transpose else a.shape, b.shape[::-1] if options.b_transpose else b.shape
    )
    if c is not None:
        require_broadcast("c", c, shape)
    return shape


def _gemm_budget(a: TensorType, b: TensorType, options: _Gemm, c: TensorType | None = None) -> int:
    adds = c is not None and options.beta != 0
    scalings = (options.alpha != 1) + (adds and options.beta != 1)
    return 2 * a.shape[0 if options.a_transpose else 1] + adds + scalings


def _typical(s: Sampler) -> Call:
    return s.call(s.x, s.data.other(s.columns, min(s.columns, 5)))


def _gemm_variants(s: Sampler) -> Variants:
    for flip_a, flip_b, scaled, has_c in product((False, True), repeat=4):
        a, b = s.data.x(*((4, 3) if flip_a else (3, 4))), s.data.other(*((5, 4) if flip_b else (4, 5)))
        chosen = {"aTranspose": flip_a, "bTranspose": flip_b, "scaled": scaled, "c": has_c}
        result = s.call(a, b, c=s.data.other(3, 5) if has_c else None, aTranspose=flip_a, bTranspose=flip_b)
        name = spell(*(word for word, is_on in chosen.items() if is_on))
        yield name, result.but(alpha=-2.0, beta=3.0) if scaled else result


_samples = partial(Samples, POSITIVE_TERMS, Group.PRODUCT, exact=odd_terms, ordinary_shape=(1024, 24))

FAMILY = (
    Operator(
        "matmul",
        matmul,
        Kind.COMPOSITE,
        Budget(lambda a, b: 2 * a.shape[-1]),
        (*FLOATS, *FLOATS_8),
        arguments=("a", "b"),
        ranks=HAS_TWO_AXES,
        shape=_matmul_shape,
        result=lambda a, b: DType.FLOAT32 if a.dtype in FLOATS_8 else a.dtype,
        one_sum=True,
        samples=_samples(typical=_typical),
        spellings=("torch.mm", "torch.bmm"),
    ),
    Operator(
        "gemm",
        _gemm,
        Kind.COMPOSITE,
        Budget(_gemm_budget),
        arguments=("a", "b"),
        named=("c",),
        parameters={
            "alpha": double(1),
            "beta": double(1),
            "aTranspose": flag(False),
            "bTranspose": flag(False),
        },
        ranks=rank(2),
        shape=_gemm_shape,
        formula=_gemm_formula,
        unspecified=_gemm_unspecified,
        samples=_samples(
            typical=lambda s: _typical(s).but(c=s.data.other(min(s.columns, 5))),
            variants=_gemm_variants,
            twins={"aTranspose": True, "bTranspose": True, "alpha": 2.0, "beta": 2.0},
        ),
        spellings=("torch.addmm", "torch.linear"),
    ),
)
