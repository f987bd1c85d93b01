"""Sorting differing elements into ordinary errors and the classes that are counted apart.

Each class is as narrow as its cause, since a profile may excuse whatever falls into it.
"""

from dataclasses import dataclass

import numpy as np

from opfarm_results.measuring import ulp
from opfarm_results.records.measurement import Deviation
from opfarm_suites.dtypes import Array, DType, float_format
from opfarm_suites.numerics.extremes import may_be_flushed

_ROUNDED_AWAY = 16
"""So few steps above zero, losing a subnormal is no evidence of a flush where the budget covers it."""


@dataclass(frozen=True)
class Standing:
    """Where each of some differing elements stands with one allowance."""

    within: Array
    open: Array
    """The allowance promises nothing."""
    flushed: Array
    """Flushing subnormals explains the difference."""


class Differences:
    """Elements whose bits differ from the expected ones, and that are not NaN on both sides."""

    def __init__(self, expected: Array, actual: Array, flushed: Array | None) -> None:
        self._expected, self._actual, self._flushed = expected, actual, flushed
        self._dtype = DType.of(expected)
        self.nan: Array = np.isnan(expected) | np.isnan(actual)
        self.steps = ulp.distance(expected, actual)
        self.steps[self.nan] = 2**64 - 1
        self.error = ulp.absolute_error(expected, actual)
        self.error[self.nan] = np.inf

    def standing(
        self, steps: float, absolute: Array | float, if_flushed: Array | float = 0.0, *, may_saturate: bool
    ) -> Standing:
        """`may_saturate` lets a value near the largest one stand for an expected infinity."""
        unbounded = np.full(self.nan.shape, absolute == np.inf)
        within = ((self.steps <= steps) | (self.error <= absolute)) & ~(self.nan | unbounded)
        if not may_saturate:
            within &= ~np.isinf(self._expected)
        # An error that the allowance covers needs no flush to explain it, unless a subnormal became zero.
        outside = ~(within | unbounded)
        flushed = np.zeros(self.nan.shape, bool)
        if may_be_flushed(self._dtype) and (zero := self._actual == 0).any():
            vanished = self._subnormal(self._expected) & (self.steps > min(steps, _ROUNDED_AWAY))
            flushed |= zero & (vanished | outside & self._nearly_subnormal(steps, absolute))
        if self._flushed is not None:
            flushed |= outside & self._right_for(self._flushed, steps, absolute)
            flushed |= outside & (if_flushed > 0) & (self.error <= absolute + if_flushed)
        return Standing(within, unbounded, flushed)

    def classes(self, standing: Standing, unspecified: Array) -> tuple[dict[Deviation, Array], Array]:
        """A mask for each class and one for the ordinary errors. Each element is in exactly one."""
        infinite = np.isinf(self._expected) | np.isinf(self._actual)
        rest = np.ones(self.nan.shape, bool)
        classes = {}
        for deviation, mask in (
            (Deviation.UNSPECIFIED, unspecified),
            (Deviation.SIGNED_ZERO, self.steps == 0),
            (Deviation.FLUSHED, standing.flushed),
            (Deviation.NON_FINITE, self.nan | infinite & ~standing.within),
        ):
            classes[deviation] = rest & mask
            rest &= ~mask
        return classes, rest

    def _subnormal(self, values: Array) -> Array:
        subnormal: Array = (np.abs(values) < float_format(self._dtype.numpy).smallest_normal) & (values != 0)
        return subnormal

    def _nearly_subnormal(self, steps: float, absolute: Array | float) -> Array:
        """Where the actual value is zero: whether the allowance reaches down to the subnormals."""
        layout = float_format(self._dtype.numpy)
        reaches: Array = (self.steps <= steps + (2**layout.mantissa - 1)) | (
            self.error < absolute + layout.smallest_normal
        )
        return reaches & np.isfinite(self._expected)

    def _right_for(self, flushed: Array, steps: float, absolute: Array | float) -> Array:
        actual = self._actual
        close = (ulp.distance(flushed, actual) <= steps) | (ulp.absolute_error(flushed, actual) <= absolute)
        right: Array = (flushed == actual) | close & np.isfinite(flushed) & np.isfinite(actual)
        if self._dtype.is_float:
            right |= np.isnan(flushed) & np.isnan(actual)
        if may_be_flushed(self._dtype):
            right |= self._subnormal(flushed) & (actual == 0)
        return right
