"""Normalizations. PyTorch fixes where their axes lie."""

from opfarm_worker.translation.torch.call import Operand, Rule, TorchCall, arranged, with_last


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


def _layer(call: TorchCall, x: Operand) -> str:
    axes, every = call.step.integers("axes"), range(len(x.shape))
    if not axes:
        return f"F.layer_norm({x}[..., None], (1,), {_affine(call, '[None]')})[..., 0]"
    order, sizes = with_last(axes, len(every)), tuple(x.shape[axis] for axis in axes)
    return arranged(f"F.layer_norm({arranged(x, every, order)}, {sizes}, {_affine(call)})", order, every)


RULES: dict[str, Rule] = {
    "batchNormalization": _batch,
    "instanceNormalization": _instance,
    "layerNormalization": _layer,
}
