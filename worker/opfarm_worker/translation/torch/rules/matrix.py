"""Matrix products."""

from opfarm_worker.translation.torch.call import Operand, Rule, TorchCall, template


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


RULES: dict[str, Rule] = {"gemm": _gemm, "matmul": template("torch.matmul({0}, {1})")}
