"""Elementwise functions of one operand."""

import math
from collections.abc import Callable
from dataclasses import replace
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


def _erf(x: Array) -> Array:
    from scipy.special import erf

    return erf(x)


def _sign(x: Array) -> Array:
    """WebNN gives 0 for whatever is neither above nor below zero, and so for NaN."""
    return np.where(x < 0, -1, x > 0).astype(x.dtype)


def _fitted(name: str, reference: Callable[[Array], Array], float16: float, samples: Samples) -> Operator:
    """A function that mpmath has under the same name, and to which WPT gives an absolute bound."""
    budget = _alone(per_type(0, 0), per_type(2**-10, float16, bfloat16=8 * float16))
    return _unary(
        name, reference, Kind.COMPOSITE, budget, precise=lambda mp, x: getattr(mp, name)(x), samples=samples
    )


FAMILY = (
    _unary("identity", lambda x: x, Kind.MOVE, dtypes=ANY),
    _unary("abs", np.abs, Kind.EXACT, dtypes=SIGNED, bounds=NOT_NEGATIVE, spellings=("torch.absolute",)),
    _unary("neg", np.negative, Kind.EXACT, dtypes=SIGNED, spellings=("torch.negative",)),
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
    _rounding("roundEven", np.rint, spellings=("onnx.Round", "torch.round")),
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
    _fitted("sin", np.sin, 2**-7, _ONE_TURN),
    _fitted("cos", np.cos, 2**-7, _ONE_TURN),
    _fitted("tan", np.tan, 2**-9, Samples(between(-1.5, 1.5), Group.TRIGONOMETRY)),
    replace(_fitted("erf", _erf, 2**-9, Samples(between(-3, 3))), monotonic=True),
)
