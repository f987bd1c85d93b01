"""Operators that move elements as another tensor tells them to."""

import math

import numpy as np

from opfarm_suites.tensor import Shape
from opfarm_worker.translation.tfjs.layout import as_rows, from_rows
from opfarm_worker.translation.tfjs.recorder import Operand, Tensor, TfjsCall, Translation


def _in_range(indices: Tensor, sizes: int | Shape) -> Tensor:
    """WebNN clamps an index, and counts a negative one from the end. tfjs takes neither."""
    tf, size = indices.tf, np.asarray(sizes)
    clamped = tf.maximum(tf.minimum(indices, tf.table(size - 1)), tf.table(-size))
    return tf.where(tf.less(clamped, tf.lift(0)), clamped + tf.table(size), clamped)


def _coordinates(x: Operand, indices: Operand) -> Tensor:
    """One row for each slice of x."""
    depth = indices.shape[-1]
    return _in_range(x.tf.reshape(indices, (math.prod(indices.shape[:-1]), depth)), x.shape[:depth])


def _gather(call: TfjsCall, x: Operand, indices: Operand) -> Tensor:
    tf, axis = call.tf, call.step.integer("axis")
    flat = _in_range(tf.reshape(indices, (math.prod(indices.shape),)), x.shape[axis])
    return tf.reshape(tf.gather(x, flat, axis), call.shape)


def _gather_elements(call: TfjsCall, x: Operand, indices: Operand) -> Tensor:
    axis = call.step.integer("axis")
    columns = _in_range(as_rows(indices, [axis]), x.shape[axis])
    return from_rows(call.tf.gather(as_rows(x, [axis]), columns, 1, 1), [axis], call.shape)


def _gather_nd(call: TfjsCall, x: Operand, indices: Operand) -> Tensor:
    return call.tf.reshape(call.tf.gatherND(x, _coordinates(x, indices)), call.shape)


def _scatter_elements(call: TfjsCall, x: Operand, indices: Operand, updates: Operand) -> Tensor:
    tf, axis, count = call.tf, call.step.integer("axis"), math.prod(indices.shape)
    rows = tf.table(np.arange(count)[:, None] // indices.shape[axis])
    columns = _in_range(tf.reshape(as_rows(indices, [axis]), (count, 1)), x.shape[axis])
    values = tf.reshape(as_rows(updates, [axis]), (count,))
    scattered = tf.tensorScatterUpdate(as_rows(x, [axis]), tf.concat([rows, columns], 1), values)
    return from_rows(scattered, [axis], call.shape)


def _scatter_nd(call: TfjsCall, x: Operand, indices: Operand, updates: Operand) -> Tensor:
    slices = call.tf.reshape(updates, (math.prod(indices.shape[:-1]), *x.shape[indices.shape[-1] :]))
    return call.tf.tensorScatterUpdate(x, _coordinates(x, indices), slices)


RULES: dict[str, Translation] = {
    "gather": _gather,
    "gatherElements": _gather_elements,
    "gatherND": _gather_nd,
    "scatterElements": _scatter_elements,
    "scatterND": _scatter_nd,
}
