"""Reductions, and the other operators that work along an axis. PyTorch sums integers in int64."""

from functools import partial

from opfarm_worker.translation.axes import with_last
from opfarm_worker.translation.source import Operand, Rule, template
from opfarm_worker.translation.torch.call import TorchCall, arranged, wide

_CALLS = {
    "reduceL1": "torch.linalg.vector_norm({x}, 1, {over})",
    "reduceL2": "torch.linalg.vector_norm({x}, 2, {over})",
    "reduceLogSum": "torch.log(torch.sum({wide}, {over}))",
    "reduceLogSumExp": "torch.logsumexp({x}, {over})",
    "reduceMax": "torch.amax({x}, {over})",
    "reduceMean": "torch.mean({x}, {over})",
    "reduceMin": "torch.amin({x}, {over})",
    "reduceSum": "torch.sum({x}, {over})",
    "reduceSumSquare": "torch.sum(torch.square({wide}), {over})",
}
_FOR_INTEGERS = _CALLS | {"reduceL1": "torch.sum(torch.abs({x}), {over})"}


def _reduction(call: TorchCall, x: Operand) -> str:
    text = (_CALLS if x.dtype.is_float else _FOR_INTEGERS)[call.step.operator]
    if axes := call.step.integers("axes"):
        over = f"dim={axes}, keepdim={call.step.flag('keepDimensions')}"
        return call.typed(text.format(x=x, wide=wide(x), over=over))
    # WebNN reduces each element alone. In PyTorch no axes mean all of them.
    return call.typed(text.format(x=f"{x}[..., None]", wide=f"{wide(x)}[..., None]", over="dim=-1"))


def _product(call: TorchCall, x: Operand) -> str:
    """`torch.prod` takes one axis."""
    axes, every = call.step.integers("axes"), range(len(x.shape))
    if len(axes) == 1:
        return call.typed(f"torch.prod({x}, {axes[0]}, keepdim={call.step.flag('keepDimensions')})")
    rows = f"{arranged(x, every, with_last(axes, len(every)))}.reshape({(*call.shape, -1)})"
    return call.typed(f"torch.prod({rows}, -1)")


def _position(function: str, call: TorchCall, x: Operand) -> str:
    axis, keep = call.step.integer("axis"), call.step.flag("keepDimensions")
    return call.typed(f"torch.{function}({x}, {axis}, keepdim={keep})")


def _cumulative_sum(call: TorchCall, x: Operand) -> str:
    axis = call.step.integer("axis")
    flip = f".flip({axis})" if call.step.flag("reversed") else ""
    terms = f"{x}{flip}"
    if call.step.flag("exclusive"):
        shift = (0, 0) * (len(x.shape) - 1 - axis) + (1, 0)
        terms = f"F.pad({terms}, {shift}).narrow({axis}, 0, {x.shape[axis]})"
    return call.typed(f"torch.cumsum({terms}, {axis}){flip}")


def _top(call: TorchCall, x: Operand) -> list[str]:
    step = call.step
    found = call.let(f"torch.topk({x}, {step.integer('k')}, {step.integer('axis')}, {step.flag('largest')})")
    return [f"{found}.values", f"{found}.indices.to(torch.{step.text('outputDataType')})"]


RULES: dict[str, Rule] = {
    **dict.fromkeys(_CALLS, _reduction),
    "reduceProduct": _product,
    "argMax": partial(_position, "argmax"),
    "argMin": partial(_position, "argmin"),
    "cumulativeSum": _cumulative_sum,
    "topK": _top,
    "logSoftmax": template("torch.log_softmax({0}, {axis})"),
    "softmax": template("torch.softmax({0}, {axis})"),
}
