"""Measuring 16M near-correct float32 outputs, against whole-array numpy for the same statistics."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import xxhash

from benchmarks.figures import Figure
from opfarm_results.measuring.measure import measure
from opfarm_results.records.measurement import Measurement
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.recipes import Uniform
from opfarm_suites.graph import Step
from opfarm_suites.operators.resolve import resolve
from opfarm_suites.reference.expected import Expected
from opfarm_suites.reference.reference import expect
from opfarm_suites.tensor import Array, DType

T = TypeVar("T")
SIZE = 2**24


@dataclass(frozen=True)
class Statistics:
    max_ulp: int | None
    worst: int
    max_abs: float | None
    histogram: tuple[int, ...]
    binades: dict[int, int]
    usage: dict[str, tuple[float, int]]
    deviations: int
    output_hash: str

    @classmethod
    def of(cls, m: Measurement) -> "Statistics":
        usage = {str(name): (each.ratio, each.over) for name, each in m.usage.items()}
        apart, worst = sum(each.count for each in m.deviations.values()), m.worst.index[0] if m.worst else 0
        return cls(m.max_ulp, worst, m.max_abs, m.histogram, m.binades, usage, apart, m.output_hash)


def ordinal(values: Array) -> Array:
    bits = values.view(np.int32).astype(np.int64)
    return np.where(bits < 0, -(2**31) - bits, bits)


def plainly(expected: Expected, actual: Array) -> Statistics:
    right, (x,) = expected.values, expected.operands
    steps = np.abs(ordinal(right) - ordinal(actual))
    error = np.abs(right.astype(np.float64) - actual)
    non_finite = (np.isnan(right) != np.isnan(actual)) | (np.isinf(right) != np.isinf(actual))
    signed_zero = (steps == 0) & (np.signbit(right) != np.signbit(actual))
    flushed = (actual == 0) & (right != 0) & (np.abs(right) < np.finfo(np.float32).smallest_normal)
    low, high = expected.bounds or (-math.inf, math.inf)
    apart = [non_finite, signed_zero, flushed, (actual < low) | (actual > high)]
    skipped = non_finite | flushed | np.isnan(right)
    steps[skipped], error[skipped] = 0, 0
    binades = np.zeros(256, np.int64)
    np.maximum.at(binades, x.view(np.uint32) >> 23 & 0xFF, steps)
    usage = {}
    for name, limit in expected.limits.items():
        ratios = np.fmin(steps / limit.ulp, error / limit.absolute)
        usage[str(name)] = float(np.nanmax(ratios)), int(np.count_nonzero(ratios > 1))
    return Statistics(
        max_ulp=int(steps.max()),
        worst=int(steps.argmax()),
        max_abs=float(error.max()),
        histogram=tuple(np.bincount(np.frexp(steps)[1]).tolist()),
        binades={int(k) - 127: int(binades[k]) for k in binades.nonzero()[0]},
        usage=usage,
        deviations=sum(map(np.count_nonzero, apart)),
        output_hash=xxhash.xxh3_64_hexdigest(actual.data),
    )


def _best(work: Callable[[], T]) -> tuple[float, T]:
    seconds = []
    for _ in range(3):
        started = time.process_time()
        result = work()
        seconds.append(time.process_time() - started)
    return min(seconds), result


def run() -> Iterator[Figure]:
    x = Tensor(dtype=DType.FLOAT32, shape=(SIZE,), recipe=Uniform(low=-10, high=10))
    step = Step(operator="exp", inputs=("x",), outputs=("y",))
    case = Case(
        id="exp", operator="exp", row="exp", dtype=x.dtype, inputs={"x": x}, steps=(step,), outputs=("y",)
    )
    inputs = case.make_inputs()
    expected = expect(case, resolve(case), inputs)
    # Made here, since how often numpy's own exp is off depends on the processor.
    misses = np.random.default_rng(1).choice([-2, -1, 0, 1, 2], SIZE, p=[0.01, 0.19, 0.6, 0.19, 0.01])
    actual = (expected[0].values.view(np.int32) + misses.astype(np.int32)).view(np.float32)

    ours, found = _best(lambda: measure(expected, {"y": actual}))
    with np.errstate(all="ignore"):
        plain, wanted = _best(lambda: plainly(expected[0], actual))

    assert Statistics.of(found) == wanted, (Statistics.of(found), wanted)
    basis = f"{ours / SIZE * 1e9:.1f} against {plain / SIZE * 1e9:.1f} ns an element"
    yield Figure("Measuring 16M outputs, against whole-array numpy", plain / ours, "x", 8, basis=basis)
