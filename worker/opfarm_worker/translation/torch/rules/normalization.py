"""Normalizations. PyTorch fixes where their axes lie."""

from functools import partial

from opfarm_worker.translation.axes import with_last
from opfarm_worker.translation.source import Operand, Rule
from opfarm_worker.translation.torch.call import TorchCall, arranged


def _affine(call: TorchCall, reshaping: str = "") -> str:
    """The keyword arguments that all of them take."""
    given = {"weight": call.named.get("scale"), "bias": call.named.get("bias")}
    operands = (f"{name}={operand}{reshaping}" for name, operand in given.items() if operand)
    return ", ".join((*operands, f"eps={call.step.number('epsilon')}"))


def _batch(call: TorchCall, x: Operand, mean: Operand, variance: Operand) -> str:
    axis, rest = call.step.integer("axis"), f"{mean}, {variance}, {_affine(call)}"
    if axis == 1:
        return f"F.batch_norm({x}, {rest})"
    if len(x.shape) == 1:
        return f"F.batch_norm({x}[None], {rest})[0]"
    return f"F.batch_norm({x}.movedim({axis}, 1), {rest}).movedim(1, {axis})"


def _instance(call: TorchCall, x: Operand) -> str:
    layout = call.step.text("layout")
    return arranged(f"F.instance_norm({arranged(x, layout, 'nchw')}, {_affine(call)})", "nchw", layout)


def _over_axes(function: str, call: TorchCall, x: Operand) -> str:
    axes, every = call.step.integers("axes"), range(len(x.shape))
    if not axes:
        return f"F.{function}({x}[..., None], (1,), {_affine(call, '[None]')})[..., 0]"
    order, sizes = with_last(axes, len(every)), tuple(x.shape[axis] for axis in axes)
    return arranged(f"F.{function}({arranged(x, every, order)}, {sizes}, {_affine(call)})", order, every)


RULES: dict[str, Rule] = {
    "batchNormalization": _batch,
    "instanceNormalization": _instance,
    "groupNormalization": lambda call, x: (
        f"F.group_norm({x}, {call.step.integer('groups')}, {_affine(call)})"
    ),
    "layerNormalization": partial(_over_axes, "layer_norm"),
    "rmsNormalization": partial(_over_axes, "rms_norm"),
}
