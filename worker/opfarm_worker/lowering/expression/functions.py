"""The scalar functions that formulas call by name."""

from functools import partial

from opfarm_worker.lowering.expression.tensor import Operand, Tensor, apply
from opfarm_worker.lowering.primitives import Function

maximum = partial(apply, Function.MAX)
minimum = partial(apply, Function.MIN)
is_infinite = partial(apply, Function.IS_INFINITE)
is_nan = partial(apply, Function.IS_NAN)
round_even = partial(apply, Function.ROUND_EVEN)
sqrt = partial(apply, Function.SQRT)
exp = partial(apply, Function.EXP)
expm1 = partial(apply, Function.EXPM1)
log = partial(apply, Function.LOG)
log1p = partial(apply, Function.LOG1P)
tanh = partial(apply, Function.TANH)
erfc = partial(apply, Function.ERFC)


def clip(x: Tensor, low: Operand, high: Operand) -> Tensor:
    return minimum(maximum(x, low), high)
