"""Elementwise functions of one operand."""

from functools import partial

import numpy as np

from opfarm_suites.numerics.formulas import Value
from opfarm_suites.operators.definition import ANY, NOT_NEGATIVE, SIGNED, Budget, Kind, Operator
from opfarm_suites.tensor import Array

_unary = partial(Operator, elementwise=True)
_alone = partial(Budget, in_graphs=False)


def _erf(x: Value) -> Value:
    from scipy.special import erf

    return erf(x)


def _sign(x: Array) -> Array:
    """WebNN gives 0 for whatever is neither above nor below zero, and so for NaN."""
    return np.where(x < 0, -1, x > 0).astype(x.dtype)


FAMILY = (
    _unary("identity", lambda x: x, Kind.MOVE, dtypes=ANY),
    _unary("abs", np.abs, Kind.EXACT, dtypes=SIGNED, bounds=NOT_NEGATIVE),
    _unary("neg", np.negative, Kind.EXACT, dtypes=SIGNED),
    _unary("sign", _sign, Kind.EXACT, dtypes=SIGNED, formula=np.sign, jumps=True),
    _unary("ceil", np.ceil, Kind.EXACT, jumps=True),
    _unary("floor", np.floor, Kind.EXACT, jumps=True),
    _unary("roundEven", np.rint, Kind.EXACT, jumps=True),
    _unary("reciprocal", lambda x: 1 / x, Kind.FLAT, _alone((2, 2))),
    _unary("sqrt", np.sqrt, Kind.FLAT, _alone((1, 1)), monotonic=True),
    _unary("exp", np.exp, Kind.FLAT, _alone((32, 1)), bounds=NOT_NEGATIVE, monotonic=True),
    _unary("log", np.log, Kind.FLAT, _alone((8, 8)), monotonic=True),
    _unary("sin", np.sin, Kind.COMPOSITE, _alone(absolute=(2**-10, 2**-7))),
    _unary("cos", np.cos, Kind.COMPOSITE, _alone(absolute=(2**-10, 2**-7))),
    _unary("tan", np.tan, Kind.COMPOSITE, _alone(absolute=(2**-10, 2**-9))),
    _unary("erf", _erf, Kind.COMPOSITE, _alone(absolute=(2**-10, 2**-9)), monotonic=True),
)
