"""Operators that only move data, to places that shapes and options decide. Every bit is kept."""

from itertools import accumulate, pairwise

from opfarm_worker.lowering.call import Lowering, LoweringCall
from opfarm_worker.lowering.expression import assembly
from opfarm_worker.lowering.expression.tensor import Tensor, positions, where


def _reverse(call: LoweringCall, x: Tensor) -> Tensor:
    for axis in call.step.integers("axes"):
        x = x.flip(axis)
    return x


def _slice(call: LoweringCall, x: Tensor) -> Tensor:
    ranges = zip(*map(call.step.integers, ("starts", "sizes", "strides")), strict=True)
    return x[tuple(slice(start, start + size, stride) for start, size, stride in ranges)]


def _split(call: LoweringCall, x: Tensor) -> list[Tensor]:
    axis, parts = call.step.integer("axis"), len(call.step.outputs)
    even = isinstance(call.step.options["splits"], int)
    sizes = [x.shape[axis] // parts] * parts if even else call.step.integers("splits")
    return [x.along(axis, start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


def _tile(call: LoweringCall, x: Tensor) -> Tensor:
    for axis, count in enumerate(call.step.integers("repetitions")):
        x = assembly.tile(x, axis, count)
    return x


def _pad(call: LoweringCall, x: Tensor) -> Tensor:
    mode, befores = call.step.text("mode"), call.step.integers("beginningPadding")
    if mode == "constant":
        place = tuple(slice(before, before + size) for before, size in zip(befores, x.shape, strict=True))
        return assembly.embed(x, call.shape, place, call.step.number("value"))
    for axis, (before, after) in enumerate(zip(befores, call.step.integers("endingPadding"), strict=True)):
        head, tail = _border(x, axis, before, mode), _border(x.flip(axis), axis, after, mode)
        x = assembly.concat([head.flip(axis), x, tail], axis)
    return x


def _border(x: Tensor, axis: int, width: int, mode: str) -> Tensor:
    """The padding before an axis's start, from the edge outwards."""
    if mode == "edge":
        return x.along(axis, 0, 1).broadcast(assembly.resized(x.shape, axis, width))
    return x.along(axis, 1, width + 1)


def _triangular(call: LoweringCall, x: Tensor) -> Tensor:
    height, width = x.shape[-2:]
    diagonal = min(max(call.step.integer("diagonal"), -height), width)
    edge, column = positions(x.builder, (height, 1)) + diagonal, positions(x.builder, (width,))
    return where(column >= edge if call.step.flag("upper") else column <= edge, x, 0)


RULES: dict[str, Lowering] = {
    "concat": lambda call, *parts: assembly.concat(parts, call.step.integer("axis")),
    "expand": lambda call, x: x.broadcast(call.shape),
    "identity": lambda _, x: x,
    "pad": _pad,
    "reshape": lambda call, x: x.reshape(*call.shape),
    "reverse": _reverse,
    "slice": _slice,
    "split": _split,
    "tile": _tile,
    "transpose": lambda call, x: x.permute(call.step.integers("permutation")),
    "triangular": _triangular,
}
