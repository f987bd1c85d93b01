"""The primitives in numpy's own arithmetic, in the type that they are given."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from opfarm_suites.tensor import Array
from opfarm_worker.backend import Backend, Device, Float16Mode, Session, Setup
from opfarm_worker.lowering.dataflow import last_uses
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
from opfarm_worker.lowering.session import ProgramSession


class NumpyBackend:
    def devices(self) -> Iterable[Device]:
        modes = tuple(mode.value for mode in Float16Mode)
        return [Device(dimensions={"library_version": np.__version__}, options={"float16": modes})]

    def open(self, setup: Setup) -> Session:
        mode = Float16Mode(setup.options.get("float16", Float16Mode.FLOAT32))
        return ProgramSession(execute, float16=mode, staged=False)


BACKEND: Backend = NumpyBackend()


def execute(program: Program, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Run a program on flat arrays."""
    memory = _Memory(program.constants)
    memory.update({buffer: inputs[name] for name, buffer in program.inputs.items()})
    with np.errstate(all="ignore"):
        for primitive, finished in zip(program.primitives, last_uses(program), strict=True):
            _run(primitive, memory)
            for buffer in finished:
                del memory[buffer]
    return {name: memory[buffer] for name, buffer in program.outputs.items()}


class _Memory(dict[Buffer, Array]):
    """Allocates each buffer when it is first used."""

    def __missing__(self, buffer: Buffer) -> Array:
        array = self[buffer] = np.empty(buffer.size, buffer.dtype.numpy)
        return array

    def view(self, view: View) -> Array:
        array = self[view.buffer]
        strides = [stride * array.itemsize for stride in view.strides]
        return np.ndarray(view.shape, array.dtype, array, view.offset * array.itemsize, strides)


def _run(primitive: Primitive, memory: _Memory) -> None:
    match primitive:
        case Map(function, out, operands):
            _FUNCTIONS[function](*map(memory.view, operands), out=memory.view(out))
        case Convert(out, source):
            np.copyto(memory[out], memory[source], casting="unsafe")
        case Iota(out):
            memory[out] = np.arange(out.size, dtype=np.int32)
        case Reduce(function, out, source, outer, length, inner, chunk):
            results = memory[out].reshape(outer, -1, inner)
            for first, runs in _runs(memory[source].reshape(outer, length, inner), chunk):
                _fold(_FOLDS[function], runs, results[:, first : first + runs.shape[1]])
        case Scan(out, source, outer, length, inner, chunk):
            terms = _runs(memory[source].reshape(outer, length, inner), chunk)
            sums = _runs(memory[out].reshape(outer, length, inner), chunk)
            for (_, runs), (_, results) in zip(terms, sums, strict=True):
                np.add.accumulate(runs, axis=2, dtype=runs.dtype, out=results)
        case MatMul(out, a, b, chunk):
            left, right = memory.view(a), memory.view(b)
            partials = memory[out].reshape(a.shape[0], -1, a.shape[1], b.shape[2])
            for run, k in enumerate(range(0, a.shape[2], chunk)):
                _matmul(left[:, :, k : k + chunk], right[:, k : k + chunk], partials[:, run])
        case Gather(out, source, indices):
            memory[out] = memory[source][memory[indices]]
        case Scatter(out, source, indices):
            memory[out][memory[indices]] = memory[source]


def _runs(array: Array, chunk: int) -> Iterator[tuple[int, Array]]:
    """The full runs of the middle axis and then the short one, as [outer, runs, chunk, inner].

    Each comes with the number of its first run.
    """
    outer, length, inner = array.shape
    full, rest = divmod(length, chunk)
    if full:
        yield 0, array[:, : full * chunk].reshape(outer, full, chunk, inner)
    if rest:
        yield full, array[:, np.newaxis, full * chunk :]


def _fold(ufunc: np.ufunc, runs: Array, out: Array) -> None:
    if runs.dtype == np.float16 and ufunc in (np.add, np.multiply):
        # numpy's `reduce` keeps a float32 accumulator along some axes; `accumulate` rounds at every step.
        out[...] = ufunc.accumulate(runs, axis=2)[:, :, -1]
    else:
        # A sum from -0 is a sum from its first element, but grouped as `np.sum` groups it.
        ufunc.reduce(runs, axis=2, dtype=runs.dtype, out=out, initial=-0.0 if ufunc is np.add else None)


def _matmul(a: Array, b: Array, out: Array) -> None:
    if a.dtype != np.float16:
        np.matmul(a, b, out=out)
        return
    # numpy's float16 `matmul` keeps a float32 accumulator. Loop over whichever is shorter: k, or the rows.
    batch, m, k = a.shape
    if k <= batch * m:
        np.multiply(a[:, :, :1], b[:, :1], out=out)
        for i in range(1, k):
            out += a[:, :, i : i + 1] * b[:, i : i + 1]
    else:
        for item, row in np.ndindex(batch, m):
            out[item, row] = np.add.accumulate(a[item, row, :, np.newaxis] * b[item])[-1]


def _copy(x: Array, out: Array) -> None:
    np.copyto(out, x)


def _select(condition: Array, if_true: Array, if_false: Array, out: Array) -> None:
    np.copyto(out, np.where(condition, if_true, if_false))


def _divide(a: Array, b: Array, out: Array) -> None:
    if a.dtype.kind == "f":
        np.divide(a, b, out=out)
    else:
        # numpy rounds down, which is the same as truncating once the remainder is gone.
        np.floor_divide(a - np.fmod(a, b), b, out=out)


def _power(a: Array, b: Array, out: Array) -> None:
    if a.dtype.kind != "i":
        np.power(a, b, out=out)
    else:
        # numpy refuses negative exponents. They give a fraction, truncated to 0, unless the base is 1 or -1.
        np.power(a, np.where(b < 0, b & 1, b), out=out)
        out[(b < 0) & (np.abs(a) != 1)] = 0


def _test(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda *operands, out: ufunc(*operands, out=out.view(np.bool_))


def _special(name: str) -> Callable[[Array, Array], None]:
    def function(x: Array, out: Array) -> None:
        import scipy.special

        # scipy has no float16 loop. Going through float32 is what numpy's own float16 functions do.
        getattr(scipy.special, name)(x, out=out, dtype=np.float32)

    return function


_FOLDS: dict[Function, np.ufunc] = {
    Function.ADD: np.add,
    Function.MUL: np.multiply,
    Function.MAX: np.maximum,
    Function.MIN: np.minimum,
}

_FUNCTIONS: dict[Function, Callable[..., Any]] = {
    **_FOLDS,
    Function.COPY: _copy,
    Function.SELECT: _select,
    Function.SUB: np.subtract,
    Function.DIV: _divide,
    Function.POW: _power,
    Function.NEG: np.negative,
    Function.ABS: np.abs,
    Function.SIGN: np.sign,
    Function.EQUAL: _test(np.equal),
    Function.LESS: _test(np.less),
    Function.LESS_EQUAL: _test(np.less_equal),
    Function.IS_NAN: _test(np.isnan),
    Function.IS_INFINITE: _test(np.isinf),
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
    Function.ERF: _special("erf"),
    Function.ERFC: _special("erfc"),
}
