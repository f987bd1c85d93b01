"""Matrix products."""

import math

from opfarm_worker.translation.tfjs.layout import expanded
from opfarm_worker.translation.tfjs.recorder import Operand, Tensor, TfjsCall, Translation


def _matmul(call: TfjsCall, a: Operand, b: Operand) -> Tensor:
    batch = call.shape[:-2]
    if a.shape[:-2] == b.shape[:-2]:
        return call.tf.matMul(a, b)
    # tf.matMul repeats a single matrix, and promises no other broadcasting.
    operands = (x if math.prod(x.shape[:-2]) == 1 else expanded(x, batch + x.shape[-2:]) for x in (a, b))
    return call.tf.reshape(call.tf.matMul(*operands), call.shape)


def _gemm(call: TfjsCall, a: Operand, b: Operand) -> Tensor:
    product = call.tf.matMul(a, b, call.step.flag("aTranspose"), call.step.flag("bTranspose"))
    product = _times(product, call.real("alpha"))
    return product + _times(call.named["c"], call.real("beta")) if "c" in call.named else product


def _times(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else x * factor


RULES: dict[str, Translation] = {"gemm": _gemm, "matmul": _matmul}
