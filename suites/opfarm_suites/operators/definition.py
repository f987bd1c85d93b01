"""What defines an operator: its signature, its reference and its budget."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np

from opfarm_suites.dtypes import FLOATS_8, INTEGERS_4
from opfarm_suites.graph import Option, Step
from opfarm_suites.numerics.arithmetic import MOST_IN_BFLOAT16
from opfarm_suites.numerics.precise import Side
from opfarm_suites.operators.calls import Call
from opfarm_suites.operators.parameters import Parameter
from opfarm_suites.operators.samples import Samples
from opfarm_suites.tensor import MAX_RANK, Array, DType, Shape, TensorType

T = TypeVar("T")

ANY = tuple(dtype for dtype in DType if dtype not in (*FLOATS_8, *INTEGERS_4))
"""All but the types that are only for storage, which the few operators that take them name."""
FLOATS = tuple(dtype for dtype in ANY if dtype.is_float)
SIGNED = (*FLOATS, DType.INT32, DType.INT64, DType.INT8)
SUMMABLE = (*FLOATS, DType.INT32, DType.UINT32, DType.INT64, DType.UINT64)

Range: TypeAlias = tuple[Array | float, Array | float]


class Kind(Enum):
    """How an operator's result comes about, which decides how its allowance is found."""

    MOVE = auto()
    """Elements are copied, bit for bit."""
    EXACT = auto()
    """Nothing is rounded."""
    ROUNDED = auto()
    """One correctly rounded operation."""
    FLAT = auto()
    """Well conditioned, so that WPT's budget is enough on any input."""
    COMPOSITE = auto()
    """The allowance depends on the input, and runs through the formula."""


def per_type(float32: float, float16: float, bfloat16: float | None = None) -> Mapping[DType, float]:
    """WPT's two figures, and those that follow from them for the other float types. Integers get 0."""
    return dict.fromkeys(FLOATS_8, float16) | {
        DType.FLOAT32: float32,
        DType.FLOAT16: float16,
        DType.BFLOAT16: min(float16, MOST_IN_BFLOAT16) if bfloat16 is None else bfloat16,
    }


@dataclass(frozen=True)
class Budget:
    """What the Web Platform Tests allow. An operator that they lack takes the sum of its parts' figures."""

    ulp: Mapping[DType, float] | Callable[..., float]
    absolute: Mapping[DType, float] | None = None
    in_graphs: bool = True
    """False for the figures that WPT leaves out when it adds up a graph's budget."""
    nearest: bool = False
    """WebNN asks for the nearest value, so the default allowance takes none of this budget."""


NO_ERROR = Budget(per_type(0, 0))


@dataclass(frozen=True)
class Example:
    """A call whose first output was worked out without the reference."""

    operands: tuple[Array, ...]
    answer: Array
    options: Mapping[str, Option] = field(default_factory=dict)


def _same_shape(x: TensorType) -> Shape:
    return x.shape


