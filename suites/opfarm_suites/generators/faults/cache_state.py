"""`cache`: a compiled kernel is reused for a near-twin, because its key omits what sets the two apart.

Twins run in both orders. Each order has a size of its own, so that neither primes the cache for the other.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from opfarm_suites.cases.case import Case
from opfarm_suites.generators.notation.draft import case, in_sequence
from opfarm_suites.generators.notation.groups import (
    CONVOLUTIONS,
    EVERY,
    KERNELS,
    NORMALIZATIONS,
    POOLS,
    RECURRENT,
    REDUCTIONS,
    SEARCHES,
    names,
    typed,
)
from opfarm_suites.generators.notation.sampling import WINDOW_TERMS, exact_data, shape_case, typical
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.calls import Call, call
from opfarm_suites.operators.samples import BF16, F16, F32, I32, spell
from opfarm_suites.tensor import DType

# A texel holds 2 x 2 values, so these rows outgrow textures of 4,096, 8,192 and 16,384 texels a side.
_LENGTHS = (1, 3, 2 * 4096 + 1, 2 * 8192 + 1, 2 * 16384 + 1)
_FIRST = (*REDUCTIONS, "reverse", *SEARCHES, *names("gather gatherElements softmax"), *NORMALIZATIONS)
_RELEASED_ORDER = dict.fromkeys((*_FIRST, *CONVOLUTIONS, *POOLS, *RECURRENT, *EVERY))

Twin = Callable[[str, int], Case]
"""Makes a case from its variant and a small size."""


def _both_orders(name: str, one: Twin, other: Twin) -> Iterator[Case]:
    for order, size, twins in (("forward", 2, (one, other)), ("backward", 4, (other, one))):
        yield from in_sequence(*(twin(f"cache-{name}-{order}-{n}", size) for n, twin in enumerate(twins, 1)))


def _square(
    operator: str, change: Callable[[Call], Call] = lambda same: same, *, constant: bool = False
) -> Twin:
    def twin(variant: str, size: int) -> Case:
        data = replace(exact_data(operator, F32, WINDOW_TERMS), constant=constant)
        result = change(typical(operator, F32, (size + 1, size + 1), data))
        return case(variant, F32, result, operator=operator, exact=data.exact)

    return twin


def size_classes() -> Iterator[Case]:
    def sized(operator: str, rows: int | None, columns: int | None) -> Twin:
        return lambda variant, size: shape_case(
            variant, operator, F32, (rows or size, columns or size), ordinary=False
        )

    for operator in KERNELS:
        tiny = sized(operator, None, None)
        for length in _LENGTHS:
            yield from _both_orders(spell(rows=length), tiny, sized(operator, length, None))
        for length in (1, _LENGTHS[-1]):
            yield from _both_orders(spell(columns=length), tiny, sized(operator, None, length))


def options() -> Iterator[Case]:
    for operator, _ in typed(_RELEASED_ORDER, [F32]):
        for option, value in OPERATORS[operator].samples.twins.items():
            changed = _square(operator, partial(Call.but, **{option: value}))
            yield from _both_orders(option, _square(operator), changed)


def types() -> Iterator[Case]:
    def typed_as(operator: str, dtype: DType) -> Twin:
        return lambda variant, size: shape_case(variant, operator, dtype, (size, 6), ordinary=False)

    for operator, dtype in typed(KERNELS, (F16, I32)):
        yield from _both_orders(dtype, typed_as(operator, F32), typed_as(operator, dtype))
    for operator in KERNELS:  # A key that holds an element's size takes these for one type.
        yield from _both_orders(BF16, typed_as(operator, F16), typed_as(operator, BF16))


def activations() -> Iterator[Case]:
    relu, relu6 = partial(call, "relu"), partial(call, "clamp", minValue=0, maxValue=6)
    for operator in names("add conv2d gemm matmul"):
        yield from _both_orders("relu", _square(operator), _square(operator, relu))
        yield from _both_orders("clamp", _square(operator, relu), _square(operator, relu6))


def constants() -> Iterator[Case]:
    """The same graph with other weights, since each id has its own seeds."""
    for operator in names("add batchNormalization conv2d gemm matmul mul prelu"):
        twin = _square(operator, constant=True)
        yield from in_sequence(twin("cache-constants-1", 4), twin("cache-constants-2", 4))
