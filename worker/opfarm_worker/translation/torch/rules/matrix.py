"""Matrix products."""

import math

from opfarm_suites.dtypes import FLOATS_8
from opfarm_suites.tensor import DType, Shape
from opfarm_worker.translation.source import Operand, Rule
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


def _by_matrices(call: TorchCall, product: str, a: tuple[str, Shape], b: tuple[str, Shape]) -> str:
    """For a kernel that takes no batches. `product` is its call, with a `{}` for each matrix."""
    (left, left_shape), (right, right_shape) = a, b
    if len(right_shape) == 2:
        return product.format(f"{left}.reshape(-1, {left_shape[-1]})", right)
    batch = call.shape[:-2]
    stacks = (
        f"{x}.expand({(*batch, *shape[-2:])}).reshape({(math.prod(batch), *shape[-2:])})"
        for x, shape in (a, b)
    )
    return f"torch.stack([{product.format('a', 'b')} for a, b in zip({', '.join(stacks)})])"


def _matmul(call: TorchCall, a: Operand, b: Operand) -> str:
    return _float8_product(call, a, b) if a.dtype in FLOATS_8 else f"torch.matmul({a}, {b})"


def _float8_product(call: TorchCall, a: Operand, b: Operand) -> str:
    """On a GPU the kernel wants `b` by columns, and sizes in sixteens. As in torchao, zeros fill them up."""
    *batch, depth, width = b.shape
    deeper, wider = -depth % 16, -width % 16
    rows = call.let(f"{_padded(str(a), (0, deeper))}.contiguous()")
    columns = call.let(f"{_padded(f'{b}.mT', (0, deeper, 0, wider))}.contiguous()")
    one = call.let(f"{a}.new_ones((), dtype=torch.float32)")
    products = _by_matrices(
        call,
        f"torch._scaled_mm({{}}, {{}}.T, {one}, {one}, out_dtype=torch.{call.output.dtype})",
        (rows, (*a.shape[:-1], depth + deeper)),
        (columns, (*batch, width + wider, depth + deeper)),
    )
    return f"{products}[..., :{width}].reshape({call.shape})"


def _padded(x: str, amounts: tuple[int, ...]) -> str:
    return f"F.pad({x}, {amounts})" if any(amounts) else x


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
    products = _by_matrices(call, "torch._int_mm({}, {})", (left, a.shape), (right, b.shape))
    result = f"{products}.reshape({call.shape})"
    if a_zero:
        result += f" - {a_zero}.reshape(-1, 1) * {right}.sum(-2, keepdim=True)"
    if b_zero:
        centered = f"({left}.int() - {a_zero}.reshape(-1, 1))" if a_zero else left
        result += f" - {b_zero} * {centered}.sum(-1, keepdim=True)"
    return call.typed(f"({result})")


RULES: dict[str, Rule] = {
    "gemm": _gemm,
    "matmul": _matmul,
    "matmulInteger": _integer_product,
}
