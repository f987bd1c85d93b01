"""A user's whole compute shader, on the browser's own WebGPU. It has no operator of its own."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from opfarm_results.records.kernel_time import Clock, KernelTime
from opfarm_suites.graph import Graph
from opfarm_suites.tensor import Array
from opfarm_worker.backend import Setup, Unsupported
from opfarm_worker.backends.browser.host import BrowserBackend
from opfarm_worker.browser.backend import Program, Variant
from opfarm_worker.browser.facts import Api
from opfarm_worker.lowering.session import computed_as
from opfarm_worker.protocol.shader import FILLS, Dispatch, read_shader
from opfarm_worker.protocol.wgsl_text import bindings_of, features_of


def _program(graph: Graph, inputs: Mapping[str, Array], setup: Setup) -> Program:
    if setup.kernel is None:
        raise Unsupported("webgpu runs only whole shaders, and this target has none")
    operator, shader = setup.kernel.call.operator, read_shader(setup.kernel.path.read_bytes())
    if [step.operator for step in graph.steps] != [operator] or set(graph.outputs) & set(inputs):
        raise Unsupported(f"webgpu runs one call of {operator}, and has no other steps of its own")
    dispatch = shader.dispatch(graph.steps[0], graph, inputs)
    # The time travels as a tensor, under a name that is longer than any output's.
    timer = " ".join((*dispatch.outputs, "time"))
    calls = {
        "source": shader.source,
        "code": dispatch.code,
        "features": features_of(dispatch.code),
        "bindings": list(bindings_of(dispatch.code).items()),
        "operands": dispatch.bound,
        "outputs": [
            {"name": name, "dtype": tensor.dtype.value, "shape": tensor.shape}
            for name, tensor in dispatch.outputs.items()
        ],
        "uniforms": dispatch.uniforms,
        "workgroups": dispatch.workgroups,
        "fills": FILLS,
        "timer": timer,
    }
    return Program(
        calls,
        dispatch.operands,
        finish=lambda arrays: {name: arrays[name] for name in graph.outputs},
        listing=lambda: _listing(dispatch),
        computed_as=shader.float16 and computed_as(graph, shader.float16),
        kernel_time=lambda arrays: _time(*arrays[timer].tolist()),
    )


def _time(seconds: float, on_device: float) -> KernelTime:
    return KernelTime(seconds=seconds, clock=Clock.DEVICE if on_device else Clock.HOST)


def _listing(dispatch: Dispatch) -> Iterator[str]:
    yield f"// uniforms {list(dispatch.uniforms)}, workgroups {list(dispatch.workgroups)}"
    yield from dispatch.code.expandtabs(4).splitlines()


BACKEND = BrowserBackend(
    script=Path(__file__).with_name("webgpu.js"),
    variants=(Variant("", Api.WEBGPU),),
    translate=_program,
    shaders=True,
    advice="Chrome, Edge and Chromium have WebGPU.",
)
