"""The primitives in numpy's own arithmetic, in the type that they are given."""

from collections.abc import Iterable, Mapping

import numpy as np

from opfarm_suites.tensor import Array
from opfarm_worker.backend import Backend, Device, Float16Mode, Session, Setup
from opfarm_worker.backends.numpy.calls import Argument, call_for, in_bytes
from opfarm_worker.lowering.dataflow import last_uses
from opfarm_worker.lowering.primitives import Buffer, Program, View
from opfarm_worker.lowering.session import ProgramSession, mode_in


class NumpyBackend:
    def devices(self) -> Iterable[Device]:
        modes = tuple(mode.value for mode in Float16Mode)
        dimensions = {"library_version": np.__version__}
        return [Device(dimensions=dimensions, options={"float16": modes}, strided=True)]

    def open(self, setup: Setup) -> Session:
        mode = mode_in(setup.options)
        return ProgramSession(execute, float16=mode, staged=False)


BACKEND: Backend = NumpyBackend()


def execute(program: Program, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Run a program on flat arrays."""
    memory = Memory(program.constants)
    memory.update({buffer: inputs[name] for name, buffer in program.inputs.items()})
    with np.errstate(all="ignore"):
        for primitive, finished in zip(program.primitives, last_uses(program), strict=True):
            function, arguments = call_for(primitive)
            function(*map(memory.value, arguments), out=memory.value(primitive.out))
            for buffer in finished:
                del memory[buffer]
    return {name: memory[buffer] for name, buffer in program.outputs.items()}


class Memory(dict[Buffer, Array]):
    """Allocates each buffer when it is first used."""

    def __missing__(self, buffer: Buffer) -> Array:
        array = self[buffer] = np.empty(buffer.size, buffer.dtype.numpy)
        return array

    def value(self, argument: Argument) -> object:
        if isinstance(argument, View):
            array = self[argument.buffer]
            return np.ndarray(argument.shape, array.dtype, array, *in_bytes(argument))
        return self[argument] if isinstance(argument, Buffer) else argument
