"""A plugin backend that is numpy's, but for a fault where it fuses `neg` into the `tanh` that feeds it.

As in a real optimiser, a tensor that is also an output stops the fusion. The variants `sqrt` and `products`
fuse nothing, and are wrong in one operator instead.
"""

from opfarm_worker.backend import Device, Outputs
from opfarm_worker.backends.numpy import BACKEND as NUMPY
from tests.support.backends.planted import folder

VARIANTS = ("wrong", "raises", "slight", "once", "sqrt", "products")
_WRONG_OPERATORS = {"sqrt": "sqrt", "products": "matmul"}


class Session:
    def __init__(self, variant, inner):
        self.variant, self.inner = variant, inner

    def run(self, graph, inputs):
        with (folder() / "calls").open("a") as file:
            print(len(graph.steps), file=file)
        if self.variant in _WRONG_OPERATORS:
            faulty = any(step.operator == _WRONG_OPERATORS[self.variant] for step in graph.steps)
            arrays = self.inner.run(graph, inputs).arrays
            return Outputs({name: x * x.dtype.type(1.01 if faulty else 1) for name, x in arrays.items()})
        inner = {step.outputs[0] for step in graph.steps if step.operator == "tanh"} - set(graph.outputs)
        steps = [self.fused(s) if s.operator == "neg" and s.inputs[0] in inner else s for s in graph.steps]
        return self.inner.run(graph.model_copy(update={"steps": tuple(steps)}), inputs)

    def fused(self, step):
        if self.variant == "raises":
            raise RuntimeError("planted: the fusion fails")
        if self.variant == "slight":
            return step.model_copy(update={"operator": "linear", "options": {"alpha": -1.0001, "beta": 0.0}})
        if self.variant == "once":
            if (folder() / "struck").exists():
                return step
            (folder() / "struck").touch()
        return step.model_copy(update={"operator": "identity"})

    def reset(self):
        self.inner.reset()

    def close(self):
        self.inner.close()


class Backend:
    def devices(self):
        return [Device(variant=name, options={"float16": ("float32",)}, usual=False) for name in VARIANTS]

    def open(self, setup):
        return Session(setup.device.variant, NUMPY.open(setup))


BACKEND = Backend()
