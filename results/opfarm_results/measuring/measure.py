"""Measuring outputs against the reference.

Outputs are read in blocks that stay in cache. Identical blocks are only hashed. In the others, near misses
between finite values are counted in place, and the few remaining elements are classified one by one.

The invariants are counted on top of the classes. A signed zero or a flush never breaks one, even on moved
data: it is a trait of the device that shows in every operator, and the profile's policy for it decides.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import xxhash

from opfarm_results.measuring import ulp
from opfarm_results.measuring.deviations import Differences
from opfarm_results.measuring.gauges import Binades, Histogram, Peak, PerElement, UsageGauge, Where, position
from opfarm_results.measuring.merge import UNUSED, identical, merge, misshapen
from opfarm_results.records.measurement import Deviation, Element, Measurement, Scalar, Tally, Usage
from opfarm_suites.dtypes import Array, DType, FloatFormat, bits_of, canonical, float_format, is_float, wide
from opfarm_suites.numerics.scans import greatest, least, some
from opfarm_suites.reference.expected import Allowance, Expected

BLOCK = 2**16
"""Smaller blocks stay closer in cache, but lose more than that to the cost of numpy's calls."""
_SMALL = 2**12
"""Up to so many elements, setting up a comparison costs more than finding out that none is needed."""


def measure(expected: Sequence[Expected], outputs: Mapping[str, Array]) -> Measurement:
    return reduce(merge, [_measure(one, outputs.get(one.name), seed) for seed, one in enumerate(expected)])


def _measure(expected: Expected, actual: Array | None, seed: int) -> Measurement:
    wanted = expected.values
    if actual is not None and actual.dtype == wanted.dtype and actual.shape == wanted.shape:
        actual = canonical(actual)
        if actual.size <= _SMALL and (found := _if_identical(expected, actual, seed)):
            return found
        with np.errstate(all="ignore"):
            return _Comparison(_decided(expected, actual), actual, seed).run()
    words = f"output {expected.name} is {'missing' if actual is None else _type(actual)}, not {_type(wanted)}"
    return misshapen(wanted.size, xxhash.xxh3_64_hexdigest(words.encode(errors="replace")), words)


def _if_identical(expected: Expected, actual: Array, seed: int) -> Measurement | None:
    """An output with a NaN is left to the full comparison, which gives all NaNs one hash."""
    data = actual.tobytes()
    if data != expected.values.tobytes() or some(np.isnan(actual)):
        return None
    usage = {
        name: Usage(ratio=0, inconclusive=reason) if (reason := expected.blind_spots.get(name)) else UNUSED
        for name in expected.limits
    }
    return identical(actual.size, xxhash.xxh3_64_hexdigest(data, seed), usage, expected.caveats)


def _decided(expected: Expected, actual: Array) -> Expected:
    """Where the reference cannot tell which of two values is right, it takes the one that came back."""
    if expected.as_right is None:
        return expected
    return replace(expected, values=np.where(actual == expected.as_right, expected.as_right, expected.values))


def _type(array: Array) -> str:
    return f"{array.dtype}[{','.join(map(str, array.shape))}]"


def _flat(array: Array | None) -> Array | None:
    return None if array is None else array.reshape(-1)


