"""A plugin backend that is numpy's, but for faults that need several things at once.

Each fault strikes while a file of its name is in the folder that PLANTED names.
"""

from opfarm_worker.backend import Device
from opfarm_worker.backends.numpy import BACKEND as NUMPY
from tests.support.backends.planted import folder


def ignores_bias(step, graph):
    """A strided convolution loses its bias."""
    if step.operator == "conv2d" and max(step.options["strides"]) > 1:
        return step.model_copy(update={"named": {}})
    return step


def mirrors_padding(step, graph):
    """A dilated convolution has its padding on the wrong sides."""
    if step.operator == "conv2d" and max(step.options["dilations"]) > 1:
        top, bottom, left, right = step.options["padding"]
        return step.model_copy(update={"options": {**step.options, "padding": (bottom, top, right, left)}})
    return step


def swaps_max(step, graph):
    return step.model_copy(update={"operator": "min"}) if step.operator == "max" else step


def swaps_sub(step, graph):
    return step.model_copy(update={"inputs": step.inputs[::-1]}) if step.operator == "sub" else step


def fuses_relu(step, graph):
    """A relu is lost where it reads an addition that is no output."""
    inner = {each.outputs[0] for each in graph.steps if each.operator == "add"} - set(graph.outputs)
    lost = step.operator == "relu" and step.inputs[0] in inner
    return step.model_copy(update={"operator": "identity"}) if lost else step


def refuses_floor(step, graph):
    if step.operator == "floor":
        raise RuntimeError(
            f"no kernel for '{step.inputs[0]}' of shape {list(graph.types[step.inputs[0]].shape)}"
        )
    return step


def rewrites_ceil(step, graph):
    if step.operator == "ceil" and len(graph.steps) > 1:
        raise RuntimeError("the rewritten graph is invalid")
    return step


FAULTS = (ignores_bias, mirrors_padding, swaps_max, swaps_sub, fuses_relu, refuses_floor, rewrites_ceil)


class Session:
    def __init__(self, inner):
        self.inner, self.cache = inner, {}

    def run(self, graph, inputs):
        steps = graph.steps
        for fault in FAULTS:
            if (folder() / fault.__name__).exists():
                steps = tuple(fault(step, graph) for step in steps)
        if (folder() / "caches_alpha").exists():
            steps = tuple(self.cached(step, graph) for step in steps)
        return self.inner.run(graph.model_copy(update={"steps": steps}), inputs)

    def cached(self, step, graph):
        """The key of a kernel for `linear` leaves `alpha` out."""
        if step.operator != "linear":
            return step
        options = self.cache.setdefault((graph.types[step.inputs[0]], step.options["beta"]), step.options)
        return step.model_copy(update={"options": options})

    def reset(self):
        self.cache.clear()
        self.inner.reset()

    def close(self):
        self.inner.close()


class Backend:
    def devices(self):
        return [Device(variant=name, options={"float16": ("float32",)}, usual=False) for name in "ab"]

    def open(self, setup):
        return Session(NUMPY.open(setup))


BACKEND = Backend()
