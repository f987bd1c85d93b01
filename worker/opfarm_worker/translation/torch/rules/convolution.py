"""Convolutions. PyTorch pads both ends of an axis alike, and sees nhwc as nchw in channels-last memory."""

from opfarm_worker.sliding import slides
from opfarm_worker.translation.source import Operand, Rule
from opfarm_worker.translation.torch.call import TorchCall, arranged, sides


def _shared_arguments(call: TorchCall, weights: Operand, layout: str) -> str:
    step = call.step
    return (
        f"{arranged(weights, step.text('filterLayout'), layout)}, {call.named.get('bias')}, "
        f"stride={step.integers('strides')}, dilation={step.integers('dilations')}, "
        f"groups={step.integer('groups')}"
    )


def _convolution(call: TorchCall, x: Operand, weights: Operand) -> str:
    layout, padding = call.step.text("inputLayout"), call.step.integers("padding")
    image, before, after = arranged(x, layout, "nchw"), padding[::2], padding[1::2]
    if before != after:
        image, before = f"F.pad({image}, {sides(before, after)})", (0, 0)
    result = f"F.conv2d({image}, {_shared_arguments(call, weights, 'oihw')}, padding={before})"
    return arranged(result, "nchw", layout)


def _transposed(call: TorchCall, x: Operand, weights: Operand) -> str:
    """Here padding crops the output. What one end loses more than the other is sliced off afterwards."""
    layout, axes = call.step.text("inputLayout"), slides(call.step, x.shape, call.shape, weights.shape)
    padding = tuple(min(axis.before, axis.after) for axis in axes)
    extra = tuple(axis.output_padding for axis in axes)
    arguments = f"{_shared_arguments(call, weights, 'iohw')}, padding={padding}, output_padding={extra}"
    result = f"F.conv_transpose2d({arranged(x, layout, 'nchw')}, {arguments})"
    for i, axis in enumerate(axes):
        if axis.before != axis.after:
            result += f".narrow({2 + i}, {axis.before - padding[i]}, {axis.outputs})"
    return arranged(result, "nchw", layout)


RULES: dict[str, Rule] = {"conv2d": _convolution, "convTranspose2d": _transposed}
