"""Models of a correct implementation: how far each elementary operation may be off, and how errors add up.

An error is an absolute distance from the true value. An infinite one means that nothing is promised.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, Literal

import numpy as np

from opfarm_suites.dtypes import Array, DType, float_format, wide
from opfarm_suites.numerics.scans import all_finite, greatest, has_below, least, some

FLOAT32_MAX = float_format(DType.FLOAT32.numpy).highest
FLOAT32_NORMAL = float_format(DType.FLOAT32.numpy).smallest_normal

_EXPONENT = np.uint64(0x7FF << 52)
_PAIRED = (DType.FLOAT32, DType.FLOAT16)
"""The types that WPT and WGSL give figures for, in the order of each pair of figures here."""
MOST_IN_BFLOAT16 = 4
"""A bfloat16 function gets float16's budget, up to so many ULP: float16's 16 would pass an error of 12%.

WPT has no figures for bfloat16. Those of float16 suit it, since both are usually computed in float32.
"""
CAPS = {DType.FLOAT32: 8192, DType.FLOAT16: 32, DType.BFLOAT16: 8}
"""The cap on any step's budget in ULP. Without it, a long sum that is percents off would pass."""


def is_often_flushed(dtype: DType) -> bool:
    """Many devices flush float32's subnormals. Those of a type with less range are normal in float32."""
    return dtype.is_float and float_format(dtype.numpy).smallest_normal <= FLOAT32_NORMAL


@dataclass(frozen=True)
class Sum:
    """What a model needs to know about the finite terms of some sums."""

    terms: int
    operations: int
    total: Array
    magnitude: Array
    """The sum of the terms' magnitudes."""
    root_square: Array
    """The root of the sum of their squares. Only a statistical model gets it; the others, the magnitude."""
    repeats: bool
    """Whether a few values make up all the terms. Only a statistical model is told."""


class Arithmetic(ABC):
    """Arithmetic in one float type."""

    POWER: ClassVar[Literal[1, 2]]
    """Whether errors add up, or their squares do."""
    STATISTICAL: ClassVar[bool] = False
    """Whether errors are standard deviations, and not bounds."""
    FAITHFUL: ClassVar[tuple[str, ...]] = ("add", "subtract", "multiply")
    """The functions that give the exact result where the type holds it."""

    def __init__(self, dtype: DType) -> None:
        limits = float_format(dtype.numpy)
        self.dtype = dtype
        self.epsilon = limits.epsilon
        self.subnormal = limits.smallest_subnormal
        self.normal = limits.smallest_normal
        self.largest = limits.highest
        self.overflow = (self.largest + limits.beyond) / 2
        """The magnitude from which a value rounds to infinity."""
        self._column = _PAIRED.index(dtype.budgeted_as)
        self._flushes = is_often_flushed(dtype)

    def pick(self, pair: tuple[float, float]) -> float:
        """Of a figure for float32 and one for float16, the one that this type takes."""
        return pair[self._column]

    def ulp(self, value: Array) -> Array:
        """The unit that errors are counted in."""
        return self.spacing(value)

    def spacing(self, value: Array) -> Array:
        """The type's spacing at each value, continued past its range. It is 0 at NaN and infinity."""
        binade = (wide(value).view(np.uint64) & _EXPONENT).view(np.float64)
        spacing: Array = np.maximum(binade * self.epsilon, self.subnormal)
        return spacing if greatest(spacing) < math.inf else np.where(spacing < math.inf, spacing, 0.0)

    def holds(self, value: Array) -> Array:
        """Where a finite value needs no more digits than the type has."""
        units = value / self.spacing(value)
        return np.asarray(units == np.rint(units))

    def may_overflow(self, value: Array, error: Array | float) -> Array:
        """Where a finite value may become infinite in this type."""
        reach = abs(value) + error
        return np.asarray((reach >= self.overflow) & (reach < math.inf))

    def combine(self, errors: Sequence[Array]) -> Array:
        """The error that several causes make together."""
        if len(errors) == 1 or self.POWER == 1:
            return reduce(np.add, errors)
        return np.sqrt(reduce(np.add, map(np.square, errors)))

    @abstractmethod
    def own(self, function: str, value: Array, *operands: Array) -> Array | None:
        """What a function, under numpy's name for it, adds on exact operands. None if it is exact."""

    @abstractmethod
    def operand(self, value: Array, error: Array | None) -> Array | None:
        """The error of a value as an operation reads it."""

    def result(self, value: Array, error: Array) -> Array:
        """The error of a value as an operation writes it."""
        return error

    @abstractmethod
    def accumulation(self, magnitude: Array, operations: int) -> Array:
        """The error of that many roundings in any order, none of them at more than this magnitude."""

    def summation(self, parts: Sum) -> Array:
        return self.accumulation(parts.magnitude, parts.operations)

    def at_rest(self, value: Array, error: Array | None) -> tuple[Array, Array | None]:
        """A value between two steps, where a backend may keep more range than the type has, or overflow."""
        overflows = self.may_overflow(value, _or_zero(error))
        return value, _only(~overflows, _or_zero(error)) if some(overflows) else error

    @property
    @abstractmethod
    def accumulator(self) -> tuple[float, float]:
        """The normal range of partial sums and products."""

    def flushable(self, value: Array, error: Array) -> Array:
        """The error of a value that may become zero wherever it may be subnormal."""
        size = abs(value)
        nearest = size - error
        if least(nearest) >= self.normal or not some(subnormal := (nearest < self.normal) & (size > 0)):
            return error
        return np.where(subnormal, np.fmax(size, error), error)


