"""Brings operands into the arrangement that a tfjs function wants, with no call where none is needed."""

import math
from collections.abc import Sequence

import numpy as np

from opfarm_suites.tensor import Shape
from opfarm_worker.translation.axes import with_last
from opfarm_worker.translation.tfjs.recorder import Operand, Tensor


def permuted(x: Tensor, order: Sequence[int]) -> Tensor:
    return x if list(order) == sorted(order) else x.tf.transpose(x, order)


def restored(x: Tensor, order: Sequence[int]) -> Tensor:
    """Undoes `permuted`."""
    return permuted(x, np.argsort(order).tolist())


def relaid(x: Tensor, source: str, target: str) -> Tensor:
    """From one layout to another, such as from nchw to nhwc."""
    return permuted(x, [source.index(letter) for letter in target])


def expanded(x: Operand, shape: Shape) -> Tensor:
    return x if x.shape == shape else x.tf.broadcastTo(x, shape)


def as_rows(x: Operand, axes: Sequence[int]) -> Tensor:
    """A matrix, each of whose rows runs over these axes."""
    length = math.prod(x.shape[axis] for axis in axes)
    return x.tf.reshape(permuted(x, with_last(axes, len(x.shape))), (math.prod(x.shape) // length, length))


def from_rows(rows: Tensor, axes: Sequence[int], shape: Shape) -> Tensor:
    """Undoes `as_rows`."""
    order = with_last(axes, len(shape))
    return restored(rows.tf.reshape(rows, [shape[axis] for axis in order]), order)
