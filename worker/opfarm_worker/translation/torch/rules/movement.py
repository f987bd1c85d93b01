"""Operators that rearrange elements by their positions alone."""

import math

from opfarm_worker.translation.source import Operand, Rule, template
from opfarm_worker.translation.torch.call import TorchCall, sides

_PAD_MODES = {"edge": "replicate", "reflection": "reflect"}


def _concat(call: TorchCall, *parts: Operand) -> str:
    return f"torch.cat([{', '.join(map(str, parts))}], {call.step.integer('axis')})"


def _split(call: TorchCall, x: Operand) -> list[str]:
    axis = call.step.integer("axis")
    parts = call.let(f"torch.split({x}, {[shape[axis] for shape in call.shapes]}, {axis})")
    return [f"{parts}[{i}]" for i in range(len(call.shapes))]


def _slice(call: TorchCall, x: Operand) -> str:
    axes = zip(*map(call.step.integers, ("starts", "sizes", "strides")), strict=True)
    return f"{x}[{', '.join(f'{start}:{start + size}:{stride}' for start, size, stride in axes) or '...'}]"


def _pad(call: TorchCall, x: Operand) -> str:
    before, after = map(call.step.integers, ("beginningPadding", "endingPadding"))
    if call.step.text("mode") == "constant":
        # F.pad passes its value on to this function, but as a float64, which cannot hold every integer.
        return f"torch.constant_pad_nd({x}, {sides(before, after)}, {call.step.number('value')})"
    mode = _PAD_MODES[call.step.text("mode")]
    if len(x.shape) in (3, 4) and x.shape[:-2] == call.shape[:-2]:
        return f"F.pad({x}, {sides(before[-2:], after[-2:])}, {mode!r})"
    # These modes pad only the last axes of a batch, so each axis in turn becomes the rows of one.
    result = str(x)
    for axis, size in enumerate(x.shape):
        if before[axis] or after[axis]:
            batch = (math.prod(call.shape[:axis]), size, -1)
            result = f"F.pad({result}.reshape{batch}, {(0, 0, before[axis], after[axis])}, {mode!r})"
    return f"{result}.reshape({call.shape})"


def _triangular(call: TorchCall, x: Operand) -> str:
    return f"torch.{'triu' if call.step.flag('upper') else 'tril'}({x}, {call.step.integer('diagonal')})"


RULES: dict[str, Rule] = {
    "concat": _concat,
    "expand": lambda call, x: f"{x}.expand({call.shape})",
    "pad": _pad,
    "reshape": lambda call, x: f"{x}.reshape({call.shape})",
    "reverse": template("torch.flip({0}, {axes})"),
    "slice": _slice,
    "split": _split,
    "tile": template("torch.tile({0}, {repetitions})"),
    "transpose": template("{0}.permute({permutation})"),
    "triangular": _triangular,
}
