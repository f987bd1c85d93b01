"""A plugin backend that runs opfarm's lowering as a real GPU may.

Arithmetic, comparisons and conversions flush float32's subnormals, going in and coming out. Moves keep them,
and so do `abs` and `neg`, which only change the sign bit. A matrix product fuses each multiply-add.
"""

import numpy as np

from opfarm_worker.backend import Device, Float16Mode
from opfarm_worker.backends.numpy import Memory
from opfarm_worker.backends.numpy.calls import call_for
from opfarm_worker.lowering.primitives import Function, Gather, MatMul, Reinterpret, Scatter
from opfarm_worker.lowering.session import ProgramSession

SMALLEST_NORMAL = np.finfo(np.float32).smallest_normal


def flushed(x):
    if not isinstance(x, np.ndarray) or x.dtype != np.float32:
        return x
    return np.where(abs(x) < SMALLEST_NORMAL, np.copysign(np.float32(0), x), x)


def fused_matmul(a, b, chunk, out):
    """float64 holds each product exactly."""
    (batch, m, length), n = a.shape, b.shape[2]
    partials = out.reshape(batch, -1, m, n)
    partials[...] = 0
    for k in range(min(chunk, length)):
        products = np.einsum("bmr,brn->brmn", a[:, :, k::chunk], b[:, k::chunk], dtype=np.float64)
        sums = partials[:, : products.shape[1]]
        sums[...] = flushed((products + sums).astype(out.dtype))


def only_moves(primitive):
    function = getattr(primitive, "function", None)
    return isinstance(primitive, Gather | Scatter | Reinterpret) or function in (
        Function.COPY,
        Function.SELECT,
        Function.ABS,
        Function.NEG,
    )


@np.errstate(all="ignore")
def execute(program, inputs):
    memory = Memory(program.constants | {buffer: inputs[name] for name, buffer in program.inputs.items()})
    for primitive in program.primitives:
        function, arguments = call_for(primitive)
        operands, out = map(memory.value, arguments), memory.value(primitive.out)
        if only_moves(primitive):
            function(*operands, out=out)
        else:
            (fused_matmul if isinstance(primitive, MatMul) else function)(*map(flushed, operands), out=out)
            out[...] = flushed(out)
    return {name: memory[buffer] for name, buffer in program.outputs.items()}


class Backend:
    def devices(self):
        return [Device(strided=True)]

    def open(self, setup):
        return ProgramSession(execute, float16=Float16Mode.FLOAT32, staged=True)


BACKEND = Backend()
