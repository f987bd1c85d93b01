"""Each primitive as one call of a ufunc or a kernel. The backend makes them, and a repro lists them."""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np

from opfarm_suites.dtypes import DType, format_of
from opfarm_worker.backends.numpy import kernels
from opfarm_worker.lowering.primitives import (
    TESTS,
    Buffer,
    Convert,
    Function,
    Gather,
    Iota,
    Map,
    MatMul,
    Primitive,
    Reduce,
    Reinterpret,
    Scan,
    Scatter,
    View,
)

Argument: TypeAlias = Buffer | View | np.ufunc | str | int | tuple[int, ...]
NumpyCall: TypeAlias = tuple[Callable[..., object], tuple[Argument, ...]]
"""A function and its arguments. It also takes the primitive's `out`, by that name."""

_OTHER_NAMES = {
    Function.SUB: "subtract",
    Function.MUL: "multiply",
    Function.DIV: "divide",
    Function.POW: "power",
    Function.MAX: "maximum",
    Function.MIN: "minimum",
    Function.NEG: "negative",
    Function.IS_NAN: "isnan",
    Function.IS_INFINITE: "isinf",
    Function.ROUND_EVEN: "rint",
}


def call_for(primitive: Primitive) -> NumpyCall:
    match primitive:
        case Map(function, _, operands):
            callee, leading = _map(function, operands[0].buffer.dtype)
            return callee, leading + operands
        case Convert(_, source):
            return kernels.copy, (source,)
        case Reinterpret(_, source):
            return kernels.reinterpret, (source,)
        case Iota():
            return kernels.iota, ()
        case Reduce(function, _, source, outer, length, inner, chunk):
            return kernels.fold, (_ufunc(function), source, (outer, length, inner), chunk)
        case Scan(_, source, outer, length, inner, chunk):
            return kernels.scan, (source, (outer, length, inner), chunk)
        case MatMul(_, a, b, chunk):
            return kernels.matmul, (a, b, chunk)
        case Gather(_, source, indices):
            return kernels.gather, (source, indices)
        case Scatter(_, source, indices):
            return kernels.scatter, (source, indices)


def in_bytes(view: View) -> tuple[int, list[int]]:
    """The offset and the strides, as `np.ndarray` takes them."""
    size = format_of(view.buffer.dtype.numpy).size
    return view.offset * size, [stride * size for stride in view.strides]


@cache
def _map(function: Function, dtype: DType) -> NumpyCall:
    """The arguments are those that come before the operands."""
    match function:
        case Function.COPY | Function.SELECT:
            return getattr(kernels, function), ()
        case Function.ERF | Function.ERFC:
            return kernels.special, (function.value,)
        case Function.DIV if not dtype.is_float:
            return kernels.truncated_divide, ()
        case Function.POW if not dtype.is_float and format_of(dtype.numpy).is_signed:
            return kernels.truncated_power, ()
    return (kernels.compare, (_ufunc(function),)) if function in TESTS else (_ufunc(function), ())


def _ufunc(function: Function) -> np.ufunc:
    ufunc: np.ufunc = getattr(np, _OTHER_NAMES.get(function, function))
    return ufunc
