"""Pools. PyTorch's take only small, even padding, and only its max pool has dilations."""

from collections.abc import Callable
from functools import partial
from math import inf

from opfarm_suites.dtypes import format_of
from opfarm_worker.sliding import Slide, slides
from opfarm_worker.translation.source import Operand, Rule
from opfarm_worker.translation.torch.call import TorchCall, arranged, sides

_Pool = Callable[[TorchCall, str, list[Slide]], str]


def _window(axes: list[Slide]) -> str:
    return f"{tuple(axis.taps for axis in axes)}, {tuple(axis.stride for axis in axes)}"


def _own_padding(axes: list[Slide]) -> str | None:
    """The arguments with which a pool pads as these axes do, if there are any."""
    small = all(axis.before == axis.after <= axis.taps // 2 for axis in axes)
    # PyTorch drops a window that starts in the trailing padding.
    if not small or any((axis.outputs - 1) * axis.stride > axis.last for axis in axes):
        return None
    ceil = any(axis.overhang > axis.after for axis in axes)
    return f"padding={tuple(axis.before for axis in axes)}, ceil_mode={ceil}"


def _padded(image: str, axes: list[Slide], fill: float = 0) -> str:
    amounts = sides([axis.before for axis in axes], [axis.overhang for axis in axes])
    return f"torch.constant_pad_nd({image}, {amounts}, {fill})" if any(amounts) else image


def _is_dilated(axes: list[Slide]) -> bool:
    return any(axis.span > axis.taps for axis in axes)


def _unfolded(image: str, axes: list[Slide]) -> str:
    """The taps of each window, along two further axes."""
    rows, columns = axes
    spans = f".unfold(2, {rows.span}, {rows.stride}).unfold(3, {columns.span}, {columns.stride})"
    return f"{_padded(image, axes)}{spans}[..., ::{rows.dilation}, ::{columns.dilation}]"


def _sums(image: str, axes: list[Slide]) -> str:
    if _is_dilated(axes):
        return f"{_unfolded(image, axes)}.sum((4, 5))"
    return f"F.avg_pool2d({_padded(image, axes)}, {_window(axes)}, divisor_override=1)"


def _average(call: TorchCall, image: str, axes: list[Slide]) -> str:
    if not _is_dilated(axes) and (padding := _own_padding(axes)):
        return f"F.avg_pool2d({image}, {_window(axes)}, {padding}, count_include_pad=False)"
    floats = call.let(f"{image}.float()")
    counts = call.let(_sums(f"torch.ones_like({floats})", axes))
    return call.typed(f"({_sums(floats, axes)} / {counts}.clamp(min=1))")


def _l2(call: TorchCall, image: str, axes: list[Slide]) -> str:
    if _is_dilated(axes):
        return f"torch.linalg.vector_norm({_unfolded(image, axes)}, dim=(4, 5))"
    return f"F.lp_pool2d({_padded(image, axes)}, 2, {_window(axes)})"


def _has_empty_window(axis: Slide) -> bool:
    """Whether one holds only padding. The Web Platform Tests want 0 of it."""
    starts = range(0, axis.outputs * axis.stride, axis.stride)
    return not all(
        any(axis.before <= place <= axis.last for place in range(start, start + axis.span, axis.dilation))
        for start in starts
    )


def _max(call: TorchCall, image: str, axes: list[Slide]) -> str:
    window = f"{_window(axes)}, dilation={tuple(axis.dilation for axis in axes)}"
    if padding := _own_padding(axes):
        result = f"F.max_pool2d({image}, {window}, {padding})"
    else:
        dtype = call.output.dtype
        lowest = -inf if dtype.is_float else format_of(dtype.numpy).lowest
        result = f"F.max_pool2d({_padded(image, axes, lowest)}, {window})"
    if not any(map(_has_empty_window, axes)):
        return result
    counts = _sums(f"torch.ones_like({image}, dtype=torch.float32)", axes)
    return f"{call.let(result)}.masked_fill({counts} == 0, 0)"


def _in_nchw(pool: _Pool, call: TorchCall, x: Operand) -> str:
    layout = call.step.text("layout")
    result = pool(call, arranged(x, layout, "nchw"), slides(call.step, x.shape, call.shape))
    return arranged(result, "nchw", layout)


RULES: dict[str, Rule] = {
    "averagePool2d": partial(_in_nchw, _average),
    "l2Pool2d": partial(_in_nchw, _l2),
    "maxPool2d": partial(_in_nchw, _max),
}
