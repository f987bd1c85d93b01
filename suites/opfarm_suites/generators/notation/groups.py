"""Operators, grouped as their records say."""

from collections.abc import Callable, Collection, Iterable, Iterator

from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.definition import ANY, Kind, Operator
from opfarm_suites.operators.samples import Group
from opfarm_suites.tensor import DType


def names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _led_by(first: Iterable[str], members: Iterable[str]) -> tuple[str, ...]:
    """Members go by name, but for those that were released in another order."""
    return tuple(dict.fromkeys((*first, *members)))


def _where(test: Callable[[Operator], bool]) -> tuple[str, ...]:
    return tuple(name for name, operator in OPERATORS.items() if test(operator))


def _in(group: Group, first: str = "") -> tuple[str, ...]:
    return _led_by(names(first), _where(lambda operator: group in operator.samples.groups))


def _elementwise(operands: int, but: Collection[str]) -> tuple[str, ...]:
    """Those that take so many operands, and need no option."""
    found = _where(lambda it: it.elementwise and len(it.operands) == len(it.arguments) == operands)
    return tuple(name for name in found if name not in but)


EVERY = tuple(OPERATORS)
TRIGONOMETRY = _in(Group.TRIGONOMETRY)
ROUNDING = _in(Group.ROUNDING)
ACTIVATIONS = _in(Group.ACTIVATION)
_FUNCTIONS = (*TRIGONOMETRY, *ROUNDING, *ACTIVATIONS)
UNARY = (*_elementwise(1, but=_FUNCTIONS), *_FUNCTIONS)

COMPARISONS = _in(Group.COMPARISON, first="equal notEqual")
_TESTS = (*COMPARISONS, *_in(Group.LOGIC))
ARITHMETIC = _led_by(names("add sub mul div"), _elementwise(2, but=_TESTS))
BINARY = (*ARITHMETIC, *_TESTS)

REDUCTIONS = _in(Group.REDUCTION)
SEARCHES = _in(Group.SEARCH)
AXIAL = _led_by((*REDUCTIONS, *SEARCHES), _in(Group.AXIAL, first="cumulativeSum softmax"))
NORMALIZATIONS = _in(Group.NORMALIZATION)
PRODUCTS = _in(Group.PRODUCT, first="matmul")
CONVOLUTIONS = _in(Group.CONVOLUTION)
POOLS = _in(Group.POOL)
RECURRENT = _in(Group.RECURRENT)
MOVES = _where(lambda operator: operator.kind is Kind.MOVE and not operator.variant)
OPEN_AT_NAN = _in(Group.OPEN_AT_NAN)
OPEN_AT_EXTREMES = _in(Group.OPEN_AT_EXTREMES)
TAKING_NAN = _where(lambda operator: Group.FINITE_ONLY not in operator.samples.groups)

KERNELS = names(
    "add argMax concat conv2d cumulativeSum gather gemm layerNormalization matmul maxPool2d reduceMax "
    "reduceSum relu softmax transpose"
)
"""One operator for each usual kind of kernel, for families too large to run on all."""


def typed(operators: Iterable[str], dtypes: Collection[DType] = ANY) -> Iterator[tuple[str, DType]]:
    """Each operator with each of these types that it allows."""
    for operator in operators:
        yield from ((operator, dtype) for dtype in dtypes if dtype in OPERATORS[operator].dtypes)


def main_type(operator: str) -> DType:
    """The one type to use where the type matters little: float32, or else the first allowed."""
    return next(typed([operator]))[1]
