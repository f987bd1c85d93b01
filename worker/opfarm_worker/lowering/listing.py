"""What the repro scripts of all kernel sets share: the program, its inputs and its outputs."""

from collections.abc import Callable, Iterator

from opfarm_results.records.records import Target
from opfarm_suites.graph import Graph
from opfarm_worker.lowering.graph import lower
from opfarm_worker.lowering.primitives import Buffer, Program
from opfarm_worker.lowering.session import mode_in
from opfarm_worker.repro import literal


def lowered(graph: Graph, target: Target, *, staged: bool) -> Program:
    return lower(graph, float16=mode_in(target.dimensions), staged=staged)


def given(graph: Graph, program: Program) -> Iterator[tuple[Buffer, str]]:
    """The source of each input and constant, as a flat array."""
    for name, buffer in program.inputs.items():
        yield buffer, f"inputs[{name!r}].{'base' if name in graph.placements else 'ravel()'}"
    yield from ((buffer, literal(values)) for buffer, values in program.constants.items())


def returned(graph: Graph, program: Program, read: Callable[[Buffer], str]) -> str:
    """The statement that returns the outputs. `read` gives the source of a buffer's flat array."""
    items = (f"{name!r}: {read(b)}.reshape({graph.types[name].shape})" for name, b in program.outputs.items())
    return f"return {{{', '.join(items)}}}"
