"""Gathers and scatters. WebNN clamps an index that is out of range, where ONNX makes it an error."""

from functools import partial

import numpy as np

from opfarm_suites.tensor import DType, Shape
from opfarm_worker.translation.onnx.call import OnnxCall, Rule


def _clamped(call: OnnxCall, sizes: int | Shape, dtype: DType) -> str:
    """A negative index stays negative, for the library to count from the end."""
    low, high = -np.array(sizes), np.array(sizes) - 1
    if (indices := call.values(1)) is not None:
        return call.instead(1, np.clip(indices.astype(np.int64), low, high).astype(dtype.numpy))
    raised = call.node("Max", call.operand(1, np.int64), call.integers(low))
    return call.node("Min", raised, call.integers(high))


def _along_axis(operator: str, call: OnnxCall) -> str:
    axis = call.step.integer("axis")
    dtype = DType.INT32 if call.type(1).dtype is DType.INT32 else DType.INT64
    indices = _clamped(call, call.shape[axis], dtype)
    return call.node(operator, call.x, indices, *_updates(call), axis=axis)


def _by_coordinates(operator: str, call: OnnxCall) -> str:
    indices = _clamped(call, call.shape[: call.type(1).shape[-1]], DType.INT64)
    return call.node(operator, call.x, indices, *_updates(call))


def _updates(call: OnnxCall) -> list[str]:
    return [call.operand(2)] if len(call.step.inputs) > 2 else []


RULES: dict[str, Rule] = {
    "gather": partial(_along_axis, "Gather"),
    "gatherElements": partial(_along_axis, "GatherElements"),
    "gatherND": partial(_by_coordinates, "GatherND"),
    "scatterElements": partial(_along_axis, "ScatterElements"),
    "scatterND": partial(_by_coordinates, "ScatterND"),
}
