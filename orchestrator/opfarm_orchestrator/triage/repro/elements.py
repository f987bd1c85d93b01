"""The verdict on each element alone. `measure` and `judge` give only that on a whole output."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from opfarm_results.judging.profile import FlatLimit, Policy, Terms
from opfarm_results.measuring.deviations import Differences
from opfarm_results.records.measurement import Deviation
from opfarm_suites.dtypes import Array, bits_of, is_float
from opfarm_suites.reference.expected import Allowance, Expected, Limit


@dataclass(frozen=True)
class Elements:
    """Consecutive elements of an `Expected`, with a flat array for each of its fields."""

    values: Array
    limits: Mapping[Allowance, Limit]
    unspecified: Array
    flushed: Array | None
    bounds: tuple[Array, Array] | None
    moved: bool

    @classmethod
    def of(cls, expected: Expected, block: slice) -> Self:
        def cut(field: Array | float) -> Array:
            return np.broadcast_to(field, expected.values.shape).flat[block]

        return cls(
            values=cut(expected.values),
            limits={name: Limit(limit.ulp, cut(limit.absolute)) for name, limit in expected.limits.items()},
            unspecified=cut(False if expected.unspecified is None else expected.unspecified),
            flushed=None if expected.flushed is None else cut(expected.flushed),
            bounds=expected.bounds and (cut(expected.bounds[0]), cut(expected.bounds[1])),
            moved=expected.moved,
        )

    @property
    def centres(self) -> list[Array]:
        """The values around which a budget may be drawn."""
        return [self.values] if self.flushed is None else [self.values, self.flushed]

    def budgets(self, terms: Terms) -> list[Limit]:
        """Each limit that has a say in `passes`."""
        named = [limit for name, limit in self.limits.items() if name in (self._ruling, terms.allowance)]
        flat = self._flat_limit(terms)
        return named if flat is None else [*named, flat]

    def passes(self, actual: Array, terms: Terms) -> Array:
        found = Differences(self.values, actual, self.flushed)
        ruling = self.limits[self._ruling]
        standing = found.standing(
            ruling.ulp, ruling.absolute, may_saturate=self._ruling is not Allowance.DEFAULT
        )
        classes, ordinary = found.classes(standing, self.unspecified)
        flushes, mismatches = classes[Deviation.FLUSHED], classes[Deviation.NON_FINITE]
        left_open = classes[Deviation.UNSPECIFIED]
        judged = ordinary | flushes | mismatches

        flat = self._flat_limit(terms)
        if flat is None and terms.allowance is not None and terms.allowance in self.limits:
            if terms.allowance is not self._ruling:
                limit = self.limits[terms.allowance]
                standing = found.standing(limit.ulp, limit.absolute, may_saturate=True)
            outside = judged & ~(standing.within | standing.open)
            excused = flushes | standing.flushed
            wrong, flushes_outside = outside & ~excused, outside & excused
            if terms.floats is None and terms.allowance is not Allowance.DEFAULT:
                left_open = left_open | judged & standing.open
        else:
            limit = flat or Limit()
            over = (found.steps > limit.ulp) & (found.error > limit.absolute)
            wrong, flushes_outside = mismatches | ordinary & over, flushes & over

        wrong |= self._breaks_an_invariant(actual, ordinary | mismatches)
        wrong |= classes[Deviation.SIGNED_ZERO] & (terms.signed_zero is Policy.FAIL)
        wrong |= flushes_outside & (terms.subnormals is not Policy.PASS)
        wrong |= flushes & (terms.subnormals is Policy.FAIL)
        wrong |= left_open & (terms.unspecified is Policy.FAIL)
        same = (bits_of(actual) == bits_of(self.values)) | np.isnan(actual) & np.isnan(self.values)
        passes: Array = same | ~wrong
        return passes

    @property
    def _ruling(self) -> Allowance:
        """The allowance by which differences are sorted into classes."""
        return Allowance.CASE if Allowance.CASE in self.limits else Allowance.DEFAULT

    def _flat_limit(self, terms: Terms) -> Limit | None:
        flat: FlatLimit | None = terms.floats if is_float(self.values) else terms.integers
        if flat is None:
            return None
        return Limit(absolute=flat.value) if flat.absolute else Limit(ulp=flat.value)

    def _breaks_an_invariant(self, actual: Array, counted: Array) -> Array:
        broken = counted & self.moved
        if self.bounds:
            # An index that is left open must still be one of its candidates.
            bounded = counted | self.unspecified & (not is_float(actual))
            broken |= bounded & ((actual < self.bounds[0]) | (actual > self.bounds[1]))
        return broken
