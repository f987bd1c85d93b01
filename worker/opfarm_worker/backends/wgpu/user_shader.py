"""A user's whole compute shader, on a device of its own that has the features which shaders may ask for."""

import time
from collections.abc import Mapping

import numpy as np
import wgpu  # type: ignore[import-untyped]
from wgpu.backends.wgpu_native._ffi import lib  # type: ignore[import-untyped]

from opfarm_results.records.kernel_time import Clock, KernelTime
from opfarm_suites.dtypes import format_of
from opfarm_suites.errors import BadInput
from opfarm_suites.graph import Graph, Step
from opfarm_suites.tensor import Array, DType, TensorType
from opfarm_worker.backend import Float16Mode, KernelFault, Session, Unsupported
from opfarm_worker.backends.kernel_session import SubstitutingSession
from opfarm_worker.backends.wgpu.memory import largest_binding
from opfarm_worker.backends.wgpu.user_kernel import cause_of, located
from opfarm_worker.protocol.shader import FILLS, Dispatch, Shader, stored_as
from opfarm_worker.protocol.wgsl_text import bindings_of, features_of, for_wgpu

_FEATURES = {"shader-f16": "shader-f16", "subgroups": "subgroup"}
"""wgpu's names for WebGPU's features."""
_TIMESTAMPS = "timestamp-query"
_LONG = 2**14
"""An output of so many elements may well take more turns than Mesa's software drivers give."""
_CUT_SHORT = ". This driver silently ends an invocation's loops after 65,535 turns in all"
_USAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.COPY_SRC


