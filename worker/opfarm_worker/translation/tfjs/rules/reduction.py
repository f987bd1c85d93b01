"""Reductions, and the other operators that work along an axis."""

import math
from collections.abc import Callable

from opfarm_suites.tensor import Shape
from opfarm_worker.translation.tfjs.layout import as_rows, permuted, restored
from opfarm_worker.translation.tfjs.recorder import Operand, Recorder, Tensor, TfjsCall, Translation


def _reduction(reduce: Callable[[Recorder, Tensor, Shape], Tensor]) -> Translation:
    def translation(call: TfjsCall, x: Operand) -> Tensor:
        tf = call.tf
        if axes := tuple(sorted(call.step.integers("axes"))):
            return _kept(call, reduce(tf, x, axes))
        # tfjs does not say what no axes mean. In WebNN each element is reduced alone.
        return tf.reshape(reduce(tf, tf.reshape(x, (math.prod(x.shape), 1)), (1,)), call.shape)

    return translation


def _own(function: str) -> Translation:
    return _reduction(lambda tf, x, axes: tf.call(function, x, axes))


def _kept(call: TfjsCall, reduced: Tensor) -> Tensor:
    return call.tf.reshape(reduced, call.shape) if call.step.flag("keepDimensions") else reduced


def _l2(call: TfjsCall, x: Operand) -> Tensor:
    # tf.norm takes at most two axes.
    rows = as_rows(x, sorted(call.step.integers("axes")))
    return call.tf.reshape(call.tf.norm(rows, "euclidean", 1), call.shape)


def _position(call: TfjsCall, x: Operand) -> Tensor:
    return _kept(call, call.tf.call(call.step.operator, x, call.step.integer("axis")))


def _cumulative_sum(call: TfjsCall, x: Operand) -> Tensor:
    step = call.step
    return call.tf.cumsum(x, step.integer("axis"), step.flag("exclusive"), step.flag("reversed"))


def _softmax(call: TfjsCall, x: Operand) -> Tensor:
    # tf.softmax works only along the last axis.
    order = sorted(range(len(x.shape)), key=lambda axis: axis == call.step.integer("axis"))
    return restored(call.tf.softmax(permuted(x, order)), order)


RULES: dict[str, Translation] = {
    "argMax": _position,
    "argMin": _position,
    "cumulativeSum": _cumulative_sum,
    "reduceL1": _reduction(lambda tf, x, axes: tf.sum(tf.abs(x), axes)),
    "reduceL2": _l2,
    "reduceLogSum": _reduction(lambda tf, x, axes: tf.log(tf.sum(x, axes))),
    "reduceLogSumExp": _own("logSumExp"),
    "reduceMax": _own("max"),
    "reduceMean": _own("mean"),
    "reduceMin": _own("min"),
    "reduceProduct": _own("prod"),
    "reduceSum": _own("sum"),
    "reduceSumSquare": _reduction(lambda tf, x, axes: tf.sum(x * x, axes)),
    "softmax": _softmax,
}
