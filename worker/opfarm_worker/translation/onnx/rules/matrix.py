"""Matrix products."""

from opfarm_worker.translation.onnx.call import OnnxCall, Rule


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


RULES: dict[str, Rule] = {"gemm": _gemm, "matmul": lambda call: call.node("MatMul", *call.operands())}
