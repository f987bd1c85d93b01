"""Reductions, and the other operators that work along an axis."""

from functools import partial

import numpy as np

from opfarm_worker.translation.onnx.call import OnnxCall, Rule

_SAME_NAME = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Sum", "SumSquare")


def _reduction(operator: str, call: OnnxCall) -> str:
    if axes := call.step.integers("axes"):
        return call.reduced(operator, call.x, axes, keep=call.step.flag("keepDimensions"))
    # WebNN reduces each element alone. In ONNX no axes mean all of them, or else a no-op.
    alone = call.reshaped(call.x, (*call.shape, 1))
    return call.reduced(operator, alone, [len(call.shape)], keep=False)


def _position(operator: str, call: OnnxCall) -> str:
    axis, keep = call.step.integer("axis"), call.step.flag("keepDimensions")
    return call.held_as(np.int64, call.node(operator, call.x, axis=axis, keepdims=keep))


def _cumulative_sum(call: OnnxCall) -> str:
    step = call.step
    axis = call.integers(step.integer("axis"))
    return call.node("CumSum", call.x, axis, exclusive=step.flag("exclusive"), reverse=step.flag("reversed"))


RULES: dict[str, Rule] = {
    **{f"reduce{name}": partial(_reduction, f"Reduce{name}") for name in _SAME_NAME},
    "reduceProduct": partial(_reduction, "ReduceProd"),
    "argMax": partial(_position, "ArgMax"),
    "argMin": partial(_position, "ArgMin"),
    "cumulativeSum": _cumulative_sum,
    "softmax": lambda call: call.node("Softmax", call.x, axis=call.step.integer("axis")),
}
