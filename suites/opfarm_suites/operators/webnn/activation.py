"""Activations. Their formulas keep the tails accurate, so a tail is judged at its own scale.

`np.maximum` and `np.minimum` stand for WebNN's max and min, which leave NaN open. `np.fmax` and
`np.fmin` serve where a NaN reaches the result by another way.
"""

import math
from functools import partial

import numpy as np

from opfarm_suites.errors import BadInput
from opfarm_suites.numerics.formulas import Value
from opfarm_suites.operators.definition import (
    ANY,
    NOT_NEGATIVE,
    SIGNED,
    Budget,
    Kind,
    Operator,
    Range,
    within,
)
from opfarm_suites.operators.parameters import double, element
from opfarm_suites.operators.shapes import broadcast_operands
from opfarm_suites.tensor import Array, Shape, TensorType

_activation = partial(Operator, elementwise=True)


def relu(x: Value) -> Value:
    return np.maximum(x, 0)


def sigmoid(x: Value) -> Value:
    return 1 / (1 + np.exp(-x))


def _clamp(x: Array, min_value: float, max_value: float) -> Array:
    return np.where(x < min_value, min_value, np.where(x > max_value, max_value, x))


def _clamp_formula(x: Value, min_value: float, max_value: float) -> Value:
    """An infinite bound is no operand, or WGSL would promise nothing for any element."""
    raised = np.maximum(x, x if min_value == -math.inf else min_value)
    return np.minimum(raised, raised if max_value == math.inf else max_value)


def _clamp_shape(x: TensorType, min_value: float, max_value: float) -> Shape:
    if min_value > max_value:
        raise BadInput(f"minValue {min_value} is above maxValue {max_value}")
    return x.shape


def _clamp_bounds(x: Range, min_value: float, max_value: float) -> Range:
    return np.clip(x[0], min_value, max_value), np.clip(x[1], min_value, max_value)


def _prelu(x: Array, slope: Array) -> Array:
    return np.where(x < 0, slope * x, x)


def _prelu_formula(x: Value, slope: Value) -> Value:
    return np.maximum(x, 0) + slope * np.minimum(x, 0)


def _elu(x: Value, alpha: float) -> Value:
    return np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0))


def _gelu(x: Value) -> Value:
    from scipy.special import erfc

    return 0.5 * x * erfc(-x / math.sqrt(2))


def _hard_sigmoid(x: Value, alpha: float, beta: float) -> Value:
    return np.maximum(np.minimum(alpha * x + beta, 1), 0)


def _hard_swish(x: Value) -> Value:
    return x * (np.fmax(np.fmin(x + 3, 6), 0) / 6)


def _softplus(x: Value) -> Value:
    return np.fmax(x, 0) + np.log1p(np.exp(-abs(x)))


def _at_minus_infinity(x: Array) -> Array:
    """There WebNN's formula gives NaN, and the function has a limit."""
    return np.asarray(x == -math.inf)


FAMILY = (
    _activation(
        "relu",
        lambda x: np.where(x <= 0, 0, x),
        Kind.EXACT,
        dtypes=SIGNED,
        formula=relu,
        bounds=lambda x: (np.maximum(x[0], 0), np.maximum(x[1], 0)),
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
        bounds=_clamp_bounds,
    ),
    _activation(
        "prelu",
        _prelu,
        Kind.ROUNDED,
        Budget((1, 1)),
        SIGNED,
        arguments=("input", "slope"),
        shape=broadcast_operands,
        formula=_prelu_formula,
        # WebNN's formula multiplies such a slope by zero, where a selection never reads it.
        unspecified=lambda x, slope: (x >= 0) & ~np.isfinite(slope),
    ),
    _activation(
        "leakyRelu",
        lambda x, alpha: np.where(x < 0, alpha * x, x),
        Kind.COMPOSITE,
        Budget((1, 2)),
        parameters={"alpha": double(0.01)},
        formula=lambda x, alpha: _prelu_formula(x, alpha),
    ),
    _activation("elu", _elu, Kind.FLAT, Budget((18, 18)), parameters={"alpha": double(1)}, monotonic=True),
    _activation("gelu", _gelu, Kind.COMPOSITE, Budget((18, 18)), unspecified=_at_minus_infinity),
    _activation(
        "hardSigmoid",
        _hard_sigmoid,
        Kind.COMPOSITE,
        Budget((2, 2)),
        parameters={"alpha": double(0.2), "beta": double(0.5)},
        bounds=within(0, 1),
        monotonic=True,
    ),
    _activation("hardSwish", _hard_swish, Kind.COMPOSITE, Budget((4, 4)), unspecified=_at_minus_infinity),
    _activation(
        "linear",
        lambda x, alpha, beta: alpha * x + beta,
        Kind.COMPOSITE,
        Budget((2, 2)),
        parameters={"alpha": double(1), "beta": double(0)},
    ),
    _activation("sigmoid", sigmoid, Kind.FLAT, Budget((34, 10)), bounds=within(0, 1), monotonic=True),
    _activation("softplus", _softplus, Kind.FLAT, Budget((18, 18)), bounds=NOT_NEGATIVE, monotonic=True),
    _activation(
        "softsign",
        lambda x: x / (1 + abs(x)),
        Kind.FLAT,
        Budget((3, 3)),
        unspecified=np.isinf,
        monotonic=True,
    ),
    _activation("tanh", np.tanh, Kind.FLAT, Budget((16, 16)), bounds=within(-1, 1), monotonic=True),
)
