"""A backend session over any implementation of the primitives."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

from opfarm_suites.dtypes import FLOATS_16
from opfarm_suites.graph import Graph
from opfarm_suites.tensor import Array
from opfarm_worker.backend import Float16Mode, Outputs
from opfarm_worker.lowering.graph import lower
from opfarm_worker.lowering.primitives import Program

Execute: TypeAlias = Callable[[Program, Mapping[str, Array]], Mapping[str, Array]]
"""Runs a program. Arrays go in and come out flat and contiguous, by name."""


@dataclass
class ProgramSession:
    execute: Execute
    _: KW_ONLY
    float16: Float16Mode
    staged: bool
    reset: Callable[[], None] = lambda: None
    close: Callable[[], None] = lambda: None

    def run(self, graph: Graph, inputs: Mapping[str, Array]) -> Outputs:
        program = lower(graph, float16=self.float16, staged=self.staged)
        flat = self.execute(program, {name: _stored(graph, name, inputs[name]) for name in program.inputs})
        arrays = {name: flat[name].reshape(graph.types[name].shape) for name in graph.outputs}
        return Outputs(arrays, computed_as(graph, self.float16), program.decomposed)


def mode_in(settings: Mapping[str, str]) -> Float16Mode:
    """The mode that a target's options or dimensions choose."""
    return Float16Mode(settings.get("float16", Float16Mode.FLOAT32))


def computed_as(graph: Graph, mode: Float16Mode) -> Float16Mode | None:
    """The mode, if the graph has a type that it governs."""
    return mode if any(tensor.dtype in FLOATS_16 for tensor in graph.types.values()) else None


def _stored(graph: Graph, name: str, values: Array) -> Array:
    return graph.placements[name].storage(values) if name in graph.placements else values.ravel()
