"""A user's WGSL function, compiled into a pipeline that maps it over arrays."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from string import Template

import numpy as np
import wgpu  # type: ignore[import-untyped]

from opfarm_suites.errors import BadInput
from opfarm_suites.tensor import Array, DType
from opfarm_worker.backend import Hung, Kernel, Unsupported
from opfarm_worker.backends.wgpu.memory import Memory, download
from opfarm_worker.backends.wgpu.shaders import WORKGROUP_SIZE
from opfarm_worker.lowering.primitives import Buffer
from opfarm_worker.protocol.wgsl_text import without_comments

_SIGNATURES = {1: "fn op(x: f32) -> f32", 2: "fn op(a: f32, b: f32) -> f32"}
_FRESH_STATUS = np.array([3, 0], np.uint32)


class WgslKernel:
    def __init__(self, device: wgpu.GPUDevice, kernel: Kernel) -> None:
        self._device = device
        self._name = kernel.name
        self._pipeline = _compile(device, kernel)

    def apply(self, operands: Sequence[Array], out: Array) -> None:
        device = self._device
        status, result = Buffer(DType.UINT32, _FRESH_STATUS.size), Buffer(DType.FLOAT32, out.size)
        inputs = {Buffer(DType.FLOAT32, out.size): operand for operand in operands}
        with Memory(device) as memory:
            for buffer, values in {status: _FRESH_STATUS, **inputs}.items():
                memory.upload(buffer, values)
            entries = [
                {"binding": binding, "resource": {"buffer": memory[buffer]}}
                for binding, buffer in enumerate((status, result, *inputs))
            ]
            group = device.create_bind_group(layout=self._pipeline.get_bind_group_layout(0), entries=entries)
            encoder = device.create_command_encoder()
            commands = encoder.begin_compute_pass()
            commands.set_pipeline(self._pipeline)
            commands.set_bind_group(0, group)
            commands.dispatch_workgroups(-(-out.size // WORKGROUP_SIZE))
            commands.end()
            staged_status, staged_result = memory.stage(status, encoder), memory.stage(result, encoder)
            device.queue.submit([encoder.finish()])
            if download(staged_status, DType.UINT32)[1] != out.size:
                raise Hung(f"a loop in {self._name} went on until the driver ended it")
            out[:] = download(staged_result, DType.FLOAT32)

    def reset(self) -> None:
        """WGSL keeps nothing from one dispatch to the next."""

    def close(self) -> None:
        """The device is its runtime's to destroy."""


def _compile(device: wgpu.GPUDevice, kernel: Kernel) -> wgpu.GPUComputePipeline:
    source = kernel.path.read_text(encoding="utf-8", errors="replace")
    try:
        # Alone first, so that an error here is in the user's text, and one further on in how `op` is called.
        device.create_shader_module(code=source)
    except wgpu.GPUError as error:
        raise located(kernel.name, str(error)) from None
    count = len(kernel.call.inputs)
    try:
        module = device.create_shader_module(code=f"{_ticking(source)}\n{_caller(source, count)}")
    except wgpu.GPUError as error:
        wanted = f"for {kernel.call.operator} it must define `{_SIGNATURES[count]}`"
        raise BadInput(f"{kernel.name}: {wanted} ({cause_of(str(error)).splitlines()[0]})") from None
    try:
        stage = {"module": module, "entry_point": f"{_prefix(source)}main"}
        return device.create_compute_pipeline(layout="auto", compute=stage)
    except wgpu.GPUError as error:
        raise BadInput(f"{kernel.name}: the device cannot build it: {cause_of(str(error))}") from None


def _prefix(source: str) -> str:
    return f"opfarm_{hashlib.sha256(source.encode()).hexdigest()[:12]}_"


def _ticking(source: str) -> str:
    """With a count at the start of each loop's body. WGSL has no strings, and no braces in a loop's head."""
    tick = f"{_prefix(source)}ticks++;"
    return re.sub(r"\b(?:loop|for|while)\b[^{]*\{", lambda head: head[0] + tick, without_comments(source))


def _caller(source: str, count: int) -> str:
    own = _prefix(source)
    arguments = ", ".join(f"{own}{name}[{own}id.x]" for name in "ab"[:count])
    template = Template((Path(__file__).parent / "kernels" / "user.wgsl").read_text(encoding="utf-8"))
    return template.substitute(own=own, arguments=arguments, workgroup_size=WORKGROUP_SIZE)


def located(name: str, message: str) -> BadInput | Unsupported:
    """naga places a validation error at the start of its function, and underlines the expression."""
    place = re.search(r"(\d+) │.*\n.*\^ naga::ir::Expression", message) or re.search(
        r"┌─ \w*:(\d+):", message
    )
    text = f"{name}{f':{place[1]}' if place else ''}: {cause_of(message)}"
    return Unsupported(text) if "unsupported enable-extension" in message else BadInput(text)


def cause_of(message: str) -> str:
    """Without wgpu's preamble, and naga's own name for the file."""
    cause = re.sub(
        r"(?s)^.*?In wgpu\w+\s*(Shader '' parsing error: |Shader validation error: )?", "", message
    )
    return "\n".join(line for line in cause.splitlines() if line.strip() and "┌─" not in line) or message
