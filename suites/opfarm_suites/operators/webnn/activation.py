"""Activations. Their formulas keep the tails accurate, so a tail is judged at its own scale.

`np.maximum` and `np.minimum` stand for WebNN's max and min, which leave NaN open. `np.fmax` and
`np.fmin` serve where a NaN reaches the result by another way.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from opfarm_suites.errors import BadInput
from opfarm_suites.numerics.formulas import Floats
from opfarm_suites.numerics.precise import exact_sum, gaps
from opfarm_suites.operators.calls import Call
from opfarm_suites.operators.definition import (
    ANY,
    NOT_NEGATIVE,
    SIGNED,
    Budget,
    Kind,
    Operator,
    per_type,
    within,
)
from opfarm_suites.operators.parameters import double, element
from opfarm_suites.operators.samples import Group, Sampler, Samples, between, settings, up_to
from opfarm_suites.tensor import Array, Shape, TensorType

_activation = partial(Operator, elementwise=True)
_smooth = partial(_activation, kind=Kind.FLAT, monotonic=True)


def relu(x: Array) -> Array:
    return np.maximum(x, 0)


def sigmoid(x: Floats) -> Floats:
    odds_against: Floats = np.exp(-x)
    return 1 / (1 + odds_against)


def _clamp(x: Array, min_value: float, max_value: float) -> Array:
    return np.where(x < min_value, min_value, np.where(x > max_value, max_value, x))


def _clamp_formula(x: Floats, min_value: float, max_value: float) -> Floats:
    """An infinite bound is no operand, or WGSL would promise nothing for any element."""
    raised = np.maximum(x, x if min_value == -math.inf else min_value)
    return np.minimum(raised, raised if max_value == math.inf else max_value)


def _clamp_shape(x: TensorType, min_value: float, max_value: float) -> Shape:
    if min_value > max_value:
        raise BadInput(f"minValue {min_value} is above maxValue {max_value}")
    return x.shape


def leaky(x: Floats, slope: Floats | float) -> Floats:
    return np.maximum(x, 0) + slope * np.minimum(x, 0)


def between_branches(x: Floats, slope: Floats | float) -> Floats:
    """A subnormal may be zero to the comparison, and yet itself to the branch that is then taken."""
    return abs(x - slope * x)


def _elu(x: Floats, alpha: float) -> Floats:
    return np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0))


def _gelu(x: Floats) -> Floats:
    from scipy.special import erfc

    return 0.5 * x * erfc(-x / math.sqrt(2))


def _hard_sigmoid(x: Floats, alpha: float, beta: float) -> Floats:
    return np.maximum(np.minimum(alpha * x + beta, 1), 0)


def _hard_swish(x: Floats) -> Floats:
    return x * (np.fmax(np.fmin(x + 3, 6), 0) / 6)


def _softplus(x: Floats) -> Floats:
    return np.fmax(x, 0) + np.log1p(np.exp(-abs(x)))


def _at_minus_infinity(x: Array) -> Array:
    """There WebNN's formula gives NaN, and the function has a limit."""
    return np.asarray(x == -math.inf)


def gated_side(precise: Callable[..., object], tie: Array, x: Array) -> Array:
    """For x times a gate that rises through 1/2 at zero: that is x / 2 plus a term that is positive."""
    sides = np.ones(x.shape)
    rest = x / 2 != tie
    sides[rest] = gaps(precise, tie[rest], x[rest])
    return sides


def _affine_side(tie: Array, x: Array, alpha: float, beta: float) -> Array:
    """A value near a tie is never on the flat branch of an activation."""
    return exact_sum(alpha * x, beta, -tie)


def _typical_clamp(s: Sampler) -> Call:
    low, high = (-1, 1) if s.dtype.is_float else (2, 6)
    return s.call(s.x, minValue=low, maxValue=high)


_DROPS_NAN = Group.ACTIVATION | Group.OPEN_AT_NAN
_HAS_A_LIMIT = Group.ACTIVATION | Group.OPEN_AT_EXTREMES

