"""Matrix products."""

from opfarm_suites.dtypes import FLOATS_8
from opfarm_worker.translation.source import Operand, Rule, SourceCall


def _matmul(call: SourceCall, a: Operand, b: Operand) -> str:
    wider = f", preferred_element_type=jnp.{call.output.dtype}" if a.dtype in FLOATS_8 else ""
    return f"jnp.matmul({a}, {b}{wider})"


def _gemm(call: SourceCall, a: Operand, b: Operand) -> str:
    step = call.step
    left, right = (f"{x}.T" if step.flag(flag) else x for x, flag in ((a, "aTranspose"), (b, "bTranspose")))
    product = _times(step.number("alpha"), f"jnp.matmul({left}, {right})")
    return (
        f"{product} + {_times(step.number('beta'), str(call.named['c']))}" if "c" in call.named else product
    )


def _times(factor: float, x: str) -> str:
    return x if factor == 1 else f"{factor} * {x}"


def _integer_product(call: SourceCall, a: Operand, b: Operand) -> str:
    """Without zero points XLA gets the bytes themselves, as its int8 kernels need."""
    left, right = str(a), str(b)
    if zero_point := call.named.get("aZeroPoint"):
        left = f"{a}.astype(jnp.int32) - {zero_point}.reshape(-1, 1)"
    if zero_point := call.named.get("bZeroPoint"):
        right = f"{b}.astype(jnp.int32) - {zero_point}"
    return f"jnp.matmul({left}, {right}, preferred_element_type=jnp.int32)"


RULES: dict[str, Rule] = {
    "gemm": _gemm,
    "matmul": _matmul,
    "matmulInteger": _integer_product,
}
