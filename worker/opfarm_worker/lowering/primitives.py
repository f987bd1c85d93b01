"""The nine primitives that every operator lowers onto, and that each kernel set implements.

A primitive works in one data type: the lowering converts between storage, compute and accumulator
types, and splits long loops into stages. No primitive writes a buffer that it also reads, since WebGPU
forbids that aliasing. Integer arithmetic wraps.

The `STORAGE_TYPES` occur only in COPY, SELECT, Gather, Scatter and Reinterpret, so kernels need to know
nothing of them but their size.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from opfarm_suites.dtypes import FLOATS_8, INTEGERS_4
from opfarm_suites.tensor import Array, DType, Shape

MAX_VIEW_RANK = 8
STORAGE_TYPES = frozenset({DType.BFLOAT16, *FLOATS_8, *INTEGERS_4})


@dataclass(frozen=True, eq=False)
class Buffer:
    """Flat device memory, compared by identity. It starts with unknown contents."""

    dtype: DType
    size: int


@dataclass(frozen=True)
class View:
    """Element `index` is `buffer[offset + sum(index * strides)]`. Strides may be zero or negative."""

    buffer: Buffer
    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0


class Function(StrEnum):
    """Scalar functions. Operands and result share one type, except where noted."""

    # Any type.
    COPY = "copy"  # keeps every bit
    SELECT = "select"  # (uint8 condition, if non-zero, if zero); keeps every bit
    ADD = "add"
    SUB = "sub"
    MUL = "mul"
    DIV = "div"  # integers truncate toward zero, and never trap
    POW = "pow"  # as C's pow for floats, negative bases included; exact for integers
    MAX = "max"  # NaN if either is
    MIN = "min"
    NEG = "neg"
    ABS = "abs"
    SIGN = "sign"
    # Any type, giving uint8 0 or 1. False if an operand is NaN.
    EQUAL = "equal"
    LESS = "less"
    LESS_EQUAL = "less_equal"
    # Floats, giving uint8 0 or 1.
    IS_NAN = "is_nan"
    IS_INFINITE = "is_infinite"
    # Floats.
    FLOOR = "floor"
    CEIL = "ceil"
    ROUND_EVEN = "round_even"
    SQRT = "sqrt"
    EXP = "exp"
    EXPM1 = "expm1"
    LOG = "log"
    LOG1P = "log1p"
    SIN = "sin"
    COS = "cos"
    TAN = "tan"
    TANH = "tanh"
    ERF = "erf"
    ERFC = "erfc"


TESTS = {Function.EQUAL, Function.LESS, Function.LESS_EQUAL, Function.IS_NAN, Function.IS_INFINITE}


@dataclass(frozen=True)
class Map:
    """`out[i] = function(*operands[i])`, over views of one shape."""

    function: Function
    out: View
    operands: tuple[View, ...]


@dataclass(frozen=True)
class Convert:
    """`out[i] = source[i]` in out's type.

    To a float: rounded once, ties to even. Float to integer: truncated, and any value when out of
    range. Between integers: wrapped.
    """

    out: Buffer
    source: Buffer


@dataclass(frozen=True)
class Iota:
    """`out[i] = i`, in int32."""

    out: Buffer


@dataclass(frozen=True)
class Reduce:
    """Folds each run of `chunk` elements along the middle axis; the last run may be shorter.

    `source` is [outer, length, inner] and `out` is [outer, ceil(length / chunk), inner].
    `function` is ADD, MUL, MAX or MIN, and a fold starts from its first element.
    """

    function: Function
    out: Buffer
    source: Buffer
    outer: int
    length: int
    inner: int
    chunk: int


@dataclass(frozen=True)
class Scan:
    """Inclusive running sums along the middle axis of [outer, length, inner], anew every `chunk`."""

    out: Buffer
    source: Buffer
    outer: int
    length: int
    inner: int
    chunk: int


@dataclass(frozen=True)
class MatMul:
    """Partial products of `a` [batch, m, k] and `b` [batch, k, n], one for each `chunk` of k.

    `out` is [batch, ceil(k / chunk), m, n].
    """

    out: Buffer
    a: View
    b: View
    chunk: int


@dataclass(frozen=True)
class Gather:
    """`out[i] = source[indices[i]]`, with int32 indices that are in range. Keeps every bit."""

    out: Buffer
    source: Buffer
    indices: Buffer


@dataclass(frozen=True)
class Scatter:
    """`out[indices[i]] = source[i]`, with int32 indices that are in range. Among duplicates any wins."""

    out: Buffer
    source: Buffer
    indices: Buffer


@dataclass(frozen=True)
class Reinterpret:
    """`out[i]` has the bits of `source[i]`, below zeros if it is longer. If it is shorter, they must fit it.

    Neither type has more than 32 bits.
    """

    out: Buffer
    source: Buffer


Primitive: TypeAlias = Map | Convert | Iota | Reduce | Scan | MatMul | Gather | Scatter | Reinterpret


@dataclass(frozen=True)
class Program:
    """A lowered graph. Inputs and outputs are whole buffers, in row-major order."""

    inputs: dict[str, Buffer]
    constants: dict[Buffer, Array]
    """Options and formula coefficients. Nothing in them depends on the inputs' values."""
    primitives: tuple[Primitive, ...]
    outputs: dict[str, Buffer]
    decomposed: tuple[str, ...] = ()