class Default(Arithmetic):
    """Each operation has WPT's budget, and errors add up as a root sum of squares.

    A formula's inner values may have any exponent: a square that overflows is the implementation's
    fault. Partial sums have float32's range in every type, since a float16 accumulator is one too.
    """

    POWER: ClassVar[Literal[1, 2]] = 2
    FAITHFUL = (*Arithmetic.FAITHFUL, "divide")

    def budget(self, function: str) -> float:
        """In ULP."""
        published = self.pick(WPT_ULP[function])
        return min(published, MOST_IN_BFLOAT16) if self.dtype is DType.BFLOAT16 else published

    def own(self, function: str, value: Array, *operands: Array) -> Array | None:
        if function not in WPT_ULP:
            return None
        error = self.budget(function) * self.ulp(value)
        if function == "exp" and not all_finite(operands[0]):
            # What is masked with -infinity contributes nothing at all.
            return np.where(operands[0] == -math.inf, 0.0, error)
        if function in _WPT_ABSOLUTE:
            return np.fmax(error, self.beyond_ulp(function, value, operands[0]))
        return error

    def beyond_ulp(self, function: str, value: Array, x: Array) -> Array:
        """For a function to which WPT gives an absolute bound, the part of it that sound algorithms need.

        A fitted polynomial has an absolute error, which never excuses much of a small result. Reducing
        the argument of a periodic function moves it by a few of its ULP.
        """
        # The usual erf is 1 minus a product, and so has few digits left near zero.
        error = np.minimum(_FIT, abs(value) / (2 if function == "erf" else 256))
        if function != "erf":
            slope = 1 + value**2 if function == "tan" else np.sqrt(1 - value**2)
            error = np.fmax(error, self.pick((4, 2)) * self.epsilon * abs(x) * slope)
        capped: Array = np.minimum(error, self.pick(_WPT_ABSOLUTE[function]))
        return capped

    def operand(self, value: Array, error: Array | None) -> Array | None:
        # Flushing an input is a finding of its own.
        if error is None or not self._flushes:
            return error
        flushed = self.flushable(value, error)
        return error if flushed is error else np.where(error > 0, flushed, 0.0)

    def accumulation(self, magnitude: Array, operations: int) -> Array:
        error = min(operations, CAPS[self.dtype]) * self.ulp(magnitude)
        # Partial sums may be flushed as well, which only shows at the very bottom of the range.
        return np.where(magnitude == 0, 0.0, error + np.minimum(magnitude, operations * FLOAT32_NORMAL))

    @property
    def accumulator(self) -> tuple[float, float]:
        return FLOAT32_NORMAL, FLOAT32_MAX


WPT_ULP = {
    **dict.fromkeys(("add", "subtract", "multiply", "sqrt"), (1, 1)),
    "divide": (2, 2),
    "exp": (32, 1),
    "log": (8, 8),
    "power": (32, 2),
    "tanh": (16, 16),
    # WPT has no figure in ULP for these. They get those of their relatives, and of OpenCL.
    "expm1": (32, 1),
    "log1p": (8, 8),
    **dict.fromkeys(("sin", "cos"), (4, 2)),
    **dict.fromkeys(("erf", "erfc"), (16, 2)),
    "tan": (5, 2),
}
_WPT_ABSOLUTE = {
    "sin": (2**-10, 2**-7),
    "cos": (2**-10, 2**-7),
    "tan": (2**-10, 2**-9),
    "erf": (2**-10, 2**-9),
}
_FIT = 2.0**-20
"""The absolute error of a good float32 approximation to a function that reaches 1."""


class InStep(Default):
    """Errors add up in full, as jumps do, and as roundings do that recur at every time step."""

    POWER = 1

    def result(self, value: Array, error: Array) -> Array:
        """After a jump, a function makes its own error at the value that was jumped to."""
        return error * (1 + self.pick((32, 2)) * self.epsilon)


class Nearest(Default):
    """The worst that correctly rounded operations can do: half a ULP each, and all in one direction.

    From five like roundings on, that is more than the root sum of squares of whole ULP.
    """

    POWER = 1

    def ulp(self, value: Array) -> Array:
        return self.spacing(value) / 2

    def budget(self, function: str) -> float:
        return 1

    def beyond_ulp(self, function: str, value: Array, x: Array) -> Array:
        return np.zeros_like(value)


