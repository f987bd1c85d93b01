"""`broadcast`: sizes or strides are taken from the wrong operand."""

from collections.abc import Iterator
from itertools import product

from opfarm_suites.cases.case import Case
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.groups import BINARY, main_type, typed
from opfarm_suites.generators.notation.sampling import exact_data
from opfarm_suites.operators.calls import call
from opfarm_suites.operators.samples import F32, spell
from opfarm_suites.operators.webnn.indexing import condition
from opfarm_suites.tensor import Shape

_FULL = (2, 3, 5)
_MASKED: list[Shape] = list(product(*((1, size) for size in _FULL)))
_SHAPES: list[Shape] = [*_MASKED, (3, 5), (3, 1), (1, 5), (5,), (1,), ()]
_MUTUAL = ((2, 1, 5), (3, 1))
_ONE_SIDED = ((), (5,), (2, 3, 1), (1, 3, 1), (2, 1, 1))
_USUAL = (
    _MUTUAL,
    *((_FULL, other) for other in _ONE_SIDED),
    *((other, _FULL) for other in _ONE_SIDED),
    ((4, 1), (1, 4)),
    ((2, 1, 3, 1, 2), (1, 3, 1, 2, 2)),
)


def binary() -> Iterator[Case]:
    """sub, which shows swapped operands, gets every pair of shapes. The others get the usual ones."""
    for operator, dtype in typed(BINARY):
        pairs: list[tuple[Shape, Shape]] = [*_USUAL] if dtype == main_type(operator) else [_MUTUAL]
        if (operator, dtype) == ("sub", F32):
            pairs += (pair for pair in product(_SHAPES, _SHAPES) if pair not in _USUAL)
        data = exact_data(operator, dtype)
        for left, right in pairs:
            result = call(operator, data.x(*left), data.other(*right))
            yield case(spell("broadcast", left, right), dtype, result, ordinary=True, exact=data.exact)


def moves() -> Iterator[Case]:
    data = exact_data("where", F32)
    for shapes in product(((2, 3, 5), (2, 1, 1), (3, 1), (5,), ()), repeat=3):
        result = call("where", condition(*shapes[0]), data.x(*shapes[1]), data.other(*shapes[2]))
        yield case(spell("broadcast", *shapes), F32, result, ordinary=True, exact=True)
    for shape in _SHAPES:
        result = call("expand", data.x(*shape), newShape=_FULL)
        yield case(spell("broadcast", shape), F32, result, ordinary=True, exact=True)


def products() -> Iterator[Case]:
    data = exact_data("matmul", F32, 5)
    for left, right in product(((2, 3), (2, 1), (1, 3), (1, 1), (3,), ()), repeat=2):
        result = call("matmul", data.x(*left, 3, 4), data.other(*right, 4, 2))
        yield case(spell("broadcast", left, right), F32, result, ordinary=True, exact=data.exact)
    for shape in ((3, 3), (3, 1), (1, 3), (1, 1), (3,), (1,), ()):
        result = call("gemm", data.x(3, 4), data.other(4, 3), c=data.other(*shape))
        yield case(spell("broadcast", shape), F32, result, ordinary=True, exact=data.exact)
