"""Reductions, running sums, and the positions of extremes."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from opfarm_worker.lowering.call import Lowering, LoweringCall
from opfarm_worker.lowering.expression.assembly import concat, resized
from opfarm_worker.lowering.expression.folds import greatest, least, product, running_total, total
from opfarm_worker.lowering.expression.functions import clip, exp, log
from opfarm_worker.lowering.expression.scaling import halved, headroom, is_finite, largest, mean, norm
from opfarm_worker.lowering.expression.tensor import Tensor, positions, where

Fold: TypeAlias = Callable[[Tensor, Sequence[int]], Tensor]


def log_sum(x: Tensor, axes: Sequence[int]) -> Tensor:
    plain = total(x, axes)
    times = headroom(x, axes)
    if not times:
        return log(plain)
    return where(is_finite(plain), log(plain), log(total(halved(x, times), axes)) + times * math.log(2))


def log_sum_exp(x: Tensor, axes: Sequence[int]) -> Tensor:
    # The shift stays finite, so that it never meets an equal infinity.
    shift = clip(greatest(x, axes), -largest(x.dtype), largest(x.dtype))
    return log(total(exp(x - shift), axes)) + shift


def _reduce(fold: Fold, call: LoweringCall, x: Tensor) -> Tensor:
    return fold(x, call.step.integers("axes"))


def _position_of(extreme: Fold, call: LoweringCall, x: Tensor) -> Tensor:
    """The first position that holds the extreme."""
    axis = call.step.integer("axis")
    length = x.shape[axis]
    places = positions(x.builder, resized((1,) * x.rank, axis, length))
    return least(where(x.equals(extreme(x, [axis])), places, length - 1), [axis])


_FOLDS: dict[str, Fold] = {
    "reduceL1": lambda x, axes: total(abs(x), axes),
    "reduceL2": norm,
    "reduceLogSum": log_sum,
    "reduceLogSumExp": log_sum_exp,
    "reduceMax": greatest,
    "reduceMean": mean,
    "reduceMin": least,
    "reduceProduct": product,
    "reduceSum": total,
    "reduceSumSquare": lambda x, axes: total(x * x, axes),
}


def _cumulative_sum(call: LoweringCall, x: Tensor) -> Tensor:
    axis, backward = call.step.integer("axis"), call.step.flag("reversed")
    sums = running_total(x.flip(axis) if backward else x, axis)
    if call.step.flag("exclusive"):
        sums = concat([sums.like(0).broadcast(resized(x.shape, axis, 1)), sums.along(axis, 0, -1)], axis)
    return sums.flip(axis) if backward else sums


RULES: dict[str, Lowering] = {
    **{name: partial(_reduce, fold) for name, fold in _FOLDS.items()},
    "argMax": partial(_position_of, greatest),
    "argMin": partial(_position_of, least),
    "cumulativeSum": _cumulative_sum,
}
