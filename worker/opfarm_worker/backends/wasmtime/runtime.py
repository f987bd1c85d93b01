"""Runs programs in an instance of the kernels' module."""

from collections.abc import Mapping
from pathlib import Path
from typing import cast

import numpy as np
import wasmtime

from opfarm_suites.tensor import Array
from opfarm_worker.backend import Unavailable, Unsupported
from opfarm_worker.backends.wasmtime import steps
from opfarm_worker.backends.wasmtime.arena import lay_out
from opfarm_worker.lowering.primitives import Buffer, Program

_PAGE = 2**16
_ADDRESS_SPACE = 2**32
# Linear memory never shrinks, so an instance that has grown past this is dropped after its program.
_MEMORY_TO_KEEP = 2**26


def module_path(variant: str) -> Path:
    path = Path(__file__).with_name(f"{variant}.wasm")
    if not path.is_file():
        raise Unavailable(f"{path} has not been built. Installing opfarm again, with pip, builds it.")
    return path


class Runtime:
    def __init__(self, variant: str) -> None:
        self._engine = wasmtime.Engine()
        self._module = wasmtime.Module(self._engine, module_path(variant).read_bytes())
        self._instance: _Instance | None = None

    def execute(self, program: Program, inputs: Mapping[str, Array]) -> dict[str, Array]:
        instance = self._instance = self._instance or _Instance(self._engine, self._module)
        try:
            return instance.execute(program, inputs)
        except wasmtime.Trap:
            self.reset()  # A trap leaves the stack pointer where it was.
            raise
        finally:
            if instance.size > _MEMORY_TO_KEEP:
                self.reset()

    def reset(self) -> None:
        if self._instance:
            self._instance.close()
        self._instance = None

    def close(self) -> None:
        self.reset()
        self._module.close()
        self._engine.close()


class _Instance:
    """The kernels never allocate, so all memory beyond the module's first size is the host's to lay out."""

    def __init__(self, engine: wasmtime.Engine, module: wasmtime.Module) -> None:
        self._store = wasmtime.Store(engine)
        exports = wasmtime.Instance(self._store, module, []).exports(self._store)
        self._run = cast(wasmtime.Func, exports["run"])
        self._memory = cast(wasmtime.Memory, exports["memory"])
        self._start = self.size = self._memory.data_len(self._store)

    def execute(self, program: Program, inputs: Mapping[str, Array]) -> dict[str, Array]:
        arena = lay_out(program, self._start)
        memory = self._reserve(arena.end + len(program.primitives) * steps.STEP_BYTES)

        def contents(buffer: Buffer) -> Array:
            return np.frombuffer(memory, buffer.dtype.numpy, buffer.size, arena.addresses[buffer])

        for name, buffer in program.inputs.items():
            contents(buffer)[:] = inputs[name]
        for buffer, values in program.constants.items():
            contents(buffer)[:] = values
        code = b"".join(steps.encode(primitive, arena.addresses) for primitive in program.primitives)
        memory[arena.end : arena.end + len(code)] = code
        self._run(self._store, arena.end, len(program.primitives))
        return {name: contents(buffer).copy() for name, buffer in program.outputs.items()}

    def close(self) -> None:
        self._store.close()

    def _reserve(self, size: int) -> memoryview:
        if size > _ADDRESS_SPACE:
            raise Unsupported(f"the graph needs {size / 2**30:.1f} GiB at once, and wasm32 addresses 4 GiB")
        if size > self.size:
            try:
                self._memory.grow(self._store, -(-(size - self.size) // _PAGE))
            except wasmtime.WasmtimeError as error:
                raise MemoryError(f"wasmtime could not get {size:,} bytes of memory") from error
            self.size = self._memory.data_len(self._store)
        return memoryview(self._memory.get_buffer_ptr(self._store, self.size)).cast("B")
