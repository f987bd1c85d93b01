"""Operators that rearrange elements by their positions alone."""

import numpy as np

from opfarm_worker.translation.tfjs.recorder import Operand, Tensor, TfjsCall, Translation


def _along_axes(translation: Translation) -> Translation:
    """A scalar has no axis to work along, and tfjs refuses it."""
    return lambda call, x: translation(call, x) if x.shape else call.tf.clone(x)


def _concat(call: TfjsCall, *inputs: Operand) -> Tensor:
    return call.tf.concat(inputs, call.step.integer("axis"))


def _pad(call: TfjsCall, x: Operand) -> Tensor:
    tf, step = call.tf, call.step
    widths = list(zip(step.integers("beginningPadding"), step.integers("endingPadding"), strict=True))
    if step.text("mode") == "constant":
        return tf.pad(x, widths, step.number("value"))
    if step.text("mode") == "reflection":
        return tf.mirrorPad(x, widths, "reflect")
    padded: Tensor = x
    for axis, (size, (before, after)) in enumerate(zip(x.shape, widths, strict=True)):
        if before or after:
            padded = tf.gather(padded, tf.table(np.arange(-before, size + after).clip(0, size - 1)), axis)
    return padded


def _reverse(call: TfjsCall, x: Operand) -> Tensor:
    axes = call.step.integers("axes")
    return call.tf.reverse(x, axes) if axes else call.tf.clone(x)


def _slice(call: TfjsCall, x: Operand) -> Tensor:
    starts, sizes, strides = map(call.step.integers, ("starts", "sizes", "strides"))
    if max(strides) == 1:
        return call.tf.slice(x, starts, sizes)
    return call.tf.stridedSlice(x, starts, np.add(starts, sizes).tolist(), strides)


def _split(call: TfjsCall, x: Operand) -> list[Tensor]:
    parts = call.tf.split(x, call.step.options["splits"], call.step.integer("axis"))
    return [parts.pick(index) for index in range(len(call.step.outputs))]


def _triangular(call: TfjsCall, x: Operand) -> Tensor:
    tf, upper, (rows, columns) = call.tf, call.step.flag("upper"), x.shape[-2:]
    diagonal = min(max(call.step.integer("diagonal"), -rows), columns)
    if upper and diagonal <= 0:
        return tf.call("linalg.bandPart", x, -diagonal, -1)
    if not upper and diagonal >= 0:
        return tf.call("linalg.bandPart", x, -1, diagonal)
    # A band always holds the main diagonal.
    compare = tf.greaterEqual if upper else tf.lessEqual
    kept = compare(tf.table(np.arange(columns)), tf.table(np.arange(rows)[:, None] + diagonal))
    return tf.where(tf.broadcastTo(kept, x.shape), x, tf.zerosLike(x))


RULES: dict[str, Translation] = {
    "concat": _concat,
    "expand": lambda call, x: call.tf.broadcastTo(x, call.shape),
    "pad": _along_axes(_pad),
    "reshape": lambda call, x: call.tf.reshape(x, call.shape),
    "reverse": _reverse,
    "slice": _along_axes(_slice),
    "split": _split,
    "tile": _along_axes(lambda call, x: call.tf.tile(x, call.step.integers("repetitions"))),
    "transpose": lambda call, x: call.tf.transpose(x, call.step.integers("permutation")),
    "triangular": _triangular,
}
