"""Runs programs on one adapter, each in one submission."""

from collections.abc import Iterator, Mapping

import wgpu  # type: ignore[import-untyped]

from opfarm_suites.tensor import Array
from opfarm_worker.backend import Unsupported
from opfarm_worker.backends.wgpu.memory import Memory, download
from opfarm_worker.backends.wgpu.races import without_torn_writes
from opfarm_worker.backends.wgpu.shaders import FEATURES, WORKGROUP_SIZE, Shader, shader_for
from opfarm_worker.backends.wgpu.steps import STEP_BYTES, step_for
from opfarm_worker.lowering.dataflow import last_uses, read, written
from opfarm_worker.lowering.primitives import Program

_MAX_WORKGROUPS = 65_535
"""Per dimension of a dispatch: WebGPU's default limit."""


class Runtime:
    def __init__(self, adapter: wgpu.GPUAdapter) -> None:
        self._adapter = adapter
        self._gpu: _Gpu | None = _Gpu(adapter)

    @property
    def device(self) -> wgpu.GPUDevice:
        self._gpu = self._gpu or _Gpu(self._adapter)
        return self._gpu.device

    def execute(self, program: Program, inputs: Mapping[str, Array]) -> dict[str, Array]:
        gpu = self._gpu = self._gpu or _Gpu(self._adapter)
        try:
            return gpu.execute(without_torn_writes(program), inputs)
        except Unsupported:
            raise
        except Exception:
            # The device may be lost, and submitting to a lost one aborts the process: the next case's blame.
            self._gpu = None
            raise

    def close(self) -> None:
        if self._gpu:
            self._gpu.device.destroy()
        self._gpu = None


class _Gpu:
    def __init__(self, adapter: wgpu.GPUAdapter) -> None:
        features = [feature.name for feature in FEATURES if feature.name in adapter.features]
        self.device = adapter.request_device_sync(required_features=features)
        self._pipelines: dict[Shader, wgpu.GPUComputePipeline] = {}
        self._layouts = [self._layout(operands) for operands in range(4)]

    def execute(self, program: Program, inputs: Mapping[str, Array]) -> dict[str, Array]:
        # First, so that a missing feature is found before anything is copied.
        pipelines = [self._pipeline(shader_for(each), len(read(each))) for each in program.primitives]
        with Memory(self.device) as memory:
            for name, buffer in program.inputs.items():
                memory.upload(buffer, inputs[name])
            for buffer, values in program.constants.items():
                memory.upload(buffer, values)
            encoder = self.device.create_command_encoder()
            if program.primitives:
                self._record(program, pipelines, memory, encoder)
            staged = {name: memory.stage(buffer, encoder) for name, buffer in program.outputs.items()}
            self.device.queue.submit([encoder.finish()])
            return {name: download(staged[name], buffer.dtype) for name, buffer in program.outputs.items()}

    def _record(
        self,
        program: Program,
        pipelines: list[wgpu.GPUComputePipeline],
        memory: Memory,
        encoder: wgpu.GPUCommandEncoder,
    ) -> None:
        steps = [step_for(primitive) for primitive in program.primitives]
        uniforms = memory.allocate(
            len(steps) * STEP_BYTES, wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.COPY_DST
        )
        groups = list(self._bind(program, uniforms, memory))
        self.device.queue.write_buffer(uniforms, 0, b"".join(step.encode() for step in steps))
        commands = encoder.begin_compute_pass()
        for position, (step, pipeline, group) in enumerate(zip(steps, pipelines, groups, strict=True)):
            commands.set_pipeline(pipeline)
            commands.set_bind_group(0, group, [position * STEP_BYTES])
            commands.dispatch_workgroups(*workgroups(step.invocations))
        commands.end()

    def _bind(
        self, program: Program, uniforms: wgpu.GPUBuffer, memory: Memory
    ) -> Iterator[wgpu.GPUBindGroup]:
        """A bind group for each primitive. They are dear to make, and recur as memory is reused."""
        groups: dict[tuple[wgpu.GPUBuffer, ...], wgpu.GPUBindGroup] = {}
        for primitive, finished in zip(program.primitives, last_uses(program), strict=True):
            bound = tuple(memory[buffer] for buffer in (written(primitive), *read(primitive)))
            if bound not in groups:
                resources = [{"buffer": uniforms, "size": STEP_BYTES}, *({"buffer": each} for each in bound)]
                groups[bound] = self.device.create_bind_group(
                    layout=self._layouts[len(bound) - 1],
                    entries=[{"binding": i, "resource": resource} for i, resource in enumerate(resources)],
                )
            yield groups[bound]
            for buffer in finished:
                memory.release(buffer)

    def _layout(self, operands: int) -> wgpu.GPUBindGroupLayout:
        buffers = [
            {"type": "uniform", "has_dynamic_offset": True},
            {"type": "storage"},
            *[{"type": "read-only-storage"}] * operands,
        ]
        return self.device.create_bind_group_layout(
            entries=[
                {"binding": i, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": buffer}
                for i, buffer in enumerate(buffers)
            ]
        )

    def _pipeline(self, shader: Shader, operands: int) -> wgpu.GPUComputePipeline:
        if shader not in self._pipelines:
            for feature in shader.features:
                if feature.name not in self.device.features:
                    raise Unsupported(f"the device has no {feature.meaning} ({feature.name})")
            self._pipelines[shader] = self.device.create_compute_pipeline(
                layout=self.device.create_pipeline_layout(bind_group_layouts=[self._layouts[operands]]),
                compute={"module": self.device.create_shader_module(code=shader.source())},
            )
        return self._pipelines[shader]


def workgroups(invocations: int) -> tuple[int, int]:
    """Columns and rows, with less than a row to spare."""
    groups = -(-invocations // WORKGROUP_SIZE)
    rows = -(-groups // _MAX_WORKGROUPS)
    return -(-groups // rows), rows
