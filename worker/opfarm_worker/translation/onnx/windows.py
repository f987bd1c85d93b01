"""Convolutions and pools. ONNX has only the nchw layout, and lists every leading pad first."""

from dataclasses import dataclass

from opfarm_suites.tensor import Shape
from opfarm_worker.translation.onnx.call import Attribute, OnnxCall, Rule


@dataclass(frozen=True)
class _Axis:
    """The height or the width."""

    length: int
    window: int
    before: int
    after: int
    stride: int
    dilation: int
    output: int

    @property
    def span(self) -> int:
        return (self.window - 1) * self.dilation + 1

    @property
    def whole_windows(self) -> int:
        return (self.before + self.length + self.after - self.span) // self.stride + 1

    @property
    def started_windows(self) -> int:
        """Those of the output that start before the trailing padding."""
        return min(self.output, -(-(self.before + self.length) // self.stride))

    def padding_for(self, windows: int) -> int:
        """The trailing padding that makes this many windows whole."""
        return max(0, (windows - 1) * self.stride + self.span - self.before - self.length)

    @property
    def output_padding(self) -> int:
        """Of a transposed convolution."""
        return self.output - ((self.length - 1) * self.stride + self.span - self.before - self.after)


def _plane(shape: Shape, layout: str) -> Shape:
    return shape[layout.index("h")], shape[layout.index("w")]


def _axes(call: OnnxCall, layout: str, window: Shape) -> list[_Axis]:
    padding, strides, dilations = map(call.step.integers, ("padding", "strides", "dilations"))
    lengths, outputs = _plane(call.shape, layout), _plane(call.output.shape, layout)
    columns = (lengths, window, padding[::2], padding[1::2], strides, dilations, outputs)
    return [_Axis(*values) for values in zip(*columns, strict=True)]


def _geometry(axes: list[_Axis]) -> dict[str, Attribute]:
    return {
        "kernel_shape": [axis.window for axis in axes],
        "pads": [axis.before for axis in axes] + [axis.after for axis in axes],
        "strides": [axis.stride for axis in axes],
        "dilations": [axis.dilation for axis in axes],
    }


def _convolution(operator: str, onnx_filter_layout: str) -> Rule:
    def rule(call: OnnxCall) -> str:
        layout, filter_layout = call.step.text("inputLayout"), call.step.text("filterLayout")
        axes = _axes(call, layout, _plane(call.type(1).shape, filter_layout))
        attributes = _geometry(axes) | {"group": call.step.integer("groups")}
        if operator == "ConvTranspose":
            attributes["output_padding"] = [axis.output_padding for axis in axes]
        x = call.arranged(call.x, layout, "nchw")
        weights = call.arranged(call.operand(1), filter_layout, onnx_filter_layout)
        result = call.node(operator, x, weights, call.operand("bias"), **attributes)
        return call.arranged(result, "nchw", layout)

    return rule


def _pool(operator: str, **own: Attribute) -> Rule:
    def rule(call: OnnxCall) -> str:
        layout = call.step.text("layout")
        axes = _axes(call, layout, call.step.integers("windowDimensions"))
        attributes = _geometry(axes) | own
        # ONNX drops a window that starts in the trailing padding. In WebNN it gives 0.
        dropped = [axis.output - axis.started_windows for axis in axes]
        if any(dropped):
            after = [axis.padding_for(axis.started_windows) for axis in axes]
            attributes["pads"] = [axis.before for axis in axes] + after
        elif any(axis.output > axis.whole_windows for axis in axes):
            attributes["ceil_mode"] = True
        result = call.node(operator, call.arranged(call.x, layout, "nchw"), **attributes)
        if any(dropped):
            result = call.node("Pad", result, call.integers([0] * 6 + dropped))
        return call.arranged(result, "nchw", layout)

    return rule


RULES: dict[str, Rule] = {
    "conv2d": _convolution("Conv", "oihw"),
    "convTranspose2d": _convolution("ConvTranspose", "iohw"),
    "averagePool2d": _pool("AveragePool", count_include_pad=False),
    "l2Pool2d": _pool("LpPool", p=2),
    "maxPool2d": _pool("MaxPool"),
}
