"""The two kinds of tame data that generators start from: ordinary values, and probes of shapes."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from opfarm_suites.cases.recipes import Integers, LogUniform, Planted, Ramp, Recipe, Uniform
from opfarm_suites.generators.notation.draft import Operand
from opfarm_suites.generators.notation.groups import (
    COMPARISONS,
    CONVOLUTIONS,
    LOGIC,
    MOVES,
    PRODUCTS,
    RECURRENT,
    names,
)
from opfarm_suites.tensor import DType


@dataclass(frozen=True)
class Data:
    """The recipes of a call's first operand and of the rest."""

    first: Recipe
    rest: Recipe
    exact: bool = False
    constant: bool = False
    """The rest are constants, as weights usually are."""

    @classmethod
    def all(cls, recipe: Recipe) -> "Data":
        return cls(recipe, recipe)

    def led_by(self, first: Recipe) -> "Data":
        return replace(self, first=first, exact=False)

    def x(self, *shape: int) -> Operand:
        return Operand(shape, self.first)

    def other(self, *shape: int) -> Operand:
        return Operand(shape, self.rest, constant=self.constant)


def uniform(low: float, high: float) -> Uniform:
    return Uniform(low=low, high=high)


def magnitudes(low: float, high: float) -> LogUniform:
    return LogUniform(low=low, high=high, sign="both")


def integers(low: int, high: int, step: int = 1) -> Integers:
    return Integers(low=low, high=high, step=step)


def is_signed(dtype: DType) -> bool:
    return dtype.numpy.kind != "u"


def largest(dtype: DType) -> float:
    return float(np.finfo(dtype.numpy).max) if dtype.is_float else np.iinfo(dtype.numpy).max


def whole_limit(dtype: DType) -> int:
    """The type holds every whole number from 0 to this one."""
    return 1 << (np.finfo(dtype.numpy).nmant + 1) if dtype.is_float else np.iinfo(dtype.numpy).max


SIGNED = Data.all(uniform(-1, 1))

# Terms have one sign and results stay clear of zero. Where they cancel, max ULP measures how near to zero
# the luckiest result fell, and says nothing about the device. The cancellation family has those inputs.
_ORDINARY_FLOATS = {
    operator: data
    for operators, data in {
        "cos sin": Data.all(uniform(-math.pi, math.pi)),
        "tan": Data.all(uniform(-1.5, 1.5)),
        "exp sigmoid softplus": Data.all(uniform(-9, 9)),
        "ceil floor roundEven": Data.all(uniform(-100, 100)),
        "log sqrt": Data.all(LogUniform(low=0.01, high=100)),
        "add sub mul div reciprocal": Data.all(magnitudes(0.01, 100)),
        "pow": Data(LogUniform(low=0.1, high=10), uniform(-3, 3)),
        "cast": Data.all(uniform(0, 100)),
        "erf gelu softmax": Data.all(uniform(-3, 3)),
        "hardSigmoid": Data.all(uniform(-2, 4)),
        "hardSwish": Data.all(uniform(-2.5, 5)),
        "linear reduceLogSum reduceLogSumExp": Data.all(uniform(1.5, 5)),
        "reduceProduct": Data.all(magnitudes(0.7, 1.4)),
        "batchNormalization": Data(uniform(2, 6), uniform(0.5, 1)),
        "instanceNormalization layerNormalization": Data(uniform(-1, 1), uniform(0.5, 1)),
        "averagePool2d cumulativeSum reduceMean reduceSum resample2d": Data.all(uniform(0.1, 1)),
        " ".join((*PRODUCTS, *CONVOLUTIONS)): Data.all(uniform(0.1, 1)),
        " ".join(RECURRENT): Data(uniform(0.1, 1), uniform(0.01, 0.25)),
        "isInfinite isNaN": Data.all(
            Planted(base=uniform(-5, 5), at=(0, 2, 5), values=(math.nan, math.inf, -math.inf), every=7)
        ),
    }.items()
    for operator in names(operators)
}


@cache
def ordinary_data(operator: str, dtype: DType) -> Data:
    """Values well inside the operator's domain, whose results neither overflow nor cancel."""
    if operator in COMPARISONS:
        return Data.all(integers(-2 if is_signed(dtype) else 0, 2))
    if operator in (*LOGIC, "logicalNot"):
        return Data.all(integers(0, 2))
    if dtype.is_float:
        return _ORDINARY_FLOATS.get(operator, Data.all(uniform(-5, 5)))
    return _ordinary_integers(operator, dtype)


def _ordinary_integers(operator: str, dtype: DType) -> Data:
    top = min(whole_limit(dtype), 500)
    sign = -1 if is_signed(dtype) else 0
    match operator:
        case "sub" if not is_signed(dtype):
            return Data(integers(top // 2, top), integers(0, top // 2))
        case "add" | "sub" | "mul" | "prelu":
            top = min(top, math.isqrt(whole_limit(dtype)))
        case "div":
            return Data(integers(sign * top, top), integers(-9, 9, 2) if sign else integers(1, 9))
        case "pow":
            return Data(integers(sign * 3, 3), integers(0, 4))
        case "reduceProduct":
            return Data.all(integers(-7 if sign else 1, 7, 2))
        case "clamp" | "sign":
            top = 9
        case "cast":
            return Data.all(integers(0, 100))
    return Data.all(integers(sign * top, top))


_SUMS = (*names("cumulativeSum reduceL1 reduceSum reduceSumSquare"), *PRODUCTS, *CONVOLUTIONS)


@cache
def probing_data(operator: str, dtype: DType, terms: int = 1) -> Data:
    """Small integers that vary by position and give an exact answer, with up to `terms` terms in a sum.

    Ordinary data stands in where the operator or the type cannot be exact.
    """
    if operator in MOVES:
        period, other = (2039, 2029) if dtype.numpy.itemsize > 1 else (127, 113)
        return Data(Ramp(start=1, period=period), Ramp(start=period, step=-1, period=other), exact=True)
    if operator in ("add", "sub", "mul", "prelu"):
        return replace(_ordinary_integers(operator, DType.INT8 if is_signed(dtype) else dtype), exact=True)
    if operator == "reduceProduct":
        units = integers(-1 if is_signed(dtype) else 1, 1, 2)
        factors = Planted(base=units, at=(1, 6, 12, 29), values=(2, 3, 2, 3))
        return Data(factors, factors, exact=True)
    if operator in _SUMS:
        # No term is zero, so dropping any one changes the sum.
        for top in (7, 3, 1):
            if terms * top * top <= whole_limit(dtype):
                odd = integers(-top if is_signed(dtype) else 1, top, 2)
                return Data(odd, odd, exact=True)
    return ordinary_data(operator, dtype)
