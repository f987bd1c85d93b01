"""Matrix products."""

import numpy as np

from opfarm_suites.dtypes import FLOATS_8
from opfarm_worker.backend import Unsupported
from opfarm_worker.translation.onnx.call import ABSENT, OnnxCall, Rule


def _gemm(call: OnnxCall) -> str:
    step = call.step
    return call.node(
        "Gemm",
        *call.operands(),
        call.operand("c"),
        alpha=float(step.number("alpha")),
        beta=float(step.number("beta")),
        transA=step.flag("aTranspose"),
        transB=step.flag("bTranspose"),
    )


def _matmul(call: OnnxCall) -> str:
    return _float8_product(call) if call.type(0).dtype in FLOATS_8 else call.node("MatMul", *call.operands())


def _float8_product(call: OnnxCall) -> str:
    """MatMul takes no float8. ONNX Runtime's own kernel wants `b` by columns, and sizes in sixteens."""
    a, b = call.values(0), call.values(1)
    if a is None or b is None or b.ndim > 2:
        raise Unsupported("opfarm gives GemmFloat8 only a graph's inputs, of which the second is one matrix")
    depth, width = b.shape
    deeper, wider = (0, -depth % 16), (0, -width % 16)
    rows = call.instead(0, np.pad(a.reshape(-1, depth), ((0, 0), deeper)))
    columns = call.instead(1, np.ascontiguousarray(np.pad(b.T, (wider, deeper))))
    one = call.draft.add(np.ones(1, np.float32), constant=True)
    inputs = (rows, columns, ABSENT, one, one)
    result = call.node("com.microsoft.GemmFloat8", *inputs, transB=True, dtype=call.output.dtype.numpy)
    if width % 16:
        result = call.node("Slice", result, *map(call.integers, ([0], [width], [1])))
    return call.reshaped(result, call.output.shape)


RULES: dict[str, Rule] = {"gemm": _gemm, "matmul": _matmul}
