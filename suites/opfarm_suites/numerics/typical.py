"""The error that sound arithmetic typically shows, where the other models bound the worst that it can."""

import math

import numpy as np

from opfarm_suites.numerics.arithmetic import CAPS, FLOAT32_NORMAL, Default, Sum
from opfarm_suites.tensor import Array, DType, Shape

_DEVIATION = 1 / math.sqrt(12)
"""The standard deviation of one rounding, in ULP."""
_SEED = 0


class Typical(Default):
    """Errors are standard deviations. A budget of n ULP counts as one rounding to n times the spacing."""

    STATISTICAL = True

    def __init__(self, dtype: DType, wide_sums: bool, noise: "Noise") -> None:
        super().__init__(dtype)
        self._sums = Default(DType.FLOAT32 if wide_sums else dtype)
        self._noise = noise
        self._habits: dict[Shape, Array] = {}

    def ulp(self, value: Array) -> Array:
        return _DEVIATION * self.spacing(value)

    def own(self, function: str, value: Array, *operands: Array) -> Array | None:
        error = super().own(function, value, *operands)
        if error is not None and self.dtype.budgeted_as is DType.FLOAT16:
            # WPT's larger figures are float32's, repeated. Real 16-bit functions are within 2 ULP.
            return error * min(1, 2 / self.budget(function))
        return error

    def beyond_ulp(self, function: str, value: Array, x: Array) -> Array:
        return _DEVIATION * super().beyond_ulp(function, value, x)

    def accumulation(self, magnitude: Array, operations: int) -> Array:
        # Between ULP at the two ends of a binade this takes the larger, as a product passes through both.
        unit = np.maximum(self._sums.epsilon * magnitude, self._sums.subnormal)
        return self._accumulated(magnitude, magnitude, operations, math.sqrt(operations) * unit, unit)

    def summation(self, parts: Sum) -> Array:
        usual = np.maximum(abs(parts.total), parts.root_square)
        # Terms that are sorted by sign take a partial sum far past the total.
        partial = np.maximum(usual, parts.magnitude / self._sums.pick((4, 16)))
        walk = 0.6 * math.sqrt(parts.operations) * self._sums.spacing(partial)
        # Roundings stop cancelling when the terms are alike, or when a few of them swallow the others.
        alike = (parts.total / parts.root_square) ** 2 / parts.terms
        lopsided = 2 * (parts.root_square / parts.magnitude) ** 2
        share = np.fmin(np.maximum(alike, lopsided), 1)
        # A run of equal terms is rounded the same way again and again, even if a later run cancels it.
        slip = self._sums.spacing(parts.magnitude / 2) if parts.repeats else share * self._sums.spacing(usual)
        return self._accumulated(usual, parts.magnitude, parts.terms, walk, slip)

    def _accumulated(self, size: Array, magnitude: Array, terms: int, walk: Array, slip: Array) -> Array:
        """A random walk of roundings, the drift of those that go one way, and two of the result."""
        drift = 0.3 * min(terms, CAPS[self._sums.dtype]) * slip
        error = _DEVIATION * self.combine([walk, drift, math.sqrt(2) * self.spacing(size)])
        return np.where(magnitude == 0, 0.0, error + np.minimum(magnitude, terms * FLOAT32_NORMAL))

    def at_least_rounded(self, value: Array, error: Array | None) -> Array:
        """The error of a step's result, which is rounded to the type and may then be flushed."""
        least = np.asarray(self.operand(value, self.ulp(value)))
        return least if error is None else np.fmax(least, error)

    def at_rest(self, value: Array, error: Array | None) -> tuple[Array, Array | None]:
        """A recurrence forgets old errors, which only drawing them and going on can show.

        Part of each draw is the same at every time step, as a gate's rounding is on a steady input.
        """
        if value.shape not in self._habits:
            self._habits[value.shape] = self._noise.uniform(value)
        deviation = self.at_least_rounded(value, error)
        return self._noise.disturbed(value, deviation, self._habits[value.shape]), None


class Noise:
    """Draws that are the same on every machine: PCG64's raw stream, as in the recipes."""

    def __init__(self) -> None:
        self._stream = np.random.PCG64(_SEED)

    def uniform(self, like: Array) -> Array:
        """Draws a number from -1 to 1 for each element."""
        words: Array = self._stream.random_raw(like.size)
        return (words.view(np.int64) * 2.0**-63).reshape(like.shape)

    def _by_value(self, value: Array) -> Array:
        """Draws numbers from -1 to 1 that are the same for equal values, as their rounding errors are."""
        words = value.astype(np.float32).reshape(-1).view(np.uint32) * (self._stream.random_raw(1) | 1)
        words = (words ^ (words >> 32)) * (self._stream.random_raw(1) | 1)
        draws: Array = words.view(np.int64) * 2.0**-63
        return draws.reshape(value.shape)

    def disturbed(self, value: Array, deviation: Array, habit: Array | float = 0.0) -> Array:
        """A quarter of the variance is shared by all elements, and so survives a long sum.

        A function is often biased toward or away from zero, and adding a constant rounds many values one way.
        """
        outward, upward = np.copysign(0.35, self.uniform(np.zeros(2)))
        own = 1.06 * (self.uniform(value) + self._by_value(value))
        moved = value + deviation * (own + outward * np.sign(value) + upward + habit)
        # Where nothing is promised there is nothing to draw, and the bound stays infinite.
        return np.where(np.isfinite(moved), moved, value)
