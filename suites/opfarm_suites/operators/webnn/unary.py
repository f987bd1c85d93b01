"""Elementwise functions of one operand."""

import math
from functools import partial

import numpy as np

from opfarm_suites.cases.recipes import LogUniform
from opfarm_suites.operators.definition import ANY, NOT_NEGATIVE, SIGNED, Budget, Kind, Operator, per_type
from opfarm_suites.operators.samples import Data, Group, Samples, between, magnitudes, up_to
from opfarm_suites.tensor import Array

_unary = partial(Operator, elementwise=True)
_rounding = partial(_unary, kind=Kind.EXACT, jumps=True, samples=Samples(between(-100, 100), Group.ROUNDING))
_POSITIVE = Samples(Data.all(LogUniform(low=0.01, high=100)))
_ONE_TURN = Samples(between(-math.pi, math.pi), Group.TRIGONOMETRY)
_alone = partial(Budget, in_graphs=False)
_absolute = partial(_alone, per_type(0, 0))


def _erf(x: Array) -> Array:
    from scipy.special import erf

    return erf(x)


def _sign(x: Array) -> Array:
    """WebNN gives 0 for whatever is neither above nor below zero, and so for NaN."""
    return np.where(x < 0, -1, x > 0).astype(x.dtype)


FAMILY = (
    _unary("identity", lambda x: x, Kind.MOVE, dtypes=ANY),
    _unary("abs", np.abs, Kind.EXACT, dtypes=SIGNED, bounds=NOT_NEGATIVE),
    _unary("neg", np.negative, Kind.EXACT, dtypes=SIGNED),
    _unary(
        "sign",
        _sign,
        Kind.EXACT,
        dtypes=SIGNED,
        formula=np.sign,
        jumps=True,
        samples=Samples(integers=partial(up_to, 9)),
    ),
    _rounding("ceil", np.ceil),
    _rounding("floor", np.floor),
    _rounding("roundEven", np.rint),
    _unary(
        "reciprocal",
        lambda x: 1 / x,
        Kind.FLAT,
        _alone(per_type(2, 2)),
        samples=Samples(Data.all(magnitudes(0.01, 100))),
    ),
    _unary("sqrt", np.sqrt, Kind.FLAT, _alone(per_type(1, 1)), monotonic=True, samples=_POSITIVE),
    _unary(
        "exp",
        np.exp,
        Kind.FLAT,
        _alone(per_type(32, 1)),
        bounds=NOT_NEGATIVE,
        monotonic=True,
        precise=lambda mp, x: mp.exp(x),
        samples=Samples(between(-9, 9)),
    ),
    _unary(
        "log",
        np.log,
        Kind.FLAT,
        _alone(per_type(8, 8)),
        monotonic=True,
        precise=lambda mp, x: mp.log(x),
        samples=_POSITIVE,
    ),
    _unary(
        "sin",
        np.sin,
        Kind.COMPOSITE,
        _absolute(per_type(2**-10, 2**-7)),
        precise=lambda mp, x: mp.sin(x),
        samples=_ONE_TURN,
    ),
    _unary(
        "cos",
        np.cos,
        Kind.COMPOSITE,
        _absolute(per_type(2**-10, 2**-7)),
        precise=lambda mp, x: mp.cos(x),
        samples=_ONE_TURN,
    ),
    _unary(
        "tan",
        np.tan,
        Kind.COMPOSITE,
        _absolute(per_type(2**-10, 2**-9)),
        precise=lambda mp, x: mp.tan(x),
        samples=Samples(between(-1.5, 1.5), Group.TRIGONOMETRY),
    ),
    _unary(
        "erf",
        _erf,
        Kind.COMPOSITE,
        _absolute(per_type(2**-10, 2**-9)),
        monotonic=True,
        precise=lambda mp, x: mp.erf(x),
        samples=Samples(between(-3, 3)),
    ),
)
