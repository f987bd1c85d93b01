"""`bands`: an integer goes wrong between two powers of two, as when half of it is compared with a sign."""

import math
import operator as python
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.recipes import Recipe
from opfarm_suites.dtypes import format_of
from opfarm_suites.generators.notation.draft import case, literal
from opfarm_suites.generators.notation.groups import COMPARISONS, SEARCHES, names, typed
from opfarm_suites.generators.notation.sampling import typical
from opfarm_suites.operators.calls import Operand, call
from opfarm_suites.operators.samples import F32, WEBNN_INTEGERS, Data, is_signed, largest, whole_limit
from opfarm_suites.tensor import DType

_MIXED_BITS = 0x9E3779B97F4A7C15
"""The fraction of the golden ratio. Its leading bits, at any length, lie well between two powers of two."""
_ORDERING = (*COMPARISONS, "max", "min")
_ARITHMETIC: Mapping[str, Callable[[int, int], int]] = {
    "add": python.add,
    "sub": python.sub,
    "mul": python.mul,
    "prelu": python.mul,
    "div": lambda a, b: a,  # A quotient is no larger than this.
}


@cache
def _bands(dtype: DType) -> tuple[int, ...]:
    """Each power of two, the number before it, and one that lies between it and the next. In both signs."""
    powers = range(whole_limit(dtype).bit_length())
    sizes = {size for n in powers for size in (2**n - 1, 2**n, _MIXED_BITS >> (63 - n))}
    return tuple(sorted(sizes | {-size for size in sizes if is_signed(dtype)}))


def _shuffled(values: Sequence[int], stride: int) -> list[int]:
    """Neighbours then come from bands that are about `stride` places apart."""
    while math.gcd(stride, len(values)) > 1:
        stride += 1
    return [values[n * stride % len(values)] for n in range(len(values))]


def _repeating(dtype: DType, values: Sequence[int]) -> Recipe:
    return literal(dtype, values).recipe


def _paired(dtype: DType, pairs: Sequence[tuple[int, int]]) -> list[Operand]:
    return [literal(dtype, side) for side in zip(*pairs, strict=True)]


def alone() -> Iterator[Case]:
    for operator, dtype in typed(names("abs neg relu sign identity"), WEBNN_INTEGERS):
        yield case("bands", dtype, call(operator, literal(dtype, _bands(dtype))))
    for dtype in WEBNN_INTEGERS:
        values = _bands(dtype)
        x, top = literal(dtype, values), whole_limit(dtype)
        ranges = {"narrow": (1, 50), "half": (3, math.isqrt(top) * 3 // 4), "wide": (values[3], top // 3)}
        for name, (low, high) in ranges.items():
            yield case(f"bands-{name}", dtype, call("clamp", x, minValue=low, maxValue=high))
        for target in (F32, *WEBNN_INTEGERS):
            held = [n for n in values if format_of(target.numpy).lowest <= n <= largest(target)]
            if target != dtype:
                yield case(
                    f"bands-to-{target}", dtype, call("cast", literal(dtype, held), dataType=target.value)
                )


def ordered() -> Iterator[Case]:
    for operator, dtype in typed(_ORDERING, WEBNN_INTEGERS):
        values = _bands(dtype)
        # Two runs whose lengths differ by one pair every value with every other as they repeat.
        runs, shape = (values, (*values, 5)), (len(values), len(values) + 1)
        yield case("bands", dtype, call(operator, *(Operand(shape, _repeating(dtype, run)) for run in runs)))

        width = whole_limit(dtype).bit_length()
        bases = (0, _MIXED_BITS >> (64 - width), *([-1] if is_signed(dtype) else []))
        near = [(base, base ^ 1 << bit) for base in bases for bit in range(width)]
        operands = _paired(dtype, [*near, *((b, a) for a, b in near), *((b, b) for _, b in near)])
        yield case("bands-one-bit-apart", dtype, call(operator, *operands))


def arithmetic() -> Iterator[Case]:
    """Each value meets a few others, wherever the type holds the result."""
    for operator, dtype in typed(_ARITHMETIC, WEBNN_INTEGERS):
        values, limits = _bands(dtype), format_of(dtype.numpy)
        partners = (_shuffled(values, 7), _shuffled(values, 100), values[::-1], [3] * len(values))
        pairs = [
            (a, b)
            for others in partners
            for a, b in zip(values, others, strict=True)
            if b and limits.lowest <= _ARITHMETIC[operator](a, b) <= limits.highest
        ]
        yield case("bands", dtype, call(operator, *_paired(dtype, pairs)))


def along_an_axis() -> Iterator[Case]:
    """A row spans a few bands, so that each band decides some row. The long rows fill vectors."""
    selecting = (*SEARCHES, *names("maxPool2d reduceMax reduceMin topK"))
    for operator, dtype in typed((*selecting, *names("cumulativeSum reduceL1 reduceSum")), WEBNN_INTEGERS):
        values = _bands(dtype)
        for columns in (3, 19):
            share = 1 if operator in selecting else columns
            held = [n for n in values if abs(n) * share <= whole_limit(dtype)]
            data = Data.all(_repeating(dtype, _shuffled(held, 2)))
            yield case(f"bands-columns{columns}", dtype, typical(operator, dtype, (len(held), columns), data))
