"""A repro script that holds a user's whole shader, and makes its dispatches."""

from collections.abc import Iterator
from pathlib import Path

from opfarm_results.records.records import Target
from opfarm_suites.graph import Graph
from opfarm_worker.backend import Unsupported
from opfarm_worker.backends.wgpu import compiler
from opfarm_worker.protocol.shader import FILLS, Dispatch, Shader, stored_as
from opfarm_worker.protocol.wgsl_text import bindings_of, for_wgpu
from opfarm_worker.repro import Cases, Source, filled


def write(target: Target, cases: Cases, operator: str, shader: Shader) -> Source:
    facts = target.dimensions
    preamble = compiler.for_script(facts) + filled(
        Path(__file__).with_name("shader_repro.py.template"),
        api=facts.get("api"),
        gpu=facts.get("gpu", ""),
        fills=FILLS,
        bindings=bindings_of(shader.code),
    )
    bodies = []
    for graph, inputs in cases:
        if [step.operator for step in graph.steps] != [operator]:
            raise Unsupported(f"the failure takes other steps than one call of {operator}")
        bodies.append(list(_body(graph, shader.dispatch(graph.steps[0], graph, inputs))))
    return Source("numpy and wgpu", preamble, bodies)


def _body(graph: Graph, dispatch: Dispatch) -> Iterator[str]:
    yield f"code = {_quoted(for_wgpu(dispatch.code))}"
    operands = (f'inputs[{name!r}].astype("{stored_as(graph.types[name].dtype)}")' for name in dispatch.bound)
    yield f"operands = [{', '.join(operands)}]"
    outputs = {
        name: (tensor.shape, stored_as(tensor.dtype).value, tensor.dtype.value)
        for name, tensor in dispatch.outputs.items()
    }
    yield f"outputs = {outputs}"
    yield f"return call(code, operands, outputs, {list(dispatch.uniforms)}, {list(dispatch.workgroups)})"


def _quoted(code: str) -> str:
    """A literal that keeps the shader's lines as lines, and that nothing in the shader can end."""
    lines = (repr(line)[1:-1].replace('"', r"\"") for line in code.split("\n"))
    return '"""\\\n{}"""'.format("\n".join(lines))
