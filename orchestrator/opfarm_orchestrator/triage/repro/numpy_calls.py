"""A program whose loops are whole, as the lines of numpy that the numpy backend runs for it."""

from collections.abc import Iterator, Mapping

import numpy as np

from opfarm_suites.tensor import DType
from opfarm_worker.lowering.dataflow import written
from opfarm_worker.lowering.primitives import (
    Buffer,
    Convert,
    Function,
    Gather,
    Iota,
    Map,
    MatMul,
    Primitive,
    Program,
    Reduce,
    Scan,
    Scatter,
    View,
)

_NAMES = {
    Function.SUB: "np.subtract",
    Function.MUL: "np.multiply",
    Function.DIV: "np.divide",
    Function.POW: "np.power",
    Function.MAX: "np.maximum",
    Function.MIN: "np.minimum",
    Function.NEG: "np.negative",
    Function.SELECT: "np.where",
    Function.IS_NAN: "np.isnan",
    Function.IS_INFINITE: "np.isinf",
    Function.ROUND_EVEN: "np.rint",
}


def numpy_calls(program: Program, given: Mapping[Buffer, str]) -> Iterator[str]:
    """The body of a function. `given` has the source of each input and constant."""
    names = {buffer: f"b{number}" for number, buffer in enumerate(given)}
    yield from (f"{names[buffer]} = {source}" for buffer, source in given.items())
    for primitive in program.primitives:
        if (out := written(primitive)) not in names:
            names[out] = f"b{len(names)}"
            yield f'{names[out]} = np.empty({out.size}, "{out.dtype}")'
        yield _line(primitive, names)
    yield f"return {{{', '.join(f'{name!r}: {names[buffer]}' for name, buffer in program.outputs.items())}}}"


def _line(primitive: Primitive, names: Mapping[Buffer, str]) -> str:
    out = names[written(primitive)]
    narrow = written(primitive).dtype is DType.FLOAT16
    match primitive:
        case Map(function, view, operands):
            arguments = [_view(operand, names) for operand in operands]
            return f"{_view(view, names)}[...] = {_call(function, operands[0].buffer.dtype, arguments)}"
        case Convert(_, source):
            return f"{out}[:] = {names[source]}"
        case Iota(buffer):
            return f"{out}[:] = np.arange({buffer.size})"
        case Reduce(function, _, source, outer, length, inner):
            terms = f"{names[source]}.reshape({outer}, {length}, {inner}), axis=1, dtype={out}.dtype"
            if narrow and function in (Function.ADD, Function.MUL):
                return f"{out}[:] = {_name(function)}.accumulate({terms})[:, -1].ravel()"
            initial = -0.0 if function is Function.ADD else None
            return f"{out}[:] = {_name(function)}.reduce({terms}, initial={initial}).ravel()"
        case Scan(_, source, outer, length, inner):
            terms = f"{names[source]}.reshape({outer}, {length}, {inner}), axis=1, dtype={out}.dtype"
            return f"{out}[:] = np.add.accumulate({terms}).ravel()"
        case MatMul(_, a, b) if narrow:
            products = f"{_view(a, names)}[..., None] * {_view(b, names)}[:, None]"
            return f"{out}[:] = np.add.accumulate({products}, axis=2)[:, :, -1].ravel()"
        case MatMul(_, a, b):
            return f"{out}[:] = np.matmul({_view(a, names)}, {_view(b, names)}).ravel()"
        case Gather(_, source, indices):
            return f"{out}[:] = {names[source]}[{names[indices]}]"
        case Scatter(_, source, indices):
            return f"{out}[{names[indices]}] = {names[source]}"


def _name(function: Function) -> str:
    return _NAMES.get(function, f"np.{function}")


def _call(function: Function, dtype: DType, arguments: list[str]) -> str:
    listed = ", ".join(arguments)
    if function is Function.COPY:
        return listed
    if function in (Function.ERF, Function.ERFC):
        return f'special("{function}")({listed}, dtype="float32")'
    if function is Function.DIV and not dtype.is_float:
        return f"truncated_divide({listed})"
    if function is Function.POW and dtype.numpy.kind == "i":
        return f"truncated_power({listed})"
    return f"{_name(function)}({listed})"


def _view(view: View, names: Mapping[Buffer, str]) -> str:
    dense = tuple(int(np.prod(view.shape[axis + 1 :])) for axis in range(len(view.shape)))
    if view.strides == dense and np.prod(view.shape) == view.buffer.size:
        return names[view.buffer] + f".reshape({view.shape})" * (len(view.shape) != 1)
    return f"view({names[view.buffer]}, {view.shape}, {view.strides}, {view.offset})"