class _Comparison:
    """One output, of the right type and shape, against what is expected of it."""

    def __init__(self, expected: Expected, actual: Array, seed: int) -> None:
        shape = actual.shape
        self._source = expected
        dtype = DType.of(actual)
        self._expected, self._actual = expected.values.ravel(), actual.ravel()
        self._bits = dtype.bits
        self._format = float_format(dtype.numpy) if dtype.is_float else None
        self._unspecified, self._flushed = _flat(expected.unspecified), _flat(expected.flushed)
        self._bounds = [PerElement(bound, shape) for bound in expected.bounds or ()]

        self._hash = xxhash.xxh3_64(seed=seed)
        self._worst = Peak()
        self._max_abs = self._flushed_abs = 0.0
        self._classed = 0
        self._histogram = Histogram()
        self._binades: Binades | None = None
        self._gauges = {name: UsageGauge(limit, shape) for name, limit in expected.limits.items()}
        self._tallies: defaultdict[Deviation, Peak] = defaultdict(Peak)
        self._elements: dict[int, Element] = {}

        size = min(BLOCK, actual.size)
        self._steps, self._magnitudes = np.empty(size, self._bits), np.empty(size, self._bits)
        self._error = np.empty(size, np.float32)

    def run(self) -> Measurement:
        size = self._actual.size
        for start in range(0, size, BLOCK):
            block = slice(start, min(start + BLOCK, size))
            if self._format:
                self._float_block(block, self._format)
            else:
                self._integer_block(block)

        blind_spots = dict(self._source.blind_spots)
        if (default := self._gauges.get(Allowance.DEFAULT)) and default.unspecified:
            # What WebNN leaves open is a class of its own. Any other infinite allowance is only too wide.
            default.unspecified = False
            if reason := self._far_off_where_unbounded():
                blind_spots.setdefault(Allowance.DEFAULT, reason)
        measured, top = size - self._classed, max(self._worst.steps, 0)
        return Measurement(
            elements=size,
            max_ulp=top if measured else None,
            max_abs=self._max_abs if measured else None,
            worst=self._element(self._worst.position) if top else None,
            usage={
                name: gauge.usage(self._element, self._expected, blind_spots.get(name, ""))
                for name, gauge in self._gauges.items()
            },
            deviations={
                deviation: Tally(count=peak.count, worst=self._element(peak.position))
                for deviation, peak in self._tallies.items()
                if peak.count
            },
            histogram=self._histogram.counts(measured),
            binades=self._binades.by_exponent() if self._binades else {},
            flushed_abs=self._flushed_abs,
            integer_error=0 if self._format else top,
            caveats=dict(self._source.caveats),
            output_hash=self._hash.hexdigest(),
        )

    def _far_off_where_unbounded(self) -> str:
        """Such an element cannot fail, so it must at least be near the reference for the case to pass."""
        if (where := _flat(self._source.unbounded)) is None:
            return ""
        expected, actual = (wide(x[where]) for x in (self._expected, self._actual))
        count = np.count_nonzero(~np.isclose(actual, expected, rtol=0.5, atol=0, equal_nan=True))
        words = f"is far off in {count:,} of its elements, where rounding alone could have caused that"
        return f"{self._source.name!r} {words}" if count else ""

    def _integer_block(self, block: slice) -> None:
        expected, actual = self._expected[block], self._actual[block]
        self._hash.update(actual.view(self._bits).data)
        if (expected == actual).all():
            return
        steps = ulp.distance(expected, actual)
        self._split(block, steps, steps.astype(np.float64), np.zeros(steps.size, bool))

    def _float_block(self, block: slice, layout: FloatFormat) -> None:
        expected, actual = self._expected[block], self._actual[block]
        size = actual.size
        bits = actual.view(self._bits)
        # Between values of one sign the difference of the bits is the distance. Across signs it is `far`.
        steps = np.subtract(expected.view(self._bits), bits, out=self._steps[:size])
        signed = steps.view(layout.signed)
        np.abs(signed, out=signed)
        far = min(1 << layout.mantissa, layout.sign_bit - layout.highest_bits)

        mask, last_number = layout.sign_bit - 1, layout.highest_bits + int(layout.has_infinity)
        magnitudes = np.bitwise_and(bits, mask, out=self._magnitudes[:size])
        if greatest(magnitudes) > last_number:
            nan = magnitudes > last_number
            self._hash.update(np.where(nan, mask, bits).data)
            steps *= ~(nan & np.isnan(expected))
        else:
            self._hash.update(bits.data)
        offset = int(steps.argmax())
        if not steps[offset]:
            return

        # Values less than `far` apart are within a factor of two, so float32 subtracts them exactly.
        error = np.subtract(expected, actual, out=self._error[:size], dtype=np.float32)
        largest = greatest(np.abs(error, out=error))
        plain = self._unspecified is None and self._flushed is None
        if plain and steps[offset] < far and largest < math.inf and magnitudes[magnitudes.argmin()]:
            self._record(block, steps, offset, largest)
            self._use(block, steps, error, int(steps[offset]))
        else:
            self._split(block, steps, error, (steps >= far) | (magnitudes == 0) | ~np.isfinite(error))

    def _split(self, block: slice, steps: Array, error: Array, suspect: Array) -> None:
        """Counts the block without its suspect elements, and classifies those that differ."""
        if self._unspecified is not None:
            suspect |= self._unspecified[block]
        if self._flushed is not None:
            suspect |= bits_of(self._flushed[block]) != bits_of(self._expected[block])
            for gauge in self._gauges.values():
                suspect |= gauge.if_flushed[block] > 0
        offsets = (suspect & (steps != 0)).nonzero()[0]
        steps[offsets] = 0
        np.copyto(error, 0, where=suspect)
        if steps[worst := int(steps.argmax())]:
            self._record(block, steps, worst, greatest(error))
            self._use(block, steps, error, int(steps[worst]))
        if offsets.size:
            self._classify(offsets + block.start)

    def _record(self, where: Where, steps: Array, worst: int, largest_error: float) -> None:
        """Takes ordinary errors, of which `steps[worst]` is the greatest. Other elements must be at 0."""
        top = int(steps[worst])
        if not top:
            return
        self._worst.offer(top, position(where, worst))
        self._max_abs = max(self._max_abs, largest_error)
        self._histogram.add(steps, top)
        operands = self._source.operands
        if operands and is_float(operands[0]):
            self._binades = self._binades or Binades(operands[0])
            self._binades.add(where, steps, top)
        self._check_invariants(where, steps)

    def _use(self, block: slice, steps: Array, error: Array, top: int) -> None:
        for gauge in self._gauges.values():
            gauge.add(block, steps, error, top)

    def _check_invariants(self, where: Where, steps: Array) -> None:
        if self._source.moved:
            self._tallies[Deviation.NOT_EXACT].add(where, steps, steps != 0)
        self._check_bounds(where, steps)

    def _check_bounds(self, where: Where, steps: Array) -> None:
        if not self._bounds:
            return
        actual, (low, high) = self._actual[where], (bound[where] for bound in self._bounds)
        if isinstance(low, float) and isinstance(high, float):
            above = low == -math.inf or low <= least(actual)
            if above and (high == math.inf or greatest(actual) <= high):
                return
        outside = ((actual < low) | (actual > high)) & (steps != 0)
        self._tallies[Deviation.OUT_OF_BOUNDS].add(where, steps, outside)

    def _classify(self, where: Array) -> None:
        flushed = None if self._flushed is None else self._flushed[where]
        found = Differences(self._expected[where], self._actual[where], flushed)
        # The reference leaves open an overflow that is within the default allowance of the threshold. Any
        # other infinity is far beyond it, although published budgets count it as one step.
        standings = {
            name: found.standing(
                gauge.ulp,
                gauge.absolute[where],
                gauge.if_flushed[where],
                may_saturate=name is not Allowance.DEFAULT,
            )
            for name, gauge in self._gauges.items()
        }
        # The classes are drawn by the case's own budget, or else the default one.
        ruling = standings.get(Allowance.CASE) or standings.get(Allowance.DEFAULT)
        unspecified = np.zeros(where.size, bool) if self._unspecified is None else self._unspecified[where]
        classes, ordinary = found.classes(ruling or found.standing(0, 0, may_saturate=False), unspecified)

        for deviation, mask in classes.items():
            self._tallies[deviation].add(where, found.steps, mask)
        self._classed += where.size - int(np.count_nonzero(ordinary))
        flushes, mismatches = classes[Deviation.FLUSHED], classes[Deviation.NON_FINITE]
        self._flushed_abs = float(found.error.max(where=flushes, initial=self._flushed_abs))
        self._check_invariants(where, found.steps * mismatches)
        if not self._format:
            # An index that is left open must still be one of its candidates.
            self._check_bounds(where, found.steps * unspecified)
        steps, error = found.steps * ordinary, np.where(ordinary, found.error, 0)
        self._record(where, steps, int(steps.argmax()), greatest(error))

        judged = ordinary | flushes | mismatches
        for name, standing in standings.items():
            gauge = self._gauges[name]
            outside = judged & ~(standing.within | standing.open)
            excused = flushes | standing.flushed
            gauge.unspecified |= bool((judged & standing.open).any())
            gauge.flushed += int(np.count_nonzero(outside & excused))
            gauge.non_finite += int(np.count_nonzero(outside & mismatches & ~excused))
            gauge.add(where, steps * ~excused, error, self._worst.steps)

    def _element(self, at: int) -> Element:
        if at not in self._elements:
            shape = self._source.values.shape
            index = tuple(map(int, np.unravel_index(at, shape))) if len(shape) > 1 else (at,) * len(shape)
            expected, actual = self._expected[at], self._actual[at]
            self._elements[at] = Element(
                output=self._source.name,
                index=index,
                inputs=tuple(_scalar(operand[index]) for operand in self._source.operands),
                expected=_scalar(expected),
                actual=_scalar(actual),
                ulp=ulp.distance_between(expected, actual),
            )
        return self._elements[at]


def _scalar(value: Array) -> Scalar:
    return Scalar(dtype=DType.of(value), bits=ulp.pattern(canonical(value)))
