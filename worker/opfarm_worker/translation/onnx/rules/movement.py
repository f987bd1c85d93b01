"""Operators that rearrange elements by their positions alone."""

from opfarm_worker.translation.onnx.call import ABSENT, OnnxCall, Rule

_PAD_MODES = {"constant": "constant", "edge": "edge", "reflection": "reflect"}


def _along_axes(rule: Rule) -> Rule:
    """ONNX has no way to say that there is no axis."""
    return lambda call: rule(call) if call.output.shape else call.node("Identity", call.x)


def _split(call: OnnxCall) -> list[str]:
    axis = call.step.integer("axis")
    sizes = [call.draft.types[name].shape[axis] for name in call.step.outputs]
    return call.node_with(len(sizes), "Split", call.x, call.integers(sizes), axis=axis)


def _pad(call: OnnxCall) -> str:
    step = call.step
    pads = call.integers(step.integers("beginningPadding") + step.integers("endingPadding"))
    mode = _PAD_MODES[step.text("mode")]
    value = call.constant(step.number("value")) if mode == "constant" else ABSENT
    return call.node("Pad", call.x, pads, value, mode=mode)


def _slice(call: OnnxCall) -> str:
    starts, sizes, strides = map(call.step.integers, ("starts", "sizes", "strides"))
    ends = [start + size for start, size in zip(starts, sizes, strict=True)]
    return call.node("Slice", call.x, *map(call.integers, (starts, ends, range(len(starts)), strides)))


def _reverse(call: OnnxCall) -> str:
    if not (axes := call.step.integers("axes")):
        return call.node("Identity", call.x)
    backwards, ends = [-1] * len(axes), [-call.shape[axis] - 1 for axis in axes]
    return call.node("Slice", call.x, *map(call.integers, (backwards, ends, axes, backwards)))


def _triangular(call: OnnxCall) -> str:
    diagonal = call.integers(call.step.integer("diagonal"))
    return call.node("Trilu", call.x, diagonal, upper=call.step.flag("upper"))


RULES: dict[str, Rule] = {
    "concat": lambda call: call.node("Concat", *call.operands(), axis=call.step.integer("axis")),
    "expand": _along_axes(lambda call: call.node("Expand", call.x, call.integers(call.output.shape))),
    "pad": _along_axes(_pad),
    "reshape": lambda call: call.reshaped(call.x, call.output.shape),
    "reverse": _reverse,
    "slice": _along_axes(_slice),
    "split": _split,
    "tile": _along_axes(
        lambda call: call.node("Tile", call.x, call.integers(call.step.integers("repetitions")))
    ),
    "transpose": _along_axes(
        lambda call: call.node("Transpose", call.x, perm=call.step.integers("permutation"))
    ),
    "triangular": _triangular,
}