@dataclass(frozen=True)
class Operator:
    """One operator: all that validation, the reference, the built-in suites, tests and docs know of it.

    Each function takes the positional operands, and then whichever of the step's options it names,
    in snake case; `output` is the type of the first output. `shape`, `result` and a budget get
    TensorTypes for operands, and the others arrays. A function that takes `options` gets the
    dataclass that this is annotated with, whose fields name the step's options in the same way.
    """

    name: str
    reference: Callable[..., Array | list[Array]]
    """Floats arrive as float64, unless the kind is MOVE or EXACT. Several outputs are a list."""
    kind: Kind
    budget: Budget = NO_ERROR
    dtypes: tuple[DType, ...] = FLOATS
    """The allowed types of the tested operand."""
    spellings: tuple[str, ...] = ()
    """Its names in other libraries, such as `onnx.Clip` or `torch.clip`, where more than case and `_` differ.

    Leave out a name whose plain call computes something else, as `tril` does beside `triangular`.
    """

    arguments: tuple[str, ...] = ("input",)
    """Every positional argument, in WebNN's order. Those that are not parameters are operands."""
    named: tuple[str, ...] = ()
    """The operands that are passed among the options."""
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    """Every argument and option that is not an operand."""
    other_dtypes: Mapping[str, tuple[DType, ...]] = field(default_factory=dict)
    """The operands that need not have the tested operand's type."""
    ranks: range = range(MAX_RANK + 1)
    elementwise: bool = False
    monotonic: bool = False
    """On either side of zero. Between two inputs with one result, all then have that result."""
    shape: Callable[..., Shape | list[Shape]] = _same_shape
    """Checks the operands against each other, and gives the shape of each output."""
    result: Callable[..., DType | list[DType]] | None = None
    """The type of the outputs, or of each, where it is not the tested operand's."""
    count: Callable[[Step], int] | None = None
    """The number of outputs, where WebNN returns a list."""

    decomposition: Callable[..., Call | list[Call]] | None = None
    """The same step in other operators, for a backend that lacks this one. Its operands are `Named`."""
    formula: Callable[..., Any] | None = None
    """The stable formula that allowances run through. Without one, the reference is run on `Approx`."""
    one_sum: bool = False
    """Each result is one `summed`, and so is rounded correctly."""
    interpolates: bool = False
    """Even integers are computed by way of floats."""
    recurs: bool = False
    """It feeds its own results back, so that its errors grow or fade as those of a graph do."""
    jumps: bool = False
    """The least error in an operand can change a float result by much."""
    unspecified: Callable[..., Array | bool | list[Array]] | None = None
    """Where the answer is left open: in every output alike, or in each."""
    if_flushed: Callable[..., Array | float] | None = None
    """How much further WGSL lets a result be off where the first operand is subnormal, and so may be zero."""
    bounds: Callable[..., Range] | None = None
    """The range of the result, given the ranges of the operands."""
    candidates: Callable[..., tuple[Array, Array]] | None = None
    """For an integer that is left open, the least and the greatest that it may be."""
    variant: Callable[[Step], "Operator | None"] | None = None
    """Another definition, for the options that change the operator's kind."""

    precise: Callable[..., object] | None = None
    """An elementwise function in mpmath, which it gets before its operands and all its options.

    It rounds the results that float64 leaves too near a tie, and the tests hold the reference against it.
    """
    side: Side | None = None
    """Stands in for `precise` near ties, where that would be too slow or cannot find an exact tie."""
    examples: tuple[Example, ...] = ()
    samples: Samples = field(default_factory=Samples)

    def __post_init__(self) -> None:
        if self.budget is NO_ERROR and self.kind not in (Kind.MOVE, Kind.EXACT):
            raise ValueError(f"the operator {self.name} rounds, so its record needs a budget")

    @cached_property
    def operands(self) -> tuple[str, ...]:
        return tuple(name for name in self.arguments if name not in self.parameters)

    @cached_property
    def options(self) -> tuple[str, ...]:
        """What a step's `options` may hold: everything but operands, positional arguments included."""
        return tuple(self.parameters)

    @property
    def variadic(self) -> bool:
        return self.operands == ("inputs",)

    def roles(self, step: Step) -> list[tuple[str, str]]:
        """Each of the step's operands, as its name in the signature and the name of its tensor."""
        names = self.operands * len(step.inputs) if self.variadic else self.operands
        return [*zip(names, step.inputs, strict=True), *step.named.items()]


def call(
    function: Callable[..., T], step: Step, tensors: Mapping[str, object], output: TensorType | None = None
) -> T:
    """Calls one of an operator's functions, as `Operator` describes."""
    return function(*[tensors[name] for name in step.inputs], **_filled(function, step, tensors, output))


def _filled(
    function: Callable[..., object], step: Step, tensors: Mapping[str, object], output: TensorType | None
) -> dict[str, object]:
    keywords: dict[str, object] = {}
    for name, wanted in _wanted(function, (*step.options, *step.named, "output", "options")):
        if name in step.named:
            keywords[wanted.name] = tensors[step.named[name]]
        elif name == "options":
            keywords[name] = wanted.annotation(**_filled(wanted.annotation, step, tensors, output))
        else:
            keywords[wanted.name] = step.options.get(name, output)
    return keywords


@cache
def _wanted(function: Callable[..., object], offered: tuple[str, ...]) -> list[tuple[str, inspect.Parameter]]:
    """Those of the names that the function takes, each with the function's own parameter for it."""
    wanted = {} if isinstance(function, np.ufunc) else dict(inspect.signature(function).parameters)
    return [(name, wanted[snake_case(name)]) for name in offered if snake_case(name) in wanted]


@cache
def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda match: "_" + match[0].lower(), name)


def within(low: float, high: float) -> Callable[..., Range]:
    """The bounds of a result that keeps to one range, whatever its operands are."""
    return lambda *_: (low, high)


NOT_NEGATIVE = within(0, math.inf)
