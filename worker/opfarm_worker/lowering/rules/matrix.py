"""Matrix products."""

from opfarm_worker.lowering.call import Lowering, LoweringCall
from opfarm_worker.lowering.expression.folds import dot
from opfarm_worker.lowering.expression.tensor import Tensor


def _gemm(call: LoweringCall, a: Tensor, b: Tensor) -> Tensor:
    product = dot(a.T if call.step.flag("aTranspose") else a, b.T if call.step.flag("bTranspose") else b)
    result = _times(call.step.number("alpha"), product)
    return result + _times(call.step.number("beta"), call.named["c"]) if "c" in call.named else result


def _times(factor: float, x: Tensor) -> Tensor:
    return x if factor == 1 else factor * x


RULES: dict[str, Lowering] = {"gemm": _gemm, "matmul": lambda _, a, b: dot(a, b)}
