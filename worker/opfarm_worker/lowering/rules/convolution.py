"""Convolutions, as matrix products of the filter and the input's windows."""

from dataclasses import replace

from opfarm_suites.tensor import DType
from opfarm_worker.lowering.call import Lowering, LoweringCall
from opfarm_worker.lowering.expression.folds import dot, total
from opfarm_worker.lowering.expression.tensor import Tensor, constant, where
from opfarm_worker.lowering.windows import Region, in_slabs, windows
from opfarm_worker.sliding import Slide, slides


def _conv2d(call: LoweringCall, x: Tensor, weights: Tensor) -> Tensor:
    step, groups = call.step, call.step.integer("groups")
    rows, columns = slides(step, x.shape, call.shape, weights.shape)
    weights = weights.relabel(step.text("filterLayout"), "oihw")
    return _convolve(call, x, _grouped(weights, 0, groups), rows, columns)


def _conv_transpose2d(call: LoweringCall, x: Tensor, weights: Tensor) -> Tensor:
    """The convolution of the input, spread out by the strides, with the filter turned half a circle."""
    step, groups = call.step, call.step.integer("groups")
    rows, columns = (
        replace(slide, stride=1, before=slide.span - 1 - slide.before, spacing=slide.stride)
        for slide in slides(step, x.shape, call.shape, weights.shape)
    )
    weights = weights.relabel(step.text("filterLayout"), "iohw").flip(2).flip(3)
    return _convolve(call, x, _grouped(weights, 0, groups).relabel("giohw", "goihw"), rows, columns)


def _convolve(call: LoweringCall, x: Tensor, weights: Tensor, rows: Slide, columns: Slide) -> Tensor:
    """Axes by letter: batch n, group g, channels i and o, taps h and w, output rows y and columns x."""
    layout = call.step.text("inputLayout")
    groups, outputs, inputs = weights.shape[:3]
    x = _grouped(x.relabel(layout, "nchw"), 1, groups)
    patches = windows(x, rows, columns, 0)
    inside = None
    if rows.padded or columns.padded:
        inside = windows(constant(x.builder, 1, DType.UINT8).broadcast(x.shape[-2:]), rows, columns, 0)

    def compute(region: Region) -> Tensor:
        n, *plane = region
        part = patches[n, ..., *plane]
        sums = _whole(weights, part) if inside is None else _by_tap(weights, part, inside[..., *plane])
        return sums.reshape(groups * outputs, part.shape[0], *part.shape[-2:]).relabel("onyx", "noyx")

    channels = inputs if inside is None else max(inputs, outputs)
    extent = x.shape[0], rows.outputs, columns.outputs
    result = in_slabs(compute, extent, groups * channels * rows.taps * columns.taps)
    if "bias" in call.named:
        result = result + call.named["bias"][:, None, None]
    return result.relabel("nchw", layout)


def _whole(weights: Tensor, patches: Tensor) -> Tensor:
    """One product over channels and taps together, giving [g, o, nyx]."""
    g, o, i, h, w = weights.shape
    columns = patches.relabel("ngihwyx", "gihwnyx").reshape(g, i * h * w, patches.size // (g * i * h * w))
    return dot(weights.reshape(g, o, i * h * w), columns)


def _by_tap(weights: Tensor, patches: Tensor, inside: Tensor) -> Tensor:
    """A product for each tap, so that those on padding can be dropped: 0 times an infinite weight is NaN."""
    n, g, i, h, w, y, x = patches.shape
    columns = patches.relabel("ngihwyx", "ghwinyx").reshape(g, h, w, i, n * y * x)
    terms = dot(weights.relabel("goihw", "ghwoi"), columns).reshape(g, h, w, weights.shape[1] * n, y, x)
    return total(where(inside[:, :, None], terms, 0), [1, 2])


def _grouped(x: Tensor, axis: int, groups: int) -> Tensor:
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


RULES: dict[str, Lowering] = {"conv2d": _conv2d, "convTranspose2d": _conv_transpose2d}