class ShaderSession(SubstitutingSession):
    def __init__(
        self, stock: Session, operator: str, shader: Shader, adapter: wgpu.GPUAdapter, float16: Float16Mode
    ) -> None:
        # A graph is held to the shader's own way with float16, unless the other steps have a rougher one.
        modes = list(Float16Mode)
        super().__init__(stock, operator, shader.float16 and max(shader.float16, float16, key=modes.index))
        self._shader = shader
        self._cuts_loops = "llvmpipe" in adapter.info["device"]
        features = {*_FEATURES.values(), _TIMESTAMPS} & set(adapter.features)
        self._device = adapter.request_device_sync(required_features=sorted(features))
        self._pipelines: dict[str, wgpu.GPUComputePipeline] = {}
        bindings = bindings_of(shader.code).items()
        self._entries = [
            {"binding": number, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
            for number, kind in bindings
        ]
        codes = [shader.code_for(DType(dtype)) for dtype in shader.dtypes]
        for code in [code for code in codes if not self._lacking(code)] or codes:
            self._pipeline(code)

    def close(self) -> None:
        self._device.destroy()
        super().close()

    def _call(
        self, graph: Graph, step: Step, arrays: Mapping[str, Array]
    ) -> tuple[dict[str, Array], KernelTime]:
        """The time is that of the faster of the two dispatches, and leaves compiling out."""
        dispatch = self._shader.dispatch(step, graph, arrays)
        pipeline = self._pipeline(dispatch.code)
        limit = self._device.limits["max-compute-workgroups-per-dimension"]
        if (count := max(dispatch.workgroups)) > limit:
            raise KernelFault(
                f"{self._shader.source} cannot be dispatched: it asks for {count:,} workgroups in one "
                f"dimension, and the device's limit is {limit:,}"
            )
        (before, first_time), (after, second_time) = (self._run(pipeline, dispatch, fill) for fill in FILLS)
        outputs = {
            name: self._written(name, tensor, before[name], after[name])
            for name, tensor in dispatch.outputs.items()
        }
        return outputs, min(first_time, second_time, key=lambda each: (each.clock, each.seconds))

    def _written(self, name: str, tensor: TensorType, before: Array, after: Array) -> Array:
        """The output, from its words after each of the two dispatches."""
        stored = stored_as(tensor.dtype)
        first, second = (np.array([fill], np.uint32).view(stored.bits)[0] for fill in FILLS)
        earlier, later = (words.view(stored.bits)[: tensor.size] for words in (before, after))
        untouched = (earlier == first) & (later == second)
        if count := np.count_nonzero(untouched):
            index = [int(each) for each in np.unravel_index(untouched.argmax(), tensor.shape)]
            raise KernelFault(
                f"{self._shader.source} never wrote {count:,} of the {tensor.size:,} elements of {name}. "
                f"The first is {index}{_CUT_SHORT if self._cuts_loops and tensor.size >= _LONG else ''}"
            )
        # Only the second dispatch is measured, and max and min may pass over its NaN.
        if (kept := (earlier == first) & (later != first)).any():
            index = [int(each) for each in np.unravel_index(kept.argmax(), tensor.shape)]
            raise KernelFault(
                f"{self._shader.source} makes {name}{index} depend on what it held before the dispatch"
            )
        values: Array = after.view(stored.numpy)[: tensor.size].reshape(tensor.shape)
        narrowed = values.astype(tensor.dtype.numpy, copy=False)
        if stored is not tensor.dtype and (narrowed != values).any():
            raise KernelFault(f"{self._shader.source} wrote a number to {name} that is no {tensor.dtype}")
        return narrowed

    def _run(
        self, pipeline: wgpu.GPUComputePipeline, dispatch: Dispatch, fill: int
    ) -> tuple[dict[str, Array], KernelTime]:
        """Each dispatch has new buffers, since a shader may write to its operands."""
        device = self._device
        contents = [dispatch.operands[name] for name in dispatch.bound]
        contents += (np.full(_words(tensor), fill, np.uint32) for tensor in dispatch.outputs.values())
        if dispatch.uniforms:
            # The size of a struct that holds a vector is a multiple of 16 bytes.
            contents.append(np.pad(np.array(dispatch.uniforms, np.uint32), (0, -len(dispatch.uniforms) % 4)))
        limit = largest_binding(device)
        if (size := max(content.nbytes for content in contents)) > limit:
            raise Unsupported(f"a tensor takes {size:,} bytes, and the device binds at most {limit:,}")
        buffers = [self._upload(content) for content in contents]
        try:
            taken = self._submit(pipeline, buffers, dispatch.workgroups)
            written = zip(dispatch.outputs, buffers[len(dispatch.bound) :], strict=False)
            return {
                name: np.frombuffer(device.queue.read_buffer(each), np.uint32) for name, each in written
            }, taken
        finally:
            for buffer in buffers:
                buffer.destroy()

    def _upload(self, content: Array) -> wgpu.GPUBuffer:
        data = content.view(np.uint8)
        return self._device.create_buffer_with_data(data=np.pad(data, (0, -data.size % 4)), usage=_USAGE)

    def _submit(
        self, pipeline: wgpu.GPUComputePipeline, buffers: list[wgpu.GPUBuffer], workgroups: tuple[int, ...]
    ) -> KernelTime:
        device = self._device
        entries = [{"binding": n, "resource": {"buffer": buffers[n]}} for n in bindings_of(self._shader.code)]
        queries = (
            device.create_query_set(type="timestamp", count=2) if _TIMESTAMPS in device.features else None
        )
        writes = queries and {
            "query_set": queries,
            "beginning_of_pass_write_index": 0,
            "end_of_pass_write_index": 1,
        }
        stamps = device.create_buffer(
            size=16, usage=wgpu.BufferUsage.QUERY_RESOLVE | wgpu.BufferUsage.COPY_SRC
        )
        encoder = device.create_command_encoder()
        try:
            group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
            commands = encoder.begin_compute_pass(timestamp_writes=writes)
            commands.set_pipeline(pipeline)
            commands.set_bind_group(0, group)
            commands.dispatch_workgroups(*workgroups)
            commands.end()
            if queries:
                encoder.resolve_query_set(queries, 0, 2, stamps, 0)
            finished = encoder.finish()
        except wgpu.GPUValidationError as error:
            raise KernelFault(f"{self._shader.source} cannot be dispatched: {cause_of(str(error))}") from None
        started = time.perf_counter()
        device.queue.submit([finished])
        begin, end = np.frombuffer(device.queue.read_buffer(stamps), np.uint64).tolist()
        waited = time.perf_counter() - started
        # wgpu gives ticks, and only its C interface tells how many nanoseconds one is.
        seconds = (end - begin) * lib.wgpuQueueGetTimestampPeriod(device.queue._internal) / 1e9
        if 0 < seconds <= waited:
            return KernelTime(seconds=seconds, clock=Clock.DEVICE)
        return KernelTime(seconds=waited, clock=Clock.HOST)

    def _lacking(self, code: str) -> list[str]:
        return [feature for feature in features_of(code) if _FEATURES[feature] not in self._device.features]

    def _pipeline(self, code: str) -> wgpu.GPUComputePipeline:
        if code not in self._pipelines:
            if lacking := self._lacking(code):
                raise Unsupported(f"{self._shader.source} needs {lacking[0]}, which the device lacks")
            self._pipelines[code] = self._compile(code)
        return self._pipelines[code]

    def _compile(self, code: str) -> wgpu.GPUComputePipeline:
        device, name = self._device, self._shader.source
        try:
            module = device.create_shader_module(code=for_wgpu(code))
        except wgpu.GPUError as error:
            raise located(name, str(error)) from None
        try:
            group = device.create_bind_group_layout(entries=self._entries)
            layout = device.create_pipeline_layout(bind_group_layouts=[group])
            return device.create_compute_pipeline(
                layout=layout, compute={"module": module, "entry_point": "main"}
            )
        except wgpu.GPUError as error:
            raise BadInput(f"{name}: the device cannot build it: {cause_of(str(error))}") from None


def _words(tensor: TensorType) -> int:
    return -(-tensor.size * format_of(stored_as(tensor.dtype).numpy).size // 4)
