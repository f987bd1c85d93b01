"""Convolutions and pools, over a plane or a line. A line becomes a plane of height 1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from opfarm_suites.graph import Option
from opfarm_suites.models.mapping.mapper import Mapper, Rule, Term, require
from opfarm_suites.tensor import Shape

_SAME = ("SAME_UPPER", "SAME_LOWER")


@dataclass(frozen=True)
class _Axis:
    """How a window moves along one axis. The defaults are those of the height of a line."""

    size: int = 1
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def reach(self, windows: int) -> int:
        return (windows - 1) * self.stride + self.span

    def padded(self, total: int, auto_pad: str) -> "_Axis":
        before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        return replace(self, before=before, after=total - before)


def _written_axes(node: Mapper, taps: Shape) -> list[_Axis]:
    sizes = node.x.shape[2:]
    rank, auto_pad = len(sizes), node.text("auto_pad")
    pads = node.integers("pads", [0] * 2 * rank)
    require(rank in (1, 2) and node.integers("kernel_shape", taps) == taps)
    require(auto_pad == "NOTSET" or (auto_pad in ("VALID", *_SAME) and not any(pads)))
    strides, dilations = (node.integers(name, [1] * rank) for name in ("strides", "dilations"))
    rows = zip(sizes, taps, strides, dilations, pads[:rank], pads[rank:], strict=True)
    return [_Axis(*row) for row in rows]


def _sliding_axes(node: Mapper, taps: Shape) -> list[_Axis]:
    axes, auto_pad = _written_axes(node, taps), node.text("auto_pad")
    if auto_pad not in _SAME:
        return axes
    totals = [axis.reach(-(-axis.size // axis.stride)) - axis.size for axis in axes]
    # Below -1 the specification's formula would cut the start of the input, which not all runtimes do.
    require(min(totals) >= -1)
    return [axis.padded(max(total, 0), auto_pad) for axis, total in zip(axes, totals, strict=True)]


def _plane(node: Mapper, x: Term) -> Term:
    return node.reshaped(x, (*x.shape[:2], 1, -1)) if x.rank == 3 else x


def _slide(
    node: Mapper, operator: str, axes: Sequence[_Axis], *operands: Term, **arguments: Term | Option | None
) -> Term:
    height, width = [_Axis(), *axes][-2:]
    result = node.step(
        operator,
        *(_plane(node, x) for x in operands),
        padding=(height.before, height.after, width.before, width.after),
        strides=(height.stride, width.stride),
        dilations=(height.dilation, width.dilation),
        **arguments,
    )
    return node.reshaped(result, (*result.shape[:2], -1)) if len(axes) == 1 else result


def _conv(node: Mapper) -> Term:
    weights = node.operand(1)
    axes = _sliding_axes(node, weights.shape[2:])
    return _slide(node, "conv2d", axes, node.x, weights, bias=node.optional(2), groups=node.integer("group"))


def _conv_transpose(node: Mapper) -> Term:
    weights, auto_pad = node.operand(1), node.text("auto_pad")
    axes = _written_axes(node, weights.shape[2:])
    extras = node.integers("output_padding", [0] * len(axes))
    same_sizes = [axis.size * axis.stride for axis in axes] if auto_pad in _SAME else []
    if sizes := node.integers("output_shape", same_sizes):
        totals = [
            axis.reach(axis.size) + extra - size
            for axis, extra, size in zip(axes, extras, sizes, strict=True)
        ]
        # Opset 11 changed the side that gets the odd element.
        require(node.version >= 11 or not any(total % 2 for total in totals))
        # ONNX Runtime gives a shorter output than the specification where `auto_pad` would be negative.
        require(auto_pad not in _SAME or min(totals) >= 0)
        axes = [axis.padded(total, auto_pad) for axis, total in zip(axes, totals, strict=True)]
    # A negative padding at the end makes the output longer, as an output padding does.
    extras = tuple(extra - min(axis.after, 0) for axis, extra in zip(axes, extras, strict=True))
    axes = [replace(axis, after=max(axis.after, 0)) for axis in axes]
    bias, groups = node.optional(2), node.integer("group")
    return _slide(
        node,
        "convTranspose2d",
        axes,
        node.x,
        weights,
        bias=bias,
        groups=groups,
        outputPadding=(0, *extras)[-2:],
    )


def _rounded_up(node: Mapper, axis: _Axis) -> _Axis:
    """`ceil_mode` as more padding at the end, since WebNN would keep a last window of only padding."""
    windows = 1 - (axis.span - axis.before - axis.size - axis.after) // axis.stride
    if (windows - 1) * axis.stride >= axis.before + axis.size:
        require(node.version >= 22)  # the first to say that such a window is dropped
        windows -= 1
    return replace(axis, after=max(axis.reach(windows) - axis.before - axis.size, 0))


def _pool(operator: str) -> Rule:
    def rule(node: Mapper) -> Term:
        node.ignore("storage_order")  # of the indices, which no rule gives
        x, taps = node.x, node.integers("kernel_shape")
        axes = written = _sliding_axes(node, taps)
        if node.flag("ceil_mode"):
            # There the specification rounds down all the same, and runtimes round up.
            require(node.text("auto_pad") != "VALID")
            axes = [_rounded_up(node, axis) for axis in written]
        if node.flag("count_include_pad") and any(axis.before or axis.after for axis in written):
            # WebNN never counts padding, so what is to count becomes part of the input.
            before = tuple(axis.before for axis in axes)
            after = tuple(min(a.after, b.after) for a, b in zip(axes, written, strict=True))
            x = node.step("pad", x, beginningPadding=(0, 0, *before), endingPadding=(0, 0, *after))
            axes = [
                replace(axis, before=0, after=axis.after - n) for axis, n in zip(axes, after, strict=True)
            ]
        return _slide(node, operator, axes, x, windowDimensions=(1, *taps)[-2:])

    return rule


RULES: dict[str, Rule] = {
    "AveragePool": _pool("averagePool2d"),
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "LpPool": _pool("l2Pool2d"),  # `p` stays unread, and so must be its default of 2
    "MaxPool": _pool("maxPool2d"),
}