class Unflushed(Default):
    """Subnormal inner values are kept."""

    def operand(self, value: Array, error: Array | None) -> Array | None:
        return error


class Exact(Default):
    """Nothing is rounded, so all that remains is what WebNN leaves open."""

    def ulp(self, value: Array) -> Array:
        return np.zeros(np.shape(value))

    def accumulation(self, magnitude: Array, operations: int) -> Array:
        return np.zeros(np.shape(magnitude))

    def own(self, function: str, value: Array, *operands: Array) -> None:
        return None


class Unrounded(Exact):
    """Nothing is rounded, but the inputs are not known to give exact results, so every formula is run."""


class Wgsl(Arithmetic):
    """WGSL's section "Floating Point Accuracy". Errors add up in full, as its intervals do."""

    POWER = 1

    def own(self, function: str, value: Array, *operands: Array) -> Array | None:
        x = operands[0]
        match function:
            case "add" | "subtract" | "multiply":
                return self.ulp(value)
            case "divide":
                divisor = abs(operands[1])
                return _only((self.normal <= divisor) & (divisor <= 1 / self.normal), 2.5 * self.ulp(value))
            case "sqrt":  # as 1 / inverseSqrt(x)
                return _only(x > 0, 2 * self.ulp(1 / value) * x + 2.5 * self.ulp(value))
            case "exp":
                return self._exp(x, value)
            case "expm1":
                return self._exp(x, value + 1) + self.ulp(value)
            case "log":
                return self._log(x, value)
            case "log1p":
                return np.asarray(self._log(1 + x, value) + self.ulp(1 + x) / (1 + x))
            case "power":
                return self._power(x, operands[1], value)
            case "sin" | "cos":
                return _only(abs(x) <= math.pi, self.pick(_WGSL_TRIGONOMETRY))
            case "tan":
                return self._tan(x, value)
            case "tanh":
                return self._tanh(x, value)
            case "erf" | "erfc":  # WGSL has neither, so a shader's own is held to WPT's bound
                return np.full(np.shape(value), self.pick(_WPT_ABSOLUTE["erf"]))
        return None

    def operand(self, value: Array, error: Array | None) -> Array | None:
        if error is not None or has_below(value, self.normal):
            error = self.flushable(value, np.zeros(()) if error is None else error)
        return error if all_finite(value) else _only(np.isfinite(value), _or_zero(error))

    def result(self, value: Array, error: Array) -> Array:
        flushed = self.flushable(value, error)
        if -self.largest <= least(value) and greatest(value) <= self.largest:
            return flushed
        return _only(abs(value) <= self.largest, flushed)

    def accumulation(self, magnitude: Array, operations: int) -> Array:
        return np.asarray(operations * self.ulp(magnitude) + np.minimum(magnitude, operations * self.normal))

    @property
    def accumulator(self) -> tuple[float, float]:
        return self.normal, self.largest

    def _exp(self, x: Array, value: Array) -> Array:
        error: Array = (self.pick((3, 1)) + 2 * abs(x)) * self.ulp(value)
        return error

    def _log(self, x: Array, value: Array) -> Array:
        return np.where((x >= 0.5) & (x <= 2), self.pick((2**-21, 2**-7)), 3 * self.ulp(value))

    def _power(self, x: Array, y: Array, value: Array) -> Array:
        """WGSL bounds a power as exp2(y * log2(x))."""
        logarithm = np.log2(x)
        exponent = y * logarithm
        slack = abs(y) * self._log(x, logarithm) + self.ulp(exponent)
        return _only(x > 0, value * (np.exp2(slack) - 1) + self._exp(exponent, value))

    def _tan(self, x: Array, value: Array) -> Array:
        """WGSL bounds a tangent as sin(x) / cos(x)."""
        slack = self.pick(_WGSL_TRIGONOMETRY)
        divisor = abs(np.cos(x)) - slack
        error = slack * (1 + abs(value)) / divisor + 2.5 * self.ulp(value)
        return _only((abs(x) <= math.pi) & (divisor > 0), error)

    def _tanh(self, x: Array, value: Array) -> Array:
        """The looser of an absolute bound and sinh(x) / cosh(x), which are both made of exp."""
        large = np.exp(abs(x))
        twice_cosh = large + 1 / large
        slack = self._exp(x, large) + self._exp(x, 1 / large) + self.ulp(twice_cosh)
        error = slack * (1 + abs(value)) / twice_cosh + 2.5 * self.ulp(value)
        return _only(large <= self.largest, np.maximum(error, 1e-5))


_WGSL_TRIGONOMETRY = (2**-11, 2**-7)


def _only(promised: Array, error: Array | float) -> Array:
    return np.where(promised, error, math.inf)


def _or_zero(error: Array | None) -> Array | float:
    return 0.0 if error is None else error
