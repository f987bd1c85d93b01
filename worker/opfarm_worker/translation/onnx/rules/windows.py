"""Convolutions and pools. ONNX has only the nchw layout, and lists every leading pad first."""

from dataclasses import replace
from functools import partial

from opfarm_worker.sliding import Slide, slides
from opfarm_worker.translation.onnx.call import Attribute, OnnxCall, Rule


def _geometry(axes: list[Slide]) -> dict[str, Attribute]:
    return {
        "kernel_shape": [axis.taps for axis in axes],
        "pads": [axis.before for axis in axes] + [axis.after for axis in axes],
        "strides": [axis.stride for axis in axes],
        "dilations": [axis.dilation for axis in axes],
    }


def _convolution(operator: str, onnx_filter_layout: str, call: OnnxCall) -> str:
    layout, filter_layout = call.step.text("inputLayout"), call.step.text("filterLayout")
    axes = slides(call.step, call.shape, call.output.shape, call.type(1).shape)
    attributes = _geometry(axes) | {"group": call.step.integer("groups")}
    if operator == "ConvTranspose":
        attributes["output_padding"] = [axis.output_padding for axis in axes]
    x = call.arranged(call.x, layout, "nchw")
    weights = call.arranged(call.operand(1), filter_layout, onnx_filter_layout)
    result = call.node(operator, x, weights, call.operand("bias"), **attributes)
    return call.arranged(result, "nchw", layout)


def _pool(operator: str, call: OnnxCall, **own: Attribute) -> str:
    layout = call.step.text("layout")
    axes = slides(call.step, call.shape, call.output.shape)
    attributes = _geometry(axes) | own
    if all(axis.dilation == 1 for axis in axes):
        # Some pools lack the attribute before opset 19, and so does ONNX Runtime's quantized average.
        del attributes["dilations"]
    # ONNX drops a window that starts in the trailing padding. In WebNN it gives 0.
    kept = [replace(axis, outputs=min(axis.outputs, axis.last // axis.stride + 1)) for axis in axes]
    dropped = [axis.outputs - rest.outputs for axis, rest in zip(axes, kept, strict=True)]
    if any(dropped):
        attributes["pads"] = [axis.before for axis in kept] + [axis.overhang for axis in kept]
    elif any(axis.overhang > axis.after for axis in axes):
        attributes["ceil_mode"] = True
    result = call.node(operator, call.arranged(call.x, layout, "nchw"), **attributes)
    if any(dropped):
        result = call.node("Pad", result, call.integers([0] * 6 + dropped))
    return call.arranged(result, "nchw", layout)


RULES: dict[str, Rule] = {
    "conv2d": partial(_convolution, "Conv", "oihw"),
    "convTranspose2d": partial(_convolution, "ConvTranspose", "iohw"),
    "averagePool2d": partial(_pool, "AveragePool", count_include_pad=False),
    "l2Pool2d": partial(_pool, "LpPool", p=2),
    "maxPool2d": partial(_pool, "MaxPool"),
}
