"""Merging the measurements of several outputs, or of the pieces of an exhaustive case."""

import math
from collections.abc import Callable, Mapping
from itertools import zip_longest
from typing import TypeVar

from opfarm_results.records.measurement import Element, Measurement, Tally, Usage
from opfarm_suites.reference.expected import Allowance, Caveat

K = TypeVar("K", bound=int | str)
V = TypeVar("V")
W = TypeVar("W", Measurement, Usage, Tally)

UNUSED = Usage(ratio=0)


def identical(
    elements: int, output_hash: str, usage: dict[Allowance, Usage], caveats: Mapping[Caveat, str]
) -> Measurement:
    return Measurement(
        elements=elements,
        max_ulp=0 if elements else None,
        max_abs=0.0 if elements else None,
        worst=None,
        usage=usage,
        histogram=(elements,) if elements else (),
        caveats=dict(caveats),
        output_hash=output_hash,
    )


def misshapen(elements: int, output_hash: str, wrong_shape: str) -> Measurement:
    return Measurement(
        elements=elements,
        max_ulp=None,
        max_abs=None,
        worst=None,
        usage={},
        output_hash=output_hash,
        wrong_shape=wrong_shape,
    )


def merge(a: Measurement, b: Measurement) -> Measurement:
    """Associative and commutative, so measurements may arrive in any order and give the same result."""
    elements = a.elements + b.elements
    output_hash = f"{(int(a.output_hash, 16) + int(b.output_hash, 16)) % 2**64:016x}"
    if shapes := [m.wrong_shape for m in (a, b) if m.wrong_shape is not None]:
        return misshapen(elements, output_hash, min(shapes))
    return Measurement(
        elements=elements,
        max_ulp=max((m.max_ulp for m in (a, b) if m.max_ulp is not None), default=None),
        max_abs=max((m.max_abs for m in (a, b) if m.max_abs is not None), default=None),
        worst=min(a.worst, b.worst, key=_rank),
        usage=_union(a.usage, b.usage, _usage),
        deviations=_union(a.deviations, b.deviations, _tally),
        histogram=tuple(x + y for x, y in zip_longest(a.histogram, b.histogram, fillvalue=0)),
        binades=_union(a.binades, b.binades, max),
        flushed_abs=max(a.flushed_abs, b.flushed_abs),
        integer_error=max(a.integer_error, b.integer_error),
        caveats=_union(a.caveats, b.caveats, min),
        output_hash=output_hash,
    )


def numbered(measurement: Measurement, first_bits: int) -> Measurement:
    """For consecutive inputs: each element gets the index that its input's bits give it."""

    def placed(element: Element) -> Element:
        return element.model_copy(update={"index": (element.inputs[0].bits - first_bits,)})

    def holding(record: W) -> W:
        return record.model_copy(update={"worst": placed(record.worst)}) if record.worst else record

    usage = {name: holding(each) for name, each in measurement.usage.items()}
    deviations = {name: holding(each) for name, each in measurement.deviations.items()}
    return holding(measurement).model_copy(update={"usage": usage, "deviations": deviations})


def _union(a: Mapping[K, V], b: Mapping[K, V], combine: Callable[[V, V], V]) -> dict[K, V]:
    both = {**a, **b} | {key: combine(a[key], b[key]) for key in a.keys() & b.keys()}
    return {key: both[key] for key in sorted(both)}


def _usage(a: Usage, b: Usage) -> Usage:
    worse = min(a, b, key=lambda usage: (-usage.ratio, _rank(usage.worst), usage.allowed))
    return Usage(
        ratio=worse.ratio,
        over=a.over + b.over,
        worst=worse.worst,
        allowed=worse.allowed,
        flushed=a.flushed + b.flushed,
        non_finite=a.non_finite + b.non_finite,
        unspecified=a.unspecified or b.unspecified,
        inconclusive=max(a.inconclusive, b.inconclusive),
    )


def _tally(a: Tally, b: Tally) -> Tally:
    return Tally(count=a.count + b.count, worst=min(a.worst, b.worst, key=_rank))


def _rank(element: Element | None) -> tuple[object, ...]:
    """Sorts the worst element first. Ties go by content, never by the order of arrival."""
    if element is None:
        return (math.inf,)
    values = [(value.bits, value.dtype) for value in (*element.inputs, element.expected, element.actual)]
    return (-math.inf if element.ulp is None else -element.ulp, element.output, element.index, values)
