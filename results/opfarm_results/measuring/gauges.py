"""Running statistics of one output's errors, fed a block or a selection of elements at a time."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from opfarm_results.measuring import ulp
from opfarm_results.records.measurement import Element, Usage
from opfarm_suites.dtypes import Array, bits_of, float_format
from opfarm_suites.numerics.scans import greatest
from opfarm_suites.reference.expected import Limit
from opfarm_suites.tensor import Shape

Where: TypeAlias = slice | Array
"""Flat positions in the output."""

_POWERS = np.uint64(1) << np.arange(64, dtype=np.uint64)


def position(where: Where, offset: int) -> int:
    return int(where.start + offset if isinstance(where, slice) else where[offset])


class PerElement:
    """A number, or an array that broadcasts to the output, read by flat position."""

    def __init__(self, values: Array | float, shape: Shape) -> None:
        if isinstance(values, np.ndarray):
            values = (values if values.shape == shape else np.broadcast_to(values, shape)).reshape(-1)
        self._values = values

    def __getitem__(self, where: Where | int) -> Array | float:
        return self._values[where] if isinstance(self._values, np.ndarray) else self._values


class Peak:
    """The greatest distance so far, where it is, and how many elements were counted."""

    def __init__(self) -> None:
        self.count, self.steps, self.position = 0, -1, 0

    def add(self, where: Where, steps: Array, mask: Array) -> None:
        offsets = mask.nonzero()[0]
        if offsets.size:
            self.count += offsets.size
            offset = offsets[steps[offsets].argmax()]
            self.offer(int(steps[offset]), position(where, offset))

    def offer(self, steps: int, at: int) -> None:
        if steps > self.steps:
            self.steps, self.position = steps, at


class Histogram:
    def __init__(self) -> None:
        self._at_least = [0] * 65
        """Entry k counts the distances of 2^k or more."""

    def add(self, steps: Array, top: int) -> None:
        bits = top.bit_length()
        if bits <= 16:
            counts = [np.count_nonzero(steps >= 1 << k) for k in range(bits)]
        else:
            lengths = np.bincount(_POWERS.searchsorted(steps, side="right"))
            counts = lengths[:0:-1].cumsum()[::-1].tolist()
        for k, count in enumerate(counts):
            self._at_least[k] += int(count)

    def counts(self, total: int) -> tuple[int, ...]:
        edges = [total, *self._at_least]
        return tuple(edges[k] - edges[k + 1] for k in range(edges.index(0)))


class Binades:
    """Max ULP by the exponent of an operand."""

    def __init__(self, operand: Array) -> None:
        self._format = float_format(operand.dtype)
        self._bits = bits_of(operand.reshape(-1))
        self._worst = np.zeros(self._format.sign_bit >> self._format.mantissa, np.uint64)
        self._covered = (0, 0, 0)
        """A floor, and a range of exponents whose records have all reached it."""

    def add(self, where: Where, steps: Array, top: int) -> None:
        magnitudes = self._bits[where] & (self._format.sign_bit - 1)
        shift = self._format.mantissa
        if steps.size <= 1024:
            self._raise(magnitudes >> shift, steps)
            return
        first = int(magnitudes[0]) >> shift
        if first == int(magnitudes[-1]) >> shift and magnitudes.min() >> shift == magnitudes.max() >> shift:
            self._worst[first] = max(int(self._worst[first]), top)
            return
        # Comparisons cost far less than a look-up for each element, and rule out nearly all.
        floor, low, high = self._covered
        notable = magnitudes - (low << shift) >= (high - low) << shift  # which wraps around below `low`
        if top > floor:
            notable |= steps > floor
        offsets = notable.nonzero()[0]
        offsets = offsets[steps[offsets] != 0]
        self._raise(magnitudes[offsets] >> shift, steps[offsets])
        if offsets.size > steps.size // 64:
            self._cover(magnitudes[offsets[:64]] >> shift)

    def _raise(self, exponents: Array, steps: Array) -> None:
        np.maximum.at(self._worst, exponents.astype(np.intp), steps.astype(np.uint64))

    def _cover(self, sample: Array) -> None:
        floor = int(self._worst[sample].min())
        below = np.flatnonzero(self._worst < floor)
        low = int(below[below < sample[0]].max(initial=-1)) + 1
        self._covered = (floor, low, int(below[below > sample[0]].min(initial=self._worst.size)))

    def by_exponent(self) -> dict[int, int]:
        bias = 1 - self._format.min_exponent
        return {int(k) - bias: int(self._worst[k]) for k in self._worst.nonzero()[0]}


class UsageGauge:
    """How much of one allowance the errors use."""

    def __init__(self, limit: Limit, shape: Shape) -> None:
        self.ulp = float(limit.ulp)
        self.absolute = PerElement(limit.absolute, shape)
        self.if_flushed = PerElement(limit.if_flushed, shape)
        self.flushed = self.non_finite = self._over = self._steps = self._position = 0
        self.unspecified = False
        self._ratio = 0.0

    def add(self, where: Where, steps: Array, error: Array, top: int) -> None:
        """Takes ordinary errors. Elements at 0 steps are ignored, and `top` is at least the greatest."""
        absolute = self.absolute[where]
        if (
            not self.unspecified
            and not (greatest(absolute) if isinstance(absolute, np.ndarray) else absolute) < math.inf
        ):
            self.unspecified = bool(np.any((absolute == math.inf) & (steps != 0)))

        # Only an element that is outside the allowance, or sets a record, is worth a division.
        bar = min(self._ratio, 1.0)
        harmless = self._steps_within(bar)
        if top <= harmless:
            return
        notable = steps > harmless
        if isinstance(absolute, np.ndarray) and bar > 2.0**-100:
            # The margin outlasts float32's rounding, of the share and of the product.
            notable &= ~(error < absolute * np.float32(bar * (1 - 2.0**-20)))
        offsets = notable.nonzero()[0]
        if not offsets.size:
            return
        steps = steps[offsets]
        allowed = absolute[offsets] if isinstance(absolute, np.ndarray) else absolute
        ratios = steps / self.ulp
        if isinstance(allowed, np.ndarray) or allowed:
            np.fmin(ratios, np.divide(error[offsets], allowed, dtype=np.float64), out=ratios)

        worst = int(ratios.argmax())
        ratio = float(ratios[worst])
        if ratio > 1:
            self._over += int(np.count_nonzero(ratios > 1))
        if ratio == math.inf:
            worst = int((steps * (ratios == math.inf)).argmax())
        if ratio > self._ratio or (ratio == math.inf and steps[worst] > self._steps):
            self._ratio, self._steps = ratio, int(steps[worst])
            self._position = position(where, offsets[worst])

    def _steps_within(self, ratio: float) -> int:
        if not (ratio and self.ulp):
            return 0
        steps = int(min(ratio * self.ulp, 2.0**63))
        return steps + 1 if (steps + 1) / self.ulp <= ratio else steps

    def usage(self, element_at: Callable[[int], Element], expected: Array, blind_spot: str) -> Usage:
        worst, allowed = None, 0.0
        if self._ratio:
            worst = element_at(self._position)
            step = ulp.spacing(float(expected[self._position]), worst.expected.dtype)
            allowed = max(self.ulp, float(self.absolute[self._position]) / step)
        return Usage(
            ratio=self._ratio,
            over=self._over,
            worst=worst,
            allowed=allowed,
            flushed=self.flushed,
            non_finite=self.non_finite,
            unspecified=self.unspecified,
            inconclusive=blind_spot,
        )
