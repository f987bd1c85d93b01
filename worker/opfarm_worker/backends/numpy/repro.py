"""A repro script that lists the backend's calls, below the source of the kernels among them."""

import inspect
from collections.abc import Iterator

import numpy as np

from opfarm_results.records.records import Target
from opfarm_suites.graph import Graph
from opfarm_worker.backends.numpy import kernels
from opfarm_worker.backends.numpy.calls import Argument, call_for, in_bytes
from opfarm_worker.lowering.dataflow import written
from opfarm_worker.lowering.listing import given, lowered, returned
from opfarm_worker.lowering.primitives import Buffer, Program, View
from opfarm_worker.repro import Cases, Source


def write(target: Target, cases: Cases) -> Source:
    programs = [(graph, lowered(graph, target, staged=False)) for graph, _ in cases]
    called = dict.fromkeys(call_for(each)[0] for _, program in programs for each in program.primitives)
    return Source(
        "numpy and scipy" if kernels.special in called else "numpy",
        "\n\n".join(inspect.getsource(function) for function in called if inspect.isfunction(function)),
        [list(_body(graph, program)) for graph, program in programs],
    )


def _body(graph: Graph, program: Program) -> Iterator[str]:
    names: dict[Buffer, str] = {}

    def text(value: Argument) -> str:
        match value:
            case Buffer():
                return names[value]
            case View(buffer, shape, strides) if (shape, strides) == ((buffer.size,), (1,)):
                return names[buffer]
            case View(buffer, shape):
                offset, steps = in_bytes(value)
                return f'np.ndarray({shape}, "{buffer.dtype}", {names[buffer]}, {offset}, {steps})'
        return f"np.{value.__name__}" if isinstance(value, np.ufunc) else repr(value)

    for buffer, source in given(graph, program):
        names[buffer] = f"b{len(names)}"
        yield f"{names[buffer]} = {source}"
    for primitive in program.primitives:
        if (out := written(primitive)) not in names:
            names[out] = f"b{len(names)}"
            yield f'{names[out]} = np.empty({out.size}, "{out.dtype}")'
        function, arguments = call_for(primitive)
        name = text(function) if isinstance(function, np.ufunc) else function.__name__
        yield f"{name}({', '.join([*map(text, arguments), f'out={text(primitive.out)}'])})"
    yield returned(graph, program, text)
