"""Matrix products."""

import math

from opfarm_suites.tensor import DType
from opfarm_worker.translation.source import Operand, Rule, template
from opfarm_worker.translation.torch.call import TorchCall


def _gemm(call: TorchCall, a: Operand, b: Operand) -> str:
    step = call.step
    left = f"{a}.T" if step.flag("aTranspose") else a
    right = f"{b}.T" if step.flag("bTranspose") else b
    alpha = step.number("alpha")
    if c := call.named.get("c"):
        return f"torch.addmm({c}, {left}, {right}, alpha={alpha}, beta={step.number('beta')})"
    if alpha == 1:
        return f"torch.mm({left}, {right})"
    return f"torch.addmm({a}.new_zeros(()), {left}, {right}, alpha={alpha}, beta=0)"


def _signed(call: TorchCall, x: Operand, role: str) -> tuple[str, str | None]:
    """The operand as int8, and its zero point as int32. Both are less by 128 if they were uint8."""
    zero_point = call.named.get(role)
    if x.dtype is DType.INT8:
        return str(x), call.let(f"{zero_point}.int()") if zero_point else None
    zeros = f"{zero_point}.int()" if zero_point else f"{x}.new_zeros((), dtype=torch.int32)"
    return call.let(f"({x}.int() - 128).to(torch.int8)"), call.let(f"{zeros} - 128")


def _integer_product(call: TorchCall, a: Operand, b: Operand) -> str:
    """PyTorch's kernel takes two int8 matrices. As in torchao, zero points are accounted for afterwards."""
    (left, a_zero), (right, b_zero) = _signed(call, a, "aZeroPoint"), _signed(call, b, "bZeroPoint")
    batch, depth = call.shape[:-2], a.shape[-1]
    if len(b.shape) == 2:
        products = f"torch._int_mm({left}.reshape(-1, {depth}), {right})"
    else:
        stacks = (
            f"{x}.expand({(*batch, *matrix)}).reshape({(math.prod(batch), *matrix)})"
            for x, matrix in ((left, a.shape[-2:]), (right, b.shape[-2:]))
        )
        products = f"torch.stack([torch._int_mm(a, b) for a, b in zip({', '.join(stacks)})])"
    result = f"{products}.reshape({call.shape})"
    if a_zero:
        result += f" - {a_zero}.reshape(-1, 1) * {right}.sum(-2, keepdim=True)"
    if b_zero:
        centered = f"({left}.int() - {a_zero}.reshape(-1, 1))" if a_zero else left
        result += f" - {b_zero} * {centered}.sum(-1, keepdim=True)"
    return call.typed(f"({result})")


RULES: dict[str, Rule] = {
    "gemm": _gemm,
    "matmul": template("torch.matmul({0}, {1})"),
    "matmulInteger": _integer_product,
}