FAMILY = (
    _activation(
        "relu",
        lambda x: np.where(x <= 0, 0, x),
        Kind.EXACT,
        dtypes=SIGNED,
        formula=relu,
        bounds=lambda x: (np.maximum(x[0], 0), np.maximum(x[1], 0)),
        samples=Samples(groups=_DROPS_NAN),
    ),
    _activation(
        "clamp",
        _clamp,
        Kind.EXACT,
        dtypes=ANY,
        # In WPT a bound that is NaN does not clamp.
        parameters={
            "minValue": element(-math.inf, for_nan=-math.inf),
            "maxValue": element(math.inf, for_nan=math.inf),
        },
        shape=_clamp_shape,
        formula=_clamp_formula,
        bounds=lambda x, min_value, max_value: tuple(np.clip(end, min_value, max_value) for end in x),
        samples=Samples(
            groups=Group.OPEN_AT_NAN,
            integers=partial(up_to, 9),
            typical=_typical_clamp,
            variants=settings({}, {"minValue": 2}, {"maxValue": 3}, {"minValue": 1, "maxValue": 1}),
            twins={"minValue": -3, "maxValue": 3},
        ),
        spellings=("onnx.Clip", "torch.clip"),
    ),
    _activation(
        "leakyRelu",
        lambda x, alpha: np.where(x < 0, alpha * x, x),
        Kind.COMPOSITE,
        Budget(per_type(1, 2)),
        parameters={"alpha": double(0.01)},
        formula=lambda x, alpha: leaky(x, alpha),
        if_flushed=lambda x, alpha: between_branches(x, alpha),
        samples=Samples(
            groups=_DROPS_NAN,
            variants=settings({"alpha": 0.3}, {"alpha": 2.5}, {"alpha": -1.5}),
            twins={"alpha": 0.5},
        ),
    ),
    _smooth(
        "elu",
        _elu,
        budget=Budget(per_type(18, 18)),
        parameters={"alpha": double(1)},
        if_flushed=lambda x, alpha: between_branches(x, alpha),
        precise=lambda mp, x, alpha: x if x > 0 else alpha * mp.expm1(x),
        samples=Samples(
            groups=_DROPS_NAN, variants=settings({"alpha": 0.3}, {"alpha": -2.0}), twins={"alpha": 0.5}
        ),
    ),
    _activation(
        "gelu",
        _gelu,
        Kind.COMPOSITE,
        Budget(per_type(18, 18)),
        unspecified=_at_minus_infinity,
        side=partial(gated_side, lambda mp, x: x * mp.ncdf(x)),
        samples=Samples(between(-3, 3), _HAS_A_LIMIT),
    ),
    _activation(
        "hardSigmoid",
        _hard_sigmoid,
        Kind.COMPOSITE,
        Budget(per_type(2, 2)),
        parameters={"alpha": double(0.2), "beta": double(0.5)},
        bounds=within(0, 1),
        monotonic=True,
        side=_affine_side,
        samples=Samples(
            between(-2, 4),
            _DROPS_NAN,
            variants=settings({"alpha": 0.125}, {"beta": 0.75}, {"alpha": -0.1, "beta": 0.6}),
            twins={"alpha": 0.125, "beta": 0.75},
        ),
    ),
    _activation(
        "hardSwish",
        _hard_swish,
        Kind.COMPOSITE,
        Budget(per_type(4, 4)),
        unspecified=_at_minus_infinity,
        side=lambda tie, x: exact_sum(x * x, 3 * x, -6 * tie),
        samples=Samples(between(-2.5, 5), _HAS_A_LIMIT),
    ),
    _activation(
        "linear",
        lambda x, alpha, beta: alpha * x + beta,
        Kind.COMPOSITE,
        Budget(per_type(2, 2)),
        parameters={"alpha": double(1), "beta": double(0)},
        side=_affine_side,
        samples=Samples(
            between(1.5, 5),
            typical=lambda s: s.call(s.x, alpha=1.5, beta=0.25),
            variants=settings({}, {"alpha": -0.3}, {"beta": 0.7}),
            twins={"alpha": 3.0, "beta": 3.0},
        ),
    ),
    _smooth(
        "sigmoid",
        sigmoid,
        budget=Budget(per_type(34, 10)),
        bounds=within(0, 1),
        precise=lambda mp, x: 1 / (1 + mp.exp(-x)),
        samples=Samples(between(-9, 9), Group.ACTIVATION),
    ),
    _smooth(
        "softplus",
        _softplus,
        budget=Budget(per_type(18, 18)),
        bounds=NOT_NEGATIVE,
        precise=lambda mp, x: mp.log1p(mp.exp(x)),
        samples=Samples(between(-9, 9), _HAS_A_LIMIT),
    ),
    _smooth(
        "softsign",
        lambda x: x / (1 + abs(x)),
        budget=Budget(per_type(3, 3)),
        unspecified=np.isinf,
        precise=lambda mp, x: x / (1 + abs(x)),
        samples=Samples(groups=Group.ACTIVATION),
    ),
    _smooth(
        "tanh",
        np.tanh,
        budget=Budget(per_type(16, 16)),
        bounds=within(-1, 1),
        precise=lambda mp, x: mp.tanh(x),
        samples=Samples(groups=Group.ACTIVATION),
    ),
)
