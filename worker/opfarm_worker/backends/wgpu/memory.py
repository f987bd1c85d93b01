"""A program's buffers in device memory, where an element narrower than 32 bits has a word to itself."""

from collections import defaultdict

import numpy as np
import wgpu  # type: ignore[import-untyped]

from opfarm_suites.dtypes import Array, DType, format_of
from opfarm_worker.backend import Unsupported
from opfarm_worker.lowering.primitives import Buffer

_STORAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST


class Memory:
    """Allocates each buffer when it is first used, and frees all that it made on leaving a `with` block."""

    def __init__(self, device: wgpu.GPUDevice) -> None:
        self._device = device
        self._limit = largest_binding(device)
        self._made: list[wgpu.GPUBuffer] = []
        self._live: dict[Buffer, wgpu.GPUBuffer] = {}
        self._spare: defaultdict[int, list[wgpu.GPUBuffer]] = defaultdict(list)

    def __enter__(self) -> "Memory":
        return self

    def __exit__(self, *_: object) -> None:
        for allocation in self._made:
            allocation.destroy()

    def __getitem__(self, buffer: Buffer) -> wgpu.GPUBuffer:
        if buffer not in self._live:
            size = bytes_of(buffer)
            if size > self._limit:
                raise Unsupported(
                    f"{buffer.size:,} elements of {buffer.dtype} take {size:,} bytes in 32-bit words, "
                    f"and the device binds at most {self._limit:,}"
                )
            spare = self._spare[size]
            self._live[buffer] = spare.pop() if spare else self.allocate(size, _STORAGE)
        return self._live[buffer]

    def release(self, buffer: Buffer) -> None:
        allocation = self._live.pop(buffer)
        self._spare[allocation.size].append(allocation)

    def allocate(self, size: int, usage: int) -> wgpu.GPUBuffer:
        self._made.append(self._device.create_buffer(size=size, usage=usage))
        return self._made[-1]

    def upload(self, buffer: Buffer, values: Array) -> None:
        words = np.ascontiguousarray(values.view(buffer.dtype.bits), word_of(buffer.dtype).numpy)
        self._device.queue.write_buffer(self[buffer], 0, words)

    def stage(self, buffer: Buffer, encoder: wgpu.GPUCommandEncoder) -> wgpu.GPUBuffer:
        """A copy that `download` can read, once the encoder's commands are submitted."""
        source = self[buffer]
        staged = self.allocate(source.size, wgpu.BufferUsage.MAP_READ | wgpu.BufferUsage.COPY_DST)
        encoder.copy_buffer_to_buffer(source, 0, staged, 0, source.size)
        return staged


def download(staged: wgpu.GPUBuffer, dtype: DType) -> Array:
    staged.map_sync(wgpu.MapMode.READ)
    bits = np.frombuffer(staged.read_mapped(copy=False), word_of(dtype).numpy).astype(dtype.bits)
    staged.unmap()
    return bits.view(dtype.numpy)


def largest_binding(device: wgpu.GPUDevice) -> int:
    """In bytes."""
    return int(min(device.limits["max-storage-buffer-binding-size"], device.limits["max-buffer-size"]))


def word_of(dtype: DType) -> DType:
    """The type as which an element lies in device memory."""
    return DType.UINT64 if format_of(dtype.numpy).size == 8 else DType.UINT32


def bytes_of(buffer: Buffer) -> int:
    return buffer.size * format_of(word_of(buffer.dtype).numpy).size
