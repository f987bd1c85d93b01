"""Matrix products."""

from opfarm_worker.translation.source import Operand, Rule, SourceCall


def _gemm(call: SourceCall, a: Operand, b: Operand) -> str:
    step = call.step
    left, right = (f"{x}.T" if step.flag(flag) else x for x, flag in ((a, "aTranspose"), (b, "bTranspose")))
    product = _times(step.number("alpha"), f"jnp.matmul({left}, {right})")
    return (
        f"{product} + {_times(step.number('beta'), str(call.named['c']))}" if "c" in call.named else product
    )


def _times(factor: float, x: str) -> str:
    return x if factor == 1 else f"{factor} * {x}"


RULES: dict[str, Rule] = {"gemm": _gemm, "matmul": lambda call, a, b: f"jnp.matmul({a}, {b})"}
