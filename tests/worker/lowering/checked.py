"""Running graphs through the numpy executor, while holding each program to the primitives' contract."""

import math

import numpy as np

from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.graph import Step
from opfarm_suites.operators.resolve import output_count, resolve
from opfarm_suites.tensor import DType
from opfarm_worker.backend import Float16Mode
from opfarm_worker.backends.numpy import execute
from opfarm_worker.lowering.dataflow import read, written
from opfarm_worker.lowering.primitives import (
    MAX_VIEW_RANK,
    STORAGE_TYPES,
    Convert,
    Function,
    Gather,
    Map,
    MatMul,
    Reduce,
    Reinterpret,
    Scan,
    Scatter,
)
from opfarm_worker.lowering.session import ProgramSession

TESTS = {Function.EQUAL, Function.LESS, Function.LESS_EQUAL, Function.IS_NAN, Function.IS_INFINITE}


def case_of(operator, *arrays, **arguments):
    named = {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
    positional = {f"x{i}": array for i, array in enumerate(arrays)}
    step = Step(
        operator=operator,
        inputs=tuple(positional),
        named={name: name for name in named},
        options={name: value for name, value in arguments.items() if name not in named},
        outputs=("y",),
    )
    outputs = tuple(f"y{i}" for i in range(output_count(step)))
    return Case(
        id=operator,
        operator=operator,
        row=operator,
        dtype=DType.of(arrays[0]),
        inputs={name: Tensor.of(array) for name, array in (positional | named).items()},
        steps=(step.model_copy(update={"outputs": outputs}),),
        outputs=outputs,
    )


def run(case, float16=Float16Mode.FLOAT32, staged=True):
    graph = resolve(case)
    types = {tensor.dtype for tensor in graph.types.values()}

    def checked(program, inputs):
        check_dataflow(program)
        for primitive in program.primitives:
            check_operands(primitive)
            check_loop(primitive, staged, float16 is Float16Mode.NATIVE and DType.BFLOAT16 in types)
            check_types(primitive, float16, types)
        check_indices(program, inputs)
        return execute(program, inputs)

    return ProgramSession(checked, float16=float16, staged=staged).run(graph, case.make_inputs()).arrays


def check_dataflow(program):
    """Every element is written before any is read, and nothing changes after that."""
    given = {*program.inputs.values(), *program.constants}
    frozen, filled = set(given), {}
    for primitive in program.primitives:
        for buffer in set(read(primitive)) - frozen:
            assert filled.pop(buffer).all()
            frozen.add(buffer)
        out = written(primitive)
        assert out not in frozen
        marks = filled.setdefault(out, np.zeros(out.size, bool))
        if isinstance(primitive, Map):
            view = primitive.out
            assert all(stride or size == 1 for size, stride in zip(view.shape, view.strides, strict=True))
            np.ndarray(view.shape, bool, marks, view.offset, view.strides)[...] = True
        elif not isinstance(primitive, Scatter):
            marks[:] = True
    assert all(marks.all() for marks in filled.values())
    outputs = set(program.outputs.values())
    assert len(outputs) == len(program.outputs)
    assert outputs <= (frozen | filled.keys()) - given
    for buffer, values in program.constants.items():
        assert (values.dtype, values.shape) == (buffer.dtype.numpy, (buffer.size,))


def check_view(view):
    assert 1 <= len(view.shape) <= MAX_VIEW_RANK
    assert min(view.shape) > 0
    spans = [(size - 1) * stride for size, stride in zip(view.shape, view.strides, strict=True)]
    assert view.offset + sum(span for span in spans if span < 0) >= 0
    assert view.offset + sum(span for span in spans if span > 0) < view.buffer.size < 2**31
    assert all(abs(stride) < 2**31 for stride in view.strides)


def check_operands(primitive):
    out, sources = written(primitive), read(primitive)
    match primitive:
        case Map(function, view, operands):
            for operand in (view, *operands):
                check_view(operand)
                assert operand.shape == view.shape
            if function is Function.SELECT:
                assert sources[0].dtype is DType.UINT8
                sources = sources[1:]
            (dtype,) = {source.dtype for source in sources}
            assert out.dtype is (DType.UINT8 if function in TESTS else dtype)
        case Convert(_, source) | Reinterpret(_, source):
            assert out.size == source.size
        case Reduce(_, _, source, outer, length, inner, chunk):
            assert (out.dtype, out.size) == (source.dtype, outer * math.ceil(length / chunk) * inner)
            assert source.size == outer * length * inner
        case Scan(_, source, outer, length, inner, _):
            assert out.dtype is source.dtype
            assert out.size == source.size == outer * length * inner
        case MatMul(_, a, b, chunk):
            check_view(a)
            check_view(b)
            (batch, m, k), n = a.shape, b.shape[2]
            assert b.shape == (batch, k, n)
            assert out.dtype is a.buffer.dtype is b.buffer.dtype
            assert out.size == batch * math.ceil(k / chunk) * m * n
        case Gather(_, source, indices) | Scatter(_, source, indices):
            assert (out.dtype, indices.dtype) == (source.dtype, DType.INT32)
            assert indices.size == (out if isinstance(primitive, Gather) else source).size


def check_loop(primitive, staged, in_pairs):
    if isinstance(primitive, Reduce | Scan | MatMul):
        length = primitive.a.shape[2] if isinstance(primitive, MatMul) else primitive.length
        assert 1 <= primitive.chunk <= 256 if staged else in_pairs or primitive.chunk == length


def check_types(primitive, float16, graph_types):
    used = {buffer.dtype for buffer in (written(primitive), *read(primitive))}
    assert used & {DType.INT64, DType.UINT64, DType.FLOAT16} <= graph_types
    function = getattr(primitive, "function", None)
    keeps_bits = isinstance(primitive, Gather | Scatter) or function in (Function.COPY, Function.SELECT)
    assert keeps_bits or isinstance(primitive, Reinterpret) or not used & STORAGE_TYPES
    if DType.FLOAT16 in used and not keeps_bits and not isinstance(primitive, Convert):
        assert float16 is not Float16Mode.FLOAT32
        accumulates = not isinstance(primitive, Map) and function not in (Function.MAX, Function.MIN)
        assert not accumulates or float16 is Float16Mode.NATIVE
    if float16 is Float16Mode.NATIVE and graph_types == {DType.FLOAT16}:
        assert DType.FLOAT32 not in used


def check_indices(program, inputs):
    """numpy would quietly take a negative index from the end."""
    lookups = {str(i): p for i, p in enumerate(program.primitives) if isinstance(p, Gather | Scatter)}
    if lookups:
        wanted = {name: lookup.indices for name, lookup in lookups.items()}
        probe = type(program)(program.inputs, program.constants, program.primitives, wanted)
        for name, indices in execute(probe, inputs).items():
            table = lookups[name].source if isinstance(lookups[name], Gather) else lookups[name].out
            assert 0 <= indices.min() <= indices.max() < table.size
