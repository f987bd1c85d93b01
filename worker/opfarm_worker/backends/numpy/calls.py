"""Each primitive as one call of a ufunc or a kernel. The backend makes them, and a repro lists them."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from opfarm_suites.dtypes import format_of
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
    Scan,
    Scatter,
    View,
)

Argument: TypeAlias = Buffer | View | np.ufunc | str | int | tuple[int, ...]
NumpyCall: TypeAlias = tuple[Callable[..., object], tuple[Argument, ...]]
"""A function and its arguments. It also takes the primitive's `out`, by that name."""

_UFUNCS: dict[Function, np.ufunc] = {
    Function.ADD: np.add,
    Function.SUB: np.subtract,
    Function.MUL: np.multiply,
    Function.DIV: np.divide,
    Function.POW: np.power,
    Function.MAX: np.maximum,
    Function.MIN: np.minimum,
    Function.NEG: np.negative,
    Function.ABS: np.abs,
    Function.SIGN: np.sign,
    Function.EQUAL: np.equal,
    Function.LESS: np.less,
    Function.LESS_EQUAL: np.less_equal,
    Function.IS_NAN: np.isnan,
    Function.IS_INFINITE: np.isinf,
    Function.FLOOR: np.floor,
    Function.CEIL: np.ceil,
    Function.ROUND_EVEN: np.rint,
    Function.SQRT: np.sqrt,
    Function.EXP: np.exp,
    Function.EXPM1: np.expm1,
    Function.LOG: np.log,
    Function.LOG1P: np.log1p,
    Function.SIN: np.sin,
    Function.COS: np.cos,
    Function.TAN: np.tan,
    Function.TANH: np.tanh,
}


def call_for(primitive: Primitive) -> NumpyCall:
    match primitive:
        case Map(function, _, operands):
            return _map(function, operands)
        case Convert(_, source):
            return kernels.copy, (source,)
        case Iota():
            return kernels.iota, ()
        case Reduce(function, _, source, outer, length, inner, chunk):
            return kernels.fold, (_UFUNCS[function], source, (outer, length, inner), chunk)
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


def _map(function: Function, operands: tuple[View, ...]) -> NumpyCall:
    dtype = operands[0].buffer.dtype
    match function:
        case Function.COPY:
            return kernels.copy, operands
        case Function.SELECT:
            return kernels.select, operands
        case Function.ERF | Function.ERFC:
            return kernels.special, (function.value, *operands)
        case Function.DIV if not dtype.is_float:
            return kernels.truncated_divide, operands
        case Function.POW if not dtype.is_float and format_of(dtype.numpy).is_signed:
            return kernels.truncated_power, operands
    if function in TESTS:
        return kernels.compare, (_UFUNCS[function], *operands)
    return _UFUNCS[function], operands
