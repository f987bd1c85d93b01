"""The error that sound arithmetic typically shows, where the other models bound the worst that it can."""

import math

import numpy as np

from opfarm_suites.numerics.arithmetic import FLOAT32_NORMAL, WPT_ULP, Default, Sum
from opfarm_suites.tensor import Array, DType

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

    def ulp(self, value: Array) -> Array:
        return _DEVIATION * self.spacing(value)

    def own(self, function: str, value: Array, *operands: Array) -> Array | None:
        error = super().own(function, value, *operands)
        if error is not None and self.dtype is DType.FLOAT16:
            # WPT's larger figures are float32's, repeated. Real float16 functions are within 2 ULP.
            return error * min(1, 2 / self.pick(WPT_ULP[function]))
        return error

    def beyond_ulp(self, function: str, value: Array, x: Array) -> Array:
        return _DEVIATION * super().beyond_ulp(function, value, x)

    def accumulation(self, magnitude: Array, operations: int) -> Array:
        # Between ULP at the two ends of a binade this takes the larger, as a product passes through both.
        unit = np.maximum(self._sums.epsilon * magnitude, self._sums.subnormal)
        return self._accumulated(magnitude, magnitude, operations, math.sqrt(operations) * unit, 1.0)

    def summation(self, parts: Sum) -> Array:
        usual = np.maximum(abs(parts.total), parts.root_square)
        # Terms that are sorted by sign take a partial sum far past the total.
        partial = np.maximum(usual, parts.magnitude / self._sums.pick((4, 16)))
        walk = 0.6 * math.sqrt(parts.operations) * self._sums.spacing(partial)
        # Roundings stop cancelling when the terms are alike, or when a few of them swallow the others.
        alike = (parts.total / parts.root_square) ** 2 / parts.terms
        lopsided = 2 * (parts.root_square / parts.magnitude) ** 2
        share = np.fmin(np.maximum(alike, lopsided), 1)
        return self._accumulated(usual, parts.magnitude, parts.terms, walk, share)

    def _accumulated(
        self, size: Array, magnitude: Array, terms: int, walk: Array, share: Array | float
    ) -> Array:
        """A random walk of roundings, the drift of those that go one way, and two of the result."""
        drift = 0.3 * share * min(terms, self._sums.pick(self.CAP)) * self._sums.spacing(size)
        error = _DEVIATION * self.combine([walk, drift, math.sqrt(2) * self.spacing(size)])
        return np.where(magnitude == 0, 0.0, error + np.minimum(magnitude, terms * FLOAT32_NORMAL))

    def at_least_rounded(self, value: Array, error: Array | None) -> Array:
        """The error of a step's result, which is rounded to the type and may then be flushed."""
        least = np.asarray(self.operand(value, self.ulp(value)))
        return least if error is None else np.fmax(least, error)

    def at_rest(self, value: Array, error: Array | None) -> tuple[Array, Array | None]:
        """A recurrence forgets old errors, which only drawing them and going on can show."""
        return self._noise.disturbed(value, self.at_least_rounded(value, error)), None


class Noise:
    """Draws that are the same on every machine: PCG64's raw stream, as in the recipes."""

    def __init__(self) -> None:
        self._stream = np.random.PCG64(_SEED)

    def uniform(self, like: Array) -> Array:
        """From -1 to 1."""
        words: Array = self._stream.random_raw(like.size)
        return (words.view(np.int64) * 2.0**-63).reshape(like.shape)

    def disturbed(self, value: Array, deviation: Array) -> Array:
        """A quarter of the variance is shared by all elements, since a function is often biased."""
        bias = np.copysign(0.5, self.uniform(np.zeros(()))) * np.sign(value)
        moved = value + deviation * (1.5 * self.uniform(value) + bias)
        # Where nothing is promised there is nothing to draw, and the bound stays infinite.
        return np.where(np.isfinite(moved), moved, value)
